"""Works out which rows of its input each stripe of an upscaling convolution should read."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from npusim.debug.verification.causes.journal import Computation
from npusim.ops.types import Operation, Tile
from npusim.support.arithmetic import ceil_div

_UPSCALE = 2


def corrected_stripes(commands: Iterable[Computation], input_rows: int) -> dict[Computation, Operation]:
    """Those stripes of one operator that do not go on where the stripe above them left off, each put right."""
    corrected = {}
    for column in _columns(commands):
        top = column[0].work
        for command in column[1:]:
            right = _placed_below(top, command.work, input_rows)
            if (right.ifm.tiles, right.kernel.y) != (command.work.ifm.tiles, command.work.kernel.y):
                corrected[command] = right
    return corrected


def _columns(commands: Iterable[Computation]) -> Iterator[list[Computation]]:
    """Stripes that adjoin in the result, from the top of one batch to its bottom."""
    ending_at: dict[int, list[Computation]] = {}
    for command in commands:
        op = command.work
        start = op.ofm.tiles[0].base
        above = ending_at.get(start)
        # The last stripes of a batch have run out of input, so one that has some begins the next batch.
        continues = above and (above[-1].work.ifm.tiles or not op.ifm.tiles)
        if above and not continues:
            yield ending_at.pop(start)
        if continues or op.ifm.tiles:
            column = ending_at.pop(start, [])
            column.append(command)
            ending_at[start + op.shape.height * op.ofm.stride_y] = column
    yield from ending_at.values()


def _placed_below(top: Operation, op: Operation, input_rows: int) -> Operation:
    output_row = (op.ofm.tiles[0].base - top.ofm.tiles[0].base) // op.ofm.stride_y
    upscaled_row = output_row - top.kernel.y.pad_before
    first_row = max(ceil_div(upscaled_row, _UPSCALE), 0)
    before = first_row * _UPSCALE - upscaled_row
    needed = op.kernel.y.padded_input(op.shape.height) - before
    rows = max(min(ceil_div(needed, _UPSCALE), input_rows - first_row), 0)
    window = op.kernel.y._replace(pad_before=before, pad_after=max(needed - rows * _UPSCALE, 0))
    shape = top.ifm.shape._replace(height=rows)
    tile = Tile(top.ifm.tiles[0].base + first_row * top.ifm.stride_y, 0, 0, rows, shape.width)
    ifm = replace(top.ifm, shape=shape, tiles=(tile,) if rows else ())
    return replace(op, ifm=ifm, kernel=replace(op.kernel, y=window))
