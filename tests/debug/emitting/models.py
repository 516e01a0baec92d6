"""Models for the arena's laws that the cases in tests/models do not reach. Each function returns a .tflite file."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from npusim.demo.graph import Quantization
from npusim.demo.layers import conv, depthwise, fully_connected, pool
from tests.models import whole
from tests.models.case import CaseGraph

DETECTION_OPTIONS = {
    "max_classes_per_detection": 1,
    "nms_score_threshold": 0.5,
    "nms_iou_threshold": 0.5,
    **dict.fromkeys(("x_scale", "y_scale", "h_scale", "w_scale"), 5.0),
}


def as_custom(model, name, options=b""):
    """The model with a name and options for its CUSTOM operator."""
    changed = schema.ModelT.InitFromPackedBuf(model)
    for operator in changed.subgraphs[0].operators:
        code = changed.operatorCodes[operator.opcodeIndex]
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode, operator.customOptions = name, list(options)
    return whole.packed(changed)


def detector(boxes=64, classes=5, detections=10, shaped=True):
    graph = CaseGraph(1)
    x = graph.feed((1, boxes, 1, 8))

    def head(depth):
        rows = (1, boxes, depth)
        flat = graph.apply("RESHAPE", [conv(graph, x, depth, 1), graph.parameter(rows)], shape=rows)
        real = graph.tensor(rows, "float32")
        graph.operator("DEQUANTIZE", [flat], [real])
        return real

    shapes = [(1, detections, 4), (1, detections), (1, detections), (1,)]
    outputs = [graph.tensor(shape if shaped else (), "float32") for shape in shapes]
    graph.operator("CUSTOM", [head(4), head(classes + 1), graph.constant(np.ones((boxes, 4)), "float32")], outputs)
    options = flexbuffers.Dumps({"max_detections": detections, "num_classes": classes, **DETECTION_OPTIONS})
    return as_custom(graph.to_bytes(outputs), "TFLite_Detection_PostProcess", options)


def svdf(batches=2, features=40, units=64, rank=2, memory=8):
    graph = CaseGraph(2)
    x, filters = graph.feed((batches, features)), units * rank
    state = graph.variable((batches, memory * filters), "int16", Quantization(0.01))
    on_features = graph.random_constant((filters, features), "int8", Quantization(0.01))
    on_time = graph.random_constant((filters, memory), "int16", Quantization(0.01))
    bias = graph.constant(np.zeros(units), "int32", Quantization(0.0001))
    y = graph.apply("SVDF", [x, on_features, on_time, bias, state], schema.SVDFOptionsT(rank), shape=(batches, units))
    return graph.to_bytes([y])


def oddments():
    """Operators that keep a shape of their own, or set up their data only as they prepare."""
    graph = CaseGraph(3)
    x = graph.feed((1, 16, 16, 8))
    deep = graph.apply("SPACE_TO_DEPTH", [x], schema.SpaceToDepthOptionsT(2), shape=(1, 8, 8, 32))
    wide = graph.apply("DEPTH_TO_SPACE", [deep], schema.DepthToSpaceOptionsT(2), shape=x.shape)
    total = graph.apply("ADD_N", [x, wide, x], schema.AddNOptionsT())
    running = graph.apply("CUMSUM", [total, graph.parameter([1])], schema.CumsumOptionsT())
    logs = graph.apply("LOG_SOFTMAX", [running], quantization=Quantization(1 / 16, 127))
    table = graph.random_constant((10, 6))
    rows = graph.apply("EMBEDDING_LOOKUP", [graph.feed((3,), "int32"), table], like=table, shape=(3, 6))
    return graph.to_bytes([logs, rows])


def chain(length=60):
    """Its tensors are so small that the planner's own records take more room."""
    graph = CaseGraph(4)
    x = graph.feed((1, 4))
    for _ in range(length):
        x = graph.apply("RELU", [x])
    return graph.to_bytes([x])


def classifier():
    """The zero points of its channels take more room while it prepares than its tensors ever do."""
    graph = CaseGraph(5)
    return graph.to_bytes([fully_connected(graph, graph.feed((1, 16)), 1000, per_channel=True)])


def one_layer(layer, shape, *args, dtype="int8", **options):
    graph = CaseGraph(6)
    return graph.to_bytes([layer(graph, graph.feed(shape, dtype), *args, **options)])


def with_npu_operator():
    """Planned as Vela would, so that its figures hold whatever the release of Vela."""
    graph = CaseGraph(7)
    x, arena, y = graph.feed((1, 1000)), graph.tensor((5000,), "uint8"), graph.tensor((1, 2000), "int8")
    commands, constants = graph.constant(np.ones(64), "uint8"), graph.constant(np.ones(64), "uint8")
    graph.operator("CUSTOM", [commands, constants, arena, arena, x], [y])
    model = schema.ModelT.InitFromPackedBuf(as_custom(graph.to_bytes([y]), "ethos-u", [1, 4, 1]))
    plan = np.array([0, 1, 5, 3008, 0, 0, -1, -1], "<i4")
    model.metadata = [schema.MetadataT("OfflineMemoryAllocation", len(model.buffers))]
    model.buffers.append(schema.BufferT(plan.view(np.uint8)))
    return whole.packed(model)


def with_constants_outside(start=4096):
    model = schema.ModelT.InitFromPackedBuf(one_layer(conv, (1, 4, 4, 8), 8))
    weights = bytes(model.buffers[1].data)
    model.buffers[1] = schema.BufferT(offset=start, size=len(weights))
    return whole.packed(model).ljust(start, b"\0") + weights


MODELS = {
    "npu": with_npu_operator,
    "detector": detector,
    "svdf": svdf,
    "oddments": oddments,
    "chain": chain,
    "classifier": classifier,
    "conv_wide": lambda: one_layer(conv, (1, 9, 9, 70), 24, 5),
    "conv_int16": lambda: one_layer(conv, (1, 9, 9, 35), 24, 3, dtype="int16"),
    "conv_row": lambda: one_layer(conv, (1, 1, 40, 64), 32, (1, 6)),
    "depthwise_5x5": lambda: one_layer(depthwise, (1, 9, 9, 40), 5),
    "depthwise_of_one": lambda: one_layer(depthwise, (1, 20, 20, 1), (10, 8), multiplier=8, stride=2),
    "average_pool": lambda: one_layer(pool, (1, 4, 4, 200), "AVERAGE"),
    "float_sandwich": whole.float_sandwich,
    "two_lstms": whole.two_lstms,
    "accumulator": lambda: whole.accumulator(3),
    "choice": whole.choice,
    "loop": whole.loop,
}
