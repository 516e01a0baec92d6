"""npu_output_stage against npusim's output stage."""

from itertools import product
from typing import NamedTuple

import cocotb
import numpy as np

from npudriver.npus import TABLE_BYTES
from npusim.compute.output import OutputStage
from rtl_tb.support import clocking
from rtl_tb.support.compare import generator, same_values
from rtl_tb.support.handshake import Source
from rtl_tb.support.records import ROUNDINGS
from tests.streams import Stream

LATENCY = 5
SLOT_BYTES, WORD = 256, 8


class Element(NamedTuple):
    accumulator: int
    bias: int
    scale: int
    shift: int

    def record(self):
        bias = self.bias.to_bytes(5, "little", signed=True)
        return bias + self.scale.to_bytes(4, "little") + bytes([self.shift])


class Case(NamedTuple):
    """An operation with an output channel for each element."""

    name: str
    elements: list[Element]
    rounding: str
    zero_point: int = 0
    clamp: tuple[int, int] = (-128, 127)
    slot: int | None = None

    def expected(self, tables):
        stream, records = Stream("ethos-u55-32"), b"".join(each.record() for each in self.elements)
        ifm, ofm = stream.empty((1, 1, 1), "int8"), stream.empty((1, 1, len(self.elements)), "int8", self.zero_point)
        registers = {
            "OFM_PRECISION": {"rounding": ROUNDINGS.index(self.rounding)},
            "ACTIVATION": {"function": "relu" if self.slot is None else f"table{self.slot}"},
            "ACTIVATION_MIN": self.clamp[0] % (1 << 16),
            "ACTIVATION_MAX": self.clamp[1] % (1 << 16),
        }
        stream.conv(ifm, bytes(16), ofm, records=records, **registers)
        op, table = stream.steps()[0], None
        if op.table:
            table = tables[op.table.span.start - stream.npu.internal_bytes + TABLE_BYTES :][:SLOT_BYTES]
        return OutputStage(op, [records])(np.array([[[each.accumulator for each in self.elements]]]), table).ravel()

    def inputs(self):
        settings = {
            "rounding_i": ROUNDINGS.index(self.rounding),
            "zero_point_i": self.zero_point,
            "min_i": self.clamp[0],
            "max_i": self.clamp[1],
            "table_enable_i": self.slot is not None,
            "table_slot_i": self.slot or 0,
        }
        return [settings | {f"{name}_i": value for name, value in each._asdict().items()} for each in self.elements]


def with_sum(rng, total, scale, shift):
    """Splits a total between the accumulator and the bias."""
    accumulator = int(rng.integers(-(1 << 31), 1 << 31))
    return Element(accumulator, total - accumulator, scale, shift)


def in_range(rng, count):
    """Elements whose results are spread over an int8 and a little past it, at every shift."""
    elements = []
    for shift in rng.integers(64, size=count).tolist():
        bits = int(rng.integers(max(shift - 29, 1), 35))
        scale = int(rng.integers(1 << 31, 1 << 32)) >> max(32 - min(bits, shift + 1), 0)
        total = int(rng.uniform(-150, 150) * 2**shift / scale)
        elements.append(with_sum(rng, max(min(total, 1 << 38), -(1 << 38)), scale, shift))
    return elements


