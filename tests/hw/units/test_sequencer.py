"""Queues and waits. A slow port makes one kind of work last, and the test sees what is held up behind it."""

import pytest

from npudriver.errors import Fault
from npusim.hw import core
from npusim.hw.diagram import MAC_ARRAY, UNITS
from tests.hw.bench import FAMILIES, SLOW, U65, U85, add_copy, add_pool, constants
from tests.streams import Stream

EVERY_FAMILY = pytest.mark.parametrize("npu", FAMILIES)
BLOCK = (4, 4, 16)
# With one write at a time on each port, pieces of work end a whole latency apart.
SLOW_WRITES = {"sram_write_latency": SLOW, "sram_max_writes": 1}


def ended_before_the_last_began(result):
    *earlier, last = result.ops
    return sum(op.end <= last.start for op in earlier)


def copies(npu, count):
    stream = Stream(npu)
    for _ in range(count):
        add_copy(stream, 1024)
    return stream


def pools(npu, count):
    stream = Stream(npu)
    for _ in range(count):
        add_pool(stream, BLOCK)
    return stream


@EVERY_FAMILY
@pytest.mark.parametrize("excess", [0, 1, 2])
def test_a_full_dma_queue_holds_up_the_stream(npu, excess, timed):
    stream = add_pool(copies(npu, constants(npu).dmas_in_flight + excess), BLOCK)
    assert ended_before_the_last_began(timed(stream, **SLOW_WRITES)) == excess


@EVERY_FAMILY
@pytest.mark.parametrize("excess", [0, 1, 2])
def test_a_full_kernel_queue_holds_up_the_stream(npu, excess, timed):
    stream = add_copy(pools(npu, constants(npu).kernels_in_flight + excess), 64)
    assert ended_before_the_last_began(timed(stream, **SLOW_WRITES)) == excess


@pytest.mark.parametrize(("npu", "left"), [*((npu, 0) for npu in FAMILIES), (U65, 1), (U85, 1), (U85, 3)])
def test_dma_wait_leaves_so_many_transfers_running(npu, left, timed):
    depth = constants(npu).dmas_in_flight
    stream = copies(npu, depth)
    stream.emit("OP_DMA_WAIT", outstanding=left)
    assert ended_before_the_last_began(timed(add_pool(stream, BLOCK), **SLOW_WRITES)) == depth - left


@EVERY_FAMILY
@pytest.mark.parametrize("left", [0, 1])
def test_kernel_wait_leaves_so_many_operations_running(npu, left, timed):
    stream = pools(npu, 2)
    stream.emit("OP_KERNEL_WAIT", outstanding=left)
    assert ended_before_the_last_began(timed(add_copy(stream, 64), **SLOW_WRITES)) == 2 - left


@EVERY_FAMILY
@pytest.mark.parametrize(("blockdep", "latencies"), [(0, 2), (1, 1)])
def test_blockdep_lets_an_operation_start_before_the_last_block_is_written(npu, blockdep, latencies, timed):
    stream = add_pool(pools(npu, 1), BLOCK, BLOCKDEP=blockdep)
    near, far = (timed(stream, sram_write_latency=latency) for latency in (SLOW, SLOW + 100))
    assert far.cycles - near.cycles == 100 * latencies
    stalls = [result.counters["CC_STALLED_ON_BLOCKDEP"] for result in (near, far)]
    assert stalls[1] - stalls[0] == 100 * (latencies - 1)


@EVERY_FAMILY
def test_each_command_word_takes_its_time(npu, timed):
    cycles = []
    for words in (256, 512):
        stream = Stream(npu)
        for _ in range(words):
            stream.set(IFM_PAD_TOP=0)
        result = timed(stream, npu_word_cycles=5)
        cycles.append(result.cycles)
    assert cycles[1] - cycles[0] == 5 * 256
    assert result.causes["command_fetch"] >= 5 * 512


def test_a_deadlock_names_the_waiting_units(timed, monkeypatch):
    """No valid stream is known to deadlock, so the MAC array is taken out."""
    monkeypatch.setattr(core, "UNITS", [unit for unit in UNITS if unit is not MAC_ARRAY])
    with pytest.raises(Fault, match="deadlock at cycle") as caught:
        timed(pools(U85, 1))
    assert "the output unit waits for the MAC array" in str(caught.value)
    assert "the sequencer waits for an operation to finish" in str(caught.value)
