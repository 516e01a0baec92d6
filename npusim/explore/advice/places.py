"""Other places for the weights and the arena."""

from collections.abc import Iterator

from npudriver.layouts import LAYOUTS
from npusim.boards.board import BoardMemory
from npusim.boards.memory_modes import usual_mode
from npusim.boards.placement import ROLE_WORDS, Placed, room_in
from npusim.explore.advice.arena import budget_trial
from npusim.explore.advice.subject import Subject
from npusim.explore.advice.trials import NotTried, Topic, Trial
from npusim.support.text import size_text

_LAYOUT_WORDS = {
    "Sram_Only": "Keep both the weights and the arena in SRAM",
    "Shared_Sram": "Keep the arena in SRAM and the weights outside it",
    "Dedicated_Sram": "Keep the arena and the weights outside the SRAM, and a cache in it",
}


def place_trials(subject: Subject) -> Iterator[Trial | NotTried]:
    yield from _moves(subject)
    yield from _other_modes(subject)


def _moves(subject: Subject) -> Iterator[Trial | NotTried]:
    board = subject.result.system.board
    if board is None:
        yield NotTried("Each of a board's memories", "no board was given; 'npusim boards' lists those for --board")
        return
    for placed in (each for each in subject.result.placement if each.role != "fast" and each.size):
        for memory in board.memories:
            if memory.name != placed.memory and (memory.writable or placed.role == "constants"):
                yield _move(subject, placed, memory)


def _move(subject: Subject, placed: Placed, memory: BoardMemory) -> Trial | NotTried:
    part = ROLE_WORDS[placed.role]
    change = f"Move the {part} to {memory.name}"
    if (room := room_in(memory, subject.result.placement)) < placed.size:
        return NotTried(change, f"that takes {size_text(placed.size)}, and it has {size_text(room)} free")
    topic: Topic = "arena" if placed.role == "arena" else "weights"
    return Trial(change, topic, "system", (f"--{part}", memory.name), {part: memory.name})


def squeezes(subject: Subject, smallest_arena: int) -> Iterator[Trial]:
    """Moves to a memory that has room for the arena only if Vela shrinks it."""
    board = subject.result.system.board
    if board is None or subject.planned_role != "arena":
        return
    for memory in board.memories:
        room = room_in(memory, subject.result.placement)
        if memory.writable and memory.name != board.arena and smallest_arena <= room < subject.planned_bytes:
            budget = budget_trial(subject, room)
            change = f"Shrink the arena to {size_text(room)}, and move it to {memory.name}"
            options, config = ("--arena", memory.name, *budget.options), {"arena": memory.name, **budget.config}
            yield Trial(change, "arena", "compilation", options, config)


def _other_modes(subject: Subject) -> Iterator[Trial | NotTried]:
    """On a board a memory mode moves nothing: it only changes how Vela plans."""
    if subject.why_not_compiled:
        yield NotTried("Other memory modes", subject.why_not_compiled)
        return
    program, board = subject.program, subject.result.system.board
    told_of_flash = board and board.vela and board.vela.section.get("axi1_port", "").endswith("Flash")
    can_write_ext = program.npu.family.ext_writable and not told_of_flash
    for layout, ports in LAYOUTS.items():
        if layout != program.memory_mode and (ports["arena"] == "sram" or can_write_ext):
            mode = usual_mode(layout)
            on_a_board = f"Have Vela plan for {mode}, with the weights and the arena left where they are"
            change = on_a_board if board else _LAYOUT_WORDS[layout]
            yield Trial(change, "mode", "compilation", ("--memory-mode", mode), {"memory_mode": mode})
