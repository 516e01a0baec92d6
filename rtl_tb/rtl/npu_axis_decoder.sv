// The kernel along one axis, and the size of the input there, which no command gives.
module npu_axis_decoder (
  input logic [15:0] outputs_m1_i,
  input logic [15:0] reach_m1_i,    // KERNEL_WIDTH_M1 or KERNEL_HEIGHT_M1, which include the dilation
  input logic [ 1:0] stride_m1_i,
  input logic        dilated_i,
  input logic [ 6:0] pad_before_i,
  input logic [ 7:0] pad_after_i,

  output window_t        window_o,
  output logic    [15:0] inputs_m1_o,
  output logic           fits_o        // there are from 1 to 65,536 inputs
);
  logic [19:0] last_start, last_tap, inputs_m1;

  assign window_o.taps_m1 = reach_m1_i >> dilated_i;
  assign window_o.stride_m1 = stride_m1_i;
  assign window_o.dilated = dilated_i;
  assign window_o.pad_before = pad_before_i;

  assign last_start = 20'(outputs_m1_i) * (20'(stride_m1_i) + 20'd1);
  assign last_tap = 20'(window_o.taps_m1) << dilated_i;
  assign inputs_m1 = last_start + last_tap - 20'(pad_before_i) - 20'(pad_after_i);
  assign inputs_m1_o = inputs_m1[15:0];
  assign fits_o = inputs_m1[19:16] == '0;
endmodule
