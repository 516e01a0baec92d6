// Remembers the bursts that a channel has issued, and tells of each of their beats which bytes count and what it ends.
// The channel keeps no more than Bursts of them here.
module npu_beat_framer #(
  parameter int Bursts = 16
) (
  input logic clk_i,
  input logic rst_ni,

  input logic       burst_i,
  input logic [4:0] beats_m1_i,
  input logic [2:0] first_lane_i,
  input logic [2:0] last_lane_i,
  input logic       ends_request_i,

  input  logic       beat_i,         // moves on to the next beat
  output logic [7:0] strobe_o,
  output logic [4:0] beat_o,         // its number in its burst
  output logic       ends_burst_o,
  output logic       ends_request_o
);
  logic [4:0] beat_q;
  assign beat_o = beat_q;

  logic [4:0] beats_m1;
  logic [2:0] first_lane, last_lane;
  logic ends_request, unused_ready, unused_valid;

  npu_fifo #(
    .Width(5 + 3 + 3 + 1),
    .Depth(Bursts)
  ) u_bursts (
    .clk_i,
    .rst_ni,
    .in_valid_i (burst_i),
    .in_ready_o (unused_ready),
    .in_data_i  ({beats_m1_i, first_lane_i, last_lane_i, ends_request_i}),
    .out_valid_o(unused_valid),
    .out_ready_i(beat_i && ends_burst_o),
    .out_data_o ({beats_m1, first_lane, last_lane, ends_request})
  );

  assign ends_burst_o = beat_q == beats_m1;
  assign ends_request_o = ends_burst_o && ends_request;
  assign strobe_o = (beat_q == '0 ? 8'hff << first_lane : 8'hff) & (ends_burst_o ? 8'hff >> (3'd7 - last_lane) : 8'hff);

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) beat_q <= '0;
    else if (beat_i) beat_q <= ends_burst_o ? '0 : beat_q + 5'd1;
  end
endmodule
