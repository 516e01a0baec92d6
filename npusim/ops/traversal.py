"""The order in which the MAC array walks a kernel. It fixes the order of the weights, and the work in a block."""

from npudriver.npus import Npu
from npusim.ops.types import Operation
from npusim.support.arithmetic import ceil_div

DOT_PRODUCT = 8  # input channels that one unit multiplies in a cycle


def uses_mac(op: Operation) -> bool:
    return op.kind not in ("elementwise", "resize")


def is_sparse(op: Operation) -> bool:
    return op.weights is not None and op.weights.sparse


def is_part_kernel(op: Operation) -> bool:
    return op.kind == "conv" and op.kernel.part_kernel


def slice_depth(op: Operation, npu: Npu) -> int:
    """How many IFM channels a convolution or a reduce-sum takes into the input buffer at a time."""
    size = op.ifm.dtype.itemsize
    if is_part_kernel(op):
        return 16
    if not npu.is_u85:
        return 32 // size
    if size == 4 or (npu.macs <= 256 and op.microblock.depth == 16 and not is_sparse(op)):
        return 32
    return 128 if is_sparse(op) and size == 1 else 64


def subkernels(op: Operation, npu: Npu) -> list[tuple[range, range]]:
    """The rows and columns of taps in each. The U85 goes down the kernel first, and the others across it."""
    rows, columns = op.kernel.pieces(op.kernel.y), op.kernel.pieces(op.kernel.x)
    return [(y, x) for x in columns for y in rows] if npu.is_u85 else [(y, x) for y in rows for x in columns]


def passes(op: Operation, npu: Npu) -> int:
    """Over each block: one for each sub-kernel and each slice of the IFM's channels."""
    kernel = op.kernel
    slices = ceil_div(op.ifm.shape.depth, slice_depth(op, npu)) if op.sums_over_depth else 1
    return len(kernel.pieces(kernel.y)) * len(kernel.pieces(kernel.x)) * slices


def tap_group(op: Operation, npu: Npu) -> int:
    """A sub-kernel's taps are padded to a multiple of this."""
    narrow = op.ifm.dtype.itemsize == 1
    if op.kind == "depthwise":
        return 10 if npu.is_u85 else 4
    if not is_part_kernel(op):
        return 1
    if npu.is_u85:
        return 5 if narrow and not is_sparse(op) else 10
    return 4 if narrow else 2
