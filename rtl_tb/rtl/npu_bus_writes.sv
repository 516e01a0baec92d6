// The write half of npu_bus: two channels, each of which can reach both ports. AXI signals are vectors by port.
module npu_bus_writes (
  input logic                        clk_i,
  input logic                        rst_ni,
  input logic [npu_pkg::Ports*2-1:0] max_beats_i,
  input logic [npu_pkg::Ports*5-1:0] writes_m1_i,

  input  logic [   npu_pkg::WriteChannels-1:0] write_valid_i,
  output logic [   npu_pkg::WriteChannels-1:0] write_ready_o,
  input  logic [npu_pkg::WriteChannels*32-1:0] write_address_i,
  input  logic [npu_pkg::WriteChannels*32-1:0] write_bytes_i,
  input  logic [   npu_pkg::WriteChannels-1:0] write_port_i,
  input  logic [   npu_pkg::WriteChannels-1:0] write_beat_valid_i,
  output logic [   npu_pkg::WriteChannels-1:0] write_beat_ready_o,
  input  logic [npu_pkg::WriteChannels*64-1:0] write_beat_data_i,
  output logic [   npu_pkg::WriteChannels-1:0] write_done_o,

  output logic [ npu_pkg::Ports*3-1:0] awid_o,
  output logic [npu_pkg::Ports*32-1:0] awaddr_o,
  output logic [ npu_pkg::Ports*8-1:0] awlen_o,
  output logic [   npu_pkg::Ports-1:0] awvalid_o,
  input  logic [   npu_pkg::Ports-1:0] awready_i,
  output logic [npu_pkg::Ports*64-1:0] wdata_o,
  output logic [ npu_pkg::Ports*8-1:0] wstrb_o,
  output logic [   npu_pkg::Ports-1:0] wlast_o,
  output logic [   npu_pkg::Ports-1:0] wvalid_o,
  input  logic [   npu_pkg::Ports-1:0] wready_i,
  input  logic [ npu_pkg::Ports*3-1:0] bid_i,
  input  logic [   npu_pkg::Ports-1:0] bvalid_i
);
  localparam int Channels = npu_pkg::WriteChannels;

  logic [npu_pkg::Ports*Channels-1:0] request, grant;  // by port, then by channel
  logic [Channels*32-1:0] address;
  logic [Channels*5-1:0] beats_m1;
  logic [Channels*64-1:0] data;
  logic [Channels*8-1:0] strobe;
  logic [Channels-1:0] last;
  logic [npu_pkg::Ports-1:0] sender;  // the channel whose data the port carries
  logic [npu_pkg::Ports-1:0] sends;

  assign sends = wvalid_o & wready_i;

  for (genvar c = 0; c < Channels; c++) begin : gen_channels
    npu_write_channel u_channel (
      .clk_i,
      .rst_ni,
      .max_beats_i,
      .valid_i         (write_valid_i[c]),
      .ready_o         (write_ready_o[c]),
      .address_i       (write_address_i[c*32+:32]),
      .bytes_i         (write_bytes_i[c*32+:32]),
      .port_i          (write_port_i[c]),
      .done_o          (write_done_o[c]),
      .beat_valid_i    (write_beat_valid_i[c]),
      .beat_ready_o    (write_beat_ready_o[c]),
      .beat_data_i     (write_beat_data_i[c*64+:64]),
      .burst_request_o ({request[Channels+c], request[c]}),
      .burst_granted_i (grant[Channels+c] || grant[c]),
      .burst_address_o (address[c*32+:32]),
      .burst_beats_m1_o(beats_m1[c*5+:5]),
      .sent_i          ((sends[1] && sender[1] == 1'(c)) || (sends[0] && sender[0] == 1'(c))),
      .data_o          (data[c*64+:64]),
      .strobe_o        (strobe[c*8+:8]),
      .last_o          (last[c]),
      .answered_i      ((bvalid_i[1] && bid_i[5:3] == 3'(c)) || (bvalid_i[0] && bid_i[2:0] == 3'(c)))
    );
  end

  for (genvar p = 0; p < npu_pkg::Ports; p++) begin : gen_ports
    logic unused_ready;

    npu_address_arbiter #(
      .Channels(Channels)
    ) u_arbiter (
      .clk_i,
      .rst_ni,
      .limit_m1_i({1'b0, writes_m1_i[p*5+:5]}),
      .retires_i (bvalid_i[p]),
      .request_i (request[p*Channels+:Channels]),
      .grant_o   (grant[p*Channels+:Channels]),
      .address_i (address),
      .beats_m1_i(beats_m1),
      .valid_o   (awvalid_o[p]),
      .ready_i   (awready_i[p]),
      .id_o      (awid_o[p*3+:3]),
      .address_o (awaddr_o[p*32+:32]),
      .length_o  (awlen_o[p*8+:8])
    );

    // AXI4 data follows the order of the addresses, and may not wait for its address to be taken.
    npu_fifo #(
      .Width(1),
      .Depth(npu_pkg::MostWritesInFlight)
    ) u_order (
      .clk_i,
      .rst_ni,
      .in_valid_i (grant[p*Channels+:Channels] != '0),
      .in_ready_o (unused_ready),
      .in_data_i  (grant[p*Channels+npu_pkg::DmaWriteChannel]),
      .out_valid_o(wvalid_o[p]),
      .out_ready_i(wready_i[p] && wlast_o[p]),
      .out_data_o (sender[p])
    );

    assign wdata_o[p*64+:64] = sender[p] ? data[127:64] : data[63:0];
    assign wstrb_o[p*8+:8] = sender[p] ? strobe[15:8] : strobe[7:0];
    assign wlast_o[p] = sender[p] ? last[1] : last[0];
  end
endmodule
