"""Starts an NPU through its registers, in the order that Arm's core driver uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from npudriver.device import Device
from npudriver.errors import Error, Fault, choose
from npudriver.isa import pmu, registers
from npudriver.isa.identity import npu_with_config
from npudriver.isa.registers import ALIGNMENT, CMD, CONFIG, ID, STATUS, Register
from npudriver.payload import Payload

_RESET_POLLS = 100_000
_LONGEST_WAIT = 1 << pmu.CYCLE_COUNTER_WIDTH  # cycles


class AxiLimits(NamedTuple):
    reads: int
    writes: int
    burst_bytes: int


# Arm's driver defaults, with the longest burst that the published measurements used.
DEFAULT_LIMITS = {
    "u55": {"sram": AxiLimits(32, 16, 64), "ext": AxiLimits(32, 16, 64)},
    "u65": {"sram": AxiLimits(64, 32, 128), "ext": AxiLimits(64, 32, 128)},
    "u85": {"sram": AxiLimits(12, 16, 256), "ext": AxiLimits(64, 32, 256)},
}


class Pointer(NamedTuple):
    address: int
    port: str  # 'sram' or 'ext'


class Job(NamedTuple):
    """A stream to run, and where the host has put it and its regions."""

    payload: Payload
    stream: Pointer
    bases: Mapping[int, Pointer]  # by region


@dataclass(frozen=True)
class Reading:
    """What the PMU counted during one run."""

    cycles: int
    events: dict[str, int]


def check_compatible(payload: Payload, config_word: int, id_word: int) -> None:
    """Refuses a stream that an NPU with those words in CONFIG and ID cannot run."""
    if payload.config_word is None:
        return
    npu = npu_with_config(config_word)
    built, present = CONFIG.unpack(payload.config_word), CONFIG.unpack(config_word)
    ports = ("sram_ports_log2", "ext_ports_log2") if npu.is_u85 else ()
    differing = [name for name in ("product", "macs_log2", "stream_version", *ports) if built[name] != present[name]]
    if built["custom_dma"] > present["custom_dma"]:
        differing.append("custom_dma")
    if differing:
        raise Error(
            f"the stream was compiled for {npu_with_config(payload.config_word).name} (CONFIG "
            f"{payload.config_word:#010x}) and this is {npu.name}: they differ in {', '.join(differing)}"
        )
    needed, actual = ID.unpack(payload.id_word or 0), ID.unpack(id_word)
    if needed["arch_major"] != actual["arch_major"] or needed["arch_minor"] > actual["arch_minor"]:
        raise Error(
            f"the stream needs architecture {needed['arch_major']}.{needed['arch_minor']} and "
            f"{npu.name} has {actual['arch_major']}.{actual['arch_minor']}"
        )


class Driver:
    def __init__(self, device: Device, limits: Mapping[str, AxiLimits] | None = None) -> None:
        self.device = device
        self._config_word = device.read(CONFIG.offset)
        self.npu = npu_with_config(self._config_word)
        self._limits = limits or DEFAULT_LIMITS[self.npu.family.name]
        self._pmu = pmu.pmu_of(self.npu)

    def reset(self) -> None:
        self._write(registers.RESET, privileged=1)
        if all(self._read(STATUS)["resetting"] for _ in range(_RESET_POLLS)):
            raise Fault("the NPU did not come out of reset")
        if self._read(registers.PROT) != {"privileged": 1, "non_secure": 0}:
            raise Fault("the NPU did not take the secure, privileged level")
        self._program_ports()

    def invoke(self, job: Job) -> None:
        """Runs the job's stream to its end."""
        self._prepare(job)
        self._start(job)
        self._await_end()
        self._allow_sleep()

    def measure(self, job: Job, events: Sequence[str] = ()) -> Reading:
        """Runs the job's stream to its end, while the PMU counts its cycles and those events."""
        self._prepare(job)
        self._start_counters(events)
        self._start(job)
        self._await_end()
        reading = self._read_counters(events)
        self._allow_sleep()
        return reading

    def _prepare(self, job: Job) -> None:
        check_compatible(job.payload, self._config_word, self.device.read(ID.offset))
        if job.stream.address % ALIGNMENT:
            raise Error(f"the stream is not aligned to {ALIGNMENT} bytes")
        for region, base in job.bases.items():
            if base.address % ALIGNMENT:
                raise Error(f"region {region} is not aligned to {ALIGNMENT} bytes")
        self.reset()
        self._write(CMD)  # keeps clock and power on

    def _start(self, job: Job) -> None:
        self._write_address(registers.QBASE, job.stream.address)
        self._write(registers.QSIZE, value=len(job.payload.stream))
        self._write(registers.QCONFIG, route=registers.ROUTE_PORTS.index(job.stream.port))
        for region, base in job.bases.items():
            self._write_address(registers.BASEP[region], base.address)
        routes = {f"region{region}": registers.ROUTE_PORTS.index(base.port) for region, base in job.bases.items()}
        self._write(registers.REGIONCFG, **routes)
        self._write(CMD, run=1)

    def _allow_sleep(self) -> None:
        self._write(CMD, clock_gating=1, power_gating=1)

    def _await_interrupt(self) -> None:
        if not self.device.interrupt:
            self.device.advance(_LONGEST_WAIT)
        if not self.device.interrupt:
            raise Error("the NPU is stopped, so no interrupt will come")

    def _await_end(self) -> None:
        while True:  # OP_IRQ interrupts without stopping
            self._await_interrupt()
            self._write(CMD, clear_irq=1)
            status = self._read(STATUS)
            flag = next((flag for flag in registers.FAULTS if status[flag]), None)
            if flag or not status["running"]:
                break
        if flag or not status["end_of_stream"]:
            offset = self.device.read(registers.QREAD.offset)
            self.reset()
            cause = f"reported {registers.FAULTS[flag]}" if flag else "stopped before the end of the stream"
            raise Fault(f"the NPU {cause}", flag or "end_of_stream", offset)

    def _program_ports(self) -> None:
        for route, port in enumerate(registers.ROUTE_PORTS):
            limits = self._limits[port]
            if self.npu.is_u85:
                self._write(registers.MEM_ATTR[route], port=port)
            self._write(
                registers.AXI_PORT[port] if self.npu.is_u85 else registers.AXI_LIMIT[route],
                reads_m1=limits.reads - 1,
                writes_m1=limits.writes - 1,
                max_beats=registers.BURST_BYTES.index(limits.burst_bytes),
            )

    def _start_counters(self, events: Sequence[str]) -> None:
        if len(events) > self._pmu.counters:
            raise Error(f"{self.npu.name} has {self._pmu.counters} event counters, not {len(events)}")
        numbers, offset = self._pmu.events, self._pmu.offset
        for index, event in enumerate(events):
            number = numbers[choose(event, numbers, "PMU event")]
            self.device.write(offset("PMEVTYPER", index), pmu.EVENT_TYPE.pack(event=number))
        active_only = pmu.CYCLE_CONFIG.pack(start_event=numbers["NPU_ACTIVE"], stop_event=numbers["NPU_IDLE"])
        self.device.write(offset("PMCCNTR_CFG"), active_only)
        self.device.write(offset("PMCNTENSET"), 1 << pmu.CYCLE_COUNTER_BIT | (1 << len(events)) - 1)
        self.device.write(offset("PMCR"), pmu.CONTROL.pack(enable=1, reset_events=1, reset_cycles=1))

    def _read_counters(self, events: Sequence[str]) -> Reading:
        read, offset = self.device.read, self._pmu.offset
        cycles = read(offset("PMCCNTR")) | read(offset("PMCCNTR", 1)) << 32
        return Reading(cycles, {event: read(offset("PMEVCNTR", index)) for index, event in enumerate(events)})

    def _read(self, register: Register) -> dict[str, int]:
        return register.unpack(self.device.read(register.offset))

    def _write(self, register: Register, **fields: int | str) -> None:
        self.device.write(register.offset, register.pack(**fields))

    def _write_address(self, register: Register, address: int) -> None:
        high, low = divmod(address, 1 << 32)
        self.device.write(register.offset, low)
        self.device.write(register.offset + 4, high)
