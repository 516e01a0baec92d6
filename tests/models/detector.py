"""A small detector with float ends, and post-processing that stays on the CPU."""

from npusim.demo.graph import Quantization
from npusim.demo.layers import conv, depthwise
from tests.models.case import CaseGraph
from tests.models.shape import reshape
from tests.models.whole import with_custom_code

SCALE = Quantization(1 / 128)


def detector(side=48, channels=20, floats=True, last="SQRT"):
    """Without `floats` it takes integers, and ends at the tensor 'rows'."""
    graph = CaseGraph(1)
    x = graph.input((1, side, side, 3), "float32" if floats else "int8", None if floats else SCALE, "image", rms=0.58)
    if floats:
        graph.operator("QUANTIZE", [x], [x := graph.tensor(x.shape, "int8", SCALE, "quantised", rms=0.58)])
    wide = conv(graph, conv(graph, x, channels, name="stem"), 48, 1, name="expand")
    head = conv(graph, depthwise(graph, wide, stride=2, name="filter"), 18, 1, name="head")
    rows = reshape(graph, head, (1, side * side // 4 * 3, 6))
    graph._tensors[rows.index].name = "rows"
    if not floats:
        return graph.to_bytes([rows])
    graph.operator("DEQUANTIZE", [rows], [real := graph.tensor(rows.shape, "float32", name="real")])
    graph.operator(last, [real], [boxes := graph.tensor(rows.shape, "float32", name="boxes")])
    return graph.to_bytes([boxes])


def with_detection_operator():
    """It ends in TFLite's own post-processing, which has an anchor for each cell of the grid."""
    graph = CaseGraph(2)
    x = graph.feed((1, 12, 12, 8))
    boxes, scores = (reshape(graph, conv(graph, x, depth), (1, 144, depth)) for depth in (4, 3))
    graph._tensors[boxes.index].name, graph._tensors[scores.index].name = "boxes", "scores"
    found = [graph.tensor(shape, "float32") for shape in ((1, 10, 4), (1, 10), (1, 10), (1,))]
    graph.operator("CUSTOM", [boxes, scores, graph.random_constant((144, 4))], found)
    return with_custom_code(graph.to_bytes(found), "TFLite_Detection_PostProcess")
