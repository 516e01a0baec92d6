"""Walks an operation's blocks in the hardware's order, and hands out the fetches, jobs and pieces of each."""

from itertools import product

from npudriver import limits
from npusim.hw.memory.patterns import Box, spans
from npusim.hw.schedule.fetches import FetchCutter, Fetched
from npusim.hw.schedule.passes import JobPlan, PassPlanner
from npusim.hw.schedule.pieces import PieceCutter
from npusim.hw.schedule.pipeline import Pipeline
from npusim.hw.schedule.tasks import Fetch, Job, KernelTask
from npusim.hw.schedule.weights import WeightCutter
from npusim.ops.traversal import uses_mac
from npusim.ops.types import WeightLoad
from npusim.ops.workload import block_passes
from npusim.support.collector import remembering


class BlockCutter:
    """Fills in one task. Of a chain, only the first operation has blocks: the others work on its pieces."""

    def __init__(self, pipeline: Pipeline, task: KernelTask, load: WeightLoad | None) -> None:
        self._pipeline = pipeline
        self._task = task
        self._op = task.operations[0]
        self._is_u85 = pipeline.npu.is_u85
        self._uses_mac = uses_mac(self._op)
        self._fetches = FetchCutter(pipeline, task)
        self._weights = WeightCutter(pipeline, task, load)
        self._pieces = PieceCutter(pipeline, task)
        self._planner = PassPlanner(self._op, pipeline.npu, pipeline.parameters)
        # The U85 snakes through the IFM's slices, so a block starts on the slice that the one before it ended on.
        self._snakes = self._is_u85 and self._planner.slice_count > 1
        self._cached_plan = remembering(self._planner.plan)

    def cut(self) -> None:
        """Blocks go through the depth first, then across the width, then down the height."""
        op = self._op
        rows = spans(0, op.shape.height, op.block.height)
        columns = spans(0, op.shape.width, op.block.width)
        channels = spans(0, op.shape.depth, op.block.depth)

        work = self._pipeline.jobs + self._pipeline.pieces + block_passes(op, self._pipeline.npu)
        limits.require_within(work, limits.BLOCKS, "the number of passes over blocks")

        for (top, bottom), (left, right) in product(rows, columns):
            self._weights.rewind()  # each place in the plane reads all the weights again
            for depth_number, (front, back) in enumerate(channels):
                self._cut_block(Box(top, bottom, left, right, front, back), depth_number)

    def _cut_block(self, block: Box, depth_number: int) -> None:
        """`depth_number` counts the blocks that came before this one at the same place in the plane."""
        first_read = self._fetches.block_reads
        streamed_before = self._pieces.stream_transfers
        if self._uses_mac:
            self._cut_accumulated_block(block, depth_number)
        else:
            self._cut_elementwise_block(block)

        # Operands that go straight to the output unit are asked for a block at a time, and need no room in a buffer.
        streamed = self._pieces.stream_transfers - streamed_before
        if streamed or not self._task.fetches:  # the first fetch starts the operation, even with nothing to read
            fetch = Fetch(first_read, after_jobs=0, after_pieces=0, ifm_transfers=0, stream_transfers=streamed)
            self._task.fetches.append(fetch)

    def _cut_elementwise_block(self, block: Box) -> None:
        """Only the U55 and U65 take the operands through the input buffer."""
        pipeline = self._pipeline
        height, width, depth = block.shape
        whole = Box(0, height, 0, width, 0, depth)
        if self._is_u85:
            self._pieces.cut(block, whole)
        else:
            operands = self._fetches.for_operands(block)
            self._pieces.cut(block, whole, after_ifm_transfers=operands.after_ifm_transfers)
            pipeline.ram.inputs.use_until(operands.key, pieces=pipeline.pieces)
        self._fetches.block_reads += 1

    def _cut_accumulated_block(self, block: Box, depth_number: int) -> None:
        pipeline = self._pipeline
        is_deepest = block.back == self._op.shape.depth
        is_backwards = self._snakes and depth_number % 2 == 1
        plan = self._cached_plan(block.shape, is_deepest, is_backwards)

        pipeline.ram.inputs.slots = pipeline.parameters.input_slots * len(plan.bands)
        block_key = pipeline.jobs  # no other block starts at this job
        for current in plan.passes:
            bands = self._fetches.for_pass(block, depth_number, plan.bands, current.covers)
            for job in current.jobs:
                self._add_job(job, bands[job.band], block, block_key)
            self._fetches.block_reads += 1

    def _add_job(self, plan: JobPlan, ifm: Fetched, block: Box, block_key: int) -> None:
        """A job holds its input until it is done. A cell holds its accumulators until its last piece has left."""
        pipeline = self._pipeline
        accumulators = pipeline.ram.accumulators
        for cell in plan.starts:
            accumulators.allocate((block_key, cell.number), cell.accumulator_bytes)

        job = Job(ifm.after_ifm_transfers, accumulators.after_pieces, plan.cycles)
        self._weights.give(job, plan.weight_share)
        self._task.jobs.append(job)
        pipeline.jobs += 1
        pipeline.ram.inputs.use_until(ifm.key, jobs=pipeline.jobs)

        if finished := plan.finishes:
            self._pieces.cut(block, finished.box, after_jobs=pipeline.jobs)
            accumulators.use_until((block_key, finished.number), pieces=pipeline.pieces)
