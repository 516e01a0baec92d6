"""The command set of the Ethos-U55 and U65."""

from npudriver.isa import commands as common
from npudriver.isa.commands import LAYOUT, REGION, SHIFT, SIGNED, STRIDE, long, precision, short, value
from npudriver.isa.fields import Field, choice, flag

_ROUNDING = choice("rounding", 14, 2, "double", "truncate", "natural")
_OPERAND_SCALING = choice("scaling", 8, 2, "both_16_bit", "a_32_bit", "b_32_bit")
_SCALE = Field("scale", 0, 32)
_DMA_REGION = (REGION, common.INTERNAL, common.DIMENSIONS)
_TABLES = {f"table{slot}": 16 + slot for slot in range(8)}

COMMANDS = common.CommandSet(
    "Ethos-U55/U65",
    (
        *common.SHARED,
        short(0x002, "OP_CONV"),
        short(0x005, "OP_POOL", choice("mode", 0, 3, "max", "average", "reduce_sum")),
        short(0x006, "OP_ELEMENTWISE", choice("mode", 0, 6, *common.ELEMENTWISE_MODES)),
        short(0x011, "OP_DMA_WAIT", Field("outstanding", 0, 1)),
        short(0x012, "OP_KERNEL_WAIT", Field("outstanding", 0, 2)),
        short(0x105, "SET_IFM_PRECISION", SIGNED, precision(2), LAYOUT, _OPERAND_SCALING, _ROUNDING),
        short(0x10D, "SET_IFM_IB_END", value(6)),
        short(0x114, "SET_OFM_PRECISION", SIGNED, precision(1), LAYOUT, common.GLOBAL_SCALE, _ROUNDING),
        short(0x115, "SET_OFM_BLK_WIDTH_M1", value(6)),
        short(0x116, "SET_OFM_BLK_HEIGHT_M1", value(5)),
        short(0x117, "SET_OFM_BLK_DEPTH_M1", value(7)),
        short(0x123, "SET_PARALLEL_MODE", choice("mode", 0, 1, "single_core", "dual_core")),
        short(0x124, "SET_ACC_FORMAT", choice("format", 0, 2, "i32", "i40", "f16")),
        short(
            0x125,
            "SET_ACTIVATION",
            choice("function", 0, 5, relu=0, tanh=3, sigmoid=4, **_TABLES),
            choice("clip_range", 12, 3, ofm=0, uint8=2, int8=3, int16=5),
        ),
        short(0x12D, "SET_AB_START", value(6)),
        short(0x12F, "SET_BLOCKDEP", value(2)),
        short(0x130, "SET_DMA0_SRC_REGION", *_DMA_REGION),
        short(0x131, "SET_DMA0_DST_REGION", *_DMA_REGION),
        short(
            0x180,
            "SET_IFM2_BROADCAST",
            flag("height", 0),
            flag("width", 1),
            flag("depth", 2),
            flag("swap_operands", 6),
            flag("scalar", 7),
        ),
        short(0x181, "SET_IFM2_SCALAR", value(16)),
        short(0x185, "SET_IFM2_PRECISION", SIGNED, precision(2), LAYOUT),
        short(0x18D, "SET_IFM2_IB_START", value(6)),
        long(0x24, "SET_OFM_SCALE", _SCALE, SHIFT),
        long(0x25, "SET_OPA_SCALE", _SCALE, SHIFT),
        long(0x26, "SET_OPB_SCALE", Field("scale", 0, 16)),
        long(0x33, "SET_DMA0_SKIP0", STRIDE),
        long(0x34, "SET_DMA0_SKIP1", STRIDE),
        *common.stream_registers(0x92, "SCALE1", length_bits=20),
    ),
)
