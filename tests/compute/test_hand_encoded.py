"""What Vela does not emit for TFLite models, against closed forms."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from ethosu import mlw_codec
from numpy.testing import assert_array_equal

from npudriver.errors import Error, Fault
from npudriver.npus import NPUS
from tests.streams import Stream

U55, U65, U85 = "ethos-u55-128", "ethos-u65-256", "ethos-u85-256"
U85S = [name for name, npu in NPUS.items() if npu.is_u85]
SHAPE = (6, 5, 7)
INT32 = np.iinfo(np.int32)


def random(dtype, shape=SHAPE, seed=0):
    return np.random.default_rng(seed).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def each(function, *arrays):
    """In Python's own integers."""
    return np.frompyfunc(function, len(arrays), 1)(*(array.astype(object) for array in arrays)).astype(np.int64)


def away_from_zero(x):
    return int(math.copysign(math.floor(abs(x) + Fraction(1, 2)), x))


ROUNDINGS = {
    "natural": lambda x: math.floor(x + Fraction(1, 2)),
    "truncate": math.trunc,
    "symmetric": away_from_zero,
    "floor": math.floor,
    # The first rounding drops 31 of the 33 bits.
    "double": lambda x: away_from_zero(Fraction(math.floor(4 * x + Fraction(1, 2)), 4)),
    "double_asymmetric": lambda x: math.floor(Fraction(math.floor(4 * x + Fraction(1, 2)), 4) + Fraction(1, 2)),
}


@pytest.mark.parametrize(
    ("npu", "rounding"), [*((U55, name) for name in ("natural", "truncate", "double")), *((U85, r) for r in ROUNDINGS)]
)
def test_rounding(npu, rounding, tmp_path):
    stream, values = Stream(npu), np.arange(-128, 128, dtype=np.int8).reshape(4, 4, 16)
    x, y = stream.tensor(values), stream.empty(values.shape, "int8")
    registers = {"OFM_SCALE": {"scale": 3 << 28, "shift": 33}, "OFM_PRECISION": {}}
    registers["OFM_SCALE" if npu == U85 else "OFM_PRECISION"]["rounding"] = rounding
    stream.pool("sum" if npu == U85 else "average", x, y, **registers)
    assert_array_equal(stream.run(tmp_path).read(y), each(lambda a: ROUNDINGS[rounding](Fraction(3 * a, 32)), values))


@pytest.mark.parametrize(
    ("mode", "function"),
    [
        ("xor", operator.xor),
        ("lsr", lambda a, b: (a % 2**32 >> b % 32 ^ 2**31) - 2**31),
        ("shl", lambda a, b: ((a << b % 32) % 2**32 ^ 2**31) - 2**31),
        ("add", lambda a, b: ((a + b) % 2**32 ^ 2**31) - 2**31),
    ],
)
def test_u85_keeps_the_low_32_bits_without_a_clamp(mode, function, tmp_path):
    stream, a, b = Stream(U85), random("int32"), random("int32", seed=1)
    y = stream.empty(SHAPE, "int32")
    stream.elementwise(mode, stream.tensor(a), stream.tensor(b), y)
    assert_array_equal(stream.run(tmp_path).read(y), each(function, a, b))


def test_u55_saturates_32_bit_results_and_ignores_their_zero_points(tmp_path):
    stream, a, b = Stream(U55), random("int32"), random("int32", seed=1)
    y = stream.empty(SHAPE, "int32", zero_point=3)
    stream.elementwise("add", stream.tensor(a, zero_point=5), stream.tensor(b), y)
    assert_array_equal(stream.run(tmp_path).read(y), np.clip(a.astype(np.int64) + b, INT32.min, INT32.max))


def test_u55_keeps_the_low_32_bits_of_a_left_shift(tmp_path):
    stream, a, b = Stream(U55), random("int32"), random("int32", seed=1) % 32
    y = stream.empty(SHAPE, "int32")
    stream.elementwise("shl", stream.tensor(a), stream.tensor(b), y)
    assert_array_equal(stream.run(tmp_path).read(y), (a.view(np.uint32) << b.view(np.uint32)).view(np.int32))


@pytest.mark.parametrize("npu", [U55, U85])
def test_four_tiles(npu, tmp_path):
    stream, values = Stream(npu), random("int8")
    # Each tile lies in a buffer as wide as the whole, so that they share their strides.
    corners = [values[:2, :3], values[:4, 3:], values[2:, :3], values[4:, 3:]]
    tiles = [stream.tensor(np.pad(tile, ((0, 0), (0, 5 - tile.shape[1]), (0, 0)))) for tile in corners]
    bases = {f"IFM_BASE{index}": tile.address for index, tile in enumerate(tiles)}
    y = stream.empty(SHAPE, "int8")
    stream.pool("max", y, y, IFM_HEIGHT0_M1=1, IFM_HEIGHT1_M1=3, IFM_WIDTH0_M1=2, **bases)
    assert_array_equal(stream.run(tmp_path).read(y), values)


