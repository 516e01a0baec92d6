"""Operations as the Ethos-U55 and U65 encode them."""

from dataclasses import replace

import numpy as np

from npudriver.npus import TABLE_BYTES
from npusim.ops.state import Fields, State, as_type
from npusim.ops.types import (
    INTERNAL,
    Banks,
    ChannelScales,
    Dma,
    DmaSide,
    FeatureMap,
    Kernel,
    Kind,
    Operation,
    Scale,
    Shape,
    Span,
    Table,
    Weights,
)

_UNARY = ("lrelu", "abs", "clz")
_UNSCALED = ("max", "min", "clz", "shr", "shl")  # modes that OFM_SCALE does not reach
_TABLE_SLOT_BYTES = 256
_INT32_RANGE = (-(1 << 31), (1 << 31) - 1)
_ADD_HEADROOM_BITS = {1: 20, 2: 15}  # by operand size: how far TFLite shifts operands up before it scales them


def operation(state: State, offset: int, kind: Kind, fields: Fields) -> Operation:
    mode, shape, npu = fields.get("mode", ""), state.shape("OFM"), state.npu
    kernel = Kernel() if kind == "elementwise" else state.kernel()
    ifm = _input(state, "IFM", state.ifm_shape(kernel, shape, kind == "conv" or mode == "reduce_sum"))
    ofm, clamp, table = _output(state, state.feature_map("OFM", shape))
    precision = state["OFM_PRECISION"]
    scale = Scale(rounding=precision["rounding"])
    if precision["global_scale"] and mode not in _UNSCALED:
        scale = scale._replace(multiplier=state["OFM_SCALE"]["scale"], shift=state["OFM_SCALE"]["shift"])
    cores = npu.cores if state["PARALLEL_MODE"]["mode"] == "dual_core" else 1
    op = Operation(
        offset,
        kind,
        "sum" if mode == "average" and not kernel.is_padded else mode,  # OFM_SCALE then holds the division
        shape,
        ifm,
        ofm,
        state.shape("OFM_BLK"),
        Shape(*npu.microblock or ()),
        state.value("BLOCKDEP"),
        scale,
        clamp,
        table=table,
        kernel=kernel,
        accumulator_bits=40 if state["ACC_FORMAT"]["format"] == "i40" else 32,
        cores=cores,
        banks=Banks(state.value("IFM_IB_END"), state.value("IFM2_IB_START"), state.value("AB_START")),
    )
    if kind == "elementwise":
        return _elementwise(state, op)
    if op.mode == "average":  # the NPU divides by the count itself, in place of any scale
        return replace(op, scale=Scale(rounding="truncate" if scale.rounding == "truncate" else "symmetric"))
    records = None
    if op.mode != "max" and not precision["global_scale"]:
        records = ChannelScales(state.streams("SCALE", cores), bias_bytes=5, multiplier_bits=32)
    weights = None if kind == "pool" else Weights(state.streams("WEIGHT", cores))
    return replace(op, channel_scales=records, weights=weights)


def _input(state: State, operand: str, shape: Shape) -> FeatureMap:
    return replace(state.feature_map(operand, shape), zero_point=_input_zero_point(state, operand))


def _input_zero_point(state: State, operand: str) -> int:
    return state.zero_point(operand) if state.dtype(operand).itemsize < 4 else 0


def _output(state: State, ofm: FeatureMap) -> tuple[FeatureMap, tuple[int, int] | None, Table | None]:
    function, clip_range = state["ACTIVATION"]["function"], state["ACTIVATION"]["clip_range"]
    clipped = ofm.dtype if clip_range == "ofm" else np.dtype(clip_range)
    if clipped.itemsize > 2:
        # Saturates: the Python core's softmax doubles 2^30 when one input outweighs the rest, and needs 2^31 - 1.
        return replace(ofm, zero_point=0), _INT32_RANGE, None
    low, high = state.clamp(clipped)
    of_type = np.iinfo(clipped)
    clamp = (max(low, of_type.min), min(high, of_type.max))
    if function == "relu":
        return ofm, clamp, None
    if function in ("tanh", "sigmoid"):
        return ofm, clamp, Table(function, None, result_clamp=clamp)
    start = state.npu.internal_bytes - TABLE_BYTES + int(function.removeprefix("table")) * _TABLE_SLOT_BYTES
    if clipped.itemsize == 2:
        return ofm, clamp, Table("interpolated", Span(INTERNAL, start, TABLE_BYTES))
    return ofm, clamp, Table("direct", Span(INTERNAL, start, 256 * ofm.dtype.itemsize), of_type.min)


