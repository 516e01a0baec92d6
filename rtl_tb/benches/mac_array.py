"""npu_mac_array: accumulators against npusim.compute, and cycles against npusim.hw. The bench plays the banks."""

from itertools import product

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from npusim.compute.convolution import Filter, convolve, input_magnitude
from npusim.compute.weight_order import order_of
from npusim.compute.weights import WeightDecoder
from npusim.ops.traversal import DOT_PRODUCT, slice_depth, subkernels
from npusim.ops.types import WeightLoad, Window
from npusim.support.arithmetic import spans
from rtl_tb.support import clocking, structs
from rtl_tb.support.compare import BLOCK_TOLERANCE, close_cycles, generator, same_values
from rtl_tb.support.handshake import Source
from rtl_tb.support.schedules import add_layer, timed
from tests.compute.test_standard_decoder import encoded
from tests.streams import Stream

ORDERS = ("depth_first", "part_kernel", "depthwise")
BEAT, WEIGHT_BITS = 8, 9
INPUT_SLOT = next(member for member in structs.members("job_t") if member.name == "input_slot")


def jobs_of(op, npu, ifm, outputs):
    """The job_t, but for its slot, of each pass over a result of one block, and what the input slot then holds."""
    (height, width, depth), y, x = op.shape, op.kernel.y, op.kernel.x
    slices = spans(0, ifm.shape[2], slice_depth(op, npu)) if op.sums_over_depth else [(0, depth)]
    passes = list(product(slices, subkernels(op, npu)))
    for number, ((front, back), (rows, columns)) in enumerate(passes, 1):
        top, left = rows.start * y.dilation - y.pad_before, columns.start * x.dilation - x.pad_before
        stored = ifm[max(top, 0) :, max(left, 0) :, front:back]
        job = {"depthwise": op.kind == "depthwise", "part_kernel": op.kernel.part_kernel}
        job |= {"rows_m1": height - 1, "columns_m1": width - 1, "microblocks_m1": (depth - 1) // outputs}
        job |= {"channels_m1": back - front - 1, "tap_rows_m1": len(rows) - 1, "tap_columns_m1": len(columns) - 1}
        job |= {"stride_y_m1": y.stride - 1, "dilated_y": y.dilation - 1, "pad_top": max(-top, 0)}
        job |= {"stride_x_m1": x.stride - 1, "dilated_x": x.dilation - 1, "pad_left": max(-left, 0)}
        job |= {"input_rows": stored.shape[0], "input_columns": stored.shape[1], "zero_point": op.ifm.zero_point % 256}
        job |= {"frees_input": 1, "starts_block": number == 1, "accumulator_start": 0}
        job |= dict.fromkeys(("ends_block", "ends_operation"), number == len(passes))
        stale = np.pad(stored, ((0, 0), (0, 0), (0, (front - back) % DOT_PRODUCT)), constant_values=85)
        yield job, np.ascontiguousarray(stale).ravel().view("<u8").tolist()


class Bench:
    def __init__(self, dut, name, chance=1.0):
        """Weights, input and room for accumulators come in a cycle with that `chance`."""
        self.dut, self.random, self.chance = dut, generator(name), chance
        self.outputs = len(dut.accumulator_data_o) // 32
        self.slots, self.slot, self.accumulators, self.filled = [[], []], 0, {}, []
        self.weights = Source(dut, "weights", [], self.random, chance)
        self.claims = self.frees = 0
        dut.job_valid_i.value = dut.weights_valid_i.value = dut.input_full_i.value = dut.accumulator_room_i.value = 0

    async def start(self):
        await clocking.start(self.dut)
        cocotb.start_soon(self._serve())
        return self

    async def check(self, order, shape, ifm_depth, y=None, x=None, zero_point=0, weight=None, value=None):
        """Weights and input are random unless given. Returns a name, and the cycles of the RTL and the model."""
        stream = Stream(f"ethos-u55-{DOT_PRODUCT * self.outputs}")
        op = add_layer(stream, order, shape, ifm_depth, y, x, zero_point=zero_point)
        name = f"{order} {op.shape} from depth {op.ifm.shape.depth}, y {tuple(op.kernel.y)}, x {tuple(op.kernel.x)}"
        # The padding among the weights is random too, and must have no effect.
        order = order_of(op, stream.npu)
        count = order.count(order.lanes[0])
        weights = self.random.integers(-255, 256, count) if weight is None else np.full(count, weight)
        ifm = self.random.integers(-128, 128, op.ifm.shape) if value is None else np.full(op.ifm.shape, value)
        jobs = list(jobs_of(op, stream.npu, ifm.astype(np.int8), self.outputs))
        cycles = await clocking.in_time(name, self._run(name, jobs, weights))

        rows = b"".join(row.to_bytes(4 * self.outputs, "little") for _, row in sorted(self.filled.pop().items()))
        kernel = Filter(WeightDecoder(stream.npu).kernel(op, [encoded(weights).tobytes()]), input_magnitude(op))
        expected = convolve(op, ifm.astype(np.int8), kernel).astype(np.int64) - zero_point * kernel.sums
        same_values(name, np.frombuffer(rows, "<i4").reshape(*shape[:2], -1)[..., : shape[2]], expected)
        slices = timed(stream, {op.offset: WeightLoad(count, 0, 0, 0)}, decode_latency=0)[1].slices["mac"]
        return name, cycles, int((slices["end"] - slices["start"]).sum())

    async def _run(self, name, jobs, weights):
        dut, edge, began = self.dut, self.dut.clk_i.rising_edge, clocking.cycle()
        codes = (weights % (1 << WEIGHT_BITS)).reshape(-1, BEAT).tolist()
        beats = [{"weights_i": sum(code << WEIGHT_BITS * lane for lane, code in enumerate(beat))} for beat in codes]
        self.weights = Source(dut, "weights", beats, self.random, self.chance)
        self.claims = self.frees = 0
        for job, words in jobs:
            dut.job_i.value = structs.pack("job_t", job | {"input_slot": self.slot})
            dut.job_valid_i.value = 1
            # The other slot is full meanwhile, and an array that does not wait finds this one empty.
            self.slots[self.slot], has_input, has_room = [], False, False
            while not (has_input and has_room):
                has_input = has_input or self.random.random() < self.chance**4
                has_room = has_room or not job["starts_block"] or self.random.random() < self.chance**6
                self.slots[self.slot] = words if has_input else []
                dut.input_full_i.value = has_input << self.slot | 2 >> self.slot
                dut.accumulator_room_i.value = has_room and job["starts_block"]
                await edge
                assert has_room or not self.claims, f"{name}: claims accumulators without room"
            while not dut.job_ready_o.value:
                await edge
            self.slot ^= 1
        dut.job_valid_i.value, cycles = 0, clocking.cycle() - began
        await ClockCycles(dut.clk_i, 3)
        counts = [self.claims, len(self.filled), self.frees, self.weights.left]
        same_values(f"{name}: [claims, blocks filled, inputs freed, beats left]", counts, [1, 1, len(jobs), 0])
        return cycles

    async def _serve(self):
        dut, edge = self.dut, self.dut.clk_i.rising_edge
        while True:
            await edge
            if dut.input_read_o.value:
                slot = (int(dut.job_i.value) >> INPUT_SLOT.low_bit) & 1
                words, address = self.slots[slot], int(dut.input_address_o.value)
                assert address < len(words), f"reads word {address} of an input of {len(words)}"
                dut.input_data_i.value = words[address]
            if dut.accumulator_read_o.value:
                dut.accumulator_data_i.value = self.accumulators[int(dut.accumulator_address_o.value)]
            if dut.accumulator_write_o.value:
                self.accumulators[int(dut.accumulator_address_o.value)] = int(dut.accumulator_data_o.value)
            if dut.accumulator_filled_o.value:
                self.filled.append(self.accumulators)
                self.accumulators = {}
            self.claims += int(dut.accumulator_claim_o.value)
            self.frees += int(dut.input_free_o.value)
            self.weights.sample()
            self.weights.offer()


def random_window(random, most_taps):
    taps, stride, dilation = random.integers(1, (most_taps + 1, 4, 3)).tolist()
    spare = (taps - 1) * dilation
    before = int(random.integers(spare + 1))
    return Window(taps, stride, dilation, before, int(random.integers(spare - before + 1)))


@cocotb.test
@cocotb.parametrize(order=ORDERS)
async def random_layers(dut, order):
    bench = await Bench(dut, order, chance=0.8).start()
    random = bench.random
    for _ in range(3 if order == "depth_first" else 7):
        *shape, ifm_depth = random.integers(1, (4, 4, 21 if order == "depthwise" else 11, 41)).tolist()
        windows = random_window(random, 3), random_window(random, 3)
        await bench.check(order, shape, ifm_depth, *windows, int(random.integers(-128, 128)))


@cocotb.test
@cocotb.parametrize(order=ORDERS)
async def corners(dut, order):
    bench = await Bench(dut, order, chance=0.8).start()
    await bench.check(order, (1, 1, 1), 1, zero_point=-3)
    await bench.check(order, (2, 1, 3), 5, Window(9, 1, 1, 4, 4), zero_point=7)  # two sub-kernels, down and across
    await bench.check(order, (1, 2, 3), 11, x=Window(5, 3, 2, 1, 2), zero_point=-100)
    await bench.check(order, (2, 2, 9), 37, Window(2, 2, 2, 1, 0), Window(1, 3), zero_point=1)
    for weight, value, zero_point in ((255, 127, -128), (255, -128, 127), (-255, -128, 127)):  # the widest sums
        await bench.check(order, (1, 1, 4), 32, Window(2), Window(2), zero_point, weight, value)


@cocotb.test
async def time_by_size(dut):
    bench = await Bench(dut, "time").start()
    three, deep = Window(3, 1, 1, 1, 1), bench.outputs
    for layer in (
        ("depth_first", (8, 8, 3 * deep), 8),
        ("depth_first", (4, 5, 2 * deep + 1), 70),
        ("depth_first", (5, 5, deep), 32, three, three),
        ("depth_first", (1, 1, 4 * deep), 320),  # here the weights set the pace
        ("part_kernel", (6, 6, 2 * deep), 3, three, three),
        ("part_kernel", (5, 5, deep), 24, Window(1), Window(10)),
        ("depthwise", (4, 4, 4 * deep), 0, three, three),
        ("depthwise", (1, 1, 4 * deep), 0, Window(7), Window(7)),
        ("depthwise", (8, 8, deep), 0, Window(2, 2), Window(2, 2)),
    ):
        close_cycles(*await bench.check(*layer), BLOCK_TOLERANCE)
