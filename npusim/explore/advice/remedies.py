"""The usual remedy for an operator that is on the CPU."""

import re

from npudriver.program import CpuNode, Program

_FLOAT_INPUT = "Convert the model with inference_input_type = tf.int8, and quantise the input where you make it."
_FLOAT_OUTPUT = "Convert the model with inference_output_type = tf.int8, and scale only the values that you use."
_FLOAT_CONVERSION = "It is there because its neighbours work on floats. Quantise those or cut them off."
_FLOAT_WORK = (
    "The NPU has no floats. Convert with supported_ops = [TFLITE_BUILTINS_INT8] and a representative data set. "
    "If it has no integer form, replace it or cut it off."
)
_NOT_THE_NPUS = "Replace it with operators that 'vela --supported-ops-report' lists, or cut it off if it comes last."
_PAST_A_LIMIT = "Change the layer to meet the rule that Vela gives. 'vela --supported-ops-report' lists them all."
_UNKNOWN = "Give npusim the source model to learn why. A later Vela may also take it."

_STATE = "State is kept by the CPU. To avoid its copies, make the state an input and an output of the model."
_BRANCHES = "Unroll a loop of fixed length before converting, or make the choice in your own code."
_BY_OPERATOR = {
    "TFLite_Detection_PostProcess": "Cut the model at its boxes and scores, and decode only the likely boxes.",
    "SVDF": "Write it as a FULLY_CONNECTED followed by a DEPTHWISE_CONV_2D over time, which the NPU runs.",
    **dict.fromkeys(("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"), _STATE),
    **dict.fromkeys(("IF", "WHILE"), _BRANCHES),
    **dict.fromkeys(
        ("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"),
        "It usually stands for a dilated convolution. A recent converter makes one operator of that.",
    ),
    "SHAPE": "Give the model fixed shapes, with a batch of 1, so that the converter works them out.",
}
# By a pattern in Vela's reason. The first that matches is taken.
_BY_REASON = {
    r"dynamic (non-batch )?dim|shapeless|constant shape": _BY_OPERATOR["SHAPE"],
    r"\bbatch\b(?!_)": "Convert the model with a batch of 1.",
    r"scale.?factor|scaling": "Resize by 2, 4 or 8 along both axes. Make a larger factor in several steps.",
    r"stride": "Use a stride that the rule allows, such as 1 or 2 along both axes, and pool for any more.",
    r"kernel (height|width|product)|filter": "Split the window into smaller ones, or use MEAN for a global pool.",
    r"depth axis|last axis": "Transpose the tensor, so that the operator works along its last axis.",
    r"matmul": "Quantise this part of the model to int8.",
    r"int32|32-bit": "The NPU takes few operators on 32-bit integers. Keep the tensors int8 or int16, or cut it off.",
    r"quantization parameters": "Quantise the whole model with a representative data set.",
    r"non-constant|must be constant": "Make that operand a constant before converting, or freeze the model's shapes.",
    r"unsupported optype|cpu only": _NOT_THE_NPUS,
}

_QUANTISING_KERNEL = (
    "ExecuTorch's portable kernel is slow. Apply ReplaceQuantNodesPass of its Cortex-M backend, "
    "or give the program integer inputs and outputs with QuantizeInputs and QuantizeOutputs."
)
_FAST_QUANTISING_KERNEL = "Give the program integer inputs and outputs, with QuantizeInputs and QuantizeOutputs."
_UNDELEGATED = (
    "Make sure that the quantiser covers it, or replace it. "
    "The partitioner logs why it leaves a node out, if the logger executorch.backends.arm is at INFO."
)


def remedy_for(node: CpuNode, program: Program, reason: str) -> str:
    """`reason` is Vela's, and is empty if that is not known."""
    if node.foreign:
        return _for_a_kernel(node)
    if node.operator in _BY_OPERATOR:
        return _BY_OPERATOR[node.operator]
    if node.is_custom:
        return _NOT_THE_NPUS
    if any(program.tensors[index].dtype.kind == "f" for index in (*node.inputs, *node.outputs)):
        return _for_floats(node, program)
    found = (remedy for pattern, remedy in _BY_REASON.items() if re.search(pattern, reason, re.IGNORECASE))
    if not reason and program.compiler is None:
        return _UNKNOWN
    return next(found, _PAST_A_LIMIT if reason else _NOT_THE_NPUS)


def _for_floats(node: CpuNode, program: Program) -> str:
    main = program.graphs[0]
    if node.operator not in ("QUANTIZE", "DEQUANTIZE", "CAST"):
        return _FLOAT_WORK
    if set(node.inputs) & set(main.inputs) and node.operator != "DEQUANTIZE":
        return _FLOAT_INPUT
    if set(node.outputs) & set(main.outputs) and node.operator == "DEQUANTIZE":
        return _FLOAT_OUTPUT
    return _FLOAT_CONVERSION


def _for_a_kernel(node: CpuNode) -> str:
    if "quantize_per_tensor" not in node.short_operator:
        return _UNDELEGATED
    return _FAST_QUANTISING_KERNEL if node.operator.startswith("cortex_m") else _QUANTISING_KERNEL
