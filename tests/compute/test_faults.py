"""A bad stream gives an error that names the cause, the operation and its stream offset."""

from dataclasses import replace

import numpy as np
import pytest
from ethosu import mlw_codec

import npusim
from npudriver.errors import Fault
from npudriver.isa.stream import decode, encode, instruction
from tests.models.case import CaseGraph
from tests.models.pooling import resize
from tests.streams import Stream

U55, U65, U85 = "ethos-u55-128", "ethos-u65-512", "ethos-u85-256"
FAMILIES = pytest.mark.parametrize("npu", [U55, U65, U85])
SHAPE = (4, 4, 16)
UNKNOWN = bytes([0x77, 0x01, 0, 0])


def start(npu):
    """A stream whose first operation is sound, and its two tensors."""
    stream = Stream(npu)
    x, y = stream.empty(SHAPE, "int8"), stream.empty(SHAPE, "int8")
    stream.elementwise("abs", x, None, y)
    return stream, x, y


def refusal(stream, folder):
    with pytest.raises(Fault) as caught:
        stream.run(folder)
    return str(caught.value)


def assert_last_is_refused(stream, folder, operation, cause):
    place, _, reason = refusal(stream, folder).partition(": ")
    named = f"operation '{operation}' " if operation else ""
    assert place == f"{named}at stream offset {stream.offset - 4:#x}"
    assert cause in reason


@FAMILIES
def test_unknown_opcode(npu, tmp_path):
    stream, _, _ = start(npu)
    words = stream.to_bytes()
    (path := tmp_path / "stream.bin").write_bytes(words[:-4] + UNKNOWN + words[-4:])
    with pytest.raises(npusim.Error, match=f"at stream offset {stream.offset:#x}: unknown opcode 0x0177"):
        npusim.Simulator(path, npu)


@FAMILIES
@pytest.mark.parametrize(
    ("registers", "cause"),
    [
        ({"IFM_BASE0": 512}, "a read spans bytes 512 to 768, outside region 1 of 528 bytes"),
        ({"OFM_BASE0": 273}, "a write spans bytes 273 to 529, outside region 1 of 528 bytes"),
        ({"IFM_STRIDE_Y": (1 << 48) - 64}, "a read spans bytes -176 to 80, outside region 1"),
    ],
)
def test_access_outside_a_region(npu, registers, cause, tmp_path):
    stream, x, y = start(npu)
    stream.pool("max", x, y, **registers)
    assert_last_is_refused(stream, tmp_path, "op1_max_pool1x1_4x4x16", cause)


@FAMILIES
def test_transfer_outside_a_region(npu, tmp_path):
    stream, x, y = start(npu)
    stream.dma(x, y, DMA0_LEN=272)
    name = f"dma_{stream.offset - 4:#x}_272B"
    assert_last_is_refused(stream, tmp_path, name, "a write spans bytes 272 to 544, outside region 1")


@FAMILIES
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda weights: weights[:64], "corrupt weight stream: it ends inside a slice"),
        (lambda weights: bytes([4]) + weights[1:], "corrupt weight stream: a slice header is invalid"),
        (lambda weights: bytes([255] * 16), "corrupt weight stream: it holds 0 weights and the operation needs"),
    ],
)
def test_corrupt_weight_stream(npu, damage, cause, tmp_path):
    stream, x, y = start(npu)
    stream.conv(x, damage(bytes(mlw_codec.encode(list(range(-128, 128))))), y)
    assert_last_is_refused(stream, tmp_path, "op1_conv1x1_4x4x16", cause)


def test_short_fast_weight_stream(tmp_path):
    stream, x, y = start(U85)
    stream.conv(x, bytes([1] + [0] * 47), y, WEIGHT_FORMAT="fast")
    assert_last_is_refused(stream, tmp_path, "op1_conv1x1_4x4x16", "corrupt weight stream: it holds 16 weights")


@FAMILIES
def test_short_scale_stream(npu, tmp_path):
    stream, x, y = start(npu)
    stream.conv(x, bytes(16), y, records=bytes(32))
    assert_last_is_refused(stream, tmp_path, "op1_conv1x1_4x4x16", "scale stream has 32 bytes and 16 channels need 160")


def test_accumulators_that_nothing_left_behind(tmp_path):
    stream, x, y = start(U85)
    stream.pool("max", x, y, ACC_FORMAT={"input": "keep"})
    cause = "SET_ACC_FORMAT keeps the accumulators, and no operation left"
    assert_last_is_refused(stream, tmp_path, "op1_max_pool1x1_4x4x16", cause)


def test_chaining_buffer_of_an_earlier_chain(tmp_path):
    stream, x, y = start(U85)
    stream.pool("max", x, y, OFM_PRECISION={"storage": "chained"})
    for _ in range(2):
        stream.elementwise("abs", x, None, y, IFM_PRECISION={"storage": "chained"})
    assert_last_is_refused(stream, tmp_path, "op3_abs_4x4x16", "chaining buffer 1 holds no 4x4x16 tensor")


