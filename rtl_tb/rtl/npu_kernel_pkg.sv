// The work that the traversal hands to the kernel's units. As in npu_pkg, the types stand outside the package.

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

// npu_mac_array says what these mean.
typedef struct packed {
  logic       depthwise;
  logic       part_kernel;
  logic [4:0] rows_m1;
  logic [5:0] columns_m1;
  logic [4:0] microblocks_m1;
  logic [6:0] channels_m1;
  logic [2:0] tap_rows_m1;
  logic [2:0] tap_columns_m1;
  logic [1:0] stride_y_m1;
  logic [1:0] stride_x_m1;
  logic       dilated_y;
  logic       dilated_x;
  logic [6:0] pad_top;
  logic [6:0] pad_left;
  logic [8:0] input_rows;
  logic [8:0] input_columns;
  logic [7:0] zero_point;
  logic       input_slot;
  logic       frees_input;
  logic       starts_block;
  logic       ends_block;
  logic       ends_operation;
  logic [5:0] accumulator_start;
} job_t;

// A block of the result, or one brick's channels of it.
typedef struct packed {
  box_t box;
  logic operation;  // which of the two in flight
  logic ends_block;
  logic ends_operation;
} result_t;

package npu_kernel_pkg;

  /* verilator lint_off UNUSEDPARAM */  // each module uses only some
  localparam int BoxBits = 69;
  localparam int FillBits = 32;
  localparam int JobBits = 88;
  localparam int ResultBits = BoxBits + 3;
  localparam int RecordBits = 78;  // shift, scale and bias
  /* verilator lint_on UNUSEDPARAM */

endpackage
