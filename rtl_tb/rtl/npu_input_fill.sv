// Moves the input channel's bytes into an input slot once there is one, a word a cycle. Each pixel starts a word.
module npu_input_fill (
  input logic clk_i,
  input logic rst_ni,

  input  logic  push_i,
  output logic  ready_o,
  input  fill_t fill_i,
  output logic  waits_o,  // a fill has no slot yet

  input  logic        beat_valid_i,
  output logic        beat_ready_o,
  input  logic [63:0] beat_data_i,
  input  logic [ 7:0] beat_strobe_i,

  // To npu_banks.
  output logic [ 5:0] input_end_o,
  input  logic        room_i,
  output logic        claim_o,
  output logic        filled_o,
  output logic        write_valid_o,
  input  logic        write_ready_i,
  output logic [ 9:0] address_o,
  output logic [63:0] data_o
);
  fill_t next;
  npu_fifo #(
    .Width(npu_kernel_pkg::FillBits),
    .Depth(npu_kernel_pkg::QueueDepth)
  ) u_fills (
    .clk_i,
    .rst_ni,
    .in_valid_i (push_i),
    .in_ready_o (ready_o),
    .in_data_i  (fill_i),
    .out_valid_o(waits_o),
    .out_ready_i(claim_o),
    .out_data_o (next)
  );

  logic [4:0] available, wanted;
  logic moves;
  npu_byte_queue #(
    .Bytes(8)
  ) u_bytes (
    .clk_i,
    .rst_ni,
    .beat_valid_i,
    .beat_ready_o,
    .beat_data_i,
    .beat_strobe_i,
    .count_o(available),
    .data_o,
    .take_i (moves ? wanted : 5'd0)
  );

  logic [8:0] rows_left_q, columns_q, column_q;
  logic [9:0] row_start_q, pixel;
  logic [3:0] word_q, last_word_q;
  logic [2:0] last_lane_q;
  logic busy_q, bricked_q, is_empty, arrived, is_padding, ends_pixel, ends_columns, ends_row;

  // In bricks, a row's pixels come once for each pair of words. A word beyond the channels is dropped.
  assign is_empty = rows_left_q == '0 || columns_q == '0;
  assign wanted = !bricked_q && word_q == last_word_q ? 5'(last_lane_q) + 5'd1 : 5'd8;
  assign arrived = busy_q && !is_empty && available >= wanted;
  assign is_padding = word_q > last_word_q;
  assign moves = arrived && (is_padding || write_ready_i);
  assign ends_pixel = bricked_q ? word_q[0] : word_q == last_word_q;
  assign ends_columns = ends_pixel && column_q + 9'd1 == columns_q;
  assign ends_row = ends_columns && word_q >= last_word_q;
  assign pixel = row_start_q + 10'(column_q);

  assign input_end_o = next.input_end;
  assign claim_o = waits_o && room_i && (!busy_q || filled_o);
  assign filled_o = busy_q && (is_empty || (moves && ends_row && rows_left_q == 9'd1));
  assign write_valid_o = arrived && !is_padding;
  assign address_o = pixel * (10'(last_word_q) + 10'd1) + 10'(word_q);

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) busy_q <= 1'b0;
    else if (claim_o || filled_o) busy_q <= claim_o;
  end

  always_ff @(posedge clk_i) begin
    if (claim_o) begin
      rows_left_q <= next.rows;
      columns_q <= next.columns;
      bricked_q <= next.bricked;
      {last_word_q, last_lane_q} <= next.channels_m1;
      row_start_q <= '0;
      column_q <= '0;
      word_q <= '0;
    end else if (moves) begin
      word_q <= word_q + 1'b1;
      if (ends_row) begin
        column_q <= '0;
        word_q <= '0;
        rows_left_q <= rows_left_q - 1'b1;
        row_start_q <= row_start_q + 10'(columns_q);
      end else if (ends_columns) begin
        column_q <= '0;
      end else if (ends_pixel) begin
        column_q <= column_q + 1'b1;
        word_q <= bricked_q ? word_q - 1'b1 : '0;
      end
    end
  end
endmodule
