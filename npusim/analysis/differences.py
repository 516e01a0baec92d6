"""Where a correct run differs from a reference interpreter. docs/exactness.md traces each cause."""

from typing import NamedTuple

from npudriver.interpreter import LITERT
from npusim.trace.source import MOVES

_EXACT = MOVES | {"ARG_MAX", "CAST", "MAXIMUM", "MINIMUM", "MAX_POOL_2D", "RESIZE_NEAREST_NEIGHBOR"}
_EXACT |= {"VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"}
# Their rounding feeds back into their state, so no step bounds it.
RECURRENT = {"UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF"}


def allowed_steps(operator: str, interpreter: str) -> int:
    """By how much the interpreter's own rounding may move a layer's output."""
    return int(interpreter == LITERT and operator not in _EXACT)


class _Cause(NamedTuple):
    operators: str
    dtype: str  # of the first input; any if empty
    by_one_step: bool
    text: str
    families: str = "u55 u65 u85"
    beside: str = ""  # an operator that must be next to it


_CAUSES = (
    _Cause("MUL LEAKY_RELU RELU ABS", "int16", True, "Vela works the scale out in single precision"),
    _Cause("SUM", "", True, "Vela's stream rounds once, and the reference twice"),
    _Cause("CONV_2D", "int16", True, "with an int32 bias, Vela's Python core rounds only once", "u55 u65"),
    _Cause("RSQRT", "int16", False, "Vela's table is LiteRT's, and TFLite Micro computes the function another way"),
    _Cause(
        "CONV_2D FULLY_CONNECTED",
        "int16",
        False,
        "with an int32 bias, Vela cuts the scale to 15 bits; use an int64 bias",
        "u85",
    ),
    _Cause("ADD MUL", "int32", False, "the NPU does not scale 32-bit operands; leave int32 tensors unquantised"),
    _Cause(
        "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL",
        "",
        False,
        "Vela drops the operands' scales; give both one quantisation",
        "u85",
    ),
    _Cause("RESIZE_NEAREST_NEIGHBOR", "", False, "Vela turns half-pixel centres on; set half_pixel_centers", "u85"),
    _Cause("TRANSPOSE_CONV", "", False, "regor misplaces a slice before it; put an operator between", beside="SLICE"),
    _Cause("PAD", "", False, "Vela misplaces the result; put an operator between", "u85", "TRANSPOSE_CONV"),
    _Cause(
        "TRANSPOSE_CONV",
        "",
        False,
        "with stride 1 and VALID padding, Vela's Python core leaves out the padding; use regor",
        "u55 u65",
    ),
    _Cause("PACK", "", False, "along an inner axis, Vela's Python core copies one batch only; use regor", "u55 u65"),
)


def likely_cause(operator: str, dtype: str, largest: float, family: str, neighbours: set[str]) -> str:
    """A fault of Vela's that is known to look like this; empty if there is none."""
    for cause in _CAUSES:
        is_the_layer = operator in cause.operators.split() and cause.dtype in ("", dtype)
        is_the_place = family in cause.families.split() and cause.beside in ("", *neighbours)
        if is_the_layer and is_the_place and (largest <= 1 or not cause.by_one_step):
            return cause.text
    return ""
