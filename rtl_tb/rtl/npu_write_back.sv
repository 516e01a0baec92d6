// Asks for the writes of each part of a block, moves its pixels to their bus lanes, and counts the answers.
// In the bricked layout it writes whole bricks, with zeros after the last channel.
module npu_write_back (
  input logic clk_i,
  input logic rst_ni,

  input  logic            part_push_i,
  output logic            part_ready_o,
  input  result_t         part_i,
  input  logic            pixel_valid_i,
  output logic            pixel_ready_o,
  input  logic    [127:0] pixel_i,

  output logic         operation_index_o,  // whose OFM it needs
  input  feature_map_t ofm_i,

  output logic        request_valid_o,
  input  logic        request_ready_i,
  output logic [31:0] request_address_o,
  output logic [31:0] request_bytes_o,
  output logic        request_port_o,
  output logic        beat_valid_o,
  input  logic        beat_ready_i,
  output logic [63:0] beat_data_o,
  input  logic        answered_i,

  output logic block_written_o,
  output logic operation_written_o
);
  // A run of adjacent pixels, which one request writes.
  typedef struct packed {
    logic [2:0] first_lane;
    logic [8:0] pixels_m1;
    logic [3:0] pixel_bytes_m1;
  } pixel_run_t;
  localparam int PixelRunBits = 16;

  box_t box;
  result_t part;
  logic [8:0] pixels_m1;
  logic has_part, last_run, can_pack, can_track, asks;

  assign box = part.box;
  assign operation_index_o = part.operation;
  assign request_valid_o = has_part && can_pack && can_track;
  assign request_port_o = ofm_i.port;
  assign asks = request_valid_o && request_ready_i;

  npu_fifo #(
    .Width(npu_kernel_pkg::ResultBits),
    .Depth(4)
  ) u_parts (
    .clk_i,
    .rst_ni,
    .in_valid_i (part_push_i),
    .in_ready_o (part_ready_o),
    .in_data_i  (part_i),
    .out_valid_o(has_part),
    .out_ready_i(asks && last_run),
    .out_data_o (part)
  );

  npu_box_runs u_runs (
    .clk_i,
    .rst_ni,
    .map_i      (ofm_i),
    .box_i      (box),
    .next_i     (asks),
    .address_o  (request_address_o),
    .bytes_o    (request_bytes_o),
    .pixels_m1_o(pixels_m1),
    .last_o     (last_run)
  );

  logic [1:0] answer_ends;
  logic unused_unanswered;
  assign {block_written_o, operation_written_o} = answered_i ? answer_ends : '0;
  npu_fifo #(
    .Width(2),
    .Depth(32)
  ) u_unanswered (
    .clk_i,
    .rst_ni,
    .in_valid_i (asks),
    .in_ready_o (can_track),
    .in_data_i  (last_run ? {part.ends_block, part.ends_operation} : 2'b00),
    .out_valid_o(unused_unanswered),
    .out_ready_i(answered_i),
    .out_data_o (answer_ends)
  );

  pixel_run_t asked_run, run;
  logic has_run, ends_run;
  assign asked_run.first_lane = request_address_o[2:0];
  assign asked_run.pixels_m1 = pixels_m1;
  assign asked_run.pixel_bytes_m1 = ofm_i.bricked ? 4'(npu_pkg::BrickChannels - 1) : 4'(box.channels_m1);

  npu_fifo #(
    .Width(PixelRunBits),
    .Depth(16)
  ) u_unpacked (
    .clk_i,
    .rst_ni,
    .in_valid_i (asks),
    .in_ready_o (can_pack),
    .in_data_i  (asked_run),
    .out_valid_o(has_run),
    .out_ready_i(ends_run),
    .out_data_o (run)
  );

  logic [127:0] pixel;
  logic has_pixel, ends_pixel;
  npu_fifo #(
    .Width(128),
    .Depth(2)
  ) u_pixels (
    .clk_i,
    .rst_ni,
    .in_valid_i (pixel_valid_i),
    .in_ready_o (pixel_ready_o),
    .in_data_i  (pixel_i),
    .out_valid_o(has_pixel),
    .out_ready_i(ends_pixel),
    .out_data_o (pixel)
  );

  // A pixel lies across up to three beats. A beat that it leaves part full is carried over to the run's next pixel.
  logic [191:0] in_lanes;
  logic [63:0] carry_q;
  logic [8:0] pixel_q;
  logic [2:0] lane_q, lane, final_lane;
  logic [1:0] beat_q, final_beat;
  logic last_beat, last_pixel, carries, moves;
  assign lane = pixel_q == '0 ? run.first_lane : lane_q;
  assign in_lanes = 192'(pixel) << {lane, 3'd0};
  assign {final_beat, final_lane} = 5'(lane) + 5'(run.pixel_bytes_m1);
  assign last_beat = beat_q == final_beat;
  assign last_pixel = pixel_q == run.pixels_m1;
  assign carries = last_beat && !last_pixel && final_lane != '1;
  assign beat_valid_o = has_run && has_pixel && !carries;
  assign beat_data_o = in_lanes[64*beat_q+:64] | carry_q;
  assign moves = has_run && has_pixel && (carries || beat_ready_i);
  assign ends_pixel = moves && last_beat;
  assign ends_run = ends_pixel && last_pixel;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      carry_q <= '0;
      beat_q <= '0;
      pixel_q <= '0;
      lane_q <= '0;
    end else if (moves) begin
      carry_q <= carries ? beat_data_o : '0;
      beat_q <= last_beat ? '0 : beat_q + 1'b1;
      if (last_beat) begin
        pixel_q <= last_pixel ? 9'd0 : pixel_q + 9'd1;
        lane_q <= final_lane + 3'd1;
      end
    end
  end
endmodule
