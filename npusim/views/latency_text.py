"""A result's latency, and how far to trust it, in words."""

from npusim.boards.cores import CORES
from npusim.results.data import ResultData
from npusim.support.text import range_text, rounded_time

_PLATFORMS = {"silicon": "on silicon", "FPGA": "on Arm's FPGA", "FVP": "on Arm's FVP"}


def latency_text(result: ResultData) -> str:
    """As in '12.3 ms (11.2 to 13.5 ms)'."""
    if result.untimed:
        return f"at least {rounded_time(result.latency)} ({range_text(*result.latency_range)}, plus the untimed)"
    return f"{rounded_time(result.latency)} ({range_text(*result.latency_range)})"


def parts_text(result: ResultData) -> str:
    """Empty if the NPU takes all the time."""
    parts = {"NPU": result.seconds, "CPU operators": result.cpu_seconds, "host": result.host_seconds}
    if not (result.cpu_seconds or result.host_seconds):
        return ""
    return ", ".join(f"{name} {rounded_time(seconds)}" for name, seconds in parts.items() if seconds)


def basis_text(result: ResultData) -> str:
    """What the range rests on."""
    if not result.cycles:
        return _cpus_basis(result)
    if result.cpu_seconds > result.latency / 2:
        return f"mostly the CPU's, which is {_cpus_basis(result)}"
    accuracy = result.system.accuracy
    if accuracy is None or not result.system.is_checked:
        return "a guess, since this system has not been checked against measurements"
    return f"from {accuracy.rows} measurements {_PLATFORMS[accuracy.against]}, with a mean error of {accuracy.mean:.1%}"


def _cpus_basis(result: ResultData) -> str:
    core = CORES[result._cpu.core]
    if not core.rows:
        return f"a guess, since no model was measured on a {core.name} alone"
    return f"from {core.rows} measurements of a {core.name} on silicon"
