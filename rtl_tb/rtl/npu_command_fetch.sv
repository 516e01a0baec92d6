// Reads the command stream and joins its words into commands, a word a cycle.
// While enable_i is low it rewinds, and throws away what it had asked for.
module npu_command_fetch (
  input logic clk_i,
  input logic rst_ni,

  input logic        enable_i,
  input logic [31:0] base_i,    // QBASE and QSIZE, both multiples of 4
  input logic [31:0] bytes_i,

  output logic        request_valid_o,
  input  logic        request_ready_i,
  output logic [31:0] request_address_o,
  output logic [31:0] request_bytes_o,
  input  logic        beat_valid_i,
  output logic        beat_ready_o,
  input  logic [63:0] beat_data_i,
  input  logic [ 1:0] beat_words_i,       // which halves of the beat belong to the stream
  input  logic        beat_last_i,

  output logic        command_valid_o,
  input  logic        command_ready_i,
  output logic [15:0] code_o,
  output logic [15:0] parameter_o,
  output logic [31:0] payload_o,
  output logic        exhausted_o,      // no command follows
  output logic        cut_short_o       // and the last one lacks its payload
);
  localparam logic [31:0] RequestBytes = 32'd64;
  localparam logic [2:0] MostRequests = 3'd4;

  logic live_q;  // enabled, and rid of all that an earlier run asked for

  // The requests.
  logic [31:0] asked_q, unasked;  // in bytes
  logic [2:0] owed_q;  // requests whose last beat has not come
  assign unasked = bytes_i - asked_q;
  assign request_valid_o = live_q && unasked != '0 && owed_q != MostRequests;
  assign request_address_o = base_i + asked_q;
  assign request_bytes_o = unasked < RequestBytes ? unasked : RequestBytes;

  // The words. A header is the first word of a command that has a payload.
  logic [31:0] header_q, word;
  logic upper_q, has_header_q, upper, word_valid, word_ready, is_header;
  assign upper = upper_q || !beat_words_i[0];
  assign word = upper ? beat_data_i[63:32] : beat_data_i[31:0];
  assign word_valid = live_q && beat_valid_i;
  assign is_header = !has_header_q && (word[15:0] & npu_isa_pkg::HasPayload) != '0;
  assign word_ready = is_header || command_ready_i;
  assign beat_ready_o = !live_q || (word_valid && word_ready && (upper || !beat_words_i[1]));

  assign command_valid_o = word_valid && !is_header;
  assign {parameter_o, code_o} = has_header_q ? header_q : word;
  assign payload_o = word;
  assign exhausted_o = live_q && unasked == '0 && owed_q == '0;
  assign cut_short_o = exhausted_o && has_header_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      live_q <= 1'b0;
      owed_q <= '0;
      asked_q <= '0;
      upper_q <= 1'b0;
      has_header_q <= 1'b0;
      header_q <= '0;
    end else begin
      live_q <= enable_i && (live_q || owed_q == '0);
      owed_q <= owed_q + 3'(request_valid_o && request_ready_i) - 3'(beat_valid_i && beat_ready_o && beat_last_i);
      if (!live_q) begin
        asked_q <= '0;
        upper_q <= 1'b0;
        has_header_q <= 1'b0;
      end else begin
        if (request_valid_o && request_ready_i) asked_q <= asked_q + request_bytes_o;
        if (word_valid && word_ready) begin
          upper_q <= !beat_ready_o;
          has_header_q <= is_header;
          header_q <= word;
        end
      end
    end
  end
endmodule
