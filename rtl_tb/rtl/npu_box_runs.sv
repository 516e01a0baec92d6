// The runs of adjacent bytes in a box of a feature map, as npusim.hw.patterns finds them: by row, brick and column.
// A run is a row of bricks, a row of pixels that touch, or else one pixel. It stops at the edge of a tile.
module npu_box_runs (
  input  logic                               clk_i,
  input  logic                               rst_ni,

  input  logic [npu_pkg::FeatureMapBits-1:0] map_i,
  input  logic [npu_kernel_pkg::BoxBits-1:0] box_i,
  input  logic                               next_i,  // after the last run comes the first of another box

  output logic [31:0]                        address_o,
  output logic [31:0]                        bytes_o,
  output logic [8:0]                         pixels_m1_o,
  output logic                               last_o
);
  /* verilator lint_off UNUSEDSIGNAL */  // only its addressing is needed
  feature_map_t map;
  /* verilator lint_on UNUSEDSIGNAL */
  box_t box;
  assign map = map_i;
  assign box = box_i;

  logic [8:0] row_q, column_q;
  logic [2:0] brick_q;

  logic [15:0] y, x, upper_height_m1, tile_y, tile_x, to_edge_m1;
  logic [11:0] brick;
  logic [31:0] base;
  logic is_right, is_lower;
  assign y               = box.top + 16'(row_q);
  assign x               = box.left + 16'(column_q);
  assign brick           = box.brick + 12'(brick_q);
  assign is_right        = x > map.width0_m1;
  assign upper_height_m1 = is_right ? map.height1_m1 : map.height0_m1;
  assign is_lower        = y > upper_height_m1;
  assign tile_y          = is_lower ? y - upper_height_m1 - 16'd1 : y;
  assign tile_x          = is_right ? x - map.width0_m1 - 16'd1 : x;
  assign base            = is_lower ? (is_right ? map.base3 : map.base2) : (is_right ? map.base1 : map.base0);
  assign address_o = base + 32'(tile_y) * map.stride_y + 32'(tile_x) * map.stride_x + 32'(brick) * map.stride_brick;

  logic [8:0] columns_left_m1;
  logic [7:0] pixel_bytes;
  logic ends_columns, ends_row;
  assign pixel_bytes     = map.bricked ? 8'd16 : 8'(box.channels_m1) + 8'd1;
  assign columns_left_m1 = box.columns_m1 - column_q;
  assign to_edge_m1      = map.width0_m1 - x;
  assign pixels_m1_o     = map.stride_x != 32'(pixel_bytes) ? '0
                         : !is_right && to_edge_m1 < 16'(columns_left_m1) ? to_edge_m1[8:0] : columns_left_m1;
  assign bytes_o         = (32'(pixels_m1_o) + 32'd1) * 32'(pixel_bytes);
  assign ends_columns    = pixels_m1_o == columns_left_m1;
  assign ends_row        = ends_columns && (!map.bricked || brick_q == 3'(box.channels_m1 >> 4));
  assign last_o          = ends_row && row_q == box.rows_m1;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {row_q, column_q, brick_q} <= '0;
    end else if (next_i) begin
      column_q <= ends_columns ? '0 : column_q + pixels_m1_o + 9'd1;
      if (ends_columns) brick_q <= ends_row ? '0 : brick_q + 1'b1;
      if (ends_row) row_q <= last_o ? '0 : row_q + 1'b1;
    end
  end
endmodule
