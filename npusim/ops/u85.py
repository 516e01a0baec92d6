"""Operations as the Ethos-U85 encodes them."""

from dataclasses import replace
from typing import Any

import numpy as np

from npudriver.errors import Fault
from npusim.ops.state import Fields, State, as_type
from npusim.ops.traversal import DOT_PRODUCT
from npusim.ops.types import (
    INDEX_BYTES,
    INTERNAL,
    ChannelScales,
    Dma,
    DmaIndex,
    DmaSide,
    FeatureMap,
    Kernel,
    Kind,
    Operation,
    ResizeAxis,
    Scale,
    Shape,
    Span,
    Table,
    Weights,
)

_UNARY = ("lrelu", "abs", "clz", "not")
_SHIFTS = ("shr", "shl", "lsr")
_AXES = "hwc"
# The function, its input type and the table's size in bytes.
_TABLES: dict[str, tuple[Any, str, int]] = {
    "u8_u8": ("direct", "uint8", 256),
    "s8_s8": ("direct", "int8", 256),
    "s8_s16": ("direct", "int8", 512),
    "s8_s32": ("direct", "int8", 1024),
    "s16_s16": ("interpolated", "int16", 2048),
    "s16_s32": ("interpolated", "int16", 2048),
    "tanh": ("tanh", "int16", 2048),
    "sigmoid": ("sigmoid", "int16", 2048),
}


