"""Arm's driver refuses some jobs before it touches the NPU, and its caller then says only that invoke failed."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from npudriver import limits, payload
from npudriver.errors import Error
from npudriver.isa.registers import REGIONS
from npudriver.payload import Payload
from npusim.firmware import corstone
from npusim.firmware.attached import AttachedNpu
from npusim.firmware.findings import Findings
from npusim.firmware.launcher import Launcher, mismatch, wrong_npu
from npusim.firmware.models import Models
from npusim.firmware.qemu.bus import Bus
from npusim.firmware.qemu.debugger import SP, Registers
from npusim.firmware.regions import misalignment
from npusim.firmware.symbols import Symbols

# In every release that has them, these take: the driver, the payload, its size, the bases, their sizes and their count.
_ENTRIES = ("ethosu_invoke_async", "ethosu_invoke_v3", "ethosu_invoke")
_FAST_REGION = 2


class DriverCalls:
    """Reads the arguments of each call, where the image has the symbols to find it by."""

    def __init__(self, bus: Bus, symbols: Symbols, models: Models, launcher: Launcher, findings: Findings) -> None:
        self._bus = bus
        self._symbols = symbols
        self._models = models
        self._launcher = launcher
        self._findings = findings
        self.entries = {symbol.address for symbol in symbols.functions_called(*_ENTRIES)}
        self._launches_at_call: int | None = None  # at the latest
        self._likeliest_reason = ""  # for which that call would be refused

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
            self._launches_at_call = self._launcher.launches
            stream_address = address + len(payload.header_of(data))
            model = self._models.streams(compiled, stream_address, self._launcher.npu)[0].model
            for reason in self._reasons(model.name, compiled, stream_address, bases):
                self._findings.failure(f"the driver will refuse the job: {reason}", model.identity)
            sizes = self._launcher.declared_sizes = struct.unpack(f"<{count}I", self._read(sizes_at, 4 * count))
            self._likeliest_reason = _likeliest_reason(data, sizes)

    def explain_refusal(self, attached: AttachedNpu, is_cut_short: bool) -> None:
        """At the end of a run in which nothing else has gone wrong, says what may have kept a job from the NPU."""
        if self._findings.status or not attached.has_been_read:
            return
        npu, has_run = self._launcher.npu, self._launcher.launches > 0
        compiled_for = {each: each.npu for each in self._models.sightings if each.npu}
        # Firmware that merely holds a model may want no more than to read which NPU it has.
        means_to_run = attached.has_been_written or any(each.file for each in compiled_for)
        if means_to_run and not has_run and compiled_for and npu not in compiled_for.values():
            model, other = next(iter(compiled_for.items()))
            self._findings.failure(f"the NPU never ran: {wrong_npu(model.name, other, npu)}")
        elif is_cut_short:  # perhaps just before it would have started the NPU
            return
        elif not attached.has_been_written:
            say = self._findings.failure if means_to_run else self._findings.note
            say(
                f"the firmware read which NPU this is, and went no further, as a driver does that is built for "
                f"another family than the {npu.name}. --npu names the NPU, and a model must be compiled for it too"
            )
        elif self._launches_at_call == self._launcher.launches:
            self._findings.failure(f"the driver refused the job without starting the NPU. {self._likeliest_reason}")
        elif not has_run:
            self._explain_idleness()

    def _explain_idleness(self) -> None:
        for model in self._models.sightings:
            if model.npu is None:
                self._findings.note(f"the NPU never ran, and Vela has not compiled '{model.name}' for it")
            elif problem := misalignment(f"'{model.name}'", model.address or 0, self._symbols):
                self._findings.failure(f"the NPU never ran, perhaps because {problem}")
            elif self.entries:
                self._findings.note(f"the NPU never ran, since the firmware never gave '{model.name}' to its driver")
            else:
                self._findings.note(
                    f"the NPU never ran '{model.name}'. If invoke failed, the driver may have refused a base pointer "
                    "that is misaligned, or a fast memory that is too small; with the image's symbols npusim can tell"
                )

    def _reasons(self, name: str, compiled: Payload, stream_address: int, bases: tuple[int, ...]) -> Iterator[str]:
        if problem := mismatch(name, compiled, self._launcher.npu):
            yield problem
        pointers = {"the command stream": stream_address}
        pointers |= {f"the base pointer of region {number}": base for number, base in enumerate(bases)}
        problems = (misalignment(what, address, self._symbols) for what, address in pointers.items())
        if problem := next(filter(None, problems), ""):
            yield problem

    def _read(self, address: int, size: int) -> bytes:
        if not corstone.memory_at(address, size):
            raise Error(corstone.why_outside(address, size))
        return self._bus.read(address, size)


def _likeliest_reason(data: bytes, sizes: Sequence[int]) -> str:
    if not data.startswith(payload.MAGICS[0]):
        return "Only its newest releases take a COP2 payload; compile with --cop-format COP1"
    if len(sizes) > _FAST_REGION and sizes[_FAST_REGION]:
        return f"The model needs {sizes[_FAST_REGION]:,} bytes of fast memory; was ethosu_init given less?"
    return "Its log should say why"
