"""A bit-exact, cycle-approximate simulator of Arm's Ethos-U55, U65 and U85 NPUs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from npudriver import Error, Fault

if TYPE_CHECKING:
    from npusim.debug.assembly.assembling import asm
    from npusim.debug.assembly.disassembling import disasm
    from npusim.debug.assembly.vela_api import from_vela_operations
    from npusim.debug.bundling import write_bundle
    from npusim.debug.checks import check
    from npusim.debug.dump import dump_tensors
    from npusim.debug.inspection import inspect
    from npusim.debug.verification.verifying import verify
    from npusim.explore.advice.options import advise
    from npusim.explore.advice.reviewing import review
    from npusim.explore.calibration.calibrate import calibrate
    from npusim.explore.data_set import run_data_set
    from npusim.explore.diff import diff
    from npusim.explore.report import write_report
    from npusim.explore.sweeps.running import sweep
    from npusim.inputs.samples import Samples
    from npusim.result import Result
    from npusim.simulator import Simulator
    from npusim.support.logs import set_log_level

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
    "review",
    "run_data_set",
    "set_log_level",
    "sweep",
    "verify",
    "write_bundle",
    "write_report",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "advise": "npusim.explore.advice.options",
    "review": "npusim.explore.advice.reviewing",
    "write_bundle": "npusim.debug.bundling",
    "write_report": "npusim.explore.report",
    "asm": "npusim.debug.assembly.assembling",
    "disasm": "npusim.debug.assembly.disassembling",
    "inspect": "npusim.debug.inspection",
    "from_vela_operations": "npusim.debug.assembly.vela_api",
    "diff": "npusim.explore.diff",
    "sweep": "npusim.explore.sweeps.running",
    "verify": "npusim.debug.verification.verifying",
    "dump_tensors": "npusim.debug.dump",
    "set_log_level": "npusim.support.logs",
    "check": "npusim.debug.checks",
    "calibrate": "npusim.explore.calibration.calibrate",
    "run_data_set": "npusim.explore.data_set",
    "Samples": "npusim.inputs.samples",
    "Simulator": "npusim.simulator",
    "Result": "npusim.result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'npusim' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
