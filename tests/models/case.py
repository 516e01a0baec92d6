"""A test model, and the graph on which its recipe draws it."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from npusim.demo.graph import Graph, Quantization, Tensor

# Products of two 32-bit inputs must not overflow, which the reference kernels leave undefined.
INT32_LIMIT = 30_000


def uniform(dtype, low=None, high=None):
    """A sampler of values from `low` to `high` inclusive, by default the type's range."""
    if dtype == "bool":
        least, most = 0, 1
    elif dtype == "int32":
        least, most = -INT32_LIMIT, INT32_LIMIT
    else:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    low, high = least if low is None else low, most if high is None else high
    return lambda rng, shape: rng.integers(low, high, shape, endpoint=True)


class CaseGraph(Graph):
    """A graph that also knows which values are valid for each input."""

    def __init__(self, seed):
        super().__init__(seed)
        self.samplers = []

    def random_quantization(self, dtype, reach=4.0):
        """Covers about -reach to reach. Vela's Python core wants parameters even on int32 and bool tensors."""
        if dtype in ("int32", "bool"):
            return Quantization(1.0)
        low, high = reach * self.rng.uniform(0.7, 1.3, 2)
        return Quantization.covering(-low, high, dtype)

    def feed(self, shape, dtype="int8", quantization=None, *, reach=4.0, sampler=None):
        """Add an input."""
        self.samplers.append(sampler or uniform(dtype))
        return self.input(shape, dtype, quantization or self.random_quantization(dtype, reach), rms=0.6 * reach)

    def random_constant(self, shape, dtype="int8", quantization=None, *, reach=4.0):
        values = uniform(dtype)(self.rng, shape)
        tensor = self.constant(values, dtype, quantization or self.random_quantization(dtype, reach))
        return replace(tensor, rms=0.6 * reach)

    def parameter(self, values):
        return self.constant(values, "int32")

    def apply(self, builtin, inputs, options=None, *, shape=None, dtype=None, quantization=None, like=None):
        """Add an operator with one output, which takes after `like` or the first input unless told otherwise."""
        like = like or inputs[0]
        shape = like.shape if shape is None else shape
        y = self.tensor(shape, dtype or like.dtype, quantization or like.quantization, rms=like.rms)
        self.operator(builtin, inputs, [y], options)
        return y


def on(shape, dtype, layer, *args, **options):
    """The recipe that applies `layer(graph, x, ...)` to one input."""
    return lambda graph: layer(graph, graph.feed(shape, dtype), *args, **options)


def recipe(draw, *args, **options):
    """The recipe that calls `draw(graph, ...)`, which adds its own inputs."""
    return lambda graph: draw(graph, *args, **options)


@dataclass(frozen=True)
class Case:
    id: str
    recipe: Callable = field(repr=False)
    oracle: str  # "tflm", or "litert" where TFLite Micro lacks the kernel or the type
    families: tuple[str, ...]  # those on which Vela's default core leaves nothing to the CPU
    legacy: bool  # the Python core does so too, on U55 and U65
    vela_options: tuple[str, ...]

    def build(self):
        graph, outputs = self._draw()
        return graph.to_bytes([outputs] if isinstance(outputs, Tensor) else outputs)

    def inputs(self, seed=0):
        graph, _ = self._draw()
        rng = np.random.default_rng(seed)
        return [
            np.asarray(sample(rng, tensor.shape)).astype(tensor.dtype)
            for tensor, sample in zip(graph.inputs, graph.samplers, strict=True)
        ]

    def _draw(self):
        graph = CaseGraph(zlib.crc32(self.id.encode()))
        return graph, self.recipe(graph)
