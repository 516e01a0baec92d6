// Cuts an operation into passes, in the model's order: by row, column and depth of blocks, then by slice
// of the input's channels and by sub-kernel. It queues each pass's work for the units, and asks for its data.
module npu_traversal (
  input logic clk_i,
  input logic rst_ni,

  // The operation holds still until its last pass is on its way.
  input  logic       operation_valid_i,
  output logic       operation_ready_o,
  /* verilator lint_off UNUSEDSIGNAL */  // other units use the rest
  input  operation_t operation_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  logic       operation_index_i,

  input  logic    queues_ready_i,  // all three
  output logic    job_push_o,
  output job_t    job_o,
  output logic    fill_push_o,
  output fill_t   fill_o,
  output logic    block_push_o,
  output result_t block_o,

  input logic fill_waits_i,    // for a slot
  input logic block_written_i,

  output logic fetch_valid_o,
  input  logic fetch_ready_i,
  output box_t fetch_o,
  // Weights and scales are read again at each place in the plane.
  output logic weights_valid_o,
  input  logic weights_ready_i,
  output logic last_place_o,
  output logic scales_valid_o,
  input  logic scales_ready_i
);
  typedef enum logic [1:0] {
    Queue,  // the pass's work, once all the queues have room
    Wait,   // until its input may be read
    Ask     // for its input, weights and scales
  } state_e;

  /* verilator lint_off UNUSEDSIGNAL */  // other units use the rest
  feature_map_t ifm, ofm;
  /* verilator lint_on UNUSEDSIGNAL */
  logic fetch_valid_q;
  logic weights_valid_q;
  logic scales_valid_q;
  assign fetch_valid_o = fetch_valid_q;
  assign weights_valid_o = weights_valid_q;
  assign scales_valid_o = scales_valid_q;

  window_t window_y, window_x;
  assign ifm = operation_i.ifm;
  assign ofm = operation_i.ofm;
  assign window_y = operation_i.y;
  assign window_x = operation_i.x;

  state_e state_q;
  logic advances, ends_slice, ends_block, ends_place, ends_operation;

  logic [15:0] top, left, input_top, input_left;
  logic [8:0] input_rows, input_columns;
  logic [6:0] pad_top, pad_left;
  logic [5:0] rows_m1, columns_m1;
  logic [2:0] tap_rows_m1, tap_columns_m1;
  logic last_row, last_column, first_tap_rows, first_tap_columns, last_tap_rows, last_tap_columns;

  npu_axis_walk u_y (
    .clk_i,
    .rst_ni,
    .window_i      (window_y),
    .input_m1_i    (ifm.height_m1),
    .output_m1_i   (ofm.height_m1),
    .block_m1_i    (6'(operation_i.block_height_m1)),
    .next_block_i  (advances && ends_place && last_column),
    .next_taps_i   (advances && last_tap_columns),
    .first_output_o(top),
    .outputs_m1_o  (rows_m1),
    .last_block_o  (last_row),
    .taps_m1_o     (tap_rows_m1),
    .first_taps_o  (first_tap_rows),
    .last_taps_o   (last_tap_rows),
    .padding_o     (pad_top),
    .first_input_o (input_top),
    .inputs_o      (input_rows)
  );

  npu_axis_walk u_x (
    .clk_i,
    .rst_ni,
    .window_i      (window_x),
    .input_m1_i    (ifm.width_m1),
    .output_m1_i   (ofm.width_m1),
    .block_m1_i    (operation_i.block_width_m1),
    .next_block_i  (advances && ends_place),
    .next_taps_i   (advances),
    .first_output_o(left),
    .outputs_m1_o  (columns_m1),
    .last_block_o  (last_column),
    .taps_m1_o     (tap_columns_m1),
    .first_taps_o  (first_tap_columns),
    .last_taps_o   (last_tap_columns),
    .padding_o     (pad_left),
    .first_input_o (input_left),
    .inputs_o      (input_columns)
  );

  // In depth, in bricks. A depthwise block has one slice: its own channels.
  logic [11:0] front_q, slice_q;
  logic [15:0] outputs_left_m1, inputs_left_m1;
  logic [6:0] outputs_m1, inputs_m1, slice_m1, this_slice_m1;
  logic last_depth, last_slice, starts_block, starts_place, starts_operation;
  assign outputs_left_m1 = ofm.depth_m1 - 16'(front_q) * 16'(npu_pkg::BrickChannels);
  assign last_depth = outputs_left_m1 <= 16'(operation_i.block_depth_m1);
  assign outputs_m1 = last_depth ? outputs_left_m1[6:0] : operation_i.block_depth_m1;
  assign slice_m1 = operation_i.part_kernel ? 7'(npu_pkg::PartKernelSlice - 1) : 7'(npu_pkg::DepthFirstSlice - 1);
  assign inputs_left_m1 = ifm.depth_m1 - 16'(slice_q) * 16'(npu_pkg::BrickChannels);
  assign last_slice = operation_i.depthwise || inputs_left_m1 <= 16'(slice_m1);
  assign this_slice_m1 = last_slice ? inputs_left_m1[6:0] : slice_m1;
  assign inputs_m1 = operation_i.depthwise ? outputs_m1 : this_slice_m1;

  // The bricks in this slice and in this block.
  logic [11:0] slice_bricks, block_bricks;
  assign slice_bricks = 12'(slice_m1) / 12'(npu_pkg::BrickChannels) + 12'd1;
  assign block_bricks = 12'(outputs_m1) / 12'(npu_pkg::BrickChannels) + 12'd1;

  assign starts_block = first_tap_rows && first_tap_columns && slice_q == '0;
  assign starts_place = starts_block && front_q == '0;
  assign starts_operation = starts_place && top == '0 && left == '0;
  assign ends_slice = last_tap_rows && last_tap_columns;
  assign ends_block = ends_slice && last_slice;
  assign ends_place = ends_block && last_depth;
  assign last_place_o = last_row && last_column;
  assign ends_operation = ends_place && last_place_o;

  // Input that the two slots can hold all of serves every block at its place.
  logic has_one_subkernel, fits_two_slices, stays, fills, next_slot_q;
  assign has_one_subkernel = first_tap_rows && first_tap_columns && ends_slice;
  assign fits_two_slices = ifm.depth_m1 <= 16'd2 * 16'(slice_m1) + 16'd1;
  assign stays = !operation_i.depthwise && has_one_subkernel && fits_two_slices;
  assign fills = !stays || front_q == '0;

  assign job_o.depthwise = operation_i.depthwise;
  assign job_o.part_kernel = operation_i.part_kernel;
  assign job_o.rows_m1 = rows_m1[4:0];
  assign job_o.columns_m1 = columns_m1;
  assign job_o.microblocks_m1 = 5'(outputs_m1 / 7'(npu_kernel_pkg::MicroblockChannels));
  assign job_o.channels_m1 = inputs_m1;
  assign job_o.tap_rows_m1 = tap_rows_m1;
  assign job_o.tap_columns_m1 = tap_columns_m1;
  assign job_o.stride_y_m1 = window_y.stride_m1;
  assign job_o.stride_x_m1 = window_x.stride_m1;
  assign job_o.dilated_y = window_y.dilated;
  assign job_o.dilated_x = window_x.dilated;
  assign job_o.pad_top = pad_top;
  assign job_o.pad_left = pad_left;
  assign job_o.input_rows = input_rows;
  assign job_o.input_columns = input_columns;
  assign job_o.zero_point = ifm.zero_point;
  assign job_o.input_slot = next_slot_q ^ (!fills && last_slice);
  assign job_o.frees_input = !stays || last_depth;
  assign job_o.starts_block = starts_block;
  assign job_o.ends_block = ends_block;
  assign job_o.ends_operation = ends_operation;
  assign job_o.accumulator_start = operation_i.accumulator_start;

  assign fill_o.rows = input_rows;
  assign fill_o.columns = input_columns;
  assign fill_o.channels_m1 = inputs_m1;
  assign fill_o.bricked = ifm.bricked;
  assign fill_o.input_end = operation_i.input_end;

  assign fetch_o.top = input_top;
  assign fetch_o.left = input_left;
  assign fetch_o.brick = operation_i.depthwise ? front_q : slice_q;
  assign fetch_o.rows_m1 = input_rows - 9'd1;
  assign fetch_o.columns_m1 = input_columns - 9'd1;
  assign fetch_o.channels_m1 = inputs_m1;

  box_t box;
  assign box.top = top;
  assign box.left = left;
  assign box.brick = front_q;
  assign box.rows_m1 = 9'(rows_m1);
  assign box.columns_m1 = 9'(columns_m1);
  assign box.channels_m1 = outputs_m1;

  assign block_o.box = box;
  assign block_o.operation = operation_index_i;
  assign block_o.ends_block = 1'b1;
  assign block_o.ends_operation = ends_operation;

  logic queues;
  assign queues = state_q == Queue && operation_valid_i && queues_ready_i;
  assign job_push_o = queues;
  assign fill_push_o = queues && fills;
  assign block_push_o = queues && ends_block;

  // An operation starts once its first input has a slot. BLOCKDEP is how many blocks of earlier operations may still be
  // unwritten at its first read, and each pass allows one less.
  logic [6:0] unwritten_q, earlier_q;
  logic [1:0] passes_q;
  logic within_blockdep, may_read;
  assign within_blockdep = earlier_q == '0 || earlier_q + 7'(passes_q) <= 7'(operation_i.blockdep);
  assign may_read = within_blockdep && !(starts_operation && fill_waits_i);

  logic input_asked, weights_asked, scales_asked;
  assign input_asked = !fetch_valid_q || fetch_ready_i;
  assign weights_asked = !weights_valid_q || weights_ready_i;
  assign scales_asked = !scales_valid_q || scales_ready_i;
  assign advances = state_q == Ask && input_asked && weights_asked && scales_asked;
  assign operation_ready_o = advances && ends_operation;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      state_q <= Queue;
      fetch_valid_q <= '0;
      weights_valid_q <= '0;
      scales_valid_q <= '0;
      front_q <= '0;
      slice_q <= '0;
      next_slot_q <= '0;
      passes_q <= '0;
      unwritten_q <= '0;
      earlier_q <= '0;
    end else begin
      if (queues) state_q <= Wait;
      if (state_q == Wait && may_read) begin
        state_q <= Ask;
        fetch_valid_q <= fills && input_rows != '0 && input_columns != '0;
        weights_valid_q <= starts_place;
        scales_valid_q <= starts_place;
      end else if (state_q == Ask) begin
        if (fetch_ready_i) fetch_valid_q <= 1'b0;
        if (weights_ready_i) weights_valid_q <= 1'b0;
        if (scales_ready_i) scales_valid_q <= 1'b0;
      end
      if (block_push_o != block_written_i) unwritten_q <= block_push_o ? unwritten_q + 1'b1 : unwritten_q - 1'b1;
      if (block_written_i && earlier_q != '0) earlier_q <= earlier_q - 1'b1;
      if (advances) begin
        state_q <= Queue;
        next_slot_q <= next_slot_q ^ fills;
        passes_q <= ends_operation ? '0 : passes_q + 2'(passes_q != '1);
        if (ends_slice) slice_q <= last_slice ? '0 : slice_q + slice_bricks;
        if (ends_block) front_q <= last_depth ? '0 : front_q + block_bricks;
        if (ends_operation) earlier_q <= unwritten_q - 7'(block_written_i);
      end
    end
  end
endmodule
