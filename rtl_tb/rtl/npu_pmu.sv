// The performance monitor: a cycle counter, and four counters of the events that this core can see.
// An access to another event, gate or register is refused.
module npu_pmu (
  input logic clk_i,
  input logic rst_ni,

  input  logic        write_i,
  input  logic [11:0] offset_i,
  input  logic [31:0] write_data_i,
  output logic [31:0] read_data_o,
  output logic        readable_o,
  output logic        writable_o,    // with this data

  input logic                        active_i,
  input logic [npu_pkg::Ports*8-1:0] port_events_i  // from each npu_port_monitor
);
  localparam int Counters = 4;
  localparam logic [11:0] PmccntrHigh = npu_registers_pkg::Pmccntr + 12'd4;

  logic [47:0] cycles_q;
  logic [9:0] start_event_q, stop_event_q;
  logic [Counters-1:0] counting_q;
  logic enable_q, counting_cycles_q;

  // What is written, as each register reads it.
  /* verilator lint_off UNUSEDSIGNAL */  // reserved and read-only fields are ignored
  pmcr_t new_control;
  pmccntr_cfg_t new_gate;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [9:0] new_event;
  logic [Counters-1:0] chosen_counters;
  logic chosen_cycles;
  assign new_control = write_data_i;
  assign new_gate = write_data_i;
  assign new_event = write_data_i[9:0];
  assign chosen_counters = write_data_i[Counters-1:0];
  assign chosen_cycles = write_data_i[npu_registers_pkg::CycleCounterBit];

  logic can_count;
  always_comb begin
    case (new_event)
      npu_registers_pkg::NoEvent, npu_registers_pkg::Cycle, npu_registers_pkg::NpuIdle, npu_registers_pkg::NpuActive,
      npu_registers_pkg::Axi0RdTransAccepted, npu_registers_pkg::Axi1RdTransAccepted,
      npu_registers_pkg::Axi0RdTransCompleted, npu_registers_pkg::Axi1RdTransCompleted,
      npu_registers_pkg::Axi0RdDataBeatReceived, npu_registers_pkg::Axi1RdDataBeatReceived,
      npu_registers_pkg::Axi0WrTransAccepted, npu_registers_pkg::Axi1WrTransAccepted,
      npu_registers_pkg::Axi0WrDataBeatWritten, npu_registers_pkg::Axi1WrDataBeatWritten:
        can_count = 1'b1;
      default: can_count = 1'b0;
    endcase
  end

  logic starts_at_once, starts_with_run, never_stops, stops_with_run, can_gate;
  assign starts_at_once = new_gate.start_event == npu_registers_pkg::NoEvent ||
      new_gate.start_event == npu_registers_pkg::Cycle;
  assign starts_with_run = new_gate.start_event == npu_registers_pkg::NpuActive;
  assign never_stops = new_gate.stop_event == npu_registers_pkg::NoEvent;
  assign stops_with_run = new_gate.stop_event == npu_registers_pkg::NpuIdle;
  assign can_gate = (starts_at_once && never_stops) || (starts_with_run && (never_stops || stops_with_run));

  // What is read.
  pmcr_t control;
  assign control.enable = enable_q;
  assign control.reset_events = 1'b0;
  assign control.reset_cycles = 1'b0;
  assign control.mask = 1'b0;
  assign control.reserved0 = '0;
  assign control.counters = 5'(Counters);
  assign control.reserved1 = '0;

  pmccntr_cfg_t gate;
  assign gate.start_event = start_event_q;
  assign gate.reserved0 = '0;
  assign gate.stop_event = stop_event_q;
  assign gate.reserved1 = '0;

  // The counters' registers lie a word apart, and all of a kind are decoded as the first.
  logic [11:0] first_of_kind, register;
  logic [1:0] counter;
  logic is_numbered;
  assign counter = offset_i[3:2];
  assign first_of_kind = offset_i - 12'd4 * 12'(counter);
  assign is_numbered = first_of_kind == npu_registers_pkg::Pmevcntr0 || first_of_kind == npu_registers_pkg::Pmevtyper0;
  assign register = is_numbered ? first_of_kind : offset_i;

  logic [32*Counters-1:0] counts;
  logic [10*Counters-1:0] events;

  always_comb begin
    readable_o = 1'b1;
    read_data_o = '0;
    case (register)
      npu_registers_pkg::Pmcr: read_data_o = control;
      npu_registers_pkg::Pmcntenset:
        read_data_o = (32'(counting_cycles_q) << npu_registers_pkg::CycleCounterBit) | 32'(counting_q);
      npu_registers_pkg::Pmccntr: read_data_o = 32'(cycles_q);
      PmccntrHigh: read_data_o = 32'(cycles_q >> 32);
      npu_registers_pkg::PmccntrCfg: read_data_o = gate;
      npu_registers_pkg::Pmevcntr0: read_data_o = counts[32*counter+:32];
      npu_registers_pkg::Pmevtyper0: read_data_o = 32'(events[10*counter+:10]);
      default: readable_o = 1'b0;
    endcase
  end

  logic wants_mask;
  assign wants_mask = new_control.mask;

  always_comb begin
    case (register)
      npu_registers_pkg::Pmcr: writable_o = !wants_mask;
      npu_registers_pkg::PmccntrCfg: writable_o = can_gate;
      npu_registers_pkg::Pmevtyper0: writable_o = can_count;
      npu_registers_pkg::Pmcntenclr: writable_o = 1'b1;
      default: writable_o = readable_o;
    endcase
  end

  logic writes;
  assign writes = write_i && writable_o;

  // The gate opens with its start event, and stays open unless it has a stop event.
  logic opened_q, gate_open;
  assign gate_open = start_event_q != npu_registers_pkg::NpuActive || active_i ||
      (opened_q && stop_event_q == npu_registers_pkg::NoEvent);

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      cycles_q <= '0;
      counting_q <= '0;
      counting_cycles_q <= '0;
      enable_q <= '0;
      start_event_q <= '0;
      stop_event_q <= '0;
      opened_q <= '0;
    end else begin
      if (active_i) opened_q <= 1'b1;
      if (enable_q && counting_cycles_q && gate_open) cycles_q <= cycles_q + 48'd1;
      if (writes) begin
        case (register)
          npu_registers_pkg::Pmcr: begin
            enable_q <= new_control.enable;
            if (new_control.reset_cycles) cycles_q <= '0;
          end
          npu_registers_pkg::Pmcntenset: begin
            counting_cycles_q <= counting_cycles_q || chosen_cycles;
            counting_q <= counting_q | chosen_counters;
          end
          npu_registers_pkg::Pmcntenclr: begin
            counting_cycles_q <= counting_cycles_q && !chosen_cycles;
            counting_q <= counting_q & ~chosen_counters;
          end
          npu_registers_pkg::Pmccntr: cycles_q[31:0] <= write_data_i;
          PmccntrHigh: cycles_q[47:32] <= write_data_i[15:0];
          npu_registers_pkg::PmccntrCfg: begin
            start_event_q <= new_gate.start_event;
            stop_event_q <= new_gate.stop_event;
            opened_q <= 1'b0;
          end
          default: ;
        endcase
      end
    end
  end

  for (genvar n = 0; n < Counters; n++) begin : gen_counter
    logic [31:0] count_q;
    logic [9:0] event_q;
    assign counts[32*n+:32] = count_q;
    assign events[10*n+:10] = event_q;

    logic is_port_event, port, happens_in_core, happens;
    assign is_port_event = event_q >= npu_registers_pkg::Axi0RdTransAccepted;
    assign port = event_q >= npu_registers_pkg::Axi1RdTransAccepted;
    assign happens_in_core = event_q == npu_registers_pkg::Cycle ||
        event_q == (active_i ? npu_registers_pkg::NpuActive : npu_registers_pkg::NpuIdle);
    assign happens = is_port_event ? port_events_i[{port, event_q[2:0]}] : happens_in_core;

    logic is_written;
    assign is_written = writes && counter == 2'(n);

    always_ff @(posedge clk_i or negedge rst_ni) begin
      if (!rst_ni) begin
        count_q <= '0;
        event_q <= '0;
      end else begin
        if (writes && register == npu_registers_pkg::Pmcr && new_control.reset_events) count_q <= '0;
        else if (is_written && register == npu_registers_pkg::Pmevcntr0) count_q <= write_data_i;
        else if (enable_q && counting_q[n] && happens) count_q <= count_q + 32'd1;
        if (is_written && register == npu_registers_pkg::Pmevtyper0) event_q <= new_event;
      end
    end
  end
endmodule
