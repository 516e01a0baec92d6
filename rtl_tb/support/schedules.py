"""Layers of any shape, as the model parses and times them, for the benches of blocks that take parts of one."""

from dataclasses import replace

import numpy as np

from npudriver.driver import DEFAULT_LIMITS, Pointer
from npusim.boards.parameters import parameters_of
from npusim.hw.core import simulate
from npusim.hw.memory.routing import Routing
from npusim.hw.schedule.schedule import Schedule
from npusim.ops.types import Window
from npusim.support.arithmetic import round_up
from rtl_tb.support.layers import Layer
from rtl_tb.support.system import RTL_CORE
from tests.hw.bench import aligned
from tests.streams import ARENA, CONSTANTS


def add_layer(stream, order, shape, ifm_depth, y=None, x=None, block=None, zero_point=0, **registers):
    """`order` is depth_first, part_kernel or depthwise, and `y` and `x` are Windows. The weights are left blank."""
    (height, width, depth), y, x = shape, y or Window(), x or Window()
    layer = Layer(order, shape, block or (height, width, round_up(depth, 8)), ifm_depth, y, x)
    ifm, ofm = aligned(stream, tuple(layer.ifm_shape))._replace(zero_point=zero_point), aligned(stream, shape)
    registers |= layer.walk_registers
    stream.conv(ifm, np.zeros(16, np.uint8), ofm, (y.reach, x.reach), depthwise=order == "depthwise", **registers)
    return stream.steps()[-2]


def timed(stream, loads=None, **changes):
    """The schedule and the timeline of the rtl-core system, with memories that answer at once."""
    parameters = parameters_of(stream.npu, {**RTL_CORE.npu, **changes})
    schedule = Schedule(stream.steps(), loads or {}, stream.npu, parameters, len(stream.to_bytes()))
    port = replace(RTL_CORE.sram, read_latency=0, write_latency=0)
    routing = Routing(
        Pointer(0, "ext"), {CONSTANTS: Pointer(0, "ext"), ARENA: Pointer(0, "sram")}, DEFAULT_LIMITS["u55"]
    )
    return schedule, simulate(schedule, replace(RTL_CORE, sram=port, ext=port), routing)
