"""A bit-exact, cycle-approximate simulator of Arm's Ethos-U55, U65 and U85 NPUs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from npudriver import Error, Fault

if TYPE_CHECKING:
    from npusim.analysis.advice import advise
    from npusim.analysis.assembly import asm
    from npusim.analysis.bundling import write_bundle
    from npusim.analysis.calibrate import calibrate
    from npusim.analysis.check import check
    from npusim.analysis.diff import diff
    from npusim.analysis.disassembly import disasm
    from npusim.analysis.inspection import inspect
    from npusim.analysis.report import write_report
    from npusim.analysis.sweep.running import sweep
    from npusim.analysis.vela_api import from_vela_operations
    from npusim.analysis.verify import verify
    from npusim.data_set import run_data_set
    from npusim.inputs import Samples
    from npusim.simulator import Simulator
    from npusim.trace.dump import dump_tensors
    from npusim.trace.logs import set_log_level
    from npusim.trace.result import Result

__all__ = [
    "Error",
    "Fault",
    "Result",
    "Samples",
    "Simulator",
    "advise",
    "asm",
    "calibrate",
    "check",
    "diff",
    "disasm",
    "dump_tensors",
    "from_vela_operations",
    "inspect",
    "run_data_set",
    "set_log_level",
    "sweep",
    "verify",
    "write_bundle",
    "write_report",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "advise": "npusim.analysis.advice",
    "write_bundle": "npusim.analysis.bundling",
    "write_report": "npusim.analysis.report",
    "asm": "npusim.analysis.assembly",
    "disasm": "npusim.analysis.disassembly",
    "inspect": "npusim.analysis.inspection",
    "from_vela_operations": "npusim.analysis.vela_api",
    "diff": "npusim.analysis.diff",
    "sweep": "npusim.analysis.sweep.running",
    "verify": "npusim.analysis.verify",
    "dump_tensors": "npusim.trace.dump",
    "set_log_level": "npusim.trace.logs",
    "check": "npusim.analysis.check",
    "calibrate": "npusim.analysis.calibrate",
    "run_data_set": "npusim.data_set",
    "Samples": "npusim.inputs",
    "Simulator": "npusim.simulator",
    "Result": "npusim.trace.result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'npusim' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
