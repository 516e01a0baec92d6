// Who has each half of a double buffer. The halves are claimed, filled and freed in turn.
// The boundary that places them in the banks can move only while both are free.
module npu_slot_pair (
  input logic clk_i,
  input logic rst_ni,

  input  logic [5:0] boundary_i,  // that the next claim wants
  output logic       room_o,
  input  logic       claim_i,
  input  logic       filled_i,
  input  logic       free_i,

  output logic [5:0] boundary_o,
  output logic       empty_o,
  output logic [1:0] full_o,
  output logic       filling_o,   // the slot that is the next to be filled
  output logic       oldest_o     // and to be freed
);
  logic [1:0] full_q;
  logic filling_q;
  logic oldest_q;
  logic [5:0] boundary_q;
  assign full_o = full_q;
  assign filling_o = filling_q;
  assign oldest_o = oldest_q;
  assign boundary_o = boundary_q;

  logic [1:0] claimed_q, freed;
  logic next_q;

  assign freed = 2'(free_i) << oldest_q;
  assign empty_o = claimed_q == '0;
  assign room_o = empty_o || (!claimed_q[next_q] && boundary_i == boundary_q);

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      claimed_q <= '0;
      full_q <= '0;
      next_q <= '0;
      filling_q <= '0;
      oldest_q <= '0;
      boundary_q <= '0;
    end else if (claim_i || filled_i || free_i) begin
      claimed_q <= (claimed_q | (2'(claim_i) << next_q)) & ~freed;
      full_q <= (full_q | (2'(filled_i) << filling_q)) & ~freed;
      next_q <= next_q ^ claim_i;
      filling_q <= filling_q ^ filled_i;
      oldest_q <= oldest_q ^ free_i;
      if (claim_i) boundary_q <= boundary_i;
    end
  end
endmodule
