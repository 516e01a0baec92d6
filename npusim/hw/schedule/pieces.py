"""Cuts the result of a block into the pieces that pass through the output buffer."""

from npusim.hw.memory.patterns import Box, Pattern, box_patterns, size_of, spans
from npusim.hw.memory.transfers import Share
from npusim.hw.schedule import rates
from npusim.hw.schedule.pipeline import Pipeline
from npusim.hw.schedule.tasks import OUTPUT_PARTS, KernelTask, Piece
from npusim.ops.traversal import uses_mac
from npusim.ops.types import BRICK, FeatureMap
from npusim.support.collector import remembering


class PieceCutter:
    def __init__(self, pipeline: Pipeline, task: KernelTask) -> None:
        self._pipeline, self._task = pipeline, task
        op = self._op = task.operations[0]
        costs = [rates.output_cycles(member, pipeline.npu) for member in task.operations]
        self._cycles, self._active = (sum(each) / pipeline.parameters.output_rate for each in zip(*costs, strict=True))
        self._setup_cycles = pipeline.parameters.block_cycles if uses_mac(op) else 0
        # On the U85, what the MAC array does not take goes straight to the output unit.
        operands = [operand for member in task.operations for operand in member.inputs]
        direct = operands[0 if not uses_mac(op) else 2 if op.title == "matmul" else 1 :]
        self._streamed = [operand for operand in direct if operand.in_memory and pipeline.npu.is_u85]
        self._scales = op.channel_scales.streams if op.channel_scales else ()
        self._cached_plan, self._cached_scales = remembering(self._plan), remembering(self._scales_of)
        self.stream_transfers = 0

    def cut(self, cell: Box, block: Box, after_jobs: int, after_ifm_transfers: int) -> None:
        """`cell` is the part of the block that becomes ready at once. It counts from the block's first element."""
        task, transfers = self._task, self._pipeline.transfers
        block_top, block_bottom, left, right, block_front, block_back = block
        for top, bottom, front, back, cycles, active in self._cached_plan(cell):
            bottom, front, back = block_top + bottom, block_front + front, block_front + back
            box = Box(block_top + top, bottom, left, right, front, back)
            scale_bytes = transfers.add_share(self._cached_scales(front, back)) if self._scales and not top else 0
            stream_bytes = 0
            if self._streamed:
                patterns = [pattern for operand in self._streamed for pattern in self._reads(operand, box)]
                self.stream_transfers += transfers.add("stream", task.step, patterns)
                stream_bytes = sum(map(size_of, patterns))
            is_written = transfers.add("ofm", task.step, self._writes(box))
            task.output_active += active
            ends_block = back == block_back and bottom == block_bottom
            piece = Piece(after_jobs, after_ifm_transfers, cycles, scale_bytes, stream_bytes, is_written, ends_block)
            task.pieces.append(piece)
            self._pipeline.pieces += 1

    def _plan(self, cell: Box) -> list[tuple[int, int, int, int, int, float]]:
        """Each piece's rows, channels, cycles and share of AO_ACTIVE."""
        height, width, _ = cell.shape
        row_bytes = width * BRICK * self._task.operations[-1].ofm.dtype.itemsize
        rows = max(1, self._pipeline.parameters.output_bytes // OUTPUT_PARTS // row_bytes)
        plan = []
        for front, back in spans(cell.front, cell.back, BRICK * max(1, rows // height)):
            for top, bottom in spans(cell.top, cell.bottom, rows):
                elements = rates.output_elements(self._op, bottom - top, width, back - front)
                setup = 0 if top or front else self._setup_cycles
                cycles = max(1, round(elements * self._cycles) + setup)
                plan.append((top, bottom, front, back, cycles, elements * self._active + setup))
        return plan

    def _scales_of(self, front: int, back: int) -> Share:
        depth = self._op.shape.depth
        return self._pipeline.transfers.share("scale", self._task.step, self._scales, front / depth, back / depth)

    def _writes(self, box: Box) -> list[Pattern]:
        last = self._task.operations[-1]
        if last.axes != (0, 1, 2):
            box = Box(*(end for axis in last.axes for end in box[2 * axis : 2 * axis + 2]))
        return box_patterns(last.ofm, box, by_brick=True)

    def _reads(self, operand: FeatureMap, box: Box) -> list[Pattern]:
        op = self._op
        if not op.resize or operand is not op.ifm:
            return box_patterns(operand, box.broadcast_to(operand), by_brick=True)
        # Each row of the result reads the rows that it lies between.
        y, x = op.resize
        left, last = ((column * x.denominator + x.offset) // x.numerator for column in (box.left, box.right - 1))
        patterns = []
        for row in range(box.top, box.bottom):
            top = (row * y.denominator + y.offset) // y.numerator
            needed = Box(top, top + (2 if op.mode == "bilinear" else 1), left, last + 2, box.front, box.back)
            patterns += box_patterns(operand, needed, by_brick=True)
        return patterns
