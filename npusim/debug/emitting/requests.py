"""What each of TFLite Micro's kernels takes from the arena as it prepares, which depends on its operands."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from flatbuffers import flexbuffers

from npusim.cpu.cost.operator import Operator
from npusim.debug.emitting import cmsis
from npusim.debug.emitting.cmsis import Build
from npusim.debug.emitting.model import Node

_WORD = 4  # an int, a float or a pointer
_NPU_ADDRESS_BYTES = 8
EVAL_TENSOR_BYTES = 12
_MATMUL_SCALING_BYTES = 28
_SOFTMAX_TABLE_BYTES = 513 * 2
# Most kernels take the room for their data at the start. These do so only as they prepare.
_LATE_DATA_BYTES = {"ADD_N": 40, "CUMSUM": 36, "EMBEDDING_LOOKUP": 8, "LOG_SOFTMAX": 28}
_BOX_CORNERS = 4
_LSTM_CELL_STATE, _LSTM_GATES = 19, 4  # the first is a position among the inputs


class Requests(NamedTuple):
    """The sizes of buffers, in the order in which they are asked for."""

    kept: Sequence[int] = ()  # for good, at the tail
    scratch: Sequence[int] = ()  # only while the operator runs, among the tensors


def requests_of(node: Node, build: Build) -> Requests:
    return _LAWS[node.name](node, build) if node.name in _LAWS else Requests()


def _npu(node: Node, build: Build) -> Requests:
    operands = len(node.inputs) + len(node.outputs)
    return Requests(scratch=[operands * _NPU_ADDRESS_BYTES, operands * _WORD])


def _scaling(channels: int) -> list[int]:
    """A multiplier and a shift for each channel."""
    return [channels * _WORD] * 2


def _if_any(size: int) -> list[int]:
    return [size] if size else []


def _unpacked_weights(node: Node) -> list[int]:
    weights = node.operator.inputs[1]
    return [weights.size] if weights.type == "int4" else []


def _convolution(node: Node, build: Build) -> Requests:
    return _filtering(node, build, cmsis.convolution)


def _depthwise(node: Node, build: Build) -> Requests:
    return _filtering(node, build, cmsis.depthwise if _is_int8(node) else None)


def _filtering(node: Node, build: Build, cmsis_scratch: Callable[[Operator, Build], int] | None) -> Requests:
    scaling = _scaling(node.operator.output.depth)
    if build is Build.REFERENCE:
        return Requests(scaling, _unpacked_weights(node))
    if node.operator.input.type == "float32":
        return Requests()
    return Requests(scaling, _if_any(cmsis_scratch(node.operator, build)) if cmsis_scratch else [])


def _transposed(node: Node, build: Build) -> Requests:
    output = node.operator.output
    scaling = _scaling(output.depth)
    if output.type == "float32":
        return Requests(scaling)
    if output.type == "int16":
        narrow_biases = [bias for bias in node.operator.inputs[3:] if bias.type == "int16"]
        return Requests(scaling, [operand.size * 2 * _WORD for operand in (output, *narrow_biases)])
    if build is Build.REFERENCE:
        return Requests(scaling, [output.size * _WORD])
    return Requests(scaling, cmsis.transposed(node.operator, build))


def _fully_connected(node: Node, build: Build) -> Requests:
    output, weights = node.operator.output, node.inputs[1]
    scaling = _scaling(weights.scales) if weights.scales > 1 else []
    if build is Build.REFERENCE:
        return Requests(scaling, _unpacked_weights(node))
    if not _is_int8(node) or weights.operand.type == "int4":
        return Requests(scaling)
    if len(output.shape) > 2 and weights.operand.depth % _WORD == 0:  # it runs as a convolution
        spread_scaling = [] if scaling else [sum(_scaling(output.depth))]
        return Requests(scaling, [*spread_scaling, *_if_any(cmsis.pointwise(weights.operand.depth, build))])
    sums = [output.depth * _WORD] if build is Build.HELIUM else []
    if all(tensor.operand.is_constant for tensor in node.inputs[1:]):
        return Requests([*scaling, *sums])
    return Requests(scaling, sums)


def _batch_matmul(node: Node, build: Build) -> Requests:
    """It keeps a transposed copy of each operand that lies the wrong way round."""
    (left, right), options = node.operator.inputs, node.operator.options
    kept = [] if left.type == "float32" else [_MATMUL_SCALING_BYTES]
    for operand, is_copied in ((left, options and options.adjX), (right, not (options and options.adjY))):
        if is_copied:
            kept += [EVAL_TENSOR_BYTES, _shape_bytes(operand.shape), operand.nbytes]
    has_sums = build is Build.HELIUM and _is_int8(node)
    output = node.operator.output
    return Requests([*kept, _shape_bytes(output.shape)], [output.depth * _WORD] if has_sums else [])


def _average_pool(node: Node, build: Build) -> Requests:
    has_sums = build is Build.DSP and node.operator.input.type != "float32"
    return Requests(scratch=[node.operator.input.depth * _WORD] if has_sums else [])


def _softmax(node: Node, build: Build) -> Requests:
    return Requests([_SOFTMAX_TABLE_BYTES] * 2 if node.operator.input.type == "int16" else [])


def _reduction(node: Node, build: Build) -> Requests:
    data, axes = node.operator.inputs
    has_sums = node.name in ("MEAN", "SUM") and data.type in ("int8", "int16")
    sums = [node.operator.output.size * _WORD] if has_sums else []
    return Requests(scratch=[*sums, len(data.shape) * _WORD, axes.size * _WORD])


def _lstm(node: Node, build: Build) -> Requests:
    data, cell = node.operator.input, node.operator.inputs[_LSTM_CELL_STATE]
    if build is Build.REFERENCE or data.type == "float32":
        return Requests(scratch=[cell.nbytes] * _LSTM_GATES)
    units = node.operator.output.depth
    sums = [units * _WORD * data.item_bytes] * (2 * _LSTM_GATES)  # of the weights on the input and on the state
    return Requests(sums, [cell.nbytes] * (_LSTM_GATES - 1))


def _svdf(node: Node, build: Build) -> Requests:
    batches, filters = node.operator.input.shape[0], node.operator.inputs[1].shape[0]
    features = batches * filters * _WORD
    if not _is_int8(node):
        return Requests(scratch=[features])
    sums = [filters * _WORD] if build is Build.HELIUM else []
    return Requests(sums, [features, node.operator.output.size * _WORD])


def _detection(node: Node, build: Build) -> Requests:
    options = flexbuffers.Loads(node.custom_options)
    detections, classes = int(options.get("max_detections", 0)), int(options.get("num_classes", 0))
    boxes, scores = node.operator.inputs[0].shape[1], node.operator.inputs[1].depth
    words_a_box = [_BOX_CORNERS, scores, 1, 1, detections, detections, 1, detections]
    words_a_box += [max(classes, detections), min(boxes, detections)]
    return Requests(scratch=[boxes, *(boxes * words * _WORD for words in words_a_box)])


def _add_n(node: Node, build: Build) -> Requests:
    return Requests(_late_data(node, build).kept, [len(node.inputs) * _WORD])


def _late_data(node: Node, build: Build) -> Requests:
    return Requests([_LATE_DATA_BYTES[node.name]] if _is_int8(node) else [])


def _embedding(node: Node, build: Build) -> Requests:
    return Requests([_shape_bytes(node.operator.output.shape), _LATE_DATA_BYTES[node.name]])


def _mirror_pad(node: Node, build: Build) -> Requests:
    return Requests(scratch=[len(node.operator.input.shape) * _WORD] * 2)


def _own_shape(node: Node, build: Build) -> Requests:
    """The kernel works out its output's shape, and so needs a copy that it can write to."""
    return Requests([_shape_bytes(node.operator.output.shape)])


def _shape_bytes(shape: Sequence[int]) -> int:
    return (1 + len(shape)) * _WORD


def _is_int8(node: Node) -> bool:
    return node.operator.input.type == "int8"


_RESHAPING = ("DEPTH_TO_SPACE", "GATHER", "GATHER_ND", "L2_POOL_2D", "SPACE_TO_DEPTH")
_LAWS: dict[str, Callable[[Node, Build], Requests]] = {
    "ethos-u": _npu,
    "ADD_N": _add_n,
    "AVERAGE_POOL_2D": _average_pool,
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": _convolution,
    "CUMSUM": _late_data,
    "DEPTHWISE_CONV_2D": _depthwise,
    "EMBEDDING_LOOKUP": _embedding,
    "FULLY_CONNECTED": _fully_connected,
    "LOG_SOFTMAX": _late_data,
    "MIRROR_PAD": _mirror_pad,
    "SOFTMAX": _softmax,
    "SVDF": _svdf,
    "TFLite_Detection_PostProcess": _detection,
    "TRANSPOSE_CONV": _transposed,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_ALL", "REDUCE_MAX", "REDUCE_MIN"), _reduction),
    **dict.fromkeys(_RESHAPING, _own_shape),
}
