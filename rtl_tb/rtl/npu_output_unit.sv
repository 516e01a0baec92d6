// Takes finished blocks of accumulators through the output stage, an element a cycle: by brick, pixel and channel.
// A brick's first pixel takes the channels' records, and keeps them for the others.
module npu_output_unit (
  input  logic                                  clk_i,
  input  logic                                  rst_ni,

  input  logic                                  push_i,
  output logic                                  ready_o,
  input  logic [npu_kernel_pkg::ResultBits-1:0] block_i,

  output logic                                  operation_index_o,  // that it needs
  input  logic [npu_pkg::OperationBits-1:0]     operation_i,

  // To npu_banks.
  input  logic                                  full_i,
  output logic                                  free_o,
  output logic                                  read_valid_o,
  input  logic                                  read_ready_i,
  output logic [8:0]                            address_o,
  input  logic [127:0]                          data_i,

  input  logic                                  record_valid_i,
  output logic                                  record_ready_o,
  input  logic [npu_kernel_pkg::RecordBits-1:0] record_i,

  // One brick's channels of a block, and then each of its pixels, with zeros after the last channel.
  output logic                                  part_push_o,
  input  logic                                  part_ready_i,
  output logic [npu_kernel_pkg::ResultBits-1:0] part_o,
  output logic                                  pixel_valid_o,
  input  logic                                  pixel_ready_i,
  output logic [127:0]                          pixel_o,

  input  logic                                  table_write_i,
  input  logic [7:0]                            table_address_i,
  input  logic [63:0]                           table_data_i
);
  result_t block;
  box_t box;
  logic has_block;
  assign box = block.box;
  npu_fifo #(.Width(npu_kernel_pkg::ResultBits), .Depth(8)) u_blocks (
    .clk_i, .rst_ni,
    .in_valid_i(push_i), .in_ready_o(ready_o), .in_data_i(block_i),
    .out_valid_o(has_block), .out_ready_i(free_o), .out_data_o(block)
  );

  // Reading, a microblock at a time.
  logic [8:0] row_q, column_q, pixel_address_q;
  logic [6:0] channels_m1;
  logic [3:0] last_channel;
  logic [2:0] brick_q;
  logic [1:0] microblock_q;
  logic reads, arrives_q, has_room, last_brick, first_pixel, starts_brick, ends_pixel, ends_row, ends_brick;

  assign channels_m1  = box.channels_m1;
  assign last_brick   = brick_q == channels_m1[6:4];
  assign last_channel = last_brick ? channels_m1[3:0] : 4'd15;
  assign first_pixel  = pixel_address_q == '0;
  assign starts_brick = first_pixel && microblock_q == '0;
  assign ends_pixel   = microblock_q == last_channel[3:2];
  assign ends_row     = ends_pixel && column_q == box.columns_m1;
  assign ends_brick   = ends_row && row_q == box.rows_m1;

  assign read_valid_o = has_block && full_i && has_room && !arrives_q && (part_ready_i || !starts_brick);
  assign reads        = read_valid_o && read_ready_i;
  assign address_o    = pixel_address_q + 9'({brick_q, microblock_q});
  assign free_o       = reads && ends_brick && last_brick;
  assign part_push_o  = reads && starts_brick;
  assign part_o       = {box.top, box.left, box.brick + 12'(brick_q), box.rows_m1, box.columns_m1, 7'(last_channel),
                         block.operation, block.ends_block && last_brick, block.ends_operation && last_brick};

  logic [7:0] place_q;
  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {row_q, column_q, pixel_address_q, brick_q, microblock_q, arrives_q, place_q} <= '0;
    end else begin
      arrives_q <= reads;
      if (reads) begin
        place_q      <= {block.operation, first_pixel, microblock_q, last_channel};
        microblock_q <= ends_pixel ? '0 : microblock_q + 1'b1;
        if (ends_pixel) begin
          column_q        <= ends_row ? '0 : column_q + 1'b1;
          pixel_address_q <= ends_brick ? '0 : pixel_address_q + 9'(channels_m1[6:2]) + 9'd1;
        end
        if (ends_row) row_q <= ends_brick ? '0 : row_q + 1'b1;
        if (ends_brick) brick_q <= last_brick ? '0 : brick_q + 1'b1;
      end
    end
  end

  // Scaling, an element at a time. Those that pad the last microblock go through too, and are dropped.
  logic [135:0] word;
  logic [127:0] accumulators;
  logic [3:0] channel, word_last_channel;
  logic [1:0] lane_q, word_microblock;
  logic has_word, word_first_pixel, is_real, takes_record, element_valid, element_ready, enters;
  assign {operation_index_o, word_first_pixel, word_microblock, word_last_channel, accumulators} = word;

  npu_fifo #(.Width(136), .Depth(2)) u_words (
    .clk_i, .rst_ni,
    .in_valid_i(arrives_q), .in_ready_o(has_room), .in_data_i({place_q, data_i}),
    .out_valid_o(has_word), .out_ready_i(enters && lane_q == '1), .out_data_o(word)
  );

  logic [npu_kernel_pkg::RecordBits-1:0] records_q[16];
  logic [npu_kernel_pkg::RecordBits-1:0] record;
  logic [39:0] bias;
  logic [31:0] scale;
  logic [5:0] shift;
  assign channel        = {word_microblock, lane_q};
  assign is_real        = channel <= word_last_channel;
  assign takes_record   = word_first_pixel && is_real;
  assign element_valid  = has_word && (record_valid_i || !takes_record);
  assign enters         = element_valid && element_ready;
  assign record_ready_o = enters && takes_record;
  assign record         = !is_real ? '0 : word_first_pixel ? record_i : records_q[channel];
  assign {shift, scale, bias} = record;

  always_ff @(posedge clk_i) begin
    if (record_ready_o) records_q[channel] <= record_i;
  end

  /* verilator lint_off UNUSEDSIGNAL */  // other units use the rest
  operation_t op;
  feature_map_t ofm;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [7:0] zero_point, result;
  logic [5:0] tag;
  logic [3:0] result_channel;
  logic result_valid, result_ready, result_is_real, result_ends_pixel;
  assign op           = operation_i;
  assign ofm          = op.ofm;
  assign zero_point   = ofm.zero_point;
  assign result_ready = !pixel_valid_o || pixel_ready_i;
  assign {result_channel, result_is_real, result_ends_pixel} = tag;

  npu_output_stage #(.TagBits(6)) u_stage (
    .clk_i, .rst_ni,
    .in_valid_i    (element_valid),
    .in_ready_o    (element_ready),
    .accumulator_i (accumulators[32*lane_q+:32]),
    .bias_i        (bias),
    .scale_i       (scale),
    .shift_i       (shift),
    .rounding_i    (op.rounding),
    .zero_point_i  ({{8{zero_point[7]}}, zero_point}),
    .min_i         (op.clamp_min),
    .max_i         (op.clamp_max),
    .table_enable_i(op.table_enable),
    .table_slot_i  (op.table_slot),
    .tag_i         ({channel, is_real, channel == word_last_channel}),
    .out_valid_o   (result_valid),
    .out_ready_i   (result_ready),
    .result_o      (result),
    .tag_o         (tag),
    .table_write_i, .table_address_i, .table_data_i,
    .table_strobe_i(8'hff)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {lane_q, pixel_valid_o} <= '0;
    end else begin
      if (enters) lane_q <= lane_q + 1'b1;
      if (result_ready) pixel_valid_o <= result_valid && result_ends_pixel;
    end
  end

  always_ff @(posedge clk_i) begin
    if (result_valid && result_ready && result_is_real) begin
      pixel_o <= (result_channel == '0 ? '0 : pixel_o) | 128'(result) << {result_channel, 3'd0};
    end
  end
endmodule
