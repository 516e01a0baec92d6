"""Where on a board the weights and the arena lie, and through which port the NPU reaches them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from npudriver.errors import Error
from npudriver.npus import NPUS
from npudriver.program import Role
from npusim.boards.board import Board, BoardMemory
from npusim.boards.system import System
from npusim.support.text import size_text

ROLE_WORDS: dict[Role, str] = {"constants": "weights", "arena": "arena", "fast": "fast memory"}


class Placed(NamedTuple):
    """A part of a model, in one of a board's memories."""

    role: Role
    """'constants' for the weights with the commands, 'arena' or 'fast'."""
    memory: str
    """The memory's name."""
    port: str
    """The kind of port through which the NPU reaches it: 'sram' or 'ext'."""
    size: int
    """The bytes that it takes there."""


def board_of(system: System, wanted_for: str) -> Board:
    if system.board is None:
        raise Error(
            f"{wanted_for} needs a board, and {system.name} names no memories; "
            "'npusim boards' lists the boards, and --memory-mode places things on any other system"
        )
    return system.board


def with_choices(system: System, weights: str | None, arena: str | None) -> System:
    """The system, with the weights and the arena where the user has said."""
    if weights is None and arena is None:
        return system
    board = board_of(system, "--weights" if weights else "--arena")
    try:
        if weights is not None:
            board = replace(board, weights=(board.memory(weights).name,))
        if arena is not None:
            board = replace(board, arena=board.memory(arena).name)
        require_sound(board)
    except Error as error:
        raise Error(f"on {system.name}: {error}") from None
    return replace(system, board=board)


def require_sound(board: Board) -> None:
    if not board.memory(board.arena).writable:
        writable = ", ".join(memory.name for memory in board.memories if memory.writable) or "none"
        raise Error(f"the arena cannot lie in {board.arena}, which is not writable; the board has {writable} for it")


def placed(board: Board, needs: Mapping[Role, int]) -> tuple[Placed, ...]:
    """The weights go to the first of their memories that has room, or else to the one that is least short."""
    trials = [_with_weights_in(board.memory(name), board, needs) for name in board.weights]
    return min(trials, key=lambda trial: max(0, _excess(board.memory(trial[0].memory), trial)))


def overflows(board: Board, placement: Sequence[Placed]) -> Iterator[str]:
    """A sentence for each memory that is too small for what lies in it."""
    for memory in board.memories:
        if (excess := _excess(memory, placement)) > 0:
            parts = (f"{ROLE_WORDS[each.role]} {size_text(each.size)}" for each in _inside(memory, placement))
            yield (
                f"{memory.name} is {size_text(excess)} ({excess:,} bytes) too small: "
                f"it has {size_text(memory.size)}, for {' and '.join(parts)}"
            )


def room_in(memory: BoardMemory, placement: Sequence[Placed]) -> int:
    """The bytes that it has free."""
    return max(0, -_excess(memory, placement))


def shortfall(board: Board, placement: Sequence[Placed]) -> int:
    """The bytes that the memories lack, all together."""
    return sum(max(0, _excess(memory, placement)) for memory in board.memories)


def misfit_text(board_name: str, found: Sequence[str]) -> str:
    """The finding, from what `overflows` gives."""
    remedies = "--weights and --arena move things, and Vela's --arena-cache-size or --optimise Size shrinks an arena"
    return f"the model does not fit {board_name}: {'; '.join(found)}; {remedies}"


def _with_weights_in(weights: BoardMemory, board: Board, needs: Mapping[Role, int]) -> tuple[Placed, ...]:
    arena = board.memory(board.arena)
    fast = board.fast_memory
    # A U55's ext port only reads, so what is written goes through the other wherever it lies.
    can_write = NPUS[board.npu].family.ext_writable
    return (
        Placed("constants", weights.name, weights.port, needs["constants"]),
        Placed("arena", arena.name, arena.port if can_write else "sram", needs["arena"]),
        Placed("fast", fast.name, fast.port if can_write else "sram", needs["fast"]),
    )


def _inside(memory: BoardMemory, placement: Sequence[Placed]) -> list[Placed]:
    return [each for each in placement if each.memory == memory.name and each.size]


def _excess(memory: BoardMemory, placement: Sequence[Placed]) -> int:
    return sum(each.size for each in _inside(memory, placement)) - memory.size
