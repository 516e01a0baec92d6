"""The parts of a firmware's run, in words."""

from collections.abc import Sequence
from itertools import islice

from npusim.results.records import Stretch
from npusim.support.text import counted, shorten

STRETCH_LANE = "Inferences"
NOT_CYCLES = "instructions are not cycles"
_MOST_LINES, _MOST_FUNCTIONS = 9, 5
_LEAST_SHARE = 0.01
_NAME_WIDTH = 44


def totals_text(stretches: Sequence[Stretch], npu: str) -> str:
    inferences = [stretch for stretch in stretches if stretch.streams]
    cycles = sum(stretch.end - stretch.start for stretch in inferences)
    instructions = sum(stretch.instructions for stretch in stretches)
    count = counted(len(inferences), "inference")
    return f"{count} on {npu} in {cycles:,} cycles, and {instructions:,} CPU instructions ({NOT_CYCLES})"


def stretch_lines(stretches: Sequence[Stretch]) -> list[str]:
    """None if there is only the CPU's one stretch, of which the totals say all."""
    shown = stretches[:_MOST_LINES] if len(stretches) > 1 else ()
    names = [shorten(stretch.name, _NAME_WIDTH) for stretch in shown]
    width = max(map(len, names), default=0)
    lines = [f"{name:<{width}}  {_cost_text(stretch)}" for name, stretch in zip(names, shown, strict=True)]
    left = len(stretches) - _MOST_LINES
    return lines + ([f"and {left:,} more, which --trace and --report list"] if left > 0 else [])


def functions_text(stretch: Stretch) -> str:
    """The busiest, each with its share of the stretch's instructions."""
    busiest = islice(stretch.functions.items(), _MOST_FUNCTIONS if stretch.instructions else 0)
    shares = ((name, count / stretch.instructions) for name, count in busiest)
    return ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= _LEAST_SHARE)


def _cost_text(stretch: Stretch) -> str:
    if not stretch.streams:
        return f"{stretch.instructions:>11,} instructions"
    cycles = f"{stretch.end - stretch.start:>11,} cycles"
    between = f" in {stretch.streams} streams, with {stretch.instructions:,} instructions between them"
    return cycles + (between if stretch.streams > 1 else "")
