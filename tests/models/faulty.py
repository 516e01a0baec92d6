"""The smallest models on which some release of Vela shows each of its faults. See docs/reference/vela-faults.md."""

from npusim.demo.layers import conv, depthwise
from tests.models import BY_ID
from tests.models.activation import leaky_relu, prelu
from tests.models.case import on, recipe
from tests.models.convolution import transpose_conv
from tests.models.elementwise import binary, combine
from tests.models.pooling import reduce
from tests.models.shape import concatenate, cut, pad, reshape, split, strided_slice
from tests.models.support import make_case

MAP = (1, 8, 8, 16)


def on_the_cpu(graph, x):
    """Float operators, which no NPU takes, so that the graph becomes several streams."""
    real, rounded = (graph.tensor(x.shape, "float32") for _ in range(2))
    graph.operator("DEQUANTIZE", [x], [real])
    graph.operator("FLOOR", [real], [rounded])
    return graph.apply("QUANTIZE", [rounded], like=x)


def split_then_transpose_conv(graph, x):
    return [transpose_conv(graph, part, 8, 3, 2) for part in split(graph, x, 3, (8, 8))]


def slice_then_padded_window(graph, x):
    return depthwise(graph, cut(graph, x, (0, 1, 2, 0), (1, 3, 4, 16)), 2, stride=2)


def slice_of_a_split(graph, x):
    first, second = split(graph, x, 1, (6, 2))
    return [conv(graph, cut(graph, first, (0, 2, 0, 1), (1, 3, 8, 8)), 8, 1), conv(graph, second, 8, 1)]


def two_clamps(graph):
    y = combine(graph, "MUL", graph.feed(MAP), graph.feed(MAP), "RELU_N1_TO_1")
    return graph.apply("RELU6", [y])


def curve_then_clamp(graph, x):
    return graph.apply("RELU6", [leaky_relu(graph, x, 0.2)])


def mean_of_one(graph, x):
    return conv(graph, reduce(graph, conv(graph, x, 16, 1), "MEAN", (1, 2)), 16, 1)


def concatenation_around_the_cpu(graph, x):
    first = conv(graph, x, 16)
    second = conv(graph, on_the_cpu(graph, first), 16, 1)
    return concatenate(graph, [first, graph.apply("QUANTIZE", [second], like=first)], 3)


def strided_slice_then_add(graph, x):
    sliced = strided_slice(graph, x, (0, 0, 0, 0), x.shape, (1, 2, 2, 1))
    return combine(graph, "ADD", sliced, graph.feed(sliced.shape))


def prelu_then_reshape(graph, x):
    return conv(graph, reshape(graph, prelu(graph, x, 2.0), (1, 4, 16, 16)), 8, 1)


def depth_pad_then_conv(graph, x):
    return conv(graph, pad(graph, x, ((0, 0), (0, 0), (0, 0), (0, 2))), 14, 1)


RECIPES = {
    "split_then_transpose_conv": on((1, 4, 4, 16), "int8", split_then_transpose_conv),
    "slice_then_padded_window": on(MAP, "int8", slice_then_padded_window),
    "slice_of_a_split": on(MAP, "int8", slice_of_a_split),
    "squared_difference_small_first": recipe(binary, "SQUARED_DIFFERENCE", "int8", (1, 1, 1, 1), MAP),
    "sum_spatial": on((1, 4, 4, 16), "int8", reduce, "SUM", (1, 2)),
    "strided_slice_then_add": on(MAP, "int8", strided_slice_then_add),
    "prelu_then_reshape": on(MAP, "int8", prelu_then_reshape),
    "two_clamps": two_clamps,
    "curve_then_clamp": on(MAP, "int8", curve_then_clamp),
    "mean_of_one": on((1, 1, 1, 16), "int8", mean_of_one),
    "concatenation_around_the_cpu": on((1, 8, 8, 8), "int8", concatenation_around_the_cpu),
    "depth_pad_then_conv": on(MAP, "int8", depth_pad_then_conv),
}
CASES = BY_ID | {name: make_case(name, drawn) for name, drawn in RECIPES.items()}
