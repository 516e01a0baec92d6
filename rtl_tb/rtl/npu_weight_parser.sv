// Follows a weight stream through its slices: a header, perhaps a palette, and then a chunk each cycle.
// It fills two queues in the same order, one with weights and one with the run of zeros after each.
module npu_weight_parser #(
  parameter int RunBits = npu_weight_pkg::RunBits
) (
  input logic clk_i,
  input logic rst_ni,

  input  logic start_i,
  output logic stopped_o,
  output logic error_o,

  input  logic                                  window_valid_i,
  input  logic [npu_weight_pkg::WindowBits-1:0] window_i,
  input  logic [                           8:0] held_i,
  output logic [                           7:0] take_o,

  input  logic [                                                 5:0] weight_room_i,
  output logic [                                                 3:0] weight_push_o,
  output logic [npu_weight_pkg::Slots*npu_weight_pkg::SymbolBits-1:0] weights_o,
  input  logic [                                                 5:0] run_room_i,
  output logic [                                                 3:0] run_push_o,
  output logic [                   npu_weight_pkg::Slots*RunBits-1:0] runs_o
);
  localparam int Slots = npu_weight_pkg::Slots;
  localparam int WeightBits = npu_weight_pkg::WeightBits;
  localparam int SymbolBits = npu_weight_pkg::SymbolBits;
  localparam int IndexQuotientBits = npu_weight_pkg::IndexQuotientBits;
  localparam int RunQuotientBits = npu_weight_pkg::RunQuotientBits;
  localparam int RunRemainderBits = npu_weight_pkg::RunRemainderBits;
  localparam int CarryBits = RunBits - 3;

  // Values of the header's `run_code`, and of its `index_code`.
  localparam logic [2:0] WidestRun = 3'(RunRemainderBits);
  localparam logic [2:0] NoZeroRuns = 3'd6;
  localparam logic [2:0] EndOfStream = 3'd7;
  localparam logic [2:0] ReservedCode = 3'd6;
  localparam logic [2:0] Uncompressed = 3'd7;

  localparam logic [7:0] HeaderBits = 8'd23;
  localparam logic [7:0] PaletteHeaderBits = 8'd13;
  localparam int PaletteRow = 8;  // entries, which are read in one cycle
  localparam logic signed [5:0] MaxLead = 6'sd8;  // of indices over runs
  localparam logic [9:0] TooLarge = 10'd544;  // a quotient from which no weight fits in 9 bits

  typedef enum logic [1:0] {
    Stopped,
    Header,
    Palette,
    Chunks
  } state_e;

  typedef struct packed {
    logic [2:0]  palette_bits;   // less two
    logic [4:0]  palette_size;   // less one, or none
    logic [4:0]  direct_offset;
    logic        new_palette;
    logic        truncated;
    logic [2:0]  index_code;
    logic [14:0] count;          // less one
    logic [2:0]  run_code;
  } header_t;

  logic error_q;
  assign error_o = error_q;

  header_t header;
  logic [5:0] palette_size;
  assign header = window_i[HeaderBits+PaletteHeaderBits-1:0];
  assign palette_size = header.palette_size == '0 ? '0 : 6'(header.palette_size) + 6'd1;

  state_e state_q;
  logic [WeightBits-1:0] palette_q[32];
  logic [5:0] palette_size_q, palette_left_q;
  logic [4:0] direct_offset_q;
  logic [3:0] palette_bits_q;
  logic [1:0] palette_row_q, run_bits_q;
  logic [2:0] index_code_q;
  logic truncated_q, has_runs_q;
  logic [15:0] indices_left_q, runs_left_q;
  logic signed [5:0] lead_q;
  // Quotients that wait for their remainders. The first also has a base, from the chunks that it spanned.
  logic [3:0] indices_open_q, runs_open_q;
  logic [Slots*IndexQuotientBits-1:0] index_quotients_q;
  logic [Slots*RunQuotientBits-1:0] run_quotients_q;
  logic [9:0] index_base_q, index_carry_q;
  logic [CarryBits-1:0] run_base_q, run_carry_q;

  function automatic logic [3:0] at_most(input logic [15:0] count, input logic [3:0] most);
    at_most = count < 16'(most) ? count[3:0] : most;
  endfunction

  function automatic logic [3:0] bits_to_address(input logic [5:0] size);
    if (size > 6'd16) bits_to_address = 4'd5;
    else if (size > 6'd8) bits_to_address = 4'd4;
    else if (size > 6'd4) bits_to_address = 4'd3;
    else if (size > 6'd2) bits_to_address = 4'd2;
    else bits_to_address = 4'd1;
  endfunction

  // An end mark runs to the next byte. Streams are padded with more of them, which pass together.
  function automatic logic [7:0] padding_bits(input logic [npu_weight_pkg::WindowBits-1:0] bits,
                                              input logic [2:0] to_byte);
    padding_bits = 8'd0;
    if (to_byte != '0) begin
      padding_bits = to_byte < 3'd3 ? 8'(to_byte) + 8'd8 : 8'(to_byte);
    end else begin
      for (int start = 0; start < npu_weight_pkg::WindowBits; start += 8) begin
        if (padding_bits == 8'(start) && bits[start+:3] == EndOfStream) padding_bits = 8'(start + 8);
      end
    end
  endfunction

  logic [3:0] index_bits, indices, runs, run_tail, indices_wanted, runs_wanted, fields;
  logic [Slots*IndexQuotientBits-1:0] index_quotients;
  logic [Slots*RunQuotientBits-1:0] run_quotients;
  logic [Slots*WeightBits-1:0] index_remainders;
  logic [Slots*RunRemainderBits-1:0] run_remainders;
  logic [4:0] index_tail;
  logic [7:0] chunk_length;
  logic in_chunks;

  // A palette's entries lie like the remainders of a chunk that has no quotients.
  assign in_chunks = state_q == Chunks;
  assign fields = in_chunks ? indices_open_q : at_most(16'(palette_left_q), 4'(PaletteRow));
  assign indices_wanted = in_chunks && (!has_runs_q || lead_q < MaxLead) ? at_most(indices_left_q, 4'(Slots)) : '0;
  assign runs_wanted = in_chunks && lead_q >= 0 ? at_most(runs_left_q, 4'(Slots)) : '0;

  logic [3:0] whole_index_bits, remainder_bits;
  assign whole_index_bits = palette_size_q == '0 ? palette_bits_q : bits_to_address(palette_size_q);
  assign remainder_bits = index_code_q == Uncompressed ? whole_index_bits : 4'(index_code_q);
  assign index_bits = in_chunks ? remainder_bits : palette_bits_q;

  npu_weight_chunk u_chunk (
    .bits_i            (window_i),
    .index_bits_i      (index_bits),
    .truncated_i       (truncated_q),
    .uncompressed_i    (index_code_q == Uncompressed),
    .run_bits_i        (run_bits_q),
    .indices_wanted_i  (indices_wanted),
    .runs_wanted_i     (runs_wanted),
    .indices_open_i    (fields),
    .runs_open_i       (runs_open_q),
    .indices_o         (indices),
    .index_quotients_o (index_quotients),
    .index_tail_o      (index_tail),
    .index_remainders_o(index_remainders),
    .runs_o            (runs),
    .run_quotients_o   (run_quotients),
    .run_tail_o        (run_tail),
    .run_remainders_o  (run_remainders),
    .length_o          (chunk_length)
  );

  // The open symbols, completed. An index past the palette stands for a code of its own, whose low bit is the sign.
  logic [15:0] index, code;
  logic [WeightBits-1:0] magnitude;
  logic bad_weight;
  always_comb begin
    weights_o = '0;
    bad_weight = '0;
    index = '0;
    code = '0;
    magnitude = '0;
    for (int lane = 0; lane < Slots; lane++) begin
      if (4'(lane) < indices_open_q) begin
        index = 16'(index_quotients_q[IndexQuotientBits*lane+:IndexQuotientBits]) +
            (lane == 0 ? 16'(index_base_q) : '0);
        index = (index << index_bits) | 16'(index_remainders[WeightBits*lane+:WeightBits]);
        if (index < 16'(palette_size_q)) code = 16'(palette_q[5'(index)]);
        else code = index - 16'(palette_size_q) + 16'(direct_offset_q);
        bad_weight = bad_weight || code > 16'd511;
        magnitude = WeightBits'(code >> 1);
        weights_o[SymbolBits*lane+:SymbolBits] = {1'b1, 1'(code) ? -magnitude : magnitude};
      end
    end
  end

  logic [RunBits-1:0] run_quotient;
  always_comb begin
    runs_o = '0;
    run_quotient = '0;
    if (runs_open_q != '0) begin
      for (int lane = 0; lane < Slots; lane++) begin
        if (4'(lane) < runs_open_q) begin
          run_quotient = RunBits'(run_quotients_q[RunQuotientBits*lane+:RunQuotientBits]) +
              (lane == 0 ? RunBits'(run_base_q) : '0);
          runs_o[RunBits*lane+:RunBits] = (run_quotient << run_bits_q) |
              RunBits'(run_remainders[RunRemainderBits*lane+:RunRemainderBits]);
        end
      end
    end
  end

  logic [7:0] length;
  logic [3:0] new_weights, new_runs;
  logic in_header, at_end, is_slice, slice_has_runs, leading_run, bad_header, fails, advances;

  assign in_header = state_q == Header;
  assign at_end = in_header && held_i < 9'd3;
  assign is_slice = in_header && !at_end && header.run_code != EndOfStream;
  assign slice_has_runs = header.run_code != NoZeroRuns;
  assign leading_run = is_slice && slice_has_runs && header.new_palette;
  assign bad_header = (slice_has_runs && header.run_code > WidestRun) || header.index_code == ReservedCode ||
      (palette_bits_q == '0 && !header.new_palette);

  logic [7:0] slice_header_length, end_mark_length, header_length;
  assign slice_header_length = HeaderBits + (header.new_palette ? PaletteHeaderBits : '0);
  assign end_mark_length = padding_bits(in_header ? window_i : '0, held_i[2:0]);
  assign header_length = is_slice ? slice_header_length : end_mark_length;
  assign length = in_header ? header_length : chunk_length;

  assign fails = 9'(length) > held_i || (is_slice && bad_header) || bad_weight || run_carry_q[CarryBits-1];
  assign new_weights = indices_open_q | 4'(leading_run);
  assign new_runs = has_runs_q ? runs_open_q : indices_open_q;
  assign stopped_o = state_q == Stopped;
  assign advances = !stopped_o && window_valid_i && !at_end && !fails && 6'(new_weights) <= weight_room_i &&
      6'(new_runs) <= run_room_i;
  assign take_o = advances ? length : '0;
  assign weight_push_o = advances ? new_weights : '0;
  assign run_push_o = advances ? new_runs : '0;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      state_q <= Stopped;
      error_q <= 1'b0;
    end else if (start_i) begin
      state_q <= Header;
      error_q <= 1'b0;
    end else if (!stopped_o && window_valid_i && (at_end || fails)) begin
      state_q <= Stopped;
      error_q <= !at_end;
    end else if (advances) begin
      if (is_slice && header.new_palette && palette_size != '0) state_q <= Palette;
      else if (is_slice) state_q <= Chunks;
      if (state_q == Palette && palette_left_q <= 6'(PaletteRow)) state_q <= Chunks;
      if (in_chunks && indices_left_q == '0 && runs_left_q == '0) state_q <= Header;
    end
  end

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      palette_bits_q <= '0;
      palette_left_q <= '0;
      indices_open_q <= '0;
      runs_open_q <= '0;
      run_carry_q <= '0;
      index_code_q <= '0;
      run_bits_q <= '0;
      has_runs_q <= '0;
    end else if (advances && is_slice) begin
      index_code_q <= header.index_code;
      truncated_q <= header.truncated;
      run_bits_q <= 2'(header.run_code);
      has_runs_q <= slice_has_runs;
      indices_left_q <= 16'(header.count) + 16'd1;
      runs_left_q <= slice_has_runs ? 16'(header.count) + 16'd1 + 16'(leading_run) : '0;
      lead_q <= '0;
      index_carry_q <= '0;
      run_carry_q <= '0;
      palette_row_q <= '0;
      if (header.new_palette) begin
        palette_size_q <= palette_size;
        palette_left_q <= palette_size;
        palette_bits_q <= 4'(header.palette_bits) + 4'd2;
        direct_offset_q <= header.direct_offset;
      end
    end else if (advances && state_q == Palette) begin
      for (int i = 0; i < PaletteRow; i++)
      palette_q[{palette_row_q, 3'(i)}] <= index_remainders[WeightBits*i+:WeightBits];
      palette_row_q <= palette_row_q + 2'd1;
      palette_left_q <= palette_left_q - 6'(fields);
    end else if (advances && in_chunks) begin
      indices_left_q <= indices_left_q - 16'(indices);
      runs_left_q <= runs_left_q - 16'(runs);
      lead_q <= lead_q + 6'(indices) - 6'(runs);
      indices_open_q <= indices;
      index_quotients_q <= index_quotients;
      index_base_q <= index_carry_q;
      runs_open_q <= runs;
      run_quotients_q <= run_quotients;
      run_base_q <= run_carry_q;
      if (indices != '0) index_carry_q <= 10'(index_tail);
      else if (index_carry_q < TooLarge) index_carry_q <= index_carry_q + 10'(index_tail);
      run_carry_q <= (runs == '0 ? run_carry_q : '0) + CarryBits'(run_tail);
    end
  end
endmodule
