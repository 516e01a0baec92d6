"""LiteRT works out every shape afresh, and refuses operands that do not match, so it judges the changed models."""

import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from npudriver.formats.tflite import TfliteModel
from npusim import Simulator
from npusim.compiler.editing.channel_groups import channel_groups
from npusim.compiler.editing.draft import Draft
from npusim.compiler.editing.reshaping import CannotFollowError
from npusim.compiler.editing.shapes import with_channels, with_input_shape
from npusim.demo.layers import add, conv, depthwise, fully_connected, pool
from tests.models import CASES, whole
from tests.models.case import CaseGraph
from tests.models.detector import with_detection_operator
from tests.models.pooling import resize
from tests.models.shape import concatenate, cut, reshape

MUST_FOLLOW = {
    *("ADD", "ARG_MAX", "AVERAGE_POOL_2D", "BATCH_MATMUL", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D"),
    *("FULLY_CONNECTED", "MEAN", "PAD", "RESHAPE", "RESIZE_BILINEAR", "SPLIT", "SPLIT_V", "STRIDED_SLICE"),
    *("TILE", "TRANSPOSE", "TRANSPOSE_CONV", "UNPACK"),
}


def shapes_by_litert(model):
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    return {entry["index"]: tuple(entry["shape"]) for entry in interpreter.get_tensor_details()}


def assert_sound(draft):
    model = draft.to_bytes()
    written = TfliteModel(model).tensors[: len(TfliteModel(model).model.subgraphs[0].tensors)]
    inferred = shapes_by_litert(model)
    assert [tensor.shape for tensor in written] == [inferred[index] for index in range(len(written))]
    assert all(len(tensor.data) == tensor.nbytes for tensor in written if tensor.data)


def changes_to(source):
    """Each axis of the first input in turn, a little shorter and twice as long, and each group of channels."""
    tensor = Draft(source).inputs[0]
    shape = source.tensors[tensor].shape
    for axis, size in enumerate(shape):
        for other in (size - 2, 2 * size) if size > 3 else ():
            yield with_input_shape, tensor, (*shape[:axis], other, *shape[axis + 1 :])
    for group in channel_groups(source):
        yield with_channels, dict.fromkeys(group.makers, group.channels + 6)


def assert_changes_are_sound(model):
    """Returns the types of operator that followed a change."""
    source, followed = TfliteModel(model), set()
    for change, *arguments in changes_to(source):
        try:
            draft = change(source, *arguments)
        except CannotFollowError:
            continue
        assert_sound(draft)
        changed = (
            op for op in draft.operators if any(draft.shape_of(t) != source.tensors[t].shape for t in op.outputs)
        )
        followed.update(operator.kind for operator in changed)
    return followed


@pytest.mark.slow
def test_a_model_of_any_operator_follows_a_change_soundly_or_says_that_it_cannot():
    followed = set()
    for case in CASES:
        model = case.build()
        try:
            shapes_by_litert(model)
        except (RuntimeError, ValueError):  # it has no kernel for that type
            continue
        if sum(tensor.nbytes for tensor in TfliteModel(model).tensors) < 200_000:
            followed |= assert_changes_are_sound(model)
    assert followed >= MUST_FOLLOW


@pytest.mark.parametrize("name", ["ssd_slim_int8", "mlperf_ic_resnet8"])
def test_real_models_follow_soundly(data, name):
    assert "CONV_2D" in assert_changes_are_sound((data / f"corpus/models/{name}.tflite").read_bytes())


def network(side, channels):
    """With a residual sum, a way down and up again, a pool over the whole plane and a flattened plane."""
    graph = CaseGraph(1)
    stem = conv(graph, graph.feed((1, side, side, 3)), channels, stride=2, name="stem")
    block = add(graph, stem, conv(graph, depthwise(graph, stem), channels, 1, name="project"))
    coarse = conv(graph, block, 16, stride=2, name="coarse")
    fine = graph.apply(
        "QUANTIZE", [resize(graph, coarse, "nearest", block.shape[1:3])], quantization=block.quantization
    )
    joined = conv(graph, concatenate(graph, [block, fine], 3), 8, 1, name="joined")
    flat = reshape(graph, joined, (1, side * side * 2))
    mean = pool(graph, coarse, "AVERAGE", coarse.shape[1])
    return graph.to_bytes([fully_connected(graph, flat, 10, name="classes"), conv(graph, mean, 4, 1, name="box")])


def test_channels_that_meet_change_together_and_those_of_an_output_do_not():
    source = TfliteModel(network(32, 20))
    groups = {tuple(source.labels[0][n].name for n in group.makers): group.channels for group in channel_groups(source)}
    assert groups == {("stem", "project"): 20, ("coarse",): 16, ("joined",): 8}


@pytest.mark.parametrize(("side", "channels"), [(24, 20), (32, 16), (32, 24)])
def test_a_changed_model_takes_as_long_as_one_that_was_built_so(side, channels):
    source = TfliteModel(network(32, 20))
    if side == 32:
        draft = with_channels(source, dict.fromkeys(next(channel_groups(source)).makers, channels))
    else:
        draft = with_input_shape(source, 0, (1, side, side, 3))
    changed, built = (Simulator(model).estimate() for model in (draft.to_bytes(), network(side, channels)))
    assert changed.macs == built.macs != Simulator(network(32, 20)).estimate().macs
    assert changed.cycles == pytest.approx(built.cycles, rel=0.01)  # other random weights compress a little differently


def test_a_slice_follows_along_the_axes_that_it_takes_whole():
    graph = CaseGraph(1)
    source = TfliteModel(graph.to_bytes([cut(graph, graph.feed((1, 8, 8, 6)), (0, 0, 0, 2), (1, 8, 8, 3))]))
    assert_sound(draft := with_input_shape(source, 0, (1, 5, 6, 6)))
    assert draft.shape_of(draft.outputs[0]) == (1, 5, 6, 3)
    with pytest.raises(CannotFollowError, match="it takes fixed parts of an axis that would change"):
        with_input_shape(source, 0, (1, 8, 8, 8))


def test_a_detectors_anchors_follow_its_grid():
    draft = with_input_shape(TfliteModel(with_detection_operator()), 0, (1, 8, 8, 8))
    assert [draft.shape_of(tensor) for tensor in draft.operators[-1].inputs] == [(1, 64, 4), (1, 64, 3), (64, 4)]


def test_an_operator_with_no_rule_is_named():
    with pytest.raises(CannotFollowError, match="the Mine 'bent' cannot follow: npusim has no rule for its shapes"):
        with_input_shape(TfliteModel(whole.with_custom_operator("Mine")), 0, (1, 3, 3, 8))
