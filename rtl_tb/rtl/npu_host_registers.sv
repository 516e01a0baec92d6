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

    output logic        running_o,
    output logic        halt_o,
    input  logic        stopped_i,        // see npu_sequencer
    input  logic        end_of_stream_i,
    input  logic        parse_error_i,
    input  logic        write_abort_i,
    input  logic        irq_i,
    input  logic [15:0] irq_mask_i,
    input  logic [31:0] offset_i,
    input  logic        weight_fault_i,
    input  logic        bus_error_i,      // see npu_bus
    input  logic        bus_error_port_i,
    input  logic [ 3:0] bus_error_channel_i,
    input  logic [15:0] port_events_i,    // see npu_pmu

    output logic [    31:0] stream_base_o,
    output logic [    31:0] stream_bytes_o,
    output logic            stream_port_o,
    output logic [8*32-1:0] region_bases_o,
    output logic [     7:0] region_ports_o,
    output logic [ 2*2-1:0] max_beats_o,     // of each port's two AXI_LIMIT registers, the first stands for both
    output logic [ 2*6-1:0] reads_m1_o,
    output logic [ 2*5-1:0] writes_m1_o
);
  localparam logic [11:0] Id = 12'h000, Status = 12'h004, Cmd = 12'h008, Reset = 12'h00c;
  localparam logic [11:0] Qbase = 12'h010, QbaseHigh = 12'h014, Qread = 12'h018, Qconfig = 12'h01c;
  localparam logic [11:0] Qsize = 12'h020, Prot = 12'h024, Config = 12'h028, Regioncfg = 12'h03c;
  localparam logic [11:0] AxiLimit0 = 12'h040, Basep0 = 12'h080;
  localparam logic [31:0] IdWord = 32'h1010_4201, ConfigWord = 32'h0000_1005;
  localparam logic [31:0] CmdAfterReset = 32'h0000_000c, AxiLimitBits = 32'h1f3f_00f3;
  localparam int RunBit = 0, ClearIrqBit = 1, StopBit = 4;

  logic [4*32-1:0] limits;
  logic [31:0] command_q, status, pmu_data;
  logic [15:0] routes_q, history_q;
  logic [1:0] stream_route_q, levels_q;
  logic resetting_q, core_reset_q, stop_q, end_of_stream_q, parse_error_q, write_abort_q, weight_fault_q;
  logic is_limit, is_base, is_high_word, is_setting, is_fixed, pmu_readable, pmu_writable, readable, writable;
  logic accesses, writes, commands, broken, faulted;

  // The host's side.
  assign is_limit = {apb_paddr_i[11:4], 2'b0, apb_paddr_i[1:0]} == AxiLimit0;
  assign is_base = {apb_paddr_i[11:6], 3'b0, apb_paddr_i[2:0]} == Basep0;
  assign is_high_word = {apb_paddr_i[11:6], 3'b0, apb_paddr_i[2:0]} == Basep0 + 12'd4 || apb_paddr_i == QbaseHigh;
  assign is_setting = is_limit || is_base || apb_paddr_i == Qbase || apb_paddr_i == Qconfig ||
      apb_paddr_i == Qsize || apb_paddr_i == Regioncfg;
  assign is_fixed = apb_paddr_i == Id || apb_paddr_i == Status || apb_paddr_i == Qread || apb_paddr_i == Prot ||
      apb_paddr_i == Config;
  assign readable = is_setting || is_high_word || is_fixed || apb_paddr_i == Cmd || pmu_readable;
  // Settings hold still during a run, and addresses have 32 bits.
  assign writable = apb_pstrb_i == '1 && !resetting_q && (is_fixed || apb_paddr_i == Cmd || apb_paddr_i == Reset ||
      pmu_writable || (is_setting && !running_o) || (is_high_word && apb_pwdata_i == '0));

  assign accesses = apb_psel_i && apb_penable_i;
  assign writes = accesses && apb_pwrite_i && writable;
  assign commands = writes && apb_paddr_i == Cmd;
  assign apb_pready_o = 1'b1;
  assign apb_pslverr_o = accesses && !(apb_pwrite_i ? writable : readable);

  assign status = {
    history_q, bus_error_channel_i, bus_error_port_i, 3'b0,
    weight_fault_q, 1'b0, end_of_stream_q, parse_error_q, resetting_q, bus_error_i || write_abort_q, irq_o, running_o
  };
  assign apb_prdata_o =
      is_limit ? limits[32*apb_paddr_i[3:2]+:32] :
      is_base ? region_bases_o[32*apb_paddr_i[5:3]+:32] :
      apb_paddr_i == Id ? IdWord :
      apb_paddr_i == Status ? status :
      apb_paddr_i == Cmd ? command_q :
      apb_paddr_i == Qbase ? stream_base_o :
      apb_paddr_i == Qread ? offset_i :
      apb_paddr_i == Qconfig ? 32'(stream_route_q) :
      apb_paddr_i == Qsize ? stream_bytes_o :
      apb_paddr_i == Prot ? 32'(levels_q) :
      apb_paddr_i == Config ? ConfigWord :
      apb_paddr_i == Regioncfg ? 32'(routes_q) : pmu_data;

  npu_pmu u_pmu (
      .clk_i, .port_events_i,
      .rst_ni      (core_rst_no),
      .write_i     (writes),
      .offset_i    (apb_paddr_i),
      .write_data_i(apb_pwdata_i),
      .read_data_o (pmu_data),
      .readable_o  (pmu_readable),
      .writable_o  (pmu_writable),
      .active_i    (running_o)
  );

  // The soft reset.
  assign core_rst_no = rst_ni && !core_reset_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {resetting_q, core_reset_q, levels_q} <= '0;
    end else begin
      core_reset_q <= resetting_q && ports_quiet_i && !core_reset_q;
      if (core_reset_q) resetting_q <= 1'b0;
      if (writes && apb_paddr_i == Reset) {resetting_q, levels_q} <= {1'b1, apb_pwdata_i[1:0]};
    end
  end

  // The settings. The upper bit of a route is its port.
  always_ff @(posedge clk_i or negedge core_rst_no) begin
    if (!core_rst_no) begin
      {stream_base_o, stream_bytes_o, stream_route_q, routes_q} <= '0;
    end else if (writes) begin
      if (apb_paddr_i == Qbase) stream_base_o <= {apb_pwdata_i[31:2], 2'b0};
      if (apb_paddr_i == Qsize) stream_bytes_o <= {apb_pwdata_i[31:2], 2'b0};
      if (apb_paddr_i == Qconfig) stream_route_q <= apb_pwdata_i[1:0];
      if (apb_paddr_i == Regioncfg) routes_q <= apb_pwdata_i[15:0];
    end
  end

  assign stream_port_o = stream_route_q[1];
  for (genvar n = 0; n < 8; n++) begin : g_region
    logic [31:0] base_q;
    always_ff @(posedge clk_i or negedge core_rst_no) begin
      if (!core_rst_no) base_q <= '0;
      else if (writes && apb_paddr_i == Basep0 + 12'(8 * n)) base_q <= apb_pwdata_i;
    end
    assign region_bases_o[32*n+:32] = base_q;
    assign region_ports_o[n] = routes_q[2*n+1];
  end
  for (genvar n = 0; n < 4; n++) begin : g_limit
    logic [31:0] limit_q;
    always_ff @(posedge clk_i or negedge core_rst_no) begin
      if (!core_rst_no) limit_q <= '0;
      else if (writes && apb_paddr_i == AxiLimit0 + 12'(4 * n)) limit_q <= apb_pwdata_i & AxiLimitBits;
    end
    assign limits[32*n+:32] = limit_q;
  end
  for (genvar p = 0; p < 2; p++) begin : g_port
    assign max_beats_o[2*p+:2] = limits[64*p+:2];
    assign reads_m1_o[6*p+:6]  = limits[64*p+16+:6];
    assign writes_m1_o[5*p+:5] = limits[64*p+24+:5];
  end

  // The run. After bad data an operation may never finish, so those faults end the run at once.
  assign broken = bus_error_i || weight_fault_q;
  assign faulted = broken || parse_error_q || write_abort_q;
  assign halt_o = stop_q || resetting_q || broken;

  always_ff @(posedge clk_i or negedge core_rst_no) begin
    if (!core_rst_no) begin
      command_q <= CmdAfterReset;
      {running_o, irq_o, history_q, stop_q, end_of_stream_q, parse_error_q, write_abort_q, weight_fault_q} <= '0;
    end else begin
      if (commands) begin
        command_q <= apb_pwdata_i;
        if (apb_pwdata_i[RunBit] && !faulted) running_o <= 1'b1;
        if (apb_pwdata_i[ClearIrqBit]) irq_o <= 1'b0;
        if (apb_pwdata_i[StopBit] && running_o) stop_q <= 1'b1;
      end
      if (writes && (apb_paddr_i == Qbase || apb_paddr_i == QbaseHigh || apb_paddr_i == Qsize)) end_of_stream_q <= 1'b0;
      history_q <= (history_q & ~(commands ? apb_pwdata_i[31:16] : '0)) | (irq_i ? irq_mask_i : '0);
      if (irq_i) irq_o <= 1'b1;
      if (weight_fault_i) weight_fault_q <= 1'b1;
      if (stopped_i) {end_of_stream_q, parse_error_q, write_abort_q} <= {end_of_stream_i, parse_error_i, write_abort_i};
      if (stopped_i || (running_o && broken)) {running_o, stop_q, irq_o} <= 3'b001;
    end
  end
endmodule
