"""`run_stream` with its cache, and with memory that lives here or elsewhere."""

import weakref

import numpy as np
import pytest

from npudriver import Error
from npudriver.driver import Pointer
from npusim.compute import standard_decoder
from npusim.npu.address_space import AddressSpace, BusMemory
from npusim.npu.cache import StreamCache
from npusim.npu.records import Wanted
from tests.hw.bench import U55, U85, convolution, encoded_weights
from tests.npu.bench import ARENA, CONSTANTS, Board, array
from tests.streams import Stream

VALUES = np.arange(-32, 32, dtype=np.int8).reshape(2, 2, 16)


class Emulator:
    """Holds a board's memories, each padded to 64 MiB, and counts the bytes that it is asked for."""

    def __init__(self, board):
        self.memories, self.moved = board.memories, 0
        sizes = {"code": 1 << 20, "flash": 64 << 20, "sram": 64 << 20}
        board.space = AddressSpace(
            BusMemory.elsewhere(each.name, each.address, sizes[each.name], self) for each in self.memories
        )

    def _at(self, address, size):
        self.moved += size
        [memory] = [each for each in self.memories if each.address <= address < each.end]
        return memory.data[address - memory.address :][:size]

    def read(self, address, size):
        return self._at(address, size).tobytes()

    def write(self, address, data):
        self._at(address, len(data))[:] = array(data)


def absolute(npu=U55, **registers):
    stream = Stream(npu)
    x, y = stream.tensor(VALUES), stream.tensor(np.full((2, 2, 32), 77, np.int8))
    stream.elementwise("abs", x, None, y._replace(shape=VALUES.shape), OFM_STRIDE_X=32, OFM_STRIDE_Y=64, **registers)
    return stream, x, y


def test_addresses_lead_to_named_memories():
    low, high = BusMemory("low", 0x100, array(range(16))), BusMemory("high", 0x110, array(range(16, 32)))
    space = AddressSpace([high, low])
    assert [space.memory_at(address) for address in (0xFF, 0x100, 0x10F, 0x110, 0x121)] == [None, low, low, high, None]
    assert space.bytes_from(0x10E).tolist() == [14, 15]
    with pytest.raises(Error, match="'low' and 'late' overlap at 0x10f"):
        AddressSpace([low, BusMemory("late", 0x10F, array(4))])


