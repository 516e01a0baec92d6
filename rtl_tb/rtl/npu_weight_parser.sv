// Follows a weight stream through its slices: a header, perhaps a palette, and then a chunk each cycle.
// It fills two queues in the same order, one with weights and one with the run of zeros after each.
module npu_weight_parser #(
    parameter int RunBits = 24
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic start_i,
    output logic stopped_o,
    output logic error_o,

    input  logic         window_valid_i,
    input  logic [127:0] window_i,
    input  logic [  8:0] held_i,
    output logic [  7:0] take_o,

    input  logic [           5:0] weight_room_i,
    output logic [           3:0] weight_push_o,
    output logic [     12*10-1:0] weights_o,      // each under a bit that is clear before a slice's leading run
    input  logic [           5:0] run_room_i,
    output logic [           3:0] run_push_o,
    output logic [12*RunBits-1:0] runs_o
);
  localparam int Slots = 12;
  localparam int CarryBits = RunBits - 3;
  localparam logic [2:0] WidestRun = 3'd3, NoZeroRuns = 3'd6, EndOfStream = 3'd7;  // values of `run_code`
  localparam logic [2:0] ReservedCode = 3'd6, Uncompressed = 3'd7;  // values of `index_code`
  localparam logic [7:0] HeaderBits = 8'd23, PaletteHeaderBits = 8'd13;
  localparam logic [3:0] PaletteStep = 4'd8;  // entries a cycle
  localparam logic signed [5:0] MaxLead = 6'sd8;  // of indices over runs
  localparam logic [9:0] TooLarge = 10'd544;  // a quotient from which no weight fits in 9 bits
  localparam logic [1:0] Stopped = 2'd0, Header = 2'd1, Palette = 2'd2, Chunks = 2'd3;

  typedef struct packed {
    logic [2:0] palette_bits;   // less two
    logic [4:0] palette_size;   // less one, or none
    logic [4:0] direct_offset;
    logic new_palette;
    logic truncated;
    logic [2:0] index_code;
    logic [14:0] count;         // less one
    logic [2:0] run_code;
  } header_t;

  header_t header;
  assign header = window_i[35:0];

  logic [1:0] state_q;
  logic [8:0] palette_q[32];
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
  logic [12*5-1:0] index_quotients_q;
  logic [12*4-1:0] run_quotients_q;
  logic [9:0] index_base_q, index_carry_q;
  logic [CarryBits-1:0] run_base_q, run_carry_q;

  function automatic logic [3:0] at_most(input logic [15:0] count, input logic [3:0] most);
    at_most = count < 16'(most) ? count[3:0] : most;
  endfunction

  function automatic logic [3:0] bits_to_address(input logic [5:0] size);
    bits_to_address = size > 6'd16 ? 4'd5 : size > 6'd8 ? 4'd4 : size > 6'd4 ? 4'd3 : size > 6'd2 ? 4'd2 : 4'd1;
  endfunction

  // An end mark runs to the next byte. Streams are padded with more of them, which pass together.
  function automatic logic [7:0] padding_bits(input logic [127:0] bits, input logic [2:0] to_byte);
    padding_bits = 8'd0;
    if (to_byte != '0) padding_bits = to_byte < 3'd3 ? 8'(to_byte) + 8'd8 : 8'(to_byte);
    else for (int i = 0; i < 16; i++) if (padding_bits == 8'(8 * i) && &bits[8*i+:3]) padding_bits = 8'(8 * i + 8);
  endfunction

  logic [3:0] index_bits, indices, runs, run_tail, indices_wanted, runs_wanted, fields;
  logic [12*5-1:0] index_quotients;
  logic [12*4-1:0] run_quotients;
  logic [12*9-1:0] index_remainders;
  logic [12*3-1:0] run_remainders;
  logic [4:0] index_tail;
  logic [7:0] chunk_length;
  logic in_chunks;

  // A palette's entries lie like the remainders of a chunk that has no quotients.
  assign in_chunks = state_q == Chunks;
  assign fields = in_chunks ? indices_open_q : at_most(16'(palette_left_q), PaletteStep);
  assign indices_wanted = in_chunks && (!has_runs_q || lead_q < MaxLead) ? at_most(indices_left_q, 4'(Slots)) : '0;
  assign runs_wanted = in_chunks && lead_q >= 0 ? at_most(runs_left_q, 4'(Slots)) : '0;
  assign index_bits = !in_chunks ? palette_bits_q
                    : index_code_q != Uncompressed ? 4'(index_code_q)
                    : palette_size_q == '0 ? palette_bits_q : bits_to_address(palette_size_q);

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
  logic bad_weight;
  always_comb begin
    {weights_o, bad_weight, index, code} = '0;
    for (int lane = 0; lane < Slots; lane++) begin
      if (4'(lane) < indices_open_q) begin
        index = 16'(index_quotients_q[5*lane+:5]) + (lane == 0 ? 16'(index_base_q) : '0);
        index = index << index_bits | 16'(index_remainders[9*lane+:9]);
        if (index < 16'(palette_size_q)) code = 16'(palette_q[5'(index)]);
        else code = index - 16'(palette_size_q) + 16'(direct_offset_q);
        bad_weight = bad_weight || code > 16'd511;
        weights_o[10*lane+:10] = {1'b1, 1'(code) ? 9'd0 - 9'(code >> 1) : 9'(code >> 1)};
      end
    end
  end

  logic [RunBits-1:0] run_quotient;
  always_comb begin
    {runs_o, run_quotient} = '0;
    if (runs_open_q != '0) begin
      for (int lane = 0; lane < Slots; lane++) begin
        if (4'(lane) < runs_open_q) begin
          run_quotient = RunBits'(run_quotients_q[4*lane+:4]) + (lane == 0 ? RunBits'(run_base_q) : '0);
          runs_o[RunBits*lane+:RunBits] = run_quotient << run_bits_q | RunBits'(run_remainders[3*lane+:3]);
        end
      end
    end
  end

  logic [7:0] length;
  logic [3:0] new_weights, new_runs;
  logic in_header, at_end, is_slice, slice_has_runs, leading_run, bad_header, fails, steps;

  assign in_header = state_q == Header;
  assign at_end = in_header && held_i < 9'd3;
  assign is_slice = in_header && !at_end && header.run_code != EndOfStream;
  assign slice_has_runs = header.run_code != NoZeroRuns;
  assign leading_run = is_slice && slice_has_runs && header.new_palette;
  assign bad_header = (slice_has_runs && header.run_code > WidestRun) || header.index_code == ReservedCode
      || (palette_bits_q == '0 && !header.new_palette);
  assign length = !in_header ? chunk_length
                : is_slice ? HeaderBits + (header.new_palette ? PaletteHeaderBits : '0)
                : padding_bits(in_header ? window_i : '0, held_i[2:0]);
  assign fails = 9'(length) > held_i || (is_slice && bad_header) || bad_weight || run_carry_q[CarryBits-1];
  assign new_weights = indices_open_q | 4'(leading_run);
  assign new_runs = has_runs_q ? runs_open_q : indices_open_q;
  assign stopped_o = state_q == Stopped;
  assign steps = !stopped_o && window_valid_i && !at_end && !fails
      && 6'(new_weights) <= weight_room_i && 6'(new_runs) <= run_room_i;
  assign take_o = steps ? length : '0;
  assign weight_push_o = steps ? new_weights : '0;
  assign run_push_o = steps ? new_runs : '0;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {state_q, error_o} <= {Stopped, 1'b0};
    end else if (start_i) begin
      {state_q, error_o} <= {Header, 1'b0};
    end else if (!stopped_o && window_valid_i && (at_end || fails)) begin
      {state_q, error_o} <= {Stopped, !at_end};
    end else if (steps) begin
      if (is_slice) state_q <= header.new_palette && header.palette_size != '0 ? Palette : Chunks;
      if (state_q == Palette && palette_left_q <= 6'(PaletteStep)) state_q <= Chunks;
      if (in_chunks && indices_left_q == '0 && runs_left_q == '0) state_q <= Header;
    end
  end

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      {palette_bits_q, palette_left_q, indices_open_q, runs_open_q, run_carry_q} <= '0;
      {index_code_q, run_bits_q, has_runs_q} <= '0;
    end else if (steps && is_slice) begin
      {index_code_q, truncated_q} <= {header.index_code, header.truncated};
      {run_bits_q, has_runs_q} <= {2'(header.run_code), slice_has_runs};
      indices_left_q <= 16'(header.count) + 16'd1;
      runs_left_q <= slice_has_runs ? 16'(header.count) + 16'd1 + 16'(leading_run) : '0;
      {lead_q, index_carry_q, run_carry_q, palette_row_q} <= '0;
      if (header.new_palette) begin
        {palette_size_q, palette_left_q} <= {2{6'(header.palette_size) + 6'(header.palette_size != '0)}};
        palette_bits_q <= 4'(header.palette_bits) + 4'd2;
        direct_offset_q <= header.direct_offset;
      end
    end else if (steps && state_q == Palette) begin
      for (int i = 0; i < 8; i++) palette_q[{palette_row_q, 3'(i)}] <= index_remainders[9*i+:9];
      palette_row_q <= palette_row_q + 2'd1;
      palette_left_q <= palette_left_q - 6'(fields);
    end else if (steps && in_chunks) begin
      indices_left_q <= indices_left_q - 16'(indices);
      runs_left_q <= runs_left_q - 16'(runs);
      lead_q <= lead_q + 6'(indices) - 6'(runs);
      {indices_open_q, index_quotients_q, index_base_q} <= {indices, index_quotients, index_carry_q};
      {runs_open_q, run_quotients_q, run_base_q} <= {runs, run_quotients, run_carry_q};
      if (indices != '0) index_carry_q <= 10'(index_tail);
      else if (index_carry_q < TooLarge) index_carry_q <= index_carry_q + 10'(index_tail);
      run_carry_q <= (runs == '0 ? run_carry_q : '0) + CarryBits'(run_tail);
    end
  end
endmodule
