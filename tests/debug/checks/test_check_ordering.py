"""The edges of the ordering rules, on streams written by hand."""

import numpy as np
import pytest

import npusim
from npudriver.formats.raw import read_stream
from tests.streams import Stream

SHAPE = (16, 4, 16)  # four blocks, one above the other


def findings(stream):
    return npusim.check(read_stream(stream.to_bytes(), "test", stream.npu)).findings


def kinds(stream):
    return [finding.kind for finding in findings(stream)]


def maps(stream, count, shape=SHAPE):
    return [stream.empty(shape, "int8") for _ in range(count)]


@pytest.mark.parametrize(("npu", "depth"), [("u55-128", 1), ("u65-256", 2), ("u85-256", 4)])
def test_a_transfer_is_done_once_a_full_queue_has_followed_it(npu, depth):
    for later, expected in ((depth - 1, ["missing_dma_wait"]), (depth, [])):
        stream = Stream(npu)
        source, result, *targets = maps(stream, 3 + later)
        for target in targets:
            stream.dma(source, target)
        stream.elementwise("abs", targets[0], None, result)
        assert kinds(stream) == expected


@pytest.mark.parametrize(("later", "wait", "safe"), [(0, 1, False), (1, None, False), (1, 1, True), (2, None, True)])
def test_two_kernels_are_in_flight(later, wait, safe):
    stream = Stream("u65-256")
    x, y, a, b = maps(stream, 4)
    stream.elementwise("abs", x, None, y)
    for _ in range(later):
        stream.elementwise("abs", a, None, b)
    if wait is not None:
        stream.emit("OP_KERNEL_WAIT", outstanding=wait)
    stream.dma(a, x)
    assert kinds(stream) == ([] if safe else ["missing_kernel_wait"])


@pytest.mark.parametrize(("blocks", "kernel", "safe"), [(1, 1, 0), (4, 1, 3), (4, 3, 2), (6, 3, 4)])
def test_blockdep_follows_the_blocks_that_a_kernel_reaches(blocks, kernel, safe):
    """Block n reads up to block n, or n + 1 with three rows, so all but that one may be outstanding at first."""
    for blockdep in (safe, safe + 1):
        stream = Stream("u85-256")
        x, y, z = maps(stream, 3, (4 * blocks, 4, 16))
        stream.elementwise("abs", x, None, y)
        stream.pool("max", y, z, (kernel, 1), BLOCKDEP=blockdep, IFM_PAD_BOTTOM=kernel - 1)
        assert kinds(stream) == ["blockdep_too_large"] * (blockdep > safe)


@pytest.mark.parametrize(("lane", "expected"), [(16, []), (15, ["missing_kernel_wait"])])
def test_interleaved_buffers_clash_only_where_they_share_a_byte(lane, expected):
    stream = Stream("u85-256")
    x, wide = stream.empty(SHAPE, "int8"), stream.empty((16, 4, 32), "int8")
    stream.elementwise("abs", x, None, wide._replace(shape=SHAPE), OFM_STRIDE_X=32, OFM_STRIDE_Y=128)
    rows = {"DMA0_SRC_REGION": {"dimensions": "2d"}, "DMA0_LEN": 16, "DMA0_SIZE0": 64}
    stream.dma(x, wide._replace(address=wide.address + lane), **rows, DMA0_SRC_STRIDE0=16, DMA0_DST_STRIDE0=32)
    assert kinds(stream) == expected


@pytest.mark.parametrize(("npu", "expected"), [("u55-64", ["table_overwritten"]), ("u55-128", [])])
def test_buffers_overwrite_the_table_where_no_banks_are_set_aside(npu, expected):
    stream = Stream(npu)
    x, y, z = maps(stream, 3)
    stream.load_table(np.zeros(256, np.int8))
    stream.pool("max", x, y, AB_START=12 if npu == "u55-64" else 14)
    stream.elementwise("abs", x, None, z, ACTIVATION="table0")
    assert kinds(stream) == expected


def test_table_replaced_under_its_user_or_never_loaded():
    stream = Stream("u65-256")
    x, y = maps(stream, 2)
    stream.elementwise("abs", x, None, y, ACTIVATION="table0")
    stream.load_table(np.zeros(256, np.int8))
    assert kinds(stream) == ["unwritten_read", "table_overwritten"]


def test_hazard_on_the_second_turn_of_a_loop():
    stream = Stream("u85-256")
    x, y, z = maps(stream, 3)
    stream.elementwise("abs", x, None, y)
    stream.dma(z, x._replace(shape=(1, 1, 16)))
    stream.emit("OP_BRANCH", condition="if_true", target=0)
    assert kinds(stream) == ["missing_dma_wait", "missing_kernel_wait"]


def test_loop_with_no_way_out():
    stream = Stream("u85-256")
    stream.emit("OP_BRANCH", condition="always", target=0)
    assert kinds(stream) == ["missing_stop"]
