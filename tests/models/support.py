"""Which interpreter and which compiler take each case, as observed with Vela 5.2.0."""

from tests.models.case import Case


def _ids(text):
    return frozenset(text.split())


# TFLite Micro lacks the kernel or the type, or refuses the quantisation on int32 tensors.
NEEDS_LITERT = _ids("""
    conv_uint8 conv_uint8_stride2_relu6 depthwise_uint8 dense_uint8 add_uint8 add_quantised_int32 sub_uint8 mul_uint8
    mul_scalar_uint8 maximum_uint8 div_int32 div_broadcast_int32 select_int8 average_pool_padded_uint8
    max_pool_relu6_uint8 mean_uint8 reduce_max_depth_int16 reduce_any arg_max_depth_to_int64 resize_bilinear_2x_int16
    relu6_uint8 relu_0_to_1 relu_n1_to_1 neg neg_int32 leaky_relu_uint8 tanh_uint8 logistic_uint8 hard_swish_uint8
    gelu gelu_approximate exp_int8 exp_int16 log_int8 log_int16 softmax_uint8 concat_rescaled_uint8 tile
    transpose_nwhc_int32 transpose_nhcw_int32 gather_constant_indices_int16 scatter_nd scatter_nd_int32
""")

# Vela's table is LiteRT's, and TFLite Micro computes the function another way.
NEEDS_LITERT |= {"rsqrt_int16"}

# For U55 and U65 Vela leaves these to the CPU, except that it fails on those with a bool input or output.
U85_ONLY = _ids("""
    batch_matmul_int16 maximum_int32 div_int32 div_broadcast_int32 equal_int8 not_equal_int8 greater_int8
    greater_equal_int8 less_int8 less_equal_int8 greater_rescaled less_broadcast_int32 logical_and
    logical_or_broadcast logical_not select_int8 select_v2_broadcast_int16 quantize_int16_to_int32 cast_int8_to_int32
    cast_int32_to_int16 cast_bool_to_int32 reduce_any reduce_all arg_max_deep arg_max_height
    resize_bilinear_4x2_half_pixel resize_nearest_4x2_half_pixel resize_nearest_uneven reverse_height
    reverse_width_int16 reverse_depth gather_rows gather_batched gather_constant_indices_int16 scatter_nd
    scatter_nd_int32 variable_running_sum conv_then_reverse conv_stride4x5_overlapping conv_stride4_int16
    depthwise_stride4 transpose_conv_stride3 transpose_conv_stride4_valid max_pool_stride4_overlapping
    resize_nearest_halved resize_bilinear_wide arg_max_width
    max_pool_stride4_mostly_padding resize_nearest_uneven_no_half_pixel
""")

# Of the rest, the Python core leaves these to the CPU or drops them as mere reshapes. It fails on conv_grouped.
NOT_LEGACY = _ids("""
    reshape squeeze expand_dims_int16
    add_int32 sub_int32 mul_int32 conv_stride4_patches conv_batch2 conv_grouped depthwise_multiplier2 batch_matmul
    batch_matmul_adjoint_a batch_matmul_adjoint_b_broadcast batch_matmul_constant add_broadcast_both add_batch3
    average_pool_stride4_relu sum_depth sum_height_int16 reduce_max_width reduce_max_depth_int16 reduce_min_spatial
    neg neg_int32 elu gelu gelu_approximate log_int8 log_int16 rsqrt_int16 pad_with_value tile transpose_nhwc
    transpose_nhcw transpose_nwch transpose_nchw transpose_ncwh transpose_batch_cwhn transpose_nchw_int16
    transpose_nhcw_int32 conv_then_transpose conv_70x3 batch_matmul_deep average_pool_stride5_overlapping
""")

# Compiled for size, so that they run in stripes through rolling buffers.
STRIPED = _ids("cascade cascade_int16 encoder_decoder")


def make_case(case_id, recipe):
    return Case(
        id=case_id,
        recipe=recipe,
        oracle="litert" if case_id in NEEDS_LITERT else "tflm",
        families=("u85",) if case_id in U85_ONLY else ("u55", "u65", "u85"),
        legacy=case_id not in U85_ONLY | NOT_LEGACY,
        vela_options=("--optimise", "Size") if case_id in STRIPED else (),
    )
