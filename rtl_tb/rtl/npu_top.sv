// A core that runs a subset of the Ethos-U55-32's commands. The design is this project's, not Arm's.
// docs/explanation/rtl.md has its block diagram.
module npu_top (
  input  logic clk_i,
  input  logic rst_ni,
  output logic irq_o,

  input  logic        apb_psel_i,
  input  logic        apb_penable_i,
  input  logic        apb_pwrite_i,
  input  logic [11:0] apb_paddr_i,
  input  logic [31:0] apb_pwdata_i,
  input  logic [ 3:0] apb_pstrb_i,
  output logic [31:0] apb_prdata_o,
  output logic        apb_pready_o,
  output logic        apb_pslverr_o,

  output logic [ 2:0] axi0_arid_o,
  output logic [31:0] axi0_araddr_o,
  output logic [ 7:0] axi0_arlen_o,
  output logic [ 2:0] axi0_arsize_o,
  output logic [ 1:0] axi0_arburst_o,
  output logic        axi0_arvalid_o,
  input  logic        axi0_arready_i,
  input  logic [ 2:0] axi0_rid_i,
  input  logic [63:0] axi0_rdata_i,
  input  logic [ 1:0] axi0_rresp_i,
  input  logic        axi0_rlast_i,
  input  logic        axi0_rvalid_i,
  output logic        axi0_rready_o,
  output logic [ 2:0] axi0_awid_o,
  output logic [31:0] axi0_awaddr_o,
  output logic [ 7:0] axi0_awlen_o,
  output logic [ 2:0] axi0_awsize_o,
  output logic [ 1:0] axi0_awburst_o,
  output logic        axi0_awvalid_o,
  input  logic        axi0_awready_i,
  output logic [63:0] axi0_wdata_o,
  output logic [ 7:0] axi0_wstrb_o,
  output logic        axi0_wlast_o,
  output logic        axi0_wvalid_o,
  input  logic        axi0_wready_i,
  input  logic [ 2:0] axi0_bid_i,
  input  logic [ 1:0] axi0_bresp_i,
  input  logic        axi0_bvalid_i,
  output logic        axi0_bready_o,

  output logic [ 2:0] axi1_arid_o,
  output logic [31:0] axi1_araddr_o,
  output logic [ 7:0] axi1_arlen_o,
  output logic [ 2:0] axi1_arsize_o,
  output logic [ 1:0] axi1_arburst_o,
  output logic        axi1_arvalid_o,
  input  logic        axi1_arready_i,
  input  logic [ 2:0] axi1_rid_i,
  input  logic [63:0] axi1_rdata_i,
  input  logic [ 1:0] axi1_rresp_i,
  input  logic        axi1_rlast_i,
  input  logic        axi1_rvalid_i,
  output logic        axi1_rready_o,
  output logic [ 2:0] axi1_awid_o,
  output logic [31:0] axi1_awaddr_o,
  output logic [ 7:0] axi1_awlen_o,
  output logic [ 2:0] axi1_awsize_o,
  output logic [ 1:0] axi1_awburst_o,
  output logic        axi1_awvalid_o,
  input  logic        axi1_awready_i,
  output logic [63:0] axi1_wdata_o,
  output logic [ 7:0] axi1_wstrb_o,
  output logic        axi1_wlast_o,
  output logic        axi1_wvalid_o,
  input  logic        axi1_wready_i,
  input  logic [ 2:0] axi1_bid_i,
  input  logic [ 1:0] axi1_bresp_i,
  input  logic        axi1_bvalid_i,
  output logic        axi1_bready_o
);
  // Short names for the channels of npu_bus.
  localparam int Command = npu_pkg::CommandChannel;
  localparam int Ifm = npu_pkg::IfmChannel;
  localparam int Weight = npu_pkg::WeightChannel;
  localparam int Scale = npu_pkg::ScaleChannel;
  localparam int DmaRead = npu_pkg::DmaReadChannel;
  localparam int Ofm = npu_pkg::OfmChannel;
  localparam int DmaWrite = npu_pkg::DmaWriteChannel;

  // The host's settings.
  logic [npu_pkg::Regions*32-1:0] region_bases;
  logic [npu_pkg::Regions-1:0] region_ports;
  logic [31:0] stream_base, stream_bytes;
  logic [npu_pkg::Ports*2-1:0] max_beats;
  logic [npu_pkg::Ports*6-1:0] reads_m1;
  logic [npu_pkg::Ports*5-1:0] writes_m1;

  // The state of the run.
  logic [31:0] offset;
  logic [15:0] irq_mask;
  logic [npu_pkg::Ports*8-1:0] port_events;
  logic [npu_pkg::Ports-1:0] quiet;
  logic [3:0] bus_error_channel;
  logic core_rst_n, running, halt, stopped, end_of_stream, parse_error, write_abort, irq;
  logic fits, kernel_error, bus_error, bus_error_port;

  // The work.
  operation_t operation;
  transfer_t transfer;
  logic operation_valid, operation_ready, operation_done, transfer_valid, transfer_ready, transfer_done;
  logic [63:0] table_data;
  logic [7:0] table_address;
  logic table_write;

  // The channels.
  logic [npu_pkg::ReadChannels*64-1:0] beat_data;
  logic [npu_pkg::ReadChannels*32-1:0] read_address, read_bytes;
  logic [npu_pkg::ReadChannels-1:0] read_valid, read_ready, read_port, beat_valid, beat_ready;
  /* verilator lint_off UNUSEDSIGNAL */  // some clients know their lanes, or count their beats
  logic [npu_pkg::ReadChannels*8-1:0] beat_strobe;
  logic [npu_pkg::ReadChannels-1:0] beat_last;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [npu_pkg::WriteChannels*64-1:0] write_beat_data;
  logic [npu_pkg::WriteChannels*32-1:0] write_address, write_bytes;
  logic [npu_pkg::WriteChannels-1:0]
      write_valid, write_ready, write_port, write_beat_valid, write_beat_ready, write_done;

  npu_host_registers u_registers (
    .clk_i,
    .rst_ni,
    .irq_o,
    .apb_psel_i,
    .apb_penable_i,
    .apb_pwrite_i,
    .apb_paddr_i,
    .apb_pwdata_i,
    .apb_pstrb_i,
    .apb_prdata_o,
    .apb_pready_o,
    .apb_pslverr_o,
    .ports_quiet_i      (&quiet),
    .core_rst_no        (core_rst_n),
    .running_o          (running),
    .halt_o             (halt),
    .stopped_i          (stopped),
    .end_of_stream_i    (end_of_stream),
    .parse_error_i      (parse_error),
    .write_abort_i      (write_abort),
    .irq_i              (irq),
    .irq_mask_i         (irq_mask),
    .offset_i           (offset),
    .weight_fault_i     (kernel_error),
    .bus_error_i        (bus_error),
    .bus_error_port_i   (bus_error_port),
    .bus_error_channel_i(bus_error_channel),
    .port_events_i      (port_events),
    .stream_base_o      (stream_base),
    .stream_bytes_o     (stream_bytes),
    .stream_port_o      (read_port[Command]),
    .region_bases_o     (region_bases),
    .region_ports_o     (region_ports),
    .max_beats_o        (max_beats),
    .reads_m1_o         (reads_m1),
    .writes_m1_o        (writes_m1)
  );

  // The stream is made of 32-bit words, so the strobe of a word's first byte stands for the word.
  logic [1:0] command_words;
  assign command_words = {beat_strobe[8*Command+4], beat_strobe[8*Command]};

  npu_control u_control (
    .clk_i,
    .rst_ni           (core_rst_n),
    .running_i        (running),
    .halt_i           (halt),
    .stream_base_i    (stream_base),
    .stream_bytes_i   (stream_bytes),
    .region_bases_i   (region_bases),
    .region_ports_i   (region_ports),
    .stopped_o        (stopped),
    .end_of_stream_o  (end_of_stream),
    .parse_error_o    (parse_error),
    .write_abort_o    (write_abort),
    .irq_o            (irq),
    .irq_mask_o       (irq_mask),
    .offset_o         (offset),
    .request_valid_o  (read_valid[Command]),
    .request_ready_i  (read_ready[Command]),
    .request_address_o(read_address[32*Command+:32]),
    .request_bytes_o  (read_bytes[32*Command+:32]),
    .beat_valid_i     (beat_valid[Command]),
    .beat_ready_o     (beat_ready[Command]),
    .beat_last_i      (beat_last[Command]),
    .beat_data_i      (beat_data[64*Command+:64]),
    .beat_words_i     (command_words),
    .operation_valid_o(operation_valid),
    .operation_ready_i(operation_ready),
    .operation_o      (operation),
    .operation_done_i (operation_done),
    .fits_i           (fits),
    .transfer_valid_o (transfer_valid),
    .transfer_ready_i (transfer_ready),
    .transfer_o       (transfer),
    .transfer_done_i  (transfer_done)
  );

  npu_block_check u_block_check (
    .operation_i(operation),
    .fits_o     (fits)
  );

  npu_kernel u_kernel (
    .clk_i,
    .rst_ni             (core_rst_n),
    .done_o             (operation_done),
    .error_o            (kernel_error),
    .operation_valid_i  (operation_valid),
    .operation_ready_o  (operation_ready),
    .operation_i        (operation),
    .table_write_i      (table_write),
    .table_address_i    (table_address),
    .table_data_i       (table_data),
    .ifm_valid_o        (read_valid[Ifm]),
    .ifm_ready_i        (read_ready[Ifm]),
    .ifm_port_o         (read_port[Ifm]),
    .ifm_address_o      (read_address[32*Ifm+:32]),
    .ifm_bytes_o        (read_bytes[32*Ifm+:32]),
    .ifm_beat_valid_i   (beat_valid[Ifm]),
    .ifm_beat_ready_o   (beat_ready[Ifm]),
    .ifm_beat_data_i    (beat_data[64*Ifm+:64]),
    .ifm_beat_strobe_i  (beat_strobe[8*Ifm+:8]),
    .weight_valid_o     (read_valid[Weight]),
    .weight_ready_i     (read_ready[Weight]),
    .weight_port_o      (read_port[Weight]),
    .weight_address_o   (read_address[32*Weight+:32]),
    .weight_bytes_o     (read_bytes[32*Weight+:32]),
    .weight_beat_valid_i(beat_valid[Weight]),
    .weight_beat_ready_o(beat_ready[Weight]),
    .weight_beat_data_i (beat_data[64*Weight+:64]),
    .weight_beat_last_i (beat_last[Weight]),
    .scale_valid_o      (read_valid[Scale]),
    .scale_ready_i      (read_ready[Scale]),
    .scale_port_o       (read_port[Scale]),
    .scale_address_o    (read_address[32*Scale+:32]),
    .scale_bytes_o      (read_bytes[32*Scale+:32]),
    .scale_beat_valid_i (beat_valid[Scale]),
    .scale_beat_ready_o (beat_ready[Scale]),
    .scale_beat_data_i  (beat_data[64*Scale+:64]),
    .scale_beat_strobe_i(beat_strobe[8*Scale+:8]),
    .scale_beat_last_i  (beat_last[Scale]),
    .ofm_valid_o        (write_valid[Ofm]),
    .ofm_ready_i        (write_ready[Ofm]),
    .ofm_port_o         (write_port[Ofm]),
    .ofm_address_o      (write_address[32*Ofm+:32]),
    .ofm_bytes_o        (write_bytes[32*Ofm+:32]),
    .ofm_beat_valid_o   (write_beat_valid[Ofm]),
    .ofm_beat_ready_i   (write_beat_ready[Ofm]),
    .ofm_beat_data_o    (write_beat_data[64*Ofm+:64]),
    .ofm_done_i         (write_done[Ofm])
  );

  npu_dma u_dma (
    .clk_i,
    .rst_ni            (core_rst_n),
    .valid_i           (transfer_valid),
    .ready_o           (transfer_ready),
    .done_o            (transfer_done),
    .transfer_i        (transfer),
    .table_write_o     (table_write),
    .table_address_o   (table_address),
    .table_data_o      (table_data),
    .read_valid_o      (read_valid[DmaRead]),
    .read_ready_i      (read_ready[DmaRead]),
    .read_port_o       (read_port[DmaRead]),
    .read_address_o    (read_address[32*DmaRead+:32]),
    .read_bytes_o      (read_bytes[32*DmaRead+:32]),
    .read_beat_valid_i (beat_valid[DmaRead]),
    .read_beat_ready_o (beat_ready[DmaRead]),
    .read_beat_data_i  (beat_data[64*DmaRead+:64]),
    .read_beat_last_i  (beat_last[DmaRead]),
    .write_valid_o     (write_valid[DmaWrite]),
    .write_ready_i     (write_ready[DmaWrite]),
    .write_port_o      (write_port[DmaWrite]),
    .write_address_o   (write_address[32*DmaWrite+:32]),
    .write_bytes_o     (write_bytes[32*DmaWrite+:32]),
    .write_beat_valid_o(write_beat_valid[DmaWrite]),
    .write_beat_ready_i(write_beat_ready[DmaWrite]),
    .write_beat_data_o (write_beat_data[64*DmaWrite+:64]),
    .write_done_i      (write_done[DmaWrite])
  );

  npu_bus u_bus (
    .axi0_arid_o,
    .axi0_araddr_o,
    .axi0_arlen_o,
    .axi0_arsize_o,
    .axi0_arburst_o,
    .axi0_arvalid_o,
    .axi0_arready_i,
    .axi0_rid_i,
    .axi0_rdata_i,
    .axi0_rresp_i,
    .axi0_rlast_i,
    .axi0_rvalid_i,
    .axi0_rready_o,
    .axi0_awid_o,
    .axi0_awaddr_o,
    .axi0_awlen_o,
    .axi0_awsize_o,
    .axi0_awburst_o,
    .axi0_awvalid_o,
    .axi0_awready_i,
    .axi0_wdata_o,
    .axi0_wstrb_o,
    .axi0_wlast_o,
    .axi0_wvalid_o,
    .axi0_wready_i,
    .axi0_bid_i,
    .axi0_bresp_i,
    .axi0_bvalid_i,
    .axi0_bready_o,
    .axi1_arid_o,
    .axi1_araddr_o,
    .axi1_arlen_o,
    .axi1_arsize_o,
    .axi1_arburst_o,
    .axi1_arvalid_o,
    .axi1_arready_i,
    .axi1_rid_i,
    .axi1_rdata_i,
    .axi1_rresp_i,
    .axi1_rlast_i,
    .axi1_rvalid_i,
    .axi1_rready_o,
    .axi1_awid_o,
    .axi1_awaddr_o,
    .axi1_awlen_o,
    .axi1_awsize_o,
    .axi1_awburst_o,
    .axi1_awvalid_o,
    .axi1_awready_i,
    .axi1_wdata_o,
    .axi1_wstrb_o,
    .axi1_wlast_o,
    .axi1_wvalid_o,
    .axi1_wready_i,
    .axi1_bid_i,
    .axi1_bresp_i,
    .axi1_bvalid_i,
    .axi1_bready_o,
    .clk_i,
    .rst_ni            (core_rst_n),
    .max_beats_i       (max_beats),
    .reads_m1_i        (reads_m1),
    .writes_m1_i       (writes_m1),
    .error_o           (bus_error),
    .error_port_o      (bus_error_port),
    .error_channel_o   (bus_error_channel),
    .read_valid_i      (read_valid),
    .read_ready_o      (read_ready),
    .read_port_i       (read_port),
    .read_address_i    (read_address),
    .read_bytes_i      (read_bytes),
    .read_beat_valid_o (beat_valid),
    .read_beat_ready_i (beat_ready),
    .read_beat_data_o  (beat_data),
    .read_beat_strobe_o(beat_strobe),
    .read_beat_last_o  (beat_last),
    .write_valid_i     (write_valid),
    .write_ready_o     (write_ready),
    .write_port_i      (write_port),
    .write_address_i   (write_address),
    .write_bytes_i     (write_bytes),
    .write_done_o      (write_done),
    .write_beat_valid_i(write_beat_valid),
    .write_beat_ready_o(write_beat_ready),
    .write_beat_data_i (write_beat_data)
  );

  npu_port_monitor u_axi0_monitor (
    .clk_i,
    .rst_ni,
    .events_o (port_events[7:0]),
    .quiet_o  (quiet[0]),
    .arvalid_i(axi0_arvalid_o),
    .arready_i(axi0_arready_i),
    .rvalid_i (axi0_rvalid_i),
    .rready_i (axi0_rready_o),
    .rlast_i  (axi0_rlast_i),
    .awvalid_i(axi0_awvalid_o),
    .awready_i(axi0_awready_i),
    .wvalid_i (axi0_wvalid_o),
    .wready_i (axi0_wready_i),
    .bvalid_i (axi0_bvalid_i),
    .bready_i (axi0_bready_o)
  );

  npu_port_monitor u_axi1_monitor (
    .clk_i,
    .rst_ni,
    .events_o (port_events[15:8]),
    .quiet_o  (quiet[1]),
    .arvalid_i(axi1_arvalid_o),
    .arready_i(axi1_arready_i),
    .rvalid_i (axi1_rvalid_i),
    .rready_i (axi1_rready_o),
    .rlast_i  (axi1_rlast_i),
    .awvalid_i(axi1_awvalid_o),
    .awready_i(axi1_awready_i),
    .wvalid_i (axi1_wvalid_o),
    .wready_i (axi1_wready_i),
    .bvalid_i (axi1_bvalid_i),
    .bready_i (axi1_bready_o)
  );
endmodule
