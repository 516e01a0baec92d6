"""Where the exporter's handling of dimension orders may make a program wrong, on a device as well as here."""

import math
from collections.abc import Iterator, Sequence

from npudriver.executorch import VIEW
from npudriver.program import CpuNode, Program, tensors_of

# The copies that npusim runs itself, and that ExecuTorch 1.4 refuses between tensors whose orders differ.
_COPIES = "alias detach expand permute slice split split_with_sizes squeeze t transpose unbind view"
_NEED_ONE_ORDER = {"aten::clone", "aten::copy", *(f"aten::{name}_copy" for name in _COPIES.split())}
REMEDY = "make the tensor contiguous in the model, or export without channels_last"


def doubts_on_orders(program: Program) -> Iterator[str]:
    """For the method that runs."""
    if not program.storage:
        return
    for view, base in _views(program):
        is_reshaped = program.tensors[view].shape != program.tensors[base].shape
        if is_reshaped and program.storage[base].order and _has_order(program, base):
            name = program.tensors[view].name
            yield f"'{name}' views a channels-last tensor's bytes, so its values may not be PyTorch's; {REMEDY}"
    for node in program.graphs[0].nodes:
        if isinstance(node, CpuNode) and node.operator in _NEED_ONE_ORDER:
            ordered = (index for index in (*node.inputs, *node.outputs) if _has_order(program, index))
            if len({program.storage[index].order for index in ordered}) > 1:
                yield f"ExecuTorch 1.4 refuses '{node.name}', whose tensors have different dimension orders; {REMEDY}"


def _views(program: Program) -> Iterator[tuple[int, int]]:
    """Each view with its base. Most take no instruction: the planner gives them their base's slot."""
    main, storage = program.graphs[0], program.storage
    seen = set(main.inputs)
    latest = {storage[index].slot: index for index in main.inputs}

    def among(tensors: Sequence[int]) -> Iterator[tuple[int, int]]:
        for index in tensors:
            if index not in seen and storage[index].slot and storage[index].slot in latest:
                yield index, latest[storage[index].slot]
            seen.add(index)

    for node in main.nodes:
        yield from among(tensors_of(node.inputs))
        if isinstance(node, CpuNode) and node.operator == VIEW:
            yield from zip(node.outputs, node.inputs, strict=False)
        seen.update(tensors_of(node.outputs))
        latest |= {storage[index].slot: index for index in tensors_of(node.outputs)}
    yield from among(main.outputs)


def _has_order(program: Program, index: int) -> bool:
    """With fewer than two long axes, every order is the same in memory."""
    return sum(size > 1 for size in program.tensors[index].shape) > 1


def notes_on_inputs(program: Program) -> Iterator[str]:
    """An input is usually taken in the shape of its memory too, but not if that is also its own shape."""
    for tensor in program.inputs:
        if tensor.dim_order and tensor.stored_shape == tensor.shape and math.prod(tensor.shape[1:]) > 1:
            yield f"an array for '{tensor.name}' has PyTorch's order of axes, though its channels are last in memory"
