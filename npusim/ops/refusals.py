"""Settings that can be encoded, but that the hardware lacks or whose result no source establishes.

Each is refused by its register, field and value. docs/reference/instructions.md lists them.
"""

import numpy as np

from npudriver.errors import Fault
from npusim.ops.state import State
from npusim.ops.types import Operation

_LARGEST_PADDED_AVERAGE = 8  # taps along an axis, on the U55 and U65
_LARGEST_DOUBLE_ROUND = 30
_CHAINING_BUFFERS = range(3)
_U55_SCALED_MODES = ("add", "sub", "mul", "abs", "lrelu")
_U55_TABLES = {"int8": ("int8", "int32"), "uint8": ("uint8", "int32"), "int16": ("int16",)}  # results, by input type
_U85_TABLE_RESULTS = {"u8_u8": "b8", "s8_s8": "b8", "s8_s32": "b32", "s16_s32": "b32"}  # the others give 16 bits


def require_modelled(state: State, op: Operation) -> None:
    _require_operands(state, op)
    _require_kernel(state, op)
    if state.npu.is_u85:
        _require_u85_accumulators(state, op)
        _require_u85_storage(state, op)
        _require_u85_output(state, op)
    else:
        _require_u55_modes(state, op)
        _require_u55_activation(state, op)


def _require_operands(state: State, op: Operation) -> None:
    if op.kind in ("conv", "depthwise") or op.mode.startswith("argmax"):
        state.require("IFM_PRECISION", f"for {op.title}", precision=("b8", "b16"))
    if op.ifm2 and op.ifm2.storage != "scalar" and (op.kind == "elementwise" or op.title == "matmul"):
        width = state["IFM_PRECISION"]["precision"]
        state.require("IFM2_PRECISION", f"beside a {width} IFM", precision=(width,))
    if op.kind in ("elementwise", "resize"):
        state.require("IFM_UPSCALE", f"for {op.title}", mode=("none",))


def _require_kernel(state: State, op: Operation) -> None:
    where = f"for {op.title}"
    if op.kind == "pool":
        state.require("KERNEL_STRIDE", where, dilate_x=(0,), dilate_y=(0,))
    for size, window in (("HEIGHT", op.kernel.y), ("WIDTH", op.kernel.x)):
        if window.dilation > 1:
            state.require(f"KERNEL_{size}_M1", "for a dilated kernel, whose size is odd", value=(window.reach - 1,))
    if op.mode == "reduce_sum":
        state.require("OFM_DEPTH_M1", where, value=(0,))
    if op.mode in ("reduce_sum", "argmax_x") or op.title == "matmul":
        state.require("KERNEL_HEIGHT_M1", where, value=(0,))
    if op.mode in ("reduce_sum", "argmax_y") or op.title == "matmul":
        state.require("KERNEL_WIDTH_M1", where, value=(0,))


def _require_u55_modes(state: State, op: Operation) -> None:
    if state.npu.cores == 1:
        state.require("PARALLEL_MODE", f"on {state.npu.name}", mode=("single_core",))
    if op.kind != "elementwise":
        state.require("ACC_FORMAT", f"for {op.title}", format=("i32", "i40"))
    elif op.mode in _U55_SCALED_MODES:
        state.require("OFM_PRECISION", f"for {op.title}", global_scale=(1,))
        if op.ifm.dtype.itemsize < 4 and op.ofm.dtype.itemsize == 4 and not op.table:
            state.require("OFM_SCALE", f"for {op.title} from {op.ifm.dtype} to 32 bits", scale=(1,))
    if op.mode == "average":
        for size in ("HEIGHT", "WIDTH"):
            state.require(f"KERNEL_{size}_M1", "for a padded average", value=range(_LARGEST_PADDED_AVERAGE))
    if op.ofm.dtype.itemsize == 4:
        state.require("OFM_PRECISION", "for a 32-bit OFM", signed=(1,))


