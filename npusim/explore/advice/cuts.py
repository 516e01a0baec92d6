"""Where to cut a model, so that what comes before its first layer or after its last is left to the user's own code."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from npudriver.program import CpuNode
from npusim.compiler.editing.cutting import keep_between, result_names, spelling_of
from npusim.compiler.editing.draft import Draft, Operator
from npusim.config import OPTIONS
from npusim.explore.advice.subject import Subject
from npusim.explore.advice.trials import LEAST_SAVING, NotTried, Trial
from npusim.support.text import counted
from npusim.views.layer_times import layer_times

# Operators that hold what the model has learnt or remembers. To cut one off would make another model of it.
_ESSENTIAL = {
    *("CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL", "SVDF"),
    *("UNIDIRECTIONAL_SEQUENCE_LSTM", "LSTM", "RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "EMBEDDING_LOOKUP"),
    *("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE", "IF", "WHILE"),
}
_CONVERSIONS = {"QUANTIZE", "CAST"}
_CONVERTING_KERNELS = re.compile("quantize_per_|dim_order|view_copy")  # of ExecuTorch
_CUTTING = "Cutting the model"
_MOST_KINDS = 4  # that are named
_YOUR_CODE = "Your own code must then do that work, and its time is not counted."


def cut_trials(subject: Subject) -> Iterator[Trial | NotTried]:
    if subject.config.cut:
        yield NotTried("Other cuts", "the model is cut already; leave out --cut to see them")
    elif not subject.why_not_edited:
        yield from _tail_cuts(subject)
    else:
        yield _stream_alone(subject) or NotTried(_CUTTING, subject.why_not_edited)


def _stream_alone(subject: Subject) -> Trial | None:
    """The only cut that a compiled file allows. It must lose nothing that the model has learnt.

    It only shows what the CPU costs. The operators' remedies say how to be rid of that.
    """
    on_cpu = [node for node in subject.program.graphs[0].nodes if isinstance(node, CpuNode)]
    has_cpu_time = subject.result.untimed or subject.result.cpu_seconds
    if not has_cpu_time or len(list(subject.program.npu_nodes)) != 1 or any(map(_may_be_essential, on_cpu)):
        return None
    change = "Leave out all that the CPU does, and hand the NPU its integers yourself"
    return Trial(change, "cut", "model", ("--delegate", "0"), {"delegate": 0}, price=_YOUR_CODE, standing="probe")


def _may_be_essential(node: CpuNode) -> bool:
    return not _CONVERTING_KERNELS.search(node.operator) if node.foreign else node.operator in _ESSENTIAL


def _tail_cuts(subject: Subject) -> Iterator[Trial | NotTried]:
    draft = Draft(subject.source)
    tail = _after_the_last_layer(draft)
    times = [each for each in layer_times(subject.result) if each.layer.source_index in tail]
    costly = [each for each in times if each.share is None or each.share >= LEAST_SAVING]
    on_cpu = [each for each in times if not each.layer.timed]
    if not costly and sum(each.share or 0 for each in on_cpu) < LEAST_SAVING:
        yield NotTried(_CUTTING, f"no work after its last layer with weights takes {LEAST_SAVING:.0%} of the time")
        return
    costliest = sorted(costly, key=lambda each: -(1 if each.share is None else each.share))[:1]
    choices = ({each.layer.source_index for each in some} for some in (costliest, on_cpu, [*on_cpu, *costly]))
    cuts = {tuple(_edge(draft, lost)): lost for first in choices if (lost := _with_all_after(draft, first))}
    yield from (_cut(draft, tensors, lost) for tensors, lost in cuts.items() if tensors)


def _after_the_last_layer(draft: Draft) -> set[int]:
    """The operators on which no essential one depends. There are none in a model that has no essential one."""
    needed: set[int] = set()
    tail = set()
    for operator in reversed(draft.operators):
        if operator.kind in _ESSENTIAL or needed.intersection(operator.outputs):
            needed.update(operator.inputs)
        else:
            tail.add(operator.number)
    return tail if needed else set()


def _with_all_after(draft: Draft, first: Collection[int | None]) -> list[Operator]:
    lost: list[Operator] = []
    results: set[int] = set()
    for operator in draft.operators:
        if operator.number in first or results.intersection(operator.inputs):
            lost.append(operator)
            results.update(operator.outputs)
    return lost


def _edge(draft: Draft, lost: Sequence[Operator]) -> list[int]:
    """What the rest of the model must give in their place, in the order of the outputs that it stands for."""
    sources: dict[int, tuple[int, ...]] = {}  # of each tensor that is lost
    for operator in lost:
        read = (source for tensor in operator.inputs for source in sources.get(tensor, [tensor]))
        sources |= dict.fromkeys(operator.outputs, tuple(dict.fromkeys(read)))
    wanted = (source for tensor in draft.outputs for source in sources.get(tensor, [tensor]))
    made = result_names(draft)
    return [tensor for tensor in dict.fromkeys(wanted) if tensor in made]


def _cut(draft: Draft, tensors: Sequence[int], lost: Sequence[Operator]) -> Trial:
    known = result_names(draft)
    names = [spelling_of(tensor, known) for tensor in tensors]
    price = _YOUR_CODE
    if [operator.kind for operator in lost] == ["SOFTMAX"]:
        price = "The classes keep their order. If you need probabilities, your own code must compute them."
    change = f"Cut off the model's last {_operators_text(lost)}"
    return Trial(change, "cut", "model", tuple(OPTIONS["cut"].flag.words(names)), {"cut": names}, price=price)


def _operators_text(operators: Sequence[Operator]) -> str:
    if len(operators) == 1:
        return f"operator, {operators[0].kind}"
    kinds = Counter(operator.kind for operator in operators)
    named = [f"{count} {kind}" for kind, count in kinds.most_common(_MOST_KINDS)]
    return f"{counted(len(operators), 'operator')} ({', '.join(named)}{' and others' * (len(kinds) > _MOST_KINDS)})"


def integer_input_trials(subject: Subject) -> Iterator[Trial]:
    """Starts the model after the conversions with which the CPU prepares its inputs."""
    if subject.why_not_edited:
        return
    draft = Draft(subject.source)
    on_cpu = {node.source_index for node in subject.program.graphs[0].nodes if isinstance(node, CpuNode)}
    starts = [_after_conversions(draft, tensor, on_cpu) for tensor in draft.inputs]
    types = {subject.source.tensors[tensor].dtype for tensor in starts if tensor not in draft.inputs}
    if types and all(dtype.kind in "iu" for dtype in types):
        keep_between(draft, starts, draft.outputs)
        price = "Your own code must then supply quantised values, and its time is not counted."
        change = f"Convert the model with {' and '.join(sorted(map(str, types)))} input"
        yield Trial(change, "integer_input", "model", draft=draft, price=price)


def _after_conversions(draft: Draft, tensor: int, on_cpu: Collection[int | None]) -> int:
    while True:
        readers = [operator for operator in draft.operators if tensor in operator.inputs]
        is_converted = len(readers) == 1 and readers[0].kind in _CONVERSIONS and readers[0].number in on_cpu
        if not is_converted or {tensor, *readers[0].outputs}.intersection(draft.outputs):
            return tensor
        tensor = readers[0].outputs[0]
