"""Convolutions: plain, depthwise and transposed."""

from npusim.boards.cores import InstructionSet
from npusim.cpu.cost.laws.product import ONE_BY_ONE, Product, tile_for
from npusim.cpu.cost.laws.window import Window, window_of
from npusim.cpu.cost.operator import Operand, Operator
from npusim.cpu.cost.work import VECTOR_BYTES, Law, Rereading, Work, types_of
from npusim.support.arithmetic import ceil_div

_DEPTHWISE_LANES: dict[InstructionSet, int] = {"dsp": 4, "helium": 4, "neon": 8}
HELIUM_CHANNEL_BLOCK = 124  # CMSIS-NN gathers the taps of so many channels at a time
_CMSIS_MULTIPLIER_STEP = 4
_LONGEST_NARROW_SUM = 512  # of 16-bit products. CMSIS-NN takes a longer one in 64 bits.
MOST_STRIDE_TO_REVERSE, MOST_DEPTH_TO_SCATTER = 2, 16


def convolution(operator: Operator, instruction_set: InstructionSet) -> Work:
    """A 1x1 window is a product as it lies. For any other, each pixel's patch is first copied into a row."""
    data, weights = operator.inputs[:2]
    channels, height, width, depth = weights.shape
    window = window_of(operator, height, width)
    types = types_of(data, weights)
    tile = tile_for(data, instruction_set)
    if tile == ONE_BY_ONE:
        trips = {
            "output": window.pixels * channels,
            "tap": window.pixels * window.taps * channels,
            "multiply": window.taps_inside * channels * depth,
        }
        return Work(types, trips, Rereading(weights, window.pixels, weights.nbytes))

    groups = data.depth // depth
    product = Product(window.pixels, channels // groups, window.taps * depth, groups)
    rereading = product.rereading(weights, tile, instruction_set)
    if data.type == "int16" and product.depth > _LONGEST_NARROW_SUM:
        return Work(f"long {types}", product.trips(tile, instruction_set), rereading)
    if window.taps == 1 and groups == 1 and not window.is_strided:
        if instruction_set == "dsp" and data.type == "int8":  # this kernel has the channels in its outer loop
            rereading = Rereading(data, ceil_div(channels, tile.columns), data.nbytes)
        return Work(f"pointwise {types}", product.trips(tile, instruction_set), rereading)

    # TFLite copies a whole line of the window at once.
    copies_lines = instruction_set == "neon" and not window.is_dilated
    copies = groups * window.pixels * (height if copies_lines else window.taps)
    copy_bytes = depth * data.item_bytes * (width if copies_lines else 1)
    copying = {"copy": copies, "copy_step": copies * ceil_div(copy_bytes, VECTOR_BYTES)}
    return Work(f"patches {types}", {**product.trips(tile, instruction_set), **copying}, rereading)


def depthwise(operator: Operator, instruction_set: InstructionSet) -> Work:
    """The fast kernels take a group of neighbouring channels through each tap together."""
    data, weights = operator.inputs[:2]
    _, height, width, channels = weights.shape
    window = window_of(operator, height, width)
    if instruction_set == "helium" and data.type == "int8" and data.depth == 1 and channels > 1:
        as_filters = weights._replace(shape=(channels, height, width, 1))
        work = convolution(operator._replace(inputs=(data, as_filters)), instruction_set)
        return Work(f"as convolution {work.variant}", work.trips)

    groups, spare_channels = divmod(channels, _DEPTHWISE_LANES[instruction_set])
    blocks = 1
    if instruction_set == "helium":  # the last group is predicated, and costs as much as a whole one
        groups, spare_channels = groups + bool(spare_channels), 0
        blocks = ceil_div(channels, HELIUM_CHANNEL_BLOCK)
    taps = window.pixels * window.taps
    trips = {
        "pixel": window.pixels,
        "output": window.pixels * channels,
        "multiply": window.taps_inside * channels,
        "input_tap": window.taps_inside * data.depth,
        "output_tap": taps * channels,
        "tap": taps * blocks,
        "line_tap": taps // max(window.across.outputs, 1),
        "copy_step": taps * ceil_div(channels, VECTOR_BYTES),
        "group": window.pixels * groups,
        "group_tap": taps * groups,
        "spare_output": window.pixels * spare_channels,
        "spare_tap": taps * spare_channels,
        "weight": weights.size,
    }
    multiplier = channels // data.depth
    if instruction_set == "neon":
        kernel = _tflite_depthwise_kernel(data, multiplier, window)
    else:
        kernel = _cmsis_depthwise_kernel(data, multiplier, window, instruction_set)
    return Work(f"{kernel} {types_of(data, weights)}", trips, Rereading(weights, window.pixels, weights.nbytes))


def _cmsis_depthwise_kernel(data: Operand, multiplier: int, window: Window, instruction_set: InstructionSet) -> str:
    if data.type != "int8" or window.is_dilated or window.batches > 1:
        return "plain"
    if multiplier > 1:
        return "plain" if multiplier % _CMSIS_MULTIPLIER_STEP else "multiplied"
    return "3x3" if window.is_3x3 and instruction_set == "dsp" else "grouped"


def _tflite_depthwise_kernel(data: Operand, multiplier: int, window: Window) -> str:
    if data.type == "int16":
        return "plain"
    if multiplier > 1:
        return "multiplied" if data.depth == 1 and multiplier % _DEPTHWISE_LANES["neon"] == 0 else "plain"
    down, across = window.down, window.across
    has_whole_groups = data.item_bytes == 1 and data.depth % _DEPTHWISE_LANES["neon"] == 0
    has_fast_stride = down.stride == across.stride <= 2
    is_evenly_padded = down.padding == across.padding and down.padding % 2 == 0
    return "3x3" if window.is_3x3 and has_whole_groups and has_fast_stride and is_evenly_padded else "grouped"


def transposed(operator: Operator, instruction_set: InstructionSet) -> Work:
    """Each input pixel adds a window of products to 32-bit sums, which are scaled at the end."""
    _, weights, data = operator.inputs[:3]
    channels, height, width, depth = weights.shape
    taps = data.pixels * height * width
    tile = tile_for(data, instruction_set)
    trips = {
        "output": operator.output.size,
        "tap": taps,
        "sum": taps * channels,
        "input_tap": taps * depth,
        "sum_step": taps * channels * ceil_div(depth, tile.depth),
        "multiply": taps * channels * depth,
    }
    types = types_of(data, weights)
    if instruction_set == "neon":
        product = Product(data.pixels, channels * height * width, depth)
        scaling = {"spare_output": operator.output.pixels * (channels % tile.columns)}
        return Work(types, {**trips, **scaling, **product.trips(tile, instruction_set)})
    if data.type == "int8" and _runs_reversed(operator):
        product = Product(operator.output.pixels, channels, height * width * depth)
        copying = {"copy": operator.output.pixels * height * width}
        rereading = product.rereading(weights, tile, instruction_set)
        return Work(f"reversed {types}", {**product.trips(tile, instruction_set), **copying}, rereading)
    return Work(types, trips, Rereading(weights, data.pixels, weights.nbytes))


def _runs_reversed(operator: Operator) -> bool:
    """CMSIS-NN spreads a deep input out with zeros, and runs a plain convolution over that."""
    options, data = operator.options, operator.inputs[2]
    return max(options.strideH, options.strideW) <= MOST_STRIDE_TO_REVERSE and data.depth > MOST_DEPTH_TO_SCATTER


LAWS: dict[str, Law] = {"CONV_2D": convolution, "DEPTHWISE_CONV_2D": depthwise, "TRANSPOSE_CONV": transposed}
