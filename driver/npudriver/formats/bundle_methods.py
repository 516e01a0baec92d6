"""What a bundle's manifest holds for an ExecuTorch program alone: calls, methods, and how each tensor is stored."""

from collections.abc import Callable
from typing import Any, get_args

from npudriver.dim_order import unless_usual
from npudriver.errors import Flaw
from npudriver.executorch import Argument, Call, Items, ListKind, Method, Ref, Slot, Storage
from npudriver.program import Tensor

Entry = dict[str, Any]
ReadIndex = Callable[[int], int]  # checks that a number is a tensor's


def natural(number: int, end: int | None = None) -> int:
    if type(number) is not int or number < 0 or (end is not None and number >= end):
        raise Flaw(f"{number!r} is not a whole number from 0 {'up' if end is None else f'to {end - 1}'}")
    return number


def call_entry(call: Call) -> Entry:
    return {**vars(call), "arguments": list(map(_argument_entry, call.arguments))}


def _argument_entry(argument: Argument) -> Any:
    match argument:
        case Ref(tensor):
            return {"tensor": tensor}
        case Items(kind, items):
            return {"kind": kind, "items": list(map(_argument_entry, items))}
        case float():  # JSON has no infinity
            return {"float": repr(argument)}
    return argument


def read_call(entry: Entry, read_index: ReadIndex) -> Call:
    arguments = tuple(_read_argument(argument, read_index) for argument in entry["arguments"])
    target = None if entry["target"] is None else natural(entry["target"])
    return Call(natural(entry["position"]), str(entry["overload"]), arguments, target)


def _read_argument(entry: Any, read_index: ReadIndex) -> Any:
    match entry:
        case {"tensor": index}:
            return Ref(read_index(index))
        case {"kind": kind, "items": list(items)} if kind in get_args(ListKind):
            return Items(kind, tuple(_read_argument(item, read_index) for item in items))
        case {"float": str(text)}:
            return float(text)
        case int() | str() | None:
            return entry
    raise Flaw(f"{entry!r} is not an argument of a kernel")


def method_entry(method: Method) -> Entry:
    """Its test cases are left out."""
    fixed = {position: _argument_entry(value) for position, value in method.fixed_inputs.items()}
    return {"fixed_inputs": fixed, "empty_outputs": method.empty_outputs, "obstacle": method.obstacle}


def read_method(entry: Entry) -> Method:
    fixed = {natural(int(at)): _read_argument(value, natural) for at, value in entry["fixed_inputs"].items()}
    return Method(fixed, tuple(map(natural, entry["empty_outputs"])), obstacle=str(entry["obstacle"]))


def storage_entry(kept: Storage, initial_file: str | None) -> Entry:
    return {**vars(kept), "slot": kept.slot and kept.slot._asdict(), "initial": initial_file}


def read_storage(entry: Entry, tensor: Tensor, initial: bytes | None) -> Storage:
    slot = Slot(natural(entry["slot"]["buffer"]), natural(entry["slot"]["offset"])) if entry["slot"] else None
    if entry["is_scalar"] and (tensor.shape or not initial):
        raise Flaw(f"the number '{tensor.name}' has a shape, or has no value")
    flags = {name: bool(entry[name]) for name in ("is_scalar", "is_dynamic", "is_state")}
    return Storage(slot, read_order(entry["order"], tensor.shape), initial, **flags)


def read_order(axes: list[int], shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(axes) not in (0, len(shape)):
        raise Flaw(f"{axes} is not an order of {len(shape)} axes")
    return unless_usual(list(map(natural, axes)))
