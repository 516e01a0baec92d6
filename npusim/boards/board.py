"""What a system says of the board around its NPU: the CPU, the host's time, the memories and the vendor's tools.

Times are in seconds and not in NPU cycles, so a faster NPU does not make its flash faster.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from npudriver.errors import choose

MEMORY_KINDS = ("sram", "flash", "external", "dram")
PLATFORMS = ("silicon", "FPGA", "FVP")  # on which a system can have been measured
_BITS_A_BYTE = 8


@dataclass(frozen=True)
class Cpu:
    """An empty field is left to the system's defaults."""

    core: str = ""  # one of `cores.CORES`
    clock: float = 0  # Hz


@dataclass(frozen=True)
class Host:
    """What the driver and the software above it cost."""

    inference: float = 0  # once in each inference that uses the NPU, as for a call into a kernel or to another core
    invocation: float = 0  # for each stream that is run
    # Bytes a second at which it goes over a stream's regions, to keep the CPU's cache in step; 0 if it does not.
    cache_rate: float = 0

    def seconds(self, region_bytes: int) -> float:
        """For one run of a stream."""
        return self.invocation + (region_bytes / self.cache_rate if self.cache_rate else 0.0)


@dataclass(frozen=True)
class BoardMemory:
    """It serves one burst at a time, whichever port that comes from and whether it reads or writes."""

    name: str
    kind: str  # one of MEMORY_KINDS
    size: int  # bytes
    clock: float  # Hz
    width: int  # bits
    port: str  # the NPU's: 'sram' or 'ext'
    writable: bool
    double_rate: bool = False  # data moves on both edges of the clock
    latency: float = 0  # what the way to the memory adds to each burst; other bursts go on meanwhile
    overhead: float = 0  # for which each burst holds the memory besides its data, as for a command and an address

    @property
    def is_off_chip(self) -> bool:
        return self.kind in ("external", "dram")

    @property
    def bytes_per_transfer(self) -> float:
        return self.width / _BITS_A_BYTE

    @property
    def transfers_per_second(self) -> float:
        return self.clock * (2 if self.double_rate else 1)

    @property
    def bytes_per_second(self) -> float:
        """While data flows."""
        return self.bytes_per_transfer * self.transfers_per_second

    def sustained_bytes_per_second(self, burst_bytes: int) -> float:
        return burst_bytes / (self.overhead + burst_bytes / self.bytes_per_second)


@dataclass(frozen=True)
class VendorTools:
    """How the vendor has Vela compile for the board. Firmware often puts things elsewhere than Vela was told."""

    system: str = ""  # the name of a System_Config section; empty for Vela's default
    section: Mapping[str, str] = field(default_factory=dict, hash=False)  # its keys; none if it is one of Arm's
    memory_mode: str = ""
    options: tuple[str, ...] = ()
    release: str = ""


@dataclass(frozen=True)
class Accuracy:
    """How far the system's times were from measurements that it was not fitted to."""

    against: str  # one of PLATFORMS
    rows: int
    mean: float  # as a share of the measurement
    range: float  # nine measurements in ten lie within a factor of 1 + this
    # The memories in which the measurements had these.
    weights: tuple[str, ...] = ()
    arena: tuple[str, ...] = ()
    off_chip_range: float = 0  # a wider one, for a run that uses memory outside the chip


@dataclass(frozen=True)
class Board:
    npu: str
    memories: tuple[BoardMemory, ...]
    weights: tuple[str, ...]  # names of memories; the weights lie in the first that has room
    arena: str
    title: str = field(default="", compare=False)
    vela: VendorTools | None = None  # if None, Vela is told of the memories themselves

    @property
    def fast_memory(self) -> BoardMemory:
        """Where a stream caches what lies in slower memory."""
        return next((memory for memory in self.memories if memory.kind == "sram"), self.memory(self.arena))

    def memory(self, name: str) -> BoardMemory:
        """By its own name, or the first of that kind."""
        return memory_named(name, self.memories)


def memory_named(name: str, memories: tuple[BoardMemory, ...]) -> BoardMemory:
    by_name = {memory.name: memory for memory in memories}
    for memory in memories:
        by_name.setdefault(memory.kind, memory)
    return by_name[choose(name, by_name, "memory")]