def test_three_tiles_above_each_other(tmp_path):
    stream, values = Stream(U85), random("int8")
    bases = {f"IFM_BASE{n}": stream.tensor(rows).address for n, rows in enumerate(np.split(values, [1, 4]))}
    y = stream.empty(SHAPE, "int8")
    stream.pool("max", y, y, IFM_PRECISION={"storage": "tile3x1"}, IFM_HEIGHT0_M1=0, IFM_HEIGHT1_M1=3, **bases)
    assert_array_equal(stream.run(tmp_path).read(y), values)


@pytest.mark.parametrize("mode", ["nearest", "zeros"])
def test_u85_upscaling(mode, tmp_path):
    stream, values = Stream(U85), random("int8")
    y = stream.empty((12, 10, 7), "int16")
    stream.pool("sum", stream.tensor(values, zero_point=9), y, IFM_UPSCALE=mode)
    pattern = [[1, 1], [1, 1]] if mode == "nearest" else [[1, 0], [0, 0]]
    assert_array_equal(stream.run(tmp_path).read(y), np.kron(values.astype(int) - 9, np.array(pattern)[..., None]))


@pytest.mark.parametrize(("npu", "piece"), [(U55, 4), ("ethos-u65-512", 4), ("ethos-u65-512", 8)])
def test_convolution_on_one_core_with_stride_4_and_the_global_scale(npu, piece, tmp_path):
    """Vela's encoder orders the weights, in sub-kernels of `piece` taps each way."""
    stream, values, weights = Stream(npu), random("int8", (9, 14, 8)), random("int8", (16, 5, 6, 8), seed=1)
    encoded, _ = mlw_codec.reorder_encode(8, 8, weights.astype(np.int16), 16, False, False, 8, piece, piece)
    y, stale_records = stream.empty((2, 3, 16), "int32"), b"\x01" * 160
    kernel = {f"stride_{axis}_{bit}": 1 for axis in "xy" for bit in ("low", "high")}
    registers = {"KERNEL_STRIDE": kernel | {"decomposition": f"d{piece}x{piece}"}, "OFM_PRECISION": {"global_scale": 1}}
    stream.conv(stream.tensor(values), encoded, y, (5, 6), stale_records, OFM_SCALE=3, **registers)
    windows = np.lib.stride_tricks.sliding_window_view(values.astype(int), (5, 6), (0, 1))[::4, ::4]
    assert_array_equal(stream.run(tmp_path).read(y), 3 * np.einsum("yxchw,ohwc->yxo", windows, weights))


def test_argmax_down_the_rows(tmp_path):
    stream, values = Stream(U85), random("int8") // 32  # with ties, of which the first wins
    y = stream.empty((1, 5, 7), "int32")
    stream.pool("argmax_y", stream.tensor(values), y, (6, 1), OFM_SCALE={"shift": 16, "rounding": "floor"})
    assert_array_equal(stream.run(tmp_path).read(y), values.argmax(axis=0, keepdims=True))


def test_resize_by_replication(tmp_path):
    stream, values = Stream(U85), random("int8")
    y = stream.empty((18, 15, 7), "int8")
    stream.resize("replicate", stream.tensor(values), y, 3, 1, OFM_SCALE={"shift": 16})
    assert_array_equal(stream.run(tmp_path).read(y), values.repeat(3, axis=0).repeat(3, axis=1))


def test_accumulators_preloaded_from_ifm2(tmp_path):
    stream, values, start = Stream(U85), random("int8"), random("int32", (5, 4, 7)) // 2
    y = stream.empty(start.shape, "int32")
    stream.pool("sum", stream.tensor(values), y, (2, 2), stream.tensor(start), ACC_FORMAT={"input": "ifm2"})
    windows = np.lib.stride_tricks.sliding_window_view(values, (2, 2), (0, 1))
    assert_array_equal(stream.run(tmp_path).read(y), start + windows.sum(axis=(3, 4)))


def test_table_from_8_to_16_bits(tmp_path):
    stream, values, table = Stream(U85), random("int8"), random("int16", 256)
    y = stream.empty(SHAPE, "int16")
    stream.load_table(table)
    stream.pool("max", stream.tensor(values), y, ACTIVATION={"function": "s8_s16"})
    assert_array_equal(stream.run(tmp_path).read(y), table[values.astype(int) + 128])


def test_table_from_16_to_32_bits(tmp_path):
    stream, values, points = Stream(U85), random("int16"), random("int16", 513) // 2
    y = stream.empty(SHAPE, "int32")
    stream.load_table(np.stack([points[:-1], np.diff(points)], axis=1))
    stream.pool("max", stream.tensor(values), y, ACTIVATION={"function": "s16_s32"})
    assert_array_equal(stream.run(tmp_path).read(y), 128 * np.interp(values, 128 * np.arange(-256, 257), points))


