// Says whether a command, with the values of its fields, is in the subset. Reserved bits must be 0.
module npu_command_check (
  input  logic [15:0] code_i,
  input  logic [15:0] parameter_i,
  input  logic [11:0] payload_top_i,  // bits 31:20
  output logic        supported_o
);
  localparam int RegionBits = $clog2(npu_pkg::Regions);

  function automatic logic fits(input logic [15:0] value, input int bits);
    fits = (value >> bits) == '0;
  endfunction

  function automatic logic is_int8_map(input logic is_signed, input logic [1:0] precision, input logic [1:0] layout);
    is_int8_map = is_signed && precision == npu_isa_pkg::PrecisionB8 &&
        (layout == npu_isa_pkg::LayoutNhwc || layout == npu_isa_pkg::LayoutNhcwb16);
  endfunction

  // The parameter, as each command that has several fields reads it.
  set_ifm_precision_t ifm;
  set_ofm_precision_t ofm;
  set_activation_t activation;
  /* verilator lint_off UNUSEDSIGNAL */  // any stride, order and dilation will do, and any mask of other cores
  set_kernel_stride_t kernel;
  set_dma0_dst_region_t target;
  /* verilator lint_on UNUSEDSIGNAL */
  assign ifm = parameter_i;
  assign ofm = parameter_i;
  assign activation = parameter_i;
  assign kernel = parameter_i;
  assign target = parameter_i;

  logic ifm_is_int8, ifm_supported;
  assign ifm_is_int8 = is_int8_map(ifm.is_signed, ifm.precision, ifm.layout);
  assign ifm_supported = ifm_is_int8 && {ifm.rounding, ifm.scaling, ifm.reserved2, ifm.reserved1, ifm.reserved0} == '0;

  logic ofm_is_int8, has_rounding, ofm_supported;
  assign ofm_is_int8 = is_int8_map(ofm.is_signed, ofm.precision, ofm.layout);
  assign has_rounding = ofm.rounding <= npu_isa_pkg::RoundingNatural;
  assign ofm_supported = ofm_is_int8 && has_rounding && {ofm.global_scale, ofm.reserved1, ofm.reserved0} == '0;

  logic is_table, has_function, has_clip_range, activation_supported;
  assign is_table = activation.function_code >= npu_isa_pkg::FunctionTable0 &&
      activation.function_code <= npu_isa_pkg::FunctionTable7;
  assign has_function = is_table || activation.function_code == npu_isa_pkg::FunctionRelu;
  assign has_clip_range = activation.clip_range == npu_isa_pkg::ClipRangeOfm ||
      activation.clip_range == npu_isa_pkg::ClipRangeInt8;
  assign activation_supported = has_function && has_clip_range && {activation.reserved1, activation.reserved0} == '0;

  logic kernel_supported;
  assign kernel_supported = kernel.decomposition == npu_isa_pkg::DecompositionD8x8 &&
      {kernel.reserved1, kernel.reserved0} == '0;

  logic reaches_this_core, target_supported;
  assign reaches_this_core = !target.internal || 1'(target.region);
  assign target_supported = reaches_this_core && target.dimensions == npu_isa_pkg::Dimensions1d &&
      {target.reserved1, target.reserved0} == '0;

  logic is_int8;
  assign is_int8 = parameter_i[15:7] == '0 || parameter_i[15:7] == '1;

  always_comb begin
    case (code_i)
      npu_isa_pkg::OpStop, npu_isa_pkg::OpIrq, npu_isa_pkg::SetIfmDepthM1, npu_isa_pkg::SetKernelWidthM1,
      npu_isa_pkg::SetKernelHeightM1, npu_isa_pkg::SetOfmWidthM1, npu_isa_pkg::SetOfmHeightM1,
      npu_isa_pkg::SetOfmDepthM1, npu_isa_pkg::SetIfmWidth0M1, npu_isa_pkg::SetIfmHeight0M1,
      npu_isa_pkg::SetIfmHeight1M1, npu_isa_pkg::SetOfmWidth0M1, npu_isa_pkg::SetOfmHeight0M1,
      npu_isa_pkg::SetOfmHeight1M1:
        supported_o = 1'b1;
      // Vela extends the sign of a negative address into the parameter.
      npu_isa_pkg::SetIfmBase0, npu_isa_pkg::SetIfmBase1, npu_isa_pkg::SetIfmBase2, npu_isa_pkg::SetIfmBase3,
      npu_isa_pkg::SetOfmBase0, npu_isa_pkg::SetOfmBase1, npu_isa_pkg::SetOfmBase2, npu_isa_pkg::SetOfmBase3,
      npu_isa_pkg::SetIfmStrideX, npu_isa_pkg::SetIfmStrideY, npu_isa_pkg::SetIfmStrideC,
      npu_isa_pkg::SetOfmStrideX, npu_isa_pkg::SetOfmStrideY, npu_isa_pkg::SetOfmStrideC,
      npu_isa_pkg::SetWeightBase, npu_isa_pkg::SetScaleBase, npu_isa_pkg::SetDma0Src, npu_isa_pkg::SetDma0Dst:
        supported_o = 1'b1;
      npu_isa_pkg::OpConv, npu_isa_pkg::OpDepthwise, npu_isa_pkg::OpDmaStart, npu_isa_pkg::SetIfmUpscale,
      npu_isa_pkg::SetAccFormat, npu_isa_pkg::SetWeightLength, npu_isa_pkg::SetDma0Len:
        supported_o = parameter_i == '0;
      npu_isa_pkg::OpDmaWait: supported_o = fits(parameter_i, 1);
      npu_isa_pkg::OpKernelWait, npu_isa_pkg::SetBlockdep: supported_o = fits(parameter_i, 2);
      npu_isa_pkg::SetOfmBlkHeightM1: supported_o = fits(parameter_i, 5);
      npu_isa_pkg::SetOfmBlkWidthM1, npu_isa_pkg::SetIfmIbEnd, npu_isa_pkg::SetAbStart:
        supported_o = fits(parameter_i, 6);
      npu_isa_pkg::SetOfmBlkDepthM1, npu_isa_pkg::SetIfmPadTop, npu_isa_pkg::SetIfmPadLeft:
        supported_o = fits(parameter_i, 7);
      npu_isa_pkg::SetIfmPadBottom, npu_isa_pkg::SetIfmPadRight: supported_o = fits(parameter_i, 8);
      npu_isa_pkg::SetIfmRegion, npu_isa_pkg::SetOfmRegion, npu_isa_pkg::SetWeightRegion, npu_isa_pkg::SetScaleRegion,
      npu_isa_pkg::SetDma0SrcRegion:
        supported_o = fits(parameter_i, RegionBits);
      npu_isa_pkg::SetIfmZeroPoint, npu_isa_pkg::SetOfmZeroPoint, npu_isa_pkg::SetActivationMin,
      npu_isa_pkg::SetActivationMax:
        supported_o = is_int8;
      npu_isa_pkg::SetScaleLength: supported_o = parameter_i == '0 && payload_top_i == '0;
      npu_isa_pkg::SetIfmPrecision: supported_o = ifm_supported;
      npu_isa_pkg::SetOfmPrecision: supported_o = ofm_supported;
      npu_isa_pkg::SetActivation: supported_o = activation_supported;
      npu_isa_pkg::SetKernelStride: supported_o = kernel_supported;
      npu_isa_pkg::SetDma0DstRegion: supported_o = target_supported;
      default: supported_o = 1'b0;
    endcase
  end
endmodule
