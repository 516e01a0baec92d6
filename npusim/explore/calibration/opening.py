"""Settles the board from which a fit starts, and opens a table's rows on it."""

import difflib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from npudriver.errors import Error
from npudriver.npus import DEFAULT_NPU, Npu, npu_named
from npusim.boards.placement import with_choices
from npusim.boards.settings import with_overrides
from npusim.boards.system import System
from npusim.compiler.loading import load, source_in
from npusim.config import Config
from npusim.explore.calibration.measurements import CYCLES, LOG, Row, Table
from npusim.explore.calibration.progress import Progress
from npusim.explore.calibration.runs import Run, placed_for, run_of
from npusim.explore.calibration.start import board_in, board_presets, named_board, nearest

_OF_THE_BOARD = ("board", "system", "weights", "arena")  # options that are spent on the start
_PLAIN_COLUMNS = ("file", "npu", "memory_mode", "weights", "arena", "tick_rate", LOG, CYCLES)


class Opened(NamedTuple):
    base: System  # before the user's settings
    runs: list[Run]
    notes: list[str]


def open_table(table: Table, options: Mapping[str, Any], progress: Progress) -> Opened:
    """`options` are `Simulator`'s."""
    config = Config(**options)
    notes = _on_columns(table)
    rows = _filled_rows(table)
    if empty := [str(row.line) for row in table.rows if row not in rows]:
        subject = f"lines {', '.join(empty)} have" if len(empty) > 1 else f"line {empty[0]} has"
        notes.append(f"{subject} no measurement")

    npu_name = config.npu or next(iter(table.cells_in("npu")), None)
    npu = npu_named(npu_name) if npu_name else None
    if named := config.board or options.get("system") or board_in(table):
        opened = _opened_on(named_board(named, npu), table, rows, options, progress)
    else:
        npu = npu or _npu_of_files(table, rows)
        if npu is None:
            notes.append(f"the NPU is {DEFAULT_NPU.name}, the default; --npu names another")
        opened = _opened_on_nearest(npu or DEFAULT_NPU, table, rows, options, progress)
        notes.insert(0, f"the fit starts from {opened.base.name}, the nearest preset; --board names another")

    for run in opened.runs:
        with table.blaming(run.row):
            run.require_plausible()
    return opened._replace(notes=notes)


def _filled_rows(table: Table) -> list[Row]:
    measures = {CYCLES, LOG, *table.time_columns}
    rows = [row for row in table.rows if measures & set(row.cells)]
    if not rows and measures & set(table.columns):
        raise Error(f"{table.path}: no row has a measurement yet")
    if not rows:
        raise Error(f"{table.path}: it measures nothing; it needs a column such as us, ms, fps, {CYCLES} or {LOG}")
    for row in rows:  # a slip in the table should not wait for Vela
        with table.blaming(row):
            table.times_of(row)
            table.cycles_of(row)
    return rows


def _on_columns(table: Table) -> list[str]:
    used = {*_PLAIN_COLUMNS, *table.time_columns, *["board"] * (board_in(table) is not None)}
    unused = [column for column in table.columns if column not in used]
    missing = [name for name in (*_PLAIN_COLUMNS, "microseconds", "milliseconds") if name not in table.columns]
    for column in unused:
        if meant := difflib.get_close_matches(column, missing, n=1, cutoff=0.8):
            raise Error(f"{table.path}: unknown column '{column}'. Did you mean '{meant[0]}'?")
    return [f"these columns are not used: {', '.join(unused)}"] if unused else []


def _npu_of_files(table: Table, rows: list[Row]) -> Npu | None:
    """None if they are all source models."""
    for row in rows:
        with table.blaming(row):
            if source_in(str(table.file_of(row))) is None:
                return load(table.file_of(row)).npu
    return None


def _opened_on(board: System, table: Table, rows: list[Row], options: Mapping[str, Any], progress: Progress) -> Opened:
    base = _placed_as_said(board, table, rows, options)
    others = {name: value for name, value in options.items() if name not in _OF_THE_BOARD}
    tracked = progress.through(rows, lambda row: f"running {row.cells.get('file', '')} on {board.name}")
    return Opened(base, [run_of(table, row, base, others) for row in tracked], [])


def _placed_as_said(board: System, table: Table, rows: list[Row], options: Mapping[str, Any]) -> System:
    """It refuses a board that lacks a memory which the options or the rows name."""
    base = with_choices(board, options.get("weights"), options.get("arena"))
    with_overrides(base, options.get("overrides") or {})
    for row in rows:
        with table.blaming(row):
            placed_for(row, base)
    return base


def _opened_on_nearest(
    npu: Npu, table: Table, rows: list[Row], options: Mapping[str, Any], progress: Progress
) -> Opened:
    def has_the_memories(preset: System) -> bool:
        try:
            _placed_as_said(preset, table, rows, options)
        except Error:
            return False
        return True

    presets = board_presets()
    opened: list[Opened] = []
    refusals: list[Error] = []
    # If none has the memories, the nearest says what is wrong.
    for board in nearest(list(filter(has_the_memories, presets)) or presets, npu):
        try:
            opened.append(_opened_on(board, table, rows, options, progress))
        except Error as refusal:  # a log's ticks may suit the CPU of only some of them
            refusals.append(refusal)
    if not opened:
        raise refusals[0]
    return min(opened, key=_misfit)


def _misfit(opened: Opened) -> float:
    ratios = [each.in_result(run.first) / each.value for run in opened.runs for each in run.observations]
    return float(np.abs(np.log(ratios)).mean()) if ratios else np.inf
