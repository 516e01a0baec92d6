// The traversal along one axis: the block's outputs, the sub-kernel's taps, and the input that those need.
// Both go back to the start after their last.
module npu_axis_walk (
  input logic clk_i,
  input logic rst_ni,

  input window_t        window_i,
  input logic    [15:0] input_m1_i,
  input logic    [15:0] output_m1_i,
  input logic    [ 5:0] block_m1_i,
  input logic           next_block_i,
  input logic           next_taps_i,

  output logic [15:0] first_output_o,
  output logic [ 5:0] outputs_m1_o,
  output logic        last_block_o,
  output logic [ 2:0] taps_m1_o,
  output logic        first_taps_o,
  output logic        last_taps_o,
  output logic [ 6:0] padding_o,       // before the first input
  output logic [15:0] first_input_o,
  output logic [ 8:0] inputs_o
);
  logic [15:0] first_output_q;
  assign first_output_o = first_output_q;

  logic [15:0] first_tap_q, outputs_left_m1, taps_left_m1;
  logic [2:0] most_taps_m1;  // in a sub-kernel
  assign outputs_left_m1 = output_m1_i - first_output_q;
  assign last_block_o = outputs_left_m1 <= 16'(block_m1_i);
  assign outputs_m1_o = last_block_o ? outputs_left_m1[5:0] : block_m1_i;
  assign most_taps_m1 = 3'(npu_pkg::SubkernelReach - 1) >> window_i.dilated;
  assign taps_left_m1 = window_i.taps_m1 - first_tap_q;
  assign first_taps_o = first_tap_q == '0;
  assign last_taps_o = taps_left_m1 <= 16'(most_taps_m1);
  assign taps_m1_o = last_taps_o ? taps_left_m1[2:0] : most_taps_m1;

  // These count from the start of the padding. The pass reaches from low to high, the input lies from start to stop,
  // and first and last bound what the two share.
  logic [18:0] stride, low, high, start, stop, first, last;
  assign stride = 19'(window_i.stride_m1) + 19'd1;
  assign low = 19'(first_output_q) * stride + (19'(first_tap_q) << window_i.dilated);
  assign high = low + 19'(outputs_m1_o) * stride + (19'(taps_m1_o) << window_i.dilated);
  assign start = 19'(window_i.pad_before);
  assign stop = start + 19'(input_m1_i);
  assign first = low < start ? start : low;
  assign last = high > stop ? stop : high;

  assign padding_o = 7'(first - low);
  assign first_input_o = 16'(first - start);
  assign inputs_o = last < first ? '0 : 9'(last - first) + 9'd1;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      first_output_q <= '0;
      first_tap_q <= '0;
    end else begin
      if (next_block_i) first_output_q <= last_block_o ? '0 : first_output_q + 16'(block_m1_i) + 16'd1;
      if (next_taps_i) first_tap_q <= last_taps_o ? '0 : first_tap_q + 16'(most_taps_m1) + 16'd1;
    end
  end
endmodule
