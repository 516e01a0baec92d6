// Whether the kernel unit can run an operation: its largest block fits the banks that it names, and each of its blocks
// starts at a brick. The sequencer asks before it issues one.
module npu_block_check (
  /* verilator lint_off UNUSEDSIGNAL */  // only sizes matter here
  input  operation_t operation_i,
  /* verilator lint_on UNUSEDSIGNAL */
  output logic       fits_o
);
  // A slot gets half of each bank that its pair has. An input word has 8 bytes, and an accumulator 4.
  localparam int SlotBytes = npu_pkg::BankBytes / 2;
  localparam int SlotWords = SlotBytes / 8;
  localparam int SlotMicroblocks = SlotBytes / (4 * npu_kernel_pkg::MicroblockChannels);

  /* verilator lint_off UNUSEDSIGNAL */  // only sizes matter here
  feature_map_t ifm, ofm;
  window_t y, x;
  /* verilator lint_on UNUSEDSIGNAL */
  assign ifm = operation_i.ifm;
  assign ofm = operation_i.ofm;
  assign y = operation_i.y;
  assign x = operation_i.x;

  function automatic logic [15:0] least(input logic [15:0] a, input logic [15:0] b);
    least = a < b ? a : b;
  endfunction

  // What a block reads along one axis in a pass, less one.
  function automatic logic [15:0] extent_m1(input logic [5:0] outputs_m1, input logic [15:0] taps_m1,
                                            input logic [1:0] stride_m1, input logic dilated);
    logic [15:0] most_taps_m1;
    most_taps_m1 = (16'(npu_pkg::SubkernelReach) >> dilated) - 16'd1;
    extent_m1 = 16'(outputs_m1) * (16'(stride_m1) + 16'd1) + (least(taps_m1, most_taps_m1) << dilated);
  endfunction

  // The largest block of the result.
  logic [5:0] rows_m1, columns_m1;
  logic [6:0] outputs_m1;
  logic [4:0] pixel_microblocks_m1;
  logic [16:0] microblocks;
  assign rows_m1 = 6'(least(16'(operation_i.block_height_m1), ofm.height_m1));
  assign columns_m1 = 6'(least(16'(operation_i.block_width_m1), ofm.width_m1));
  assign outputs_m1 = 7'(least(16'(operation_i.block_depth_m1), ofm.depth_m1));
  assign pixel_microblocks_m1 = 5'(outputs_m1 / 7'(npu_kernel_pkg::MicroblockChannels));
  assign microblocks = (17'(rows_m1) + 17'd1) * (17'(columns_m1) + 17'd1) * (17'(pixel_microblocks_m1) + 17'd1);

  // Its input, in one pass.
  logic [15:0] slice_m1, inputs_m1;
  logic [8:0] input_rows_m1, input_columns_m1;
  logic [3:0] pixel_words_m1;
  logic [21:0] input_words;
  assign input_rows_m1 = 9'(least(extent_m1(rows_m1, y.taps_m1, y.stride_m1, y.dilated), ifm.height_m1));
  assign input_columns_m1 = 9'(least(extent_m1(columns_m1, x.taps_m1, x.stride_m1, x.dilated), ifm.width_m1));
  assign slice_m1 = operation_i.part_kernel ? 16'(npu_pkg::PartKernelSlice - 1) : 16'(npu_pkg::DepthFirstSlice - 1);
  assign inputs_m1 = operation_i.depthwise ? 16'(outputs_m1) : least(slice_m1, ifm.depth_m1);
  assign pixel_words_m1 = 4'(inputs_m1 / 16'd8);
  assign input_words = (22'(input_rows_m1) + 22'd1) * (22'(input_columns_m1) + 22'd1) * (22'(pixel_words_m1) + 22'd1);

  logic [5:0] input_end, accumulator_start, input_banks, accumulator_banks;
  assign input_end = operation_i.input_end;
  assign accumulator_start = operation_i.accumulator_start;
  assign input_banks = input_end - 6'(npu_pkg::FirstInputBank);
  assign accumulator_banks = 6'(npu_pkg::Banks) - accumulator_start;

  logic banks_in_order, input_fits, accumulators_fit, has_one_depth, has_whole_bricks;
  assign banks_in_order = 6'(npu_pkg::FirstInputBank) < input_end && input_end <= accumulator_start &&
      accumulator_start < 6'(npu_pkg::Banks);
  assign input_fits = input_words <= 22'(input_banks) * 22'(SlotWords);
  assign accumulators_fit = microblocks <= 17'(accumulator_banks) * 17'(SlotMicroblocks);
  assign has_one_depth = 16'(outputs_m1) == ofm.depth_m1;
  assign has_whole_bricks = 4'(operation_i.block_depth_m1) == 4'(npu_pkg::BrickChannels - 1);
  assign fits_o = banks_in_order && input_fits && accumulators_fit && (has_one_depth || has_whole_bricks);
endmodule
