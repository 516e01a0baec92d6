"""Plays the command channel, the kernel unit and the DMA engine around npu_control."""

from collections import deque
from dataclasses import dataclass, field

from npudriver.driver import Pointer
from rtl_tb.support import clocking

STREAM_ADDRESS = 0x7000_0000
BASES = {n: Pointer(0x1357_9BD0 * (n + 1), "ext" if n in (0, 5) else "sram") for n in range(8)}
_ENDINGS = ("end_of_stream", "parse_error", "write_abort")


@dataclass
class Unit:
    """Takes whatever it is offered, so that the sequencer's own limits show, and finishes in order."""

    taken: list = field(default_factory=list)
    ends: list = field(default_factory=list)


@dataclass
class Run:
    operation: Unit = field(default_factory=Unit)
    transfer: Unit = field(default_factory=Unit)
    reached: dict = field(default_factory=dict)  # the cycle in which QREAD first showed each offset
    interrupts: list = field(default_factory=list)
    ending: str = ""
    offset: int = 0
    cycles: int = 0


class Control:
    def __init__(self, dut, random):
        self.dut, self._random, self._beats = dut, random, deque()

    async def start(self):
        dut = self.dut
        for name in ("running", "halt", "beat_valid", "operation_done", "transfer_done", "stream_base", "stream_bytes"):
            dut[f"{name}_i"].value = 0
        dut.request_ready_i.value = dut.operation_ready_i.value = dut.transfer_ready_i.value = 0
        dut.fits_i.value = 1
        dut.region_bases_i.value = sum(base.address << 32 * n for n, base in BASES.items())
        dut.region_ports_i.value = sum((base.port == "ext") << n for n, base in BASES.items())
        await clocking.start(dut)
        return self

    async def reset(self):
        self._beats.clear()
        for level in (0, 1):
            self.dut.rst_ni.value = level
            await self.dut.clk_i.rising_edge

    async def run(self, stream, longest_work=3, stalls=0.0, address=STREAM_ADDRESS, halt_at=None):
        """Beats that were asked for in an earlier run still arrive in this one."""
        dut, run = self.dut, Run()
        units = {"operation": run.operation, "transfer": run.transfer}
        dut.stream_base_i.value, dut.stream_bytes_i.value, dut.running_i.value = address, len(stream), 1
        for cycle in range(clocking.PATIENCE):
            flows = self._random.random(4) >= stalls
            dut.halt_i.value = halt_at is not None and cycle >= halt_at
            dut.request_ready_i.value = asks = bool(flows[0])
            dut.beat_valid_i.value = gives = bool(self._beats) and bool(flows[1] or dut.beat_valid_i.value)
            if gives:
                dut.beat_data_i.value, dut.beat_words_i.value, dut.beat_last_i.value = self._beats[0]
            for (name, unit), flow in zip(units.items(), flows[2:], strict=True):
                dut[f"{name}_ready_i"].value, dut[f"{name}_done_i"].value = bool(flow), cycle in unit.ends
            await dut.clk_i.rising_edge
            if gives and dut.beat_ready_o.value:
                self._beats.popleft()
            if asks and dut.request_valid_o.value:
                self._serve(stream, address, int(dut.request_address_o.value), int(dut.request_bytes_o.value))
            for (name, unit), flow in zip(units.items(), flows[2:], strict=True):
                if flow and dut[f"{name}_valid_o"].value:
                    unit.taken.append(int(dut[f"{name}_o"].value))
                    unit.ends.append(max([cycle, *unit.ends]) + int(self._random.integers(1, longest_work + 1)))
            if cycle:
                run.reached.setdefault(int(dut.offset_o.value), cycle)
            if dut.irq_o.value:
                run.interrupts.append(int(dut.irq_mask_o.value))
            if dut.stopped_o.value:
                return await self._end(run, cycle)
        raise AssertionError(f"the stream hangs at offset {int(dut.offset_o.value):#x}")

    async def _end(self, run, cycle):
        dut = self.dut
        run.ending, run.cycles = " ".join(name for name in _ENDINGS if dut[f"{name}_o"].value), cycle
        dut.running_i.value = dut.beat_valid_i.value = dut.request_ready_i.value = 0
        await dut.clk_i.rising_edge
        run.offset = int(dut.offset_o.value)
        run.reached.setdefault(run.offset, cycle + 1)
        return run

    def _serve(self, stream, base, address, size):
        assert base <= address < address + size <= base + len(stream), f"a fetch at {address:#x} leaves the stream"
        padded, end = b"\xff" * 8 + stream + b"\xff" * 8, address + size
        for beat in range(address & -8, end, 8):
            data = int.from_bytes(padded[beat - base + 8 :][:8], "little")
            self._beats.append((data, (beat >= address) | (beat + 4 < end) << 1, beat + 8 >= end))
