"""The command set of the Ethos-U85."""

from npudriver.isa import commands as common
from npudriver.isa.commands import ADDRESS, LAYOUT, PARAMETER, REGION, SIGNED, STRIDE, long, precision, short, value
from npudriver.isa.fields import Field, choice, flag

_STORAGE = choice("storage", 14, 2, "tile2x2", "tile3x1", "chained", "none")
_INPUT_PRECISION = (SIGNED, precision(2), LAYOUT, _STORAGE)
_BROADCAST = (flag("height", 0), flag("width", 1), flag("depth", 2), flag("scalar", 3))
_INDEXED = flag("indexed", 11)
_SCALE = (Field("scale", 0, 31), common.SHIFT, Field("double_round", PARAMETER + 6, 5))
_INPUT_ROUNDING = choice("rounding", PARAMETER + 13, 1, "double", "natural")
_OUTPUT_ROUNDING = choice(
    "rounding", PARAMETER + 13, 3, "double", "natural", "double_asymmetric", "symmetric", "truncate", "floor"
)
_RESIZE_STEP = (
    Field("one_step_int", PARAMETER, 4),
    Field("block_step_int", PARAMETER + 4, 11),
    Field("one_step_mod", 0, 11),
    Field("block_step_mod", 16, 11),
)
_POOL_MODES = ("max", "average", "reduce_sum", "sum", "none", "min", "argmax_x", "argmax_y")
_COMPARISONS = {"eq": 16, "ne": 17, "ge": 18, "gt": 19}
_LOGIC = {"and": 33, "or": 34, "xor": 35, "not": 36, "and_not": 42}
_TABLES = {"u8_u8": 1, "s8_s8": 4, "s8_s16": 5, "s8_s32": 7, "s16_s16": 8, "s16_s32": 9, "tanh": 10, "sigmoid": 11}

COMMANDS = common.CommandSet(
    "Ethos-U85",
    (
        *common.SHARED,
        short(0x002, "OP_CONV", flag("weights_from_ifm2", 0)),
        short(0x005, "OP_POOL", choice("mode", 0, 3, *_POOL_MODES)),
        short(
            0x006,
            "OP_ELEMENTWISE",
            choice("mode", 0, 6, *common.ELEMENTWISE_MODES, "lsr", "div", **_COMPARISONS, **_LOGIC),
        ),
        short(0x007, "OP_RESIZE", choice("mode", 0, 2, "bilinear", "replicate", "nearest")),
        short(0x011, "OP_DMA_WAIT", Field("outstanding", 0, 2)),
        short(0x012, "OP_KERNEL_WAIT", Field("outstanding", 0, 1)),
        long(0x100, "OP_BRANCH", choice("condition", PARAMETER, 1, "always", "if_true"), Field("target", 0, 32)),
        short(0x105, "SET_IFM_PRECISION", *_INPUT_PRECISION),
        short(0x108, "SET_IFM_BROADCAST", *_BROADCAST),
        short(
            0x114,
            "SET_OFM_PRECISION",
            SIGNED,
            precision(1),
            LAYOUT,
            common.GLOBAL_SCALE,
            choice("reverse", 9, 2, "none", "h", "w", "c"),
            choice("transpose", 11, 3, "hwc", "whc", "hcw", "wch", chw=6, cwh=7),
            _STORAGE,
        ),
        short(0x115, "SET_OFM_BLK_WIDTH_M1", value(7)),
        short(0x116, "SET_OFM_BLK_HEIGHT_M1", value(7)),
        short(0x117, "SET_OFM_BLK_DEPTH_M1", value(10)),
        short(
            0x124,
            "SET_ACC_FORMAT",
            choice("format", 0, 2, "i32", "i48"),
            choice("input", 4, 2, "reset", "keep", "ifm2"),
            flag("no_output", 6),
            choice("microblock", 8, 3, "u1x1", "u1x2", "u1x4", "u2x2", "u2x4", "u4x4"),
        ),
        short(
            0x125,
            "SET_ACTIVATION",
            choice("function", 0, 5, "none", **_TABLES),
            Field("table", 5, 3),
            flag("no_clip", 12),
        ),
        short(0x12A, "SET_RESIZE_X_SCALE_N_M1", value(11)),
        short(0x12B, "SET_RESIZE_Y_SCALE_N_M1", value(11)),
        short(0x12C, "SET_RESIZE_X_OFFSET", value(12, signed=True)),
        short(0x12D, "SET_RESIZE_Y_OFFSET", value(12, signed=True)),
        short(0x12E, "SET_WEIGHT_FORMAT", choice("decoder", 0, 1, "standard", "fast"), flag("sparse", 4)),
        short(0x12F, "SET_BLOCKDEP", value(3)),
        short(0x130, "SET_DMA0_SRC_REGION", REGION, common.INTERNAL, common.DIMENSIONS, _INDEXED),
        short(0x131, "SET_DMA0_DST_REGION", REGION, common.INTERNAL, _INDEXED),
        short(0x134, "SET_DMA0_IDX_REGION", REGION),
        short(0x180, "SET_IFM2_BROADCAST", *_BROADCAST),
        short(0x185, "SET_IFM2_PRECISION", *_INPUT_PRECISION),
        long(0x24, "SET_OFM_SCALE", *_SCALE, _OUTPUT_ROUNDING),
        long(0x25, "SET_IFM_SCALE", *_SCALE, _INPUT_ROUNDING),
        long(0x26, "SET_IFM2_SCALE", *_SCALE, _INPUT_ROUNDING),
        long(0x27, "SET_OP_SCALAR", value(32, signed=True)),
        long(0x33, "SET_DMA0_SRC_STRIDE0", STRIDE),
        long(0x34, "SET_DMA0_SRC_STRIDE1", STRIDE),
        long(0x35, "SET_DMA0_DST_STRIDE0", STRIDE),
        long(0x36, "SET_DMA0_DST_STRIDE1", STRIDE),
        long(0x37, "SET_DMA0_IDX", ADDRESS),
        long(0x38, "SET_DMA0_IDX_MAX", value(31)),
        long(0x39, "SET_DMA0_IDX_SKIP1", STRIDE),
        *common.stream_registers(0x92, "WEIGHT2"),
        *common.stream_registers(0x94, "WEIGHT3"),
        long(0x96, "SET_RESIZE_X_STEP", *_RESIZE_STEP),
        long(0x97, "SET_RESIZE_Y_STEP", *_RESIZE_STEP),
    ),
)
