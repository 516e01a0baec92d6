"""Whether an operation's block fits the NPU's own RAM. The sizes follow Vela's choice of a block."""

from collections.abc import Iterator

from npudriver.npus import BANK_BYTES, TABLE_BYTES, Npu
from npusim.boards.parameters import parameters_of
from npusim.debug.checks.findings import Problem
from npusim.ops.traversal import DOT_PRODUCT, slice_depth, uses_mac
from npusim.ops.types import BRICK, Operation
from npusim.support.arithmetic import ceil_div, round_up

_OUTPUT_BANKS = 2  # the first of the shared RAM
_PAIR = 2  # of blocks in each buffer of a U55 or U65
_FEWEST_BANKS = 16  # with so few, none are set aside for tables
# Accumulators take banks in multiples of these, by the MACs of a core and then by their width in bits.
_GRANULES = {32: {32: 4, 40: 4}, 64: {32: 4, 40: 8}, 128: {32: 8, 40: 12}, 256: {32: 16, 40: 20}}


def workspace_bytes(op: Operation, npu: Npu) -> int:
    """How much of the shared RAM the operation's buffers take."""
    if op.banks is None:
        return 0
    end = op.banks.accumulator_start + _accumulator_banks(op, npu) if uses_mac(op) else op.banks.input_end
    return min(end, _usable_banks(op, npu)) * BANK_BYTES


def overflows(op: Operation, npu: Npu) -> Iterator[Problem]:
    unit = "bytes" if npu.is_u85 else "banks"
    for buffer, needed, room in _u85_buffers(op, npu) if npu.is_u85 else _shared_buffers(op, npu):
        if needed > room:
            cause = f"its {op.block} block needs {needed:,} {unit} of {buffer}, and there are {max(room, 0):,}"
            remedy = "choose a smaller OFM block" + ("" if npu.is_u85 else ", or divide the banks differently")
            yield Problem("block_overflow", op.offset, cause, remedy)


def _usable_banks(op: Operation, npu: Npu) -> int:
    keeps_tables = npu.banks > _FEWEST_BANKS or bool(op.table and op.table.span)
    return npu.banks - keeps_tables * TABLE_BYTES // BANK_BYTES


def _input_bytes(op: Operation, npu: Npu) -> int:
    """Of one block, for one sub-kernel. The U85 stores no padding."""
    pixels, upscale, block = 1, op.kernel.upscale_factor, _block(op, npu)
    for window, outputs, size in zip((op.kernel.y, op.kernel.x), block, op.ifm.shape, strict=False):
        inputs = ceil_div((outputs - 1) * window.stride + min(window.reach, op.kernel.subkernel_reach), upscale)
        pixels *= min(inputs, size) if npu.is_u85 else inputs
    pixel_bytes = (
        min(slice_depth(op, npu) if op.sums_over_depth else block[2], op.ifm.shape.depth) * op.ifm.dtype.itemsize
    )
    return pixels * (pixel_bytes if npu.is_u85 else round_up(pixel_bytes, DOT_PRODUCT))


def _block(op: Operation, npu: Npu) -> tuple[int, int, int]:
    """What one core holds. A result of one row takes one row of buffer, whatever the block's height."""
    height, width, depth = op.block
    return 1 if op.shape.height == 1 else height, width, ceil_div(depth, op.cores)


def _accumulator_banks(op: Operation, npu: Npu) -> int:
    height, width, depth = _block(op, npu)
    size = height * width * round_up(depth, DOT_PRODUCT) * op.accumulator_bits // 8
    return round_up(_PAIR * ceil_div(size, BANK_BYTES), _GRANULES[npu.macs // npu.cores][op.accumulator_bits])


def _shared_buffers(op: Operation, npu: Npu) -> Iterator[tuple[str, int, int]]:
    assert op.banks
    (input_end, input2_start, accumulator_start), top = op.banks, _usable_banks(op, npu)
    needed = _PAIR * ceil_div(_input_bytes(op, npu), BANK_BYTES)
    if uses_mac(op):
        yield "accumulators from AB_START", _accumulator_banks(op, npu), top - accumulator_start
        top = min(top, accumulator_start)
    yield "room up to IFM_IB_END", input_end, top
    if op.ifm2 and op.ifm2.in_memory:
        yield "input buffer below IFM2_IB_START", needed, input2_start - _OUTPUT_BANKS
        if op.ifm2.shape == op.shape:
            yield "input buffer from IFM2_IB_START", needed, input_end - input2_start
    else:
        yield "input buffer below IFM_IB_END", needed, input_end - _OUTPUT_BANKS


def _u85_buffers(op: Operation, npu: Npu) -> Iterator[tuple[str, int, int]]:
    if uses_mac(op):
        parameters, (height, width, depth) = parameters_of(npu), _block(op, npu)
        size = height * width * round_up(depth, BRICK) * op.accumulator_bits // 8
        yield "accumulators", size, parameters.accumulator_bytes
        if op.ifm.in_memory:
            yield "input buffer", _input_bytes(op, npu), parameters.input_bytes
