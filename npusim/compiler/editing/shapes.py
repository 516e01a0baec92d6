"""Gives a model a smaller input or other channel counts, and carries the change through its operators."""

from collections.abc import Callable, Mapping

from npudriver.formats.tflite import TfliteModel
from npusim.compiler.editing import layer_rules, move_rules
from npusim.compiler.editing.draft import Draft
from npusim.compiler.editing.reshaping import CannotFollowError, Reshaping, Shape

Rule = Callable[[Reshaping], list[Shape]]

_KINDS_BY_RULE: dict[Rule, str] = {
    layer_rules.unchanged: "ABS CAST CEIL COS DEQUANTIZE ELU EXP FLOOR GELU HARD_SWISH L2_NORMALIZATION LEAKY_RELU LOG "
    "LOG_SOFTMAX LOGICAL_NOT LOGISTIC NEG QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 REVERSE_V2 ROUND RSQRT SIN "
    "SOFTMAX SQRT SQUARE TANH",
    layer_rules.broadcast: "ADD DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND "
    "LOGICAL_OR MAXIMUM MINIMUM MUL NOT_EQUAL POW PRELU SQUARED_DIFFERENCE SUB",
    layer_rules.convolution: "CONV_2D",
    layer_rules.depthwise: "DEPTHWISE_CONV_2D",
    layer_rules.pool: "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
    layer_rules.transpose_convolution: "TRANSPOSE_CONV",
    layer_rules.dense: "FULLY_CONNECTED",
    layer_rules.matrix_product: "BATCH_MATMUL",
    layer_rules.reduction: "ARG_MAX ARG_MIN MEAN REDUCE_MAX REDUCE_MIN SUM",
    layer_rules.resize: "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    layer_rules.detections: "TFLite_Detection_PostProcess",
    move_rules.pad: "MIRROR_PAD PAD PADV2",
    move_rules.in_proportion: "DEPTH_TO_SPACE SPACE_TO_DEPTH TILE",
    move_rules.transpose: "TRANSPOSE",
    move_rules.concatenation: "CONCATENATION",
    move_rules.pack: "PACK",
    move_rules.unpack: "UNPACK",
    move_rules.split: "SPLIT",
    move_rules.parts: "SPLIT_V",
    move_rules.slice_of: "SLICE STRIDED_SLICE",
    move_rules.gather_nd: "GATHER_ND",
    move_rules.reshape: "EXPAND_DIMS RESHAPE SQUEEZE",
}
RULES = {kind: rule for rule, kinds in _KINDS_BY_RULE.items() for kind in kinds.split()}


def with_input_shape(source: TfliteModel, tensor: int, shape: Shape) -> Draft:
    """Any other input of the same shape changes too. So may the outputs, as a detector's grid does."""
    work = Reshaping(source, {})
    for each in work.draft.inputs:
        if source.tensors[each].shape == source.tensors[tensor].shape:
            work.set_shape(each, shape)
    return _followed(work)


def with_channels(source: TfliteModel, channels: Mapping[int, int]) -> Draft:
    """`channels` are by the numbers of layers with weights."""
    return _followed(Reshaping(source, channels))


def _followed(work: Reshaping) -> Draft:
    for place, operator in enumerate(work.draft.operators):
        # A resize from one pixel has a new size to reach, though its input stays the same.
        if work.is_affected(operator) or RULES.get(operator.kind) is layer_rules.resize:
            work.operator = operator
            try:
                _follow(work)
            except CannotFollowError as error:
                raise CannotFollowError(f"the {operator.kind} '{operator.name}' cannot follow: {error}") from None
            work.draft.operators[place] = work.operator
    return work.draft


def _follow(work: Reshaping) -> None:
    if work.operator.kind not in RULES:
        raise CannotFollowError("npusim has no rule for its shapes")
    try:
        results = list(zip(work.operator.outputs, RULES[work.operator.kind](work), strict=True))
    except (ArithmeticError, AttributeError, IndexError, ValueError):  # such as a rank or an option that is missing
        raise CannotFollowError("its operands are not of the usual form") from None
    for tensor, shape in results:
        work.set_shape(tensor, shape)
