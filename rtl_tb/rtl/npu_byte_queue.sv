// Closes the gaps between the strobed bytes of beats, and gives them out in pieces of any size.
module npu_byte_queue #(
  parameter int Bytes = 8  // in the largest piece: up to 16
) (
  input logic clk_i,
  input logic rst_ni,

  input  logic        beat_valid_i,
  output logic        beat_ready_o,
  input  logic [63:0] beat_data_i,
  input  logic [ 7:0] beat_strobe_i, // one run of ones

  output logic [        4:0] count_o,
  output logic [8*Bytes-1:0] data_o,
  input  logic [        4:0] take_i    // no more than the count
);
  localparam int Capacity = 24;  // in bytes: the largest piece, and a beat

  logic [4:0] count_q;
  assign count_o = count_q;

  logic [8*Capacity-1:0] data_q;
  logic [4:0] kept;
  logic push;

  assign beat_ready_o = count_q <= 5'(Capacity - 8);
  assign data_o = data_q[8*Bytes-1:0];
  assign kept = count_q - take_i;
  assign push = beat_valid_i && beat_ready_o;

  function automatic logic [3:0] ones(input logic [7:0] bits);
    ones = 4'(bits[0]) + 4'(bits[1]) + 4'(bits[2]) + 4'(bits[3]) + 4'(bits[4]) + 4'(bits[5]) + 4'(bits[6]) +
        4'(bits[7]);
  endfunction

  logic [3:0] arriving, skipped;
  assign arriving = ones(beat_strobe_i);
  assign skipped = ones(~beat_strobe_i & (beat_strobe_i - 8'd1));  // the zeros below the lowest one

  // A beat's strobed bytes, moved down to lane 0.
  function automatic logic [63:0] strobed(input logic [63:0] beat, input logic [3:0] first, input logic [3:0] count);
    strobed = (beat >> (8 * first)) & ~({64{1'b1}} << (8 * count));
  endfunction

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      data_q <= '0;
      count_q <= '0;
    end else if (push) begin
      data_q <= (data_q >> (8 * take_i)) | ((8 * Capacity)'(strobed(beat_data_i, skipped, arriving)) << (8 * kept));
      count_q <= kept + 5'(arriving);
    end else if (take_i != '0) begin
      data_q <= data_q >> (8 * take_i);
      count_q <= kept;
    end
  end
endmodule
