// A queue of 32 symbols that takes up to twelve a cycle and gives up to eight. The oldest is in the lowest bits.
module npu_symbol_queue #(
  parameter int Width = 1
) (
  input logic clk_i,
  input logic clear_i,

  input  logic [                            3:0] push_i,  // at most `room_o`
  input  logic [npu_weight_pkg::Slots*Width-1:0] data_i,  // zero above those pushed
  output logic [                            5:0] room_o,

  input  logic [                                  3:0] pop_i,   // at most `level_o`
  output logic [npu_weight_pkg::BeatWeights*Width-1:0] data_o,
  output logic [                                  5:0] level_o
);
  localparam int Depth = 32;
  localparam int Bits = Depth * Width;

  logic [5:0] level_q;
  assign level_o = level_q;

  logic [Bits-1:0] symbols_q;

  // Barrel shifters that move whole symbols.
  function automatic logic [Bits-1:0] raised(input logic [Bits-1:0] symbols, input logic [4:0] places);
    raised = symbols;
    for (int stage = 0; stage < 5; stage++) if (places[stage]) raised = raised << (Width << stage);
  endfunction

  function automatic logic [Bits-1:0] lowered(input logic [Bits-1:0] symbols, input logic [3:0] places);
    lowered = symbols;
    for (int stage = 0; stage < 4; stage++) if (places[stage]) lowered = lowered >> (Width << stage);
  endfunction

  assign room_o = 6'(Depth) - level_q;
  assign data_o = symbols_q[npu_weight_pkg::BeatWeights*Width-1:0];

  always_ff @(posedge clk_i) begin
    if (clear_i) begin
      symbols_q <= '0;
      level_q <= '0;
    end else if (push_i != '0 || pop_i != '0) begin
      symbols_q <= lowered(push_i != '0 ? symbols_q | raised(Bits'(data_i), level_q[4:0]) : symbols_q, pop_i);
      level_q <= level_q + 6'(push_i) - 6'(pop_i);
    end
  end
endmodule
