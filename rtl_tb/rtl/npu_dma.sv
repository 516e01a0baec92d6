// The memory-to-memory engine: one transfer at a time, from a read channel to a write channel or to the table RAM.
// Source, target and length may have any alignment: a funnel shifter moves the bytes to the target's lanes.
// The table RAM takes whole words, so there the target and the length must be multiples of 8.
module npu_dma (
  input  logic        clk_i,
  input  logic        rst_ni,

  // A transfer, whose fields are sampled at the handshake. Ready means that the engine is idle.
  input  logic        valid_i,
  output logic        ready_o,
  input  logic [31:0] source_i,
  input  logic        source_port_i,
  input  logic [31:0] target_i,       // with to_table_i, a byte offset in the table RAM
  input  logic        target_port_i,
  input  logic [31:0] bytes_i,        // may be 0
  input  logic        to_table_i,
  output logic        done_o,         // a pulse, once the last write is answered

  // To read channel 4 of npu_bus.
  output logic        read_valid_o,
  input  logic        read_ready_i,
  output logic [31:0] read_address_o,
  output logic [31:0] read_bytes_o,
  output logic        read_port_o,
  input  logic        read_beat_valid_i,
  output logic        read_beat_ready_o,
  input  logic [63:0] read_beat_data_i,
  input  logic        read_beat_last_i,

  // To write channel 1 of npu_bus.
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
  output logic [7:0]  table_address_o,  // in 64-bit words
  output logic [63:0] table_data_o
);
  logic busy_q, to_table_q;
  logic priming_q;   // the first beat read does not fill the first beat to write
  logic flushing_q;  // the last beat to write lies wholly in the last beat read
  logic needs_flush_q;
  logic [2:0] rotation_q;
  logic [63:8] previous_q;

  logic start, is_empty, beat_read, beat_out, out_valid, out_ready, last_out;
  logic [2:0] source_last_lane, target_last_lane;
  logic [127:8] window;

  // The channels queue the requests, so they take them straight from the handshake.
  assign ready_o         = !busy_q && read_ready_i && write_ready_i;
  assign start           = valid_i && ready_o;
  assign is_empty        = bytes_i == '0;
  assign read_valid_o    = start && !is_empty;
  assign read_address_o  = source_i;
  assign read_bytes_o    = bytes_i;
  assign read_port_o     = source_port_i;
  assign write_valid_o   = read_valid_o && !to_table_i;
  assign write_address_o = target_i;
  assign write_bytes_o   = bytes_i;
  assign write_port_o    = target_port_i;

  assign source_last_lane = source_i[2:0] + bytes_i[2:0] - 3'd1;
  assign target_last_lane = target_i[2:0] + bytes_i[2:0] - 3'd1;

  assign window             = {read_beat_data_i, previous_q};
  assign write_beat_data_o  = window[7'd64-{1'b0, rotation_q, 3'b000}+:64];
  assign out_valid          = flushing_q || (read_beat_valid_i && !priming_q);
  assign out_ready          = to_table_q || write_beat_ready_i;
  assign read_beat_ready_o  = out_ready;
  assign beat_read          = read_beat_valid_i && read_beat_ready_o;
  assign beat_out           = out_valid && out_ready;
  assign last_out           = beat_out && (flushing_q || (read_beat_last_i && !needs_flush_q));
  assign write_beat_valid_o = out_valid && !to_table_q;
  assign table_write_o      = out_valid && to_table_q;
  assign table_data_o       = write_beat_data_o;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      busy_q          <= 1'b0;
      done_o          <= 1'b0;
      to_table_q      <= 1'b0;
      priming_q       <= 1'b0;
      flushing_q      <= 1'b0;
      needs_flush_q   <= 1'b0;
      rotation_q      <= '0;
      previous_q      <= '0;
      table_address_o <= '0;
    end else if (start) begin
      busy_q          <= !is_empty;
      done_o          <= is_empty;
      to_table_q      <= to_table_i;
      priming_q       <= source_i[2:0] > target_i[2:0];
      needs_flush_q   <= source_last_lane > target_last_lane;
      rotation_q      <= target_i[2:0] - source_i[2:0];
      table_address_o <= target_i[10:3];
    end else if (busy_q) begin
      if (beat_read) begin
        previous_q <= read_beat_data_i[63:8];
        priming_q  <= 1'b0;
        flushing_q <= read_beat_last_i && needs_flush_q;
      end else if (beat_out) begin
        flushing_q <= 1'b0;
      end
      if (table_write_o) table_address_o <= table_address_o + 8'd1;
      if (to_table_q ? last_out : write_done_i) begin
        busy_q <= 1'b0;
        done_o <= 1'b1;
      end
    end else begin
      done_o <= 1'b0;
    end
  end
endmodule
