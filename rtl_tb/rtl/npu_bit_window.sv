// The next 128 bits of a stream of words, from which any number may be taken each cycle. Zeros follow the last word.
module npu_bit_window (
  input logic clk_i,
  input logic rst_ni,
  input logic start_i,

  input  logic        stream_valid_i,
  output logic        stream_ready_o,
  input  logic [63:0] stream_data_i,
  input  logic        stream_last_i,

  output logic                                  valid_o,   // the window is full, or the stream has no more
  output logic [npu_weight_pkg::WindowBits-1:0] window_o,
  output logic [                           8:0] held_o,    // bits of the stream from the window's start
  output logic                                  ended_o,   // the last word is in
  input  logic [                           7:0] take_i,    // at most `held_o`
  input  logic                                  discard_i  // read on to the last word, and keep nothing
);
  localparam int Words = 4;

  logic ended_q;
  assign ended_o = ended_q;

  logic [64*Words-1:0] words_q;
  logic [2:0] count_q;
  logic [5:0] offset_q;
  logic [5:0] offset_d;
  logic [1:0] used_words;
  logic push;

  assign stream_ready_o = !ended_q && count_q != 3'(Words);
  assign push = stream_valid_i && stream_ready_o;
  assign held_o = 9'd64 * 9'(count_q) - 9'(offset_q);
  assign valid_o = ended_q || held_o >= 9'(npu_weight_pkg::WindowBits);
  assign window_o = words_q[8'(offset_q)+:npu_weight_pkg::WindowBits];
  assign {used_words, offset_d} = 8'(offset_q) + take_i;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) ended_q <= 1'b1;
    else if (start_i) ended_q <= 1'b0;
    else if (push) ended_q <= stream_last_i;
  end

  always_ff @(posedge clk_i) begin
    if (start_i || discard_i) begin
      words_q <= '0;
      count_q <= '0;
      offset_q <= '0;
    end else if (push || take_i != '0) begin
      words_q <= (push ? words_q | ((64 * Words)'(stream_data_i) << (64 * count_q[1:0])) : words_q) >>
          (64 * used_words);
      count_q <= count_q + 3'(push) - 3'(used_words);
      offset_q <= offset_d;
    end
  end
endmodule
