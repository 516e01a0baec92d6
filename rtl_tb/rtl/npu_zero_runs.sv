// Lays weights, each with the run of zeros that follows it, into beats of eight.
module npu_zero_runs #(
    parameter int RunBits = 24
) (
    input logic clk_i,
    input logic clear_i,

    input  logic [          5:0] pairs_i,    // that are on offer, of which the first eight are shown
    input  logic [     8*10-1:0] weights_i,  // each under a bit that is clear where a run has no weight before it
    input  logic [8*RunBits-1:0] runs_i,
    output logic [          3:0] taken_o,
    input  logic                 flush_i,    // no more pairs will come
    output logic                 empty_o,

    output logic        valid_o,
    input  logic        ready_i,
    output logic [71:0] beat_o,
    output logic [ 3:0] count_o
);
  localparam int PlaceBits = RunBits + 1;
  localparam logic [PlaceBits-1:0] Lanes = 8;

  logic [PlaceBits-1:0] place_d, place_q;  // of the next weight, from the start of the beat that is being filled
  logic [71:0] beat_d;
  logic [3:0] fitting;
  logic advance;

  assign advance = ready_i || !valid_o;
  assign taken_o = advance ? fitting : '0;
  assign empty_o = pairs_i == '0 && place_q == '0 && !valid_o;

  always_comb begin
    beat_d  = valid_o ? '0 : beat_o;
    place_d = place_q;
    fitting = '0;
    for (int pair = 0; pair < 8; pair++) begin
      if (6'(pair) < pairs_i && place_d < Lanes) begin
        beat_d = beat_d | 72'(weights_i[10*pair+:9]) << 9 * place_d[2:0];
        place_d = place_d + PlaceBits'(weights_i[10*pair+9]) + PlaceBits'(runs_i[RunBits*pair+:RunBits]);
        fitting = 4'(pair + 1);
      end
    end
  end

  always_ff @(posedge clk_i) begin
    if (clear_i) begin
      {valid_o, beat_o, count_o, place_q} <= '0;
    end else if (advance) begin
      beat_o <= beat_d;
      if (place_d >= Lanes) {valid_o, count_o, place_q} <= {1'b1, Lanes[3:0], place_d - Lanes};
      else if (flush_i && pairs_i == '0) {valid_o, count_o, place_q} <= {place_q != '0, place_q[3:0], PlaceBits'(0)};
      else {valid_o, place_q} <= {1'b0, place_d};
    end
  end
endmodule
