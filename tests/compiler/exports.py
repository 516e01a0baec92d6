"""Writes what ExecuTorch's exporter leaves behind: a program, its delegates' TOSA, and an ETRecord."""

import io
import json
import zipfile

import numpy as np

from tests.driver.executorch.programs import Method, blocks, program
from tests.driver.samples import RAW, compiled
from tests.tosa_graph import TosaGraph

SHAPE = (1, 6, 7, 8)
U55, U85 = "ethos-u55-128", "ethos-u85-256"
SCALE = 1 / 64
ZERO_POINTS = (0, -5, 9)  # of a block's input, and of its two convolutions' results
_MODES = {U55: "Shared_Sram", U85: "Dedicated_Sram_384KB"}
_INT32, _PROPAGATE = np.uint32(5), np.uint32(1)


def event(module, result=""):
    stack = {"root": ["", "Net"], "own": [module, "Layer"]}
    return {"tosa_info": {"node_name": result}, "torch_info": {"nn_module_stack": stack}}


class LocatedGraph(TosaGraph):
    """Each operator belongs to the module that `module` names when it is added."""

    def __init__(self, has_locations):
        super().__init__()
        self.module, self.events, self._has_locations = "", [], has_locations

    def statement(self, operator, inputs, outputs, *attributes):
        super().statement(operator, inputs, outputs, *attributes)
        if inputs:
            self.events.append(event(self.module, outputs[0]))
            if self._has_locations:
                self._operators[-1][5] = {0: json.dumps(self.events[-1])}

    def convolution(self, x, name, rng, zero_points):
        weights = self.constant(rng.integers(-127, 128, (8, 3, 3, 8)), "int8")
        operands = [x, weights, self.constant(rng.integers(-999, 999, 8), "int32")]
        operands += [self.constant(zero_points[:1], "int8"), self.constant([0], "int8")]
        window = (np.int32([1, 1, 1, 1]), np.int32([1, 1]), np.int32([1, 1]), np.uint8(False), _INT32)
        sums = self.operator("CONV2D", operands, name, SHAPE, "int32", *window)
        multipliers = rng.integers(1 << 30, 1 << 31, 8)
        return self.rescale(sums, f"{name}_rescaled", "int8", multipliers, [41] * 8, (0, zero_points[1]))

    def pool(self, x, name):
        window = (np.int32([3, 3]), np.int32([1, 1]), np.int32([1, 1, 1, 1]), _PROPAGATE)
        return self.operator("MAX_POOL2D", [x], name, SHAPE, "int8", *window)


def block_graph(module, seed, has_locations=True):
    """Two convolutions and a pool. Its tensors have the same names whatever the module, as in a real export."""
    graph, rng = LocatedGraph(has_locations), np.random.default_rng(seed)
    x = graph.input("x", SHAPE, "int8")
    for number in (1, 2):
        graph.module = f"{module}.conv{number}"
        x = graph.convolution(x, f"conv2d_{number}", rng, ZERO_POINTS[number - 1 :])
    graph.module = f"{module}.pool"
    graph.pool(x, "max_pool")
    return graph


def block(module, seed, has_locations=True):
    return block_graph(module, seed, has_locations).model("max_pool")


def pool_alone(module):
    graph = LocatedGraph(has_locations=True)
    graph.module = module
    return graph.model(graph.pool(graph.input("x", SHAPE, "int8"), "max_pool"))


def pte(*models, npu=U55, flags="", scale=SCALE, **specs):
    """It quantises its input, runs each TOSA model with a copying kernel behind it, and dequantises."""
    method = Method()
    method.inputs = [method.tensor(SHAPE)]
    conversion = (scale, 0, -128, 127, 1)
    x = method.out("quantized_decomposed::quantize_per_tensor.out", method.inputs[0], *conversion, _stored(method))
    recorded = f"--accelerator-config={npu} --output-format=raw --memory-mode={_MODES[npu]} {flags}"
    for model in models:
        raw = np.load(io.BytesIO(compiled(model, *RAW, npu=npu, suffix=".tosa").output))
        method.delegate(blocks(raw), x, y := _stored(method), compile_flags=recorded, **specs)
        x = method.out("aten::permute_copy.out", y, [0, 1, 2, 3], _stored(method))
    dequantize = "quantized_decomposed::dequantize_per_tensor.out"
    method.outputs = [method.out(dequantize, x, *conversion, None, method.tensor(SHAPE))]
    return program(method)


