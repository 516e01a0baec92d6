"""The faults of Vela's that `verify` can establish. docs/reference/vela-faults.md lists each under the same name."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from npudriver.program import Program


class VelaFault(StrEnum):
    # The right data, with the wrong arithmetic.
    SCALE_PRECISION = auto()
    SINGLE_ROUNDING = auto()
    WRONG_SCALE = auto()
    TRUNCATED_SCALE = auto()
    SHIFTED_INT32 = auto()
    UNSCALED_COMPARISON = auto()
    LOST_CLAMP = auto()
    DROPPED_OPERATOR = auto()
    FOLLOWS_LITERT = auto()
    # The wrong data.
    TRANSPOSE_CONV_PADDING = auto()
    UNBROADCAST_SUBTRACTION = auto()
    PARTIAL_SUM = auto()
    HALF_PIXEL_CENTRES = auto()
    FALSE_BROADCAST = auto()
    MERGED_SLICE = auto()
    MERGED_PAD = auto()
    MERGED_RESHAPE = auto()
    SHARED_ADDRESS = auto()
    LOST_STATE = auto()
    UNWRITTEN_DATA = auto()
    MISPLACED_DATA = auto()
    # No result at all.
    LOST_OUTPUT = auto()
    WRONG_DEPTH = auto()
    SPLIT_ACCUMULATORS = auto()
    WIDE_SUM = auto()
    OUTSIDE_ITS_MEMORY = auto()
    # In TOSA models.
    ROUNDED_SHIFT = auto()
    SATURATING_CAST = auto()
    RESIZE_ROUNDING = auto()
    SKIPPED_ROWS = auto()
    WRITTEN_CONSTANTS = auto()


class Cause(NamedTuple):
    faults: tuple[str, ...]
    text: str


def listed_as(faults: Iterable[str], program: "Program") -> str:
    """Only of a program that was compiled here is it known that Vela made this very stream from this very source."""
    proviso = "" if program.compiler else "if Vela made this stream from this source, then "
    return f"{proviso}docs/reference/vela-faults.md lists this among Vela's faults, as {' and '.join(faults)}"
