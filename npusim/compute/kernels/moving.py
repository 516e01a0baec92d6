"""Kernels that move bytes: transfers, staging the inputs, and storing the results."""

from functools import partial
from typing import NamedTuple

from npusim.compute.kernels.calls import OUTPUTS, Batch, Kernel, Word
from npusim.ops.types import BRICK
from npusim.support.native.writer import Code, Value

FILL_BYTES = 4 * BRICK  # are written at a time


class Copy(NamedTuple):
    planes: Word
    rows: Word
    length: Word
    source: Word
    source_plane: Word
    source_row: Word
    target: Word
    target_plane: Word
    target_row: Word


def _copy(code: Code, it: Copy, _: Batch) -> None:
    for plane in code.range(it.planes):
        for row in code.range(it.rows):
            source = code.pointer(it.source + plane * it.source_plane + row * it.source_row)
            target = code.pointer(it.target + plane * it.target_plane + row * it.target_row)
            code.procedure("llvm.memmove.p0.p0.i64", target, source, it.length, code.number(0, bits=1))


class Compare(NamedTuple):
    found: Word
    expected: Word
    length: Word


def _compare(code: Code, it: Compare, _: Batch) -> None:
    """Refuses the step if the bytes differ."""
    zero = code.number(0, bits=32)
    order = code.intrinsic("memcmp", zero, code.pointer(it.found), code.pointer(it.expected), it.length)
    with code.when(order.differs_from(0)):
        code.give(1)


class Fill(NamedTuple):
    target: Word
    length: Word  # of a row, in bytes; it is rounded up to FILL_BYTES
    rows: Word
    target_row: Word
    pattern: Word  # 32 bits


def _fill(code: Code, it: Fill, _: Batch) -> None:
    pattern = it.pattern.resized(32).spread(BRICK)
    for row in code.range(it.rows):
        for done in code.range(it.length, FILL_BYTES):
            code.store(it.target + row * it.target_row + done, pattern)


class Stage(NamedTuple):
    """A tile of a feature map. Each value has an exclusive or with `flip`, is read as signed, and gains `offset`."""

    height: Word
    width: Word
    whole_bricks: Word
    last_lanes: Word  # of a brick that follows those
    source: Word
    source_row: Word
    source_column: Word
    source_brick: Word
    target: Word
    target_row: Word
    target_column: Word
    flip: Word
    offset: Word


def _stage(source_bits: int, staged_bits: int, code: Code, it: Stage, _: Batch) -> None:
    def row_of_bricks(y: Value, brick: Value, mask: Value | None) -> None:
        source = it.source + y * it.source_row + brick * it.source_brick
        target = it.target + y * it.target_row + brick * (BRICK * staged_bits // 8)
        for x in code.range(it.width):
            raw = code.load(source + x * it.source_column, source_bits, BRICK, mask)
            code.store(target + x * it.target_column, (raw ^ it.flip).resized(staged_bits) + it.offset, mask)

    for y in code.range(it.height):
        for brick in code.range(it.whole_bricks):
            row_of_bricks(y, brick, None)
        with code.when(it.last_lanes > 0):
            row_of_bricks(y, it.whole_bricks, code.first_lanes(it.last_lanes, BRICK))


class Store(NamedTuple):
    target_brick: Word


def _store(bits: int, code: Code, it: Store, batch: Batch) -> None:
    """From the narrow values to the OFM."""

    def each_pixel(mask: Value | None) -> None:
        for pixel in code.range(batch.pixels):
            target = batch.address(code, OUTPUTS, pixel) + batch.brick * it.target_brick
            code.store(target, code.load(batch.narrow(pixel), 32, BRICK).resized(bits), mask)

    with code.when(batch.lanes < BRICK):
        each_pixel(code.first_lanes(batch.lanes, BRICK))
    with code.when(batch.lanes.equals(BRICK)):
        each_pixel(None)


class Scatter(NamedTuple):
    target_channel: Word


def _scatter(bits: int, code: Code, it: Scatter, batch: Batch) -> None:
    """As `_store`, for an OFM that is transposed or reversed so that its channels do not follow each other."""
    for pixel in code.range(batch.pixels):
        target = batch.address(code, OUTPUTS, pixel) + batch.brick * BRICK * it.target_channel
        for lane in code.range(batch.lanes):
            code.store(target + lane * it.target_channel, code.load(batch.narrow(pixel) + lane * 4, 32).resized(bits))


KERNELS = {
    "copy": Kernel(Copy, _copy),
    "compare": Kernel(Compare, _compare),
    "fill": Kernel(Fill, _fill),
    **{
        f"stage_{source}_as_{staged}": Kernel(Stage, partial(_stage, source, staged))
        for source, staged in ((8, 16), (16, 16), (8, 32), (16, 32), (32, 32))
    },
    **{f"store_{bits}": Kernel(Store, partial(_store, bits)) for bits in (8, 16, 32)},
    **{f"scatter_{bits}": Kernel(Scatter, partial(_scatter, bits)) for bits in (8, 16, 32)},
}
