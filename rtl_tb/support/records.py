"""What the model's steps should become in the records of npu_pkg.sv, by their fields' names."""

from npusim.ops.types import INTERNAL

ROUNDINGS = ("double", "truncate", "natural")  # in the order of their codes
_WORD = 1 << 32
_TABLE_START = 14 * 1024


def _located(name, pointer, start):
    return {name: (pointer.address + start) % _WORD}


def expected_transfer(dma, bases):
    source, to_table = bases[dma.source.region], dma.target.region == INTERNAL
    fields = {"bytes": dma.nbytes, "to_table": to_table, "source_port": source.port == "ext", "target_port": False}
    fields |= _located("source", source, dma.source.start)
    if to_table:
        return fields | {"target": dma.target.start - _TABLE_START}
    return fields | _located("target", bases[dma.target.region], dma.target.start)


def expected_operation(op, bases):
    """Every field that matters: a tile that holds nothing has no base, and may be of any height."""
    fields = {"depthwise": op.kind == "depthwise", "part_kernel": op.kernel.part_kernel, "blockdep": op.blockdep}
    fields |= {f"block_{axis}_m1": size - 1 for axis, size in op.block._asdict().items()}
    fields |= {"input_end": op.banks.input_end, "accumulator_start": op.banks.accumulator_start}
    fields |= {"rounding": ROUNDINGS.index(op.scale.rounding), "table_enable": bool(op.table)}
    fields |= {"clamp_min": op.clamp[0] % 256, "clamp_max": op.clamp[1] % 256}
    if op.table:
        fields["table_slot"] = (op.table.span.start - _TABLE_START) // 256
    for name, window in (("y", op.kernel.y), ("x", op.kernel.x)):
        fields |= {f"{name}.taps_m1": window.taps - 1, f"{name}.stride_m1": window.stride - 1}
        fields |= {f"{name}.dilated": window.dilation - 1, f"{name}.pad_before": window.pad_before}
    for name, (span,) in (("weights", op.weights.streams), ("scales", op.channel_scales.streams)):
        fields |= _located(f"{name}.address", bases[span.region], span.start)
        fields |= {f"{name}.bytes": span.length, f"{name}.port": bases[span.region].port == "ext"}
    for name, operand in (("ifm", op.ifm), ("ofm", op.ofm)):
        fields |= {f"{name}.{key}": value for key, value in _feature_map(operand, bases[operand.region]).items()}
    return fields


def _feature_map(operand, pointer):
    fields = {f"{axis}_m1": size - 1 for axis, size in operand.shape._asdict().items()}
    fields |= {name: getattr(operand, name) % _WORD for name in ("stride_y", "stride_x", "stride_brick")}
    fields |= {"zero_point": operand.zero_point % 256, "bricked": operand.bricked, "port": pointer.port == "ext"}
    for tile in operand.tiles:
        right, lower = tile.left > 0, tile.top > 0
        fields |= _located(f"base{2 * lower + right}", pointer, tile.base)
        if right:
            fields["width0_m1"] = tile.left - 1
        if lower:
            fields[f"height{int(right)}_m1"] = tile.top - 1
    return fields