@pytest.mark.parametrize("strided", ["SRC", "DST"])
@pytest.mark.parametrize(("npu", "planes", "pitch"), [(U65, 1, 48), (U65, 3, 16), (U85, 1, 48), (U85, 3, 48)])
def test_strided_transfer(npu, planes, pitch, strided, tmp_path):
    """Between a dense array and the corner of a larger one."""
    stream, small, large = Stream(npu), random("uint8", (planes, 4, 16)), random("uint8", (3, 6, pitch), seed=1)
    dense, whole = stream.tensor(small), stream.tensor(large)
    dimensions = {"dimensions": "2d" if planes == 1 else "3d"}
    if npu == U65:
        registers = {f"DMA0_{strided}_REGION": dimensions, "DMA0_SKIP0": pitch - 16, "DMA0_SKIP1": 2 * pitch}
    else:
        registers = {"DMA0_SRC_REGION": dimensions}
        for end in ("SRC", "DST"):
            plane, row, _ = (large if end == strided else small).strides
            registers |= {f"DMA0_{end}_STRIDE0": row, f"DMA0_{end}_STRIDE1": plane}
    ends = (whole, dense) if strided == "SRC" else (dense, whole)
    stream.dma(*ends, DMA0_LEN=16, DMA0_SIZE0=4, DMA0_SIZE1=planes, **registers)
    finished = stream.run(tmp_path)
    if strided == "SRC":
        small = large[:planes, :4, :16]
    else:
        large[:planes, :4, :16] = small
    assert_array_equal(finished.read(dense), small)
    assert_array_equal(finished.read(whole), large)


def doubling_loop(npu, rounds):
    """total *= 2 while (left -= 1) > 0, and then a jump over an operation that would spoil it."""
    stream = Stream(npu)
    total, left = stream.tensor(np.int32([[[1, -3, 5]]])), stream.tensor(np.int32([[[rounds]]]))
    one, zero, flag = (stream.tensor(np.int32([[[value]]])) for value in (1, 0, 0))
    stream.elementwise("add", total, total, total)
    stream.elementwise("sub", left, one, left)
    stream.elementwise("gt", left, zero, flag)
    stream.emit("OP_KERNEL_WAIT")
    stream.emit("OP_BRANCH", condition="if_true", target=0)
    spoiler = Stream(npu)
    spoiler.elementwise("sub", total, total, total)
    stream.emit("OP_BRANCH", condition="always", target=stream.offset + 8 + spoiler.offset)
    stream.instructions += spoiler.instructions
    return stream, total


@pytest.mark.parametrize("rounds", [1, 5])
@pytest.mark.parametrize("npu", U85S)
def test_branches(npu, rounds, tmp_path):
    stream, total = doubling_loop(npu, rounds)
    assert stream.run(tmp_path).read(total).tolist() == [[[2**rounds, -3 * 2**rounds, 5 * 2**rounds]]]


def test_branch_out_of_the_stream(tmp_path):
    stream = Stream(U85)
    stream.emit("OP_BRANCH", target=0x100)
    with pytest.raises(Fault, match="stream offset 0x0: OP_BRANCH to 0x100 leaves the stream"):
        stream.run(tmp_path)


def test_endless_loop(tmp_path):
    stream = Stream(U85)
    stream.emit("OP_BRANCH", target=0)
    with pytest.raises(Error, match="loops for ever"):
        stream.run(tmp_path)


def test_a_shallow_microblock_leaves_some_decoders_idle(tmp_path):
    stream, weights = Stream("ethos-u85-1024"), mlw_codec.encode([1] * 256)
    x, y = stream.tensor(np.ones((1, 1, 8), "int8")), stream.empty((1, 1, 8), "int8")
    second = stream.constant(weights)
    registers = {"WEIGHT1_BASE": second.address, "WEIGHT1_LENGTH": second.nbytes}
    stream.conv(x, weights, y, ACC_FORMAT={"microblock": "u4x4"}, **registers)
    assert_array_equal(stream.run(tmp_path).read(y), 8)


def test_a_convolution_that_has_an_output_still_leaves_its_accumulators(tmp_path):
    stream, ones = Stream(U85), bytes([1]) + bytes(31) + bytes([1]) * 4096
    x, y, z = stream.tensor(np.ones((1, 1, 8), "int8")), *(stream.empty((1, 1, 8), "int8") for _ in range(2))
    stream.conv(x, ones, y, WEIGHT_FORMAT={"decoder": "fast"})
    stream.conv(x, ones, z, WEIGHT_FORMAT={"decoder": "fast"}, ACC_FORMAT={"input": "keep"})
    finished = stream.run(tmp_path)
    assert (set(finished.read(y).flat), set(finished.read(z).flat)) == ({8}, {16})
