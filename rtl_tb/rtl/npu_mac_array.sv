// The MAC array and its sequencer, which run one job_t at a time.
//
// The array holds a group of weights while it visits every pixel, and spends four phases of a cycle each on a pixel.
// So it reads and writes an accumulator only once in four cycles. A phase multiplies 8 input channels into each channel
// of a microblock, or one into each if it is depthwise. The four phases are the words of a slice when the order is
// depth first, and otherwise four taps. The next job can follow with no gap.
module npu_mac_array #(
  // The channels in a microblock: 4 makes 32 MACs, and 8 makes 64.
  parameter int Outputs = npu_kernel_pkg::MicroblockChannels
) (
  input logic clk_i,
  input logic rst_ni,

  // The job holds still while it is valid. Ready comes with its last phase.
  input  logic job_valid_i,
  output logic job_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */  // npu_banks has accumulator_start
  input  job_t job_i,
  /* verilator lint_on UNUSEDSIGNAL */

  // In the order of the stream. They may come before their job.
  input  logic                                weights_valid_i,
  output logic                                weights_ready_o,
  input  logic [npu_weight_pkg::BeatBits-1:0] weights_i,
  output logic                                starved_o,        // a job lacks weights
  output logic                                last_weights_o,   // a pulse as an operation's last group starts
  output logic                                spare_weights_o,  // with it, if more have come

  // To npu_banks. Data comes in the cycle after its read.
  input  logic [ 1:0] input_full_i,
  output logic        input_free_o,
  output logic        input_read_o,
  output logic [ 9:0] input_address_o,  // (row * columns + column) * words a pixel + word
  input  logic [63:0] input_data_i,

  input  logic                  accumulator_room_i,
  output logic                  accumulator_claim_o,
  output logic                  accumulator_filled_o,
  output logic                  accumulator_read_o,
  output logic                  accumulator_write_o,
  output logic [           8:0] accumulator_address_o,  // pixel * microblocks + microblock
  output logic [32*Outputs-1:0] accumulator_data_o,
  input  logic [32*Outputs-1:0] accumulator_data_i
);
  localparam int SumBits = npu_kernel_pkg::SumBits;

  logic [8:0] accumulator_address_q;
  assign accumulator_address_o = accumulator_address_q;

  // The loops, from the innermost. Only the part-kernel order loops over words outside the taps.
  logic [1:0] phase_q;
  logic [5:0] column_q;
  logic [4:0] row_q;
  logic [3:0] tap_row_q, group_tap_row_q, tap_row_d;
  logic [2:0] tap_column_q, group_tap_column_q, tap_column_d;
  logic [4:0] microblock_q;
  logic word_q;
  logic [8:0] pixel_address_q;
  logic running_q;

  // The slice's last channel, as a word of a pixel and a lane of that word.
  logic [3:0] last_input_word;
  logic [2:0] last_input_lane;
  assign {last_input_word, last_input_lane} = job_i.channels_m1;

  logic advances, has_weights, depth_first, moves_tap, wraps_tap;
  logic ends_pixel, ends_row, ends_group, last_taps, last_microblock, last_word;

  assign depth_first = !job_i.depthwise && !job_i.part_kernel;
  assign moves_tap = !depth_first || ends_pixel;
  assign wraps_tap = tap_column_q == job_i.tap_columns_m1;
  assign tap_column_d = wraps_tap ? '0 : tap_column_q + 1'b1;
  assign tap_row_d = tap_row_q + 4'(wraps_tap);

  assign ends_pixel = phase_q == 2'(npu_kernel_pkg::GroupPhases - 1);
  assign ends_row = ends_pixel && column_q == job_i.columns_m1;
  assign ends_group = ends_row && row_q == job_i.rows_m1;
  assign last_microblock = microblock_q == job_i.microblocks_m1;
  assign last_word = job_i.depthwise || depth_first || word_q == last_input_word[0];

  // Counted from the group's first tap.
  logic [6:0] tap_rows_below, taps_to_right, taps_left_m1;
  assign tap_rows_below = 7'(job_i.tap_rows_m1) - 7'(group_tap_row_q);
  assign taps_to_right = 7'(job_i.tap_columns_m1) - 7'(group_tap_column_q);
  assign taps_left_m1 = tap_rows_below * (7'(job_i.tap_columns_m1) + 7'd1) + taps_to_right;
  assign last_taps = taps_left_m1 < (depth_first ? 7'd1 : 7'(npu_kernel_pkg::GroupPhases));

  logic can_start, starts_group, last_group, has_spare;
  assign last_group = last_taps && last_microblock && last_word;
  assign can_start = input_full_i[job_i.input_slot] && (accumulator_room_i || !job_i.starts_block);
  assign advances = job_valid_i && has_weights && (running_q || can_start);
  assign job_ready_o = advances && ends_group && last_group;
  assign starts_group = phase_q == '0 && column_q == '0 && row_q == '0;

  assign accumulator_claim_o = advances && !running_q && job_i.starts_block;
  assign input_free_o = job_ready_o && job_i.frees_input;
  assign starved_o = job_valid_i && !has_weights;
  assign last_weights_o = advances && starts_group && job_i.ends_operation && last_group;
  assign spare_weights_o = last_weights_o && has_spare;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      running_q <= '0;
      phase_q <= '0;
      column_q <= '0;
      row_q <= '0;
      pixel_address_q <= '0;
      microblock_q <= '0;
      word_q <= '0;
      tap_row_q <= '0;
      tap_column_q <= '0;
      group_tap_row_q <= '0;
      group_tap_column_q <= '0;
    end else if (advances) begin
      running_q <= !job_ready_o;
      phase_q <= phase_q + 1'b1;
      if (moves_tap) begin
        tap_row_q <= tap_row_d;
        tap_column_q <= tap_column_d;
      end
      if (ends_group) begin
        column_q <= '0;
        row_q <= '0;
        pixel_address_q <= '0;
        group_tap_row_q <= tap_row_d;
        group_tap_column_q <= tap_column_d;
        if (last_taps) begin
          tap_row_q <= '0;
          tap_column_q <= '0;
          group_tap_row_q <= '0;
          group_tap_column_q <= '0;
          microblock_q <= last_microblock ? '0 : microblock_q + 1'b1;
          if (last_microblock) word_q <= !last_word;
        end
      end else if (ends_pixel) begin
        tap_row_q <= group_tap_row_q;
        tap_column_q <= group_tap_column_q;
        pixel_address_q <= pixel_address_q + 9'(job_i.microblocks_m1) + 1'b1;
        column_q <= ends_row ? '0 : column_q + 1'b1;
        if (ends_row) row_q <= row_q + 1'b1;
      end
    end
  end

  // Where this phase's input is. Padding before the input wraps round to a large number.
  logic [9:0] tap_y, tap_x, y, x;
  assign tap_y = 10'(tap_row_q) << job_i.dilated_y;
  assign tap_x = 10'(tap_column_q) << job_i.dilated_x;
  assign y = 10'(row_q) * (10'(job_i.stride_y_m1) + 10'd1) + tap_y - 10'(job_i.pad_top);
  assign x = 10'(column_q) * (10'(job_i.stride_x_m1) + 10'd1) + tap_x - 10'(job_i.pad_left);

  // A depthwise output's input is its own channel.
  logic [3:0] own_word, summed_word, word;
  logic [2:0] own_lane;
  assign {own_word, own_lane} = 7'(microblock_q) * 7'(Outputs);
  assign summed_word = depth_first ? 4'(phase_q) : 4'(word_q);
  assign word = job_i.depthwise ? own_word : summed_word;

  logic [9:0] input_pixel;
  logic is_stored, has_tap;
  assign input_pixel = y * 10'(job_i.input_columns) + x;
  assign is_stored = y < 10'(job_i.input_rows) && x < 10'(job_i.input_columns) && word <= last_input_word;
  assign has_tap = tap_row_q <= 4'(job_i.tap_rows_m1);
  assign input_address_o = input_pixel * (10'(last_input_word) + 10'd1) + 10'(word);
  assign input_read_o = advances && is_stored && has_tap;

  logic [npu_weight_pkg::BeatBits*Outputs-1:0] weights;
  npu_weight_queue #(
    .Outputs(Outputs)
  ) u_weights (
    .clk_i,
    .rst_ni,
    .in_valid_i (weights_valid_i),
    .in_ready_o (weights_ready_o),
    .in_data_i  (weights_i),
    .depthwise_i(job_i.depthwise),
    .has_group_o(has_weights),
    .has_spare_o(has_spare),
    .read_i     (input_read_o),
    .phase_i    (phase_q),
    .weights_o  (weights),
    .pop_i      (advances && ends_group)
  );

  // The phase is multiplied in the next cycle, and its pixel's sums are accumulated in the cycle after that.
  logic multiplies_q, restarts_q, depthwise_q, sums_q, writes_q, clears_q, fills_q;
  logic [2:0] first_lane_q, last_lane_q;
  logic [7:0] zero_point_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      multiplies_q <= '0;
      restarts_q <= '0;
      sums_q <= '0;
      writes_q <= '0;
    end else begin
      multiplies_q <= input_read_o;
      restarts_q <= advances && phase_q == '0;
      sums_q <= advances && ends_pixel;
      writes_q <= sums_q;
    end
  end

  always_ff @(posedge clk_i) begin
    if (input_read_o) begin
      depthwise_q <= job_i.depthwise;
      zero_point_q <= job_i.zero_point;
      first_lane_q <= own_lane;
      last_lane_q <= word == last_input_word ? last_input_lane : 3'd7;
    end
    if (advances && ends_pixel) begin
      accumulator_address_q <= pixel_address_q + 9'(microblock_q);
      clears_q <= job_i.starts_block && !word_q && group_tap_row_q == '0 && group_tap_column_q == '0;
      fills_q <= job_ready_o && job_i.ends_block;
    end
  end

  logic [SumBits*Outputs-1:0] sums;
  npu_dot_products #(
    .Outputs(Outputs)
  ) u_products (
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

  assign accumulator_read_o = sums_q && !clears_q;
  assign accumulator_write_o = writes_q;
  assign accumulator_filled_o = writes_q && fills_q;
  for (genvar o = 0; o < Outputs; o++) begin : gen_accumulate
    logic [SumBits-1:0] sum;
    assign sum = sums[SumBits*o+:SumBits];
    assign accumulator_data_o[32*o+:32] = (clears_q ? '0 : accumulator_data_i[32*o+:32]) +
        {{(32 - SumBits) {sum[SumBits-1]}}, sum};
  end
endmodule
