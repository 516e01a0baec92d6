"""Cuts a model, so that tensors in its middle become its outputs or its inputs."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from npudriver.errors import ChoiceError, Error
from npudriver.formats.tflite import TfliteModel
from npusim.compiler.editing.draft import Draft, Operator
from npusim.support.text import counted, shorten

_MOST_LISTED, _NAME_WIDTH = 8, 56
_PATH_SEPARATOR = ";"  # the converter joins the names of fused operators with it


class Cut(NamedTuple):
    model: bytes
    notes: tuple[str, ...]


def cut_at(source: TfliteModel, names: Sequence[str]) -> Cut:
    """The named tensors become the only outputs, in that order."""
    draft = Draft(source)
    known, inputs, operators = result_names(draft), draft.inputs, len(draft.operators)
    outputs = [_tensor_named(name, known, draft) for name in names]
    if len(set(outputs)) < len(outputs):
        raise Error("--cut names the same tensor twice")
    keep_between(draft, inputs, outputs)
    listed = ", ".join(f"'{known[tensor]}'" for tensor in outputs)
    gone = counted(operators - len(draft.operators), "operator")
    notes = [f"the model is cut at {listed}; the work that it loses, {gone}, is not timed"]
    unused = (source.tensors[tensor].name for tensor in inputs if tensor not in draft.inputs)
    notes += [f"the cut model does not need the input '{name}', and no longer takes it" for name in unused]
    return Cut(draft.to_bytes(), tuple(notes))


def keep_between(draft: Draft, inputs: Sequence[int], outputs: Sequence[int]) -> None:
    """Leaves only the work that leads from those inputs to those outputs, and that keeps its state up to date."""
    makers = {tensor: op for op in draft.operators for tensor in op.outputs if tensor not in inputs}
    kept: dict[int, Operator] = {}
    wanted = list(outputs)
    while wanted:
        maker = makers.get(wanted.pop())
        if maker and maker.number not in kept:
            for operator in (maker, *_keepers_of_state(draft, maker)):
                kept[operator.number] = operator
                wanted += operator.inputs
    draft.operators = [kept[number] for number in sorted(kept)]
    used = {*outputs, *(tensor for operator in draft.operators for tensor in operator.inputs)}
    draft.inputs = tuple(tensor for tensor in inputs if tensor in used)
    draft.outputs = tuple(outputs)


def _keepers_of_state(draft: Draft, operator: Operator) -> list[Operator]:
    """What writes the variable that an operator reads. No tensor leads from those to the reader."""
    if operator.kind != "READ_VARIABLE":
        return []
    variables = {
        op.outputs[0]: (op.options.container, op.options.sharedName)
        for op in draft.operators
        if op.kind == "VAR_HANDLE"
    }
    variable = variables.get(operator.inputs[0])
    return [
        op
        for op in draft.operators
        if op.kind == "CALL_ONCE" or (op.kind == "ASSIGN_VARIABLE" and variables.get(op.inputs[0]) == variable)
    ]


def result_names(draft: Draft) -> dict[int, str]:
    """Each tensor that an operator makes. One with no name of its own has its layer's."""
    return {
        tensor: draft.source.tensors[tensor].name or operator.name
        for operator in draft.operators
        if operator.kind != "VAR_HANDLE"
        for tensor in draft.computed(operator.outputs)
    }


def spelling_of(tensor: int, known: dict[int, str]) -> str:
    """The shortest word for --cut that is sure to mean this one of `result_names`."""
    whole = known[tensor]
    names = (name for name in (whole.split(_PATH_SEPARATOR)[0], whole) if name.isprintable() and name == name.strip())
    return next((name for name in names if _matches(name, known) == [tensor]), str(tensor))


def _matches(word: str, known: dict[int, str]) -> list[int]:
    """By the whole name, or else by a number, one of the joined names, or any part, as the summary may show it."""
    word = word.strip()
    part = word.removeprefix("...")
    ways = (
        [tensor for tensor, name in known.items() if name == word],
        [tensor for tensor in known if str(tensor) == word],
        [tensor for tensor, name in known.items() if name.split(_PATH_SEPARATOR)[0] == word],
        [tensor for tensor, name in known.items() if part and not part.isdecimal() and part in name],
    )
    return next(filter(None, ways), [])


def _tensor_named(word: str, known: dict[int, str], draft: Draft) -> int:
    found = _matches(word, known)
    if len(found) == 1:
        return found[0]
    if found:
        listed = [
            f"{tensor}: {shorten(known[tensor], _NAME_WIDTH)} {list(draft.shape_of(tensor))}"
            for tensor in found[:_MOST_LISTED]
        ]
        heading = f"--cut '{word}' could mean any of {len(found)} tensors; give a whole name, or a number:"
        raise ChoiceError(heading, *listed, *["..."] * (len(found) > _MOST_LISTED))
    if any(draft.source.tensors[tensor].name == word for tensor in draft.inputs):
        raise Error(f"'{word}' is an input, and --cut names the tensors at which the model is to end")
    nearest = difflib.get_close_matches(word, known.values(), n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else "'npusim run --layers' lists the layers by their results."
    raise Error(f"no operator of the model makes a tensor '{word}', so it cannot be cut there. {hint}")
