"""Cuts an operation's input into the fetches that fill the input buffer."""

from collections.abc import Hashable
from dataclasses import dataclass

from npusim.hw.memory.banks import input_word
from npusim.hw.memory.patterns import Box, Pattern, box_patterns
from npusim.hw.schedule import rates
from npusim.hw.schedule.passes import Band, Pass
from npusim.hw.schedule.pipeline import Pipeline
from npusim.hw.schedule.tasks import Fetch, KernelTask
from npusim.ops.traversal import passes, subkernels
from npusim.support.arithmetic import round_up
from npusim.support.collector import remembering

_KIB = 1024


@dataclass(slots=True)
class Fetched:
    """Input that is in the input buffer, or on its way there."""

    key: Hashable  # under which the buffer knows it
    after_ifm_transfers: int  # it is there once this many have arrived


@dataclass(slots=True)
class _Rows:
    """The rows of the IFM that are read for one band. Those that lie outside the IFM are padding."""

    ofm_top: int  # the band's first row in the result
    top: int
    bottom: int
    stored: int  # how many rows they take in the buffer


@dataclass(slots=True)
class _Columns:
    """The columns of the IFM that are read for one block."""

    left: int
    right: int
    row_bytes: int  # that one row of them takes in the buffer


class FetchCutter:
    def __init__(self, pipeline: Pipeline, task: KernelTask) -> None:
        op = task.operations[0]
        self._pipeline = pipeline
        self._task = task
        self._op = op
        self._is_u85 = pipeline.npu.is_u85
        self._sums_over_depth = op.sums_over_depth
        self._cycles_per_kib = round(_KIB * rates.input_cycles_per_byte(op.ifm, pipeline.parameters))
        # Whether a block can use input that is left from the one before it in depth. On the U55 and U65 that takes a
        # slot for each pass.
        has_slots = self._is_u85 or passes(op, pipeline.npu) <= pipeline.parameters.input_slots
        self._reuses_input = has_slots and len(subkernels(op, pipeline.npu)) == 1
        self._cached_rows = remembering(self._rows)
        self._cached_columns = remembering(self._columns)
        self.block_reads = 0  # so far, as BLOCKDEP counts them: one for each pass over each block

    def for_operands(self, block: Box) -> Fetched:
        """Fetches the operands of an elementwise block."""
        patterns = []
        for operand in self._op.inputs:
            patterns += box_patterns(operand, block.broadcast_to(operand), by_brick=False)
        key = (self._task.step, block)
        self._fetch(key, patterns, size=0)  # only the U55 and U65 come here, and their buffer counts slots
        return Fetched(key, self._pipeline.ifm_transfers)

    def for_pass(self, block: Box, depth_number: int, bands: tuple[Band, ...], current: Pass) -> list[Fetched]:
        """The input of each band. What the buffer still holds is not fetched again."""
        pipeline = self._pipeline
        buffer = pipeline.ram.inputs
        front = current.front if self._sums_over_depth else block.front
        columns = self._cached_columns(block.left, block.right, current.tap_columns, current.depth)
        subkernel = (current.tap_rows.start, current.tap_columns.start)
        only_for = None if self._reuses_input else depth_number

        fetched = []
        for rows in self._cached_rows(block.top, bands, current.tap_rows, current.depth):
            key = (self._task.step, rows.ofm_top, block.left, front, subkernel, only_for)
            if key not in buffer:
                box = Box(rows.top, rows.bottom, columns.left, columns.right, front, front + current.depth)
                patterns = box_patterns(self._op.ifm, box, by_brick=False, joins_bricks=self._is_u85)
                self._fetch(key, patterns, rows.stored * columns.row_bytes)
            if len(bands) > 1:  # the next band must push out older input first
                buffer.use_until(key, jobs=pipeline.jobs)
            fetched.append(Fetched(key, pipeline.ifm_transfers))
        return fetched

    def _fetch(self, key: Hashable, patterns: list[Pattern], size: int) -> None:
        """Input that is all padding takes its turn in the buffer, and makes no transfer."""
        pipeline = self._pipeline
        buffer = pipeline.ram.inputs
        buffer.allocate(key, size)
        transfers = int(pipeline.transfers.add("ifm", self._task.step, patterns, self._cycles_per_kib))
        pipeline.ifm_transfers += transfers
        self._task.fetches.append(Fetch(self.block_reads, buffer.after_jobs, buffer.after_pieces, transfers))

    def _rows(self, block_top: int, bands: tuple[Band, ...], taps: range, depth: int) -> list[_Rows]:
        """Each band reads on from where the one above it stopped, in whole words of the buffer."""
        op = self._op
        word = input_word(self._pipeline.npu, op.microblock, depth * op.ifm.dtype.itemsize)
        block_bottom = block_top + bands[-1].bottom
        first, end = op.kernel.input_range(op.kernel.y, block_top, block_bottom, taps)

        top = first
        if self._is_u85 and taps.start > 0:  # it has kept the rows that it read for the sub-kernels above
            _, top = op.kernel.input_range(op.kernel.y, block_top, block_bottom, range(taps.start))

        rows = []
        for band in bands:
            ofm_top = block_top + band.top
            _, needed = op.kernel.input_range(op.kernel.y, ofm_top, block_top + band.bottom, taps)
            bottom = min(first + round_up(needed - first, word.height), end)
            rows.append(_Rows(ofm_top, top, bottom, _stored(top, bottom, op.ifm.shape.height, word.height)))
            top = bottom
        return rows

    def _columns(self, block_left: int, block_right: int, taps: range, depth: int) -> _Columns:
        op = self._op
        pixel_bytes = depth * op.ifm.dtype.itemsize
        word = input_word(self._pipeline.npu, op.microblock, pixel_bytes)
        left, right = op.kernel.input_range(op.kernel.x, block_left, block_right, taps)
        pixels = _stored(left, right, op.ifm.shape.width, word.width)
        return _Columns(left, right, pixels * round_up(pixel_bytes, word.depth))


def _stored(first: int, end: int, ifm_size: int, word_size: int) -> int:
    """The room that some rows or columns take in the buffer, which holds whole words and no padding."""
    inside = min(end, ifm_size) - max(first, 0)
    return round_up(max(inside, 0), word_size)
