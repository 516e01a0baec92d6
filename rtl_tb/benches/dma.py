"""npu_dma with its bus: values against npusim.compute, and cycles, bursts and beats against npusim.hw."""

from dataclasses import replace
from itertools import product

import cocotb
import numpy as np
from cocotb.triggers import ReadOnly

from npudriver.driver import DEFAULT_LIMITS, AxiLimits, Pointer
from npudriver.isa.registers import BURST_BYTES
from npudriver.npus import NPUS, TABLE_BYTES
from npusim.boards.parameters import parameters_of
from npusim.boards.system import PORTS
from npusim.compute.dma import copy
from npusim.compute.memory import Memory
from npusim.hw.core import simulate
from npusim.hw.memory.routing import Routing
from npusim.hw.schedule.schedule import Schedule
from npusim.hw.timeline import CHANNELS
from npusim.ops.types import INTERNAL, Control, Dma, DmaSide
from rtl_tb.support import clocking, structs
from rtl_tb.support.compare import BLOCK_TOLERANCE, close_cycles, generator, same_values
from rtl_tb.support.memory import BEAT_BYTES, both_ports, give_limits
from rtl_tb.support.system import RTL_CORE

NPU = NPUS["ethos-u55-32"]
USUAL_LIMITS = DEFAULT_LIMITS["u55"]["sram"]
SRAM, EXT = 0, 1  # here a port's number is also that of the one region behind it
BASES = (0x2000_0000, 0x9FFF_F000)
REGION_BYTES = 0x8000
TARGETS = 0x4000  # sources lie below this, and targets above
PAGE = 0x1000


def transfer(source, target, length):
    return Dma(0, DmaSide(*source, length, length), DmaSide(*target, length, length), length)


class Bench:
    def __init__(self, dut, name):
        self.dut, self.random = dut, generator(name)
        self.memories = both_ports(dut)
        regions = {port: self.random.integers(0, 256, REGION_BYTES, np.uint8) for port in (SRAM, EXT)}
        for port, contents in regions.items():
            self.memories[port].write(BASES[port], contents.tobytes())
        self.table = np.zeros(TABLE_BYTES, np.uint8)
        self.model = Memory({**regions, INTERNAL: self.table.copy()})
        self.set_limits(USUAL_LIMITS, USUAL_LIMITS)
        dut.valid_i.value = 0

    async def start(self, stalls=False):
        await clocking.start(self.dut)
        cocotb.start_soon(self._fill_table())
        for memory in self.memories if stalls else ():
            memory.stall(self.random)
        return self

    def set_limits(self, *limits):
        give_limits(self.dut, self.memories, limits)

    def set_latency(self, read, write):
        for memory in self.memories:
            memory.port = replace(memory.port, read_latency=read, write_latency=write)

    async def run(self, dma):
        """Returns the cycles from the edge that takes the transfer to the one that sees it done."""
        dut, source, target = self.dut, dma.source, dma.target
        to_table = target.region == INTERNAL
        for memory in self.memories:
            memory.reads.bursts.clear()
            memory.writes.bursts.clear()
        fields = {
            "source": BASES[source.region] + source.start,
            "source_port": source.region,
            "target": target.start + (0 if to_table else BASES[target.region]),
            "target_port": target.region == EXT,
            "to_table": to_table,
            "bytes": dma.length,
        }
        dut.transfer_i.value = structs.pack("transfer_t", fields)
        dut.valid_i.value = 1
        await dut.clk_i.rising_edge
        assert dut.ready_o.value and not dut.done_o.value, "the engine is not idle"
        start, dut.valid_i.value = clocking.cycle(), 0
        await clocking.in_time(f"a dma of {dma.length} bytes", dut.done_o.rising_edge)
        await dut.clk_i.rising_edge
        return clocking.cycle() - start

    async def check(self, dma):
        """Compares every byte of memory and the traffic. Returns a name, and the cycles of the RTL and the model."""
        cycles = await self.run(dma)
        name = f"dma of {dma.length} bytes from {_place(dma.source)} to {_place(dma.target)}"
        copy(self.model, dma)
        same_values(f"{name}, table RAM", self.table, self.model.regions[INTERNAL])
        for port, memory in enumerate(self.memories):
            same_values(f"{name}, {PORTS[port]}", memory.read(BASES[port], REGION_BYTES), self.model.regions[port])
        assert not self.dut.error_o.value, f"{name} gave a bus error"
        timeline = self._simulate(dma)
        for port, memory in enumerate(self.memories):
            for channel, seen in (("dma_read", memory.reads), ("dma_write", memory.writes)):
                traffic = timeline.traffic[timeline.traffic["channel"] == CHANNELS.index(channel)]
                own = traffic[traffic["port"] == port]
                what = f"{name}, [bursts, beats] of {channel} on {PORTS[port]}"
                same_values(what, [len(seen.bursts), seen.beats], [own["bursts"].sum(), own["beats"].sum()])
        return name, cycles, timeline.intervals[0].end - timeline.intervals[0].start

    def _simulate(self, dma):
        limits = {kind: memory.limits for kind, memory in zip(PORTS, self.memories, strict=True)}
        system = replace(RTL_CORE, sram=self.memories[SRAM].port, ext=self.memories[EXT].port)
        # The core copies a burst at a time, and the preset gives the size of the driver's usual burst.
        piece = max(each.burst_bytes for each in limits.values())
        parameters = parameters_of(NPU, {**system.npu, "dma_piece": piece})
        bases = {port: Pointer(BASES[port], kind) for port, kind in enumerate(PORTS)}
        schedule = Schedule([dma, Control(4, "stop", 0)], {}, NPU, parameters, stream_bytes=8)
        return simulate(schedule, system, Routing(Pointer(0, "ext"), bases, limits))

    async def _fill_table(self):
        dut = self.dut
        while True:
            await dut.clk_i.rising_edge
            if dut.table_write_o.value:
                self.table.view("<u8")[int(dut.table_address_o.value)] = int(dut.table_data_o.value)
            else:
                await dut.table_write_o.rising_edge


