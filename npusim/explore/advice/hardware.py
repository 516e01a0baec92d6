"""Changes to the hardware: faster ports, another NPU, and units that do not exist."""

from collections.abc import Iterator

from npudriver.driver import DEFAULT_LIMITS
from npudriver.npus import NPUS
from npusim.boards.system import PORTS
from npusim.explore.advice.subject import Subject
from npusim.explore.advice.trials import Kind, NotTried, Trial
from npusim.result import Result

_LEAST_SHARE = 0.01  # of the cycles that a unit must hold up for a faster one to be worth simulating
_UNITS = {  # by the cause that each answers for
    "mac": ("mac_rate", "MAC array"),
    "output": ("output_rate", "output unit"),
    "weight_decode": ("decoder_rate", "weight decoder"),
}
_OTHER_NPUS = "A larger or smaller NPU"


def hardware_trials(subject: Subject) -> Iterator[Trial | NotTried]:
    if subject.config.cpu_only and not subject.why_not_edited:
        change = "Use the NPU, by leaving out --cpu-only"
        yield Trial(change, "hardware", "compilation", config={"cpu_only": False}, standing="foremost")
    if not subject.result.cycles:
        yield NotTried("Other hardware", "nothing runs on the NPU")
        return
    yield from _port_changes(subject.result)
    yield from _unit_changes(subject.result)
    yield from _other_npus(subject)


def _setting(change: str, key: str, value: float, kind: Kind = "system") -> Trial:
    return Trial(change, "hardware", kind, ("--set", f"{key}={value:.10g}"), {"overrides": {key: value}})


def _port_changes(base: Result) -> Iterator[Trial]:
    for kind in PORTS:
        port, moved = base.system.port(kind), base.traffic[kind]
        sides = (("read", moved.read_bytes), ("write", moved.written_bytes))
        for side in (side for side, nbytes in sides if nbytes):
            if latency := getattr(port, f"{side}_latency"):
                key = f"{kind}.{side}_latency"
                yield _setting(f"Halve {key} ({latency} to {latency // 2} cycles)", key, latency // 2)
            limit = getattr(port, f"max_{side}s")
            drivers_limit = getattr(DEFAULT_LIMITS[NPUS[base.npu].family.name][kind], f"{side}s")
            # A board's file gives the driver's own limit, beyond which a higher one changes nothing.
            if limit and not (base.system.board and limit >= drivers_limit):
                key = f"{kind}.max_{side}s"
                yield _setting(f"Double {key} ({limit} to {2 * limit} in flight)", key, 2 * limit)
        if any(moved) and 0 < port.bandwidth_cap < min(port.pulse_on, port.period):
            key, cap = f"{kind}.bandwidth_cap", min(2 * port.bandwidth_cap, port.period)
            yield _setting(f"Raise {key} ({port.bandwidth_cap} to {cap} beats in {port.period} cycles)", key, cap)


def _unit_changes(base: Result) -> Iterator[Trial]:
    for cause, (rate, unit) in _UNITS.items():
        if base.causes.get(cause, 0) >= _LEAST_SHARE * base.cycles:
            faster = 2 * base.system.npu.get(rate, 1)
            yield _setting(f"Make the {unit} twice as fast", f"npu.{rate}", faster, "hypothetical")


def _other_npus(subject: Subject) -> Iterator[Trial | NotTried]:
    npu = subject.program.npu
    if subject.result.system.board:
        yield NotTried(_OTHER_NPUS, "a board has one NPU; 'npusim sweep --vary board=A,B' compares boards")
    elif subject.why_not_compiled:
        yield NotTried(_OTHER_NPUS, subject.why_not_compiled)
    else:
        for other in NPUS.values():
            if other.family == npu.family and other.macs in (npu.macs // 2, npu.macs * 2):
                change = f"Use the {'larger' if other.macs > npu.macs else 'smaller'} {other.name}"
                yield Trial(change, "hardware", "compilation", ("--npu", other.name), {"npu": other.name})
