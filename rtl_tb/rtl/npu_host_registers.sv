// The host's registers at the offsets of an Ethos-U55-32, behind an APB port with no wait states.
// An access that this core cannot honour gets PSLVERR and changes nothing.
module npu_host_registers (
  input logic clk_i,
  input logic rst_ni,

  input  logic        apb_psel_i,
  input  logic        apb_penable_i,
  input  logic        apb_pwrite_i,
  input  logic [11:0] apb_paddr_i,
  input  logic [31:0] apb_pwdata_i,
  input  logic [ 3:0] apb_pstrb_i,
  output logic [31:0] apb_prdata_o,
  output logic        apb_pready_o,
  output logic        apb_pslverr_o,
  output logic        irq_o,

  // A write to RESET halts the core, and resets it and these registers once no burst is under way.
  input  logic ports_quiet_i,
  output logic core_rst_no,

  output logic                        running_o,
  output logic                        halt_o,
  input  logic                        stopped_i,            // see npu_sequencer
  input  logic                        end_of_stream_i,
  input  logic                        parse_error_i,
  input  logic                        write_abort_i,
  input  logic                        irq_i,
  input  logic [                15:0] irq_mask_i,
  input  logic [                31:0] offset_i,
  input  logic                        weight_fault_i,
  input  logic                        bus_error_i,          // see npu_bus
  input  logic                        bus_error_port_i,
  input  logic [                 3:0] bus_error_channel_i,
  input  logic [npu_pkg::Ports*8-1:0] port_events_i,        // see npu_pmu

  output logic [                   31:0] stream_base_o,
  output logic [                   31:0] stream_bytes_o,
  output logic                           stream_port_o,
  output logic [npu_pkg::Regions*32-1:0] region_bases_o,
  output logic [   npu_pkg::Regions-1:0] region_ports_o,
  output logic [   npu_pkg::Ports*2-1:0] max_beats_o,
  output logic [   npu_pkg::Ports*6-1:0] reads_m1_o,
  output logic [   npu_pkg::Ports*5-1:0] writes_m1_o
);
  localparam logic [11:0] QbaseHigh = npu_registers_pkg::Qbase + 12'd4;
  localparam logic [11:0] Basep0High = npu_registers_pkg::Basep0 + 12'd4;
  localparam logic [31:0] IdWord = 32'h1010_4201;
  localparam logic [31:0] ConfigWord = 32'h0000_1005;
  localparam logic [31:0] CmdAfterReset = 32'h0000_000c;  // clock and power gating are on
  localparam logic [31:0] AxiLimitFields = 32'h1f3f_00f3;  // the bits of axi_limit_t that are not reserved
  localparam int Routes = 4;  // each has an AXI_LIMIT, and the upper bit of its number is its port
  localparam int Axi0Route = 0;  // the first of each port's two, whose limits stand for both
  localparam int Axi1Route = 2;

  logic [31:0] stream_base_q;
  logic [31:0] stream_bytes_q;
  logic running_q;
  logic irq_q;
  assign stream_base_o = stream_base_q;
  assign stream_bytes_o = stream_bytes_q;
  assign running_o = running_q;
  assign irq_o = irq_q;

  logic [Routes*32-1:0] limits;
  logic [npu_pkg::Regions*2-1:0] routes_q;
  logic [31:0] command_q;
  logic [15:0] history_q;
  logic [1:0] stream_route_q, levels_q;
  logic resetting_q, core_reset_q, stop_q, end_of_stream_q, parse_error_q, write_abort_q, weight_fault_q;

  status_t status;
  assign status.running = running_q;
  assign status.irq_raised = irq_q;
  assign status.bus_abort = bus_error_i || write_abort_q;
  assign status.resetting = resetting_q;
  assign status.parse_error = parse_error_q;
  assign status.end_of_stream = end_of_stream_q;
  assign status.pmu_irq = 1'b0;
  assign status.weight_fault = weight_fault_q;
  assign status.reserved0 = '0;
  assign status.faulting_port = bus_error_port_i;
  assign status.faulting_channel = bus_error_channel_i;
  assign status.irq_history = history_q;

  // Each AXI_LIMIT has one word and each BASEP two, and all of a kind are decoded as the first.
  logic [11:0] as_route0, as_region0, register;
  logic [2:0] region;
  logic [1:0] route;
  assign route = apb_paddr_i[3:2];
  assign region = apb_paddr_i[5:3];
  assign as_route0 = apb_paddr_i - 12'd4 * 12'(route);
  assign as_region0 = apb_paddr_i - 12'd8 * 12'(region);

  always_comb begin
    if (as_route0 == npu_registers_pkg::AxiLimit0) register = as_route0;
    else if (as_region0 == npu_registers_pkg::Basep0 || as_region0 == Basep0High) register = as_region0;
    else register = apb_paddr_i;
  end

  logic [31:0] pmu_data;
  logic readable, pmu_readable;

  always_comb begin
    readable = 1'b1;
    case (register)
      npu_registers_pkg::Id: apb_prdata_o = IdWord;
      npu_registers_pkg::Status: apb_prdata_o = status;
      npu_registers_pkg::Cmd: apb_prdata_o = command_q;
      npu_registers_pkg::Qbase: apb_prdata_o = stream_base_q;
      npu_registers_pkg::Qread: apb_prdata_o = offset_i;
      npu_registers_pkg::Qconfig: apb_prdata_o = 32'(stream_route_q);
      npu_registers_pkg::Qsize: apb_prdata_o = stream_bytes_q;
      npu_registers_pkg::Prot: apb_prdata_o = 32'(levels_q);
      npu_registers_pkg::Config: apb_prdata_o = ConfigWord;
      npu_registers_pkg::Regioncfg: apb_prdata_o = 32'(routes_q);
      npu_registers_pkg::AxiLimit0: apb_prdata_o = limits[32*route+:32];
      npu_registers_pkg::Basep0: apb_prdata_o = region_bases_o[32*region+:32];
      QbaseHigh, Basep0High: apb_prdata_o = '0;
      default: begin
        apb_prdata_o = pmu_data;
        readable = pmu_readable;
      end
    endcase
  end

  logic takes_write, pmu_writable;

  always_comb begin
    case (register)
      npu_registers_pkg::Cmd, npu_registers_pkg::Reset: takes_write = 1'b1;
      // A write to these is accepted, and changes nothing.
      npu_registers_pkg::Id, npu_registers_pkg::Status, npu_registers_pkg::Qread, npu_registers_pkg::Prot,
      npu_registers_pkg::Config:
        takes_write = 1'b1;
      // Settings hold still during a run.
      npu_registers_pkg::Qbase, npu_registers_pkg::Qconfig, npu_registers_pkg::Qsize, npu_registers_pkg::Regioncfg,
      npu_registers_pkg::AxiLimit0, npu_registers_pkg::Basep0:
        takes_write = !running_q;
      // Addresses have 32 bits.
      QbaseHigh, Basep0High: takes_write = apb_pwdata_i == '0;
      default: takes_write = pmu_writable;
    endcase
  end

  logic writable, accesses, writes;
  assign writable = takes_write && apb_pstrb_i == '1 && !resetting_q;
  assign accesses = apb_psel_i && apb_penable_i;
  assign writes = accesses && apb_pwrite_i && writable;
  assign apb_pready_o = 1'b1;
  assign apb_pslverr_o = accesses && !(apb_pwrite_i ? writable : readable);

  npu_pmu u_pmu (
    .clk_i,
    .port_events_i,
    .rst_ni      (core_rst_no),
    .write_i     (writes),
    .offset_i    (apb_paddr_i),
    .write_data_i(apb_pwdata_i),
    .read_data_o (pmu_data),
    .readable_o  (pmu_readable),
    .writable_o  (pmu_writable),
    .active_i    (running_q)
  );

  // The soft reset.
  assign core_rst_no = rst_ni && !core_reset_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      resetting_q <= '0;
      core_reset_q <= '0;
      levels_q <= '0;
    end else begin
      core_reset_q <= resetting_q && ports_quiet_i && !core_reset_q;
      if (core_reset_q) resetting_q <= 1'b0;
      if (writes && register == npu_registers_pkg::Reset) begin
        resetting_q <= 1'b1;
        levels_q <= apb_pwdata_i[1:0];
      end
    end
  end

  // The settings.
  always_ff @(posedge clk_i or negedge core_rst_no) begin
    if (!core_rst_no) begin
      stream_base_q <= '0;
      stream_bytes_q <= '0;
      stream_route_q <= '0;
      routes_q <= '0;
    end else if (writes) begin
      if (register == npu_registers_pkg::Qbase) stream_base_q <= {apb_pwdata_i[31:2], 2'b0};
      if (register == npu_registers_pkg::Qsize) stream_bytes_q <= {apb_pwdata_i[31:2], 2'b0};
      if (register == npu_registers_pkg::Qconfig) stream_route_q <= apb_pwdata_i[1:0];
      if (register == npu_registers_pkg::Regioncfg) routes_q <= apb_pwdata_i[15:0];
    end
  end

  assign stream_port_o = stream_route_q[1];
  for (genvar n = 0; n < npu_pkg::Regions; n++) begin : gen_region
    logic [31:0] base_q;
    always_ff @(posedge clk_i or negedge core_rst_no) begin
      if (!core_rst_no) base_q <= '0;
      else if (writes && register == npu_registers_pkg::Basep0 && region == 3'(n)) base_q <= apb_pwdata_i;
    end
    assign region_bases_o[32*n+:32] = base_q;
    assign region_ports_o[n] = routes_q[2*n+1];
  end
  for (genvar n = 0; n < Routes; n++) begin : gen_limit
    logic [31:0] limit_q;
    always_ff @(posedge clk_i or negedge core_rst_no) begin
      if (!core_rst_no) limit_q <= '0;
      else if (writes && register == npu_registers_pkg::AxiLimit0 && route == 2'(n))
        limit_q <= apb_pwdata_i & AxiLimitFields;
    end
    assign limits[32*n+:32] = limit_q;
  end

  /* verilator lint_off UNUSEDSIGNAL */  // the bus has no use for the memory type
  axi_limit_t axi0_limit, axi1_limit;
  /* verilator lint_on UNUSEDSIGNAL */
  assign axi0_limit = limits[32*Axi0Route+:32];
  assign axi1_limit = limits[32*Axi1Route+:32];
  assign max_beats_o = {axi1_limit.max_beats, axi0_limit.max_beats};
  assign reads_m1_o = {axi1_limit.reads_m1, axi0_limit.reads_m1};
  assign writes_m1_o = {axi1_limit.writes_m1, axi0_limit.writes_m1};

  // The run. After bad data an operation may never finish, so those faults end the run at once.
  logic broken, faulted;
  assign broken = bus_error_i || weight_fault_q;
  assign faulted = broken || parse_error_q || write_abort_q;
  assign halt_o = stop_q || resetting_q || broken;

  /* verilator lint_off UNUSEDSIGNAL */  // gating is read back, and has no effect
  cmd_t command;
  /* verilator lint_on UNUSEDSIGNAL */
  logic commands, moves_stream;
  assign command = apb_pwdata_i;
  assign commands = writes && register == npu_registers_pkg::Cmd;
  assign moves_stream = writes &&
      (register == npu_registers_pkg::Qbase || register == QbaseHigh || register == npu_registers_pkg::Qsize);

  logic [15:0] cleared_history, raised_history;
  assign cleared_history = commands ? command.clear_irq_history : '0;
  assign raised_history = irq_i ? irq_mask_i : '0;

  always_ff @(posedge clk_i or negedge core_rst_no) begin
    if (!core_rst_no) begin
      command_q <= CmdAfterReset;
      running_q <= '0;
      irq_q <= '0;
      history_q <= '0;
      stop_q <= '0;
      end_of_stream_q <= '0;
      parse_error_q <= '0;
      write_abort_q <= '0;
      weight_fault_q <= '0;
    end else begin
      if (commands) begin
        command_q <= apb_pwdata_i;
        if (command.run && !faulted) running_q <= 1'b1;
        if (command.clear_irq) irq_q <= 1'b0;
        if (command.stop && running_q) stop_q <= 1'b1;
      end
      if (moves_stream) end_of_stream_q <= 1'b0;
      history_q <= (history_q & ~cleared_history) | raised_history;
      if (irq_i) irq_q <= 1'b1;
      if (weight_fault_i) weight_fault_q <= 1'b1;
      if (stopped_i) begin
        end_of_stream_q <= end_of_stream_i;
        parse_error_q <= parse_error_i;
        write_abort_q <= write_abort_i;
      end
      if (stopped_i || (running_q && broken)) begin
        running_q <= 1'b0;
        stop_q <= 1'b0;
        irq_q <= 1'b1;
      end
    end
  end
endmodule
