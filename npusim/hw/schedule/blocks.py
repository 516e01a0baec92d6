"""Cuts an operation into OFM blocks, and each block into MAC jobs, with their fetches and their pieces of output."""

from itertools import product
from typing import NamedTuple

from npudriver import limits
from npusim.hw.memory.patterns import Box, spans
from npusim.hw.memory.transfers import Share
from npusim.hw.schedule import rates
from npusim.hw.schedule.fetches import FetchCutter, Pass, Stripes
from npusim.hw.schedule.pieces import PieceCutter
from npusim.hw.schedule.pipeline import Pipeline
from npusim.hw.schedule.tasks import Fetch, Job, KernelTask
from npusim.ops.traversal import passes, slice_depth, subkernels, uses_mac
from npusim.ops.types import BRICK, Span, WeightLoad
from npusim.ops.workload import block_passes
from npusim.support.arithmetic import ceil_div, round_up
from npusim.support.collector import remembering


class _Turn(NamedTuple):
    """A job, as it is in every block of one shape."""

    claims: list[tuple[int, int]]  # the cells whose accumulators it is the first to use: number and bytes
    stripe: int
    cycles: int
    weights: float  # its share of the operation's weights
    finishes: tuple[int, Box] | None  # a cell and its place in the block


class BlockCutter:
    def __init__(self, pipeline: Pipeline, task: KernelTask, load: WeightLoad | None) -> None:
        self._pipeline, self._task = pipeline, task
        self._fetches, self._pieces = FetchCutter(pipeline, task), PieceCutter(pipeline, task)
        op, npu = self._op, self._npu = task.operations[0], pipeline.npu
        parameters = pipeline.parameters
        self._slices = spans(0, op.ifm.shape.depth, slice_depth(op, npu))
        self._subkernels = subkernels(op, npu)
        self._passes = passes(op, npu)
        self._decode_cycles = rates.decode_cycles(op, load, npu, parameters) if load else 0
        self._weight_buffer = parameters.fast_weight_buffer if op.weights and op.weights.fast else 0
        self._weights = self._weight_streams()
        self._decoded = 0.0  # the share of the weights that this pass over them has taken
        self._cached_plan, self._cached_weights = remembering(self._plan), remembering(self._weights_from)

    def cut(self) -> None:
        op, task, pipeline = self._op, self._task, self._pipeline
        rows, columns, depths = (spans(0, size, step) for size, step in zip(op.shape, op.block, strict=True))
        work = block_passes(op, self._npu)
        limits.require_within(pipeline.jobs + pipeline.pieces + work, limits.BLOCKS, "the number of passes over blocks")
        cut_block = self._accumulated_block if uses_mac(op) else self._elementwise_block
        for row, column in product(rows, columns):
            self._decoded = 0
            for turn, depth in enumerate(depths):
                streams, first_read = self._pieces.stream_transfers, self._fetches.block_reads
                cut_block(Box(*row, *column, *depth), turn)
                streams = self._pieces.stream_transfers - streams
                if streams or not task.fetches:  # the first fetch starts the operation, even with nothing to read
                    task.fetches.append(Fetch(first_read, 0, 0, 0, streams))

    def _elementwise_block(self, block: Box, _turn: int) -> None:
        pipeline, (height, width, depth) = self._pipeline, block.shape
        whole = Box(0, height, 0, width, 0, depth)
        if self._npu.is_u85:
            self._pieces.cut(whole, block, 0, 0)
        else:
            key = self._fetches.operands(block)
            self._pieces.cut(whole, block, 0, pipeline.ifm_transfers)
            pipeline.ram.inputs.use_until(key, (0, pipeline.pieces))
        self._fetches.block_reads += 1

    def _accumulated_block(self, block: Box, turn: int) -> None:
        """`turn` counts the blocks that came before it at the same place, in depth."""
        pipeline, u85 = self._pipeline, self._npu.is_u85
        inputs, accumulators, first_job = pipeline.ram.inputs, pipeline.ram.accumulators, pipeline.jobs
        stripes, plan = self._cached_plan(block.shape, block.back == self._op.shape.depth, u85 and turn % 2 == 1)
        inputs.slots = pipeline.parameters.input_slots * len(stripes)
        reusable = len(self._subkernels) == 1 and (u85 or self._passes <= inputs.slots)
        for current, turns in plan:
            fetched = self._fetches.for_pass(block, stripes, current, None if reusable else turn)
            for claims, stripe, cycles, weights, finishes in turns:
                for cell, size in claims:
                    accumulators.allocate((first_job, cell), size)
                key, arrived = fetched[stripe]
                self._task.jobs.append(Job(arrived, accumulators.needed[1], cycles, *self._take_weights(weights)))
                pipeline.jobs += 1
                inputs.use_until(key, (pipeline.jobs, 0))
                if finishes:
                    self._pieces.cut(finishes[1], block, pipeline.jobs, 0)
                    accumulators.use_until((first_job, finishes[0]), (0, pipeline.pieces))
            self._fetches.block_reads += 1

    def _take_weights(self, share: float) -> tuple[int, int]:
        """Bytes to read, and cycles to decode them."""
        if not share or not self._weights:
            return 0, 0
        self._decoded, transfer, cycles = self._cached_weights(self._decoded, share)
        return self._pipeline.transfers.add_share(transfer), cycles

    def _weights_from(self, start: float, share: float) -> tuple[float, Share, int]:
        """Where the share ends, its transfer, and the cycles to decode it."""
        end, transfers = min(1, start + share), self._pipeline.transfers
        transfer = transfers.share("weight", self._task.step, self._weights, start, end, self._weight_buffer)
        return end, transfer, round(self._decode_cycles * (end - start))

    def _weight_streams(self) -> tuple[Span, ...]:
        op = self._op
        if op.ifm2 and op.title == "matmul":  # the second input takes the weights' way to the MAC array
            size = op.ifm2.dtype.itemsize * op.ifm.shape.depth * op.kernel.taps * op.shape.depth
            return tuple(span._replace(length=min(span.length, size)) for span in op.ifm2.extents[:1])
        return op.weights.streams if op.weights else ()

    def _plan(
        self, shape: tuple[int, int, int], is_deepest: bool, backwards: bool
    ) -> tuple[Stripes, list[tuple[Pass, list[_Turn]]]]:
        """The last pass goes a cell at a time, so that the output unit can start on the first."""
        op, parameters, (height, width, depth) = self._op, self._pipeline.parameters, shape
        block = Box(0, height, 0, width, 0, depth)
        slices = self._slices[:: -1 if backwards else 1] if op.sums_over_depth else [(0, depth)]
        stripes, cells = self._parts(block)
        claims = [(number, self._accumulator_bytes(cell)) for number, cell in enumerate(cells)]
        all_microblocks = rates.microblocks(op, *op.shape)[1]
        plan = []
        for number, (channels, (rows, columns)) in enumerate(product(slices, self._subkernels), 1):
            taps, is_last, turns = len(rows) * len(columns), number == self._passes, []
            each = rates.microblock_cycles(op, self._npu, parameters, taps, channels[1] - channels[0])
            for count, cell in enumerate(cells if is_last else [block]):
                plane, deep = rates.microblocks(op, *cell.shape)
                share = taps * deep / (op.kernel.taps * len(slices) * all_microblocks)
                weights = 0 if cell.top else 1 if is_last and is_deepest and cell.back == depth else share
                own = [] if number > 1 else [claims[count]] if is_last else claims
                cycles = max(1, round(plane * deep * each / parameters.mac_rate))
                turns.append(_Turn(own, count % len(stripes), cycles, weights, (count, cell) if is_last else None))
            plan.append((Pass(*channels, rows, columns), turns))
        return stripes, plan

    def _parts(self, block: Box) -> tuple[Stripes, list[Box]]:
        """The stripes of rows in which a block's input arrives, and the cells in which its result is ready."""
        (height, width, depth), microblock, parameters = block.shape, self._op.microblock, self._pipeline.parameters
        row_by_row = self._passes == 1 and (not self._op.sums_over_depth or depth <= microblock.depth)
        rows = round_up(ceil_div(height, parameters.block_stripes), microblock.height) if row_by_row else height
        channels = round_up(ceil_div(depth, parameters.block_groups), max(BRICK, microblock.depth))
        stripes, groups = tuple(spans(0, height, rows)), spans(0, depth, channels)
        return stripes, [Box(*stripe, 0, width, *group) for group in groups for stripe in stripes]

    def _accumulator_bytes(self, cell: Box) -> int:
        height, width, depth = cell.shape
        microblock, size = self._op.microblock, 4 if self._op.accumulator_bits == 32 else 8
        return round_up(height, microblock.height) * round_up(width, microblock.width) * round_up(depth, BRICK) * size
