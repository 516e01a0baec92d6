"""ExecuTorch's kernels against instructions that were counted under QEMU, against closed forms, and in programs."""

import json
from dataclasses import replace
from itertools import product

import pytest

from npudriver.executorch import JUMP, MOVE, Call
from npudriver.program import CpuNode
from npusim import Simulator
from npusim.boards.cores import CORES
from npusim.cpu.cost.demand import has_law
from npusim.cpu.cost.executorch.calls import LAWS, operator_of, work_of
from npusim.cpu.cost.executorch.loops import carries
from npusim.cpu.cost.kernels import COPY, executorch_kernels_of
from npusim.cpu.cost.timing import INTERPRETER_CYCLES, cost_of
from npusim.cpu.costing import Costing
from tests.cpu.costs import A55, CLOCK, M33, M55
from tests.cpu.executorch_costs import CHANNELS_LAST, INT8, call, constant, demand, tensor

MAP, BYTES = tensor(1, 24, 20, 20), tensor(1, 24, 20, 20, dtype="int8")
POOLED, ROWS = tensor(1, 24, 10, 10), tensor(20, 80)
CALLS = {
    "quantise": call("quantized_decomposed::quantize_per_tensor.out", MAP, *INT8, BYTES),
    "dequantise": call("quantized_decomposed::dequantize_per_tensor.out", BYTES, *INT8, None, MAP),
    "quantise for Cortex-M": call("cortex_m::quantize_per_tensor.out", MAP, *INT8, BYTES),
    "dequantise for Cortex-M": call("cortex_m::dequantize_per_tensor.out", BYTES, *INT8, MAP),
    "hardtanh": call("hardtanh.out", MAP, 0.0, 6.0, MAP),
    "gelu": call("gelu.out", MAP, "none", MAP),
    "add": call("add.out", MAP, MAP, 1, MAP),
    "scale channels": call("mul.out", MAP, tensor(24, 1, 1), MAP),
    "reorder": call(
        "dim_order_ops::_to_dim_order_copy.out", MAP, False, list(CHANNELS_LAST), replace(MAP, dim_order=CHANNELS_LAST)
    ),
    "view": call("view_copy.out", MAP, [24, 400], tensor(24, 400)),
    "permute": call("permute_copy.out", MAP, [0, 2, 3, 1], tensor(1, 20, 20, 24)),
    "slice": call("slice_copy.Tensor_out", MAP, 3, 0, 10, 1, tensor(1, 24, 20, 10)),
    "join": call("cat.out", [MAP, MAP], -1, tensor(1, 24, 20, 40)),
    "split": call("split_with_sizes_copy.out", ROWS, [16, 64], 1, [tensor(20, 16), tensor(20, 64)]),
    "expand": call("expand_copy.out", tensor(20, 1), [20, 80], False, ROWS),
    "pad": call("constant_pad_nd.out", MAP, [1, 1, 1, 1], 0, tensor(1, 24, 22, 22)),
    "index": call("index.Tensor_out", ROWS, [None, tensor(4, 5, dtype="int64")], tensor(20, 4, 5)),
    "argmax": call("argmax.out", MAP, 1, False, tensor(1, 20, 20, dtype="int64")),
    "mean": call("mean.out", MAP, [-1, -2], False, None, tensor(1, 24)),
    "softmax": call("_softmax.out", ROWS, -1, False, ROWS),
    "top 5": call(
        "topk.values", tensor(4, 1000), 5, -1, True, True, tensor(4, 5), tensor(4, 5, dtype="int64"), returns=2
    ),
    "layer norm": call(
        "native_layer_norm.out", ROWS, [80], tensor(80), tensor(80), 1e-5, ROWS, tensor(20, 1), tensor(20, 1), returns=3
    ),
    "pool": call("avg_pool2d.out", MAP, [3, 3], [2, 2], [1, 1], False, True, None, POOLED),
    "upsample": call("upsample_bilinear2d.vec_out", POOLED, [20, 20], False, None, MAP),
    "convolution": call(
        "convolution.out", MAP, tensor(24, 6, 3, 3), tensor(24), [2, 2], [1, 1], [1, 1], False, [0, 0], 4, POOLED
    ),
    "linear": call("addmm.out", tensor(50), ROWS, tensor(80, 50), 1, 1, tensor(20, 50)),
}
# On the Cortex-M33, M55 and A55. The tables were fitted to other shapes.
COUNTED = {
    "quantise": (1_500_000, 372_000, 18_200),
    "dequantise": (77_000, 67_400, 14_600),
    "quantise for Cortex-M": (144_000, 27_200, 20_000),
    "dequantise for Cortex-M": (77_000, 15_800, 14_600),
    "hardtanh": (193_000, 192_000, 55_500),
    "gelu": (34_700_000, 902_000, 973_000),
    "add": (212_000, 212_000, 116_000),
    "scale channels": (374_000, 374_000, 267_000),
    "reorder": (383_000, 374_000, 248_000),
    "view": (22_100, 22_100, 6_360),
    "permute": (835_000, 508_000, 632_000),
    "slice": (179_000, 178_000, 148_000),
    "join": (98_500, 97_500, 67_500),
    "split": (7_550, 2_970, 3_150),
    "expand": (127_000, 136_000, 112_000),
    "pad": (113_000, 131_000, 95_100),
    "index": (112_000, 116_000, 108_000),
    "argmax": (310_000, 312_000, 241_000),
    "mean": (364_000, 366_000, 193_000),
    "softmax": (298_000, 176_000, 122_000),
    "top 5": (141_000, 141_000, 126_000),
    "layer norm": (30_700, 28_200, 31_700),
    "pool": (2_750_000, 2_340_000, 1_550_000),
    "upsample": (3_040_000, 1_910_000, 710_000),
    "convolution": (6_200_000, 6_220_000, 5_730_000),
    "linear": (697_000, 544_000, 759_000),
}


