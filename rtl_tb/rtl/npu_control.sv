// Central control: turns the command stream into operations and transfers.
module npu_control (
  input logic clk_i,
  input logic rst_ni,

  // To and from npu_host_registers.
  input  logic                           running_i,
  input  logic                           halt_i,
  input  logic [                   31:0] stream_base_i,
  input  logic [                   31:0] stream_bytes_i,
  input  logic [npu_pkg::Regions*32-1:0] region_bases_i,
  input  logic [   npu_pkg::Regions-1:0] region_ports_i,
  output logic                           stopped_o,
  output logic                           end_of_stream_o,
  output logic                           parse_error_o,
  output logic                           write_abort_o,
  output logic                           irq_o,
  output logic [                   15:0] irq_mask_o,
  output logic [                   31:0] offset_o,

  // The command channel of npu_bus.
  output logic        request_valid_o,
  input  logic        request_ready_i,
  output logic [31:0] request_address_o,
  output logic [31:0] request_bytes_o,
  input  logic        beat_valid_i,
  output logic        beat_ready_o,
  input  logic [63:0] beat_data_i,
  input  logic [ 1:0] beat_words_i,
  input  logic        beat_last_i,

  // The operation is always the one that the registers describe, and npu_block_check says whether it fits.
  output logic       operation_valid_o,
  input  logic       operation_ready_i,
  output operation_t operation_o,
  input  logic       fits_i,
  input  logic       operation_done_i,
  output logic       transfer_valid_o,
  input  logic       transfer_ready_i,
  output transfer_t  transfer_o,
  input  logic       transfer_done_i
);
  logic [31:0] payload;
  logic [15:0] code, command_parameter;
  logic command_valid, command_ready, exhausted, cut_short, supported, writes_ext;

  npu_command_fetch u_fetch (
    .clk_i,
    .rst_ni,
    .request_valid_o,
    .request_ready_i,
    .request_address_o,
    .request_bytes_o,
    .beat_valid_i,
    .beat_ready_o,
    .beat_data_i,
    .beat_words_i,
    .beat_last_i,
    .enable_i       (running_i && !stopped_o),
    .base_i         (stream_base_i),
    .bytes_i        (stream_bytes_i),
    .command_valid_o(command_valid),
    .command_ready_i(command_ready),
    .code_o         (code),
    .parameter_o    (command_parameter),
    .payload_o      (payload),
    .exhausted_o    (exhausted),
    .cut_short_o    (cut_short)
  );

  npu_command_decoder u_decoder (
    .clk_i,
    .rst_ni,
    .region_bases_i,
    .region_ports_i,
    .transfer_o,
    .execute_i   (command_ready),
    .code_i      (code),
    .parameter_i (command_parameter),
    .payload_i   (payload),
    .supported_o (supported),
    .writes_ext_o(writes_ext),
    .operation_o
  );

  npu_sequencer u_sequencer (
    .clk_i,
    .rst_ni,
    .running_i,
    .halt_i,
    .fits_i,
    .stopped_o,
    .end_of_stream_o,
    .parse_error_o,
    .write_abort_o,
    .irq_o,
    .irq_mask_o,
    .offset_o,
    .operation_valid_o,
    .operation_ready_i,
    .operation_done_i,
    .transfer_valid_o,
    .transfer_ready_i,
    .transfer_done_i,
    .command_valid_i(command_valid),
    .command_ready_o(command_ready),
    .code_i         (code),
    .parameter_i    (command_parameter),
    .exhausted_i    (exhausted),
    .cut_short_i    (cut_short),
    .supported_i    (supported),
    .writes_ext_i   (writes_ext)
  );
endmodule
