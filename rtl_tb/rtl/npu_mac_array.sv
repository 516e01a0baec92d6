// The MAC array and its sequencer. Its model is npusim.hw.mac_array, and a job here is a Job there: one pass over a
// block of the result, for one slice of the input's channels and one sub-kernel.
//
// A step multiplies 8 input channels into each channel of a microblock, or one into each if it is depthwise. The array
// holds a group of four steps' weights while it visits every pixel, so it reads and writes an accumulator only once in
// four cycles. The four are the words of a slice when the order is depth first, and otherwise four taps.
// A job takes rows x columns x microblocks x rates.microblock_cycles cycles, and the next can follow with no gap.
module npu_mac_array #(
  parameter integer Outputs = 4  // channels in a microblock: 4 makes 32 MACs, and 8 makes 64
) (
  input  logic       clk_i,
  input  logic       rst_ni,

  // The job holds still while it is valid. Ready comes with its last step.
  input  logic       job_valid_i,
  output logic       job_ready_o,
  input  logic       depthwise_i,
  input  logic       part_kernel_i,
  input  logic [4:0] rows_m1_i,
  input  logic [5:0] columns_m1_i,
  input  logic [4:0] microblocks_m1_i,
  input  logic [6:0] channels_m1_i,     // of the input, in this slice
  input  logic [2:0] tap_rows_m1_i,
  input  logic [2:0] tap_columns_m1_i,
  input  logic [1:0] stride_y_m1_i,
  input  logic [1:0] stride_x_m1_i,
  input  logic       dilated_y_i,
  input  logic       dilated_x_i,
  input  logic [6:0] pad_top_i,         // the padding that comes before the stored input
  input  logic [6:0] pad_left_i,
  input  logic [8:0] input_rows_i,      // as stored: whatever lies beyond them is padding too
  input  logic [8:0] input_columns_i,
  input  logic [7:0] zero_point_i,
  input  logic       input_slot_i,
  input  logic       frees_input_i,     // no later job needs this input
  input  logic       starts_block_i,    // claims a slot of accumulators, and counts from zero
  input  logic       ends_block_i,      // hands that slot on
  input  logic       ends_operation_i,

  // In the order of the stream, with the first in bits 8:0. They may come before their job.
  input  logic        weights_valid_i,
  output logic        weights_ready_o,
  input  logic [71:0] weights_i,
  output logic        starved_o,        // a job lacks weights
  output logic        last_weights_o,   // a pulse as an operation's last group starts
  output logic        spare_weights_o,  // with it, if more have come

  // To npu_banks. Data comes in the cycle after its read.
  input  logic [1:0]  input_full_i,
  output logic        input_free_o,
  output logic        input_read_o,
  output logic [9:0]  input_address_o,  // (row * columns + column) * words a pixel + word
  input  logic [63:0] input_data_i,

  input  logic                  accumulator_room_i,
  output logic                  accumulator_claim_o,
  output logic                  accumulator_filled_o,
  output logic                  accumulator_read_o,
  output logic                  accumulator_write_o,
  output logic [8:0]            accumulator_address_o,  // pixel * microblocks + microblock
  output logic [32*Outputs-1:0] accumulator_data_o,
  input  logic [32*Outputs-1:0] accumulator_data_i
);
  localparam integer SumBits = 23;  // of 32 products

  // The loops, from the innermost. Only the part-kernel order loops over words outside the taps.
  logic [1:0] step_q;
  logic [5:0] column_q;
  logic [4:0] row_q;
  logic [3:0] tap_row_q, group_tap_row_q, tap_row_d;
  logic [2:0] tap_column_q, group_tap_column_q, tap_column_d;
  logic [4:0] microblock_q;
  logic       word_q;
  logic [8:0] pixel_address_q;
  logic       running_q;

  logic steps, has_weights, depth_first, moves_tap, wraps_tap;
  logic ends_pixel, ends_row, ends_group, last_taps, last_microblock, last_word;

  assign depth_first  = !depthwise_i && !part_kernel_i;
  assign moves_tap    = !depth_first || ends_pixel;
  assign wraps_tap    = tap_column_q == tap_columns_m1_i;
  assign tap_column_d = wraps_tap ? '0 : tap_column_q + 1'b1;
  assign tap_row_d    = tap_row_q + 4'(wraps_tap);

  assign ends_pixel      = step_q == 2'd3;
  assign ends_row        = ends_pixel && column_q == columns_m1_i;
  assign ends_group      = ends_row && row_q == rows_m1_i;
  assign last_microblock = microblock_q == microblocks_m1_i;
  assign last_word       = depthwise_i || depth_first || word_q == channels_m1_i[3];

  logic [6:0] taps_left_m1;
  assign taps_left_m1 = (7'(tap_rows_m1_i) - 7'(group_tap_row_q)) * (7'(tap_columns_m1_i) + 7'd1)
                        + 7'(tap_columns_m1_i) - 7'(group_tap_column_q);
  assign last_taps = taps_left_m1 < (depth_first ? 7'd1 : 7'd4);

  logic can_start, starts_group, has_spare;
  assign can_start    = input_full_i[input_slot_i] && (accumulator_room_i || !starts_block_i);
  assign steps        = job_valid_i && has_weights && (running_q || can_start);
  assign job_ready_o  = steps && ends_group && last_taps && last_microblock && last_word;
  assign starts_group = step_q == '0 && column_q == '0 && row_q == '0;

  assign accumulator_claim_o = steps && !running_q && starts_block_i;
  assign input_free_o        = job_ready_o && frees_input_i;
  assign starved_o           = job_valid_i && !has_weights;
  assign last_weights_o      = steps && starts_group && ends_operation_i && last_taps && last_microblock && last_word;
  assign spare_weights_o     = last_weights_o && has_spare;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {running_q, step_q, column_q, row_q, pixel_address_q, microblock_q, word_q} <= '0;
      {tap_row_q, tap_column_q, group_tap_row_q, group_tap_column_q} <= '0;
    end else if (steps) begin
      running_q <= !job_ready_o;
      step_q    <= step_q + 1'b1;
      if (moves_tap) {tap_row_q, tap_column_q} <= {tap_row_d, tap_column_d};
      if (ends_group) begin
        {column_q, row_q, pixel_address_q} <= '0;
        {group_tap_row_q, group_tap_column_q} <= {tap_row_d, tap_column_d};
        if (last_taps) begin
          {tap_row_q, tap_column_q, group_tap_row_q, group_tap_column_q} <= '0;
          microblock_q <= last_microblock ? '0 : microblock_q + 1'b1;
          if (last_microblock) word_q <= !last_word;
        end
      end else if (ends_pixel) begin
        {tap_row_q, tap_column_q} <= {group_tap_row_q, group_tap_column_q};
        pixel_address_q <= pixel_address_q + 9'(microblocks_m1_i) + 1'b1;
        column_q <= ends_row ? '0 : column_q + 1'b1;
        if (ends_row) row_q <= row_q + 1'b1;
      end
    end
  end

  // Where this step's input is. Padding before the input wraps round to a large number.
  logic [9:0] y, x;
  logic [6:0] first_output;
  logic [3:0] word, last_input_word;
  assign y = 10'(row_q) * (10'(stride_y_m1_i) + 10'd1) + (10'(tap_row_q) << dilated_y_i) - 10'(pad_top_i);
  assign x = 10'(column_q) * (10'(stride_x_m1_i) + 10'd1) + (10'(tap_column_q) << dilated_x_i) - 10'(pad_left_i);
  assign first_output    = 7'(microblock_q) * 7'(Outputs);
  assign word            = depthwise_i ? first_output[6:3] : depth_first ? 4'(step_q) : 4'(word_q);
  assign last_input_word = channels_m1_i[6:3];
  assign input_address_o = (y * 10'(input_columns_i) + x) * (10'(last_input_word) + 10'd1) + 10'(word);
  assign input_read_o    = steps && y < 10'(input_rows_i) && x < 10'(input_columns_i)
                           && tap_row_q <= 4'(tap_rows_m1_i) && word <= last_input_word;

  logic [72*Outputs-1:0] weights;
  npu_weight_queue #(.Outputs(Outputs)) u_weights (
    .clk_i,
    .rst_ni,
    .in_valid_i (weights_valid_i),
    .in_ready_o (weights_ready_o),
    .in_data_i  (weights_i),
    .depthwise_i,
    .has_group_o(has_weights),
    .has_spare_o(has_spare),
    .read_i     (input_read_o),
    .step_i     (step_q),
    .weights_o  (weights),
    .pop_i      (steps && ends_group)
  );

  // The step is multiplied in the next cycle, and its pixel's sums are accumulated in the cycle after that.
  logic multiplies_q, restarts_q, depthwise_q, sums_q, writes_q, clears_q, fills_q;
  logic [2:0] first_lane_q, last_lane_q;
  logic [7:0] zero_point_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {multiplies_q, restarts_q, sums_q, writes_q} <= '0;
    end else begin
      multiplies_q <= input_read_o;
      restarts_q   <= steps && step_q == '0;
      sums_q       <= steps && ends_pixel;
      writes_q     <= sums_q;
    end
  end

  always_ff @(posedge clk_i) begin
    if (input_read_o) begin
      {depthwise_q, zero_point_q, first_lane_q} <= {depthwise_i, zero_point_i, first_output[2:0]};
      last_lane_q <= word == last_input_word ? channels_m1_i[2:0] : 3'd7;
    end
    if (steps && ends_pixel) begin
      accumulator_address_o <= pixel_address_q + 9'(microblock_q);
      clears_q <= starts_block_i && !word_q && group_tap_row_q == '0 && group_tap_column_q == '0;
      fills_q  <= job_ready_o && ends_block_i;
    end
  end

  logic [SumBits*Outputs-1:0] sums;
  npu_dot_products #(.Outputs(Outputs), .SumBits(SumBits)) u_products (
    .clk_i,
    .restart_i   (restarts_q),
    .multiply_i  (multiplies_q),
    .depthwise_i (depthwise_q),
    .first_lane_i(first_lane_q),
    .last_lane_i (last_lane_q),
    .zero_point_i(zero_point_q),
    .inputs_i    (input_data_i),
    .weights_i   (weights),
    .sums_o      (sums)
  );

  assign accumulator_read_o   = sums_q && !clears_q;
  assign accumulator_write_o  = writes_q;
  assign accumulator_filled_o = writes_q && fills_q;
  for (genvar o = 0; o < Outputs; o++) begin : g_accumulate
    logic [SumBits-1:0] sum;
    assign sum = sums[SumBits*o+:SumBits];
    assign accumulator_data_o[32*o+:32] =
        (clears_q ? '0 : accumulator_data_i[32*o+:32]) + {{(32 - SumBits) {sum[SumBits-1]}}, sum};
  end
endmodule
