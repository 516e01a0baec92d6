// Turns write requests and their beats into bursts. A burst is issued only when the buffer holds all of its data,
// so a slow client never holds up a port.
module npu_write_channel #(
  parameter int BufferBeats = 64,  // at least one burst, and two for the full rate
  parameter int BurstBytes = npu_pkg::LongestBurstBytes
) (
  input logic                        clk_i,
  input logic                        rst_ni,
  input logic [npu_pkg::Ports*2-1:0] max_beats_i,

  input  logic        valid_i,
  output logic        ready_o,
  input  logic [31:0] address_i,
  input  logic [31:0] bytes_i,
  input  logic        port_i,
  output logic        done_o,

  input  logic        beat_valid_i,
  output logic        beat_ready_o,
  input  logic [63:0] beat_data_i,

  // The next burst, offered to one of the two ports.
  output logic [npu_pkg::Ports-1:0] burst_request_o,
  input  logic                      burst_granted_i,
  output logic [              31:0] burst_address_o,
  output logic [               4:0] burst_beats_m1_o,

  // The next beat of the granted bursts.
  input  logic        sent_i,
  output logic [63:0] data_o,
  output logic [ 7:0] strobe_o,
  output logic        last_o,

  input logic answered_i
);
  // Enough for the buffer's beats, and for those of the longest burst.
  localparam int CountBits = $clog2(BufferBeats + npu_pkg::LongestBurstBytes / 8);

  logic [CountBits-1:0] unclaimed_q, claimed;
  logic [63:0] data;
  logic [4:0] unused_beat;
  logic [2:0] last_lane;
  logic burst_valid, burst_port, ends_request, can_track, unanswered, answer_ends_request, wants, enters;
  logic unused_port, unused_valid, unused_ends_request;

  npu_burst_splitter #(
    .BurstBytes(BurstBytes)
  ) u_splitter (
    .clk_i,
    .rst_ni,
    .max_beats_i,
    .valid_i,
    .ready_o,
    .address_i,
    .bytes_i,
    .port_i,
    .unanswered_i        (unanswered),
    .active_port_o       (unused_port),
    .burst_valid_o       (burst_valid),
    .burst_taken_i       (burst_granted_i),
    .burst_port_o        (burst_port),
    .burst_address_o,
    .burst_beats_m1_o,
    .burst_last_lane_o   (last_lane),
    .burst_ends_request_o(ends_request)
  );

  npu_beat_framer #(
    .Bursts(npu_pkg::MostWritesInFlight)
  ) u_framer (
    .clk_i,
    .rst_ni,
    .burst_i       (burst_granted_i),
    .beats_m1_i    (burst_beats_m1_o),
    .first_lane_i  (burst_address_o[2:0]),
    .last_lane_i   (last_lane),
    .ends_request_i(ends_request),
    .beat_i        (sent_i),
    .strobe_o,
    .beat_o        (unused_beat),
    .ends_burst_o  (last_o),
    .ends_request_o(unused_ends_request)
  );

  npu_fifo #(
    .Width(64),
    .Depth(BufferBeats)
  ) u_buffer (
    .clk_i,
    .rst_ni,
    .in_valid_i (beat_valid_i),
    .in_ready_o (beat_ready_o),
    .in_data_i  (beat_data_i),
    .out_valid_o(unused_valid),
    .out_ready_i(sent_i),
    .out_data_o (data)
  );

  npu_fifo #(
    .Width(1),
    .Depth(npu_pkg::MostWritesInFlight)
  ) u_in_flight (
    .clk_i,
    .rst_ni,
    .in_valid_i (burst_granted_i),
    .in_ready_o (can_track),
    .in_data_i  (ends_request),
    .out_valid_o(unanswered),
    .out_ready_i(answered_i),
    .out_data_o (answer_ends_request)
  );

  // What a client leaves in the other lanes stays inside the core.
  assign data_o = data & {{8{strobe_o[7]}}, {8{strobe_o[6]}}, {8{strobe_o[5]}}, {8{strobe_o[4]}}, {8{strobe_o[3]}},
                          {8{strobe_o[2]}}, {8{strobe_o[1]}}, {8{strobe_o[0]}}};

  assign wants = burst_valid && can_track && unclaimed_q > CountBits'(burst_beats_m1_o);
  assign burst_request_o = {wants && burst_port, wants && !burst_port};
  assign claimed = burst_granted_i ? CountBits'(burst_beats_m1_o) + 1'b1 : '0;
  assign enters = beat_valid_i && beat_ready_o;
  assign done_o = answered_i && answer_ends_request;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) unclaimed_q <= '0;
    else if (enters || burst_granted_i) unclaimed_q <= unclaimed_q + CountBits'(enters) - claimed;
  end
endmodule
