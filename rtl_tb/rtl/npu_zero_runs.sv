// Lays weights, each with the run of zeros that follows it, into beats of eight.
module npu_zero_runs #(
  parameter int RunBits = npu_weight_pkg::RunBits
) (
  input logic clk_i,
  input logic clear_i,

  input logic [5:0] pairs_i,  // that are on offer, of which the first eight are shown
  input logic [npu_weight_pkg::BeatWeights*npu_weight_pkg::SymbolBits-1:0] weights_i,
  input logic [npu_weight_pkg::BeatWeights*RunBits-1:0] runs_i,
  output logic [3:0] taken_o,
  input logic flush_i,  // no more pairs will come
  output logic empty_o,

  output logic                                valid_o,
  input  logic                                ready_i,
  output logic [npu_weight_pkg::BeatBits-1:0] beat_o,
  output logic [                         3:0] count_o
);
  localparam int WeightBits = npu_weight_pkg::WeightBits;
  localparam int SymbolBits = npu_weight_pkg::SymbolBits;
  localparam int BeatBits = npu_weight_pkg::BeatBits;
  localparam int PlaceBits = RunBits + 1;
  localparam logic [PlaceBits-1:0] Lanes = PlaceBits'(npu_weight_pkg::BeatWeights);

  logic valid_q;
  logic [npu_weight_pkg::BeatBits-1:0] beat_q;
  logic [3:0] count_q;
  assign valid_o = valid_q;
  assign beat_o = beat_q;
  assign count_o = count_q;

  logic [PlaceBits-1:0] place_d, place_q;  // of the next weight, from the start of the beat that is being filled
  logic [BeatBits-1:0] beat_d;
  logic [3:0] fitting;
  logic [WeightBits-1:0] weight;
  logic has_weight, advance;

  assign advance = ready_i || !valid_q;
  assign taken_o = advance ? fitting : '0;
  assign empty_o = pairs_i == '0 && place_q == '0 && !valid_q;

  always_comb begin
    beat_d = valid_q ? '0 : beat_q;
    place_d = place_q;
    fitting = '0;
    weight = '0;
    has_weight = 1'b0;
    for (int pair = 0; pair < npu_weight_pkg::BeatWeights; pair++) begin
      if (6'(pair) < pairs_i && place_d < Lanes) begin
        {has_weight, weight} = weights_i[SymbolBits*pair+:SymbolBits];
        beat_d = beat_d | (BeatBits'(weight) << (WeightBits * 3'(place_d)));
        place_d = place_d + PlaceBits'(has_weight) + PlaceBits'(runs_i[RunBits*pair+:RunBits]);
        fitting = 4'(pair + 1);
      end
    end
  end

  always_ff @(posedge clk_i) begin
    if (clear_i) begin
      valid_q <= '0;
      beat_q <= '0;
      count_q <= '0;
      place_q <= '0;
    end else if (advance) begin
      beat_q <= beat_d;
      if (place_d >= Lanes) begin
        valid_q <= 1'b1;
        count_q <= 4'(Lanes);
        place_q <= place_d - Lanes;
      end else if (flush_i && pairs_i == '0) begin
        valid_q <= place_q != '0;
        count_q <= 4'(place_q);
        place_q <= '0;
      end else begin
        valid_q <= 1'b0;
        place_q <= place_d;
      end
    end
  end
endmodule
