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

    input logic        active_i,
    input logic [15:0] port_events_i  // bit 8p + n is the event with number n of port p
);
  localparam int Counters = 4;
  localparam logic [11:0] Control = 12'h180, EnableSet = 12'h184, EnableClear = 12'h188;
  localparam logic [11:0] CyclesLow = 12'h1a0, CyclesHigh = 12'h1a4, CycleConfig = 12'h1a8;
  localparam logic [11:0] Count0 = 12'h300, Type0 = 12'h380;
  localparam logic [9:0] NoEvent = 10'd0, Cycle = 10'd17, Idle = 10'd32, Active = 10'd35;
  localparam logic [9:0] Port0Events = 10'd128, Port1Events = 10'd384;
  localparam logic [7:0] CountedPortEvents = 8'b1001_0111;

  logic [47:0] cycles_q;
  logic [32*Counters-1:0] counts;
  logic [10*Counters-1:0] types;
  logic [Counters-1:0] counting_q;
  logic [9:0] start_event_q, stop_event_q, number, stop_number;
  logic [1:0] index;
  logic enable_q, counting_cycles_q, is_count, is_type, is_plain, is_event, is_gate, writes, controls;

  assign index = offset_i[3:2];
  assign is_count = {offset_i[11:4], 2'b0, offset_i[1:0]} == Count0;
  assign is_type = {offset_i[11:4], 2'b0, offset_i[1:0]} == Type0;
  assign is_plain = is_count || offset_i == EnableSet || offset_i == CyclesLow || offset_i == CyclesHigh;

  assign number = write_data_i[9:0];
  assign stop_number = write_data_i[25:16];
  assign is_event = number == NoEvent || number == Cycle || number == Idle || number == Active ||
      (({number[9:3], 3'b0} == Port0Events || {number[9:3], 3'b0} == Port1Events) && CountedPortEvents[number[2:0]]);
  assign is_gate = (number == NoEvent || number == Cycle || number == Active) &&
      (stop_number == NoEvent || (stop_number == Idle && number == Active));

  assign readable_o = is_plain || is_type || offset_i == Control || offset_i == CycleConfig;
  assign writable_o = is_plain || offset_i == EnableClear || (is_type && is_event) ||
      (offset_i == CycleConfig && is_gate) || (offset_i == Control && !write_data_i[3]);  // bit 3 obeys OP_PMU_MASK
  assign writes = write_i && writable_o;
  assign controls = writes && offset_i == Control;

  assign read_data_o =
      is_count ? counts[32*index+:32] :
      is_type ? 32'(types[10*index+:10]) :
      offset_i == Control ? {16'b0, 5'(Counters), 10'b0, enable_q} :
      offset_i == EnableSet ? {counting_cycles_q, 27'b0, counting_q} :
      offset_i == CyclesLow ? cycles_q[31:0] :
      offset_i == CyclesHigh ? 32'(cycles_q[47:32]) :
      offset_i == CycleConfig ? {6'b0, stop_event_q, 6'b0, start_event_q} : '0;

  // The gate opens with its start event, and stays open unless it has a stop event.
  logic opened_q, gate_open;
  assign gate_open = start_event_q != Active || active_i || (opened_q && stop_event_q == NoEvent);

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {cycles_q, counting_q, counting_cycles_q, enable_q, start_event_q, stop_event_q, opened_q} <= '0;
    end else begin
      if (active_i) opened_q <= 1'b1;
      if (enable_q && counting_cycles_q && gate_open) cycles_q <= cycles_q + 48'd1;
      if (writes) begin
        case (offset_i)
          Control: begin
            enable_q <= write_data_i[0];
            if (write_data_i[2]) cycles_q <= '0;
          end
          EnableSet:
          {counting_cycles_q, counting_q} <= {counting_cycles_q, counting_q} | {write_data_i[31], write_data_i[3:0]};
          EnableClear:
          {counting_cycles_q, counting_q} <= {counting_cycles_q, counting_q} & ~{write_data_i[31], write_data_i[3:0]};
          CyclesLow: cycles_q[31:0] <= write_data_i;
          CyclesHigh: cycles_q[47:32] <= write_data_i[15:0];
          CycleConfig: {stop_event_q, start_event_q, opened_q} <= {stop_number, number, 1'b0};
          default: ;
        endcase
      end
    end
  end

  for (genvar n = 0; n < Counters; n++) begin : g_counter
    logic [31:0] count_q;
    logic [9:0] type_q;
    logic happens;

    assign happens = type_q[7] ? port_events_i[{type_q[8], type_q[2:0]}] :
        type_q == Cycle || type_q == (active_i ? Active : Idle);
    assign counts[32*n+:32] = count_q;
    assign types[10*n+:10] = type_q;

    always_ff @(posedge clk_i or negedge rst_ni) begin
      if (!rst_ni) begin
        count_q <= '0;
        type_q  <= '0;
      end else begin
        if (controls && write_data_i[1]) count_q <= '0;
        else if (writes && is_count && index == 2'(n)) count_q <= write_data_i;
        else if (enable_q && counting_q[n] && happens) count_q <= count_q + 32'd1;
        if (writes && is_type && index == 2'(n)) type_q <= number;
      end
    end
  end
endmodule
