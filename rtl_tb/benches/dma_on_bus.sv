// npu_dma on its two channels of npu_bus. The bench drives and reads these signals directly.
module dma_on_bus;
  logic clk_i, rst_ni;

  logic valid_i, ready_o, done_o, table_write_o;
  transfer_t transfer_i;
  logic [7:0] table_address_o;
  logic [63:0] table_data_o;

  logic [3:0] max_beats_i, error_channel_o;
  logic [11:0] reads_m1_i;
  logic [9:0] writes_m1_i;
  logic error_o, error_port_o;

  logic axi0_arvalid_o, axi0_arready_i, axi0_rlast_i, axi0_rvalid_i, axi0_rready_o, axi0_awvalid_o, axi0_awready_i,
      axi0_wlast_o, axi0_wvalid_o, axi0_wready_i, axi0_bvalid_i, axi0_bready_o, axi1_arvalid_o, axi1_arready_i,
      axi1_rlast_i, axi1_rvalid_i, axi1_rready_o, axi1_awvalid_o, axi1_awready_i, axi1_wlast_o, axi1_wvalid_o,
      axi1_wready_i, axi1_bvalid_i, axi1_bready_o;
  logic [1:0] axi0_arburst_o, axi0_rresp_i, axi0_awburst_o, axi0_bresp_i, axi1_arburst_o, axi1_rresp_i, axi1_awburst_o,
      axi1_bresp_i;
  logic [2:0] axi0_arid_o, axi0_arsize_o, axi0_rid_i, axi0_awid_o, axi0_awsize_o, axi0_bid_i, axi1_arid_o,
      axi1_arsize_o, axi1_rid_i, axi1_awid_o, axi1_awsize_o, axi1_bid_i;
  logic [7:0] axi0_arlen_o, axi0_awlen_o, axi0_wstrb_o, axi1_arlen_o, axi1_awlen_o, axi1_wstrb_o;
  logic [31:0] axi0_araddr_o, axi0_awaddr_o, axi1_araddr_o, axi1_awaddr_o;
  logic [63:0] axi0_rdata_i, axi0_wdata_o, axi1_rdata_i, axi1_wdata_o;

  logic read_valid_o, read_port_o, read_beat_ready_o, write_valid_o, write_port_o, write_beat_valid_o;
  logic [31:0] read_address_o, read_bytes_o, write_address_o, write_bytes_o;
  logic [63:0] write_beat_data_o;
  logic [4:0] read_ready, read_beat_valid, read_beat_last;
  logic [5*64-1:0] read_beat_data;
  logic [1:0] write_ready, write_beat_ready, write_done;

  npu_dma u_dma (
    .read_ready_i      (read_ready[4]),
    .read_beat_valid_i (read_beat_valid[4]),
    .read_beat_data_i  (read_beat_data[4*64+:64]),
    .read_beat_last_i  (read_beat_last[4]),
    .write_ready_i     (write_ready[1]),
    .write_beat_ready_i(write_beat_ready[1]),
    .write_done_i      (write_done[1]),
    .*
  );

  npu_bus u_bus (
    .read_valid_i      ({read_valid_o, 4'd0}),
    .read_ready_o      (read_ready),
    .read_address_i    ({read_address_o, 128'd0}),
    .read_bytes_i      ({read_bytes_o, 128'd0}),
    .read_port_i       ({read_port_o, 4'd0}),
    .read_beat_valid_o (read_beat_valid),
    .read_beat_ready_i ({read_beat_ready_o, 4'd0}),
    .read_beat_data_o  (read_beat_data),
    .read_beat_strobe_o(),
    .read_beat_last_o  (read_beat_last),
    .write_valid_i     ({write_valid_o, 1'b0}),
    .write_ready_o     (write_ready),
    .write_address_i   ({write_address_o, 32'd0}),
    .write_bytes_i     ({write_bytes_o, 32'd0}),
    .write_port_i      ({write_port_o, 1'b0}),
    .write_beat_valid_i({write_beat_valid_o, 1'b0}),
    .write_beat_ready_o(write_beat_ready),
    .write_beat_data_i ({write_beat_data_o, 64'd0}),
    .write_done_o      (write_done),
    .*
  );
endmodule
