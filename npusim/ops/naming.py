"""A name for every operation and DMA transfer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from npudriver.errors import Error, Fault
from npudriver.isa.stream import decode
from npudriver.npus import Npu
from npudriver.program import Label, NpuNode
from npusim.ops.parser import KERNELS, walk
from npusim.ops.types import INTERNAL, Control, Dma, Operation, Step

_LOOKAHEAD = 64  # steps in which to look for a transfer's consumer


def _describe(index: int, op: Operation) -> str:
    kernel = f"{op.kernel.y.taps}x{op.kernel.x.taps}" if op.kind in ("conv", "depthwise", "pool") else ""
    return f"op{index}_{op.title}{kernel}_{op.shape}"


def consumer_of(steps: Sequence[Step], position: int) -> tuple[int, str] | None:
    """The position of the first operation that reads what a transfer writes, and what that is to it."""
    transfer = steps[position]
    assert isinstance(transfer, Dma)
    written = transfer.writes[0]
    for later in range(position + 1, min(position + _LOOKAHEAD, len(steps))):
        op = steps[later]
        if not isinstance(op, Operation):
            continue
        uses = {
            "weights": op.constant_reads,
            "table": [op.table.span] if op.table and op.table.span else [],
            "input": [span for operand in op.inputs for span in operand.extents],
        }
        for use, spans in uses.items():
            if any(written.overlaps(span) for span in spans):
                return later, use
    return None


def _served_by(steps: Sequence[Step], position: int) -> tuple[int, str] | None:
    """As `consumer_of`, but Vela also loads tables that the next operation then leaves unused."""
    transfer = steps[position]
    following = (later for later in range(position, len(steps)) if isinstance(steps[later], Operation))
    if (
        (consumer := consumer_of(steps, position))
        or not isinstance(transfer, Dma)
        or transfer.target.region != INTERNAL
    ):
        return consumer
    return next(((later, "table") for later in following), None)


def label_steps(steps: Sequence[Step], known: Mapping[int, Label], first_index: int = 0) -> dict[int, Label]:
    """Labels by stream offset. A transfer with no label of its own has that of the operation which consumes it."""
    labels = dict(known)
    operations = (step for step in steps if isinstance(step, Operation))
    for index, op in enumerate(operations, first_index):
        labels.setdefault(op.offset, Label(_describe(index, op)))
    for position, step in enumerate(steps):
        if isinstance(step, Dma) and step.offset not in labels:
            consumer = _served_by(steps, position)
            own = Label(f"dma_{step.offset:#x}_{step.nbytes}B")
            labels[step.offset] = replace(labels[steps[consumer[0]].offset], part=consumer[1]) if consumer else own
    return labels


def _readable_steps(stream: bytes, npu: Npu) -> Iterator[Step]:
    with suppress(Error):
        yield from walk(stream, npu)


def named_fault(fault: Fault, node: NpuNode, npu: Npu) -> Fault:
    """The fault, with the name of the operation that it happened in or on the way to."""
    steps = [found for found in _readable_steps(node.payload.stream, npu) if not isinstance(found, Control)]
    labels = label_steps(steps, node.labels)
    offset = min((offset for offset in labels if fault.offset is not None and offset >= fault.offset), default=None)
    if offset is not None:
        return Fault(fault.cause, fault.flag, fault.offset, labels[offset].full_name)
    index = sum(isinstance(found, Operation) for found in steps)
    return Fault(fault.cause, fault.flag, fault.offset, _unparsed_name(fault, node.payload.stream, npu, index))


def _unparsed_name(fault: Fault, stream: bytes, npu: Npu, index: int) -> str:
    """The start of the name that the next operation would have had, if the parser had got through it."""
    with suppress(Fault):
        for found in decode(stream, npu, len(stream) if fault.offset is None else fault.offset):
            action = found.command.name.removeprefix("OP_").lower()
            if action == "dma_start":
                return f"dma_{found.offset:#x}"
            if action in KERNELS:
                return f"op{index}_{action}"
            if action == "stop":
                break
    return ""
