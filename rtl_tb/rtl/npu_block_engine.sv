// The banks, with the fill and the MAC array that work in them: from input beats and weights to finished accumulators.
module npu_block_engine (
  input logic clk_i,
  input logic rst_ni,

  output logic  queues_ready_o,
  input  logic  job_push_i,
  input  job_t  job_i,
  input  logic  fill_push_i,
  input  fill_t fill_i,
  output logic  fill_waits_o,

  input  logic        beat_valid_i,
  output logic        beat_ready_o,
  input  logic [63:0] beat_data_i,
  input  logic [ 7:0] beat_strobe_i,

  // As on npu_mac_array.
  input  logic                                weights_valid_i,
  output logic                                weights_ready_o,
  input  logic [npu_weight_pkg::BeatBits-1:0] weights_i,
  output logic                                starved_o,
  output logic                                last_weights_o,
  output logic                                spare_weights_o,

  // As on npu_banks.
  output logic         drain_full_o,
  input  logic         drain_free_i,
  input  logic         drain_valid_i,
  output logic         drain_ready_o,
  input  logic [  8:0] drain_address_i,
  output logic [127:0] drain_data_o
);
  job_t job;
  logic jobs_ready, fills_ready, job_valid, job_ready;
  assign queues_ready_o = jobs_ready && fills_ready;

  npu_fifo #(
    .Width(npu_kernel_pkg::JobBits),
    .Depth(npu_kernel_pkg::QueueDepth)
  ) u_jobs (
    .clk_i,
    .rst_ni,
    .in_valid_i (job_push_i),
    .in_ready_o (jobs_ready),
    .in_data_i  (job_i),
    .out_valid_o(job_valid),
    .out_ready_i(job_ready),
    .out_data_o (job)
  );

  logic [63:0] fill_data;
  logic [9:0] fill_address;
  logic [5:0] input_end;
  logic input_room, input_claim, input_filled, fill_valid, fill_ready;

  npu_input_fill u_fill (
    .clk_i,
    .rst_ni,
    .fill_i,
    .beat_valid_i,
    .beat_ready_o,
    .beat_data_i,
    .beat_strobe_i,
    .push_i       (fill_push_i),
    .ready_o      (fills_ready),
    .waits_o      (fill_waits_o),
    .input_end_o  (input_end),
    .room_i       (input_room),
    .claim_o      (input_claim),
    .filled_o     (input_filled),
    .write_valid_o(fill_valid),
    .write_ready_i(fill_ready),
    .address_o    (fill_address),
    .data_o       (fill_data)
  );

  logic [127:0] old_sums, new_sums;
  logic [63:0] input_data;
  logic [9:0] input_address;
  logic [8:0] sums_address;
  logic [1:0] input_full;
  logic input_free, input_read, sums_room, sums_claim, sums_filled, sums_read, sums_write;

  npu_mac_array u_array (
    .clk_i,
    .rst_ni,
    .weights_valid_i,
    .weights_ready_o,
    .weights_i,
    .starved_o,
    .last_weights_o,
    .spare_weights_o,
    .job_valid_i          (job_valid),
    .job_ready_o          (job_ready),
    .job_i                (job),
    .input_full_i         (input_full),
    .input_free_o         (input_free),
    .input_read_o         (input_read),
    .input_address_o      (input_address),
    .input_data_i         (input_data),
    .accumulator_room_i   (sums_room),
    .accumulator_claim_o  (sums_claim),
    .accumulator_filled_o (sums_filled),
    .accumulator_read_o   (sums_read),
    .accumulator_write_o  (sums_write),
    .accumulator_address_o(sums_address),
    .accumulator_data_o   (new_sums),
    .accumulator_data_i   (old_sums)
  );

  npu_banks u_banks (
    .clk_i,
    .rst_ni,
    .drain_full_o,
    .drain_free_i,
    .drain_valid_i,
    .drain_ready_o,
    .drain_address_i,
    .drain_data_o,
    .input_end_i          (input_end),
    .input_room_o         (input_room),
    .input_claim_i        (input_claim),
    .input_filled_i       (input_filled),
    .fill_valid_i         (fill_valid),
    .fill_ready_o         (fill_ready),
    .fill_address_i       (fill_address),
    .fill_data_i          (fill_data),
    .input_full_o         (input_full),
    .input_free_i         (input_free),
    .input_read_i         (input_read),
    .input_slot_i         (job.input_slot),
    .input_address_i      (input_address),
    .input_data_o         (input_data),
    .accumulator_start_i  (job.accumulator_start),
    .accumulator_room_o   (sums_room),
    .accumulator_claim_i  (sums_claim),
    .accumulator_filled_i (sums_filled),
    .accumulator_read_i   (sums_read),
    .accumulator_write_i  (sums_write),
    .accumulator_address_i(sums_address),
    .accumulator_data_i   (new_sums),
    .accumulator_data_o   (old_sums)
  );
endmodule
