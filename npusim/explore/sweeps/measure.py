"""One point's figures. This is all that a worker runs, and it reads no file."""

import threading
from typing import TYPE_CHECKING, Any, NamedTuple

from npudriver.errors import Error
from npudriver.npus import NPUS
from npudriver.program import Program
from npusim.boards.parameters import parameters_of
from npusim.boards.placement import ROLE_WORDS
from npusim.boards.system import System
from npusim.config import Config
from npusim.deployment.deploying import deploy_built
from npusim.deployment.placing import needs_of
from npusim.views.layer_times import is_cpu_only
from npusim.views.memories import bytes_elsewhere, bytes_in_sram

if TYPE_CHECKING:
    from npusim.result import Result

Figures = dict[str, Any]

Kinds = dict[str, type | tuple[type, ...]]

# In the order of the columns.
NPU_FIGURES: Kinds = {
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
# Release 0.1.0 did not have these. They are the last columns, so that the others keep their places.
LATENCY_FIGURES: Kinds = {
    "latency": float,
    "latency_low": float,
    "latency_high": float,
    "cpu_seconds": float,
    "host_seconds": float,
    "untimed_operators": int,
    "placement": str,
    "fits": bool,
    "overflows": str,
}
FIGURES = NPU_FIGURES | LATENCY_FIGURES


class Build(NamedTuple):
    token: str  # the same for each copy of it
    program: Program
    config: Config  # without the system, which comes with each point


_last = threading.local()  # a simulator serves one thread, and a cluster's worker may have several


def measure(build: Build, system: System) -> Figures | str:
    """The figures, or why there are none. The schedule is kept for the next point of the same build."""
    from npusim.simulator import simulator_of

    try:
        token = build.token, system.board is None  # what a deployment assumes depends on that
        if getattr(_last, "token", None) != token:
            forget()
            deployment = deploy_built(build.program, build.config, build.program, base_system=system, system=system)
            _last.simulator = simulator_of(deployment)
            _last.token = token
        return figures_of(_last.simulator.with_system(system).estimate(), build.program)
    except Exception as error:  # one point must not cost the others
        forget()
        return reason(error)


def figures_of(result: "Result", program: Program) -> Figures:
    return _npu_figures(result) | _sizes(result, program) | _latency_figures(result)


def forget() -> None:
    vars(_last).clear()


def reason(error: BaseException) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def is_hypothetical(npu: str, system: System) -> bool:
    """A key such as npu.mac_rate may also be given its real value."""
    return bool(system.npu) and parameters_of(NPUS[npu], system.npu) != parameters_of(NPUS[npu])


def _npu_figures(result: "Result") -> Figures:
    traffic, causes = result.traffic, result.causes
    mac_count = 0 if is_cpu_only(result) else result._array_macs
    of_the_system = result.system.assumptions[-1:] if result.system.npu else ()  # `hypothetical` says that
    return {
        "cycles": result.cycles,
        "seconds": result.seconds,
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


def _sizes(result: "Result", program: Program) -> Figures:
    if is_cpu_only(result) and not result.placement:  # nothing says where things lie, so they lie as they usually do
        needs = needs_of(program)
        return {"sram_bytes": int(needs["arena"]), "ext_bytes": int(needs["constants"])}
    return {"sram_bytes": int(bytes_in_sram(result)), "ext_bytes": int(bytes_elsewhere(result))}


def _latency_figures(result: "Result") -> Figures:
    low, high = result.latency_range
    overflows = result.overflows
    return {
        "latency": result.latency,
        "latency_low": low,
        "latency_high": high,
        "cpu_seconds": result.cpu_seconds,
        "host_seconds": result.host_seconds,
        "untimed_operators": len(result.untimed),
        "placement": ", ".join(f"{ROLE_WORDS[each.role]} in {each.memory}" for each in result.placement if each.size),
        "fits": not overflows,
        "overflows": "; ".join(overflows),
    }
