// Takes finished blocks of accumulators through the output stage, an element a cycle: by brick, pixel and channel.
// A brick's first pixel takes the channels' records, and keeps them for the others.
module npu_output_unit (
  input logic clk_i,
  input logic rst_ni,

  input  logic    push_i,
  output logic    ready_o,
  input  result_t block_i,

  output logic       operation_index_o,  // that it needs
  /* verilator lint_off UNUSEDSIGNAL */  // other units use the rest
  input  operation_t operation_i,
  /* verilator lint_on UNUSEDSIGNAL */

  // To npu_banks.
  input  logic         full_i,
  output logic         free_o,
  output logic         read_valid_o,
  input  logic         read_ready_i,
  output logic [  8:0] address_o,
  input  logic [127:0] data_i,

  input  logic          record_valid_i,
  output logic          record_ready_o,
  input  scale_record_t record_i,

  // One brick's channels of a block, and then each of its pixels, with zeros after the last channel.
  output logic            part_push_o,
  input  logic            part_ready_i,
  output result_t         part_o,
  output logic            pixel_valid_o,
  input  logic            pixel_ready_i,
  output logic    [127:0] pixel_o,

  input logic        table_write_i,
  input logic [ 7:0] table_address_i,
  input logic [63:0] table_data_i
);
  // Where a microblock of accumulators belongs.
  typedef struct packed {
    logic       operation;
    logic       first_pixel;   // of its brick
    logic [1:0] microblock;    // in its brick
    logic [3:0] last_channel;  // of that brick
  } place_t;
  localparam int PlaceBits = 8;

  // What travels through the output stage with an element.
  typedef struct packed {
    logic [3:0] channel;
    logic       is_real;
    logic       ends_pixel;
  } tag_t;
  localparam int TagBits = 6;

  logic pixel_valid_q;
  logic [127:0] pixel_q;
  assign pixel_valid_o = pixel_valid_q;
  assign pixel_o = pixel_q;

  result_t block;
  box_t box;
  logic has_block;
  assign box = block.box;
  npu_fifo #(
    .Width(npu_kernel_pkg::ResultBits),
    .Depth(npu_kernel_pkg::QueueDepth)
  ) u_blocks (
    .clk_i,
    .rst_ni,
    .in_valid_i (push_i),
    .in_ready_o (ready_o),
    .in_data_i  (block_i),
    .out_valid_o(has_block),
    .out_ready_i(free_o),
    .out_data_o (block)
  );

  // Reading, a microblock at a time.
  logic [8:0] row_q, column_q, pixel_address_q;
  logic [4:0] pixel_microblocks_m1;
  logic [3:0] last_channel, final_channel;
  logic [2:0] final_brick;
  logic [2:0] brick_q;
  logic [1:0] microblock_q;
  logic reads, arrives_q, has_room, last_brick, first_pixel, starts_brick, ends_pixel, ends_row, ends_brick;

  assign {final_brick, final_channel} = box.channels_m1;
  assign pixel_microblocks_m1 = 5'(box.channels_m1 / 7'(npu_kernel_pkg::MicroblockChannels));
  assign last_brick = brick_q == final_brick;
  assign last_channel = last_brick ? final_channel : 4'(npu_pkg::BrickChannels - 1);
  assign first_pixel = pixel_address_q == '0;
  assign starts_brick = first_pixel && microblock_q == '0;
  assign ends_pixel = 4'(microblock_q) == last_channel / 4'(npu_kernel_pkg::MicroblockChannels);
  assign ends_row = ends_pixel && column_q == box.columns_m1;
  assign ends_brick = ends_row && row_q == box.rows_m1;

  assign read_valid_o = has_block && full_i && has_room && !arrives_q && (part_ready_i || !starts_brick);
  assign reads = read_valid_o && read_ready_i;
  assign address_o = pixel_address_q + 9'({brick_q, microblock_q});
  assign free_o = reads && ends_brick && last_brick;
  assign part_push_o = reads && starts_brick;

  box_t part_box;
  assign part_box.top = box.top;
  assign part_box.left = box.left;
  assign part_box.brick = box.brick + 12'(brick_q);
  assign part_box.rows_m1 = box.rows_m1;
  assign part_box.columns_m1 = box.columns_m1;
  assign part_box.channels_m1 = 7'(last_channel);

  assign part_o.box = part_box;
  assign part_o.operation = block.operation;
  assign part_o.ends_block = block.ends_block && last_brick;
  assign part_o.ends_operation = block.ends_operation && last_brick;

  place_t place_d, place_q;
  assign place_d.operation = block.operation;
  assign place_d.first_pixel = first_pixel;
  assign place_d.microblock = microblock_q;
  assign place_d.last_channel = last_channel;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      row_q <= '0;
      column_q <= '0;
      pixel_address_q <= '0;
      brick_q <= '0;
      microblock_q <= '0;
      arrives_q <= '0;
      place_q <= '0;
    end else begin
      arrives_q <= reads;
      if (reads) begin
        place_q <= place_d;
        microblock_q <= ends_pixel ? '0 : microblock_q + 1'b1;
        if (ends_pixel) begin
          column_q <= ends_row ? '0 : column_q + 1'b1;
          pixel_address_q <= ends_brick ? '0 : pixel_address_q + 9'(pixel_microblocks_m1) + 9'd1;
        end
        if (ends_row) row_q <= ends_brick ? '0 : row_q + 1'b1;
        if (ends_brick) brick_q <= last_brick ? '0 : brick_q + 1'b1;
      end
    end
  end

  // Scaling, an element at a time. Those that pad the last microblock go through too, and are dropped.
  logic [PlaceBits+127:0] word;
  logic [127:0] accumulators;
  place_t place;
  logic [3:0] channel;
  logic [1:0] lane_q;
  logic has_word, is_real, takes_record, element_valid, element_ready, enters;
  assign {place, accumulators} = word;
  assign operation_index_o = place.operation;

  npu_fifo #(
    .Width(PlaceBits + 128),
    .Depth(2)
  ) u_words (
    .clk_i,
    .rst_ni,
    .in_valid_i (arrives_q),
    .in_ready_o (has_room),
    .in_data_i  ({place_q, data_i}),
    .out_valid_o(has_word),
    .out_ready_i(enters && lane_q == '1),
    .out_data_o (word)
  );

  logic [npu_kernel_pkg::ScaleRecordBits-1:0] records_q[npu_pkg::BrickChannels];
  scale_record_t own_record, record;
  assign channel = {place.microblock, lane_q};
  assign is_real = channel <= place.last_channel;
  assign takes_record = place.first_pixel && is_real;
  assign element_valid = has_word && (record_valid_i || !takes_record);
  assign enters = element_valid && element_ready;
  assign record_ready_o = enters && takes_record;
  assign own_record = place.first_pixel ? record_i : records_q[channel];
  assign record = is_real ? own_record : '0;

  always_ff @(posedge clk_i) begin
    if (record_ready_o) records_q[channel] <= record_i;
  end

  /* verilator lint_off UNUSEDSIGNAL */  // other units use the rest
  feature_map_t ofm;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [7:0] zero_point, result;
  logic result_valid, result_ready;
  assign ofm = operation_i.ofm;
  assign zero_point = ofm.zero_point;
  assign result_ready = !pixel_valid_q || pixel_ready_i;

  tag_t element_tag, result_tag;
  assign element_tag.channel = channel;
  assign element_tag.is_real = is_real;
  assign element_tag.ends_pixel = channel == place.last_channel;

  npu_output_stage #(
    .TagBits(TagBits)
  ) u_stage (
    .clk_i,
    .rst_ni,
    .in_valid_i    (element_valid),
    .in_ready_o    (element_ready),
    .accumulator_i (accumulators[32*lane_q+:32]),
    .bias_i        (record.bias),
    .scale_i       (record.scale),
    .shift_i       (record.shift),
    .rounding_i    (operation_i.rounding),
    .zero_point_i  ({{8{zero_point[7]}}, zero_point}),
    .min_i         (operation_i.clamp_min),
    .max_i         (operation_i.clamp_max),
    .table_enable_i(operation_i.table_enable),
    .table_slot_i  (operation_i.table_slot),
    .tag_i         (element_tag),
    .out_valid_o   (result_valid),
    .out_ready_i   (result_ready),
    .result_o      (result),
    .tag_o         (result_tag),
    .table_write_i,
    .table_address_i,
    .table_data_i,
    .table_strobe_i(8'hff)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      lane_q <= '0;
      pixel_valid_q <= '0;
    end else begin
      if (enters) lane_q <= lane_q + 1'b1;
      if (result_ready) pixel_valid_q <= result_valid && result_tag.ends_pixel;
    end
  end

  always_ff @(posedge clk_i) begin
    if (result_valid && result_ready && result_tag.is_real) begin
      pixel_q <= (result_tag.channel == '0 ? '0 : pixel_q) | (128'(result) << (8 * result_tag.channel));
    end
  end
endmodule
