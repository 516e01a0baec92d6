"""Reads what version 2 of the system file adds: a board's memories, its vendor's tools and its measured error."""

import shlex
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from npudriver.errors import Error, choose
from npudriver.npus import Npu
from npusim.boards.board import MEMORY_KINDS, PLATFORMS, Accuracy, Board, BoardMemory, VendorTools, memory_named
from npusim.boards.figures import MEMORY_FIGURES
from npusim.boards.placement import require_sound

_VELA_KEYS = ("system", "memory_mode", "options", "release")
SECTION = "vela.section."  # the keys below this are Vela's own
BOARD_KEYS = ("title", "weights", "arena", *(f"vela.{key}" for key in _VELA_KEYS))
ACCURACY_KEYS = tuple(f"accuracy.{each.name}" for each in fields(Accuracy))

_NEEDED_FIGURES = ("size", "clock", "width")
_WRITABLE_KINDS = ("sram", "dram")


def is_for_board(key: str) -> bool:
    return key in BOARD_KEYS or key.startswith(("memory.", SECTION))


def read_board(entries: Mapping[str, Any], base: Board | None, npu: Npu) -> Board | None:
    """The base's board, changed by a file's entries."""
    if not entries:
        return base
    memories = _memories(entries, base.memories if base else ())
    if not memories:
        raise Error(f"{next(iter(entries))} is for a board, so it needs a memory such as [memory.sram], or a base")

    def named(key: str) -> tuple[str, ...]:
        return tuple(memory_named(name, memories).name for name in _words(key, entries[key]))

    arena = named("arena")[0] if "arena" in entries else base.arena if base else _usual_arena(memories)
    usual = base or _usual_board(npu, memories, arena)
    board = Board(
        npu=npu.name,
        memories=memories,
        weights=named("weights") if "weights" in entries else usual.weights,
        arena=arena,
        title=str(entries.get("title", "")),
        vela=_vendor_tools(entries, usual.vela),
    )
    require_sound(board)
    return board


def _usual_arena(memories: tuple[BoardMemory, ...]) -> str:
    return next((memory for memory in memories if memory.writable), memories[0]).name


def _usual_board(npu: Npu, memories: tuple[BoardMemory, ...], arena: str) -> Board:
    """The weights stay out of the arena's memory if they can."""
    others = tuple(memory.name for memory in memories if memory.name != arena)
    return Board(npu.name, memories, weights=others or (arena,), arena=arena)


def _memories(entries: Mapping[str, Any], inherited: tuple[BoardMemory, ...]) -> tuple[BoardMemory, ...]:
    written: dict[str, dict[str, Any]] = {}
    for key, given in entries.items():
        if key.startswith("memory."):
            _, name, figure = key.split(".")
            written.setdefault(name, {})[figure] = MEMORY_FIGURES[figure].read(key, given)

    memories = {memory.name: memory for memory in inherited}
    for name, figures in written.items():
        if name in memories:
            memories[name] = replace(memories[name], **figures)
        else:
            memories[name] = _new_memory(name, figures, inherited)
    return tuple(memories.values())


def _new_memory(name: str, figures: Mapping[str, Any], inherited: tuple[BoardMemory, ...]) -> BoardMemory:
    kind = figures.get("kind", name)
    missing = [figure for figure in _NEEDED_FIGURES if figure not in figures]
    if kind not in MEMORY_KINDS:
        missing.insert(0, "kind")
    if missing:
        others = f"; the base's memories are {', '.join(each.name for each in inherited)}" if inherited else ""
        raise Error(f"the new memory '{name}' lacks its {', '.join(missing)}{others}")
    usual = {"kind": kind, "port": "sram" if kind == "sram" else "ext", "writable": kind in _WRITABLE_KINDS}
    return BoardMemory(name, **{**usual, **figures})


def _vendor_tools(entries: Mapping[str, Any], inherited: VendorTools | None) -> VendorTools | None:
    changes: dict[str, Any] = {key: str(entries[f"vela.{key}"]) for key in _VELA_KEYS if f"vela.{key}" in entries}
    if "options" in changes:
        changes["options"] = _options(entries["vela.options"])
    section = {key.removeprefix(SECTION): str(value) for key, value in entries.items() if key.startswith(SECTION)}
    if not changes and not section:
        return inherited
    tools = inherited or VendorTools()
    kept = {} if "system" in changes else tools.section  # another name is another section
    tools = replace(tools, **changes, section={**kept, **section})
    if tools.section and not tools.system:
        raise Error("[vela.section] needs a name, in vela.system")
    return tools


def _options(given: Any) -> tuple[str, ...]:
    try:
        return tuple(map(str, given) if isinstance(given, list) else shlex.split(str(given)))
    except ValueError as error:
        raise Error(f"cannot read vela.options, {given!r}: {error}") from None


def read_accuracy(entries: Mapping[str, Any], board: Board | None) -> Accuracy:
    if missing := [key for key in ("accuracy.rows", "accuracy.mean", "accuracy.range") if key not in entries]:
        raise Error(f"it lacks {', '.join(missing)}")
    rows = entries["accuracy.rows"]
    if not str(rows).strip().isdecimal():
        raise Error(f"accuracy.rows is a count of measurements, not {rows!r}")

    def memories(key: str) -> tuple[str, ...]:
        if board is None or key not in entries:
            return ()
        return tuple(board.memory(name).name for name in _words(key, entries[key]))

    return Accuracy(
        against=choose(entries.get("accuracy.against", "silicon"), PLATFORMS, "accuracy.against"),
        rows=int(rows),
        mean=_share("accuracy.mean", entries["accuracy.mean"]),
        range=_share("accuracy.range", entries["accuracy.range"]),
        weights=memories("accuracy.weights"),
        arena=memories("accuracy.arena"),
        off_chip_range=_share("accuracy.off_chip_range", entries.get("accuracy.off_chip_range", "0%")),
    )


def _share(key: str, given: Any) -> float:
    """A plain number could be a share or a percentage, so it is refused."""
    digits = str(given).strip().removesuffix("%").strip()
    if not str(given).strip().endswith("%") or not digits.replace(".", "", 1).isdecimal():
        raise Error(f'{key} is a percentage, as in "5.5%", not {given!r}')
    return float(digits) / 100


def _words(key: str, given: Any) -> list[str]:
    words = given if isinstance(given, list) else [given]
    if not words:
        raise Error(f"{key} must name a memory")
    return [str(word) for word in words]
