// Cuts an operation into passes, in the order of npusim.hw.blocks: by row, column and depth of blocks, then by slice
// of the input's channels and by sub-kernel. It queues each pass's work for the units, and asks for its data.
module npu_traversal (
  input  logic                                  clk_i,
  input  logic                                  rst_ni,

  // The operation holds still until its last pass is on its way.
  input  logic                                  operation_valid_i,
  output logic                                  operation_ready_o,
  input  logic [npu_pkg::OperationBits-1:0]     operation_i,
  input  logic                                  operation_index_i,

  input  logic                                  queues_ready_i,  // all three
  output logic                                  job_push_o,
  output logic [npu_kernel_pkg::JobBits-1:0]    job_o,
  output logic                                  fill_push_o,
  output logic [npu_kernel_pkg::FillBits-1:0]   fill_o,
  output logic                                  block_push_o,
  output logic [npu_kernel_pkg::ResultBits-1:0] block_o,

  input  logic                                  fill_waits_i,    // for a slot
  input  logic                                  block_written_i,

  output logic                                  fetch_valid_o,
  input  logic                                  fetch_ready_i,
  output logic [npu_kernel_pkg::BoxBits-1:0]    fetch_o,
  // Weights and scales are read again at each place in the plane.
  output logic                                  weights_valid_o,
  input  logic                                  weights_ready_i,
  output logic                                  last_place_o,
  output logic                                  scales_valid_o,
  input  logic                                  scales_ready_i
);
  localparam logic [1:0] Queue = 2'd0, Wait = 2'd1, Ask = 2'd2;

  /* verilator lint_off UNUSEDSIGNAL */  // other units use the rest
  operation_t op;
  feature_map_t ifm, ofm;
  window_t window_y, window_x;
  logic [5:0] rows_m1;
  /* verilator lint_on UNUSEDSIGNAL */
  assign op = operation_i;
  assign {ifm, ofm, window_y, window_x} = {op.ifm, op.ofm, op.y, op.x};

  logic [1:0] state_q;
  logic advances, ends_slice, ends_block, ends_place, ends_operation;

  logic [15:0] top, left, input_top, input_left;
  logic [8:0] input_rows, input_columns;
  logic [6:0] pad_top, pad_left;
  logic [5:0] columns_m1;
  logic [2:0] tap_rows_m1, tap_columns_m1;
  logic last_row, last_column, first_tap_rows, first_tap_columns, last_tap_rows, last_tap_columns;

  npu_axis_walk u_y (
    .clk_i, .rst_ni,
    .window_i(window_y), .input_m1_i(ifm.height_m1), .output_m1_i(ofm.height_m1), .block_m1_i(6'(op.block_height_m1)),
    .next_block_i(advances && ends_place && last_column), .next_taps_i(advances && last_tap_columns),
    .first_output_o(top), .outputs_m1_o(rows_m1), .last_block_o(last_row),
    .taps_m1_o(tap_rows_m1), .first_taps_o(first_tap_rows), .last_taps_o(last_tap_rows),
    .padding_o(pad_top), .first_input_o(input_top), .inputs_o(input_rows)
  );

  npu_axis_walk u_x (
    .clk_i, .rst_ni,
    .window_i(window_x), .input_m1_i(ifm.width_m1), .output_m1_i(ofm.width_m1), .block_m1_i(op.block_width_m1),
    .next_block_i(advances && ends_place), .next_taps_i(advances),
    .first_output_o(left), .outputs_m1_o(columns_m1), .last_block_o(last_column),
    .taps_m1_o(tap_columns_m1), .first_taps_o(first_tap_columns), .last_taps_o(last_tap_columns),
    .padding_o(pad_left), .first_input_o(input_left), .inputs_o(input_columns)
  );

  // In depth, in bricks. A depthwise block has one slice: its own channels.
  logic [11:0] front_q, slice_q;
  logic [15:0] outputs_left_m1, inputs_left_m1;
  logic [6:0] outputs_m1, inputs_m1, slice_m1;
  logic last_depth, last_slice, starts_block, starts_place, starts_operation;
  assign outputs_left_m1 = ofm.depth_m1 - {front_q, 4'd0};
  assign last_depth      = outputs_left_m1 <= 16'(op.block_depth_m1);
  assign outputs_m1      = last_depth ? outputs_left_m1[6:0] : op.block_depth_m1;
  assign slice_m1        = op.part_kernel ? 7'd15 : 7'd31;
  assign inputs_left_m1  = ifm.depth_m1 - {slice_q, 4'd0};
  assign last_slice      = op.depthwise || inputs_left_m1 <= 16'(slice_m1);
  assign inputs_m1       = op.depthwise ? outputs_m1 : last_slice ? inputs_left_m1[6:0] : slice_m1;

  assign starts_block     = first_tap_rows && first_tap_columns && slice_q == '0;
  assign starts_place     = starts_block && front_q == '0;
  assign starts_operation = starts_place && top == '0 && left == '0;
  assign ends_slice       = last_tap_rows && last_tap_columns;
  assign ends_block       = ends_slice && last_slice;
  assign ends_place       = ends_block && last_depth;
  assign last_place_o     = last_row && last_column;
  assign ends_operation   = ends_place && last_place_o;

  // Input that the two slots can hold all of serves every block at its place.
  logic stays, fills, next_slot_q;
  assign stays = !op.depthwise && first_tap_rows && first_tap_columns && ends_slice
                 && ifm.depth_m1 <= 16'({slice_m1, 1'b1});
  assign fills = !stays || front_q == '0;

  job_t job;
  assign job.depthwise         = op.depthwise;
  assign job.part_kernel       = op.part_kernel;
  assign job.rows_m1           = rows_m1[4:0];
  assign job.columns_m1        = columns_m1;
  assign job.microblocks_m1    = outputs_m1[6:2];
  assign job.channels_m1       = inputs_m1;
  assign job.tap_rows_m1       = tap_rows_m1;
  assign job.tap_columns_m1    = tap_columns_m1;
  assign job.stride_y_m1       = window_y.stride_m1;
  assign job.stride_x_m1       = window_x.stride_m1;
  assign job.dilated_y         = window_y.dilated;
  assign job.dilated_x         = window_x.dilated;
  assign job.pad_top           = pad_top;
  assign job.pad_left          = pad_left;
  assign job.input_rows        = input_rows;
  assign job.input_columns     = input_columns;
  assign job.zero_point        = ifm.zero_point;
  assign job.input_slot        = next_slot_q ^ (!fills && last_slice);
  assign job.frees_input       = !stays || last_depth;
  assign job.starts_block      = starts_block;
  assign job.ends_block        = ends_block;
  assign job.ends_operation    = ends_operation;
  assign job.accumulator_start = op.accumulator_start;

  assign job_o   = job;
  assign fill_o  = {input_rows, input_columns, inputs_m1, ifm.bricked, op.input_end};
  assign block_o = {top, left, front_q, 9'(rows_m1), 9'(columns_m1), outputs_m1,
                    operation_index_i, 1'b1, ends_operation};
  assign fetch_o = {input_top, input_left, op.depthwise ? front_q : slice_q, input_rows - 9'd1, input_columns - 9'd1,
                    inputs_m1};

  logic queues;
  assign queues       = state_q == Queue && operation_valid_i && queues_ready_i;
  assign job_push_o   = queues;
  assign fill_push_o  = queues && fills;
  assign block_push_o = queues && ends_block;

  // An operation starts once its first input has a slot. BLOCKDEP is how many blocks of earlier operations may still be
  // unwritten at its first read, and each pass allows one less.
  logic [6:0] unwritten_q, earlier_q;
  logic [1:0] passes_q;
  logic may_read;
  assign may_read = !(starts_operation && fill_waits_i)
                    && (earlier_q == '0 || earlier_q + 7'(passes_q) <= 7'(op.blockdep));

  assign advances = state_q == Ask && (!fetch_valid_o || fetch_ready_i) && (!weights_valid_o || weights_ready_i)
                    && (!scales_valid_o || scales_ready_i);
  assign operation_ready_o = advances && ends_operation;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      state_q <= Queue;
      {fetch_valid_o, weights_valid_o, scales_valid_o} <= '0;
      {front_q, slice_q, next_slot_q, passes_q, unwritten_q, earlier_q} <= '0;
    end else begin
      if (queues) state_q <= Wait;
      if (state_q == Wait && may_read) begin
        state_q         <= Ask;
        fetch_valid_o   <= fills && input_rows != '0 && input_columns != '0;
        weights_valid_o <= starts_place;
        scales_valid_o  <= starts_place;
      end else if (state_q == Ask) begin
        if (fetch_ready_i) fetch_valid_o <= 1'b0;
        if (weights_ready_i) weights_valid_o <= 1'b0;
        if (scales_ready_i) scales_valid_o <= 1'b0;
      end
      if (block_push_o != block_written_i) unwritten_q <= block_push_o ? unwritten_q + 1'b1 : unwritten_q - 1'b1;
      if (block_written_i && earlier_q != '0) earlier_q <= earlier_q - 1'b1;
      if (advances) begin
        state_q     <= Queue;
        next_slot_q <= next_slot_q ^ fills;
        passes_q    <= ends_operation ? '0 : passes_q + 2'(passes_q != '1);
        if (ends_slice) slice_q <= last_slice ? '0 : slice_q + 12'(slice_m1[6:4]) + 12'd1;
        if (ends_block) front_q <= last_depth ? '0 : front_q + 12'(outputs_m1[6:4]) + 12'd1;
        if (ends_operation) earlier_q <= unwritten_q - 7'(block_written_i);
      end
    end
  end
endmodule
