"""The networks whose streams run on the whole core, as Vela compiles them."""

import os
from pathlib import Path

import npusim
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import conv, depthwise, fully_connected, pool

NPU = "ethos-u55-32"


def _image(graph, *shape):
    return graph.input((1, *shape), "int8", Quantization(1 / 64, -7), "image")


def _classifier(graph):
    """Both weight orders, both layouts, a table, and weights that DMA brings while an earlier layer runs."""
    x = conv(graph, _image(graph, 9, 8, 3), 16, stride=2, activation="RELU6", name="stem")
    x = depthwise(graph, x, name="depthwise")
    y = graph.tensor(x.shape, x.dtype, Quantization(2**-7), "tanh", rms=0.8)
    graph.operator("TANH", [x], [y])
    x = conv(graph, y, 32, 1, activation="RELU", name="expand")
    x = conv(graph, x, 8, 1, stride=2, name="project")
    return fully_connected(graph, x, 10, name="logits")


def _windows(graph):
    """A dilated kernel, and one so wide that it is cut into sub-kernels."""
    x = conv(graph, _image(graph, 3, 10, 2), 8, (1, 9), name="wide")
    x = depthwise(graph, x, (2, 2), dilation=2, name="dilated")
    return conv(graph, x, 5, 2, stride=(1, 3), padding="VALID", name="strided")


def _cascade(graph):
    """Compiled for size: stripes that pass through a rolling buffer in tiles, and overlap by BLOCKDEP."""
    x = conv(graph, _image(graph, 12, 6, 1), 16, 1, name="expand")
    x = depthwise(graph, x, (3, 1), name="rolling")
    return conv(graph, x, 2, 1, name="project")


def _tiny(graph):
    return conv(graph, _image(graph, 2, 2, 8), 8, 1, name="pointwise")


def _pooled(graph):
    """Its second layer is outside the subset."""
    return pool(graph, _tiny(graph), "MAX", name="pool")


_RECIPES = {"classifier": _classifier, "windows": _windows, "cascade": _cascade, "tiny": _tiny, "pooled": _pooled}
_VELA_OPTIONS = {"cascade": ("--optimise", "Size")}


def source_model(name):
    if name == "hello_world":
        return Path(os.environ["NPUSIM_DATA"], "corpus", "models", "tflm_hello_world.tflite").read_bytes()
    graph = Graph()
    return graph.to_bytes([_RECIPES[name](graph)])


def simulator_of(name):
    """Leaves the model in the working directory, which is the bench's own."""
    path = Path(f"{name}.tflite")
    path.write_bytes(source_model(name))
    return npusim.Simulator(path, NPU, vela_options=_VELA_OPTIONS.get(name, ()))
