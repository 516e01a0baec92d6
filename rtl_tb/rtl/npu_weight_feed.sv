// Runs the weight decoder once for each operation, over all of its passes through the stream, and checks that it
// gives as many weights as the MAC array takes.
module npu_weight_feed (
  input logic clk_i,
  input logic rst_ni,

  // Each request of the weight channel passes through.
  input  logic ask_valid_i,
  output logic ask_ready_o,
  input  logic ask_is_last_i,    // of its operation
  output logic request_valid_o,
  input  logic request_ready_i,

  input  logic        beat_valid_i,
  output logic        beat_ready_o,
  input  logic [63:0] beat_data_i,
  input  logic        beat_last_i,

  // To npu_mac_array.
  output logic                                weights_valid_o,
  input  logic                                weights_ready_i,
  output logic [npu_weight_pkg::BeatBits-1:0] weights_o,
  input  logic                                starved_i,
  input  logic                                last_weights_i,
  input  logic                                spare_weights_i,

  output logic error_o
);
  logic can_track, requested, is_last_request, ends_request;
  assign request_valid_o = ask_valid_i && can_track;
  assign ask_ready_o = request_ready_i && can_track;
  assign ends_request = beat_valid_i && beat_ready_o && beat_last_i;

  npu_fifo #(
    .Width(1),
    .Depth(npu_kernel_pkg::QueueDepth)
  ) u_requests (
    .clk_i,
    .rst_ni,
    .in_valid_i (ask_valid_i && request_ready_i),
    .in_ready_o (can_track),
    .in_data_i  (ask_is_last_i),
    .out_valid_o(requested),
    .out_ready_i(ends_request),
    .out_data_o (is_last_request)
  );

  logic reading_q, decoding_q, needed_q, starts, stream_ready, done, corrupt;
  logic [3:0] count;
  assign starts = requested && !decoding_q && !needed_q;
  assign beat_ready_o = reading_q && stream_ready;

  npu_weight_decoder u_decoder (
    .clk_i,
    .rst_ni,
    .start_i        (starts),
    .done_o         (done),
    .error_o        (corrupt),
    .stream_valid_i (reading_q && beat_valid_i),
    .stream_ready_o (stream_ready),
    .stream_data_i  (beat_data_i),
    .stream_last_i  (beat_last_i && is_last_request),
    .weights_valid_o,
    .weights_ready_i,
    .weights_o,
    .weights_count_o(count)
  );

  logic too_few, too_many;
  assign too_few = needed_q && !decoding_q && starved_i;
  assign too_many = spare_weights_i || (weights_valid_o && (!needed_q || last_weights_i));
  assign error_o = corrupt || too_few || too_many || (weights_valid_o && count != 4'(npu_weight_pkg::BeatWeights));

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      reading_q <= '0;
      decoding_q <= '0;
      needed_q <= '0;
    end else if (starts) begin
      reading_q <= '1;
      decoding_q <= '1;
      needed_q <= '1;
    end else begin
      if (ends_request && is_last_request) reading_q <= 1'b0;
      if (done) decoding_q <= 1'b0;
      if (last_weights_i) needed_q <= 1'b0;
    end
  end
endmodule
