"""Models that Vela shares between the NPU and the CPU. Each function returns a .tflite file."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npusim.demo.graph import Quantization
from npusim.demo.layers import conv
from npusim.support.tflite_file import packed
from tests.models.case import CaseGraph
from tests.models.stateful import lstm

SHAPE, SCALE = (1, 4, 4, 8), Quantization(0.03, -7)


def joined(*models):
    """The first model, with the graphs of the others as its subgraphs."""
    whole, *parts = (schema.ModelT.InitFromPackedBuf(model) for model in models)
    for number, part in enumerate(parts, 1):
        [graph] = part.subgraphs
        graph.name = f"graph{number}"
        for tensor in graph.tensors:
            tensor.buffer += len(whole.buffers)
        for operator in graph.operators:
            operator.opcodeIndex += len(whole.operatorCodes)
        whole.subgraphs.append(graph)
        whole.buffers += part.buffers
        whole.operatorCodes += part.operatorCodes
    return packed(whole)


def showing(model, operator):
    """The model with one more output: that of its operator at this position."""
    changed = schema.ModelT.InitFromPackedBuf(model)
    graph = changed.subgraphs[0]
    graph.outputs = [*graph.outputs, graph.operators[operator].outputs[0]]
    return packed(changed)


def with_short_scales(model):
    """The model with its scales cut to 12 bits, so that the product of two is exact in single precision."""
    changed = schema.ModelT.InitFromPackedBuf(model)
    for tensor in changed.subgraphs[0].tensors:
        if tensor.quantization is not None and tensor.quantization.scale is not None:
            fraction, exponent = np.frexp(tensor.quantization.scale)
            tensor.quantization.scale = np.ldexp(np.rint(fraction * 2**12), exponent - 12)
    return packed(changed)


def _to_float(graph, x, name=None):
    y = graph.tensor(x.shape, "float32", name=name)
    graph.operator("DEQUANTIZE", [x], [y])
    return y


def _to_int8(graph, x, name=None):
    y = graph.tensor(x.shape, "int8", SCALE, name)
    graph.operator("QUANTIZE", [x], [y])
    return y


def _is_positive(graph, x):
    return graph.apply("GREATER", [x, graph.constant([0], "float32")], dtype="bool")


def _rescaled_conv(graph, x, name):
    return graph.apply("QUANTIZE", [conv(graph, x, SHAPE[3], name=name)], quantization=SCALE)


def float_sandwich(middle="SIN"):
    """Float at both ends and in the middle, with a skip connection over the middle."""
    graph = CaseGraph(1)
    first = conv(graph, _to_int8(graph, graph.input(SHAPE, "float32"), "quantised"), 8, name="first")
    real = _to_float(graph, first, "real")
    bent = graph.tensor(SHAPE, "float32", name="bent")
    graph.operator(middle, [real], [bent])
    second = conv(graph, _to_int8(graph, bent, "again"), 8, name="second")
    return graph.to_bytes([_to_float(graph, graph.apply("ADD", [second, first], schema.AddOptionsT()), "result")])


def two_lstms():
    """Each keeps state in a stream of its own."""
    graph = CaseGraph(2)
    first = lstm(graph, graph.feed((1, 3, 8)), 8)
    return graph.to_bytes([lstm(graph, _to_int8(graph, graph.apply("SIN", [_to_float(graph, first)])), 6)])


def accumulator(start=None):
    """Adds its input to a resource variable, which CALL_ONCE fills with `start` if that is given."""
    graph = CaseGraph(3)
    if start is not None:
        graph.operator("CALL_ONCE", [], [], schema.CallOnceOptionsT(1))
    x, handle = graph.feed(SHAPE, "int8", Quantization(0.01)), graph.resource("total")
    before = graph.apply("READ_VARIABLE", [handle], like=x, quantization=SCALE)
    after = graph.apply("ADD", [before, x], schema.AddOptionsT())
    graph.operator("ASSIGN_VARIABLE", [handle, after], [])
    main = graph.to_bytes([graph.apply("SUB", [after, x], schema.SubOptionsT())])
    if start is None:
        return main
    init = CaseGraph(4)
    init.operator("ASSIGN_VARIABLE", [init.resource("total"), init.constant(np.full(SHAPE, start), "int8", SCALE)], [])
    return joined(main, init.to_bytes([]))


def choice(then_graph=1):
    """IF its first input is positive, one convolution of the second; or else two."""
    graph, then, otherwise = CaseGraph(5), CaseGraph(6), CaseGraph(7)
    flag, x = _is_positive(graph, graph.input((1,), "float32")), graph.feed(SHAPE, "int8", SCALE)
    y = graph.apply("IF", [flag, x], schema.IfOptionsT(then_graph, 2), like=x)
    once = _rescaled_conv(then, then.feed(SHAPE, "int8", SCALE), "then")
    twice = _rescaled_conv(otherwise, conv(otherwise, otherwise.feed(SHAPE, "int8", SCALE), 16), "else")
    return joined(graph.to_bytes([y]), then.to_bytes([once]), otherwise.to_bytes([twice]))


def loop():
    """WHILE its first input, less one each time, is above zero: a convolution of the second."""
    graph, condition, body = graphs = CaseGraph(8), CaseGraph(9), CaseGraph(10)
    for each in graphs:
        each.input((1,), "float32"), each.feed(SHAPE, "int8", SCALE)
    results = [graph.tensor(x.shape, x.dtype, x.quantization) for x in graph.inputs]
    graph.operator("WHILE", graph.inputs, results, schema.WhileOptionsT(1, 2))
    goes_on = _is_positive(condition, condition.inputs[0])
    count = body.apply("SUB", [body.inputs[0], body.constant([1], "float32")], schema.SubOptionsT())
    carried = [count, _rescaled_conv(body, body.inputs[1], "body")]
    return joined(graph.to_bytes(results), condition.to_bytes([goes_on]), body.to_bytes(carried))


def with_custom_operator(name):
    return with_custom_code(float_sandwich("CUSTOM"), name)


def with_custom_code(data, name):
    model = schema.ModelT.InitFromPackedBuf(data)
    [code] = (code for code in model.operatorCodes if code.builtinCode == schema.BuiltinOperator.CUSTOM)
    code.customCode = name
    return packed(model)
