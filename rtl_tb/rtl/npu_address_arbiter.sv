// The AR or AW channel of one port: grants the core's channels in turn, within the limit on outstanding bursts.
module npu_address_arbiter #(
  parameter int Channels = npu_pkg::ReadChannels  // up to 8
) (
  input logic clk_i,
  input logic rst_ni,

  input logic [5:0] limit_m1_i,
  input logic       retires_i,   // a burst's last data or its response is here

  input  logic [   Channels-1:0] request_i,
  output logic [   Channels-1:0] grant_o,
  input  logic [Channels*32-1:0] address_i,
  input  logic [ Channels*5-1:0] beats_m1_i,

  output logic        valid_o,
  input  logic        ready_i,
  output logic [ 2:0] id_o,
  output logic [31:0] address_o,
  output logic [ 7:0] length_o
);
  logic valid_q;
  logic [2:0] id_q;
  logic [31:0] address_q;
  logic [7:0] length_q;
  assign valid_o = valid_q;
  assign id_o = id_q;
  assign address_o = address_q;
  assign length_o = length_q;

  logic [6:0] outstanding_q;
  logic [Channels-1:0] later_q, candidates, first;  // later_q: the channels after the last one granted
  logic [7:0] one_hot;
  logic [2:0] winner;
  logic has_slot, grants, changes;

  assign candidates = (request_i & later_q) != '0 ? request_i & later_q : request_i;
  assign first = candidates & -candidates;  // the lowest bit that is set
  assign one_hot = 8'(first);
  // Each mask has the channels whose numbers have one bit set.
  assign winner = {(one_hot & 8'hf0) != '0, (one_hot & 8'hcc) != '0, (one_hot & 8'haa) != '0};
  assign has_slot = outstanding_q <= {1'b0, limit_m1_i} || retires_i;
  assign grants = request_i != '0 && has_slot && (!valid_q || ready_i);
  assign grant_o = grants ? first : '0;
  assign changes = grants || valid_q || retires_i;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      outstanding_q <= '0;
      later_q <= '0;
      valid_q <= 1'b0;
      id_q <= '0;
      address_q <= '0;
      length_q <= '0;
    end else if (changes) begin
      outstanding_q <= outstanding_q + 7'(grants) - 7'(retires_i);
      valid_q <= grants || (valid_q && !ready_i);
      if (grants) begin
        later_q <= ~(first | (first - 1'b1));
        id_q <= winner;
        address_q <= address_i[winner*32+:32] & ~32'd7;
        length_q <= {3'd0, beats_m1_i[winner*5+:5]};
      end
    end
  end
endmodule
