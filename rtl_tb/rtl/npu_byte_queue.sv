// Closes the gaps between the strobed bytes of beats, and gives them out in pieces of any size.
module npu_byte_queue #(
  parameter integer Bytes = 8  // in the largest piece: up to 16
) (
  input  logic               clk_i,
  input  logic               rst_ni,

  input  logic               beat_valid_i,
  output logic               beat_ready_o,
  input  logic [63:0]        beat_data_i,
  input  logic [7:0]         beat_strobe_i,  // one run of ones

  output logic [4:0]         count_o,
  output logic [8*Bytes-1:0] data_o,
  input  logic [4:0]         take_i          // no more than the count
);
  logic [191:0] data_q;
  logic [4:0] kept;
  logic push;

  assign beat_ready_o = count_o <= 5'd16;
  assign data_o       = data_q[8*Bytes-1:0];
  assign kept         = count_o - take_i;
  assign push         = beat_valid_i && beat_ready_o;

  function automatic logic [3:0] ones(input logic [7:0] bits);
    ones = 4'(bits[0]) + 4'(bits[1]) + 4'(bits[2]) + 4'(bits[3])
           + 4'(bits[4]) + 4'(bits[5]) + 4'(bits[6]) + 4'(bits[7]);
  endfunction

  logic [3:0] arriving, skipped;
  assign arriving = ones(beat_strobe_i);
  assign skipped  = ones(~beat_strobe_i & (beat_strobe_i - 8'd1));

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {data_q, count_o} <= '0;
    end else if (push) begin
      data_q  <= data_q >> {take_i, 3'd0}
                 | {128'd0, beat_data_i >> {skipped, 3'd0} & ~({64{1'b1}} << {arriving, 3'd0})} << {kept, 3'd0};
      count_o <= kept + 5'(arriving);
    end else if (take_i != '0) begin
      data_q  <= data_q >> {take_i, 3'd0};
      count_o <= kept;
    end
  end
endmodule
