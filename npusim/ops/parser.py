"""Walks a command stream as the NPU's parser does, and yields its steps."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from npudriver import limits
from npudriver.errors import Error, Fault
from npudriver.isa.commands import KERNEL_COMMANDS
from npudriver.isa.stream import Instruction, command_set, decode
from npudriver.npus import Npu
from npusim.ops import u55, u85
from npusim.ops.refusals import require_modelled
from npusim.ops.state import State, defined_fields
from npusim.ops.types import Control, Dma, Operation, Step

KERNELS = tuple(name.removeprefix("OP_").lower() for name in KERNEL_COMMANDS)


def walk(stream: bytes, npu: Npu, condition: Callable[[], bool] | None = None) -> Iterator[Step]:
    """The steps in the order of execution, up to the first OP_STOP.

    `condition` gives the flag that a branch tests, once every earlier step has been consumed.
    Without it no branch is taken, and the walk goes on to the end of the stream.
    """
    require_short(stream, npu)
    state, commands, steps = State(npu), 0, 0
    start: int | None = 0
    where = ""  # a limit is passed, once the stream has looped
    loops, unconditional = 0, set[int]()  # the branches taken since a value last had a say
    while start is not None:
        instructions, start = decode(stream, npu, start), None
        for instruction in instructions:
            commands += 1
            step = _execute(state, instruction)
            if step is None:
                continue
            steps += 1
            limits.require_within(commands, limits.EXECUTED_COMMANDS, f"{where}the number of commands executed")
            limits.require_within(steps, limits.OPERATIONS, f"{where}the number of operations executed")
            yield step
            if condition is None or not isinstance(step, Control):
                continue
            if step.action == "stop":
                return
            if step.action != "branch":
                continue
            if instruction.fields["condition"] != "always":
                unconditional.clear()
                if not condition():
                    continue
            if step.value % 4 or step.value >= len(stream):
                raise Fault(f"OP_BRANCH to {step.value:#x} leaves the stream", "branch_fault", step.offset)
            if step.offset in unconditional:
                raise Error(f"at stream offset {step.offset:#x}: OP_BRANCH to {step.value:#x} loops for ever")
            unconditional.add(step.offset)
            if step.value <= step.offset:
                loops, where = loops + 1, f"the loop at offset {step.offset:#x} may never end on this input: "
                limits.require_within(loops, limits.LOOP_ITERATIONS, f"{where}the count of loops")
            start = step.value
            break


@lru_cache(maxsize=256)
def listing(stream: bytes, npu: Npu) -> tuple[Step, ...]:
    """Every step in the order of the stream. Without branches, that is all that lies before the first OP_STOP."""
    steps: list[Step] = []
    branches = False
    for step in walk(stream, npu):
        steps.append(step)
        branches = branches or is_control(step, "branch")
        if is_control(step, "stop") and not branches:
            break
    return tuple(steps)


def require_short(stream: bytes, npu: Npu) -> None:
    """Counts what lies before the first OP_STOP, in a small part of the time that it takes to parse it."""
    if len(stream) // 4 <= min(limits.OPERATIONS, limits.EXECUTED_COMMANDS):
        return
    known, codes = command_set(npu).by_code, memoryview(stream)[: len(stream) & -4].cast("H")[::2]
    position = commands = actions = 0
    while position < len(codes) and (command := known.get(codes[position])) and command.name != "OP_STOP":
        position, commands, actions = position + command.size // 4, commands + 1, actions + command.is_action
        limits.require_within(actions, limits.OPERATIONS, "the number of operations in the stream")
        limits.require_within(commands, limits.EXECUTED_COMMANDS, "the number of commands in the stream")


def is_control(step: Step, action: str) -> bool:
    return isinstance(step, Control) and step.action == action


def has_branches(steps: "list[Step] | tuple[Step, ...]") -> bool:
    return any(is_control(step, "branch") for step in steps)


def _execute(state: State, instruction: Instruction) -> Step | None:
    command, operand, offset = instruction
    try:
        if not command.is_action:
            state.set(command, operand)
            return None
        family = u85 if state.npu.is_u85 else u55
        action: Any = command.name.removeprefix("OP_").lower()
        fields = defined_fields(command, operand)
        if action in KERNELS:
            op: Operation = family.operation(state, offset, action, fields)
            require_modelled(state, op)
            return op
        if action == "dma_start":
            transfer: Dma = family.dma(state, offset)
            limits.require_within(transfer.nbytes, limits.REGION_BYTES, "the size of a DMA transfer in bytes")
            limits.require_within(
                transfer.rows * transfer.planes, limits.BLOCKS, "the number of rows in a DMA transfer"
            )
            return transfer
        return Control(offset, action, fields["target"] if action == "branch" else next(iter(fields.values())))
    except Fault as fault:
        raise fault.at(offset) from None
    except Error as error:
        raise type(error)(f"at stream offset {offset:#x}: {error}") from None