def _elementwise(state: State, op: Operation) -> Operation:
    if op.ifm.dtype.itemsize == 4:  # OFM_SCALE then only shifts
        op = replace(op, scale=op.scale._replace(multiplier=1))
    if op.mode == "lrelu":  # OFM_SCALE is the slope, so it applies to negative inputs alone
        return replace(op, ifm2_scale=op.scale, scale=Scale())
    if op.mode == "shl" and op.clamp == _INT32_RANGE:
        op = replace(op, clamp=None)  # high bits are lost: Vela gives TOSA's LOGICAL_LEFT_SHIFT to this alone
    if op.mode in _UNARY:
        return op
    broadcast = state["IFM2_BROADCAST"]
    if broadcast["scalar"]:
        dtype = state.dtype("IFM2")
        scalar = as_type(state.value("IFM2_SCALAR"), dtype)
        ifm2 = FeatureMap(Shape(1, 1, 1), dtype, _input_zero_point(state, "IFM2"), "scalar", scalar=scalar)
    else:
        ifm2 = _input(state, "IFM2", state.broadcast("IFM2", op.shape))
    scales = _operand_scales(state, op.ifm.dtype) if op.mode in ("add", "sub") else (Scale(), Scale())
    swap = bool(broadcast["swap_operands"])
    return replace(op, ifm2=ifm2, ifm_scale=scales[swap], ifm2_scale=scales[not swap], swap_operands=swap)


def _operand_scales(state: State, dtype: np.dtype) -> tuple[Scale, Scale]:
    """For operands A and B, which are IFM and IFM2 unless they are swapped."""
    precision, a_scale = state["IFM_PRECISION"], state["OPA_SCALE"]
    if dtype.itemsize not in _ADD_HEADROOM_BITS:
        return Scale(), Scale()
    if precision["scaling"] == "both_16_bit":
        return Scale(a_scale["scale"] % (1 << 16)), Scale(state["OPB_SCALE"]["scale"])
    headroom = _ADD_HEADROOM_BITS[dtype.itemsize]
    scaled, shifted = (
        Scale(a_scale["scale"], a_scale["shift"], precision["rounding"], headroom),
        Scale(1 << headroom - 1),
    )
    return (scaled, shifted) if precision["scaling"] == "a_32_bit" else (shifted, scaled)


def dma(state: State, offset: int) -> Dma:
    source, target = state["DMA0_SRC_REGION"], state["DMA0_DST_REGION"]
    dimensions, length = max(source["dimensions"], target["dimensions"]), state.value("DMA0_LEN")
    rows = state.value("DMA0_SIZE0") if dimensions != "1d" else 1
    planes = state.value("DMA0_SIZE1") if dimensions == "3d" else 1
    _require_modelled_transfer(state, planes)

    def side(end: Fields, register: str) -> DmaSide:
        row_stride = length + (state.address("DMA0_SKIP0") if end["dimensions"] != "1d" else 0)
        plane_stride = rows * row_stride + (state.address("DMA0_SKIP1") if end["dimensions"] == "3d" else 0)
        return DmaSide(
            INTERNAL if end["internal"] else end["region"], state.address(register), row_stride, plane_stride
        )

    return Dma(offset, side(source, "DMA0_SRC"), side(target, "DMA0_DST"), length, rows, planes)


def _require_modelled_transfer(state: State, planes: int) -> None:
    npu = state.npu
    state.require("DMA0_SRC_REGION", f"on {npu.name}", internal=(0,))
    if npu.family.name == "u55":
        for register in ("DMA0_SRC_REGION", "DMA0_DST_REGION"):
            state.require(register, f"on {npu.name}", dimensions=("1d",))
    if state["DMA0_SRC_REGION"]["dimensions"] != "1d":
        state.require("DMA0_DST_REGION", "for a source that skips too", dimensions=("1d",))
    if planes > 1:  # Vela and Linux's driver disagree on whether SKIP1 comes on top of the rows' skips
        state.require("DMA0_SKIP0", "for a transfer of several planes", bytes=(0,))
    if state["DMA0_DST_REGION"]["internal"]:  # the region is then a mask of cores
        every_core = (1 << npu.cores) - 1
        masks = [mask for mask in range(8) if mask & every_core == every_core]
        state.require("DMA0_DST_REGION", "for internal RAM, as it leaves out a core", region=masks)
