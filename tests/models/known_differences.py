"""Where a stream from Vela 5.2.0 does not compute what the reference does. See docs/reference/vela-faults.md."""

from typing import NamedTuple


class Difference(NamedTuple):
    fault: str  # that `verify` must establish; empty where the stream is not at fault
    cases: tuple[str, ...]
    levels: int | None = None  # the most by which an output is off; None if the result is simply wrong
    share: float = 1.0  # of the outputs, at most
    families: tuple[str, ...] = ("u55", "u65", "u85")
    cores: tuple[str, ...] = ("regor", "legacy")


_INT16_SCALES = ("relu_int16", "leaky_relu_int16", "leaky_relu_negative_alpha_int16", "chain_of_three_int16")

DIFFERENCES = (
    Difference("scale_precision", _INT16_SCALES, levels=1, share=0.001),
    Difference("scale_precision", ("abs_int16",), levels=1, share=0.001, cores=("legacy",)),
    Difference("single_rounding", ("sum_depth", "sum_height_int16"), levels=1, share=0.25),
    Difference("single_rounding", ("conv_int16_bias32",), levels=1, share=0.002, cores=("legacy",)),
    Difference("truncated_scale", ("conv_int16_bias32", "dense_int16_bias32"), families=("u85",)),
    Difference("shifted_int32", ("add_quantised_int32", "mul_quantised_int32")),
    Difference("unscaled_comparison", ("greater_rescaled",)),
    Difference("transpose_conv_padding", ("transpose_conv_stride1",), cores=("legacy",)),
    Difference("transpose_conv_padding", ("slice_then_transpose_conv",), families=("u55", "u65"), cores=("regor",)),
    Difference("merged_slice", ("slice_then_transpose_conv",), families=("u85",)),
    Difference("merged_pad", ("transpose_conv_then_pad",), families=("u85",)),
    Difference("half_pixel_centres", ("resize_nearest_uneven_no_half_pixel",)),
    Difference("unwritten_data", ("pack",), cores=("legacy",)),
    Difference("", ("dense_uint8",), levels=1, share=0.01),  # LiteRT rounds once, and TFLite Micro has no such kernel
    Difference("", ("arg_max_depth", "arg_max_depth_to_int64"), levels=0, cores=("legacy",)),  # an added axis of size 1
)


def known_difference(case_id, family, core):
    return next((d for d in DIFFERENCES if case_id in d.cases and family in d.families and core in d.cores), None)
