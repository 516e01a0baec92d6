"""Cuts an operation's input into the fetches that fill the input buffer."""

from collections.abc import Hashable
from typing import NamedTuple

from npusim.hw.memory.banks import input_word
from npusim.hw.memory.patterns import Box, Pattern, box_patterns
from npusim.hw.schedule import rates
from npusim.hw.schedule.pipeline import Pipeline
from npusim.hw.schedule.tasks import Fetch, KernelTask
from npusim.support.arithmetic import round_up
from npusim.support.collector import remembering

Stripes = tuple[tuple[int, int], ...]  # ranges of rows, counted from the top of a block


class Pass(NamedTuple):
    """One slice of the IFM's channels and one sub-kernel. With no sum over depth, channels count from the block's."""

    front: int
    back: int
    rows: range
    columns: range


class FetchCutter:
    def __init__(self, pipeline: Pipeline, task: KernelTask) -> None:
        self._pipeline, self._task, self._op = pipeline, task, task.operations[0]
        self._cycles_per_kib = round(1024 * rates.input_cycles_per_byte(self._op.ifm, pipeline.parameters))
        self._cached_rows, self._cached_columns = remembering(self._rows), remembering(self._columns)
        self.block_reads = 0

    def operands(self, block: Box) -> Hashable:
        """Fetches the operands of an elementwise block, and returns their key in the input buffer."""
        key = (self._task.step, block)
        reads = (box_patterns(each, block.broadcast_to(each), by_brick=False) for each in self._op.inputs)
        self._fetch(key, 0, [pattern for patterns in reads for pattern in patterns])
        return key

    def for_pass(self, block: Box, stripes: Stripes, current: Pass, turn: int | None) -> list[tuple[Hashable, int]]:
        """For each stripe: its key in the input buffer, and the count of transfers by which it has arrived.

        Without a `turn`, input that is still in the buffer from the last block at this place is not fetched again.
        """
        pipeline, buffer = self._pipeline, self._pipeline.ram.inputs
        inputs: list[tuple[Hashable, int]] = []
        front, back, rows, columns = current
        if not self._op.sums_over_depth:
            front, back = block.front + front, block.front + back
        left, right, row_bytes = self._cached_columns(block.left, block.right, columns, back - front)
        for stripe, top, bottom, height in self._cached_rows(block.top, stripes, rows, back - front):
            key = (self._task.step, stripe, block.left, front, rows.start, columns.start, turn)
            if key not in buffer:
                box = Box(top, bottom, left, right, front, back)
                self._fetch(key, height * row_bytes, box_patterns(self._op.ifm, box, False, pipeline.joins_bricks))
            buffer.use_until(key, (pipeline.jobs, 0))
            inputs.append((key, pipeline.ifm_transfers))
        return inputs

    def _fetch(self, key: Hashable, size: int, patterns: list[Pattern]) -> None:
        pipeline = self._pipeline
        pipeline.ram.inputs.allocate(key, size)
        transfers = int(pipeline.transfers.add("ifm", self._task.step, patterns, self._cycles_per_kib))
        pipeline.ifm_transfers += transfers
        self._task.fetches.append(Fetch(self.block_reads, *pipeline.ram.inputs.needed, transfers))

    def _rows(self, block_top: int, stripes: Stripes, taps: range, depth: int) -> list[tuple[int, int, int, int]]:
        """For each stripe: its first row of the result, the rows to fetch, and how many they take in the buffer."""
        op, npu, window = self._op, self._pipeline.npu, self._op.kernel.y
        word = input_word(npu, op.microblock, depth * op.ifm.dtype.itemsize).height
        block_bottom = block_top + stripes[-1][1]
        first, end = op.kernel.input_range(window, block_top, block_bottom, taps)
        held = first  # the U85 keeps the rows that it has read for the stripe or the sub-kernel above
        if npu.is_u85 and taps.start:
            held = op.kernel.input_range(window, block_top, block_bottom, range(taps.start))[1]
        rows = []
        for top, bottom in stripes:
            needed = op.kernel.input_range(window, block_top + top, block_top + bottom, taps)[1]
            last = min(first + round_up(needed - first, word), end)
            rows.append((block_top + top, held, last, _stored(held, last, op.ifm.shape.height, word)))
            held = last
        return rows

    def _columns(self, first: int, end: int, taps: range, depth: int) -> tuple[int, int, int]:
        """The columns to fetch, and the bytes that a row of them takes in the buffer."""
        op, pixel = self._op, depth * self._op.ifm.dtype.itemsize
        word = input_word(self._pipeline.npu, op.microblock, pixel)
        left, right = op.kernel.input_range(op.kernel.x, first, end, taps)
        return left, right, _stored(left, right, op.ifm.shape.width, word.width) * round_up(pixel, word.depth)


def _stored(first: int, end: int, size: int, word: int) -> int:
    """The buffer holds whole words, and no padding."""
    return round_up(max(min(end, size) - max(first, 0), 0), word)
