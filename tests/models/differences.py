"""Where a stream from Vela 5.2.0 does not compute what the reference does. docs/exactness.md traces each cause."""

from typing import NamedTuple


class Difference(NamedTuple):
    cause: str
    cases: tuple[str, ...]
    steps: int | None  # the most by which an output is off; None if the result is simply wrong
    share: float = 1.0  # of the outputs, at most
    families: tuple[str, ...] = ("u55", "u65", "u85")
    cores: tuple[str, ...] = ("regor", "legacy")


DIFFERENCES = (
    Difference(
        "Vela works the scale out in single precision",
        ("relu_int16", "leaky_relu_int16", "leaky_relu_negative_alpha_int16", "chain_of_three_int16"),
        steps=1,
        share=0.001,
    ),
    Difference("Vela works the scale out in single precision", ("abs_int16",), 1, 0.001, cores=("legacy",)),
    Difference("The stream rounds once", ("sum_depth", "sum_height_int16"), 1, 0.25),
    Difference("The stream rounds once", ("conv_int16_bias32",), 1, 0.002, cores=("legacy",)),
    Difference("LiteRT rounds once", ("dense_uint8",), 1, 0.01),
    Difference(
        "The scale does not fit its record", ("conv_int16_bias32", "dense_int16_bias32"), None, families=("u85",)
    ),
    Difference("The NPU does not scale 32-bit operands", ("add_quantised_int32", "mul_quantised_int32"), None),
    Difference("Vela drops the operands' scales", ("greater_rescaled",), None),
    Difference("Vela leaves out the padding", ("transpose_conv_stride1",), None, cores=("legacy",)),
    Difference("Vela turns half-pixel centres on", ("resize_nearest_uneven_no_half_pixel",), None),
    Difference("Vela misplaces the slice", ("slice_then_transpose_conv",), None, cores=("regor",)),
    Difference("Vela misplaces the result", ("transpose_conv_then_pad",), None, families=("u85",)),
    Difference("Vela adds an axis", ("arg_max_depth", "arg_max_depth_to_int64"), 0, cores=("legacy",)),
    Difference("Vela copies only the first batch", ("pack",), None, cores=("legacy",)),
)


def known_difference(case_id, family, core):
    return next((d for d in DIFFERENCES if case_id in d.cases and family in d.families and core in d.cores), None)
