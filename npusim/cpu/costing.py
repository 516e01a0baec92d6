"""What the CPU takes in one run: for its own operators, and for the driver's work around each stream."""

from collections import Counter
from collections.abc import Sequence

from npudriver.program import CpuNode, NpuNode, Program, Role, tensors_of
from npusim.boards.board import BoardMemory
from npusim.boards.cores import CORES, Core
from npusim.boards.placement import Placed
from npusim.boards.system import System
from npusim.cpu.cost.timing import Cost, CpuMemory, cost_of, seconds_of

_PREFETCHED_BYTES = 64  # in one burst


class Costing:
    def __init__(self, program: Program, system: System, placement: Sequence[Placed]) -> None:
        self._program = program
        self._host = system.host
        cpu = system.cpu_beside(program.npu)
        self._core = CORES[cpu.core]
        self._clock = cpu.clock
        board = system.board
        self._memories = {each.role: as_cpu_sees(board.memory(each.memory), self._core) for each in placement if board}
        # ExecuTorch copies a delegate's inputs into its scratch arena, and its outputs out. Without a board, a stream
        # is timed by the NPU's cycles alone.
        self._copies_operands = bool(board and program.graphs[0].method)

    def of_operator(self, node: CpuNode) -> Cost | None:
        """None if there is no law for it."""
        constants, arena = self._memories.get("constants"), self._memories.get("arena")
        return cost_of(node, self._program.tensors, self._core, self._clock, constants, arena)

    def missing_law(self, node: CpuNode) -> str:
        """What to call an untimed operator. If other types of it are timed, its own are the cause, and are named."""
        from npusim.cpu.cost.demand import has_law

        if not has_law(node):
            return node.operator
        types = dict.fromkeys(self._program.tensors[index].dtype.name for index in (*node.inputs, *node.outputs))
        return f"{node.operator} ({', '.join(types)})"

    def of_stream(self, node: NpuNode) -> float:
        """In seconds."""
        sizes = [self._program.tensors[index].nbytes for index in tensors_of((*node.inputs, *node.outputs))]
        copying = sum(map(self._copy_seconds, sizes)) if self._copies_operands else 0
        return self._host.seconds(sum(sizes) + self._region_bytes(node)) + copying

    def _copy_seconds(self, size: int) -> float:
        from npusim.cpu.cost.demand import demand_of_memcpy

        demand = demand_of_memcpy(size, self._core.instruction_set)
        return seconds_of(demand, self._core, self._clock, None, self._memories.get("arena"))

    def _region_bytes(self, node: NpuNode) -> int:
        """What the driver is told. Where there is no fast memory, it is given the arena a second time."""
        sizes: Counter[Role] = Counter()
        for index in {region.memory for region in node.regions.values()}:
            memory = self._program.memories[index]
            sizes[memory.role] += memory.size or 0
        return sizes["constants"] + sizes["arena"] + (sizes["fast"] or sizes["arena"])


def as_cpu_sees(memory: BoardMemory, core: Core) -> CpuMemory:
    """A core's pace allows for the memory on its chip, and an application processor's also for its DRAM."""
    if memory.is_off_chip and core.name.startswith("cortex-m"):
        return CpuMemory(memory.latency + memory.overhead, memory.bytes_per_second)
    return CpuMemory(0, memory.sustained_bytes_per_second(_PREFETCHED_BYTES), is_usual=True)
