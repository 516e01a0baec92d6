// The weights that the MAC array is using, and those that it needs next: room for two groups of a convolution.
// A group is four phases. A phase has eight weights for each output, or one if it is depthwise.
module npu_weight_queue #(
  parameter int Outputs = npu_kernel_pkg::MicroblockChannels
) (
  input logic clk_i,
  input logic rst_ni,

  input  logic                                in_valid_i,
  output logic                                in_ready_o,
  input  logic [npu_weight_pkg::BeatBits-1:0] in_data_i,

  input  logic                                        depthwise_i,
  output logic                                        has_group_o,
  output logic                                        has_spare_o,  // more than a group
  input  logic                                        read_i,
  input  logic [                                 1:0] phase_i,
  output logic [npu_weight_pkg::BeatBits*Outputs-1:0] weights_o,    // in the cycle after the read
  input  logic                                        pop_i         // the group
);
  localparam int BeatBits = npu_weight_pkg::BeatBits;
  localparam int GroupBeats = npu_kernel_pkg::GroupPhases * Outputs;
  localparam int DepthwiseGroupBeats = GroupBeats / npu_weight_pkg::BeatWeights;
  localparam int Beats = 2 * GroupBeats;
  localparam int IndexBits = $clog2(Beats);
  localparam int CountBits = IndexBits + 1;

  logic [npu_weight_pkg::BeatBits*Outputs-1:0] weights_q;
  assign weights_o = weights_q;

  logic [BeatBits-1:0] beats_q[Beats];
  logic [IndexBits-1:0] head_q, tail_q;
  logic [CountBits-1:0] count_q, group_beats;
  logic push;

  assign group_beats = depthwise_i ? CountBits'(DepthwiseGroupBeats) : CountBits'(GroupBeats);
  assign has_group_o = count_q >= group_beats;
  assign has_spare_o = count_q > group_beats;
  assign in_ready_o = count_q != CountBits'(Beats);
  assign push = in_valid_i && in_ready_o;

  // Each output of the earlier phases has had a beat, or one weight if it is depthwise.
  logic [IndexBits-1:0] served, beat;
  logic starts_mid_beat;
  assign served = IndexBits'(phase_i) * IndexBits'(Outputs);
  assign beat = head_q + (depthwise_i ? served / IndexBits'(npu_weight_pkg::BeatWeights) : served);
  assign starts_mid_beat = depthwise_i && served % IndexBits'(npu_weight_pkg::BeatWeights) != '0;

  always_ff @(posedge clk_i) begin
    if (push) beats_q[tail_q] <= in_data_i;
    if (read_i) begin
      weights_q[BeatBits-1:0] <= starts_mid_beat ? beats_q[beat] >> (BeatBits / 2) : beats_q[beat];
      if (!depthwise_i) begin
        for (int o = 1; o < Outputs; o++) weights_q[BeatBits*o+:BeatBits] <= beats_q[IndexBits'(beat+IndexBits'(o))];
      end
    end
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      head_q <= '0;
      tail_q <= '0;
      count_q <= '0;
    end else if (push || pop_i) begin
      if (push) tail_q <= tail_q + 1'b1;
      if (pop_i) head_q <= head_q + IndexBits'(group_beats);
      count_q <= count_q + CountBits'(push) - (pop_i ? group_beats : '0);
    end
  end
endmodule