def trips(node, tensors):
    return work_of(operator_of(node, node.call, tensors), M55.instruction_set).trips


@pytest.mark.parametrize("name", CALLS)
def test_a_law_gives_the_instructions_that_were_counted(name):
    instructions = [demand(CALLS[name], core).instructions for core in (M33, M55, A55)]
    assert instructions == pytest.approx(COUNTED[name], rel=0.1)


@pytest.mark.parametrize("core", [M33, M55, A55], ids=lambda core: core.name)
def test_every_law_has_lines_in_the_table_and_every_line_a_law(core):
    names = {line.partition(" ")[0] for line in executorch_kernels_of(core.instruction_set)}
    assert names == {*LAWS, COPY}


@pytest.mark.parametrize("shape", [(7,), (3, 4), (2, 1, 5), (2, 3, 1, 1)])
def test_carries_are_the_axes_that_are_at_their_end_when_the_coordinate_moves_on(shape):
    counted = 0
    for coordinate in product(*map(range, shape)):
        for position, size in zip(reversed(coordinate), reversed(shape), strict=True):
            if position < size - 1:
                break
            counted += 1
    assert carries(shape) == counted


def test_a_convolution_multiplies_only_the_taps_that_meet_its_input():
    taps_along_a_side = 10 * 3 - 1  # the first window alone reaches into the padding
    assert trips(*CALLS["convolution"])["multiply"] == 24 * 6 * taps_along_a_side**2


def test_a_slice_of_the_last_axis_copies_each_element_on_its_own():
    assert trips(*CALLS["slice"])["copy"] == 24 * 20 * 10


def test_only_the_cortex_m_kernels_quantise_with_helium():
    kinds = [demand(CALLS[name], core).kernel for name in ("quantise for Cortex-M", "quantise") for core in (M55, M33)]
    assert kinds == ["optimised", "reference", "reference", "reference"]


def test_each_float_that_is_divided_takes_a_division():
    assert demand(call("div.out", ROWS, ROWS, ROWS), M55).divisions == 20 * 80
    assert demand(call("mul.out", ROWS, ROWS, ROWS), M55).divisions == 0


def test_an_embedding_reads_only_the_rows_that_it_takes():
    lookup = call("embedding.out", constant(5000, 64), tensor(3, dtype="int64"), -1, False, False, tensor(3, 64))
    asked = demand(lookup, M55)
    assert asked.constant_bytes == asked.arena_bytes == 3 * 64 * 4


def test_a_matrix_that_overflows_the_cache_is_read_again_for_each_row():
    weights = constant(128, 64)  # twice the cache, so a quarter of it outlasts a pass
    asked = demand(call("mm.out", tensor(5, 128), weights, tensor(5, 64)), M55)
    assert asked.constant_bytes == weights.nbytes * (1 + 4 * 3 / 4)


