"""Two large int8 networks with random weights, each in any size."""

import math
from collections.abc import Sequence

from ai_edge_litert import schema_py_generated as schema

from npusim.demo.graph import Graph, Quantization, Tensor
from npusim.demo.layers import add, conv, depthwise, layer_output, softmax

CLASSES = 8
TOKENS, MODEL_WIDTH, HEADS = 128, 512, 8


def segmentation(height: int, width: int) -> bytes:
    """An encoder, a decoder with skip connections, and the class of each pixel. Both sizes are multiples of 8."""
    graph = Graph()
    x = conv(graph, graph.input((1, height, width, 3), "int8", Quantization(1 / 128)), 16, stride=2, activation="RELU")
    skips = []
    for channels in (32, 64):
        skips.append(x)
        x = conv(graph, x, channels, stride=2, activation="RELU")
    for dilation in (1, 2, 1, 2):
        x = add(graph, x, conv(graph, depthwise(graph, x, dilation=dilation, activation="RELU"), x.shape[3], 1))
    for skip in reversed(skips):
        x = add(graph, skip, _doubled(graph, conv(graph, x, skip.shape[3], activation="RELU")))
    scores = _doubled(graph, conv(graph, x, CLASSES, 1))
    classes = graph.tensor(scores.shape[:3], "int32")
    graph.operator(
        "ARG_MAX", [scores, graph.constant(3, "int32")], [classes], schema.ArgMaxOptionsT(schema.TensorType.INT32)
    )
    return graph.to_bytes([classes])


def transformer(blocks: int) -> bytes:
    """An encoder without normalisation. Each block has attention and a perceptron, with 3 MB of weights."""
    graph = Graph()
    x = graph.input((1, 1, TOKENS, MODEL_WIDTH), "int8", Quantization(1 / 32))
    for _ in range(blocks):
        queries = _by_head(graph, conv(graph, x, MODEL_WIDTH, 1), (0, 2, 1, 3))
        keys = _by_head(graph, conv(graph, x, MODEL_WIDTH, 1), (0, 2, 3, 1))
        values = _by_head(graph, conv(graph, x, MODEL_WIDTH, 1), (0, 2, 1, 3))
        attention = softmax(graph, _product(graph, queries, keys), beta=math.sqrt(HEADS / MODEL_WIDTH))
        mixed = _transposed(graph, _product(graph, attention, values, rms=1), (0, 2, 1, 3))
        x = add(graph, x, conv(graph, _reshaped(graph, mixed, x.shape), MODEL_WIDTH, 1))
        x = add(graph, x, conv(graph, conv(graph, x, 4 * MODEL_WIDTH, 1, activation="RELU"), MODEL_WIDTH, 1))
    return graph.to_bytes([x])


def _moved(
    graph: Graph, builtin: str, x: Tensor, shape: Sequence[int], numbers: Sequence[int], options: object
) -> Tensor:
    y = graph.tensor(shape, x.dtype, x.quantization, rms=x.rms)
    graph.operator(builtin, [x, graph.constant(numbers, "int32")], [y], options)
    return y


def _doubled(graph: Graph, x: Tensor) -> Tensor:
    size = (2 * x.shape[1], 2 * x.shape[2])
    options = schema.ResizeNearestNeighborOptionsT()
    return _moved(graph, "RESIZE_NEAREST_NEIGHBOR", x, (1, *size, x.shape[3]), size, options)


def _reshaped(graph: Graph, x: Tensor, shape: Sequence[int]) -> Tensor:
    return _moved(graph, "RESHAPE", x, shape, shape, schema.ReshapeOptionsT(list(shape)))


def _transposed(graph: Graph, x: Tensor, axes: Sequence[int]) -> Tensor:
    return _moved(graph, "TRANSPOSE", x, [x.shape[axis] for axis in axes], axes, schema.TransposeOptionsT())


def _by_head(graph: Graph, x: Tensor, axes: Sequence[int]) -> Tensor:
    return _transposed(graph, _reshaped(graph, x, (1, TOKENS, HEADS, MODEL_WIDTH // HEADS)), axes)


def _product(graph: Graph, a: Tensor, b: Tensor, rms: float | None = None) -> Tensor:
    y = layer_output(graph, (*a.shape[:-1], b.shape[-1]), a.dtype, rms or a.rms * b.rms * math.sqrt(a.shape[-1]))
    graph.operator("BATCH_MATMUL", [a, b], [y], schema.BatchMatMulOptionsT())
    return y
