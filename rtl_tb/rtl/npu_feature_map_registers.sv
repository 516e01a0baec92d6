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

  input logic [npu_pkg::Regions*32-1:0] region_bases_i,
  input logic [   npu_pkg::Regions-1:0] region_ports_i,
  input logic [                   15:0] height_m1_i,
  input logic [                   15:0] width_m1_i,
  input logic [                   15:0] depth_m1_i,

  output feature_map_t map_o,
  output logic         is_int8_o  // after reset an operand is uint8
);
  // The commands that set this operand.
  localparam logic [15:0] SetBase0 = IsOutput ? npu_isa_pkg::SetOfmBase0 : npu_isa_pkg::SetIfmBase0;
  localparam logic [15:0] SetBase1 = IsOutput ? npu_isa_pkg::SetOfmBase1 : npu_isa_pkg::SetIfmBase1;
  localparam logic [15:0] SetBase2 = IsOutput ? npu_isa_pkg::SetOfmBase2 : npu_isa_pkg::SetIfmBase2;
  localparam logic [15:0] SetBase3 = IsOutput ? npu_isa_pkg::SetOfmBase3 : npu_isa_pkg::SetIfmBase3;
  localparam logic [15:0] SetStrideX = IsOutput ? npu_isa_pkg::SetOfmStrideX : npu_isa_pkg::SetIfmStrideX;
  localparam logic [15:0] SetStrideY = IsOutput ? npu_isa_pkg::SetOfmStrideY : npu_isa_pkg::SetIfmStrideY;
  localparam logic [15:0] SetStrideC = IsOutput ? npu_isa_pkg::SetOfmStrideC : npu_isa_pkg::SetIfmStrideC;
  localparam logic [15:0] SetHeight0M1 = IsOutput ? npu_isa_pkg::SetOfmHeight0M1 : npu_isa_pkg::SetIfmHeight0M1;
  localparam logic [15:0] SetHeight1M1 = IsOutput ? npu_isa_pkg::SetOfmHeight1M1 : npu_isa_pkg::SetIfmHeight1M1;
  localparam logic [15:0] SetWidth0M1 = IsOutput ? npu_isa_pkg::SetOfmWidth0M1 : npu_isa_pkg::SetIfmWidth0M1;
  localparam logic [15:0] SetZeroPoint = IsOutput ? npu_isa_pkg::SetOfmZeroPoint : npu_isa_pkg::SetIfmZeroPoint;
  localparam logic [15:0] SetRegion = IsOutput ? npu_isa_pkg::SetOfmRegion : npu_isa_pkg::SetIfmRegion;
  localparam logic [15:0] SetPrecision = IsOutput ? npu_isa_pkg::SetOfmPrecision : npu_isa_pkg::SetIfmPrecision;

  /* verilator lint_off UNUSEDSIGNAL */  // npu_command_check looks at the other fields
  set_ifm_precision_t precision;  // the OFM's has its layout in the same bits
  /* verilator lint_on UNUSEDSIGNAL */
  assign precision = parameter_i;

  logic is_int8_q;
  assign is_int8_o = is_int8_q;

  logic [31:0] base0_q, base1_q, base2_q, base3_q, stride_x_q, stride_y_q, stride_c_q, origin;
  logic [15:0] height0_m1_q, height1_m1_q, width0_m1_q;
  logic [7:0] zero_point_q;
  logic [2:0] region_q;
  logic bricked_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      base0_q <= '0;
      base1_q <= '0;
      base2_q <= '0;
      base3_q <= '0;
      stride_x_q <= '0;
      stride_y_q <= '0;
      stride_c_q <= '0;
      height0_m1_q <= '0;
      height1_m1_q <= '0;
      width0_m1_q <= '0;
      zero_point_q <= '0;
      region_q <= '0;
      bricked_q <= '0;
      is_int8_q <= '0;
    end else if (write_i) begin
      case (code_i)
        SetBase0: base0_q <= payload_i;
        SetBase1: base1_q <= payload_i;
        SetBase2: base2_q <= payload_i;
        SetBase3: base3_q <= payload_i;
        SetStrideX: stride_x_q <= payload_i;
        SetStrideY: stride_y_q <= payload_i;
        SetStrideC: stride_c_q <= payload_i;
        SetHeight0M1: height0_m1_q <= parameter_i;
        SetHeight1M1: height1_m1_q <= parameter_i;
        SetWidth0M1: width0_m1_q <= parameter_i;
        SetZeroPoint: zero_point_q <= parameter_i[7:0];
        SetRegion: region_q <= parameter_i[2:0];
        SetPrecision: begin
          bricked_q <= precision.layout == npu_isa_pkg::LayoutNhcwb16;
          is_int8_q <= 1'b1;  // npu_command_check lets no other type through
        end
        default: ;
      endcase
    end
  end

  assign origin = region_bases_i[32*region_q+:32];
  assign map_o.base0 = origin + base0_q;
  assign map_o.base1 = origin + base1_q;
  assign map_o.base2 = origin + base2_q;
  assign map_o.base3 = origin + base3_q;
  assign map_o.stride_y = stride_y_q;
  assign map_o.stride_x = bricked_q ? 32'(npu_pkg::BrickChannels) : stride_x_q;
  assign map_o.stride_brick = bricked_q ? stride_c_q : 32'(npu_pkg::BrickChannels);
  assign map_o.height0_m1 = height0_m1_q;
  assign map_o.height1_m1 = height1_m1_q;
  assign map_o.width0_m1 = width0_m1_q;
  assign map_o.height_m1 = height_m1_i;
  assign map_o.width_m1 = width_m1_i;
  assign map_o.depth_m1 = depth_m1_i;
  assign map_o.zero_point = zero_point_q;
  assign map_o.bricked = bricked_q;
  assign map_o.port = region_ports_i[region_q];
endmodule
