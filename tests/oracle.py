"""Reference results: TFLite Micro ("tflm"), or LiteRT's reference kernels ("litert") for what it lacks."""

import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

ARENA_BYTES = 32 << 20


def reference(model, inputs, oracle="tflm"):
    """The outputs of one inference from the model's initial state."""
    return reference_sequence(model, [inputs], oracle)[0]


def reference_sequence(model, calls, oracle="tflm"):
    """The outputs for each list of inputs in `calls`, with state carried from one to the next."""
    infer = {"tflm": _load_tflm, "litert": _load_litert}[oracle](model)
    return [infer(inputs) for inputs in calls]


def assert_equal(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def _load_tflm(model):
    # Imported late: its wheels exist for Linux x86-64 only.
    from tflite_micro.python.tflite_micro import runtime

    interpreter = runtime.Interpreter.from_bytes(model, arena_size=ARENA_BYTES)
    output_count = schema.Model.GetRootAs(model).Subgraphs(0).OutputsLength()

    def infer(inputs):
        for index, values in enumerate(inputs):
            interpreter.set_input(values, index)
        interpreter.invoke()
        return [np.array(interpreter.get_output(index)) for index in range(output_count)]

    return infer


def _load_litert(model):
    interpreter = litert.Interpreter(
        model_content=model, experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()

    def infer(inputs):
        for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], values)
        interpreter.invoke()
        return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]

    return infer
