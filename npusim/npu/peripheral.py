"""The NPU as software meets it: registers, time and an interrupt line. See docs/reference/registers.md."""

from collections.abc import Callable

from npudriver.errors import Error, Fault
from npudriver.isa import registers
from npudriver.isa.registers import CMD, QREAD, RESET, STATUS
from npudriver.npus import Npu
from npusim.npu.monitor import UNKNOWN, Monitor, OnUnmodelled
from npusim.npu.playback import Playback
from npusim.npu.records import Launch, Outcome
from npusim.npu.register_file import HIGH_WORD, WORD_BITS, RegisterFile

_STOP_BYTES = 4
_STREAM_SETTINGS = (registers.QBASE.offset, registers.QBASE.offset + HIGH_WORD, registers.QSIZE.offset)


def refuse(sentence: str) -> None:
    raise Error(sentence)


class Peripheral:
    """A `Device`. Time passes only in `advance`.

    `run` is called when the host starts the NPU. It does all the work at once, memory included, as `run_stream`
    does, and the registers then follow its outcome as time passes.

    `on_unmodelled` is told of each register, field or PMU event that is asked for and is not modelled. If it
    returns, the host goes on without what it asked for, and such a register or count reads as `UNKNOWN`.
    """

    def __init__(self, npu: Npu, run: Callable[[Launch], Outcome], on_unmodelled: OnUnmodelled = refuse) -> None:
        self._npu = npu
        self._run_stream = run
        self._on_unmodelled = on_unmodelled
        self._reset(levels=0)

    @property
    def interrupt(self) -> bool:
        return self._irq_raised or self._monitor.interrupt

    @property
    def cycles_to_signal(self) -> int:
        """Until the run's next OP_IRQ or its end. It is 0 while the NPU is stopped."""
        return self._run.cycles_to_signal if self._run else 0

    def read(self, offset: int) -> int:
        if offset in self._registers.words:
            return self._registers.words[offset]
        if offset == STATUS.offset:
            return self._status()
        if offset == CMD.offset:
            return self._command_word
        if offset == QREAD.offset:
            return self._run.offset if self._run else self._stopped_at
        if offset in self._monitor.addresses:
            return self._monitor.read(offset)
        self._on_unmodelled(f"reading the register at {offset:#x} is not modelled")
        return UNKNOWN

    def write(self, offset: int, value: int) -> None:
        value %= 1 << WORD_BITS
        if offset in self._registers.words:
            self._registers.write(offset, value)
            if offset in _STREAM_SETTINGS and not self._run:
                self._end_of_stream = False
        elif offset == CMD.offset:
            self._command(value)
        elif offset == RESET.offset:
            self._reset(levels=value)
        elif offset in self._monitor.addresses:
            self._monitor.write(offset, value)
        elif offset not in (STATUS.offset, QREAD.offset):
            self._on_unmodelled(f"writing the register at {offset:#x} is not modelled")

    def advance(self, cycles: int) -> int:
        if cycles < 0:
            raise Error(f"time cannot advance by {cycles} cycles")
        was_high = self.interrupt
        passed = 0
        while passed < cycles and (was_high or not self.interrupt):
            passed += self._advance_to_next_change(cycles - passed)
        return passed

    def _advance_to_next_change(self, most: int) -> int:
        run = self._run
        if run:
            most = min(most, run.cycles_to_signal)
        cycles = self._monitor.cycles_to_interrupt(run, most)
        self._monitor.count(run, cycles)
        if run:
            run.cycle += cycles
            self._take_signals(run)
        return cycles

    def _reset(self, levels: int) -> None:
        """It takes no time, and abandons a run."""
        self._registers = RegisterFile(self._npu, levels)
        self._monitor = Monitor(self._npu, self._on_unmodelled)
        self._command_word = CMD.pack(clock_gating=1, power_gating=1)
        self._run: Playback | None = None
        self._stopped_at = 0  # QREAD between runs
        self._irq_raised = False
        self._irq_history = 0
        self._end_of_stream = False
        self._fault: str | None = None  # its flag in STATUS, which only a reset clears

    def _status(self) -> int:
        word = STATUS.pack(
            running=self._run is not None,
            irq_raised=self._irq_raised,
            end_of_stream=self._end_of_stream,
            pmu_irq=self._monitor.interrupt,
            irq_history=self._irq_history,
        )
        return word | STATUS.pack(**{self._fault: 1}) if self._fault else word

    def _command(self, word: int) -> None:
        command = CMD.unpack(word)
        if command["stop"] and self._run:
            self._on_unmodelled("CMD.stop, which halts a stream before its end, is not modelled")
        self._command_word = word
        self._irq_history &= ~command["clear_irq_history"]
        if command["clear_irq"]:
            self._irq_raised = False
            self._monitor.interrupt = False
        if command["run"] and not self._run and not self._fault:
            self._start()

    def _start(self) -> None:
        outcome = self._run_stream(self._registers.launch())
        run = Playback(outcome, self._npu)
        self._monitor.begin(run)
        if outcome.fault:
            self._fail(outcome.fault)
            return
        self._run = run
        self._take_signals(run)
        if outcome.timeline is None and (events := self._monitor.counted_in_a_run()):
            self._on_unmodelled(f"the run was not timed, so the PMU cannot count {', '.join(dict.fromkeys(events))}")

    def _take_signals(self, run: Playback) -> None:
        for step in run.take_signals():
            self._irq_raised = True
            self._irq_history |= step.value
            if step.action == "stop":
                self._run = None
                self._stopped_at = step.offset + _STOP_BYTES
                self._end_of_stream = True

    def _fail(self, fault: Fault) -> None:
        self._irq_raised = True
        self._stopped_at = fault.offset or 0
        if fault.flag in registers.FAULTS:  # no flag tells of a stream that has no stop
            self._fault = fault.flag
