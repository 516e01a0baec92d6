"""Plans the MAC array's passes over a block. All blocks of one shape share a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from npudriver.npus import Npu
from npusim.boards.parameters import Parameters
from npusim.hw.memory.patterns import Box, spans
from npusim.hw.schedule import rates
from npusim.ops.traversal import slice_depth, subkernels
from npusim.ops.types import BRICK, Operation
from npusim.support.arithmetic import ceil_div, round_up

_ACCUMULATOR_BYTES = 4
_WIDE_ACCUMULATOR_BYTES = 8  # for more than 32 bits
_ALL_THAT_IS_LEFT = 1.0  # as a share of the weights


class Band(NamedTuple):
    """The rows of a block whose input arrives together. They count from the block's top."""

    top: int
    bottom: int


@dataclass(slots=True)
class Cell:
    """The part of a band whose accumulators are finished together."""

    number: int
    band: int  # by its place among the block's
    box: Box  # counts from the block's first element
    accumulator_bytes: int


@dataclass(slots=True)
class Pass:
    """One slice of the IFM's channels and one sub-kernel. With no sum over depth, the slice is the block's own."""

    front: int
    depth: int
    tap_rows: range
    tap_columns: range

    @property
    def taps(self) -> int:
        return len(self.tap_rows) * len(self.tap_columns)


@dataclass(slots=True)
class JobPlan:
    """A `Job`, as far as it is the same in every block of one shape."""

    band: int  # whose input it needs
    cycles: int
    weight_share: float  # of all the operation's weights
    starts: Sequence[Cell]  # whose accumulators it is the first to use
    finishes: Cell | None


@dataclass(slots=True)
class PassPlan:
    covers: Pass
    jobs: list[JobPlan]


@dataclass(slots=True)
class BlockPlan:
    bands: tuple[Band, ...]
    passes: list[PassPlan]


class PassPlanner:
    """Plans the blocks of one operation."""

    def __init__(self, op: Operation, npu: Npu, parameters: Parameters) -> None:
        self._op = op
        self._parameters = parameters
        self._slices = spans(0, op.ifm.shape.depth, slice_depth(op, npu))
        self.slice_count = len(self._slices) if op.sums_over_depth else 1
        self._subkernels = subkernels(op, npu)
        self._has_one_pass = self.slice_count == 1 and len(self._subkernels) == 1
        self._microblock_cycles = cache(partial(rates.microblock_cycles, op, npu, parameters))
        # Each tap of each slice is taken to have as many weights as any other, for each microblock of OFM channels.
        self._weight_groups = op.kernel.taps * self.slice_count * rates.microblocks(op, *op.shape).in_depth

    def plan(self, shape: tuple[int, int, int], is_deepest: bool, is_backwards: bool) -> BlockPlan:
        """`is_deepest` marks a block with the result's last channels, and `is_backwards` reverses the IFM's slices.

        Each pass but the last is one job over the whole block. The last is a job for each cell, so that the output
        unit can start on the first cell while the array works on the next.
        """
        height, width, depth = shape
        bands = self._bands(height, depth)
        cells = self._cells(bands, width, depth)
        *earlier_passes, last_pass = self._passes(depth, is_backwards)

        plans = []
        unstarted: Sequence[Cell] = cells
        whole_block = rates.microblocks(self._op, height, width, depth)
        for current in earlier_passes:
            cycles = self._cycles(current, whole_block)
            share = self._weight_share(current, whole_block)
            job = JobPlan(band=0, cycles=cycles, weight_share=share, starts=unstarted, finishes=None)
            plans.append(PassPlan(current, [job]))
            unstarted = ()

        jobs = []
        for cell in cells:
            microblocks = rates.microblocks(self._op, *cell.box.shape)
            if cell.band > 0:  # it uses the weights that came for the band above
                share = 0
            elif is_deepest and cell.box.back == depth:  # so that rounding leaves no byte of a stream unread
                share = _ALL_THAT_IS_LEFT
            else:
                share = self._weight_share(last_pass, microblocks)
            starts = [cell] if unstarted else []
            jobs.append(JobPlan(cell.band, self._cycles(last_pass, microblocks), share, starts, finishes=cell))
        plans.append(PassPlan(last_pass, jobs))
        return BlockPlan(bands, plans)

    def _passes(self, block_depth: int, is_backwards: bool) -> list[Pass]:
        if not self._op.sums_over_depth:
            slices = [(0, block_depth)]
        elif is_backwards:
            slices = self._slices[::-1]
        else:
            slices = self._slices
        return [
            Pass(front, back - front, tap_rows, tap_columns)
            for (front, back), (tap_rows, tap_columns) in product(slices, self._subkernels)
        ]

    def _bands(self, height: int, depth: int) -> tuple[Band, ...]:
        """Only a block that goes through its input once can start before all of that input is there."""
        microblock = self._op.microblock
        rereads_input = self._op.sums_over_depth and depth > microblock.depth
        if rereads_input or not self._has_one_pass:
            return (Band(0, height),)
        rows = round_up(ceil_div(height, self._parameters.block_stripes), microblock.height)
        return tuple(Band(top, bottom) for top, bottom in spans(0, height, rows))

    def _cells(self, bands: Sequence[Band], width: int, depth: int) -> list[Cell]:
        """In the order in which they finish: down the bands for one group of channels, and then for the next."""
        least_channels = max(BRICK, self._op.microblock.depth)
        channels = round_up(ceil_div(depth, self._parameters.block_groups), least_channels)
        cells: list[Cell] = []
        for front, back in spans(0, depth, channels):
            for band_number, band in enumerate(bands):
                box = Box(band.top, band.bottom, 0, width, front, back)
                cells.append(Cell(len(cells), band_number, box, self._accumulator_bytes(box)))
        return cells

    def _accumulator_bytes(self, box: Box) -> int:
        height, width, depth = box.shape
        microblock = self._op.microblock
        pixels = round_up(height, microblock.height) * round_up(width, microblock.width)
        size = _ACCUMULATOR_BYTES if self._op.accumulator_bits == 32 else _WIDE_ACCUMULATOR_BYTES
        return pixels * round_up(depth, BRICK) * size

    def _cycles(self, current: Pass, microblocks: rates.Microblocks) -> int:
        each = self._microblock_cycles(current.taps, current.depth)
        return max(1, round(microblocks.in_plane * microblocks.in_depth * each / self._parameters.mac_rate))

    def _weight_share(self, current: Pass, microblocks: rates.Microblocks) -> float:
        return current.taps * microblocks.in_depth / self._weight_groups
