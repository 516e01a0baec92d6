// An accumulator to an int8: bias, scale, rounding, zero point, clamp and table.
//
// Takes an element a cycle and gives it five cycles later. Every setting travels with its element, so operations may
// follow each other without a gap. The whole pipeline holds while a result waits.
module npu_output_stage #(
  parameter int TagBits = 1
) (
  input logic clk_i,
  input logic rst_ni,

  input  logic                      in_valid_i,
  output logic                      in_ready_o,
  input  logic signed [       31:0] accumulator_i,
  input  logic signed [       39:0] bias_i,
  input  logic        [       31:0] scale_i,
  input  logic        [        5:0] shift_i,
  input  logic        [        1:0] rounding_i,      // as in SET_OFM_PRECISION
  input  logic signed [       15:0] zero_point_i,
  input  logic signed [        7:0] min_i,
  input  logic signed [        7:0] max_i,
  input  logic                      table_enable_i,
  input  logic        [        2:0] table_slot_i,    // of 256 bytes, whose first is the entry for -128
  input  logic        [TagBits-1:0] tag_i,

  output logic               out_valid_o,
  input  logic               out_ready_i,
  output logic [        7:0] result_o,
  output logic [TagBits-1:0] tag_o,

  // The 2 KiB of tables, addressed in words.
  input logic        table_write_i,
  input logic [ 7:0] table_address_i,
  input logic [63:0] table_data_i,
  input logic [ 7:0] table_strobe_i
);
  localparam int Stages = 5;
  localparam int SumBits = 41;
  localparam int ProductBits = SumBits + 33;
  localparam int LevelBits = 18;  // no zero point brings a value of this width back into an int8
  localparam logic [5:0] DoublingShift = 6'd31;  // TensorFlow Lite rounds here first, and again at the full shift

  function automatic logic [63:0] rounding_term(input logic [1:0] mode, input logic [5:0] shift, input logic negative);
    logic [63:0] unit, first;
    unit = 64'd1 << shift;
    first = mode == npu_isa_pkg::RoundingDouble && shift > DoublingShift ? 64'd1 << (DoublingShift - 6'd1) : 64'd0;
    if (mode == npu_isa_pkg::RoundingTruncate) rounding_term = negative ? unit - 64'd1 : 64'd0;
    else rounding_term = negative ? (unit >> 1) - first : (unit >> 1) + first;
  endfunction

  function automatic logic signed [ProductBits-1:0] rounded(
      input logic signed [ProductBits-1:0] value, input logic [1:0] mode, input logic [5:0] shift);
    rounded = (value + $signed(ProductBits'(rounding_term(mode, shift, value < 0)))) >>> shift;
  endfunction

  function automatic logic signed [LevelBits-1:0] saturated(input logic signed [ProductBits-1:0] value);
    if (value == ProductBits'($signed(value[LevelBits-1:0]))) saturated = value[LevelBits-1:0];
    else saturated = {value[ProductBits-1], {(LevelBits - 1) {!value[ProductBits-1]}}};
  endfunction

  function automatic logic [7:0] clamped(input logic signed [LevelBits:0] value, input logic signed [7:0] low,
                                         input logic signed [7:0] high);
    logic signed [LevelBits:0] raised;
    raised = value < (LevelBits + 1)'(low) ? (LevelBits + 1)'(low) : value;
    clamped = raised > (LevelBits + 1)'(high) ? high : raised[7:0];
  endfunction

  logic [Stages:1] valid_q;
  logic advance;
  assign advance = out_ready_i || !out_valid_o;
  assign in_ready_o = advance;
  assign out_valid_o = valid_q[Stages];

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) valid_q <= '0;
    else if (advance) valid_q <= {valid_q[Stages-1:1], in_valid_i};
  end

  // A digit in a name is the stage that holds it.
  logic signed [SumBits-1:0] sum1_q;
  logic signed [ProductBits-1:0] product2_q;
  logic signed [LevelBits-1:0] scaled3_q;
  logic [7:0] level4_q, level5_q;
  logic [63:0] entries5_q;
  logic [31:0] scale1_q;
  logic [5:0] shift1_q, shift2_q;
  logic [1:0] rounding1_q, rounding2_q;
  logic signed [15:0] zero_point1_q, zero_point2_q, zero_point3_q;
  logic signed [7:0] min1_q, min2_q, min3_q, max1_q, max2_q, max3_q;
  logic [2:0] slot1_q, slot2_q, slot3_q, slot4_q;
  logic [Stages:1] looks_up_q;
  logic [TagBits-1:0] tag1_q, tag2_q, tag3_q, tag4_q, tag5_q;

  logic [63:0] tables_q[npu_pkg::TableBytes/8];

  // A table's first entry is for -128, and a word holds eight entries.
  logic [7:0] entry4, word4;
  assign entry4 = level4_q + 8'd128;
  assign word4 = {slot4_q, 5'(entry4 / 8'd8)};

  always_ff @(posedge clk_i) begin
    if (advance && (in_valid_i || valid_q != '0)) begin
      sum1_q <= SumBits'(accumulator_i) + SumBits'(bias_i);
      product2_q <= ProductBits'(sum1_q) * $signed(ProductBits'(scale1_q));
      scaled3_q <= saturated(rounded(product2_q, rounding2_q, shift2_q));
      level4_q <= clamped((LevelBits + 1)'(scaled3_q) + (LevelBits + 1)'(zero_point3_q), min3_q, max3_q);
      level5_q <= level4_q;
      entries5_q <= tables_q[word4];

      // Each setting travels as far as the stage that uses it.
      scale1_q <= scale_i;
      shift1_q <= shift_i;
      shift2_q <= shift1_q;
      rounding1_q <= rounding_i;
      rounding2_q <= rounding1_q;
      zero_point1_q <= zero_point_i;
      zero_point2_q <= zero_point1_q;
      zero_point3_q <= zero_point2_q;
      min1_q <= min_i;
      min2_q <= min1_q;
      min3_q <= min2_q;
      max1_q <= max_i;
      max2_q <= max1_q;
      max3_q <= max2_q;
      slot1_q <= table_slot_i;
      slot2_q <= slot1_q;
      slot3_q <= slot2_q;
      slot4_q <= slot3_q;
      tag1_q <= tag_i;
      tag2_q <= tag1_q;
      tag3_q <= tag2_q;
      tag4_q <= tag3_q;
      tag5_q <= tag4_q;
      looks_up_q <= {looks_up_q[Stages-1:1], table_enable_i};
    end
  end

  always_ff @(posedge clk_i) begin
    if (table_write_i) begin
      for (int lane = 0; lane < 8; lane++) begin
        if (table_strobe_i[lane]) tables_q[table_address_i][8*lane+:8] <= table_data_i[8*lane+:8];
      end
    end
  end

  assign result_o = looks_up_q[Stages] ? entries5_q[8*level5_q[2:0]+:8] : level5_q;
  assign tag_o = tag5_q;
endmodule
