"""The memory system around the NPU, as the timing adapters of Arm's Corstone platforms describe it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import tomli_w

from npudriver.driver import DEFAULT_LIMITS
from npudriver.errors import Error, choose
from npudriver.isa.registers import BURST_BYTES
from npudriver.npus import Npu
from npusim.boards import DEFAULT_SYSTEM, parameters
from npusim.boards.vela_ini import SystemConfig
from npusim.support.quantities import BYTES, HERTZ, quantity

PORTS = ("sram", "ext")
FILE_VERSION = 1
_LARGEST_SETTING = 10_000_000


@dataclass(frozen=True)
class Port:
    """Each port of one kind. Times are NPU cycles. A limit or a cap of 0 means none."""

    read_latency: int  # from a read's address to its first data
    write_latency: int  # from a write's last data to its response
    max_reads: int
    max_writes: int
    pulse_on: int  # addresses pass for this long
    pulse_off: int  # and are then blocked for this long
    bandwidth_cap: int  # beats in one such period
    max_burst: int = 64  # bytes
    path_latency: int = 0  # what the interconnect adds to both latencies

    @property
    def period(self) -> int:
        return self.pulse_on + self.pulse_off

    @property
    def beats_per_cycle(self) -> float:
        """The last address of a pulse still brings data after it."""
        return (
            min(self.period, self.pulse_on + 1, self.bandwidth_cap or self.period) / self.period if self.period else 1.0
        )


@dataclass(frozen=True)
class System:
    """The clock and the memory around an NPU. It can be passed wherever a system is named."""

    name: str
    """The name that results give it."""
    clock: float
    """The NPU's frequency in Hz."""
    sram: Port
    ext: Port
    npu: Mapping[str, float] = field(default_factory=dict, hash=False)  # changed `Parameters`: no real Ethos-U
    notes: tuple[str, ...] = field(default=(), compare=False)  # on how its file was understood
    assumed: tuple[str, ...] = field(default=(), compare=False)  # settings that its file could not give
    ini: SystemConfig | None = field(default=None, compare=False)  # the section that it was read from, if any
    is_changed: bool = field(default=False, compare=False)  # since then

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What a result on this system must say."""
        said, settings = list(self.notes), self.settings()
        if self.assumed:
            values = ", ".join(f"{key}={settings[key]:.10g}" for key in self.assumed)
            said.append(f"{self.name} does not give these: {values}")
        if self.npu:
            values = ", ".join(f"npu.{key}={value:.10g}" for key, value in self.npu.items())
            said.append(f"hardware that does not exist: {values}")
        return tuple(said)

    def port(self, kind: str) -> Port:
        return self.sram if kind == "sram" else self.ext

    def settings(self) -> dict[str, float]:
        """Returns the value of each setting, by the key that `--set` takes."""
        ports = {f"{kind}.{key}": value for kind in PORTS for key, value in asdict(self.port(kind)).items()}
        return {"clock": self.clock, **ports, **{f"npu.{key}": value for key, value in self.npu.items()}}

    def to_toml(self) -> str:
        """Returns the text of a system file that describes it."""
        tables = {kind: asdict(self.port(kind)) for kind in PORTS} | ({"npu": dict(self.npu)} if self.npu else {})
        return tomli_w.dumps({"version": FILE_VERSION, "name": self.name, "clock": self.clock, **tables})


KEYS = ("clock", *(f"{kind}.{each.name}" for kind in PORTS for each in fields(Port)), *parameters.KEYS)
SIZE_KEYS = tuple(key for key, each in parameters.KEYS.items() if each.metadata["unit"] == "bytes")
_UNITS = {"clock": HERTZ} | dict.fromkeys(SIZE_KEYS, BYTES)

# The timing-adapter profiles of Arm's ML Embedded Evaluation Kit, with the clock that Vela pairs with each.
_U85_LOW = (500e6, Port(16, 16, 8, 8, 3999, 1, 4000), Port(250, 125, 24, 12, 4000, 1000, 2344))
_U85_HIGH = (1e9, Port(32, 32, 8, 8, 3999, 1, 4000), Port(500, 250, 64, 32, 4000, 1000, 3750))
_PROFILES = {
    "u55": (500e6, Port(32, 32, 8, 8, 3999, 1, 4000), Port(64, 0, 2, 0, 320, 80, 50)),
    "u65": (1e9, Port(32, 32, 16, 16, 3999, 1, 4000), Port(500, 250, 24, 12, 4000, 1000, 1172)),
}
# Cycles, fitted. The two platforms differ in nothing else.
PATH_LATENCIES = {"corstone-fvp": {"sram": 0, "ext": 0}, "corstone-fpga": {"sram": 8, "ext": 20}}

# This project's own core, in rtl_tb/, with the memories of its benches. Each constant is counted from its design.
RTL_CORE = System(
    "rtl-core",
    500e6,
    sram=Port(4, 4, 0, 0, 0, 0, 0),
    ext=Port(32, 32, 0, 0, 0, 0, 0),
    npu={
        "bus_latency": 0,
        "return_latency": 2,
        "command_buffer": 16,
        "ifm_buffer": 32,
        "weight_buffer": 64,
        "scale_buffer": 16,
        "scales_in_flight": 16,
        "dma_read_buffer": 64,
        "dma_piece": 64,
        "weights_per_cycle": 8,
        "decoder_queue": 32,
        "decode_latency": 14,  # ten to the first beat, and four for a full palette
        "start_cycles": 4,
        "mac_latency": 12,
        "block_cycles": 0,
        "output_rate": 2,
        "output_bytes": 64,
        "held_scales": 20,
    },
)


def preset(name: str, npu: Npu) -> System:
    name = choose(name, (*PATH_LATENCIES, RTL_CORE.name), "system")
    if name == RTL_CORE.name:
        if npu.name != "ethos-u55-32":
            raise Error(f"the system {name} runs streams for ethos-u55-32 only, not for {npu.name}")
        return RTL_CORE
    clock, *ports = _PROFILES.get(npu.family.name, _U85_LOW if npu.macs <= 256 else _U85_HIGH)
    sram, ext = (
        replace(
            port, max_burst=DEFAULT_LIMITS[npu.family.name][kind].burst_bytes, path_latency=PATH_LATENCIES[name][kind]
        )
        for kind, port in zip(PORTS, ports, strict=True)
    )
    return System(name, clock, sram, ext)


def typical_port(memory: str, npu: Npu) -> Port:
    """The default system's port for one of Vela's kinds of memory."""
    default = preset(DEFAULT_SYSTEM, npu)
    if memory in ("Sram", "OnChipFlash"):
        return default.sram
    if (memory == "Dram") == npu.family.ext_writable:
        return default.ext
    other = _PROFILES["u65" if memory == "Dram" else "u55"][2]
    return replace(other, max_burst=default.ext.max_burst, path_latency=default.ext.path_latency)


def number(key: str, value: Any) -> float:
    try:
        with_unit = quantity(value, _UNITS.get(key, {})) if isinstance(value, str) else None
        result = float(value if with_unit is None else with_unit)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if isinstance(value, bool) or not 0 <= result < math.inf:
        raise Error(f"{key} must be a number that is not negative, not {value!r}")
    return result


def with_overrides(system: System, overrides: Mapping[str, Any]) -> System:
    for spelling, given in overrides.items():
        key = choose(spelling, KEYS, "setting")
        value = number(key, given)
        system = replace(system, assumed=tuple(other for other in system.assumed if other != key), is_changed=True)
        if key == "clock":
            if value < 10_000:
                raise Error(f"clock is in Hz, so {given} is too slow; write 500MHz or 500e6")
            system = replace(system, clock=value)
            continue
        kind, setting = key.split(".")
        if kind == "npu":
            system = replace(system, npu={**system.npu, setting: parameters.checked_parameter(key, value)})
            continue
        if value != int(value) or value > _LARGEST_SETTING:
            raise Error(f"{key} must be a whole number up to {_LARGEST_SETTING:,}, not {given}")
        if setting == "max_burst" and value not in BURST_BYTES:
            raise Error(f"{key} must be 64, 128 or 256 bytes, not {given}")
        changed: dict[str, Any] = {kind: replace(system.port(kind), **{setting: int(value)})}
        system = replace(system, **changed)
    for kind in PORTS:
        if system.port(kind).pulse_off and not system.port(kind).pulse_on:
            raise Error(f"{kind}.pulse_on is 0 and {kind}.pulse_off is not, so that port would never open")
    return system
