"""A TOSA file that ExecuTorch dumped, with the PyTorch module that each of its operators came from."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from npudriver import files
from npudriver.errors import Error
from npudriver.formats.tosa import IDENTIFIER, TosaModel

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)  # what unexpected JSON raises
_EVENTS, _LAST_TOSA = "debug.json", "out.tosa"


class Dump(NamedTuple):
    path: Path
    model: TosaModel
    modules: dict[str, str]  # by the name of each operator's result; empty if the export kept none


def read_dump(path: Path) -> Dump:
    data = files.read_bytes(path)
    if data[4:8] != IDENTIFIER:
        raise Error(f"{path} is not a TOSA file")
    try:
        model = TosaModel(data)
    except Error as error:
        raise Error(f"{path}: {error}") from None
    return Dump(path, model, _from_locations(model) or _from_events(model, path.parent))


def module_path(text: str) -> str:
    """A strict export starts its paths with the variable that held the model."""
    return text.removeprefix("L['self']").removeprefix(".")


def _from_locations(model: TosaModel) -> dict[str, str]:
    """DebugMode.TOSA puts an event in each operator's location."""
    modules = {}
    for operator in model.operators:
        with suppress(*MALFORMED):
            modules[operator.outputs[0]] = _module_of(json.loads(operator.location))
    return modules


def _from_events(model: TosaModel, folder: Path) -> dict[str, str]:
    """DebugMode.JSON lists the events in a file. Each delegate writes over it, as it does over out.tosa."""
    last = folder / _LAST_TOSA
    with suppress(Error, OSError, *MALFORMED):
        if (folder / _EVENTS).is_file() and last.is_file() and files.read_bytes(last) == model.data:
            events = {
                event["tosa_info"]["node_name"]: event for event in json.loads(files.read_bytes(folder / _EVENTS))
            }
            computed = {op.outputs[0] for op in model.operators if op.inputs and op.outputs}
            if computed <= events.keys() <= model.tensors.keys():
                return {name: _module_of(event) for name, event in events.items()}
    return {}


def _module_of(event: Any) -> str:
    """The innermost module, which is empty for the model itself. A missing stack is a sentence that says so."""
    stack = event["torch_info"]["nn_module_stack"]
    paths = [module_path(path) for path, _ in stack.values()] if isinstance(stack, dict) else []
    return paths[-1] if paths else ""
