"""Runs the stream that firmware starts, on the guest's memory, and says why if that goes wrong."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from npudriver import payload
from npudriver.driver import check_compatible
from npudriver.errors import Error, Fault
from npudriver.isa.identity import npu_with_config
from npudriver.npus import Npu
from npudriver.payload import Payload
from npusim.deployment.target import Target
from npusim.firmware import corstone
from npusim.firmware.adapters import Adapter
from npusim.firmware.findings import Findings
from npusim.firmware.journal import Journal, Run
from npusim.firmware.models import Models, Stream
from npusim.firmware.qemu.emulator import Emulator
from npusim.firmware.regions import Regions, pointer_problem
from npusim.firmware.symbols import Symbols
from npusim.firmware.timing import timing_of
from npusim.npu.address_space import AddressSpace, BusMemory, Remote
from npusim.npu.cache import StreamCache
from npusim.npu.records import Launch, Outcome
from npusim.npu.run_stream import run_stream
from npusim.ops.naming import named_fault

_HEADER_BYTES = 128  # more than a payload has in front of its stream


def mismatch(name: str, compiled: Payload, npu: Npu) -> str:
    """Why the NPU cannot run that payload; empty if it can."""
    try:
        check_compatible(compiled, npu.config_word, npu.family.id_word)
    except Error as error:
        with suppress(Error):
            if (other := npu_with_config(compiled.config_word or 0)) != npu:
                return wrong_npu(name, other, npu)
        return f"'{name}': {error}"
    return ""


def wrong_npu(name: str, compiled_for: Npu, npu: Npu) -> str:
    return (
        f"'{name}' was compiled for {compiled_for.name}, and this NPU is an {npu.name}. "
        f"Compile it with --accelerator-config {npu.name}, or boot with --npu {compiled_for.name}"
    )


def address_space(bus: Remote) -> AddressSpace:
    """What the NPU can reach. A memory's aliases share one working copy."""
    memories = []
    for memory in corstone.MEMORIES:
        if memory.kind != "tcm":
            first = BusMemory.elsewhere(memory.name, memory.starts[0], memory.size, bus)
            memories += [BusMemory(memory.name, start, first.data, bus) for start in memory.starts]
    return AddressSpace(memories)


class Launcher:
    def __init__(
        self, emulator: Emulator, target: Target, models: Models, symbols: Symbols, journal: Journal, findings: Findings
    ) -> None:
        self.npu = target.npu
        self.adapters = {port: Adapter(port, findings.unmodelled) for port in corstone.ADAPTER_OFFSETS}
        self.declared_sizes: Sequence[int] = ()  # of the regions, if the driver's call has just shown them
        self.launches = 0
        self._emulator, self._target, self._symbols = emulator, target, symbols
        self._journal, self._findings = journal, findings
        self._space = address_space(emulator.bus)
        self._internal_ram = np.zeros(self.npu.internal_bytes, np.uint8)
        self._cache = StreamCache()
        self._models = models

    def run(self, launch: Launch) -> Outcome:
        """A `Peripheral` calls this."""
        self.launches += 1
        declared, self.declared_sizes = self.declared_sizes, ()
        identity = ""
        try:
            compiled = self._payload(launch)
            alike = self._models.streams(compiled, launch.stream.address, self.npu)
            stream = next((each for each in alike if each.follows(self._journal.latest)), alike[0])
            identity = stream.model.identity
            if problem := mismatch(stream.model.name, stream.node.payload, self.npu):
                raise Fault(problem)
            outcome = self._run(stream, launch, declared)
        except Fault as fault:
            self._findings.failure(f"the NPU stopped: {fault}", identity)
            return Outcome(fault=fault)
        self._findings.success(identity)
        return outcome

    def _payload(self, launch: Launch) -> Payload:
        """The stream, with its header if that still lies in front of it."""
        address, size = launch.stream.address, launch.size
        problem = pointer_problem("the command stream", address, self._symbols)
        memory = corstone.memory_at(address, size)
        if problem or memory is None:
            raise Fault(problem or f"QSIZE is too large: {corstone.why_outside(address, size)}", "bus_abort")
        before = min(_HEADER_BYTES, memory.offset_of(address))
        self._require_unprotected(address)
        data = self._emulator.bus.read(address - before, before + size)
        for start in payload.starts_in(data[:before]):
            with suppress(Error):
                if (whole := payload.read_payload(data[start:])).stream == data[before:]:
                    return whole
        try:
            return Payload(data[before:])
        except Error as error:
            raise Fault(f"QSIZE is {size}, and {error}") from None

    def _run(self, stream: Stream, launch: Launch, declared: Sequence[int]) -> Outcome:
        regions = Regions(stream, launch, declared, self._symbols)
        regions.require_reachable()
        for region in regions.used:
            self._require_unprotected(launch.bases[region].address)
        for sentence in regions.damage():
            self._findings.damage(sentence)
        job = stream.model.jobs[stream.node]
        timing = timing_of(launch, job, regions.used, self._target, list(self.adapters.values()))
        for sentence in timing.notes:
            self._findings.note(sentence)
        outcome = run_stream(launch, self._space, self.npu, self._internal_ram, timing.wanted, self._cache)
        if outcome.fault:
            raise named_fault(outcome.fault, stream.node, self.npu)
        assert outcome.timeline
        self._journal.npu_started(self._emulator.instructions(), Run(stream, timing, outcome.timeline))
        return outcome

    def _require_unprotected(self, address: int) -> None:
        if not corstone.is_flash(address) and self._emulator.bus.is_blocked(address):
            raise Error(
                f"a memory protection controller keeps the NPU from {self._symbols.data_text(address)}. "
                "The NPU is a secure master here, and memory that the firmware has made non-secure is not modelled"
            )
