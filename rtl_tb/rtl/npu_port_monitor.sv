// Watches one AXI port, for the performance monitor and for the soft reset.
module npu_port_monitor (
  input logic clk_i,
  input logic rst_ni,

  input logic arvalid_i,
  input logic arready_i,
  input logic rvalid_i,
  input logic rready_i,
  input logic rlast_i,
  input logic awvalid_i,
  input logic awready_i,
  input logic wvalid_i,
  input logic wready_i,
  input logic bvalid_i,
  input logic bready_i,

  output logic [7:0] events_o,  // by the low bits of the event's number, which are the same for both ports
  output logic       quiet_o    // no burst is offered or under way
);
  logic [7:0] bursts_q;
  logic read_accepted, read_beat, read_completed, write_accepted, write_beat, write_completed;

  assign read_accepted = arvalid_i && arready_i;
  assign read_beat = rvalid_i && rready_i;
  assign read_completed = read_beat && rlast_i;
  assign write_accepted = awvalid_i && awready_i;
  assign write_beat = wvalid_i && wready_i;
  assign write_completed = bvalid_i && bready_i;

  always_comb begin
    events_o = '0;
    events_o[3'(npu_registers_pkg::Axi0RdTransAccepted)] = read_accepted;
    events_o[3'(npu_registers_pkg::Axi0RdTransCompleted)] = read_completed;
    events_o[3'(npu_registers_pkg::Axi0RdDataBeatReceived)] = read_beat;
    events_o[3'(npu_registers_pkg::Axi0WrTransAccepted)] = write_accepted;
    events_o[3'(npu_registers_pkg::Axi0WrDataBeatWritten)] = write_beat;
  end

  assign quiet_o = bursts_q == '0 && !arvalid_i && !awvalid_i && !wvalid_i;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) bursts_q <= '0;
    else bursts_q <= bursts_q + 8'(read_accepted) + 8'(write_accepted) - 8'(read_completed) - 8'(write_completed);
  end
endmodule
