// The commands in the subset: their codes, the values of their fields, and the parameters that have several fields.
// test_constants.py holds all of this file equal to npudriver.isa, by name.
package npu_isa_pkg;
  /* verilator lint_off UNUSEDPARAM */  // each module uses only some
  localparam logic [15:0] HasPayload = 16'h4000;  // set in the code of a command that a 32-bit payload follows

  localparam logic [15:0] OpStop = 16'h0000;
  localparam logic [15:0] OpIrq = 16'h0001;
  localparam logic [15:0] OpConv = 16'h0002;
  localparam logic [15:0] OpDepthwise = 16'h0003;
  localparam logic [15:0] OpDmaStart = 16'h0010;
  localparam logic [15:0] OpDmaWait = 16'h0011;
  localparam logic [15:0] OpKernelWait = 16'h0012;

  localparam logic [15:0] SetIfmPadTop = 16'h0100;
  localparam logic [15:0] SetIfmPadLeft = 16'h0101;
  localparam logic [15:0] SetIfmPadRight = 16'h0102;
  localparam logic [15:0] SetIfmPadBottom = 16'h0103;
  localparam logic [15:0] SetIfmDepthM1 = 16'h0104;
  localparam logic [15:0] SetIfmPrecision = 16'h0105;
  localparam logic [15:0] SetIfmUpscale = 16'h0107;
  localparam logic [15:0] SetIfmZeroPoint = 16'h0109;
  localparam logic [15:0] SetIfmWidth0M1 = 16'h010a;
  localparam logic [15:0] SetIfmHeight0M1 = 16'h010b;
  localparam logic [15:0] SetIfmHeight1M1 = 16'h010c;
  localparam logic [15:0] SetIfmIbEnd = 16'h010d;
  localparam logic [15:0] SetIfmRegion = 16'h010f;
  localparam logic [15:0] SetOfmWidthM1 = 16'h0111;
  localparam logic [15:0] SetOfmHeightM1 = 16'h0112;
  localparam logic [15:0] SetOfmDepthM1 = 16'h0113;
  localparam logic [15:0] SetOfmPrecision = 16'h0114;
  localparam logic [15:0] SetOfmBlkWidthM1 = 16'h0115;
  localparam logic [15:0] SetOfmBlkHeightM1 = 16'h0116;
  localparam logic [15:0] SetOfmBlkDepthM1 = 16'h0117;
  localparam logic [15:0] SetOfmZeroPoint = 16'h0118;
  localparam logic [15:0] SetOfmWidth0M1 = 16'h011a;
  localparam logic [15:0] SetOfmHeight0M1 = 16'h011b;
  localparam logic [15:0] SetOfmHeight1M1 = 16'h011c;
  localparam logic [15:0] SetOfmRegion = 16'h011f;
  localparam logic [15:0] SetKernelWidthM1 = 16'h0120;
  localparam logic [15:0] SetKernelHeightM1 = 16'h0121;
  localparam logic [15:0] SetKernelStride = 16'h0122;
  localparam logic [15:0] SetAccFormat = 16'h0124;
  localparam logic [15:0] SetActivation = 16'h0125;
  localparam logic [15:0] SetActivationMin = 16'h0126;
  localparam logic [15:0] SetActivationMax = 16'h0127;
  localparam logic [15:0] SetWeightRegion = 16'h0128;
  localparam logic [15:0] SetScaleRegion = 16'h0129;
  localparam logic [15:0] SetAbStart = 16'h012d;
  localparam logic [15:0] SetBlockdep = 16'h012f;
  localparam logic [15:0] SetDma0SrcRegion = 16'h0130;
  localparam logic [15:0] SetDma0DstRegion = 16'h0131;

  localparam logic [15:0] SetIfmBase0 = 16'h4000;
  localparam logic [15:0] SetIfmBase1 = 16'h4001;
  localparam logic [15:0] SetIfmBase2 = 16'h4002;
  localparam logic [15:0] SetIfmBase3 = 16'h4003;
  localparam logic [15:0] SetIfmStrideX = 16'h4004;
  localparam logic [15:0] SetIfmStrideY = 16'h4005;
  localparam logic [15:0] SetIfmStrideC = 16'h4006;
  localparam logic [15:0] SetOfmBase0 = 16'h4010;
  localparam logic [15:0] SetOfmBase1 = 16'h4011;
  localparam logic [15:0] SetOfmBase2 = 16'h4012;
  localparam logic [15:0] SetOfmBase3 = 16'h4013;
  localparam logic [15:0] SetOfmStrideX = 16'h4014;
  localparam logic [15:0] SetOfmStrideY = 16'h4015;
  localparam logic [15:0] SetOfmStrideC = 16'h4016;
  localparam logic [15:0] SetWeightBase = 16'h4020;
  localparam logic [15:0] SetWeightLength = 16'h4021;
  localparam logic [15:0] SetScaleBase = 16'h4022;
  localparam logic [15:0] SetScaleLength = 16'h4023;
  localparam logic [15:0] SetDma0Src = 16'h4030;
  localparam logic [15:0] SetDma0Dst = 16'h4031;
  localparam logic [15:0] SetDma0Len = 16'h4032;

  // Each is named for its field, and then for its meaning.
  localparam logic [1:0] PrecisionB8 = 2'd0;
  localparam logic [1:0] LayoutNhwc = 2'd0;
  localparam logic [1:0] LayoutNhcwb16 = 2'd1;
  localparam logic [1:0] RoundingDouble = 2'd0;
  localparam logic [1:0] RoundingTruncate = 2'd1;
  localparam logic [1:0] RoundingNatural = 2'd2;
  localparam logic WeightOrderPartKernel = 1'd1;
  localparam logic DecompositionD8x8 = 1'd0;
  localparam logic [4:0] FunctionRelu = 5'd0;
  localparam logic [4:0] FunctionTable0 = 5'd16;
  localparam logic [4:0] FunctionTable7 = 5'd23;
  localparam logic [2:0] ClipRangeOfm = 3'd0;
  localparam logic [2:0] ClipRangeInt8 = 3'd3;
  localparam logic [1:0] Dimensions1d = 2'd0;
  /* verilator lint_on UNUSEDPARAM */
endpackage

typedef struct packed {
  logic [1:0] rounding;
  logic [3:0] reserved2;
  logic [1:0] scaling;
  logic [1:0] layout;
  logic [1:0] reserved1;
  logic [1:0] precision;
  logic       reserved0;
  logic       is_signed;
} set_ifm_precision_t;

typedef struct packed {
  logic [1:0] rounding;
  logic [4:0] reserved1;
  logic       global_scale;
  logic [1:0] layout;
  logic [2:0] reserved0;
  logic [1:0] precision;
  logic       is_signed;
} set_ofm_precision_t;

// The high and the low bit of an axis make its stride, less one.
typedef struct packed {
  logic [5:0] reserved1;
  logic       stride_y_high;
  logic [1:0] reserved0;
  logic       stride_x_high;
  logic       decomposition;
  logic       dilate_y;
  logic       dilate_x;
  logic       weight_order;
  logic       stride_y_low;
  logic       stride_x_low;
} set_kernel_stride_t;

typedef struct packed {
  logic       reserved1;
  logic [2:0] clip_range;
  logic [6:0] reserved0;
  logic [4:0] function_code;
} set_activation_t;

// With `internal`, the region is a mask of cores.
typedef struct packed {
  logic [4:0] reserved1;
  logic [1:0] dimensions;
  logic       internal;
  logic [4:0] reserved0;
  logic [2:0] region;
} set_dma0_dst_region_t;
