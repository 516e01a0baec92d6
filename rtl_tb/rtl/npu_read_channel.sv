// Turns read requests into bursts, and buffers their data. A burst is issued only when the buffer has room for all
// of it, so a slow client never holds up a port. Room is claimed and given back a whole burst at a time.
module npu_read_channel #(
  parameter int BufferBeats = 64,  // at least one burst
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

  output logic        beat_valid_o,
  input  logic        beat_ready_i,
  output logic [63:0] beat_data_o,
  output logic [ 7:0] beat_strobe_o,
  output logic        beat_last_o,

  // The next burst, offered to one of the two ports.
  output logic [npu_pkg::Ports-1:0] burst_request_o,
  input  logic                      burst_granted_i,
  output logic [              31:0] burst_address_o,
  output logic [               4:0] burst_beats_m1_o,

  // From each port.
  input logic [npu_pkg::Ports-1:0] arrives_i,
  input logic [              63:0] data0_i,
  input logic [              63:0] data1_i
);
  // Enough for the buffer's beats, and for those of the longest burst.
  localparam int CountBits = $clog2(BufferBeats + npu_pkg::LongestBurstBytes / 8);

  logic [CountBits-1:0] free_q, awaited_q, claimed, released;
  logic [4:0] beat;
  logic [2:0] last_lane;
  logic burst_valid, burst_port, ends_request, active_port, wants, arrives, leaves, changes;
  logic ends_burst, unused_ready;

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
    .unanswered_i        (awaited_q != '0),
    .active_port_o       (active_port),
    .burst_valid_o       (burst_valid),
    .burst_taken_i       (burst_granted_i),
    .burst_port_o        (burst_port),
    .burst_address_o,
    .burst_beats_m1_o,
    .burst_last_lane_o   (last_lane),
    .burst_ends_request_o(ends_request)
  );

  npu_beat_framer #(
    .Bursts(BufferBeats)
  ) u_framer (
    .clk_i,
    .rst_ni,
    .burst_i       (burst_granted_i),
    .beats_m1_i    (burst_beats_m1_o),
    .first_lane_i  (burst_address_o[2:0]),
    .last_lane_i   (last_lane),
    .ends_request_i(ends_request),
    .beat_i        (leaves),
    .strobe_o      (beat_strobe_o),
    .beat_o        (beat),
    .ends_burst_o  (ends_burst),
    .ends_request_o(beat_last_o)
  );

  npu_fifo #(
    .Width(64),
    .Depth(BufferBeats)
  ) u_buffer (
    .clk_i,
    .rst_ni,
    .in_valid_i (arrives),
    .in_ready_o (unused_ready),
    .in_data_i  (active_port ? data1_i : data0_i),
    .out_valid_o(beat_valid_o),
    .out_ready_i(beat_ready_i),
    .out_data_o (beat_data_o)
  );

  assign wants = burst_valid && free_q > CountBits'(burst_beats_m1_o);
  assign burst_request_o = {wants && burst_port, wants && !burst_port};
  assign claimed = burst_granted_i ? CountBits'(burst_beats_m1_o) + 1'b1 : '0;
  assign arrives = arrives_i != '0;
  assign leaves = beat_valid_o && beat_ready_i;
  assign released = leaves && ends_burst ? CountBits'(beat) + 1'b1 : '0;
  assign changes = burst_granted_i || arrives || leaves;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      free_q <= CountBits'(BufferBeats);
      awaited_q <= '0;
    end else if (changes) begin
      free_q <= free_q - claimed + released;
      awaited_q <= awaited_q + claimed - CountBits'(arrives);
    end
  end
endmodule
