// A compressed weight stream to signed 9-bit weights in stream order, eight a cycle.
//
// Pulse `start_i`, at any time, and from the next cycle give the stream's words, marking the last. Streams may be
// joined end to end under one start, such as every pass of an operation: that hides the ten cycles to the first beat.
// Each beat is full but perhaps the final one. `done_o` pulses once the last word is in and the final beat is out.
//
// A stream that is cut short or corrupt is still read to its last word, and ends with `done_o` and `error_o`.
// The decoder does not know how many weights the operation needs: its user must notice too few or too many.
module npu_weight_decoder #(
  // A run of zeros whose quotient reaches 2 ** (RunBits - 4) is an error.
  parameter int RunBits = npu_weight_pkg::RunBits
) (
  input logic clk_i,
  input logic rst_ni,

  input  logic start_i,
  output logic done_o,
  output logic error_o,  // until the next start

  input  logic        stream_valid_i,
  output logic        stream_ready_o,
  input  logic [63:0] stream_data_i,
  input  logic        stream_last_i,

  output logic                                weights_valid_o,
  input  logic                                weights_ready_i,
  output logic [npu_weight_pkg::BeatBits-1:0] weights_o,
  output logic [                         3:0] weights_count_o
);
  logic [npu_weight_pkg::WindowBits-1:0] window;
  logic [8:0] held;
  logic [7:0] take;
  logic [5:0] weight_room, run_room, weight_level, run_level;
  logic [3:0] weight_push, run_push, taken;
  logic [npu_weight_pkg::Slots*npu_weight_pkg::SymbolBits-1:0] parsed_weights;
  logic [npu_weight_pkg::Slots*RunBits-1:0] parsed_runs;
  logic [npu_weight_pkg::BeatWeights*npu_weight_pkg::SymbolBits-1:0] queued_weights;
  logic [npu_weight_pkg::BeatWeights*RunBits-1:0] queued_runs;
  logic window_valid, ended, stopped, empty, beat_valid, busy_q, clear;

  assign done_o = busy_q && stopped && ended && empty;
  assign clear = start_i || !busy_q;
  assign weights_valid_o = busy_q && beat_valid;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) busy_q <= 1'b0;
    else busy_q <= start_i || (busy_q && !done_o);
  end

  npu_bit_window u_window (
    .clk_i,
    .rst_ni,
    .start_i,
    .stream_valid_i,
    .stream_ready_o,
    .stream_data_i,
    .stream_last_i,
    .valid_o  (window_valid),
    .window_o (window),
    .held_o   (held),
    .ended_o  (ended),
    .take_i   (take),
    .discard_i(stopped)
  );

  npu_weight_parser #(
    .RunBits(RunBits)
  ) u_parser (
    .clk_i,
    .rst_ni,
    .start_i,
    .stopped_o     (stopped),
    .error_o,
    .window_valid_i(window_valid),
    .window_i      (window),
    .held_i        (held),
    .take_o        (take),
    .weight_room_i (weight_room),
    .weight_push_o (weight_push),
    .weights_o     (parsed_weights),
    .run_room_i    (run_room),
    .run_push_o    (run_push),
    .runs_o        (parsed_runs)
  );

  npu_symbol_queue #(
    .Width(npu_weight_pkg::SymbolBits)
  ) u_weights (
    .clk_i,
    .clear_i(clear),
    .push_i (weight_push),
    .data_i (parsed_weights),
    .room_o (weight_room),
    .pop_i  (taken),
    .data_o (queued_weights),
    .level_o(weight_level)
  );

  npu_symbol_queue #(
    .Width(RunBits)
  ) u_runs (
    .clk_i,
    .clear_i(clear),
    .push_i (run_push),
    .data_i (parsed_runs),
    .room_o (run_room),
    .pop_i  (taken),
    .data_o (queued_runs),
    .level_o(run_level)
  );

  npu_zero_runs #(
    .RunBits(RunBits)
  ) u_zero_runs (
    .clk_i,
    .clear_i  (clear),
    .pairs_i  (weight_level < run_level ? weight_level : run_level),
    .weights_i(queued_weights),
    .runs_i   (queued_runs),
    .taken_o  (taken),
    .flush_i  (stopped),
    .empty_o  (empty),
    .valid_o  (beat_valid),
    .ready_i  (weights_ready_i),
    .beat_o   (weights_o),
    .count_o  (weights_count_o)
  );
endmodule
