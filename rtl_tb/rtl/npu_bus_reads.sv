// The read half of npu_bus: five channels, each of which can reach both ports. AXI signals are vectors by port.
module npu_bus_reads (
  input logic                        clk_i,
  input logic                        rst_ni,
  input logic [npu_pkg::Ports*2-1:0] max_beats_i,
  input logic [npu_pkg::Ports*6-1:0] reads_m1_i,

  input  logic [   npu_pkg::ReadChannels-1:0] read_valid_i,
  output logic [   npu_pkg::ReadChannels-1:0] read_ready_o,
  input  logic [npu_pkg::ReadChannels*32-1:0] read_address_i,
  input  logic [npu_pkg::ReadChannels*32-1:0] read_bytes_i,
  input  logic [   npu_pkg::ReadChannels-1:0] read_port_i,
  output logic [   npu_pkg::ReadChannels-1:0] read_beat_valid_o,
  input  logic [   npu_pkg::ReadChannels-1:0] read_beat_ready_i,
  output logic [npu_pkg::ReadChannels*64-1:0] read_beat_data_o,
  output logic [ npu_pkg::ReadChannels*8-1:0] read_beat_strobe_o,
  output logic [   npu_pkg::ReadChannels-1:0] read_beat_last_o,

  output logic [ npu_pkg::Ports*3-1:0] arid_o,
  output logic [npu_pkg::Ports*32-1:0] araddr_o,
  output logic [ npu_pkg::Ports*8-1:0] arlen_o,
  output logic [   npu_pkg::Ports-1:0] arvalid_o,
  input  logic [   npu_pkg::Ports-1:0] arready_i,
  input  logic [ npu_pkg::Ports*3-1:0] rid_i,
  input  logic [                 63:0] rdata0_i,
  input  logic [                 63:0] rdata1_i,
  input  logic [   npu_pkg::Ports-1:0] rlast_i,
  input  logic [   npu_pkg::Ports-1:0] rvalid_i
);
  localparam int Channels = npu_pkg::ReadChannels;

  // The rtl-core system gives the model the same sizes.
  function automatic int buffer_beats(input int channel);
    case (channel)
      npu_pkg::CommandChannel, npu_pkg::ScaleChannel: buffer_beats = 16;
      npu_pkg::IfmChannel: buffer_beats = 32;
      default: buffer_beats = 64;
    endcase
  endfunction

  function automatic int burst_bytes(input int channel);
    case (channel)
      npu_pkg::CommandChannel, npu_pkg::ScaleChannel: burst_bytes = 64;
      default: burst_bytes = npu_pkg::LongestBurstBytes;
    endcase
  endfunction

  logic [npu_pkg::Ports*Channels-1:0] request, grant;  // by port, then by channel
  logic [Channels*32-1:0] address;
  logic [Channels*5-1:0] beats_m1;

  for (genvar c = 0; c < Channels; c++) begin : gen_channels
    localparam int BufferBeats = buffer_beats(c);
    localparam int BurstBytes = burst_bytes(c);

    npu_read_channel #(
      .BufferBeats(BufferBeats),
      .BurstBytes (BurstBytes)
    ) u_channel (
      .clk_i,
      .rst_ni,
      .max_beats_i,
      .valid_i         (read_valid_i[c]),
      .ready_o         (read_ready_o[c]),
      .address_i       (read_address_i[c*32+:32]),
      .bytes_i         (read_bytes_i[c*32+:32]),
      .port_i          (read_port_i[c]),
      .beat_valid_o    (read_beat_valid_o[c]),
      .beat_ready_i    (read_beat_ready_i[c]),
      .beat_data_o     (read_beat_data_o[c*64+:64]),
      .beat_strobe_o   (read_beat_strobe_o[c*8+:8]),
      .beat_last_o     (read_beat_last_o[c]),
      .burst_request_o ({request[Channels+c], request[c]}),
      .burst_granted_i (grant[Channels+c] || grant[c]),
      .burst_address_o (address[c*32+:32]),
      .burst_beats_m1_o(beats_m1[c*5+:5]),
      .arrives_i       ({rvalid_i[1] && rid_i[5:3] == 3'(c), rvalid_i[0] && rid_i[2:0] == 3'(c)}),
      .data0_i         (rdata0_i),
      .data1_i         (rdata1_i)
    );
  end

  for (genvar p = 0; p < npu_pkg::Ports; p++) begin : gen_ports
    npu_address_arbiter #(
      .Channels(Channels)
    ) u_arbiter (
      .clk_i,
      .rst_ni,
      .limit_m1_i(reads_m1_i[p*6+:6]),
      .retires_i (rvalid_i[p] && rlast_i[p]),
      .request_i (request[p*Channels+:Channels]),
      .grant_o   (grant[p*Channels+:Channels]),
      .address_i (address),
      .beats_m1_i(beats_m1),
      .valid_o   (arvalid_o[p]),
      .ready_i   (arready_i[p]),
      .id_o      (arid_o[p*3+:3]),
      .address_o (araddr_o[p*32+:32]),
      .length_o  (arlen_o[p*8+:8])
    );
  end
endmodule
