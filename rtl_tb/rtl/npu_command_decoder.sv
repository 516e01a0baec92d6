// Keeps what the SET commands write, and shows the operation and the transfer that an OP command would now start.
module npu_command_decoder (
  input logic clk_i,
  input logic rst_ni,

  input logic [npu_pkg::Regions*32-1:0] region_bases_i,
  input logic [   npu_pkg::Regions-1:0] region_ports_i,

  input logic        execute_i,
  input logic [15:0] code_i,
  input logic [15:0] parameter_i,
  input logic [31:0] payload_i,

  output logic       supported_o,   // the command, and all that it would start
  output logic       writes_ext_o,  // it would write to axi1, which is read-only on a U55
  output operation_t operation_o,
  output transfer_t  transfer_o
);
  localparam int TableStart = npu_pkg::Banks * npu_pkg::BankBytes - npu_pkg::TableBytes;

  // The parameter, as each command that has several fields reads it.
  /* verilator lint_off UNUSEDSIGNAL */  // npu_command_check looks at the other fields
  set_ofm_precision_t precision;
  set_kernel_stride_t kernel;
  set_activation_t activation;
  set_dma0_dst_region_t target;
  /* verilator lint_on UNUSEDSIGNAL */
  assign precision = parameter_i;
  assign kernel = parameter_i;
  assign activation = parameter_i;
  assign target = parameter_i;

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
      weight_base_q <= '0;
      weight_bytes_q <= '0;
      scale_base_q <= '0;
      scale_bytes_q <= '0;
      dma_source_q <= '0;
      dma_target_q <= '0;
      dma_bytes_q <= '0;
      height_m1_q <= '0;
      width_m1_q <= '0;
      depth_m1_q <= '0;
      ifm_depth_m1_q <= '0;
      reach_y_m1_q <= '0;
      reach_x_m1_q <= '0;
      pad_top_q <= '0;
      pad_left_q <= '0;
      pad_bottom_q <= '0;
      pad_right_q <= '0;
      clamp_min_q <= '0;
      clamp_max_q <= '0;
      block_height_m1_q <= '0;
      block_width_m1_q <= '0;
      block_depth_m1_q <= '0;
      input_end_q <= '0;
      accumulator_start_q <= '0;
      weight_region_q <= '0;
      scale_region_q <= '0;
      source_region_q <= '0;
      target_region_q <= '0;
      table_slot_q <= '0;
      stride_y_m1_q <= '0;
      stride_x_m1_q <= '0;
      rounding_q <= '0;
      blockdep_q <= '0;
      dilate_y_q <= '0;
      dilate_x_q <= '0;
      part_kernel_q <= '0;
      table_enable_q <= '0;
      to_table_q <= '0;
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
        npu_isa_pkg::SetOfmPrecision: rounding_q <= precision.rounding;
        npu_isa_pkg::SetOfmBlkHeightM1: block_height_m1_q <= parameter_i[4:0];
        npu_isa_pkg::SetOfmBlkWidthM1: block_width_m1_q <= parameter_i[5:0];
        npu_isa_pkg::SetOfmBlkDepthM1: block_depth_m1_q <= parameter_i[6:0];
        npu_isa_pkg::SetKernelHeightM1: reach_y_m1_q <= parameter_i;
        npu_isa_pkg::SetKernelWidthM1: reach_x_m1_q <= parameter_i;
        npu_isa_pkg::SetKernelStride: begin
          stride_x_m1_q <= {kernel.stride_x_high, kernel.stride_x_low};
          stride_y_m1_q <= {kernel.stride_y_high, kernel.stride_y_low};
          dilate_x_q <= kernel.dilate_x;
          dilate_y_q <= kernel.dilate_y;
          part_kernel_q <= kernel.weight_order == npu_isa_pkg::WeightOrderPartKernel;
        end
        npu_isa_pkg::SetActivation: begin
          table_enable_q <= activation.function_code >= npu_isa_pkg::FunctionTable0;
          table_slot_q <= 3'(activation.function_code - npu_isa_pkg::FunctionTable0);
        end
        npu_isa_pkg::SetActivationMin: clamp_min_q <= parameter_i[7:0];
        npu_isa_pkg::SetActivationMax: clamp_max_q <= parameter_i[7:0];
        npu_isa_pkg::SetWeightRegion: weight_region_q <= parameter_i[2:0];
        npu_isa_pkg::SetWeightBase: weight_base_q <= payload_i;
        npu_isa_pkg::SetWeightLength: weight_bytes_q <= payload_i;
        npu_isa_pkg::SetScaleRegion: scale_region_q <= parameter_i[2:0];
        npu_isa_pkg::SetScaleBase: scale_base_q <= payload_i;
        npu_isa_pkg::SetScaleLength: scale_bytes_q <= payload_i[19:0];
        npu_isa_pkg::SetDma0SrcRegion: source_region_q <= parameter_i[2:0];
        npu_isa_pkg::SetDma0DstRegion: begin
          to_table_q <= target.internal;
          target_region_q <= target.region;
        end
        npu_isa_pkg::SetDma0Src: dma_source_q <= payload_i;
        npu_isa_pkg::SetDma0Dst: dma_target_q <= payload_i;
        npu_isa_pkg::SetDma0Len: dma_bytes_q <= payload_i;
        default: ;
      endcase
    end
  end

  // The operation.
  feature_map_t ifm, ofm;
  window_t window_y, window_x;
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

  npu_feature_map_registers #(
    .IsOutput(1'b0)
  ) u_ifm (
    .clk_i,
    .rst_ni,
    .code_i,
    .parameter_i,
    .payload_i,
    .region_bases_i,
    .region_ports_i,
    .write_i    (execute_i),
    .height_m1_i(ifm_height_m1),
    .width_m1_i (ifm_width_m1),
    .depth_m1_i (depthwise ? depth_m1_q : ifm_depth_m1_q),
    .map_o      (ifm),
    .is_int8_o  (ifm_is_int8)
  );

  npu_feature_map_registers #(
    .IsOutput(1'b1)
  ) u_ofm (
    .clk_i,
    .rst_ni,
    .code_i,
    .parameter_i,
    .payload_i,
    .region_bases_i,
    .region_ports_i,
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

  assign operation_o.depthwise = depthwise;
  assign operation_o.part_kernel = part_kernel_q;
  assign operation_o.ifm = ifm;
  assign operation_o.ofm = ofm;
  assign operation_o.y = window_y;
  assign operation_o.x = window_x;
  assign operation_o.weights = weights;
  assign operation_o.scales = scales;
  assign operation_o.block_height_m1 = block_height_m1_q;
  assign operation_o.block_width_m1 = block_width_m1_q;
  assign operation_o.block_depth_m1 = block_depth_m1_q;
  assign operation_o.blockdep = blockdep_q;
  assign operation_o.input_end = input_end_q;
  assign operation_o.accumulator_start = accumulator_start_q;
  assign operation_o.rounding = rounding_q;
  assign operation_o.clamp_min = clamp_min_q;
  assign operation_o.clamp_max = clamp_max_q;
  assign operation_o.table_enable = table_enable_q;
  assign operation_o.table_slot = table_slot_q;

  // Weights and scales lie on 16-byte boundaries, and each channel has a record.
  logic has_records, constants_aligned;
  assign has_records = scale_bytes_q >= (20'(depth_m1_q) + 20'd1) * 20'(npu_pkg::ScaleRecordBytes);
  assign constants_aligned = {weight_base_q[3:0], weight_bytes_q[3:0], scale_base_q[3:0]} == '0;
  assign has_constants = weight_bytes_q != '0 && has_records && constants_aligned;
  assign operation_supported = ifm_is_int8 && ofm_is_int8 && height_fits && width_fits && has_constants;

  // The transfer.
  logic [31:0] table_offset;
  logic transfer_supported;

  assign table_offset = dma_target_q - 32'(TableStart);
  assign transfer_o.source = region_bases_i[32*source_region_q+:32] + dma_source_q;
  assign transfer_o.target = to_table_q ? table_offset : region_bases_i[32*target_region_q+:32] + dma_target_q;
  assign transfer_o.bytes = dma_bytes_q;
  assign transfer_o.source_port = region_ports_i[source_region_q];
  assign transfer_o.target_port = !to_table_q && region_ports_i[target_region_q];
  assign transfer_o.to_table = to_table_q;

  logic within_tables, in_whole_words;
  assign within_tables = 33'(table_offset) + 33'(dma_bytes_q) <= 33'(npu_pkg::TableBytes);
  assign in_whole_words = {table_offset[2:0], dma_bytes_q[2:0]} == '0;
  assign transfer_supported = !to_table_q || (within_tables && in_whole_words);

  // The command.
  logic known, starts_operation, starts_transfer;

  npu_command_check u_check (
    .code_i,
    .parameter_i,
    .payload_top_i(payload_i[31:20]),
    .supported_o  (known)
  );

  assign starts_operation = depthwise || code_i == npu_isa_pkg::OpConv;
  assign starts_transfer = code_i == npu_isa_pkg::OpDmaStart;
  assign supported_o = known && (operation_supported || !starts_operation) && (transfer_supported || !starts_transfer);
  assign writes_ext_o = (starts_operation && ofm.port) || (starts_transfer && transfer_o.target_port);
endmodule
