"""One point's figures. This is all that a worker runs, and it reads no file."""

import threading
from typing import TYPE_CHECKING, Any, NamedTuple

from npudriver.errors import Error
from npudriver.npus import NPUS
from npudriver.program import Program
from npusim.boards.parameters import parameters_of
from npusim.boards.system import System
from npusim.config import Config
from npusim.deployment.deploying import deploy_built
from npusim.results.records import bytes_behind

if TYPE_CHECKING:
    from npusim.result import Result

Figures = dict[str, Any]

# In the order of the columns.
FIGURES: dict[str, type | tuple[type, ...]] = {
    "cycles": int,
    "seconds": float,
    "sram_bytes": int,
    "ext_bytes": int,
    "mac_count": (int, float),
    "mac_utilisation": float,
    "bound": str,
    "sram_read_bytes": int,
    "sram_written_bytes": int,
    "ext_read_bytes": int,
    "ext_written_bytes": int,
    "cpu_operators": int,
    "npu": str,
    "memory_mode": str,
    "hypothetical": bool,
    "assumptions": str,
}


class Build(NamedTuple):
    token: str  # the same for each copy of it
    program: Program
    config: Config  # without the system, which comes with each point


_last = threading.local()  # a simulator serves one thread, and a cluster's worker may have several


def measure(build: Build, system: System) -> Figures | str:
    """The figures, or why there are none. The schedule is kept for the next point of the same build."""
    from npusim.simulator import simulator_of

    try:
        if getattr(_last, "token", None) != build.token:
            forget()
            deployment = deploy_built(build.program, build.config, build.program, base_system=system, system=system)
            _last.simulator = simulator_of(deployment)
            _last.token = build.token
        return _figures(_last.simulator.with_system(system).estimate())
    except Exception as error:  # one point must not cost the others
        forget()
        return reason(error)


def forget() -> None:
    vars(_last).clear()


def reason(error: BaseException) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def is_hypothetical(npu: str, system: System) -> bool:
    """A key such as npu.mac_rate may also be given its real value."""
    return bool(system.npu) and parameters_of(NPUS[npu], system.npu) != parameters_of(NPUS[npu])


def _figures(result: "Result") -> Figures:
    traffic, causes = result.traffic, result.causes
    mac_count = result._array_macs
    of_the_system = result.system.assumptions[-1:] if result.system.npu else ()  # `hypothetical` says that
    return {
        "cycles": result.cycles,
        "seconds": result.seconds,
        **{f"{port}_bytes": bytes_behind(port, result.memories) for port in traffic},
        "mac_count": int(mac_count) if mac_count == int(mac_count) else mac_count,
        "mac_utilisation": float(result.mac_utilisation),
        "bound": max(causes, key=causes.__getitem__, default=""),
        **{f"{port}_{name}": count for port, moved in traffic.items() for name, count in moved._asdict().items()},
        "cpu_operators": sum(not op.timed for op in result.ops),
        "npu": result.npu,
        "memory_mode": result.memory_mode,
        "hypothetical": is_hypothetical(result.npu, result.system),
        "assumptions": "; ".join(said for said in result.assumptions if said not in of_the_system),
    }
