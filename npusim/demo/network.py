"""The demo's network: a small MobileNet-like classifier with random weights."""

from __future__ import annotations

from npusim.demo.graph import Graph, Quantization, Tensor
from npusim.demo.layers import add, conv, depthwise, fully_connected, pool, softmax

_CLASSES = 10


def demo_network(seed: int = 0) -> bytes:
    """An int8 .tflite model from a 48x48 RGB image to ten probabilities, which Vela places wholly on the NPU."""
    graph = Graph(seed)
    image = graph.input((1, 48, 48, 3), "int8", Quantization(1 / 128), "image", rms=0.58)
    x = conv(graph, image, 16, stride=2, activation="RELU6", name="stem")
    x = _separable(graph, x, 24, stride=2, block="block1")
    expanded = conv(graph, x, 72, 1, activation="RELU6", name="block2/expand")
    x = add(graph, x, _separable(graph, expanded, 24, stride=1, block="block2"), name="block2/add")
    x = _separable(graph, x, 48, stride=2, block="block3")
    x = conv(graph, x, 96, 1, activation="RELU6", name="head")
    x = pool(graph, x, "AVERAGE", 6, stride=1, name="pool")
    x = fully_connected(graph, x, _CLASSES, rms=1.2, name="logits")
    return graph.to_bytes([softmax(graph, x, name="probabilities")])


def _separable(graph: Graph, x: Tensor, channels: int, stride: int, block: str) -> Tensor:
    x = depthwise(graph, x, stride=stride, activation="RELU6", name=f"{block}/depthwise")
    return conv(graph, x, channels, 1, name=f"{block}/pointwise")