def _place(side):
    return f"{'table' if side.region == INTERNAL else PORTS[side.region]}+{side.start:#x}"


@cocotb.test
async def values_at_every_pair_of_alignments(dut):
    bench = await Bench(dut, "alignments").start(stalls=True)
    for source, target in product(range(BEAT_BYTES), repeat=2):
        for length in bench.random.integers((1, 9), (9, 40)).tolist():
            start = 64 * int(bench.random.integers(1, 200)) - BEAT_BYTES
            await bench.check(transfer((SRAM, start + source), (SRAM, TARGETS + start + target), length))
    await bench.check(transfer((SRAM, 5), (SRAM, TARGETS + 3), 0))


@cocotb.test
async def values_across_pages_with_any_ports_and_limits(dut):
    bench = await Bench(dut, "pages").start(stalls=True)
    random = bench.random
    for source, target, *bursts in product((SRAM, EXT), (SRAM, EXT), BURST_BYTES, BURST_BYTES):
        bench.set_limits(*(AxiLimits(*random.choice([1, 2, 3, 16], 2).tolist(), burst) for burst in bursts))
        length = int(random.integers(2, 900))
        before = random.integers(1, length, 2).tolist()
        await bench.check(transfer((source, PAGE - before[0]), (target, TARGETS + PAGE - before[1]), length))


@cocotb.test
async def values_in_the_table(dut):
    bench = await Bench(dut, "table").start(stalls=True)
    await bench.check(transfer((EXT, PAGE - 16), (INTERNAL, 0), TABLE_BYTES))
    for slot in range(8):
        await bench.check(transfer((slot % 2, 1000 * slot + slot), (INTERNAL, 256 * slot), 256))


@cocotb.test
async def each_limit_is_reached_and_not_passed(dut):
    bench = await Bench(dut, "limits").start()
    for reads, writes in ((1, 1), (3, 2), (5, 7), (8, 16)):
        bench.set_latency(70, 250)
        bench.set_limits(AxiLimits(32, writes, 64), AxiLimits(reads, 1, 64))
        await bench.check(transfer((EXT, 0), (SRAM, TARGETS), 64 * (max(reads, writes) + 2)))
        sram, ext = bench.memories
        most = [ext.reads.most_outstanding, sram.writes.most_outstanding]
        same_values("most [reads, writes] outstanding", most, [reads, writes])


@cocotb.test
@cocotb.parametrize(port=[SRAM, EXT], side=["source", "target"])
async def an_error_response_is_reported_and_the_bus_drains(dut, port, side):
    bench = await Bench(dut, "errors").start(stalls=True)
    dma = transfer((port, 0), (port, TARGETS), 256)
    await bench.check(dma)
    bad = BASES[port] + getattr(dma, side).start + 80
    bench.memories[port].unmapped = range(bad, bad + BEAT_BYTES)
    await bench.run(dma)
    await ReadOnly()
    reported = [int(signal.value) for signal in (dut.error_o, dut.error_port_o, dut.error_channel_o)]
    same_values(f"[error, port, channel] for a bad {side}", reported, [1, port, {"source": 4, "target": 9}[side]])
    assert not any(memory.reads.outstanding or memory.writes.outstanding for memory in bench.memories)


async def _same_time(bench, dma):
    name, rtl, model = await bench.check(dma)
    port, (reads, writes, burst) = bench.memories[SRAM].port, bench.memories[SRAM].limits
    setting = f"latency {port.read_latency}/{port.write_latency}, limits {reads}/{writes}, bursts of {burst}"
    close_cycles(f"{name}, {setting}", rtl, model, BLOCK_TOLERANCE)


@cocotb.test
async def time_by_size_latency_and_limit(dut):
    bench = await Bench(dut, "time").start()
    for length, latency, limit in product((16, 256, 1024), (2, 16, 100), (1, 2, 4, 16)):
        bench.set_latency(latency, latency)
        bench.set_limits(*[AxiLimits(limit, limit, 64)] * 2)
        await _same_time(bench, transfer((EXT, 0), (SRAM, TARGETS), length))
    for latency in (2, 64, 250):  # the longest is more than the read buffer can cover
        bench.set_latency(latency, latency)
        bench.set_limits(USUAL_LIMITS, USUAL_LIMITS)
        await _same_time(bench, transfer((EXT, 0), (SRAM, TARGETS), 8192))
        await _same_time(bench, transfer((EXT, 0), (INTERNAL, 0), 256))


@cocotb.test
async def time_of_random_transfers(dut):
    bench = await Bench(dut, "random time").start()
    random = bench.random
    for _ in range(50):
        burst = int(random.choice(BURST_BYTES))
        bench.set_latency(*random.integers(2, 100, 2).tolist())
        limits = AxiLimits(*random.choice([1, 2, 4, 8, 16], 2).tolist(), burst)
        bench.set_limits(limits, limits)
        source, target = (16 * random.integers(0, PAGE // 16, 2)).tolist()
        ports, length = random.integers(0, 2, 2).tolist(), 16 * int(random.integers(1, 100))
        await _same_time(bench, transfer((ports[0], source), (ports[1], TARGETS + target), length))
