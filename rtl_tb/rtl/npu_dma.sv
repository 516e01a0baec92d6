// The memory-to-memory engine: one transfer at a time, from a read channel to a write channel or to the table RAM.
// Source, target and length may have any alignment: a funnel shifter moves the bytes to the target's lanes.
// The table RAM takes whole words, so there the target and the length must be multiples of 8.
module npu_dma (
  input logic clk_i,
  input logic rst_ni,

  // A transfer, which is sampled at the handshake. Ready means that the engine is idle.
  input  logic      valid_i,
  output logic      ready_o,
  input  transfer_t transfer_i,  // may have no bytes
  output logic      done_o,      // a pulse, once the last write is answered

  // Its read channel of npu_bus.
  output logic        read_valid_o,
  input  logic        read_ready_i,
  output logic [31:0] read_address_o,
  output logic [31:0] read_bytes_o,
  output logic        read_port_o,
  input  logic        read_beat_valid_i,
  output logic        read_beat_ready_o,
  input  logic [63:0] read_beat_data_i,
  input  logic        read_beat_last_i,

  // Its write channel of npu_bus.
  output logic        write_valid_o,
  input  logic        write_ready_i,
  output logic [31:0] write_address_o,
  output logic [31:0] write_bytes_o,
  output logic        write_port_o,
  output logic        write_beat_valid_o,
  input  logic        write_beat_ready_i,
  output logic [63:0] write_beat_data_o,
  input  logic        write_done_i,

  // To the 2 KiB table RAM, which is always ready.
  output logic        table_write_o,
  output logic [ 7:0] table_address_o,  // in 64-bit words
  output logic [63:0] table_data_o
);
  logic done_q;
  logic [7:0] table_address_q;
  assign done_o = done_q;
  assign table_address_o = table_address_q;

  logic busy_q, to_table_q;
  logic priming_q;  // the first beat read does not fill the first beat to write
  logic flushing_q;  // the last beat to write lies wholly in the last beat read
  logic needs_flush_q;
  logic [2:0] rotation_q;
  logic [63:8] previous_q;

  // The lane of a byte is its place in a beat.
  logic [2:0] source_first_lane, source_last_lane, target_first_lane, target_last_lane;
  assign source_first_lane = 3'(transfer_i.source);
  assign target_first_lane = 3'(transfer_i.target);
  assign source_last_lane = source_first_lane + 3'(transfer_i.bytes) - 3'd1;
  assign target_last_lane = target_first_lane + 3'(transfer_i.bytes) - 3'd1;

  logic start, is_empty, beat_read, beat_out, out_valid, out_ready, last_out;

  // The channels queue the requests, so they take them straight from the handshake.
  assign ready_o = !busy_q && read_ready_i && write_ready_i;
  assign start = valid_i && ready_o;
  assign is_empty = transfer_i.bytes == '0;
  assign read_valid_o = start && !is_empty;
  assign read_address_o = transfer_i.source;
  assign read_bytes_o = transfer_i.bytes;
  assign read_port_o = transfer_i.source_port;
  assign write_valid_o = read_valid_o && !transfer_i.to_table;
  assign write_address_o = transfer_i.target;
  assign write_bytes_o = transfer_i.bytes;
  assign write_port_o = transfer_i.target_port;

  // A beat to write is eight bytes out of the last two beats read. It starts `rotation_q` bytes before the newer.
  logic [127:8] window;
  logic [6:0] first_bit;
  assign window = {read_beat_data_i, previous_q};
  assign first_bit = 7'd64 - 7'd8 * 7'(rotation_q);
  assign write_beat_data_o = window[first_bit+:64];

  assign out_valid = flushing_q || (read_beat_valid_i && !priming_q);
  assign out_ready = to_table_q || write_beat_ready_i;
  assign read_beat_ready_o = out_ready;
  assign beat_read = read_beat_valid_i && read_beat_ready_o;
  assign beat_out = out_valid && out_ready;
  assign last_out = beat_out && (flushing_q || (read_beat_last_i && !needs_flush_q));
  assign write_beat_valid_o = out_valid && !to_table_q;
  assign table_write_o = out_valid && to_table_q;
  assign table_data_o = write_beat_data_o;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      busy_q <= 1'b0;
      done_q <= 1'b0;
      to_table_q <= 1'b0;
      priming_q <= 1'b0;
      flushing_q <= 1'b0;
      needs_flush_q <= 1'b0;
      rotation_q <= '0;
      previous_q <= '0;
      table_address_q <= '0;
    end else if (start) begin
      busy_q <= !is_empty;
      done_q <= is_empty;
      to_table_q <= transfer_i.to_table;
      priming_q <= source_first_lane > target_first_lane;
      needs_flush_q <= source_last_lane > target_last_lane;
      rotation_q <= target_first_lane - source_first_lane;
      table_address_q <= 8'(transfer_i.target / 32'd8);
    end else if (busy_q) begin
      if (beat_read) begin
        previous_q <= read_beat_data_i[63:8];
        priming_q <= 1'b0;
        flushing_q <= read_beat_last_i && needs_flush_q;
      end else if (beat_out) begin
        flushing_q <= 1'b0;
      end
      if (table_write_o) table_address_q <= table_address_q + 8'd1;
      if (to_table_q ? last_out : write_done_i) begin
        busy_q <= 1'b0;
        done_q <= 1'b1;
      end
    end else begin
      done_q <= 1'b0;
    end
  end
endmodule