@pytest.mark.parametrize("branches", [False, True])
def test_memory_that_lives_elsewhere_is_read_afresh_and_written_back_with_its_gaps(branches):
    stream, x, y = absolute(U85)
    if branches:
        stream.emit("OP_BRANCH", condition="always", target=stream.offset + 8)
    board, cache = Board(stream), StreamCache()
    cycles = Board(stream).run().timeline.cycles
    emulator = Emulator(board)
    for values, gap in ((VALUES, 77), (VALUES // 2, 5)):
        board.read(x)[...], board.read(y)[...] = values, gap
        assert board.run(cache=cache).timeline.cycles == cycles
        assert np.array_equal(board.read(y)[..., :16], abs(values))
        assert (board.read(y)[..., 16:] == gap).all()
    assert emulator.moved <= 2 * (len(board.words) + x.nbytes + 2 * y.nbytes)


def test_time_alone_reads_the_weights_from_elsewhere_and_writes_nothing():
    stream = convolution(U55, (2, 2, 16), 64)
    board = Board(stream)
    board.wanted = board.wanted._replace(values=False)
    board.arena.fill(3)
    cycles = board.run().timeline.cycles
    Emulator(board)
    assert board.run().timeline.cycles == cycles
    assert (board.arena == 3).all()


def test_one_memory_can_be_reached_through_either_port():
    stream = Stream(U55)
    stream.dma(stream.constant(bytes(256)), stream.empty(256, "int8"))
    board = Board(stream)
    for port, beats in (("sram", 32), ("ext", 0)):
        launch = board.launch._replace(bases={**board.launch.bases, 0: Pointer(CONSTANTS, port)})
        assert board.run(launch).timeline.counters["AXI0_RD_DATA_BEAT_RECEIVED"] == beats


def test_a_write_that_the_bus_refuses_is_a_fault_even_after_a_good_run():
    board, cache = Board(absolute()[0]), StreamCache()
    assert board.run(cache=cache).fault is None
    fault = board.run(board.launch._replace(bases={1: Pointer(ARENA, "ext")}), cache).fault
    assert (fault.flag, "read-only ext port" in fault.cause) == ("bus_abort", True)
    board.arena.flags.writeable = False
    assert "read-only memory" in board.run().fault.cause


def test_one_cache_serves_two_address_spaces():
    stream, x, y = absolute()
    first, second, cache = Board(stream), Board(stream), StreamCache()
    second.internal_ram = first.internal_ram
    second.read(x)[...] = -1
    first.run(cache=cache)
    second.run(cache=cache)
    assert np.array_equal(first.read(y)[..., :16], abs(VALUES))
    assert (second.read(y)[..., :16] == 1).all()


def test_a_cache_never_changes_the_time():
    stream = convolution(U55, (1, 1, 64), 64, values=range(-100, 100))
    board, cache, seen = Board(stream), StreamCache(), set()
    sparse = encoded_weights(64 * 64, (0, 0, 0, 1))

    def check():
        counters = board.run(cache=cache).timeline.counters
        assert counters == board.run().timeline.counters
        seen.add(tuple(counters.values()))

    check()
    board.wanted = Wanted(timed_in=Board(stream, **{"npu.nonzero_weights_per_cycle": 0.5}).system)
    check()
    board.constants[16:] = 0xFF
    board.constants[16 : 16 + len(sparse)] = array(sparse)
    check()
    assert len(seen) == 3
    board.wanted = board.wanted._replace(typical_weights=True)
    check()


def test_a_branch_does_not_see_the_last_runs_result():
    stream = Stream(U85)
    odd, result = stream.tensor(np.ones((1, 1, 1), np.int8)), stream.empty((1, 1, 1), "int8")
    stream.emit("OP_BRANCH", condition="if_true", target=stream.offset + 12)
    stream.emit("OP_IRQ", mask=1)
    stream.elementwise("abs", odd, None, result)
    board, cache = Board(stream), StreamCache()
    assert [len(board.run(cache=cache).steps) for _ in range(2)] == [4, 4]


def test_a_write_to_read_only_memory_is_a_fault_when_only_a_branch_leads_to_it():
    stream = Stream(U85)
    source, target = stream.constant(bytes(16)), stream.empty(16, "int8")
    stream.dma(source, target)
    stream.emit("SET_DMA0_DST_REGION", region=0)
    stream.emit("OP_BRANCH", condition="always", target=stream.offset + 12)
    stream.emit("SET_DMA0_DST_REGION", region=1)
    offset = stream.offset
    stream.emit("OP_DMA_START")
    board = Board(stream)
    board.constants.flags.writeable = False
    fault = board.run().fault
    assert (fault.flag, fault.offset, "read-only memory" in fault.cause) == ("bus_abort", offset, True)


def test_a_cache_keeps_as_many_streams_as_it_is_told_to():
    board, cache = Board(absolute()[0]), StreamCache(most_streams=3)

    def bound(address):
        bases = {**board.launch.bases, 2: Pointer(address, "sram")}
        return weakref.ref(cache.bound(board.words, board.npu, bases, board.space, board.internal_ram))

    first = [bound(ARENA + 16 * n) for n in range(3)]
    assert all(each() is bound(ARENA + 16 * n)() for n, each in enumerate(first))
    later = [bound(ARENA + 16 * n) for n in range(3, 20)]
    assert sum(each() is not None for each in first + later) <= 3


def test_a_cache_lets_go_of_weights_that_the_host_has_replaced(monkeypatch):
    monkeypatch.setattr("npusim.npu.cache.MOST_WEIGHTS", 3 * 64 * 64)
    board, cache, decoded = Board(convolution(U55, (1, 1, 64), 64, values=range(-100, 100))), StreamCache(), []
    decode = standard_decoder.decode

    def watched(stream, count):
        found = decode(stream, count)
        decoded.append(weakref.ref(found.weights))
        return found

    monkeypatch.setattr(standard_decoder, "decode", watched)
    for value in range(1, 11):
        weights = encoded_weights(64 * 64, (0, value))
        board.constants[16:] = 0xFF
        board.constants[16 : 16 + len(weights)] = array(weights)
        assert board.run(cache=cache).fault is None
    assert len(decoded) == 10
    assert sum(each() is not None for each in decoded) <= 4
