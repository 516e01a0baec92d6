// The multipliers: for each output, eight products of a weight and an input less its zero point, added to a sum.
module npu_dot_products #(
  parameter int Outputs = npu_kernel_pkg::MicroblockChannels
) (
  input logic clk_i,
  input logic restart_i,  // forgets the sums so far
  input logic multiply_i,
  input logic depthwise_i,  // output o has one product, of weight o and lane first_lane_i + o
  input logic [2:0] first_lane_i,
  input logic [2:0] last_lane_i,  // otherwise, the lanes after this one are padding
  input logic [7:0] zero_point_i,
  input logic [63:0] inputs_i,
  input logic [npu_weight_pkg::BeatBits*Outputs-1:0] weights_i,  // eight for each output
  output logic [npu_kernel_pkg::SumBits*Outputs-1:0] sums_o
);
  localparam int SumBits = npu_kernel_pkg::SumBits;
  localparam int WeightBits = npu_weight_pkg::WeightBits;
  localparam int BeatBits = npu_weight_pkg::BeatBits;

  function automatic logic signed [SumBits-1:0] product(
      input logic signed [7:0] value, input logic signed [WeightBits-1:0] weight, input logic signed [7:0] zero_point);
    logic signed [8:0] centred;
    centred = 9'(value) - 9'(zero_point);
    product = SumBits'(centred) * SumBits'(weight);
  endfunction

  for (genvar o = 0; o < Outputs; o++) begin : gen_output
    logic [SumBits-1:0] sum_q;
    logic [2:0] lane;  // of the first product, whose multiplier the depthwise order shares
    assign lane = depthwise_i ? first_lane_i + 3'(o) : '0;
    assign sums_o[SumBits*o+:SumBits] = sum_q;

    always_ff @(posedge clk_i) begin : accumulate
      logic [SumBits-1:0] sum;
      logic [WeightBits-1:0] weight;
      if (multiply_i) begin
        sum = restart_i ? '0 : sum_q;
        weight = depthwise_i ? weights_i[WeightBits*o+:WeightBits] : weights_i[BeatBits*o+:WeightBits];
        sum += product(inputs_i[8*lane+:8], weight, zero_point_i);
        if (!depthwise_i) begin
          for (int i = 1; i < npu_weight_pkg::BeatWeights; i++) begin
            weight = weights_i[BeatBits*o+WeightBits*i+:WeightBits];
            if (3'(i) <= last_lane_i) sum += product(inputs_i[8*i+:8], weight, zero_point_i);
          end
        end
        sum_q <= sum;
      end else if (restart_i) begin
        sum_q <= '0;
      end
    end
  end
endmodule
