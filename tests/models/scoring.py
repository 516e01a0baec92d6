"""Models whose outputs are their inputs, so that a test chooses the scores."""

from npusim.demo.graph import Graph, Quantization

SCORES = Quantization(1 / 256, -128)


def echo(*sizes, dtype="int8", quantization=SCORES):
    """An input and an output of 1 x size for each size, with the NPU between them."""
    graph, outputs = Graph(), []
    for number, size in enumerate(sizes):
        x = graph.input((1, size), dtype, quantization)
        outputs.append(graph.tensor(x.shape, dtype, quantization, f"scores{number or ''}"))
        graph.operator("MAXIMUM", [x, x], outputs[-1:])
    return graph.to_bytes(outputs)
