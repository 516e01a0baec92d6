// Takes apart one chunk of Golomb-Rice codes: the unary quotients of up to twelve weight indices and twelve zero runs,
// then the remainders that belong to the quotients of the chunk before.
//
// A quotient may span chunks. Those given here count from the chunk's start, and `*_tail_o` is what it leaves open.
module npu_weight_chunk (
  input logic [npu_weight_pkg::WindowBits-1:0] bits_i,

  input logic [3:0] index_bits_i,    // of a remainder
  input logic       truncated_i,     // a quotient ends at two
  input logic       uncompressed_i,  // there are no quotients
  input logic [1:0] run_bits_i,

  input logic [3:0] indices_wanted_i,  // at the most; none leaves their quotients out of the chunk
  input logic [3:0] runs_wanted_i,
  input logic [3:0] indices_open_i,    // that wait for a remainder
  input logic [3:0] runs_open_i,

  output logic [                                                        3:0] indices_o,
  output logic [npu_weight_pkg::Slots*npu_weight_pkg::IndexQuotientBits-1:0] index_quotients_o,
  output logic [                                                        4:0] index_tail_o,
  output logic [       npu_weight_pkg::Slots*npu_weight_pkg::WeightBits-1:0] index_remainders_o,
  output logic [                                                        3:0] runs_o,
  output logic [  npu_weight_pkg::Slots*npu_weight_pkg::RunQuotientBits-1:0] run_quotients_o,
  output logic [                                                        3:0] run_tail_o,
  output logic [ npu_weight_pkg::Slots*npu_weight_pkg::RunRemainderBits-1:0] run_remainders_o,
  output logic [                                                        7:0] length_o
);
  localparam int Slots = npu_weight_pkg::Slots;
  localparam int WeightBits = npu_weight_pkg::WeightBits;
  localparam int IndexQuotientBits = npu_weight_pkg::IndexQuotientBits;
  localparam int RunQuotientBits = npu_weight_pkg::RunQuotientBits;
  localparam int RunRemainderBits = npu_weight_pkg::RunRemainderBits;
  localparam int AllIndexBits = Slots * IndexQuotientBits;
  localparam int AllRunBits = Slots * RunQuotientBits;
  localparam int FewerSlots = 8;  // where remainders are wide

  logic [3:0] index_slots, most_runs, run_slots;
  logic [Slots-1:0] first_bits, run_unary, second_bits;
  logic [4:0] runs_start, seconds_start;
  logic [5:0] remainders_start;
  logic [7:0] run_remainders_start;
  logic [FewerSlots*WeightBits-1:0] index_field;
  logic [FewerSlots*RunRemainderBits-1:0] run_field;
  logic [WeightBits-1:0] index_mask;
  logic [RunRemainderBits-1:0] run_mask;
  logic has_unary;

  assign has_unary = indices_wanted_i != '0 && !uncompressed_i;
  assign index_slots = index_bits_i > 4'd5 ? 4'(FewerSlots) : 4'(Slots);
  assign most_runs = run_bits_i == 2'(RunRemainderBits) ? 4'(FewerSlots) : 4'(Slots);
  assign run_slots = runs_wanted_i == '0 ? '0 : most_runs;
  assign runs_start = has_unary ? 5'(Slots) : '0;
  assign seconds_start = runs_start + 5'(run_slots);
  assign index_mask = ~('1 << index_bits_i);
  assign run_mask = ~('1 << run_bits_i);

  // One block, so that a simulator walks each chunk once.
  always_comb begin
    first_bits = has_unary ? Slots'(bits_i) : '0;
    run_unary = Slots'(bits_i >> runs_start);
    second_bits = Slots'(bits_i >> seconds_start);
    remainders_start = 6'(seconds_start);

    // Each slot adds 0, 1 or 2 to an index's quotient, and only a 2 leaves it open.
    indices_o = '0;
    index_quotients_o = '0;
    index_tail_o = '0;
    if (uncompressed_i) begin
      indices_o = indices_wanted_i < index_slots ? indices_wanted_i : index_slots;
    end else if (has_unary) begin
      for (int slot = 0; slot < Slots; slot++) begin
        if (first_bits[slot]) begin
          index_tail_o = index_tail_o + (1'(second_bits) ? 5'd2 : 5'd1);
          remainders_start = remainders_start + 6'd1;
        end
        if ((truncated_i || !(first_bits[slot] && 1'(second_bits))) && indices_o < indices_wanted_i) begin
          index_quotients_o = index_quotients_o | (AllIndexBits'(index_tail_o) << (IndexQuotientBits * indices_o));
          indices_o = indices_o + 4'd1;
          index_tail_o = 5'd0;
        end
        second_bits = second_bits >> first_bits[slot];
      end
    end

    runs_o = '0;
    run_quotients_o = '0;
    run_tail_o = '0;
    if (run_slots != '0) begin
      for (int slot = 0; slot < Slots; slot++) begin
        if (4'(slot) < run_slots && runs_o < runs_wanted_i) begin
          if (run_unary[slot]) begin
            run_tail_o = run_tail_o + 4'd1;
          end else begin
            run_quotients_o = run_quotients_o | (AllRunBits'(run_tail_o) << (RunQuotientBits * runs_o));
            runs_o = runs_o + 4'd1;
            run_tail_o = 4'd0;
          end
        end
      end
    end

    run_remainders_start = 8'(remainders_start) + 8'(indices_open_i) * 8'(index_bits_i);
    length_o = run_remainders_start + 8'(runs_open_i) * 8'(run_bits_i);
    index_field = (FewerSlots * WeightBits)'(bits_i >> remainders_start);
    run_field = (FewerSlots * RunRemainderBits)'(bits_i >> run_remainders_start);
    index_remainders_o = '0;
    run_remainders_o = '0;
    for (int lane = 0; lane < Slots; lane++) begin
      index_remainders_o[WeightBits*lane+:WeightBits] = WeightBits'(index_field >> (lane * index_bits_i)) & index_mask;
    end
    if (runs_open_i != '0) begin
      for (int lane = 0; lane < Slots; lane++) begin
        run_remainders_o[RunRemainderBits*lane+:RunRemainderBits] =
            RunRemainderBits'(run_field >> (lane * run_bits_i)) & run_mask;
      end
    end
  end
endmodule
