// The runs of adjacent bytes in a box of a feature map, in the model's order: by row, brick and column.
// A run is a row of bricks, a row of pixels that touch, or else one pixel. It stops at the edge of a tile.
module npu_box_runs (
  input logic clk_i,
  input logic rst_ni,

  /* verilator lint_off UNUSEDSIGNAL */  // only its addressing is needed
  input feature_map_t map_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input box_t         box_i,
  input logic         next_i, // after the last run comes the first of another box

  output logic [31:0] address_o,
  output logic [31:0] bytes_o,
  output logic [ 8:0] pixels_m1_o,
  output logic        last_o
);
  logic [8:0] row_q, column_q;
  logic [2:0] brick_q;

  logic [15:0] y, x, upper_height_m1, tile_y, tile_x, to_edge_m1;
  logic [11:0] brick;
  logic [31:0] upper_base, lower_base, base;
  logic is_right, is_lower;
  assign y = box_i.top + 16'(row_q);
  assign x = box_i.left + 16'(column_q);
  assign brick = box_i.brick + 12'(brick_q);
  assign is_right = x > map_i.width0_m1;
  assign upper_height_m1 = is_right ? map_i.height1_m1 : map_i.height0_m1;
  assign is_lower = y > upper_height_m1;
  assign tile_y = is_lower ? y - upper_height_m1 - 16'd1 : y;
  assign tile_x = is_right ? x - map_i.width0_m1 - 16'd1 : x;
  assign upper_base = is_right ? map_i.base1 : map_i.base0;
  assign lower_base = is_right ? map_i.base3 : map_i.base2;
  assign base = is_lower ? lower_base : upper_base;
  assign address_o = base + 32'(tile_y) * map_i.stride_y + 32'(tile_x) * map_i.stride_x +
      32'(brick) * map_i.stride_brick;

  logic [8:0] columns_left_m1, in_tile_m1;
  logic [7:0] pixel_bytes;
  logic meets_edge, pixels_touch, last_brick, ends_columns, ends_row;
  assign pixel_bytes = map_i.bricked ? 8'(npu_pkg::BrickChannels) : 8'(box_i.channels_m1) + 8'd1;
  assign columns_left_m1 = box_i.columns_m1 - column_q;
  assign to_edge_m1 = map_i.width0_m1 - x;
  assign meets_edge = !is_right && to_edge_m1 < 16'(columns_left_m1);
  assign in_tile_m1 = meets_edge ? to_edge_m1[8:0] : columns_left_m1;
  assign pixels_touch = map_i.stride_x == 32'(pixel_bytes);
  assign pixels_m1_o = pixels_touch ? in_tile_m1 : '0;
  assign bytes_o = (32'(pixels_m1_o) + 32'd1) * 32'(pixel_bytes);
  assign last_brick = 7'(brick_q) == box_i.channels_m1 / 7'(npu_pkg::BrickChannels);
  assign ends_columns = pixels_m1_o == columns_left_m1;
  assign ends_row = ends_columns && (!map_i.bricked || last_brick);
  assign last_o = ends_row && row_q == box_i.rows_m1;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      row_q <= '0;
      column_q <= '0;
      brick_q <= '0;
    end else if (next_i) begin
      column_q <= ends_columns ? '0 : column_q + pixels_m1_o + 9'd1;
      if (ends_columns) brick_q <= ends_row ? '0 : brick_q + 1'b1;
      if (ends_row) row_q <= last_o ? '0 : row_q + 1'b1;
    end
  end
endmodule
