// Queues a channel's requests and cuts them into bursts, one a cycle. A burst stays within one aligned block of the
// longest size allowed, which divides 4 KiB: so no burst crosses a 4 KiB boundary, as AXI demands.
module npu_burst_splitter #(
  parameter int BurstBytes = npu_pkg::LongestBurstBytes  // 64, 128 or 256
) (
  input logic clk_i,
  input logic rst_ni,

  input  logic [npu_pkg::Ports*2-1:0] max_beats_i,   // by port
  input  logic                        unanswered_i,  // the channel has bursts in flight
  output logic                        active_port_o, // and they are on this port

  input  logic        valid_i,
  output logic        ready_o,
  input  logic [31:0] address_i,
  input  logic [31:0] bytes_i,
  input  logic        port_i,

  output logic        burst_valid_o,
  input  logic        burst_taken_i,
  output logic        burst_port_o,
  output logic [31:0] burst_address_o,
  output logic [ 4:0] burst_beats_m1_o,
  output logic [ 2:0] burst_last_lane_o,
  output logic        burst_ends_request_o
);
  localparam int QueuedRequests = 4;

  logic active_port_q;
  assign active_port_o = active_port_q;

  logic queued;
  logic [31:0] address, bytes, done_q, left_m1;
  logic [1:0] max_beats;
  logic [7:0] block_mask, room_m1, size_m1, span_m1;

  npu_fifo #(
    .Width(1 + 32 + 32),
    .Depth(QueuedRequests)
  ) u_requests (
    .clk_i,
    .rst_ni,
    .in_valid_i (valid_i),
    .in_ready_o (ready_o),
    .in_data_i  ({port_i, address_i, bytes_i}),
    .out_valid_o(queued),
    .out_ready_i(burst_taken_i && burst_ends_request_o),
    .out_data_o ({burst_port_o, address, bytes})
  );

  // Two ports could answer out of order, so a channel drains one before it turns to the other.
  assign burst_valid_o = queued && (!unanswered_i || burst_port_o == active_port_q);

  assign max_beats = burst_port_o ? max_beats_i[3:2] : max_beats_i[1:0];
  assign block_mask = {max_beats >= 2'd2, max_beats >= 2'd1, 6'h3f} & 8'(BurstBytes - 1);
  assign burst_address_o = address + done_q;
  assign left_m1 = bytes - done_q - 32'd1;
  assign room_m1 = ~burst_address_o[7:0] & block_mask;
  assign burst_ends_request_o = left_m1 <= {24'd0, room_m1};
  assign size_m1 = burst_ends_request_o ? left_m1[7:0] : room_m1;
  assign span_m1 = size_m1 + {5'd0, burst_address_o[2:0]};
  assign burst_beats_m1_o = span_m1[7:3];
  assign burst_last_lane_o = span_m1[2:0];

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      done_q <= '0;
      active_port_q <= 1'b0;
    end else if (burst_taken_i) begin
      done_q <= burst_ends_request_o ? '0 : done_q + {24'd0, size_m1} + 32'd1;
      active_port_q <= burst_port_o;
    end
  end
endmodule
