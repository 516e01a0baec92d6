// The sizes that several modules share, and what the command decoder hands to the units that do the work.
// Compile the packages first. Their types stand outside them, because Icarus 11 aborts on npu_pkg::name_t, and their
// constants are named in full, because Yosys 0.23 has no import.
package npu_pkg;
  /* verilator lint_off UNUSEDPARAM */  // each module uses only some
  localparam int Regions = 8;
  localparam int Ports = 2;  // 0 is axi0 (sram), and 1 is axi1 (ext)
  localparam int MostOperations = 2;  // in flight

  // The channels of npu_bus. A channel's number is its AXI ID.
  localparam int ReadChannels = 5;
  localparam int CommandChannel = 0;
  localparam int IfmChannel = 1;
  localparam int WeightChannel = 2;
  localparam int ScaleChannel = 3;
  localparam int DmaReadChannel = 4;
  localparam int WriteChannels = 2;
  localparam int OfmChannel = 0;
  localparam int DmaWriteChannel = 1;

  localparam int LongestBurstBytes = 256;
  localparam int MostWritesInFlight = 32;  // the largest limit that AXI_LIMIT can give a port

  // The shared RAM. The stream sees the tables in its last banks, though this core keeps them in a RAM of their own.
  localparam int Banks = 16;
  localparam int BankBytes = 1024;
  localparam int FirstInputBank = 2;
  localparam int TableBytes = 2048;

  localparam int BrickChannels = 16;  // and so bytes, in int8
  localparam int ScaleRecordBytes = 10;  // a channel's bias, scale and shift

  // One pass over a block covers at most this many inputs along an axis, and this many of their channels.
  localparam int SubkernelReach = 8;
  localparam int DepthFirstSlice = 32;
  localparam int PartKernelSlice = 16;
  /* verilator lint_on UNUSEDPARAM */
endpackage

// In these types addresses are absolute and ports are resolved. A name in _m1 is a count less one.

// An int8 operand. Element (y, x, c), with y and x counted from its tile's corner, is at
//   base + y * stride_y + x * stride_x + (c / 16) * stride_brick + c % 16
// in either layout. Tiles 0 and 2 hold x <= width0_m1, and tiles 1 and 3 the rest.
// Tile 0 holds y <= height0_m1, and tile 1 holds y <= height1_m1.
typedef struct packed {
  logic [31:0] base0;
  logic [31:0] base1;
  logic [31:0] base2;
  logic [31:0] base3;
  logic [31:0] stride_y;
  logic [31:0] stride_x;
  logic [31:0] stride_brick;
  logic [15:0] height0_m1;
  logic [15:0] height1_m1;
  logic [15:0] width0_m1;
  logic [15:0] height_m1;
  logic [15:0] width_m1;
  logic [15:0] depth_m1;
  logic [7:0]  zero_point;    // two's complement
  logic        bricked;       // NHCWB16
  logic        port;
} feature_map_t;

// The kernel along one axis. Padding after the input follows from the input's size.
typedef struct packed {
  logic [15:0] taps_m1;
  logic [1:0]  stride_m1;
  logic        dilated;     // taps are two apart
  logic [6:0]  pad_before;
} window_t;

// Compressed weights, or biases and scales.
typedef struct packed {
  logic [31:0] address;
  logic [31:0] bytes;
  logic        port;
} span_t;

// One convolution or depthwise convolution. A fully connected layer is a convolution.
typedef struct packed {
  logic         depthwise;
  logic         part_kernel;
  feature_map_t ifm;
  feature_map_t ofm;
  window_t      y;
  window_t      x;
  span_t        weights;
  span_t        scales;
  logic [4:0]   block_height_m1;
  logic [5:0]   block_width_m1;
  logic [6:0]   block_depth_m1;
  logic [1:0]   blockdep;
  logic [5:0]   input_end;          // IFM_IB_END, in banks
  logic [5:0]   accumulator_start;  // AB_START, in banks
  logic [1:0]   rounding;           // as in SET_OFM_PRECISION
  logic [7:0]   clamp_min;          // two's complement
  logic [7:0]   clamp_max;
  logic         table_enable;
  logic [2:0]   table_slot;
} operation_t;

// One DMA transfer.
typedef struct packed {
  logic [31:0] source;
  logic [31:0] target;       // with to_table, the offset into the table RAM
  logic [31:0] bytes;
  logic        source_port;
  logic        target_port;
  logic        to_table;
} transfer_t;
