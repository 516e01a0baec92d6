// Runs convolutions and depthwise convolutions, a block of the result at a time, as npusim.hw does.
//
// Holds two operations, which overlap as far as BLOCKDEP allows and finish in order. Its channels are those of npu_bus.
// Give it only operations that npu_block_check accepts.
module npu_kernel (
  input logic clk_i,
  input logic rst_ni,

  input  logic       operation_valid_i,
  output logic       operation_ready_o,
  input  operation_t operation_i,        // sampled at the handshake
  output logic       done_o,             // a pulse for each, once its last write is answered
  // Held until reset, and that operation may never be done: its weights are corrupt, or not as many as it needs.
  output logic       error_o,

  output logic        ifm_valid_o,
  input  logic        ifm_ready_i,
  output logic [31:0] ifm_address_o,
  output logic [31:0] ifm_bytes_o,
  output logic        ifm_port_o,
  input  logic        ifm_beat_valid_i,
  output logic        ifm_beat_ready_o,
  input  logic [63:0] ifm_beat_data_i,
  input  logic [ 7:0] ifm_beat_strobe_i,

  output logic        weight_valid_o,
  input  logic        weight_ready_i,
  output logic [31:0] weight_address_o,
  output logic [31:0] weight_bytes_o,
  output logic        weight_port_o,
  input  logic        weight_beat_valid_i,
  output logic        weight_beat_ready_o,
  input  logic [63:0] weight_beat_data_i,
  input  logic        weight_beat_last_i,

  output logic        scale_valid_o,
  input  logic        scale_ready_i,
  output logic [31:0] scale_address_o,
  output logic [31:0] scale_bytes_o,
  output logic        scale_port_o,
  input  logic        scale_beat_valid_i,
  output logic        scale_beat_ready_o,
  input  logic [63:0] scale_beat_data_i,
  input  logic [ 7:0] scale_beat_strobe_i,
  input  logic        scale_beat_last_i,

  output logic        ofm_valid_o,
  input  logic        ofm_ready_i,
  output logic [31:0] ofm_address_o,
  output logic [31:0] ofm_bytes_o,
  output logic        ofm_port_o,
  output logic        ofm_beat_valid_o,
  input  logic        ofm_beat_ready_i,
  output logic [63:0] ofm_beat_data_o,
  input  logic        ofm_done_i,

  input logic        table_write_i,
  input logic [ 7:0] table_address_i,  // in 64-bit words
  input logic [63:0] table_data_i
);
  logic error_q;
  assign error_o = error_q;

  // Operations take the two registers in turn, and each unit looks at the one that its work belongs to.
  // An operation rests there for a cycle before the traversal starts on it, and the rtl-core system counts that cycle.
  operation_t operation0_q, operation1_q;
  logic [1:0] held_q;  // operations that are not done
  logic [1:0] unwalked_q;  // those that have rested, and that the traversal has not finished
  logic accepted_q, newest_q, walk_index_q, output_index, write_index, accepts, walked;

  assign operation_ready_o = held_q != 2'(npu_pkg::MostOperations) && !accepted_q;
  assign accepts = operation_valid_i && operation_ready_o;

  operation_t walking, scaling;
  /* verilator lint_off UNUSEDSIGNAL */  // the units use the rest
  operation_t writing;
  feature_map_t ifm, ofm;
  /* verilator lint_on UNUSEDSIGNAL */
  span_t weight_span, scale_span;
  assign walking = walk_index_q ? operation1_q : operation0_q;
  assign scaling = output_index ? operation1_q : operation0_q;
  assign writing = write_index ? operation1_q : operation0_q;
  assign ifm = walking.ifm;
  assign ofm = walking.ofm;
  assign weight_span = walking.weights;
  assign scale_span = walking.scales;

  assign ifm_port_o = ifm.port;
  assign weight_address_o = weight_span.address;
  assign weight_bytes_o = weight_span.bytes;
  assign weight_port_o = weight_span.port;
  assign scale_address_o = scale_span.address;
  assign scale_bytes_o = scale_span.bytes;
  assign scale_port_o = scale_span.port;

  logic bad_weights;
  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      accepted_q <= '0;
      held_q <= '0;
      unwalked_q <= '0;
      walk_index_q <= '0;
      error_q <= '0;
      newest_q <= 1'b1;
    end else if (accepts || accepted_q || walked || done_o || bad_weights) begin
      accepted_q <= accepts;
      held_q <= held_q + 2'(accepts) - 2'(done_o);
      unwalked_q <= unwalked_q + 2'(accepted_q) - 2'(walked);
      newest_q <= newest_q ^ accepts;
      walk_index_q <= walk_index_q ^ walked;
      error_q <= error_q || bad_weights;
    end
  end

  always_ff @(posedge clk_i) begin
    if (accepts && newest_q) operation0_q <= operation_i;
    if (accepts && !newest_q) operation1_q <= operation_i;
  end

  job_t job;
  fill_t fill;
  box_t fetch;
  result_t block, part;
  logic [8:0] unused_pixels;
  logic engine_ready, output_ready, job_push, fill_push, block_push, fill_waits, block_written, last_run, last_place;
  logic ask_weights, weights_asked, ask_scales, scales_asked;

  npu_traversal u_traversal (
    .clk_i,
    .rst_ni,
    .operation_valid_i(unwalked_q != '0),
    .operation_ready_o(walked),
    .operation_i      (walking),
    .operation_index_i(walk_index_q),
    .queues_ready_i   (engine_ready && output_ready),
    .job_push_o       (job_push),
    .job_o            (job),
    .fill_push_o      (fill_push),
    .fill_o           (fill),
    .block_push_o     (block_push),
    .block_o          (block),
    .fill_waits_i     (fill_waits),
    .block_written_i  (block_written),
    .fetch_valid_o    (ifm_valid_o),
    .fetch_ready_i    (ifm_ready_i && last_run),
    .fetch_o          (fetch),
    .weights_valid_o  (ask_weights),
    .weights_ready_i  (weights_asked),
    .last_place_o     (last_place),
    .scales_valid_o   (ask_scales),
    .scales_ready_i   (scales_asked)
  );

  npu_box_runs u_fetch (
    .clk_i,
    .rst_ni,
    .map_i      (ifm),
    .box_i      (fetch),
    .next_i     (ifm_valid_o && ifm_ready_i),
    .address_o  (ifm_address_o),
    .bytes_o    (ifm_bytes_o),
    .pixels_m1_o(unused_pixels),
    .last_o     (last_run)
  );

  logic [npu_weight_pkg::BeatBits-1:0] weights;
  logic weights_valid, weights_ready, starved, last_weights, spare_weights;

  npu_weight_feed u_weights (
    .clk_i,
    .rst_ni,
    .ask_valid_i    (ask_weights),
    .ask_ready_o    (weights_asked),
    .ask_is_last_i  (last_place),
    .request_valid_o(weight_valid_o),
    .request_ready_i(weight_ready_i),
    .beat_valid_i   (weight_beat_valid_i),
    .beat_ready_o   (weight_beat_ready_o),
    .beat_data_i    (weight_beat_data_i),
    .beat_last_i    (weight_beat_last_i),
    .weights_valid_o(weights_valid),
    .weights_ready_i(weights_ready),
    .weights_o      (weights),
    .starved_i      (starved),
    .last_weights_i (last_weights),
    .spare_weights_i(spare_weights),
    .error_o        (bad_weights)
  );

  logic [127:0] drain_data;
  logic [8:0] drain_address;
  logic drain_full, drain_free, drain_valid, drain_ready;

  npu_block_engine u_engine (
    .clk_i,
    .rst_ni,
    .queues_ready_o (engine_ready),
    .job_push_i     (job_push),
    .job_i          (job),
    .fill_push_i    (fill_push),
    .fill_i         (fill),
    .fill_waits_o   (fill_waits),
    .beat_valid_i   (ifm_beat_valid_i),
    .beat_ready_o   (ifm_beat_ready_o),
    .beat_data_i    (ifm_beat_data_i),
    .beat_strobe_i  (ifm_beat_strobe_i),
    .weights_valid_i(weights_valid),
    .weights_ready_o(weights_ready),
    .weights_i      (weights),
    .starved_o      (starved),
    .last_weights_o (last_weights),
    .spare_weights_o(spare_weights),
    .drain_full_o   (drain_full),
    .drain_free_i   (drain_free),
    .drain_valid_i  (drain_valid),
    .drain_ready_o  (drain_ready),
    .drain_address_i(drain_address),
    .drain_data_o   (drain_data)
  );

  scale_record_t record;
  logic record_valid, record_ready;

  npu_scale_feed u_scales (
    .clk_i,
    .rst_ni,
    .ask_valid_i      (ask_scales),
    .ask_ready_o      (scales_asked),
    .ask_channels_m1_i(ofm.depth_m1),
    .request_valid_o  (scale_valid_o),
    .request_ready_i  (scale_ready_i),
    .beat_valid_i     (scale_beat_valid_i),
    .beat_ready_o     (scale_beat_ready_o),
    .beat_data_i      (scale_beat_data_i),
    .beat_strobe_i    (scale_beat_strobe_i),
    .beat_last_i      (scale_beat_last_i),
    .record_valid_o   (record_valid),
    .record_ready_i   (record_ready),
    .record_o         (record)
  );

  logic [127:0] pixel;
  logic part_push, part_ready, pixel_valid, pixel_ready;

  npu_output_unit u_output (
    .clk_i,
    .rst_ni,
    .table_write_i,
    .table_address_i,
    .table_data_i,
    .push_i           (block_push),
    .ready_o          (output_ready),
    .block_i          (block),
    .operation_index_o(output_index),
    .operation_i      (scaling),
    .full_i           (drain_full),
    .free_o           (drain_free),
    .read_valid_o     (drain_valid),
    .read_ready_i     (drain_ready),
    .address_o        (drain_address),
    .data_i           (drain_data),
    .record_valid_i   (record_valid),
    .record_ready_o   (record_ready),
    .record_i         (record),
    .part_push_o      (part_push),
    .part_ready_i     (part_ready),
    .part_o           (part),
    .pixel_valid_o    (pixel_valid),
    .pixel_ready_i    (pixel_ready),
    .pixel_o          (pixel)
  );

  npu_write_back u_write_back (
    .clk_i,
    .rst_ni,
    .part_push_i        (part_push),
    .part_ready_o       (part_ready),
    .part_i             (part),
    .pixel_valid_i      (pixel_valid),
    .pixel_ready_o      (pixel_ready),
    .pixel_i            (pixel),
    .operation_index_o  (write_index),
    .ofm_i              (writing.ofm),
    .request_valid_o    (ofm_valid_o),
    .request_ready_i    (ofm_ready_i),
    .request_address_o  (ofm_address_o),
    .request_bytes_o    (ofm_bytes_o),
    .request_port_o     (ofm_port_o),
    .beat_valid_o       (ofm_beat_valid_o),
    .beat_ready_i       (ofm_beat_ready_i),
    .beat_data_o        (ofm_beat_data_o),
    .answered_i         (ofm_done_i),
    .block_written_o    (block_written),
    .operation_written_o(done_o)
  );
endmodule
