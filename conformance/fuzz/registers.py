"""Cases of reads, writes and advances in random order, held to what docs/reference/registers.md promises."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from npudriver.errors import Error
from npudriver.isa import pmu
from npusim.npu.monitor import addresses_of
from npusim.npu.peripheral import Peripheral, refuse
from npusim.npu.records import Wanted
from tests.fuzz.damage import EDGES
from tests.npu.bench import (
    ARENA,
    CLEAR_IRQ,
    CMD,
    CONSTANTS,
    IRQ_RAISED,
    PMU_IRQ,
    QBASE,
    QREAD,
    QSIZE,
    RESET,
    RUN,
    RUNNING,
    STATUS,
    STREAM,
    Board,
)
from tests.streams import Stream

NPUS = ("ethos-u55-128", "ethos-u65-512", "ethos-u85-256")
ACTIONS = 30  # in one case
PROT, BASEP = 0x24, 0x80
FAULTS = 1 << 2 | 1 << 4 | 1 << 7 | 1 << 9  # in STATUS
WORD = 0xFFFF_FFFF
CYCLE_COUNTER = 1 << 31  # among the PMU's flags
VALUES = np.arange(-32, 32, dtype=np.int8).reshape(2, 2, 16)


class Bench:
    """One NPU's memory, with a stream that copies, interrupts, takes absolute values and stops."""

    def __init__(self, npu):
        stream = Stream(npu)
        given, copied, self._result = stream.tensor(VALUES, region=0), *(stream.empty((2, 2, 16), "int8") for _ in "ab")
        stream.dma(given, copied)
        stream.emit("OP_DMA_WAIT")
        stream.emit("OP_IRQ", mask=1)
        stream.elementwise("abs", copied, None, self._result)
        self._board = Board(stream)
        self._contents = [memory.data.copy() for memory in self._board.memories]
        self._outcomes = {}
        self.npu, self.layout = stream.npu, pmu.pmu_of(stream.npu)
        self.settings = {QBASE: STREAM, QSIZE: len(self._board.words), BASEP: CONSTANTS, BASEP + 8: ARENA}
        self.pmu_offsets = {offset: address.register for offset, address in addresses_of(self.layout).items()}
        fresh = Peripheral(self.npu, None, lambda sentence: None)
        self.after_reset = {at: word for at in range(0, 0x2000, 4) if (word := fresh.read(at)) != WORD}
        self.kept_bits = {}  # of each register that only holds a word
        for offset in self.after_reset.keys() - {STATUS, CMD, RESET, QREAD, *self.pmu_offsets}:
            fresh.write(offset, WORD)
            self.kept_bits[offset] = fresh.read(offset) & ~self.after_reset[offset]

    def run(self, launch, is_timed):
        """Each run starts from the same memory, so its outcome can be kept."""
        key = (launch.stream, launch.size, *launch.bases.items(), *launch.limits.items(), is_timed)
        if key not in self._outcomes:
            self._outcomes[key] = self._run_afresh(launch, is_timed)
        return self._outcomes[key]

    def _run_afresh(self, launch, is_timed):
        board = self._board
        for memory, contents in zip(board.memories, self._contents, strict=True):
            memory.data[:] = contents
        board.wanted = Wanted(timed_in=board.system if is_timed else None)
        outcome = board.run(launch)
        said = [launch.stream.address, launch.size, launch.bases[0].address, launch.bases[1].address]
        if said == list(self.settings.values()) and not outcome.fault:
            assert (board.read(self._result) == abs(VALUES)).all(), "the stream's values are wrong"
        return outcome


class Action(NamedTuple):
    verb: str  # the name of a method of Host
    operands: tuple[int, ...]


