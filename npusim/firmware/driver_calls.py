"""Arm's driver refuses some jobs before it touches the NPU, and its caller then says only that invoke failed."""

import struct
from collections.abc import Iterator
from contextlib import suppress

from npudriver import limits, payload
from npudriver.errors import Error
from npudriver.isa.registers import REGIONS
from npudriver.payload import Payload
from npusim.firmware import corstone
from npusim.firmware.findings import Findings
from npusim.firmware.launcher import Launcher, mismatch, wrong_npu
from npusim.firmware.models import Models
from npusim.firmware.qemu.bus import Bus
from npusim.firmware.qemu.debugger import SP, Registers
from npusim.firmware.regions import misalignment
from npusim.firmware.symbols import Symbols

# In every release that has them, these take: the driver, the payload, its size, the bases, their sizes and their count.
_ENTRIES = ("ethosu_invoke_async", "ethosu_invoke_v3", "ethosu_invoke")


class DriverCalls:
    """Reads the arguments of each call, where the image has the symbols to find it by."""

    def __init__(self, bus: Bus, symbols: Symbols, models: Models, launcher: Launcher, findings: Findings) -> None:
        self._bus, self._symbols, self._models, self._launcher, self._findings = (
            bus,
            symbols,
            models,
            launcher,
            findings,
        )
        self.entries = {symbol.address for symbol in symbols.functions_called(*_ENTRIES)}
        self._calls = 0

    def examine(self, registers: Registers) -> None:
        """For a CPU that is at one of the entries. A function of that name with other arguments is passed over."""
        with suppress(Error):
            _, address, size, bases_at = registers[:4]
            sizes_at, count = struct.unpack("<II", self._read(registers[SP], 8))
            if count > REGIONS or size > limits.STREAM_BYTES:
                return
            data = self._read(address, size)
            compiled = payload.read_payload(data)
            bases = struct.unpack(f"<{count}Q", self._read(bases_at, 8 * count))
            self._calls += 1
            for reason in self._reasons(compiled, address + len(payload.header_of(data)), bases):
                self._findings.failure(f"the driver will refuse the job: {reason}")
            self._launcher.declared_sizes = struct.unpack(f"<{count}I", self._read(sizes_at, 4 * count))

    def explain_idleness(self, has_been_read: bool, has_been_written: bool) -> None:
        """At the end of a run. If the NPU never started, this says what may have kept it from that."""
        npu = self._launcher.npu
        if self._launcher.launches or self._findings.status or not has_been_read:
            return
        compiled = [each for each in self._models.sightings if each.npu]
        if not has_been_written:
            say = self._findings.failure if compiled else self._findings.note  # it may have wanted no more
            say(
                f"the firmware read which NPU this is, and went no further, as a driver does that is built for "
                f"another family than the {npu.name}. --npu names the NPU, and a model must be compiled for it too"
            )
        elif compiled and all(each.npu != npu for each in compiled):
            self._findings.failure(f"the NPU never ran: {wrong_npu(compiled[0].name, compiled[0].npu or npu, npu)}")
        elif problems := [p for each in compiled if (p := misalignment(each.name, each.address or 0, self._symbols))]:
            self._findings.failure(f"the NPU never ran, perhaps because {problems[0]}")
        elif self._calls:
            self._findings.failure(
                "the driver refused the job, and the NPU never ran. It does so if the model needs more fast memory "
                "than ethosu_init was given, or if its payload is of a newer kind than the driver"
            )
        elif not compiled and self._models.sightings:
            self._findings.note(f"the NPU never ran, since Vela has not compiled {self._models.sightings[0].name}")

    def _reasons(self, compiled: Payload, stream_address: int, bases: tuple[int, ...]) -> Iterator[str]:
        holders = (each.name for each in self._models.sightings if compiled.stream in each.found.data)
        npu = self._launcher.npu
        if mismatch("", compiled, npu):  # the search for a name takes longer
            yield mismatch(next(holders, "the stream"), compiled, npu)
        pointers = {"the command stream": stream_address}
        pointers |= {f"the base pointer of region {number}": base for number, base in enumerate(bases)}
        problems = (misalignment(what, address, self._symbols) for what, address in pointers.items())
        if problem := next(filter(None, problems), ""):
            yield problem

    def _read(self, address: int, size: int) -> bytes:
        if not corstone.memory_at(address, size):
            raise Error(corstone.why_outside(address, size))
        return self._bus.read(address, size)
