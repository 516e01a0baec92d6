"""A few operators together, for what Vela fuses, chains, cascades or keeps in its brick layout."""

from npusim.demo.layers import add, conv, depthwise, fully_connected, pool, softmax
from tests.models.activation import leaky_relu, squash, unary
from tests.models.case import on
from tests.models.convolution import transpose_conv
from tests.models.elementwise import combine, requantize
from tests.models.pooling import reduce, resize
from tests.models.shape import concatenate, cut, pad, reshape, reverse, split, transpose


def residual(graph, x):
    return squash(graph, add(graph, x, conv(graph, x, x.shape[3])), "TANH")


def inception(graph, x):
    def rescaled(branch):
        return graph.apply("QUANTIZE", [branch], quantization=x.quantization)

    branches = [rescaled(conv(graph, x, 16, 1)), rescaled(conv(graph, x, 11))]
    branches.append(pool(graph, x, "MAX", 3, stride=1, padding="SAME"))
    return conv(graph, concatenate(graph, branches, 3), 12, 1)


def padded(graph, x, layer, *args, **options):
    return layer(graph, pad(graph, x, ((0, 0), (1, 1), (1, 1), (0, 0))), *args, padding="VALID", **options)


def after_conv(graph, x, layer, *args):
    return layer(graph, conv(graph, x, 21), *args)


def gated(graph, x):
    values, gates = split(graph, conv(graph, x, 32, 1), 3, (16, 16))
    return combine(graph, "MUL", values, squash(graph, gates, "LOGISTIC"))


def squeeze_excite(graph, x):
    summary = conv(graph, reduce(graph, x, "MEAN", (1, 2)), 8, 1, activation="RELU", rms=6.0)
    return combine(graph, "MUL", x, squash(graph, conv(graph, summary, x.shape[3], 1), "LOGISTIC"))


def elementwise_chain(graph, x, *builtins):
    other = graph.feed(x.shape, x.dtype.name)
    x = combine(graph, builtins[0], x, other)
    for builtin in builtins[1:]:
        x = combine(graph, builtin, x, graph.random_constant((1, 1, 1, x.shape[3]), x.dtype.name))
    return x


def many_tables(graph, x):
    x = squash(graph, conv(graph, x, 8), "TANH")
    x = unary(graph, depthwise(graph, x), "HARD_SWISH", (-0.4, 4))
    x = leaky_relu(graph, conv(graph, x, 8, 1), 0.1)
    return squash(graph, conv(graph, x, 8, 1), "TANH")


def cascade(graph, x):
    """Wide in the middle, so that `--optimise Size` runs it in stripes through rolling buffers."""
    x = conv(graph, x, 32, activation="RELU6")
    x = depthwise(graph, x, activation="RELU6")
    x = conv(graph, x, 24, stride=2, activation="RELU")
    x = pool(graph, x, "MAX", 3, stride=1, padding="SAME")
    return conv(graph, x, 4, dilation=2)


def encoder_decoder(graph, x):
    coarse = conv(graph, x, 24, stride=2, activation="RELU")
    fine = transpose_conv(graph, coarse, 16, 3, 2)
    return conv(graph, resize(graph, fine, "nearest", (2 * x.shape[1], 2 * x.shape[2])), 3)


def slice_then_transpose_conv(graph, x):
    return transpose_conv(graph, cut(graph, x, (0, 3, 2, 4), (1, 7, 7, 8)), 16, 4, 2, "VALID")


def transpose_conv_then_pad(graph, x):
    return pad(graph, transpose_conv(graph, x, 16, 2, 2, "VALID"), ((0, 0), (0, 1), (1, 3), (0, 0)))


def classifier(graph, x):
    x = pool(graph, conv(graph, x, 12, activation="RELU"), "MAX")
    x = reshape(graph, x, (1, x.shape[1] * x.shape[2] * x.shape[3]))
    return softmax(graph, fully_connected(graph, fully_connected(graph, x, 32, activation="RELU"), 16, rms=1.0))


def two_outputs(graph, x):
    shared = conv(graph, x, 18)
    return depthwise(graph, shared, stride=2), shared


def mixed_precision(graph, x):
    wide = conv(graph, requantize(graph, conv(graph, x, 10), "int16"), 9)
    return requantize(graph, wide, "int8")


MAP = (1, 10, 9, 12)

RECIPES = {
    "residual_tanh": on(MAP, "int8", residual),
    "residual_tanh_int16": on(MAP, "int16", residual),
    "inception": on(MAP, "int8", inception),
    "pad_conv": on(MAP, "int8", padded, conv, 16, stride=2),
    "pad_depthwise": on(MAP, "int8", padded, depthwise),
    "pad_average_pool": on(MAP, "int8", padded, pool, "AVERAGE", 3, stride=1),
    "conv_then_transpose": on(MAP, "int8", after_conv, transpose, (0, 3, 1, 2)),
    "conv_then_reverse": on(MAP, "int8", after_conv, reverse, 2),
    "gated_halves": on(MAP, "int8", gated),
    "squeeze_excite": on((1, 6, 6, 24), "int8", squeeze_excite),
    "chain_of_two": on(MAP, "int8", elementwise_chain, "MUL", "ADD"),
    "chain_of_four": on(MAP, "int8", elementwise_chain, "ADD", "MUL", "SUB", "ADD"),
    "chain_of_three_int16": on(MAP, "int16", elementwise_chain, "SUB", "MUL", "ADD"),
    "chain_after_conv": on(MAP, "int8", after_conv, elementwise_chain, "ADD", "MUL"),
    "many_tables": on(MAP, "int8", many_tables),
    "cascade": on((1, 48, 40, 3), "int8", cascade),
    "cascade_int16": on((1, 37, 24, 2), "int16", cascade),
    "encoder_decoder": on((1, 16, 12, 4), "int8", encoder_decoder),
    "slice_then_transpose_conv": on(MAP, "int8", slice_then_transpose_conv),
    "transpose_conv_then_pad": on(MAP, "int8", transpose_conv_then_pad),
    "classifier": on((1, 12, 12, 1), "int8", classifier),
    "two_outputs": on(MAP, "int8", two_outputs),
    "mixed_precision": on(MAP, "int8", mixed_precision),
}
