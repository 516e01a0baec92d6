// A queue of 32 symbols that takes up to twelve a cycle and gives up to eight. The oldest is in the lowest bits.
module npu_symbol_queue #(
    parameter int Width = 1
) (
    input logic clk_i,
    input logic clear_i,

    input  logic [         3:0] push_i,  // at most `room_o`
    input  logic [12*Width-1:0] data_i,  // zero above those pushed
    output logic [         5:0] room_o,

    input  logic [        3:0] pop_i,   // at most `level_o`
    output logic [8*Width-1:0] data_o,
    output logic [        5:0] level_o
);
  localparam int Depth = 32;
  localparam int Bits = Depth * Width;

  logic [Bits-1:0] symbols_q;

  // Barrel shifters that move whole symbols.
  function automatic logic [Bits-1:0] raised(input logic [Bits-1:0] symbols, input logic [4:0] places);
    raised = symbols;
    for (int step = 0; step < 5; step++) if (places[step]) raised = raised << (Width << step);
  endfunction

  function automatic logic [Bits-1:0] lowered(input logic [Bits-1:0] symbols, input logic [3:0] places);
    lowered = symbols;
    for (int step = 0; step < 4; step++) if (places[step]) lowered = lowered >> (Width << step);
  endfunction

  assign room_o = 6'(Depth) - level_o;
  assign data_o = symbols_q[8*Width-1:0];

  always_ff @(posedge clk_i) begin
    if (clear_i) begin
      symbols_q <= '0;
      level_o   <= '0;
    end else if (push_i != '0 || pop_i != '0) begin
      symbols_q <= lowered(push_i != '0 ? symbols_q | raised(Bits'(data_i), level_o[4:0]) : symbols_q, pop_i);
      level_o   <= level_o + 6'(push_i) - 6'(pop_i);
    end
  end
endmodule
