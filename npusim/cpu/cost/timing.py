"""The time that a core takes over an operator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from npudriver.program import CpuNode, Tensor
from npusim.boards.cores import Core, InstructionSet
from npusim.cpu.cost.kernels import OPTIMISED

if TYPE_CHECKING:
    from npusim.cpu.cost.demand import Demand

# The interpreter's way from one kernel to the next, through code that is seldom in the cache. It is an estimate.
INTERPRETER_CYCLES = 300

_demands: WeakKeyDictionary[CpuNode, dict[tuple[InstructionSet, int], "Demand | None"]] = WeakKeyDictionary()


class CpuMemory(NamedTuple):
    """One of a board's memories, as the CPU sees it."""

    access_seconds: float  # from a cache miss to the first byte
    bytes_per_second: float
    is_usual: bool = False  # of the kind that the core's pace allows for, so it counts only where its rate is too low


class Cost(NamedTuple):
    seconds: float
    kernel: str  # "optimised" or "reference"


def cost_of(
    node: CpuNode,
    tensors: Sequence[Tensor],
    core: Core,
    clock: float,
    constants: CpuMemory | None = None,
    arena: CpuMemory | None = None,
) -> Cost | None:
    """None if the operator has no law. `clock` is in hertz, and a memory of None is the usual one for the core."""
    demand = _remembered_demand(node, tensors, core)
    if demand is None:
        return None
    return Cost(seconds_of(demand, core, clock, constants, arena, INTERPRETER_CYCLES), demand.kernel)


def seconds_of(
    demand: "Demand",
    core: Core,
    clock: float,
    constants: CpuMemory | None,
    arena: CpuMemory | None,
    other_cycles: int = 0,
) -> float:
    pace = core.pace
    cycles_per_instruction = pace.optimised if demand.kernel == OPTIMISED else pace.reference
    kernel_cycles = demand.instructions * cycles_per_instruction + demand.divisions * core.division_cycles
    working = (other_cycles + kernel_cycles) / clock
    stalled = demand.constant_bytes * _stall_per_byte(constants, core, usual=pace.constant_byte / clock)
    stalled += demand.arena_bytes * _stall_per_byte(arena, core, usual=pace.arena_byte / clock)
    reading = _least_seconds(demand.constant_bytes, constants) + _least_seconds(demand.arena_bytes, arena)
    return max(working + stalled, reading)


def _least_seconds(nbytes: float, memory: CpuMemory | None) -> float:
    return nbytes / memory.bytes_per_second if memory else 0


def _stall_per_byte(memory: CpuMemory | None, core: Core, usual: float) -> float:
    """From any but its usual memory, the core waits for one line after another."""
    if memory is None or memory.is_usual:
        return usual
    return memory.access_seconds / core.cache_line_bytes + 1 / memory.bytes_per_second


def _remembered_demand(node: CpuNode, tensors: Sequence[Tensor], core: Core) -> "Demand | None":
    """Reading an operator takes far longer than timing it."""
    from npusim.cpu.cost.demand import demand_of  # with all the laws, which a model that is wholly on the NPU skips

    known = _demands.setdefault(node, {})
    key = (core.instruction_set, core.cache_bytes)
    if key not in known:
        known[key] = demand_of(node, tensors, *key)
    return known[key]
