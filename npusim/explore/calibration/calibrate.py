"""Decides whether a table of measurements is for a board or for a plain system, and has that fitted."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from npudriver import files
from npudriver.errors import Error
from npusim.boards.board import MEMORY_KINDS
from npusim.boards.system_files import find_system
from npusim.explore.calibration.board_fit import BOARD_STEPS, fit_board
from npusim.explore.calibration.measurements import CYCLES, LOG, Table
from npusim.explore.calibration.outcome import Calibration
from npusim.explore.calibration.port_fit import PORT_SETTINGS, PORT_STEPS, fit_ports
from npusim.explore.calibration.progress import Progress
from npusim.explore.calibration.start import board_in


def calibrate(
    measurements: files.PathLike,
    fit: Sequence[str] = (),
    *,
    on_trial: Callable[[float], object] | None = None,
    on_stage: Callable[[str], object] | None = None,
    **options: Any,
) -> Calibration:
    """Fits a board, or a plain memory system, to a CSV file of measurements, and returns a `Calibration`.

    `fit` names the settings to fit, in place of the usual ones. `options` are `Simulator`'s. The search starts from
    their `board` or `system`, and holds a setting in `overrides` unless `fit` names it. If they name neither and the
    file has times, it starts from the nearest preset. `on_trial` is called with the mean error of each system that is
    tried, and `on_stage` with a few words whenever the fit moves on.
    """
    keys = [fit] if isinstance(fit, str) else list(fit)
    table = Table(measurements)
    if _is_for_board(table, keys, options):
        return fit_board(table, keys, options, Progress(BOARD_STEPS, on_trial, on_stage))
    return fit_ports(table, keys, options, Progress(PORT_STEPS, on_trial, on_stage))


def _is_for_board(table: Table, fit: Sequence[str], options: Mapping[str, Any]) -> bool:
    has_times = bool(table.cells_in(LOG, *table.time_columns))
    named = options.get("board") or options.get("system")
    if named:
        if find_system(named, "board" if options.get("board") else "system").as_board():
            return True
        if has_times and not table.cells_in(CYCLES):
            raise Error(
                f"{table.path} has times, and only a board can be fitted to those, since it names its memories; "
                "give a --board that 'npusim boards' lists with an NPU, or give no system to start from the nearest"
            )
        return False
    if table.cells_in(CYCLES) and any(key.strip().lower() in PORT_SETTINGS for key in fit):
        return False
    names_memories = any(cell.lower() in MEMORY_KINDS for cell in table.cells_in("weights", "arena"))
    is_placed = names_memories or bool(options.get("weights") or options.get("arena"))
    return has_times or is_placed or board_in(table) is not None
