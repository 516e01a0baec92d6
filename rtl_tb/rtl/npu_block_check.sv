// Whether the kernel unit can run an operation: its largest block fits the banks that it names, and each of its blocks
// starts at a brick. The sequencer asks before it issues one.
module npu_block_check (
  input  logic [npu_pkg::OperationBits-1:0] operation_i,
  output logic                              fits_o
);
  localparam logic [5:0] Banks = 6'd16, InputStart = 6'd2;
  localparam logic [15:0] SubkernelReach = 16'd8;

  /* verilator lint_off UNUSEDSIGNAL */  // only sizes matter here
  operation_t op;
  feature_map_t ifm, ofm;
  window_t y, x;
  /* verilator lint_on UNUSEDSIGNAL */
  assign op = operation_i;
  assign {ifm, ofm, y, x} = {op.ifm, op.ofm, op.y, op.x};

  function automatic logic [15:0] least(input logic [15:0] a, input logic [15:0] b);
    least = a < b ? a : b;
  endfunction

  // What a block reads along one axis in a pass, less one.
  function automatic logic [15:0] extent_m1(input logic [5:0] outputs_m1, input logic [15:0] taps_m1,
                                            input logic [1:0] stride_m1, input logic dilated);
    extent_m1 = 16'(outputs_m1) * (16'(stride_m1) + 16'd1)
                + (least(taps_m1, (SubkernelReach >> dilated) - 16'd1) << dilated);
  endfunction

  logic [5:0] rows_m1, columns_m1;
  logic [6:0] outputs_m1;
  logic [8:0] input_rows_m1, input_columns_m1;
  logic [3:0] words_m1, block_lanes_m1;
  assign rows_m1          = 6'(least(16'(op.block_height_m1), ofm.height_m1));
  assign columns_m1       = 6'(least(16'(op.block_width_m1), ofm.width_m1));
  assign outputs_m1       = 7'(least(16'(op.block_depth_m1), ofm.depth_m1));
  assign input_rows_m1    = 9'(least(extent_m1(rows_m1, y.taps_m1, y.stride_m1, y.dilated), ifm.height_m1));
  assign input_columns_m1 = 9'(least(extent_m1(columns_m1, x.taps_m1, x.stride_m1, x.dilated), ifm.width_m1));
  assign words_m1 = 4'((op.depthwise ? 16'(outputs_m1) : least(op.part_kernel ? 16'd15 : 16'd31, ifm.depth_m1)) >> 3);
  assign block_lanes_m1   = 4'(op.block_depth_m1);

  // A slot has 64 input words, or 32 microblocks of accumulators, for each bank of its pair.
  logic [21:0] input_words;
  logic [16:0] microblocks;
  assign input_words = (22'(input_rows_m1) + 22'd1) * (22'(input_columns_m1) + 22'd1) * (22'(words_m1) + 22'd1);
  assign microblocks = (17'(rows_m1) + 17'd1) * (17'(columns_m1) + 17'd1) * (17'(outputs_m1[6:2]) + 17'd1);

  assign fits_o = InputStart < op.input_end && op.input_end <= op.accumulator_start && op.accumulator_start < Banks
                  && input_words <= 22'({op.input_end - InputStart, 6'd0})
                  && microblocks <= 17'({Banks - op.accumulator_start, 5'd0})
                  && (16'(outputs_m1) == ofm.depth_m1 || block_lanes_m1 == '1);
endmodule
