// The shared RAM: 16 single-ported banks of 1 KiB, which hold a pair of input slots and a pair of accumulator slots.
// There is room for a claim after exactly the same work as in the model.
//
// The input slots halve banks 2 to input_end - 1, and the accumulator slots halve banks accumulator_start to 15.
// Each pair is claimed (only while there is room), filled and freed in turn, from slot 0.
// Addresses count from a slot's start.
//
// A bank serves one port a cycle. The MAC array always wins, then the output unit, and then the fill. So there are
// conflicts where a pair has an odd number of banks, and its slots share one. Data comes in the cycle after its read,
// and lasts for that cycle.
module npu_banks (
  input logic clk_i,
  input logic rst_ni,

  // The input fetch writes the slot that it has claimed, from the cycle after the claim.
  input  logic [ 5:0] input_end_i,
  output logic        input_room_o,
  input  logic        input_claim_i,
  input  logic        input_filled_i,
  input  logic        fill_valid_i,
  output logic        fill_ready_o,
  input  logic [ 9:0] fill_address_i,
  input  logic [63:0] fill_data_i,

  // The MAC array reads either input slot, and frees the older.
  output logic [ 1:0] input_full_o,
  input  logic        input_free_i,
  input  logic        input_read_i,
  input  logic        input_slot_i,
  input  logic [ 9:0] input_address_i,
  output logic [63:0] input_data_o,

  // It reads or writes the oldest accumulator slot that it has claimed and not yet filled.
  input  logic [  5:0] accumulator_start_i,
  output logic         accumulator_room_o,
  input  logic         accumulator_claim_i,
  input  logic         accumulator_filled_i,
  input  logic         accumulator_read_i,
  input  logic         accumulator_write_i,
  input  logic [  8:0] accumulator_address_i,
  input  logic [127:0] accumulator_data_i,
  output logic [127:0] accumulator_data_o,

  // The output unit reads the older accumulator slot once that is full, and frees it.
  output logic         drain_full_o,
  input  logic         drain_free_i,
  input  logic         drain_valid_i,
  output logic         drain_ready_o,
  input  logic [  8:0] drain_address_i,
  output logic [127:0] drain_data_o
);
  localparam int Banks = npu_pkg::Banks;
  localparam int Rows = npu_pkg::BankBytes / 16;  // a row holds two input words, or a microblock of accumulators
  localparam int Words = 2 * Rows;

  // An accumulator's place in the RAM.
  typedef struct packed {
    logic [3:0] bank;
    logic [5:0] row;
  } row_address_t;

  // An input word's.
  typedef struct packed {
    logic [3:0] bank;
    logic [5:0] row;
    logic       high;  // half of the row
  } word_address_t;

  logic [5:0] input_end, accumulator_start;
  logic [1:0] accumulators_full;
  logic inputs_have_room, inputs_empty, accumulators_empty;
  logic fill_slot, accumulator_slot, drain_slot, unused_oldest_input;

  npu_slot_pair u_inputs (
    .clk_i,
    .rst_ni,
    .boundary_i(input_end_i),
    .room_o    (inputs_have_room),
    .claim_i   (input_claim_i),
    .filled_i  (input_filled_i),
    .free_i    (input_free_i),
    .boundary_o(input_end),
    .empty_o   (inputs_empty),
    .full_o    (input_full_o),
    .filling_o (fill_slot),
    .oldest_o  (unused_oldest_input)
  );

  npu_slot_pair u_accumulators (
    .clk_i,
    .rst_ni,
    .boundary_i(accumulator_start_i),
    .room_o    (accumulator_room_o),
    .claim_i   (accumulator_claim_i),
    .filled_i  (accumulator_filled_i),
    .free_i    (drain_free_i),
    .boundary_o(accumulator_start),
    .empty_o   (accumulators_empty),
    .full_o    (accumulators_full),
    .filling_o (accumulator_slot),
    .oldest_o  (drain_slot)
  );

  // Input that grows into the banks of earlier accumulators waits for those to leave.
  assign input_room_o = inputs_have_room && (!inputs_empty || accumulators_empty || input_end_i <= accumulator_start);
  assign drain_full_o = accumulators_full[drain_slot];

  // A pair's second slot starts midway between the pair's ends.
  logic [10:0] first_input, second_input;
  logic [9:0] first_accumulator, second_accumulator;
  assign first_input = 11'(npu_pkg::FirstInputBank * Words);
  assign second_input = (11'(npu_pkg::FirstInputBank) + 11'(input_end)) * 11'(Words / 2);
  assign first_accumulator = 10'(accumulator_start) * 10'(Rows);
  assign second_accumulator = (10'(accumulator_start) + 10'(Banks)) * 10'(Rows / 2);

  word_address_t fill_at, input_at;
  row_address_t accumulator_at, drain_at;
  assign fill_at = (fill_slot ? second_input : first_input) + 11'(fill_address_i);
  assign input_at = (input_slot_i ? second_input : first_input) + 11'(input_address_i);
  assign accumulator_at = (accumulator_slot ? second_accumulator : first_accumulator) + 10'(accumulator_address_i);
  assign drain_at = (drain_slot ? second_accumulator : first_accumulator) + 10'(drain_address_i);

  // The bank that each port gets.
  logic [Banks-1:0] for_input, for_accumulator, for_array, for_drain, for_fill, enabled;
  assign for_input = input_read_i ? Banks'(1) << input_at.bank : '0;
  assign for_accumulator = accumulator_read_i || accumulator_write_i ? Banks'(1) << accumulator_at.bank : '0;
  assign for_array = for_input | for_accumulator;
  assign for_drain = drain_valid_i ? (Banks'(1) << drain_at.bank) & ~for_array : '0;
  assign for_fill = fill_valid_i ? (Banks'(1) << fill_at.bank) & ~for_array & ~for_drain : '0;
  assign enabled = for_array | for_drain | for_fill;
  assign drain_ready_o = for_drain != '0;
  assign fill_ready_o = for_fill != '0;

  wire [127:0] data[Banks];
  for (genvar b = 0; b < Banks; b++) begin : gen_bank
    logic [63:0] low_q[Rows], high_q[Rows];
    logic [127:0] data_q;
    assign data[b] = data_q;

    always_ff @(posedge clk_i) begin : access
      logic [5:0] row;
      if (enabled[b]) begin
        if (for_input[b]) row = input_at.row;
        else if (for_accumulator[b]) row = accumulator_at.row;
        else if (for_drain[b]) row = drain_at.row;
        else row = fill_at.row;

        // One write port, which the fill uses half of.
        if (for_fill[b] || (for_accumulator[b] && accumulator_write_i)) begin
          if (!for_fill[b] || !fill_at.high) low_q[row] <= for_fill[b] ? fill_data_i : accumulator_data_i[63:0];
          if (!for_fill[b] || fill_at.high) high_q[row] <= for_fill[b] ? fill_data_i : accumulator_data_i[127:64];
        end else begin
          data_q <= {high_q[row], low_q[row]};
        end
      end
    end
  end

  logic [3:0] input_bank_q, accumulator_bank_q, drain_bank_q;
  logic [127:0] input_row;
  logic input_high_q;

  always_ff @(posedge clk_i) begin
    if (input_read_i) begin
      input_bank_q <= input_at.bank;
      input_high_q <= input_at.high;
    end
    if (accumulator_read_i) accumulator_bank_q <= accumulator_at.bank;
    if (drain_valid_i) drain_bank_q <= drain_at.bank;
  end

  assign input_row = data[input_bank_q];
  assign input_data_o = input_high_q ? input_row[127:64] : input_row[63:0];
  assign accumulator_data_o = data[accumulator_bank_q];
  assign drain_data_o = data[drain_bank_q];
endmodule
