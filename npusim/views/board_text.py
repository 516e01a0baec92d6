"""Boards and systems as `npusim boards` prints them."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from npudriver.npus import Npu
from npusim.boards.board import VendorTools
from npusim.boards.figures import CLOCK, figure_of
from npusim.boards.system import System
from npusim.boards.toml_writer import board_entries, vela_entries
from npusim.support.text import counted, printable
from npusim.views.summary import fact, wrapped

_VALUE_WIDTH = 13
_NO_SOURCE = "no source given"
_OF_A_MEMORY_ITSELF = ("kind", "double_rate", "writable")  # these need no source


def board_list(systems: Sequence[System]) -> str:
    """A row for each board, and then the names of the systems that are none."""
    rows = [("Board", "NPU", "CPU", "Error on silicon")]
    for system in systems:
        if system.board:
            npu = f"{system.board.npu.removeprefix('ethos-')}, {CLOCK.text(system.clock)}"
            cpu = f"{system.cpu.core}, {CLOCK.text(system.cpu.clock)}"
            rows.append((system.name, npu, cpu, _error_cell(system)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    others = ", ".join(system.name for system in systems if not system.board)
    hint = "'npusim boards NAME' shows one, with the source of each figure."
    return "\n".join([*lines, "", *wrapped(f"Systems that name no memories: {others}."), hint])


def _error_cell(system: System) -> str:
    accuracy = system.accuracy
    if accuracy is None or not accuracy.rows:
        return "not measured"
    rows = counted(accuracy.rows, "row")
    return f"{accuracy.mean:.1%} on {rows}" if system.is_checked else f"only {rows}"


def board_sheet(system: System, npu: Npu) -> str:
    board = system.board
    title = f"{system.name}: {board.title}" if board and board.title else system.name
    figures = list(figures_of(system))
    key_width = max(len(printable(figure["key"])) for figure in figures)
    lines = [
        *fact("Board" if board else "System", title),
        *fact("NPU", npu.name),
        *fact("Error", error_text(system)),
        "",
        f"{'Figure':<{key_width}}  {'Value':<{_VALUE_WIDTH}}  Source",
    ]
    for figure in figures:
        source = figure["source"] or (_NO_SOURCE if board else "")
        lines += _figure_lines(printable(figure["key"]).ljust(key_width), printable(figure["text"]), printable(source))
    return "\n".join(lines)


def _figure_lines(key: str, value: str, source: str) -> list[str]:
    """A long value pushes its source to the next line."""
    value_column = len(key) + 2
    source_column = value_column + _VALUE_WIDTH + 2
    values, sources = wrapped(value, value_column) or [""], wrapped(source, source_column)
    values[0] = key + values[0][len(key) :]
    if sources and len(value) <= _VALUE_WIDTH:
        return [values[0].ljust(source_column) + sources[0][source_column:], *sources[1:]]
    return [*values, *sources]


def error_text(system: System) -> str:
    accuracy = system.accuracy
    if accuracy is None or not accuracy.rows:
        return "not known, since no measurement has checked these figures"
    rows = f"{counted(accuracy.rows, 'measurement')} ({accuracy.against})"
    if not system.is_checked:
        return f"{accuracy.mean:.1%} on {rows}, which is too few to check it"
    within = f"{accuracy.range:.1%}"
    if accuracy.off_chip_range:
        within += f", or {accuracy.off_chip_range:.1%} with memory outside the chip"
    return f"{accuracy.mean:.1%} on average over {rows}; nine in ten should be within {within}"


def figures_of(system: System) -> Iterator[dict[str, Any]]:
    """Each has a key, a value, that value as text, and a source. On a board, what is switched off is left out."""
    board, entries = system.board, system.settings()
    if board:
        entries = board_entries(board) | entries | _vela_figures(board.vela)
    for key, value in entries.items():
        source = system.sources.get(key, "")
        if key == "vela.section":
            source = system.sources.get("vela.system", "")
        is_plain = key == "title" or not value or key.rpartition(".")[2] in _OF_A_MEMORY_ITSELF
        if source or not (board and is_plain):
            yield {"key": key, "value": value, "text": _text(key, value), "source": source}


def _vela_figures(tools: VendorTools | None) -> dict[str, Any]:
    """The whole section is one figure."""
    if tools is None:
        return {}
    return vela_entries(replace(tools, section={})) | {"vela.section": dict(tools.section)}


def _text(key: str, value: Any) -> str:
    if key == "vela.options":
        return shlex.join(value)
    if isinstance(value, dict):
        return ", ".join(f"{name}={each}" for name, each in value.items())
    if isinstance(value, list):
        return ", or else ".join(value)
    figure = CLOCK if key == "clock" else figure_of(key)
    return figure.text(value) if figure else str(value)
