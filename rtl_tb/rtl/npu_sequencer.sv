// Executes commands in order. It holds one back while its unit's queue is full, or until its wait is over.
// Two operations and one transfer may be in flight: Vela leaves out waits for anything older.
// However a run ends, what is in flight finishes first.
module npu_sequencer (
  input logic clk_i,
  input logic rst_ni,

  input  logic        running_i,
  input  logic        halt_i,           // ends the run before the next command
  output logic        stopped_o,        // a pulse, with which the next three say why
  output logic        end_of_stream_o,
  output logic        parse_error_o,
  output logic        write_abort_o,
  output logic        irq_o,            // a pulse for OP_IRQ and OP_STOP
  output logic [15:0] irq_mask_o,
  output logic [31:0] offset_o,         // of the command in execution

  input  logic        command_valid_i,
  output logic        command_ready_o,
  input  logic [15:0] code_i,
  input  logic [15:0] parameter_i,
  input  logic        exhausted_i,
  input  logic        cut_short_i,

  input logic supported_i,
  input logic fits_i,
  input logic writes_ext_i,

  // The units take their work straight from npu_command_decoder, at these handshakes.
  output logic operation_valid_o,
  input  logic operation_ready_i,
  input  logic operation_done_i,
  output logic transfer_valid_o,
  input  logic transfer_ready_i,
  input  logic transfer_done_i
);
  logic [31:0] offset_q;
  assign offset_o = offset_q;

  logic [1:0] operations_q;  // in flight
  logic transfers_q, was_running_q;

  logic is_operation, is_transfer, is_stop, has_payload;
  assign is_operation = code_i == npu_isa_pkg::OpConv || code_i == npu_isa_pkg::OpDepthwise;
  assign is_transfer = code_i == npu_isa_pkg::OpDmaStart;
  assign is_stop = code_i == npu_isa_pkg::OpStop;
  assign has_payload = (code_i & npu_isa_pkg::HasPayload) != '0;

  logic active, drained, offered, runnable, legal;
  assign active = running_i && was_running_q;
  assign drained = operations_q == '0 && !transfers_q;
  assign offered = active && !halt_i && command_valid_i;
  assign runnable = supported_i && (fits_i || !is_operation);
  assign legal = offered && runnable && !writes_ext_i;

  logic issues_operation, issues_transfer;
  assign operation_valid_o = legal && is_operation && operations_q != 2'(npu_pkg::MostOperations);
  assign transfer_valid_o = legal && is_transfer && !transfers_q;
  assign issues_operation = operation_valid_o && operation_ready_i;
  assign issues_transfer = transfer_valid_o && transfer_ready_i;

  logic waits_for_kernel, waits_for_dma, waits;
  assign waits_for_kernel = code_i == npu_isa_pkg::OpKernelWait && operations_q > parameter_i[1:0];
  assign waits_for_dma = code_i == npu_isa_pkg::OpDmaWait && transfers_q > parameter_i[0];
  assign waits = waits_for_kernel || waits_for_dma || (is_stop && !drained) || (is_operation && !issues_operation) ||
      (is_transfer && !issues_transfer);
  assign command_ready_o = legal && !waits;

  assign irq_o = command_ready_o && (is_stop || code_i == npu_isa_pkg::OpIrq);
  assign irq_mask_o = parameter_i;
  assign end_of_stream_o = legal && is_stop;
  assign parse_error_o = (offered && !runnable) || (cut_short_i && !halt_i);
  assign write_abort_o = offered && runnable && writes_ext_i;
  assign stopped_o = active && drained && (halt_i || exhausted_i || end_of_stream_o || parse_error_o || write_abort_o);

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      was_running_q <= 1'b0;
      operations_q <= '0;
      transfers_q <= 1'b0;
      offset_q <= '0;
    end else begin
      was_running_q <= running_i;
      operations_q <= operations_q + 2'(issues_operation) - 2'(operation_done_i);
      transfers_q <= (transfers_q || issues_transfer) && !transfer_done_i;
      if (running_i && !was_running_q) offset_q <= '0;
      else if (command_ready_o) offset_q <= offset_q + (has_payload ? 32'd8 : 32'd4);
    end
  end
endmodule