def ties(rng):
    """Products on, and one unit to either side of, each point at which one of the modes changes its result."""
    elements = []
    for shift in (0, 1, 2, 17, 30, 31, 32, 33, 36, 47, 63):
        scale, unit = 1 << max(shift - 36, 0), 1 << shift
        points = {unit, unit // 2} | ({unit // 2 - (1 << 30), unit // 2 + (1 << 30)} if shift > 30 else set())
        for point, sign, nudge in product(points, (1, -1), (-1, 0, 1)):
            whole = int(rng.integers(3)) * unit
            elements.append(with_sum(rng, sign * (whole + point) // scale + nudge, scale, shift))
    return elements


def extremes():
    sums = [(-(1 << 31), -(1 << 39)), ((1 << 31) - 1, (1 << 39) - 1), (0, 0), (-1, 0), (1 << 18, 0), (0, -(1 << 32))]
    return [Element(*total, *rest) for total in sums for rest in product((0, 1, (1 << 32) - 1), (0, 32, 63))]


async def start(dut):
    dut.in_valid_i.value = dut.out_ready_i.value = dut.table_write_i.value = 0
    await clocking.start(dut)


async def write_tables(dut, tables, address, data, strobe):
    dut.table_write_i.value, dut.table_address_i.value, dut.table_strobe_i.value = 1, address, strobe
    dut.table_data_i.value = int.from_bytes(data.tobytes(), "little")
    await dut.clk_i.rising_edge
    dut.table_write_i.value = 0
    lanes = np.flatnonzero(strobe >> np.arange(WORD) & 1)
    tables[WORD * address + lanes] = data[lanes]


async def check(dut, cases, tables=None, chance=0.75):
    """Shuffles the cases together, so that an element meets other settings in the pipeline. Gives the cycles."""
    rng, inputs = generator("pace"), [each for case in cases for each in case.inputs()]
    order, results, tags = rng.permutation(len(inputs)).tolist(), [], []
    source, began = Source(dut, "in", [inputs[n] | {"tag_i": n} for n in order], rng, chance), clocking.cycle()
    while len(results) < len(inputs):
        source.offer()
        dut.out_ready_i.value = ready = rng.random() < chance
        await dut.clk_i.rising_edge
        source.sample()
        if ready and dut.out_valid_o.value:
            results.append(dut.result_o.value.to_signed())
            tags.append(int(dut.tag_o.value))
        assert clocking.cycle() - began < 4 * len(inputs) + 100, f"{len(results)} of {source.sent} came out"
    same_values("tags", tags, order)
    ends = np.cumsum([len(case.elements) for case in cases])
    for case, own in zip(cases, np.split(np.array(results)[np.argsort(order)], ends[:-1]), strict=True):
        same_values(f"{case.name}, {case.rounding} rounding", own, case.expected(tables))
    return clocking.cycle() - began


@cocotb.test
async def corners(dut):
    await start(dut)
    rng = generator("corners")
    cases = [Case("ties", ties(rng), rounding) for rounding in ROUNDINGS]
    cases += [Case("extremes", extremes(), rounding, 5) for rounding in ROUNDINGS]
    for zero_point in (-(1 << 15), (1 << 15) - 1):
        elements = [with_sum(rng, offset - zero_point, 1, 0) for offset in (-129, -128, 0, 127, 128, 1 << 16, 1 << 18)]
        cases.append(Case(f"zero point {zero_point}", elements, "natural", zero_point))
    await check(dut, cases)


@cocotb.test
async def random_elements(dut):
    await start(dut)
    rng = generator("random")
    clamps = [(-128, 127), (-128, 127), (0, 127), (-100, -3), (17, 17), (40, -40)]
    cases = [
        Case(f"clamp {clamp}", in_range(rng, 80), rounding, int(rng.integers(-128, 128)), clamp)
        for rounding, clamp in product(ROUNDINGS, clamps)
    ]
    await check(dut, cases)


@cocotb.test
async def tables_in_every_slot(dut):
    await start(dut)
    rng, tables, words = generator("tables"), np.zeros(TABLE_BYTES, np.uint8), TABLE_BYTES // WORD
    for address, strobe in [*product(range(words), [0xFF]), *enumerate(rng.integers(256, size=words).tolist())]:
        await write_tables(dut, tables, address, rng.integers(256, size=WORD, dtype=np.uint8), strobe)
    cases = [Case(f"table {slot}", in_range(rng, 40), "double", 3, (-120, 100), slot) for slot in (*range(8), None)]
    every_entry = [with_sum(rng, level, 1, 0) for level in range(-128, 128)]
    await check(dut, [*cases, Case("every entry", every_entry, "natural", slot=5)], tables)


@cocotb.test
async def an_element_a_cycle(dut):
    await start(dut)
    cycles = await check(dut, [Case("full rate", in_range(generator("rate"), 100), "double")], chance=1)
    same_values("the cycles for 100 elements", cycles, 100 + LATENCY)
