// The weights that the MAC array is using, and those that it needs next: room for two groups of a convolution.
// A group is four steps. A step has eight weights for each output, or one if it is depthwise.
module npu_weight_queue #(
  parameter integer Outputs = 4
) (
  input  logic                  clk_i,
  input  logic                  rst_ni,

  input  logic                  in_valid_i,
  output logic                  in_ready_o,
  input  logic [71:0]           in_data_i,

  input  logic                  depthwise_i,
  output logic                  has_group_o,
  output logic                  has_spare_o,  // more than a group
  input  logic                  read_i,
  input  logic [1:0]            step_i,
  output logic [72*Outputs-1:0] weights_o,    // in the cycle after the read
  input  logic                  pop_i         // the group
);
  localparam integer Beats = 8 * Outputs;
  localparam integer Bits = $clog2(Beats);

  logic [71:0] beats_q[Beats];
  logic [Bits-1:0] head_q, tail_q, beat;
  logic [Bits:0] count_q, group_beats;
  logic [Bits-1:0] step_units;  // in weights if depthwise, and otherwise in beats
  logic push;

  assign group_beats = depthwise_i ? (Bits + 1)'(Outputs / 2) : (Bits + 1)'(4 * Outputs);
  assign has_group_o = count_q >= group_beats;
  assign has_spare_o = count_q > group_beats;
  assign in_ready_o  = count_q != (Bits + 1)'(Beats);
  assign push        = in_valid_i && in_ready_o;
  assign step_units  = Bits'(step_i) * Bits'(Outputs);
  assign beat        = head_q + (depthwise_i ? step_units >> 3 : step_units);

  always_ff @(posedge clk_i) begin
    if (push) beats_q[tail_q] <= in_data_i;
    if (read_i) begin
      weights_o[71:0] <= beats_q[beat] >> (depthwise_i && step_units[2] ? 36 : 0);
      if (!depthwise_i) begin
        for (int o = 1; o < Outputs; o++) weights_o[72*o+:72] <= beats_q[Bits'(beat + Bits'(o))];
      end
    end
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {head_q, tail_q, count_q} <= '0;
    end else if (push || pop_i) begin
      if (push) tail_q <= tail_q + 1'b1;
      if (pop_i) head_q <= head_q + group_beats[Bits-1:0];
      count_q <= count_q + (Bits + 1)'(push) - (pop_i ? group_beats : '0);
    end
  end
endmodule