def _stored(method):
    return method.tensor(SHAPE, "int8")


def write_export(folder, npu=U55):
    """A program of the modules 'first' and 'second', whose files are numbered from the last, as the exporter's are."""
    models = [block("first", 1), block("second", 2)]
    (folder / "dump").mkdir(parents=True)
    for name, model in (("output_tag0", models[1]), ("output_tag1", models[0]), ("out", models[1])):
        (folder / "dump" / f"{name}.tosa").write_bytes(model)
    (folder / "model.pte").write_bytes(pte(*models, npu=npu, debug_artifact_path="dump"))
    return folder / "model.pte"


class _EdgeGraph:
    def __init__(self):
        self.nodes, self.shapes = [], {"x": SHAPE, "weights": (8, 8, 3, 3)}

    def add(self, operator, module, inputs, **numbers):
        """Returns the name of its result. Its debug handle is its position."""
        result = f"node{len(self.nodes)}"
        self.shapes[result] = SHAPE
        arguments = [{"name": "", "arg": {"as_tensor": {"name": name}}} for name in inputs]
        arguments += [{"name": name, "arg": {f"as_{type(n).__name__}": n}} for name, n in numbers.items()]
        stack = f"L__self__,,Net;L__self__{module},{module},Layer"
        self.nodes.append(
            {
                "target": f"executorch.exir.dialects.edge.ops.aten.{operator}.default",
                "inputs": arguments,
                "outputs": [{"as_tensor": {"name": result}}],
                "metadata": {"debug_handle": str(len(self.nodes)), "nn_module_stack": stack},
            }
        )
        return result

    def converted(self, x, zero_point):
        for operator in ("quantize_per_tensor", "dequantize_per_tensor"):
            x = self.add(operator, "", [x], scale=SCALE, zero_point=zero_point)
        return x


def etrecord(*modules, zero_points=ZERO_POINTS, in_parallel=False):
    """Of the program that `pte` makes of a block for each module. The kernel behind a block is its '.copy'."""
    graph, handles, delegates, x = _EdgeGraph(), {0: 0}, {}, "x"
    graph.converted(x, 0)
    for module in modules:
        position, first = len(handles), len(graph.nodes)
        start = x = graph.converted(x, zero_points[0])
        for number in (1, 2):
            x = graph.add("convolution", f"{module}.conv{number}", [start if in_parallel else x, "weights"])
            x = graph.converted(x, zero_points[number])
        x = graph.converted(graph.add("max_pool2d", f"{module}.pool", [x]), zero_points[2])
        handles |= {position: list(range(first, len(graph.nodes))), position + 1: len(graph.nodes)}
        delegates[position] = {"name": "EthosUBackend", "delegate_map": None}
        x = graph.add("permute_copy", f"{module}.copy", [x])
    tensors = {name: {"sizes": [{"as_int": size} for size in shape]} for name, shape in graph.shapes.items()}
    edge = {"graph_module": {"graph": {"nodes": graph.nodes, "tensor_values": tensors}}}
    return zipped(
        {
            "ETRECORD_V0": "",
            "debug_handle_map": json.dumps({"forward": handles}),
            "delegate_map": json.dumps({"forward": delegates}),
            "edge_dialect_exported_program/forward": json.dumps(edge),
            "edge_dialect_exported_program/forward_state_dict": "a pickle, which is never opened",
        }
    )


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def with_a_cond():
    """Three pools in a row. The second is in either branch of a COND_IF on the first one's result."""

    def branch(name):
        graph = LocatedGraph(has_locations=False)
        return graph.block(name, graph.pool(graph.input(f"{name}_x", SHAPE, "int8"), f"{name}_pool"))

    graph = LocatedGraph(has_locations=True)
    graph.module = "before"
    pooled = graph.pool(graph.input("x", SHAPE, "int8"), "pooled")
    graph.module = "choice"
    one = (1, 1, 1, 1)
    first = graph.operator("SLICE", [pooled, graph.shape(0, 0, 0, 0), graph.shape(*one)], "first", one, "int8")
    wide = graph.operator("CAST", [first], "wide", one, "int32")
    flag = graph.operator("GREATER", [wide, graph.constant(np.zeros(one), "int32")], "flag", one, "bool")
    chosen = graph.operator("COND_IF", [flag, pooled], "chosen", SHAPE, "int8", "yes", "no")
    graph.module = "after"
    return graph.model(graph.pool(chosen, "last"), other_blocks=[branch("yes"), branch("no")])
