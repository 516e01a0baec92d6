// The command registers of one operand, resolved into a feature_map_t.
module npu_feature_map_registers #(
    parameter logic IsOutput = 1'b0
) (
    input logic clk_i,
    input logic rst_ni,

    input logic        write_i,
    input logic [15:0] code_i,
    input logic [15:0] parameter_i,
    input logic [31:0] payload_i,

    input logic [8*32-1:0] region_bases_i,
    input logic [     7:0] region_ports_i,
    input logic [    15:0] height_m1_i,
    input logic [    15:0] width_m1_i,
    input logic [    15:0] depth_m1_i,

    output logic [npu_pkg::FeatureMapBits-1:0] map_o,
    output logic                               is_int8_o  // after reset an operand is uint8
);
  localparam logic [31:0] BrickBytes = 32'd16;
  localparam int BrickedBit = 6;

  logic [31:0] base0_q, base1_q, base2_q, base3_q, stride_x_q, stride_y_q, stride_c_q, origin;
  logic [15:0] height0_m1_q, height1_m1_q, width0_m1_q;
  logic [7:0] zero_point_q;
  logic [2:0] region_q;
  logic bricked_q;
  feature_map_t map;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      {base0_q, base1_q, base2_q, base3_q, stride_x_q, stride_y_q, stride_c_q} <= '0;
      {height0_m1_q, height1_m1_q, width0_m1_q, zero_point_q, region_q, bricked_q, is_int8_o} <= '0;
    end else if (write_i) begin
      case (code_i)
        IsOutput ? npu_isa_pkg::SetOfmBase0 : npu_isa_pkg::SetIfmBase0: base0_q <= payload_i;
        IsOutput ? npu_isa_pkg::SetOfmBase1 : npu_isa_pkg::SetIfmBase1: base1_q <= payload_i;
        IsOutput ? npu_isa_pkg::SetOfmBase2 : npu_isa_pkg::SetIfmBase2: base2_q <= payload_i;
        IsOutput ? npu_isa_pkg::SetOfmBase3 : npu_isa_pkg::SetIfmBase3: base3_q <= payload_i;
        IsOutput ? npu_isa_pkg::SetOfmStrideX : npu_isa_pkg::SetIfmStrideX: stride_x_q <= payload_i;
        IsOutput ? npu_isa_pkg::SetOfmStrideY : npu_isa_pkg::SetIfmStrideY: stride_y_q <= payload_i;
        IsOutput ? npu_isa_pkg::SetOfmStrideC : npu_isa_pkg::SetIfmStrideC: stride_c_q <= payload_i;
        IsOutput ? npu_isa_pkg::SetOfmHeight0M1 : npu_isa_pkg::SetIfmHeight0M1: height0_m1_q <= parameter_i;
        IsOutput ? npu_isa_pkg::SetOfmHeight1M1 : npu_isa_pkg::SetIfmHeight1M1: height1_m1_q <= parameter_i;
        IsOutput ? npu_isa_pkg::SetOfmWidth0M1 : npu_isa_pkg::SetIfmWidth0M1: width0_m1_q <= parameter_i;
        IsOutput ? npu_isa_pkg::SetOfmZeroPoint : npu_isa_pkg::SetIfmZeroPoint: zero_point_q <= parameter_i[7:0];
        IsOutput ? npu_isa_pkg::SetOfmRegion : npu_isa_pkg::SetIfmRegion: region_q <= parameter_i[2:0];
        IsOutput ? npu_isa_pkg::SetOfmPrecision : npu_isa_pkg::SetIfmPrecision: begin
          bricked_q <= parameter_i[BrickedBit];
          is_int8_o <= 1'b1;  // npu_command_check lets no other type through
        end
        default: ;
      endcase
    end
  end

  assign origin = region_bases_i[32*region_q+:32];
  assign map.base0 = origin + base0_q;
  assign map.base1 = origin + base1_q;
  assign map.base2 = origin + base2_q;
  assign map.base3 = origin + base3_q;
  assign map.stride_y = stride_y_q;
  assign map.stride_x = bricked_q ? BrickBytes : stride_x_q;
  assign map.stride_brick = bricked_q ? stride_c_q : BrickBytes;
  assign map.height0_m1 = height0_m1_q;
  assign map.height1_m1 = height1_m1_q;
  assign map.width0_m1 = width0_m1_q;
  assign map.height_m1 = height_m1_i;
  assign map.width_m1 = width_m1_i;
  assign map.depth_m1 = depth_m1_i;
  assign map.zero_point = zero_point_q;
  assign map.bricked = bricked_q;
  assign map.port = region_ports_i[region_q];
  assign map_o = map;
endmodule
