"""The memory system around the NPU, as the timing adapters of Arm's Corstone platforms describe it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from npusim.boards.vela_ini import SystemConfig

PORTS = ("sram", "ext")
FILE_VERSION = 1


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
        if not self.period:
            return 1.0
        beats = min(self.period, self.pulse_on + 1)  # the last address of a pulse still brings data after it
        if self.bandwidth_cap:
            beats = min(beats, self.bandwidth_cap)
        return beats / self.period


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
        said = list(self.notes)
        if self.assumed:
            settings = self.settings()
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
        npu = {f"npu.{key}": value for key, value in self.npu.items()}
        return {"clock": self.clock, **ports, **npu}

    def to_toml(self) -> str:
        """Returns the text of a system file that describes it."""
        import tomli_w  # few runs write a file

        tables = {kind: asdict(self.port(kind)) for kind in PORTS}
        if self.npu:
            tables["npu"] = dict(self.npu)
        return tomli_w.dumps({"version": FILE_VERSION, "name": self.name, "clock": self.clock, **tables})