def test_a_view_takes_the_same_time_for_any_size():
    small, large = (call("executorch_prim::et_view.default", tensor(n, 2), [-1], tensor(2 * n)) for n in (1, 10**6))
    assert demand(small, M55) == demand(large, M55)
    assert demand(small, M55).instructions > 0


@pytest.mark.parametrize("instruction", [JUMP, MOVE])
def test_an_instruction_that_is_no_kernel_takes_only_the_interpreters_time(instruction):
    node = CpuNode("", instruction, (0,), (), foreign=True, call=Call(0))
    assert cost_of(node, [MAP], M55, CLOCK).seconds == pytest.approx(INTERPRETER_CYCLES / CLOCK)


@pytest.mark.parametrize(
    ("node_and_tensors", "is_known"),
    [
        (call("_fft_r2c.out", ROWS, [1], 0, True, tensor(20, 41, dtype="complex64")), False),
        (call("exp.out", tensor(8, dtype="float16"), tensor(8, dtype="float16")), True),
        (call("index.Tensor_out", ROWS, [tensor(20, dtype="bool")], ROWS), True),
        (call("_softmax.out", ROWS, tensor(dtype="int64"), False, ROWS), True),
    ],
    ids=["no law", "a type that was not counted", "a mask", "an axis that is computed"],
)
def test_a_call_that_no_line_describes_is_untimed(node_and_tensors, is_known):
    assert demand(node_and_tensors, M55) is None
    assert has_law(node_and_tensors[0]) == is_known


def test_a_node_that_lacks_its_arguments_is_untimed():
    node, tensors = CALLS["add"]
    assert cost_of(replace(node, call=None), tensors, M55, CLOCK) is None


@pytest.mark.parametrize("name", CALLS)
def test_an_odd_call_is_timed_or_untimed_and_never_an_error(name):
    node, tensors = CALLS[name]
    given = node.call.arguments
    odd_calls = [(node, [replace(each, shape=shape) for each in tensors]) for shape in ((), (0,), (0, 0, 0, 0))]
    for position, odd in product(range(len(given)), (None, 0, -3, 1 << 40, 0.5, "text")):
        arguments = (*given[:position], odd, *given[position + 1 :])
        odd_calls.append((replace(node, call=replace(node.call, arguments=arguments)), tensors))
    for odd_node, odd_tensors in odd_calls:
        found = cost_of(replace(odd_node), odd_tensors, M55, CLOCK)
        assert found is None or found.seconds > 0


@pytest.mark.slow
def test_every_sample_program_has_a_whole_latency(data):
    folder = data / "executorch"
    for row in json.loads((folder / "programs.json").read_text()):
        program = Simulator(folder / row["file"]).program
        nodes = [node for node in program.graphs[0].nodes if isinstance(node, CpuNode)]
        assert {node.operator for node in nodes} >= set(row["kernels"])
        for node, core in product(nodes, CORES.values()):
            assert cost_of(node, program.tensors, core, CLOCK), (row["id"], node.name, core.name)


@pytest.mark.parametrize(
    ("name", "board"),
    [("argmax_on_cpu", "alif-e7-he"), ("cond", "alif-e8"), ("inverted_residual", "nxp-imx93")],
)
def test_a_program_on_a_board_has_nothing_untimed(data, name, board):
    result = Simulator(data / "executorch" / name / "program.pte", board=board).estimate()
    assert not result.untimed
    assert result.cpu_seconds > 0


def test_on_a_board_the_host_copies_a_delegates_inputs_and_outputs(data):
    simulator = Simulator(data / "executorch/classifier_int8_io/program.pte", board="alif-e8")
    program, placement = simulator.program, simulator.estimate().placement
    [delegate] = program.npu_nodes
    whole, stream_alone = (
        Costing(each, simulator.system, placement).of_stream(delegate) for each in (program, program.only_delegate(0))
    )
    size = sum(tensor.nbytes for tensor in program.inputs + program.outputs)
    instructions = 2 * 37 + size * 36 / 64  # two calls of newlib's memcpy, as it was counted
    cycles = instructions * M55.pace.reference + 2 * size * M55.pace.arena_byte
    assert (whole - stream_alone) * 400e6 == pytest.approx(cycles, rel=0.02)
