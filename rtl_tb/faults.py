"""The faults that plant_faults.py puts in the RTL. Each replaces a piece of one file, and names its test."""

from typing import NamedTuple

REGISTERS = "test_control.py::test_host_registers"
CONTROL = "test_control.py::test_fetcher_decoder_and_sequencer"
BUS = "test_bus.py::test_channels_share_the_ports"
DMA = "test_bus.py::test_dma_values"
DMA_TIME = "test_bus.py::test_dma_time"
BANKS = "test_arithmetic.py::test_banks"
ARRAY = "test_arithmetic.py::test_mac_array[4]"
OUTPUT = "test_arithmetic.py::test_output_stage"
WEIGHTS = "test_arithmetic.py::test_weight_decoder"
KERNEL = "test_kernel.py::test_kernel[corner]"
REFUSALS = "test_kernel.py::test_kernel[refuses]"
OVERLAP = "test_kernel.py::test_kernel[input_grows|dependent_layers]"


class Fault(NamedTuple):
    name: str
    test: str
    module: str  # or package
    right: str  # stands once in it
    wrong: str


FAULTS = (
    Fault("parse-error-not-a-fault", REGISTERS, "npu_host_registers", "broken || parse_error_q ||", "broken ||"),
    Fault("lost-dma-wait", CONTROL, "npu_sequencer", "transfers_q > parameter_i[0]", "1'b0"),
    Fault("short-kernel-wait", CONTROL, "npu_sequencer", "> parameter_i[1:0]", "> parameter_i[1:0] + 3'd1"),
    Fault("scales-in-wrong-region", CONTROL, "npu_command_decoder", "[32*scale_region_q+:", "[32*weight_region_q+:"),
    Fault("no-round-robin", BUS, "npu_address_arbiter", "~(first | (first - 1'b1))", "'0"),
    Fault(
        "burst-crosses-boundary", DMA, "npu_burst_splitter", "~burst_address_o[7:0] &", "~8'(burst_address_o[2:0]) &"
    ),
    Fault("one-more-outstanding", DMA, "npu_address_arbiter", "{1'b0, limit_m1_i}", "{1'b0, limit_m1_i} + 7'd1"),
    Fault("lost-last-dma-beat", DMA, "npu_dma", "source_last_lane > target_last_lane", "source_last_lane > 3'd6"),
    Fault(
        "extra-cycle-a-beat",
        DMA_TIME,
        "npu_read_channel",
        ".out_valid_o(beat_valid_o),\n    .out_ready_i(beat_ready_i),\n    .out_data_o (beat_data_o)\n  );",
        """.out_valid_o(buffered), .out_ready_i(leaves), .out_data_o(beat_data_o));
        logic rests_q = 1'b0;
        assign beat_valid_o = buffered && !rests_q;
        always @(posedge clk_i) rests_q <= leaves === 1'b1;""",
    ),
    Fault("fill-ignores-drain", BANKS, "npu_banks", "& ~for_array & ~for_drain", "& ~for_array"),
    Fault("input-overruns-accumulators", BANKS, "npu_banks", "input_end_i <= accumulator_start", "1'b1"),
    Fault("boundary-moves-early", BANKS, "npu_slot_pair", " && boundary_i == boundary_q", ""),
    Fault("narrow-sums", ARRAY, "npu_kernel_pkg", "int SumBits = 23", "int SumBits = 21"),
    Fault("padding-lanes-count", ARRAY, "npu_dot_products", "3'(i) <= last_lane_i", "1'b1"),
    Fault("no-wait-for-accumulators", ARRAY, "npu_mac_array", "(accumulator_room_i || !job_i.starts_block)", "1'b1"),
    Fault("weights-not-fetched-ahead", ARRAY, "npu_weight_queue", "count_q != CountBits'(Beats)", "!has_group_o"),
    Fault("rounding-bit", OUTPUT, "npu_output_stage", "negative ? unit - 64'd1", "negative ? unit"),
    Fault("double-rounding-too-early", OUTPUT, "npu_output_stage", "shift > DoublingShift", "shift >= DoublingShift"),
    Fault("unsigned-table-index", OUTPUT, "npu_output_stage", "level4_q + 8'd128", "level4_q"),
    Fault("lost-quotient-carry", WEIGHTS, "npu_weight_parser", "lane == 0 ? 16'(index_base_q) : '0", "16'd0"),
    Fault("indices-lead-too-far", WEIGHTS, "npu_weight_parser", "lead_q < MaxLead", "lead_q <= MaxLead"),
    Fault("wide-weight-accepted", WEIGHTS, "npu_weight_parser", "code > 16'd511", "code > 16'd1023"),
    Fault("seven-weights-a-cycle", WEIGHTS, "npu_zero_runs", "pair < npu_weight_pkg::BeatWeights", "pair < 7"),
    Fault("unfit-block-starts", REFUSALS, "npu_block_check", "input_end <= accumulator_start", "1'b1"),
    Fault("lost-write-carry", KERNEL, "npu_write_back", "carries ? beat_data_o : '0", "'0"),
    Fault("lost-blockdep", OVERLAP, "npu_traversal", "<= 7'(operation_i.blockdep)", "<= 7'd127"),
)
