// The work that the traversal hands to the kernel's units. As in npu_pkg, the types stand outside the package.
package npu_kernel_pkg;
  /* verilator lint_off UNUSEDPARAM */  // each module uses only some
  localparam int QueueDepth = 8;  // how far the traversal may run ahead of each unit
  localparam int MicroblockChannels = 4;  // that the MAC array computes together
  localparam int GroupPhases = 4;  // see npu_mac_array
  localparam int SumBits = 23;  // of a group's 32 products

  // The widths of the types below, for npu_fifo. Yosys 0.23 has no $bits of a type, and Icarus 11 gives 0 for that of
  // a variable. Verilator's lint finds a width that is wrong.
  localparam int FillBits = 32;
  localparam int JobBits = 88;
  localparam int ResultBits = 72;
  localparam int ScaleRecordBits = 78;
  /* verilator lint_on UNUSEDPARAM */
endpackage

// Part of a feature map. It starts at a brick.
typedef struct packed {
  logic [15:0] top;
  logic [15:0] left;
  logic [11:0] brick;
  logic [8:0]  rows_m1;
  logic [8:0]  columns_m1;
  logic [6:0]  channels_m1;
} box_t;

// What the input channel will bring for one input slot: nothing, if the window is all padding.
typedef struct packed {
  logic [8:0] rows;
  logic [8:0] columns;
  logic [6:0] channels_m1;
  logic       bricked;
  logic [5:0] input_end;
} fill_t;

// One pass over a block of the result, for one slice of the input's channels and one sub-kernel.
typedef struct packed {
  logic       depthwise;
  logic       part_kernel;
  logic [4:0] rows_m1;
  logic [5:0] columns_m1;
  logic [4:0] microblocks_m1;
  logic [6:0] channels_m1;        // of the input, in this slice
  logic [2:0] tap_rows_m1;
  logic [2:0] tap_columns_m1;
  logic [1:0] stride_y_m1;
  logic [1:0] stride_x_m1;
  logic       dilated_y;
  logic       dilated_x;
  logic [6:0] pad_top;            // the padding that comes before the stored input
  logic [6:0] pad_left;
  logic [8:0] input_rows;         // as stored: whatever lies beyond them is padding too
  logic [8:0] input_columns;
  logic [7:0] zero_point;
  logic       input_slot;
  logic       frees_input;        // no later job needs this input
  logic       starts_block;       // claims a slot of accumulators, and counts from zero
  logic       ends_block;         // hands that slot on
  logic       ends_operation;
  logic [5:0] accumulator_start;
} job_t;

// A block of the result, or one brick's channels of it.
typedef struct packed {
  box_t box;
  logic operation;       // which of the two in flight
  logic ends_block;
  logic ends_operation;
} result_t;

// What the output stage needs for one channel.
typedef struct packed {
  logic [5:0]  shift;
  logic [31:0] scale;
  logic [39:0] bias;
} scale_record_t;
