"""All that is known of a run, as plain data that can be pickled. Every view is drawn from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import metadata
from typing import Any

import numpy as np

from npudriver.isa.pmu import pmu_of
from npudriver.npus import NPUS
from npusim.boards.board import Cpu
from npusim.boards.cores import CORES
from npusim.boards.placement import Placed, overflows
from npusim.boards.system import PORTS, System
from npusim.hw.pmu_events import why_unknown
from npusim.results.latency import LatencyRange, latency_range, spread_of
from npusim.results.records import Layer, MemoryUse, Op, PortTraffic, Source, Stretch, Surroundings, total_causes

FORMAT_VERSION = 1


@cache
def installed_versions() -> dict[str, str]:
    return {package: metadata.version(package) for package in ("npusim", "ethos-u-vela")}


@dataclass(frozen=True, eq=False, repr=False)
class ResultData:
    model: str
    """The model's path, as it was given."""
    npu: str
    """The NPU's name, such as 'ethos-u55-128'."""
    memory_mode: str
    """Vela's name for where the constants and the arena lie, such as 'Shared_Sram'."""
    system: System
    """The `System` that was simulated."""
    options: Mapping[str, Any]
    """The other options that the simulator was given."""
    versions: Mapping[str, str]
    """The releases of npusim and Vela, by package name."""
    assumptions: tuple[str, ...]
    """A sentence for each thing that was assumed rather than given."""
    cycles: int
    """The performance counter NPU_ACTIVE, summed over the streams."""
    counters: dict[str, int]
    """The performance counters, by the hardware's name for each event. One that is not known is left out."""
    memories: tuple[MemoryUse, ...]
    """A `MemoryUse` for each buffer that the host provides."""
    ops: list[Op]
    """An `Op` for each operation, transfer and CPU operator."""
    _sources: tuple[Source, ...]
    # As in `hw.timeline`, but `step` indexes `ops`.
    _slices: Mapping[str, np.ndarray]
    _traffic: np.ndarray
    outputs: list[np.ndarray] | None = None
    """The model's outputs as arrays. It is None if only time was simulated, or after `read_trace`."""
    placement: tuple[Placed, ...] = ()
    """On a board, a `Placed` for the weights, the arena and the fast memory."""
    _stretches: tuple[Stretch, ...] = ()  # only a firmware's run has them
    _surroundings: Mapping[int, Surroundings] = field(default_factory=dict)  # by each node's first operation

    def __repr__(self) -> str:
        return f"<Result of {self.model!r} on {self.npu}: {self.cycles:,} cycles, {len(self.ops):,} operations>"

    @property
    def seconds(self) -> float:
        """The time that `cycles` take at the system's clock."""
        return self.cycles / self.system.clock

    @property
    def cpu_seconds(self) -> float:
        """The time of the operators on the CPU."""
        return math.fsum(op.cpu_seconds or 0 for op in self.ops)

    @property
    def host_seconds(self) -> float:
        """The driver's time, before and after each run of a stream."""
        return math.fsum(op.host_seconds for op in self.ops)

    @property
    def latency(self) -> float:
        """The seconds from the call to its return: NPU, CPU operators and host. It leaves out any `untimed`."""
        return self.seconds + self.cpu_seconds + self.host_seconds

    @property
    def latency_range(self) -> LatencyRange:
        """The least and the most `latency` to expect, nine times in ten, from the board's measured error."""
        spread = spread_of(self.system, self.placement)
        return latency_range(self.seconds + self.host_seconds, spread, self.cpu_seconds, CORES[self._cpu.core].error)

    @property
    def untimed(self) -> tuple[str, ...]:
        """The names of the CPU operators that have no law. If there are any, `latency` is a lower bound."""
        layers = dict.fromkeys(op.layer for op in self.ops if not op.timed and op.cpu_seconds is None)
        return tuple(self._sources[layer].name for layer in layers)

    @property
    def overflows(self) -> tuple[str, ...]:
        """A sentence for each of the board's memories that is too small, which says by how much."""
        return tuple(overflows(self.system.board, self.placement)) if self.system.board else ()

    @property
    def _cpu(self) -> Cpu:
        return self.system.cpu_beside(NPUS[self.npu])

    @property
    def macs(self) -> int:
        """The multiplications by a weight that the operations need."""
        return sum(op.macs for op in self.ops)

    @property
    def _array_macs(self) -> float:
        """The most multiplications in a cycle, which hypothetical hardware may change."""
        return NPUS[self.npu].macs * self.system.npu.get("mac_rate", 1)

    @property
    def _bus_bytes(self) -> int:
        return int(self.system.npu.get("bus_bytes", NPUS[self.npu].family.bus_bytes))

    @property
    def mac_utilisation(self) -> float:
        """`macs` as a fraction of the multiplications that the array could do in the time."""
        return self.macs / (self.cycles * self._array_macs) if self.cycles else 0.0

    @cached_property
    def causes(self) -> dict[str, int]:
        """The cycles that each cause accounts for. They add up to `cycles`."""
        return total_causes(op.causes for op in self.ops)

    @cached_property
    def layers(self) -> list[Layer]:
        """Each `Layer`, in the order of their first operations. Their cycles add up to `cycles`."""
        members: list[list[int]] = [[] for _ in self._sources]
        for index, op in enumerate(self.ops):
            members[op.layer].append(index)
        return [self._layer(source, indices) for source, indices in zip(self._sources, members, strict=True)]

    @property
    def unknown_counters(self) -> dict[str, str]:
        """Each of the NPU's events that is not among the `counters`, with the reason."""
        npu = NPUS[self.npu]
        missing = (event for event in pmu_of(npu).events if event not in self.counters)
        return {event: why_unknown(event, npu) or "the trace does not have it" for event in missing}

    @property
    def traffic(self) -> dict[str, PortTraffic]:
        """A `PortTraffic` for each kind of port: 'sram' and 'ext'."""
        npu = NPUS[self.npu]

        def moved(port: str, event: str) -> int:
            return self.counters.get(f"{pmu_of(npu).port_names[port]}_{event}", 0) * self._bus_bytes

        return {
            port: PortTraffic(moved(port, "RD_DATA_BEAT_RECEIVED"), moved(port, "WR_DATA_BEAT_WRITTEN"))
            for port in PORTS
        }

    def to_dict(self) -> dict[str, Any]:
        """Returns everything but the outputs, as `npusim run --json` prints it."""
        return {
            "version": FORMAT_VERSION,
            "model": self.model,
            "npu": self.npu,
            "memory_mode": self.memory_mode,
            "system": {"name": self.system.name, **self.system.settings()},
            "options": dict(self.options),
            "versions": dict(self.versions),
            "assumptions": list(self.assumptions),
            "cycles": self.cycles,
            "seconds": self.seconds,
            "latency": self.latency,
            "latency_range": list(self.latency_range),
            "cpu_seconds": self.cpu_seconds,
            "host_seconds": self.host_seconds,
            "untimed": list(self.untimed),
            "overflows": list(self.overflows),
            "placement": [each._asdict() for each in self.placement],
            "macs": self.macs,
            "mac_utilisation": self.mac_utilisation,
            "causes": dict(self.causes),
            "counters": dict(self.counters),
            "traffic": {port: moved._asdict() for port, moved in self.traffic.items()},
            "memories": [memory._asdict() for memory in self.memories],
            "layers": [{**layer._asdict(), "bound": layer.bound} for layer in self.layers],
            "ops": [_op_entry(op) for op in self.ops],
            **({"stretches": [stretch._asdict() for stretch in self._stretches]} if self._stretches else {}),
        }

    def _layer(self, source: Source, indices: list[int]) -> Layer:
        ops = [self.ops[index] for index in indices]
        causes = total_causes(op.causes for op in ops)
        on_cpu = [op.cpu_seconds for op in ops if op.cpu_seconds is not None]
        return Layer(
            *source,
            timed=ops[0].timed,
            start=min(op.start for op in ops),
            end=max(op.end for op in ops),
            cycles=sum(causes.values()),
            causes=causes,
            macs=sum(op.macs for op in ops),
            ops=tuple(indices),
            cpu_seconds=math.fsum(on_cpu) if on_cpu else None,
        )


def _op_entry(op: Op) -> dict[str, Any]:
    spans = {side: [access._asdict() for access in getattr(op, side)] for side in ("reads", "writes")}
    return {**op._asdict(), **spans, "timed": op.timed}