def operation(state: State, offset: int, kind: Kind, fields: Fields) -> Operation:
    mode, shape = fields.get("mode", ""), state.shape("OFM")
    precision, accumulator = state["OFM_PRECISION"], state["ACC_FORMAT"]
    y, x, z = (_AXES.index(axis) for axis in precision["transpose"])
    ofm, clamp, table = _output(state, _operand(state, "OFM", Shape(shape[y], shape[x], shape[z])))
    height, width = map(int, accumulator["microblock"][1:].split("x"))
    kernel = Kernel() if kind in ("elementwise", "resize") else state.kernel()
    if kind == "elementwise":
        ifm = _elementwise_operand(state, "IFM", shape)
    elif kind == "resize":
        ifm = _operand(state, "IFM", Shape(state.count("KERNEL_HEIGHT"), state.count("KERNEL_WIDTH"), shape.depth))
    elif mode == "none":
        ifm = FeatureMap(shape, state.dtype("IFM"), 0, "none")
    else:
        ifm = _operand(state, "IFM", state.ifm_shape(kernel, shape, kind == "conv" or mode == "reduce_sum"))
    op = Operation(
        offset,
        kind,
        mode,
        shape,
        ifm,
        ofm,
        state.shape("OFM_BLK"),
        Shape(height, width, state.npu.macs // (DOT_PRODUCT * height * width)),
        state.value("BLOCKDEP"),
        _scale(state, "OFM"),
        clamp,
        table=table,
        kernel=kernel,
        axes=(y, x, z),
        reversed_axis=None if precision["reverse"] == "none" else _AXES.index(precision["reverse"]),
    )
    if kind == "elementwise":
        return _elementwise(state, op)
    if kind == "resize":
        axes = (_resize_axis(state, "Y", op.block.height), _resize_axis(state, "X", op.block.width))
        return replace(op, resize=axes, scale=op.scale._replace(multiplier=1))
    return _accumulating(state, op, bool(fields.get("weights_from_ifm2")))


def _scale(state: State, operand: str) -> Scale:
    fields = state[f"{operand}_SCALE"]
    return Scale(fields["scale"], fields["shift"], fields["rounding"], fields["double_round"])


def _operand(state: State, operand: str, shape: Shape) -> FeatureMap:
    storage = state[f"{operand}_PRECISION"]["storage"]
    in_memory = state.feature_map(operand, shape, three_rows=storage == "tile3x1")
    if storage.startswith("tile"):
        return in_memory
    if storage == "none" and operand != "OFM":
        raise Fault(f"the {operand} is needed, and SET_{operand}_PRECISION gives it no storage")
    return FeatureMap(
        shape, in_memory.dtype, in_memory.zero_point, "chain" if storage == "chained" else "none", in_memory.region
    )


def _elementwise_operand(state: State, operand: str, shape: Shape) -> FeatureMap:
    if not state[f"{operand}_BROADCAST"]["scalar"]:
        return _operand(state, operand, state.broadcast(operand, shape))
    dtype = state.dtype(operand)
    scalar = int(np.int64(state.value("OP_SCALAR")).astype(dtype))
    return FeatureMap(Shape(1, 1, 1), dtype, state.zero_point(operand), "scalar", scalar=scalar)


def _output(state: State, ofm: FeatureMap) -> tuple[FeatureMap, tuple[int, int] | None, Table | None]:
    activation = state["ACTIVATION"]
    if state["ACC_FORMAT"]["no_output"]:
        ofm = FeatureMap(ofm.shape, ofm.dtype, 0, "none")
    if ofm.dtype.itemsize == 8:
        return replace(ofm, zero_point=0), None, None
    if activation["function"] == "none":
        return ofm, None if activation["no_clip"] else state.clamp(ofm.dtype), None
    function, input_type, size = _TABLES[activation["function"]]
    dtype = np.dtype(input_type)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if not activation["no_clip"]:
        low, high = max(low, state.clamp(dtype)[0]), min(high, state.clamp(dtype)[1])
    span = Span(INTERNAL, activation["table"] * size, size)
    table = Table(function, span, np.iinfo(dtype).min, keeps_fraction=activation["function"] == "s16_s32")
    return replace(ofm, zero_point=as_type(state.value("OFM_ZERO_POINT"), dtype)), (low, high), table


def _elementwise(state: State, op: Operation) -> Operation:
    def input_scale(operand: str, dtype: np.dtype) -> Scale:
        applies = op.mode not in ("mul", "div") and (dtype.itemsize == 1 or dtype == np.int16)
        return _scale(state, operand) if applies else Scale()

    ifm2 = None if op.mode in _UNARY else _elementwise_operand(state, "IFM2", op.shape)
    scale = op.scale
    if op.mode in _SHIFTS:
        scale = scale._replace(multiplier=1, shift=0)
    elif op.mode == "mul" and op.ifm.dtype.itemsize == 4:
        scale = scale._replace(multiplier=1)
    return replace(
        op,
        ifm2=ifm2,
        scale=scale,
        ifm_scale=input_scale("IFM", op.ifm.dtype),
        ifm2_scale=input_scale("IFM2", (ifm2 or op.ifm).dtype) if ifm2 or op.mode == "lrelu" else Scale(),
    )


def _resize_axis(state: State, axis: str, block: int) -> ResizeAxis:
    numerator, step = state.count(f"RESIZE_{axis}_SCALE_N"), state[f"RESIZE_{axis}_STEP"]
    denominator = step["one_step_int"] * numerator + step["one_step_mod"]
    if step["block_step_int"] * numerator + step["block_step_mod"] != (block - 1) * denominator:
        raise Fault(f"a block step in SET_RESIZE_{axis}_STEP that is not {block - 1} single steps is not modelled")
    return ResizeAxis(numerator, denominator, state.value(f"RESIZE_{axis}_OFFSET"))


def _accumulating(state: State, op: Operation, weights_from_ifm2: bool) -> Operation:
    accumulator = state["ACC_FORMAT"]
    wide = accumulator["format"] == "i48"
    changes: dict[str, Any] = {"accumulator_bits": 48 if wide else 32, "accumulator_input": accumulator["input"]}
    if not state["OFM_PRECISION"]["global_scale"]:
        streams = state.streams("SCALE", 1)
        changes["channel_scales"] = ChannelScales(streams, 6, 15) if wide else ChannelScales(streams, 4, 31)
    if accumulator["input"] == "ifm2":
        changes["ifm2"] = _operand(state, "IFM2", op.shape)

    if op.mode == "average":  # the reciprocal of the count takes the place of OFM_SCALE's multiplier and shift
        changes["scale"] = op.scale._replace(multiplier=1, shift=0)
    if op.kind == "pool":
        return replace(op, **changes)
    if op.microblock.depth < 8:
        raise Fault(f"SET_ACC_FORMAT microblock={accumulator['microblock']} is not modelled on {state.npu.name}")
    if weights_from_ifm2:
        changes["ifm2"] = _operand(state, "IFM2", Shape(1, op.shape.depth, op.ifm.shape.depth))
    else:
        fast, sparse = state["WEIGHT_FORMAT"]["decoder"] == "fast", bool(state["WEIGHT_FORMAT"]["sparse"])
        changes["weights"] = Weights(state.streams("WEIGHT", 1 if fast else state.npu.decoders), fast, sparse)
    return replace(op, **changes)


def dma(state: State, offset: int) -> Dma:
    state.require("DMA0_SRC_REGION", f"on {state.npu.name}", internal=(0,))
    if state["DMA0_SRC_REGION"]["indexed"]:
        state.require("DMA0_DST_REGION", "for a source that is indexed too", indexed=(0,))
    dimensions = state["DMA0_SRC_REGION"]["dimensions"]
    rows = state.value("DMA0_SIZE0") if dimensions != "1d" else 1
    planes = state.value("DMA0_SIZE1") if dimensions == "3d" else 1

    def side(register: str) -> DmaSide:
        end = state[f"{register}_REGION"]
        strides = (state.address(f"{register}_STRIDE0"), state.address(f"{register}_STRIDE1"))
        region = INTERNAL if end["internal"] else end["region"]
        return DmaSide(region, state.address(register), *strides, bool(end["indexed"]))

    source, target, index = side("DMA0_SRC"), side("DMA0_DST"), None
    if source.indexed or target.indexed:
        plane_stride = INDEX_BYTES * rows + state.address("DMA0_IDX_SKIP1")
        index = DmaIndex(state.region("DMA0_IDX"), state.address("DMA0_IDX"), plane_stride, state.value("DMA0_IDX_MAX"))
    return Dma(offset, source, target, state.value("DMA0_LEN"), rows, planes, index)
