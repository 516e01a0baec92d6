// Cuts the scale stream into its records, one for each channel, and holds the next brick's ready.
module npu_scale_feed (
  input logic clk_i,
  input logic rst_ni,

  // Each request of the scale channel passes through.
  input  logic        ask_valid_i,
  output logic        ask_ready_o,
  input  logic [15:0] ask_channels_m1_i,
  output logic        request_valid_o,
  input  logic        request_ready_i,

  input  logic        beat_valid_i,
  output logic        beat_ready_o,
  input  logic [63:0] beat_data_i,
  input  logic [ 7:0] beat_strobe_i,
  input  logic        beat_last_i,

  output logic          record_valid_o,
  input  logic          record_ready_i,
  output scale_record_t record_o
);
  localparam logic [4:0] RecordBytes = 5'(npu_pkg::ScaleRecordBytes);

  logic [15:0] channels_m1, channel_q;
  logic [4:0] available;
  logic can_track, unused_requested, has_all_q, has_last_beat_q, finishes, bytes_ready, has_record, has_room, cuts;
  /* verilator lint_off UNUSEDSIGNAL */  // a record's top two bits mean nothing
  logic [8*npu_pkg::ScaleRecordBytes-1:0] record;
  /* verilator lint_on UNUSEDSIGNAL */

  assign request_valid_o = ask_valid_i && can_track;
  assign ask_ready_o = request_ready_i && can_track;
  assign beat_ready_o = bytes_ready && !has_last_beat_q;
  assign has_record = !has_all_q && available >= RecordBytes;
  assign cuts = has_record && has_room;
  assign finishes = has_all_q && has_last_beat_q;

  npu_fifo #(
    .Width(16),
    .Depth(npu_kernel_pkg::QueueDepth)
  ) u_requests (
    .clk_i,
    .rst_ni,
    .in_valid_i (ask_valid_i && request_ready_i),
    .in_ready_o (can_track),
    .in_data_i  (ask_channels_m1_i),
    .out_valid_o(unused_requested),
    .out_ready_i(finishes),
    .out_data_o (channels_m1)
  );

  // What follows the last record is padding.
  logic [4:0] cut, taken;
  assign cut = cuts ? RecordBytes : '0;
  assign taken = has_all_q ? available : cut;

  npu_byte_queue #(
    .Bytes(npu_pkg::ScaleRecordBytes)
  ) u_bytes (
    .clk_i,
    .rst_ni,
    .beat_valid_i(beat_valid_i && !has_last_beat_q),
    .beat_ready_o(bytes_ready),
    .beat_data_i,
    .beat_strobe_i,
    .count_o     (available),
    .data_o      (record),
    .take_i      (taken)
  );

  npu_fifo #(
    .Width(npu_kernel_pkg::ScaleRecordBits),
    .Depth(npu_pkg::BrickChannels)
  ) u_records (
    .clk_i,
    .rst_ni,
    .in_valid_i (has_record),
    .in_ready_o (has_room),
    .in_data_i  (record[npu_kernel_pkg::ScaleRecordBits-1:0]),
    .out_valid_o(record_valid_o),
    .out_ready_i(record_ready_i),
    .out_data_o (record_o)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      channel_q <= '0;
      has_all_q <= '0;
      has_last_beat_q <= '0;
    end else if (finishes) begin
      channel_q <= '0;
      has_all_q <= '0;
      has_last_beat_q <= '0;
    end else begin
      if (cuts) begin
        channel_q <= channel_q + 16'd1;
        has_all_q <= channel_q == channels_m1;
      end
      if (beat_valid_i && beat_ready_o && beat_last_i) has_last_beat_q <= 1'b1;
    end
  end
endmodule
