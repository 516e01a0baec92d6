"""Small streams for the tests of each unit, and a memory that adds no delay of its own.

Commands and constants are behind `ext` and feature maps behind `sram`, so either can be slowed alone.
A test compares two runs where it can, so that the pipeline's fixed latencies cancel.
"""

import numpy as np
from ethosu import mlw_codec

from npudriver.isa.pmu import pmu_of
from npudriver.npus import NPUS
from npusim.boards.parameters import parameters_of
from tests.streams import Stream

U55, U65, U85 = FAMILIES = ("ethos-u55-128", "ethos-u65-256", "ethos-u85-256")
_LIMITS = ("read_latency", "write_latency", "max_reads", "max_writes", "pulse_off", "bandwidth_cap")
IDEAL = {f"{port}.{limit}": 0 for port in ("sram", "ext") for limit in _LIMITS}
SLOW = 2000  # cycles of latency, beside which everything else in a small stream is short


def constants(npu):
    return parameters_of(NPUS[npu])


def port_count(result, port, event):
    return result.counters[f"{pmu_of(NPUS[result.npu]).port_names[port]}_{event}"]


def aligned(stream, shape, dtype="int8", offset=0):
    """An empty feature map that starts `offset` bytes past the start of any burst."""
    stream.empty(-len(stream.regions[1]) % 256 + offset // 16 * 16, "int8")
    placed = stream.empty(shape, dtype)
    stream.empty(16, "int8")
    return placed._replace(address=placed.address + offset % 16)


def add_copy(stream, size, offset=0):
    stream.dma(aligned(stream, size, offset=offset), aligned(stream, size, offset=offset))
    return stream


def add_pool(stream, shape, kernel=(1, 1), **registers):
    height, width, depth = shape
    ifm = aligned(stream, (height + kernel[0] - 1, width + kernel[1] - 1, depth))
    stream.pool("max", ifm, aligned(stream, shape), kernel, **registers)
    return stream


def add_elementwise(stream, mode, shape, dtype="int8", **registers):
    stream.elementwise(mode, *(aligned(stream, shape, dtype) for _ in range(3)), **registers)
    return stream


def encoded_weights(count, values=(-1, 1)):
    return bytes(mlw_codec.encode(np.random.default_rng(0).choice(values, count).tolist()))


def convolution(npu, shape, ifm_depth, kernel=(1, 1), values=(-1, 1), **registers):
    """With depths that need no padding, there is one weight for each tap, input channel and output channel."""
    stream, (height, width, depth) = Stream(npu), shape
    ifm = aligned(stream, (height + kernel[0] - 1, width + kernel[1] - 1, ifm_depth))
    weights = encoded_weights(kernel[0] * kernel[1] * ifm_depth * depth, values)
    stream.conv(ifm, weights, aligned(stream, shape), kernel, **registers)
    return stream


def duration(op):
    return op.end - op.start
