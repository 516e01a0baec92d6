// Joins the core's channels to two 64-bit AXI4 master ports: axi0 (sram) and axi1 (ext).
//
// npu_pkg numbers the channels. Channel c has bit c, or bits [c*W +: W], of each vector.
//
// A request is one byte or more at any alignment, and is queued. It has a beat for each 8-byte word that it touches,
// with the byte at address a in lane a % 8. A channel keeps its requests and beats in order. A write channel works
// out the strobes itself, and takes beats before or after their request.
module npu_bus (
  input logic clk_i,
  input logic rst_ni,

  // The fields of AXI_LIMIT, for port p at [p*W +: W]. They may change only while the bus is idle.
  input logic [npu_pkg::Ports*2-1:0] max_beats_i,  // bursts of up to 64 << max_beats bytes
  input logic [npu_pkg::Ports*6-1:0] reads_m1_i,
  input logic [npu_pkg::Ports*5-1:0] writes_m1_i,

  // The first error response, held until reset. Transfers carry on, so that the ports drain.
  output logic       error_o,
  output logic       error_port_o,
  output logic [3:0] error_channel_o, // a read channel's number, or 8 more than a write channel's

  input  logic [   npu_pkg::ReadChannels-1:0] read_valid_i,
  output logic [   npu_pkg::ReadChannels-1:0] read_ready_o,
  input  logic [npu_pkg::ReadChannels*32-1:0] read_address_i,
  input  logic [npu_pkg::ReadChannels*32-1:0] read_bytes_i,
  input  logic [   npu_pkg::ReadChannels-1:0] read_port_i,
  output logic [   npu_pkg::ReadChannels-1:0] read_beat_valid_o,
  input  logic [   npu_pkg::ReadChannels-1:0] read_beat_ready_i,
  output logic [npu_pkg::ReadChannels*64-1:0] read_beat_data_o,
  output logic [ npu_pkg::ReadChannels*8-1:0] read_beat_strobe_o,
  output logic [   npu_pkg::ReadChannels-1:0] read_beat_last_o,    // of its request

  input  logic [   npu_pkg::WriteChannels-1:0] write_valid_i,
  output logic [   npu_pkg::WriteChannels-1:0] write_ready_o,
  input  logic [npu_pkg::WriteChannels*32-1:0] write_address_i,
  input  logic [npu_pkg::WriteChannels*32-1:0] write_bytes_i,
  input  logic [   npu_pkg::WriteChannels-1:0] write_port_i,
  input  logic [   npu_pkg::WriteChannels-1:0] write_beat_valid_i,
  output logic [   npu_pkg::WriteChannels-1:0] write_beat_ready_o,
  input  logic [npu_pkg::WriteChannels*64-1:0] write_beat_data_i,
  output logic [   npu_pkg::WriteChannels-1:0] write_done_o,        // a pulse for each request, with its last response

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
  localparam logic [3:0] FirstWriteChannel = 4'd8;  // as STATUS numbers them
  localparam logic [2:0] EightBytes = 3'd3;
  localparam logic [1:0] Incrementing = 2'b01;
  localparam logic [1:0] Okay = 2'b00;

  assign {axi0_arsize_o, axi1_arsize_o, axi0_awsize_o, axi1_awsize_o} = {4{EightBytes}};
  assign {axi0_arburst_o, axi1_arburst_o, axi0_awburst_o, axi1_awburst_o} = {4{Incrementing}};
  // Each answer has its room before it is asked for.
  assign {axi0_rready_o, axi1_rready_o, axi0_bready_o, axi1_bready_o} = 4'b1111;

  npu_bus_reads u_reads (
    .clk_i,
    .rst_ni,
    .max_beats_i,
    .reads_m1_i,
    .read_valid_i,
    .read_ready_o,
    .read_address_i,
    .read_bytes_i,
    .read_port_i,
    .read_beat_valid_o,
    .read_beat_ready_i,
    .read_beat_data_o,
    .read_beat_strobe_o,
    .read_beat_last_o,
    .arid_o   ({axi1_arid_o, axi0_arid_o}),
    .araddr_o ({axi1_araddr_o, axi0_araddr_o}),
    .arlen_o  ({axi1_arlen_o, axi0_arlen_o}),
    .arvalid_o({axi1_arvalid_o, axi0_arvalid_o}),
    .arready_i({axi1_arready_i, axi0_arready_i}),
    .rid_i    ({axi1_rid_i, axi0_rid_i}),
    .rlast_i  ({axi1_rlast_i, axi0_rlast_i}),
    .rvalid_i ({axi1_rvalid_i, axi0_rvalid_i}),
    .rdata0_i (axi0_rdata_i),
    .rdata1_i (axi1_rdata_i)
  );

  npu_bus_writes u_writes (
    .clk_i,
    .rst_ni,
    .max_beats_i,
    .writes_m1_i,
    .write_valid_i,
    .write_ready_o,
    .write_address_i,
    .write_bytes_i,
    .write_port_i,
    .write_beat_valid_i,
    .write_beat_ready_o,
    .write_beat_data_i,
    .write_done_o,
    .awid_o   ({axi1_awid_o, axi0_awid_o}),
    .awaddr_o ({axi1_awaddr_o, axi0_awaddr_o}),
    .awlen_o  ({axi1_awlen_o, axi0_awlen_o}),
    .awvalid_o({axi1_awvalid_o, axi0_awvalid_o}),
    .awready_i({axi1_awready_i, axi0_awready_i}),
    .wdata_o  ({axi1_wdata_o, axi0_wdata_o}),
    .wstrb_o  ({axi1_wstrb_o, axi0_wstrb_o}),
    .wlast_o  ({axi1_wlast_o, axi0_wlast_o}),
    .wvalid_o ({axi1_wvalid_o, axi0_wvalid_o}),
    .wready_i ({axi1_wready_i, axi0_wready_i}),
    .bid_i    ({axi1_bid_i, axi0_bid_i}),
    .bvalid_i ({axi1_bvalid_i, axi0_bvalid_i})
  );

  logic error_q;
  logic error_port_q;
  logic [3:0] error_channel_q;
  assign error_o = error_q;
  assign error_port_o = error_port_q;
  assign error_channel_o = error_channel_q;

  logic [npu_pkg::Ports-1:0] read_fails, write_fails;
  logic [2:0] failed_read, failed_write;  // their channels, where axi0 comes before axi1
  logic first_failure;

  assign read_fails = {axi1_rvalid_i && axi1_rresp_i != Okay, axi0_rvalid_i && axi0_rresp_i != Okay};
  assign write_fails = {axi1_bvalid_i && axi1_bresp_i != Okay, axi0_bvalid_i && axi0_bresp_i != Okay};
  assign failed_read = read_fails[0] ? axi0_rid_i : axi1_rid_i;
  assign failed_write = write_fails[0] ? axi0_bid_i : axi1_bid_i;
  assign first_failure = !error_q && (read_fails | write_fails) != '0;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      error_q <= 1'b0;
      error_port_q <= 1'b0;
      error_channel_q <= '0;
    end else if (first_failure) begin
      error_q <= 1'b1;
      if (read_fails != '0) begin
        error_port_q <= !read_fails[0];
        error_channel_q <= 4'(failed_read);
      end else begin
        error_port_q <= !write_fails[0];
        error_channel_q <= FirstWriteChannel + 4'(failed_write);
      end
    end
  end
endmodule
