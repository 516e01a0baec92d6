"""The table of a stream's operations. Of a chain, only the first has a row: the others work on its pieces."""

from collections.abc import Sequence

from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.hw.memory import banks
from npusim.hw.tables import Shapes, column, flags, table_of
from npusim.ops.traversal import slice_depth, subkernels, uses_mac
from npusim.ops.types import Operation
from npusim.support.arithmetic import ceil_div

Chain = dict[int, Operation]  # by place among the steps


class Operations:
    """It has the columns that several levels need."""

    def __init__(self, chains: Sequence[Chain], npu: Npu, parameters: Parameters) -> None:
        self.npu = npu
        self.parameters = parameters
        self.chains = [list(chain.values()) for chain in chains]
        self.first = [chain[0] for chain in self.chains]
        self.last = [chain[-1] for chain in self.chains]
        self.step = column(map(min, chains))

        self.shape = table_of(Shapes, (op.shape for op in self.first))
        self.block = table_of(Shapes, (op.block for op in self.first))
        self.microblock = table_of(Shapes, (op.microblock for op in self.first))
        self.ifm_shape = table_of(Shapes, (op.ifm.shape for op in self.first))
        # A place in the plane has one block, or several behind each other.
        self.places = ceil_div(self.shape.height, self.block.height) * ceil_div(self.shape.width, self.block.width)
        self.moves = banks.moves([op.banks for op in self.first])

        self.uses_mac = flags(map(uses_mac, self.first))
        self.sums_over_depth = flags(op.sums_over_depth for op in self.first)
        self.slice_depth = column(slice_depth(op, npu) for op in self.first)
        self.slices = ceil_div(self.ifm_shape.depth, self.slice_depth)
        self.slices[~self.sums_over_depth] = 1
        # Without the MAC array, an operation makes one pass over each block.
        self.subkernels = [subkernels(op, npu) if uses_mac(op) else [(range(1), range(1))] for op in self.first]
        self.subkernel_count = column(map(len, self.subkernels))
        self.passes = self.slices * self.subkernel_count
