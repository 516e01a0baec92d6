"""Where an access may go, and how it must be aligned."""

from collections.abc import Iterator

from npudriver import limits
from npudriver.isa.registers import ALIGNMENT
from npudriver.layouts import LAYOUTS
from npudriver.npus import U55, Npu
from npudriver.program import NpuNode, Program
from npusim.debug.checks.findings import Problem
from npusim.debug.checks.footprints import WORKSPACE, Access
from npusim.ops.types import BRICK, INTERNAL, Dma, FeatureMap, Operation, Work


def forbidden_access(access: Access, offset: int | None, program: Program, memory_mode: str) -> Iterator[Problem]:
    if access.what == WORKSPACE or not access.addresses:
        return
    npu, addresses = program.npu, access.addresses
    touched = f"{access.describe(addresses)} ({access.what})"
    action = f"the host uses {touched}" if offset is None else f"it {access.verb} {touched}"
    if access.memory is None:
        cause = f"{action}, and the file gives that region no memory"
        yield Problem("outside_region", offset, cause, "correct the region number, or give the region memory")
        return
    memory = None if access.region == INTERNAL else program.memories[access.memory]
    size = memory.size if memory else npu.internal_bytes
    if addresses.low < access.base:
        yield Problem("outside_region", offset, f"{action}, before its start", "correct the address or the strides")
    elif size is None:
        limits.require_within(addresses.high, limits.REGION_BYTES, f"the size of {access.where} in bytes")
    elif addresses.high > size:
        larger = f", or give the region {addresses.high - access.base:,} bytes" if memory else ""
        cause = f"{action}, which ends at {size - access.base:#x}"
        yield Problem("outside_region", offset, cause, f"correct the address, the shape or the strides{larger}")
    if not (memory and access.writes):
        return
    if LAYOUTS[memory_mode][memory.role] == "ext" and not npu.family.ext_writable:
        cause = f"{action}, but {memory_mode} puts the {memory.role} behind the read-only port of {npu.name}"
        remedy = "write to an arena in SRAM, as Shared_Sram and Sram_Only have it"
        yield Problem("read_only_port", offset, cause, remedy)
    elif memory.role == "constants":
        yield Problem(
            "write_to_constants", offset, f"{action}, which holds the constants", "write to the arena instead"
        )


def misaligned_regions(node: NpuNode) -> Iterator[Problem]:
    for number, region in node.regions.items():
        if region.offset % ALIGNMENT:
            cause = f"region {number} starts at {region.offset:#x} of its memory"
            yield Problem("misaligned", None, cause, f"start it at a multiple of {ALIGNMENT} bytes")


def misalignments(work: Work, npu: Npu) -> Iterator[Problem]:
    for what, value, multiple in _of_transfer(work, npu) if isinstance(work, Dma) else _of_operation(work):
        if value % multiple:
            cause = f"its {what} is {value:#x}, which is no multiple of {multiple}"
            yield Problem("misaligned", work.offset, cause, f"make the {what} a multiple of {multiple} bytes")


def _of_operation(op: Operation) -> Iterator[tuple[str, int, int]]:
    for name, operand in (("IFM", op.ifm), ("IFM2", op.ifm2), ("OFM", op.ofm)):
        if operand and operand.in_memory:
            multiple = ALIGNMENT if operand.bricked else operand.dtype.itemsize
            yield from ((f"{name} base address", tile.base, multiple) for tile in operand.tiles)
            yield from ((f"{name}_STRIDE_{axis}", stride, multiple) for axis, stride in _strides_taken(operand))
    for name, group in (("weight", op.weights), ("scale", op.channel_scales)):
        for span in group.streams if group else ():
            if span.length:
                yield f"{name} address", span.start, ALIGNMENT
                yield f"{name} length", span.length, ALIGNMENT


def _strides_taken(operand: FeatureMap) -> Iterator[tuple[str, int]]:
    """A stride leads to a second row, column or brick of a tile. Where there is none, it may hold anything."""
    if any(tile.height > 1 for tile in operand.tiles):
        yield "Y", operand.stride_y
    if any(tile.width > 1 for tile in operand.tiles):
        yield "X", operand.stride_x
    if operand.shape.depth > BRICK:
        yield "C", operand.stride_brick


def _of_transfer(dma: Dma, npu: Npu) -> Iterator[tuple[str, int, int]]:
    """Only the U55 needs alignment in memory. All need it in the NPU's own RAM."""
    if npu.family == U55:
        yield "DMA source address", dma.source.start, ALIGNMENT
    if npu.family == U55 or dma.target.region == INTERNAL:
        yield "DMA target address", dma.target.start, ALIGNMENT
    if dma.target.region == INTERNAL:
        yield "DMA length", dma.length, ALIGNMENT