def test_sparsity_that_the_weights_lack(tmp_path):
    stream, x, y = start(U85)
    padded_weights = 16 * 128  # sparse weights come in slices of 128 IFM channels
    stream.conv(x, mlw_codec.encode([1] * padded_weights), y, WEIGHT_FORMAT={"sparse": 1})
    assert_last_is_refused(stream, tmp_path, "op1_conv1x1_4x4x16", "SET_WEIGHT_FORMAT sparse=1 needs two zeros")


@pytest.mark.parametrize(
    ("npu", "register", "fields", "cause"),
    [
        (U55, "SET_ACC_FORMAT", {"format": "f16"}, "SET_ACC_FORMAT format=f16 is not modelled"),
        (U55, "SET_ACC_FORMAT", {"format": 3}, "SET_ACC_FORMAT has the undefined format 3"),
        (U65, "SET_OFM_PRECISION", {"precision": "b64"}, "SET_OFM_PRECISION asks for 64-bit precision"),
        (U55, "SET_ACTIVATION", {"function": "tanh"}, "function=tanh clip_range=ofm is not modelled"),
        (U85, "SET_IFM_PRECISION", {"storage": "none"}, "SET_IFM_PRECISION gives it no storage"),
        (U85, "SET_IFM_UPSCALE", None, "unknown opcode 0x0177"),
    ],
)
def test_bad_command_in_a_compiled_model_names_the_layer(npu, register, fields, cause, demo_model):
    """The first command of a kind gets these fields, or without any an opcode that does not exist."""
    program = npusim.Simulator(demo_model, npu).program
    (node,) = program.npu_nodes
    words = node.payload.stream
    at = next(each.offset for each in decode(words, program.npu) if each.command.name == register)
    command = encode([instruction(program.npu, register, **fields)]) if fields else UNKNOWN
    payload = replace(node.payload, stream=words[:at] + command + words[at + 4 :])
    with pytest.raises(Fault) as caught:
        npusim.Simulator(program.with_npu_nodes(lambda node: replace(node, payload=payload)))
    first = min(offset for offset in node.labels if offset > at)
    places = [f"operation '{node.labels[first].name}' at stream offset {offset:#x}" for offset in (at, first)]
    place, _, reason = str(caught.value).rpartition(": ")
    assert place in places
    assert cause in reason


@pytest.mark.parametrize(
    ("npu", "fields", "cause"),
    [
        (U55, {"dimensions": "2d"}, "dimensions=2d is not modelled"),
        (U65, {"internal": 1, "region": 1}, "leaves out a core"),
    ],
)
def test_unmodelled_transfer(npu, fields, cause, tmp_path):
    stream, x, y = start(npu)
    stream.dma(x, y, DMA0_DST_REGION=fields)
    assert_last_is_refused(stream, tmp_path, f"dma_{stream.offset - 4:#x}", cause)


@FAMILIES
def test_a_parse_error_in_a_bare_stream_names_the_operation(npu, tmp_path):
    stream, x, y = start(npu)
    stream.pool("max", x, y, IFM_UPSCALE=3)
    assert refusal(stream, tmp_path).startswith("operation 'op1_pool' at stream offset")


def test_a_chain_with_no_end_cannot_be_timed(tmp_path):
    stream, x, y = start(U85)
    stream.pool("max", x, y, OFM_PRECISION={"storage": "chained"})
    with pytest.raises(Fault, match=r"op1_max_pool.*no operation takes it"):
        stream.simulator(tmp_path).estimate()


def test_resize_step_that_vela_overflows(tmp_path):
    graph = CaseGraph(0)
    y = resize(graph, graph.feed((1, 4, 70, 8)), "nearest", (4, 4), half_pixel=True)
    (path := tmp_path / "steep.tflite").write_bytes(graph.to_bytes([y]))
    with pytest.raises(Fault, match="a block step in SET_RESIZE_X_STEP"):
        npusim.Simulator(path, "ethos-u85-2048")


@pytest.mark.parametrize("index", [-1, 4])
def test_index_outside_its_range(index, tmp_path):
    stream, x, y = start(U85)
    table = stream.tensor(np.int32([index]))
    indexed = {"DMA0_IDX_REGION": table.region, "DMA0_IDX": table.address, "DMA0_IDX_MAX": 3}
    stream.dma(x, y, DMA0_SRC_REGION={"indexed": 1}, DMA0_LEN=16, **indexed)
    name = f"dma_{stream.offset - 4:#x}_16B"
    assert_last_is_refused(stream, tmp_path, name, f"the DMA index {index} is outside 0 to 3")
