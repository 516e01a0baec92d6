// Keeps what the SET commands write, and shows the operation and the transfer that an OP command would now start.
module npu_command_decoder (
    input logic clk_i,
    input logic rst_ni,

    input logic [8*32-1:0] region_bases_i,
    input logic [     7:0] region_ports_i,

    input logic        execute_i,
    input logic [15:0] code_i,
    input logic [15:0] parameter_i,
    input logic [31:0] payload_i,

    output logic                              supported_o,  // the command, and all that it would start
    output logic                              writes_ext_o, // it would write to axi1, which is read-only on a U55
    output logic [npu_pkg::OperationBits-1:0] operation_o,
    output logic [ npu_pkg::TransferBits-1:0] transfer_o
);
  localparam logic [31:0] TableStart = 32'd14336;  // the last 2 KiB of the 16 KiB that the stream sees
  localparam logic [32:0] TableBytes = 33'd2048;

  logic [31:0] weight_base_q, weight_bytes_q, scale_base_q, dma_source_q, dma_target_q, dma_bytes_q;
  logic [19:0] scale_bytes_q;
  logic [15:0] height_m1_q, width_m1_q, depth_m1_q, ifm_depth_m1_q, reach_y_m1_q, reach_x_m1_q;
  logic [7:0] pad_bottom_q, pad_right_q, clamp_min_q, clamp_max_q;
  logic [6:0] pad_top_q, pad_left_q, block_depth_m1_q;
  logic [5:0] block_width_m1_q, input_end_q, accumulator_start_q;
  logic [4:0] block_height_m1_q;
  logic [2:0] weight_region_q, scale_region_q, source_region_q, target_region_q, table_slot_q;
  logic [1:0] stride_y_m1_q, stride_x_m1_q, rounding_q, blockdep_q;
  logic dilate_y_q, dilate_x_q, part_kernel_q, table_enable_q, to_table_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {weight_base_q, weight_bytes_q, scale_base_q, scale_bytes_q, dma_source_q, dma_target_q, dma_bytes_q} <= '0;
      {height_m1_q, width_m1_q, depth_m1_q, ifm_depth_m1_q, reach_y_m1_q, reach_x_m1_q} <= '0;
      {pad_top_q, pad_left_q, pad_bottom_q, pad_right_q, clamp_min_q, clamp_max_q} <= '0;
      {block_height_m1_q, block_width_m1_q, block_depth_m1_q, input_end_q, accumulator_start_q} <= '0;
      {weight_region_q, scale_region_q, source_region_q, target_region_q, table_slot_q} <= '0;
      {stride_y_m1_q, stride_x_m1_q, rounding_q, blockdep_q} <= '0;
      {dilate_y_q, dilate_x_q, part_kernel_q, table_enable_q, to_table_q} <= '0;
    end else if (execute_i) begin
      case (code_i)
        npu_isa_pkg::SetIfmPadTop: pad_top_q <= parameter_i[6:0];
        npu_isa_pkg::SetIfmPadLeft: pad_left_q <= parameter_i[6:0];
        npu_isa_pkg::SetIfmPadBottom: pad_bottom_q <= parameter_i[7:0];
        npu_isa_pkg::SetIfmPadRight: pad_right_q <= parameter_i[7:0];
        npu_isa_pkg::SetIfmDepthM1: ifm_depth_m1_q <= parameter_i;
        npu_isa_pkg::SetIfmIbEnd: input_end_q <= parameter_i[5:0];
        npu_isa_pkg::SetAbStart: accumulator_start_q <= parameter_i[5:0];
        npu_isa_pkg::SetBlockdep: blockdep_q <= parameter_i[1:0];
        npu_isa_pkg::SetOfmHeightM1: height_m1_q <= parameter_i;
        npu_isa_pkg::SetOfmWidthM1: width_m1_q <= parameter_i;
        npu_isa_pkg::SetOfmDepthM1: depth_m1_q <= parameter_i;
        npu_isa_pkg::SetOfmPrecision: rounding_q <= parameter_i[15:14];
        npu_isa_pkg::SetOfmBlkHeightM1: block_height_m1_q <= parameter_i[4:0];
        npu_isa_pkg::SetOfmBlkWidthM1: block_width_m1_q <= parameter_i[5:0];
        npu_isa_pkg::SetOfmBlkDepthM1: block_depth_m1_q <= parameter_i[6:0];
        npu_isa_pkg::SetKernelHeightM1: reach_y_m1_q <= parameter_i;
        npu_isa_pkg::SetKernelWidthM1: reach_x_m1_q <= parameter_i;
        npu_isa_pkg::SetKernelStride: begin
          stride_x_m1_q <= {parameter_i[6], parameter_i[0]};
          stride_y_m1_q <= {parameter_i[9], parameter_i[1]};
          {dilate_y_q, dilate_x_q, part_kernel_q} <= parameter_i[4:2];
        end
        npu_isa_pkg::SetActivation: {table_enable_q, table_slot_q} <= {parameter_i[4], parameter_i[2:0]};
        npu_isa_pkg::SetActivationMin: clamp_min_q <= parameter_i[7:0];
        npu_isa_pkg::SetActivationMax: clamp_max_q <= parameter_i[7:0];
        npu_isa_pkg::SetWeightRegion: weight_region_q <= parameter_i[2:0];
        npu_isa_pkg::SetWeightBase: weight_base_q <= payload_i;
        npu_isa_pkg::SetWeightLength: weight_bytes_q <= payload_i;
        npu_isa_pkg::SetScaleRegion: scale_region_q <= parameter_i[2:0];
        npu_isa_pkg::SetScaleBase: scale_base_q <= payload_i;
        npu_isa_pkg::SetScaleLength: scale_bytes_q <= payload_i[19:0];
        npu_isa_pkg::SetDma0SrcRegion: source_region_q <= parameter_i[2:0];
        npu_isa_pkg::SetDma0DstRegion: {to_table_q, target_region_q} <= {parameter_i[8], parameter_i[2:0]};
        npu_isa_pkg::SetDma0Src: dma_source_q <= payload_i;
        npu_isa_pkg::SetDma0Dst: dma_target_q <= payload_i;
        npu_isa_pkg::SetDma0Len: dma_bytes_q <= payload_i;
        default: ;
      endcase
    end
  end

  // The operation.
  operation_t operation;
  logic [npu_pkg::FeatureMapBits-1:0] ifm, ofm;
  logic [npu_pkg::WindowBits-1:0] window_y, window_x;
  logic [15:0] ifm_height_m1, ifm_width_m1;
  logic depthwise, height_fits, width_fits, ifm_is_int8, ofm_is_int8, has_constants, operation_supported;
  span_t weights, scales;

  assign depthwise = code_i == npu_isa_pkg::OpDepthwise;

  npu_axis_decoder u_y (
      .outputs_m1_i(height_m1_q),
      .reach_m1_i  (reach_y_m1_q),
      .stride_m1_i (stride_y_m1_q),
      .dilated_i   (dilate_y_q),
      .pad_before_i(pad_top_q),
      .pad_after_i (pad_bottom_q),
      .window_o    (window_y),
      .inputs_m1_o (ifm_height_m1),
      .fits_o      (height_fits)
  );

  npu_axis_decoder u_x (
      .outputs_m1_i(width_m1_q),
      .reach_m1_i  (reach_x_m1_q),
      .stride_m1_i (stride_x_m1_q),
      .dilated_i   (dilate_x_q),
      .pad_before_i(pad_left_q),
      .pad_after_i (pad_right_q),
      .window_o    (window_x),
      .inputs_m1_o (ifm_width_m1),
      .fits_o      (width_fits)
  );

  npu_feature_map_registers #(.IsOutput(1'b0)) u_ifm (
      .clk_i, .rst_ni, .code_i, .parameter_i, .payload_i, .region_bases_i, .region_ports_i,
      .write_i    (execute_i),
      .height_m1_i(ifm_height_m1),
      .width_m1_i (ifm_width_m1),
      .depth_m1_i (depthwise ? depth_m1_q : ifm_depth_m1_q),
      .map_o      (ifm),
      .is_int8_o  (ifm_is_int8)
  );

  npu_feature_map_registers #(.IsOutput(1'b1)) u_ofm (
      .clk_i, .rst_ni, .code_i, .parameter_i, .payload_i, .region_bases_i, .region_ports_i,
      .write_i    (execute_i),
      .height_m1_i(height_m1_q),
      .width_m1_i (width_m1_q),
      .depth_m1_i (depth_m1_q),
      .map_o      (ofm),
      .is_int8_o  (ofm_is_int8)
  );

  assign weights.address = region_bases_i[32*weight_region_q+:32] + weight_base_q;
  assign weights.bytes = weight_bytes_q;
  assign weights.port = region_ports_i[weight_region_q];
  assign scales.address = region_bases_i[32*scale_region_q+:32] + scale_base_q;
  assign scales.bytes = 32'(scale_bytes_q);
  assign scales.port = region_ports_i[scale_region_q];

  assign operation.depthwise = depthwise;
  assign operation.part_kernel = part_kernel_q;
  assign operation.ifm = ifm;
  assign operation.ofm = ofm;
  assign operation.y = window_y;
  assign operation.x = window_x;
  assign operation.weights = weights;
  assign operation.scales = scales;
  assign operation.block_height_m1 = block_height_m1_q;
  assign operation.block_width_m1 = block_width_m1_q;
  assign operation.block_depth_m1 = block_depth_m1_q;
  assign operation.blockdep = blockdep_q;
  assign operation.input_end = input_end_q;
  assign operation.accumulator_start = accumulator_start_q;
  assign operation.rounding = rounding_q;
  assign operation.clamp_min = clamp_min_q;
  assign operation.clamp_max = clamp_max_q;
  assign operation.table_enable = table_enable_q;
  assign operation.table_slot = table_slot_q;
  assign operation_o = operation;

  // Weights and scales lie on 16-byte boundaries, with a record of 10 bytes for each channel.
  assign has_constants = weight_bytes_q != '0 && scale_bytes_q >= (20'(depth_m1_q) + 20'd1) * 20'd10 &&
      {weight_base_q[3:0], weight_bytes_q[3:0], scale_base_q[3:0]} == '0;
  assign operation_supported = ifm_is_int8 && ofm_is_int8 && height_fits && width_fits && has_constants;

  // The transfer.
  transfer_t transfer;
  logic [31:0] table_offset;
  logic transfer_supported;

  assign table_offset = dma_target_q - TableStart;
  assign transfer.source = region_bases_i[32*source_region_q+:32] + dma_source_q;
  assign transfer.target = to_table_q ? table_offset : region_bases_i[32*target_region_q+:32] + dma_target_q;
  assign transfer.bytes = dma_bytes_q;
  assign transfer.source_port = region_ports_i[source_region_q];
  assign transfer.target_port = !to_table_q && region_ports_i[target_region_q];
  assign transfer.to_table = to_table_q;
  assign transfer_o = transfer;
  assign transfer_supported = !to_table_q ||
      (33'(table_offset) + 33'(dma_bytes_q) <= TableBytes && {table_offset[2:0], dma_bytes_q[2:0]} == '0);

  // The command.
  logic known, starts_operation, starts_transfer;

  npu_command_check u_check (.code_i, .parameter_i, .payload_top_i(payload_i[31:20]), .supported_o(known));

  assign starts_operation = depthwise || code_i == npu_isa_pkg::OpConv;
  assign starts_transfer = code_i == npu_isa_pkg::OpDmaStart;
  assign supported_o = known && (operation_supported || !starts_operation) && (transfer_supported || !starts_transfer);
  assign writes_ext_o = (starts_operation && operation.ofm.port) || (starts_transfer && transfer.target_port);
endmodule