def _require_u55_activation(state: State, op: Operation) -> None:
    function, clip_range = state["ACTIVATION"]["function"], state["ACTIVATION"]["clip_range"]
    clipped = op.ofm.dtype.name if clip_range == "ofm" else clip_range
    if function == "relu":
        is_modelled = np.can_cast(clipped, op.ofm.dtype)
    elif function in ("tanh", "sigmoid"):
        is_modelled = clipped == op.ofm.dtype.name == "int16"
    else:
        is_modelled = op.ofm.dtype.name in _U55_TABLES.get(clipped, ())
    if not is_modelled:
        setting = f"SET_ACTIVATION function={function} clip_range={clip_range}"
        raise Fault(f"{setting} is not modelled for an OFM of {op.ofm.dtype}")


def _require_u85_accumulators(state: State, op: Operation) -> None:
    where, accumulator = f"for {op.title}", state["ACC_FORMAT"]
    if op.kind in ("elementwise", "resize") or op.mode == "average":
        state.require("OFM_PRECISION", where, global_scale=(1,))
    if op.kind in ("elementwise", "resize"):
        state.require("ACC_FORMAT", where, no_output=(0,))
    if op.mode.startswith("argmax"):
        state.require("ACC_FORMAT", where, input=("reset",))
    if op.title == "matmul":
        state.require("ACC_FORMAT", where, input=("reset", "keep"))
        state.require("WEIGHT_FORMAT", where, decoder=("standard",), sparse=(0,))
        state.require("OFM_HEIGHT_M1", where, value=(0,))
    if op.weights:
        state.require("KERNEL_STRIDE", f"on {state.npu.name}", decomposition=("d8x8",))
    if op.kind == "depthwise":
        state.require("WEIGHT_FORMAT", where, decoder=("standard",), sparse=(0,))
    if op.accumulator_input == "ifm2":
        width = "b64" if accumulator["format"] == "i48" else "b32"
        state.require("IFM2_PRECISION", f"for {accumulator['format']} accumulators", precision=(width,), signed=(1,))
    if op.accumulator_input == "keep" and any(size > block for size, block in zip(op.shape, op.block, strict=True)):
        raise Fault(f"SET_ACC_FORMAT input=keep is not modelled for a {op.shape} OFM: one {op.block} block is kept")


def _require_u85_storage(state: State, op: Operation) -> None:
    for name, operand in (("IFM", op.ifm), ("IFM2", op.ifm2), ("OFM", op.ofm)):
        storage = operand and operand.storage
        if storage == "scalar":
            state.require(f"{name}_BROADCAST", "for a scalar", height=(0,), width=(0,), depth=(0,))
        if storage == "chain":
            state.require(f"{name}_REGION", "for a chaining buffer", region=_CHAINING_BUFFERS)
        if storage == "chain" and name != "OFM" and op.kind != "elementwise":
            raise Fault(f"SET_{name}_PRECISION storage=chained is not modelled for {op.title}")
    if op.ifm.storage == "scalar" and op.ifm2:
        state.require("IFM2_BROADCAST", "beside a scalar IFM", scalar=(0,))
    if op.kind == "resize":
        state.require("IFM2_ZERO_POINT", f"for {op.title}", value=(0,))


def _require_u85_output(state: State, op: Operation) -> None:
    for name, scale in (("IFM", op.ifm_scale), ("IFM2", op.ifm2_scale), ("OFM", op.scale)):
        if scale.double_round > _LARGEST_DOUBLE_ROUND:
            raise Fault(f"SET_{name}_SCALE double_round={scale.double_round} is not modelled for {op.title}")
    function = state["ACTIVATION"]["function"]
    if function != "none" and op.ofm.storage != "none":
        width = _U85_TABLE_RESULTS.get(function, "b16")
        state.require("OFM_PRECISION", f"with SET_ACTIVATION function={function}", precision=(width,))
    if op.ofm.storage == "chain":
        state.require("OFM_PRECISION", "for a chained OFM", reverse=("none",), transpose=("hwc",))
    if op.kind == "elementwise":
        state.require("OFM_PRECISION", f"for {op.title}", reverse=("none",), transpose=("hwc", "hcw", "chw"))
    if op.kind == "resize":
        state.require("OFM_PRECISION", f"for {op.title}", transpose=("hwc",))
    if op.reversed_axis is not None:
        state.require("OFM_PRECISION", "for a reversed OFM", transpose=("hwc",))