class Host:
    """It does everything to two peripherals. The twin's time passes in other steps, and it must end up the same."""

    def __init__(self, bench, is_timed, is_strict):
        self._bench, self._is_timed = bench, is_timed
        on_unmodelled = refuse if is_strict else lambda sentence: None
        self._device = Peripheral(bench.npu, self._launch, on_unmodelled)
        self._twin = Peripheral(bench.npu, partial(bench.run, is_timed=is_timed), on_unmodelled)
        self._words = {offset: bench.after_reset[offset] for offset in bench.kept_bits}
        self._cycles_left = 0  # of the run
        self._launches = self.whole_runs = 0

    def _launch(self, launch):
        self._launches += 1
        outcome = self._bench.run(launch, self._is_timed)
        self._cycles_left = outcome.timeline.cycles if outcome.timeline else 0
        self.whole_runs += not (outcome.fault or outcome.timeline)
        return outcome

    def do(self, actions):
        for verb, operands in actions:
            getattr(self, verb)(*operands)
            self._check_status()
        for offset in self._bench.after_reset:
            self.read(offset)

    def read(self, offset):
        try:
            word = self._device.read(offset)
        except Error as error:
            assert offset not in self._bench.after_reset and "not modelled" in str(error)
            return
        assert 0 <= word <= WORD and word == self._words.get(offset, word), f"{offset:#x} does not hold its word"
        assert word == self._twin.read(offset), f"{offset:#x} depends on the steps in which time passed"

    def write(self, offset, word):
        before, launches = self._device.read(STATUS), self._launches
        is_refused = False
        try:
            self._device.write(offset, word)
        except Error:
            is_refused = True
        with suppress(Error):
            self._twin.write(offset, word)
        starts = offset == CMD and word & RUN and not before & (RUNNING | FAULTS)
        assert self._launches == launches + bool(starts), "only an idle NPU without a fault starts, and it always does"
        if offset == RESET:
            self._check_reset(word)
            return
        assert not before & FAULTS & ~self._device.read(STATUS), "only a reset clears a fault"
        if offset == CMD and word & CLEAR_IRQ and not (starts or is_refused):
            assert not self._device.interrupt, "the interrupt was not cleared"
        if kept := self._bench.kept_bits.get(offset):
            self._words[offset] = word & kept

    def advance(self, cycles, first_step):
        device, was_high, offset = self._device, self._device.interrupt, self._device.read(QREAD)
        count = self._cycle_count()
        passed = device.advance(cycles)
        assert passed == cycles or (0 <= passed < cycles and device.interrupt and not was_high), "it returned early"
        assert device.interrupt or not was_high, "the interrupt fell by itself"
        assert device.read(QREAD) >= offset, "QREAD went back"
        assert count is None or self._cycle_count() == (count + passed) % 2**48, "the cycle counter is wrong"
        self.whole_runs += 0 < self._cycles_left <= passed
        self._cycles_left = max(self._cycles_left - passed, 0)
        twins = self._twin.advance(min(first_step, cycles))
        if was_high or not self._twin.interrupt:
            twins += self._twin.advance(cycles - twins)
        assert twins == passed, "the interrupt depends on the steps in which time passed"

    def _cycle_count(self):
        """None unless it is counting every cycle."""

        def read(register, number=0):
            return self._device.read(self._bench.layout.offset(register, number))

        if read("PMCR") & 1 and read("PMCNTENSET") & CYCLE_COUNTER and not read("PMCCNTR_CFG"):
            return read("PMCCNTR") | read("PMCCNTR", 1) << 32
        return None

    def _check_reset(self, levels):
        expected = self._bench.after_reset | {PROT: levels & 3}
        assert {offset: self._device.read(offset) for offset in expected} == expected, "a register outlived the reset"
        self._words = {offset: expected[offset] for offset in self._words}
        self._cycles_left = 0

    def _check_status(self):
        status = self._device.read(STATUS)
        assert self._device.interrupt == bool(status & (IRQ_RAISED | PMU_IRQ)), "the line and STATUS disagree"
        assert bool(status & RUNNING) == bool(self._cycles_left), "the run does not last as long as its timeline"
        assert not (status & RUNNING and status & FAULTS), "it runs with a fault"
        assert bool(self._cycles_left) <= self._device.cycles_to_signal <= self._cycles_left
        assert status == self._twin.read(STATUS), "STATUS depends on the steps in which time passed"


def _any_word(rng):
    return rng.choice((rng.choice(EDGES) & WORD, rng.getrandbits(32), 1 << rng.randrange(32)))


def _pmu_word(rng, bench, register):
    """One that sets something going."""
    match register:
        case "PMCR":
            return rng.choice((1, 1, 1, 0, 3, 5))
        case "PMEVTYPER":
            return rng.choice((17, 32, 35, 64, 130, 135, rng.choice(list(bench.layout.event_names))))
        case "PMCCNTR_CFG":
            return rng.choice((0, 17, 35)) | rng.choice((0, 32)) << 16
        case "PMCCNTR" | "PMEVCNTR":
            return WORD - rng.choice((0, rng.randrange(20), rng.randrange(500)))  # it is about to wrap
    return rng.choice((WORD, CYCLE_COUNTER, rng.getrandbits(32)))


def _action(rng, bench):
    way = rng.random()
    if way < 0.3:
        cycles = rng.choice((0, 1, rng.randrange(30), rng.randrange(300), rng.randrange(3000), 1 << rng.randrange(70)))
        return Action("advance", (cycles, rng.randrange(min(cycles, 400) + 1)))
    if way < 0.5:
        return Action("write", (CMD, rng.choice((RUN, RUN, CLEAR_IRQ, RUN | CLEAR_IRQ, _any_word(rng)))))
    if way < 0.8:
        offset, register = rng.choice(list(bench.pmu_offsets.items()))
        return Action("write", (offset, _pmu_word(rng, bench, register) if rng.random() < 0.9 else _any_word(rng)))
    if way < 0.81:
        return Action("write", (RESET, _any_word(rng)))
    if way < 0.83:
        offset, word = rng.choice(list(bench.settings.items()))
        return Action("write", (offset, word + rng.choice((0, 0, 0, 1, 4, -4, 16, -16))))
    offset = rng.choice(list(bench.after_reset)) if rng.random() < 0.8 else rng.randrange(-8, 0x2008)
    return Action("write", (offset, _any_word(rng))) if way < 0.87 else Action("read", (offset,))


def _spoilt(rng, settings):
    """An address or the stream's size is wrong."""
    offset, word = rng.choice(list(settings.items()))
    return settings | {offset: rng.choice((0, _any_word(rng), word + rng.randrange(-64, 64, 4), word + 16))}


def _cases(has_stream):
    benches = [Bench(npu) for npu in NPUS]

    def play(host, actions):
        host.do(actions)
        if not host.whole_runs:
            raise Error("no run of a stream reached its end")  # so that the campaign counts those that did

    def make(rng):
        bench = rng.choice(benches)
        writes = list((bench.settings if has_stream else _spoilt(rng, bench.settings)).items())
        for register in ("PMCR", "PMCNTENSET", "PMINTSET"):
            writes.append((bench.layout.offset(register, 0), _pmu_word(rng, bench, register)))
        rng.shuffle(writes)
        actions = [*(Action("write", each) for each in writes), *(_action(rng, bench) for _ in range(ACTIONS))]
        if not has_stream and rng.random() < 0.3:  # as a driver recovers
            at = rng.randrange(len(actions))
            actions[at:at] = [Action("write", each) for each in ((RESET, 0), *bench.settings.items())]
        return partial(play, Host(bench, is_timed=rng.random() < 0.9, is_strict=rng.random() < 0.3), actions)

    return make


def with_a_stream(folder):
    return _cases(has_stream=True)


def with_a_spoilt_stream(folder):
    return _cases(has_stream=False)
