// Says whether a command, with the values of its fields, is in the subset. Reserved bits must be 0.
module npu_command_check (
    input  logic [15:0] code_i,
    input  logic [15:0] parameter_i,
    input  logic [11:0] payload_top_i,  // bits 31:20
    output logic        supported_o
);
  localparam logic [15:0] Signed = 16'h0001;
  localparam logic [15:0] Bricked = 16'h0040;
  localparam logic [15:0] Rounding = 16'hc000;
  localparam logic [15:0] StrideOrderAndDilation = 16'h025f;
  localparam logic [15:0] Region = 16'h0007;
  localparam logic [15:0] Internal = 16'h0100;

  logic [15:0] free;  // the bits of the parameter that may be set
  logic allowed, is_int8, is_signed, has_rounding, has_function, has_clip_range, reaches_this_core;

  assign is_int8 = parameter_i[15:7] == '0 || parameter_i[15:7] == '1;
  assign is_signed = (parameter_i & Signed) != '0;
  assign has_rounding = (parameter_i & Rounding) != Rounding;
  assign has_function = parameter_i[4:0] == 5'd0 || parameter_i[4:3] == 2'b10;  // a clamp alone, or a table
  assign has_clip_range = parameter_i[14:12] == 3'd0 || parameter_i[14:12] == 3'd3;  // the OFM's, or int8
  assign reaches_this_core = (parameter_i & Internal) == '0 || parameter_i[0];  // the region is then a mask of cores

  always_comb begin
    free = '1;
    allowed = 1'b1;
    case (code_i)
      npu_isa_pkg::OpStop, npu_isa_pkg::OpIrq,
      npu_isa_pkg::SetIfmDepthM1, npu_isa_pkg::SetKernelWidthM1, npu_isa_pkg::SetKernelHeightM1,
      npu_isa_pkg::SetOfmWidthM1, npu_isa_pkg::SetOfmHeightM1, npu_isa_pkg::SetOfmDepthM1,
      npu_isa_pkg::SetIfmWidth0M1, npu_isa_pkg::SetIfmHeight0M1, npu_isa_pkg::SetIfmHeight1M1,
      npu_isa_pkg::SetOfmWidth0M1, npu_isa_pkg::SetOfmHeight0M1, npu_isa_pkg::SetOfmHeight1M1:
        free = '1;
      // Vela extends the sign of a negative address into the parameter.
      npu_isa_pkg::SetIfmBase0, npu_isa_pkg::SetIfmBase1, npu_isa_pkg::SetIfmBase2, npu_isa_pkg::SetIfmBase3,
      npu_isa_pkg::SetOfmBase0, npu_isa_pkg::SetOfmBase1, npu_isa_pkg::SetOfmBase2, npu_isa_pkg::SetOfmBase3,
      npu_isa_pkg::SetIfmStrideX, npu_isa_pkg::SetIfmStrideY, npu_isa_pkg::SetIfmStrideC,
      npu_isa_pkg::SetOfmStrideX, npu_isa_pkg::SetOfmStrideY, npu_isa_pkg::SetOfmStrideC,
      npu_isa_pkg::SetWeightBase, npu_isa_pkg::SetScaleBase, npu_isa_pkg::SetDma0Src, npu_isa_pkg::SetDma0Dst:
        free = '1;
      npu_isa_pkg::OpConv, npu_isa_pkg::OpDepthwise, npu_isa_pkg::OpDmaStart,
      npu_isa_pkg::SetIfmUpscale, npu_isa_pkg::SetAccFormat, npu_isa_pkg::SetWeightLength, npu_isa_pkg::SetDma0Len:
        free = '0;
      npu_isa_pkg::OpDmaWait: free = 16'h0001;
      npu_isa_pkg::OpKernelWait, npu_isa_pkg::SetBlockdep: free = 16'h0003;
      npu_isa_pkg::SetOfmBlkHeightM1: free = 16'h001f;
      npu_isa_pkg::SetOfmBlkWidthM1, npu_isa_pkg::SetIfmIbEnd, npu_isa_pkg::SetAbStart: free = 16'h003f;
      npu_isa_pkg::SetOfmBlkDepthM1, npu_isa_pkg::SetIfmPadTop, npu_isa_pkg::SetIfmPadLeft: free = 16'h007f;
      npu_isa_pkg::SetIfmPadBottom, npu_isa_pkg::SetIfmPadRight: free = 16'h00ff;
      npu_isa_pkg::SetKernelStride: free = StrideOrderAndDilation;
      npu_isa_pkg::SetIfmRegion, npu_isa_pkg::SetOfmRegion, npu_isa_pkg::SetWeightRegion,
      npu_isa_pkg::SetScaleRegion, npu_isa_pkg::SetDma0SrcRegion:
        free = Region;
      npu_isa_pkg::SetIfmZeroPoint, npu_isa_pkg::SetOfmZeroPoint,
      npu_isa_pkg::SetActivationMin, npu_isa_pkg::SetActivationMax:
        allowed = is_int8;
      npu_isa_pkg::SetDma0DstRegion: begin
        free = Region | Internal;
        allowed = reaches_this_core;
      end
      npu_isa_pkg::SetIfmPrecision: begin
        free = Signed | Bricked;
        allowed = is_signed;
      end
      npu_isa_pkg::SetOfmPrecision: begin
        free = Signed | Bricked | Rounding;
        allowed = is_signed && has_rounding;
      end
      npu_isa_pkg::SetActivation: begin
        free = 16'h701f;
        allowed = has_function && has_clip_range;
      end
      npu_isa_pkg::SetScaleLength: begin
        free = '0;
        allowed = payload_top_i == '0;
      end
      default: allowed = 1'b0;
    endcase
  end

  assign supported_o = allowed && (parameter_i & ~free) == '0;
endmodule
