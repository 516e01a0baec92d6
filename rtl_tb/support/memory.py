"""A cocotbext-axi RAM on one of the core's AXI ports, with the pipelined latency of a port in the model.

    sram = AxiMemory(dut, "axi0", system.sram)  # before the clock starts
    sram.write(0x1000, data)
    sram.stall(generator("sram"))  # random back-pressure, if wanted

A read takes its data when its address arrives, and a write lands only with its response.
So a core that does not wait for a write reads stale data.
"""

import logging
import warnings
from types import SimpleNamespace
from typing import NamedTuple

import cocotb
from cocotb.queue import Queue
from cocotb.simtime import get_sim_time
from cocotb.triggers import Timer
from cocotbext.axi import AxiBus, AxiRamRead, AxiRamWrite
from cocotbext.axi.memory import Memory

from npudriver.driver import DEFAULT_LIMITS
from npudriver.isa.registers import BURST_BYTES
from npusim.boards.system import PORTS
from rtl_tb.support.clocking import PERIOD_NS
from rtl_tb.support.system import RTL_CORE

BEAT_BYTES = 8
LEAST_LATENCY = 2  # what cocotbext-axi itself takes
_PAGE_BYTES = 4096
_LONGEST_STALL = 12  # cycles
_OUTPUTS = "arid araddr arlen arsize arburst arvalid rready awid awaddr awlen awsize awburst awvalid"
_OUTPUTS += " wdata wstrb wlast wvalid bready"
_INPUTS = "arready rid rdata rresp rlast rvalid awready wready bid bresp bvalid"

warnings.filterwarnings("ignore", category=DeprecationWarning, module="cocotbext")


class Burst(NamedTuple):
    channel: int  # its AXI ID
    address: int
    beats: int


class AxiMemory(Memory):
    """`port` is an `npusim.boards.system.Port`, and `limits` is what the core was given, which it must keep to.

    Both may be replaced while the bus is idle. Addresses in the range `unmapped` get an error response.
    To put one memory behind both ports, give the second the `mem` of the first.
    """

    def __init__(self, dut, prefix, port, limits=DEFAULT_LIMITS["u55"]["sram"], mem=None):
        super().__init__(1 << 32, mem)
        self.name, self.port, self.limits, self.unmapped = prefix, port, limits, range(0)
        pins = SimpleNamespace(_name=prefix, _log=dut._log)
        for names, suffix in ((_OUTPUTS, "o"), (_INPUTS, "i")):
            vars(pins).update({name: getattr(dut, f"{prefix}_{name}_{suffix}") for name in names.split()})
        logging.getLogger(f"cocotb.{prefix}").setLevel(logging.ERROR)
        bus = AxiBus.from_entity(pins)
        reader, writer = _Reader(bus.read, dut.clk_i, self), _Writer(bus.write, dut.clk_i, self)
        self._streams = (reader.ar_channel, reader.r_channel, writer.aw_channel, writer.w_channel, writer.b_channel)
        for stream in self._streams:
            stream.queue_occupancy_limit = -1
        self.reads = _Pipeline(self, "read", reader.ar_channel, reader.r_channel)
        self.writes = _Pipeline(self, "write", writer.aw_channel, writer.b_channel)
        reader.ar_channel = reader.r_channel = self.reads
        writer.aw_channel = writer.b_channel = self.writes

    def stall(self, random, share=0.3):
        """From now on, each of the five AXI channels is held up for about that share of the time."""

        async def interrupt(stream):
            while True:
                stream.pause = bool(random.random() < share)
                await Timer(int(random.integers(1, _LONGEST_STALL)) * PERIOD_NS, "ns")

        for stream in self._streams:
            cocotb.start_soon(interrupt(stream))

    def latency(self, kind):
        port = self.port
        throttles = port.max_reads or port.max_writes or port.pulse_off or port.bandwidth_cap
        assert not throttles, "this memory has latency only: give the core the outstanding limits"
        cycles = port.path_latency + (port.read_latency if kind == "read" else port.write_latency)
        assert cycles >= LEAST_LATENCY, f"this memory cannot answer in under {LEAST_LATENCY} cycles"
        return cycles


class _Pipeline:
    """One direction. It stands between the RAM and its streams, to check addresses and to delay answers."""

    def __init__(self, memory, kind, addresses, answers):
        self.bursts, self.outstanding, self.most_outstanding = [], 0, 0
        self.stores = []  # of the write burst that is arriving
        self._memory, self._kind, self._addresses, self._answers = memory, kind, addresses, answers
        self._transaction_obj = answers._transaction_obj
        self._beats, self._delayed, self._accepted = [], Queue(), Queue()
        cocotb.start_soon(self._accept())
        cocotb.start_soon(self._release())
        cocotb.start_soon(self._retire())

    @property
    def beats(self):
        return sum(burst.beats for burst in self.bursts)

    async def recv(self):
        return await self._accepted.get()

    async def send(self, answer):
        self._beats.append(answer)
        if self._kind == "write" or answer.rlast:
            # Half a cycle off the clock, so that the order of coroutines at an edge cannot matter.
            delay = (self._memory.latency(self._kind) - LEAST_LATENCY) * PERIOD_NS + PERIOD_NS // 2
            self._delayed.put_nowait((get_sim_time("ns") + delay, self._beats, self.stores))
            self._beats, self.stores = [], []

    async def _accept(self):
        prefix = "ar" if self._kind == "read" else "aw"
        while True:
            request = await self._addresses.recv()
            channel, address, length = (int(getattr(request, prefix + name)) for name in ("id", "addr", "len"))
            self.bursts.append(Burst(channel, address, length + 1))
            self.outstanding += 1
            self.most_outstanding = max(self.most_outstanding, self.outstanding)
            self._check(self.bursts[-1])
            self._accepted.put_nowait(request)

    def _check(self, burst):
        limits, size = self._memory.limits, burst.beats * BEAT_BYTES
        limit = limits.reads if self._kind == "read" else limits.writes
        what = f"{self._memory.name}: the {self._kind} of {size} bytes at {burst.address:#x}"
        assert burst.address % _PAGE_BYTES + size <= _PAGE_BYTES, f"{what} crosses a 4 KiB boundary"
        assert size <= limits.burst_bytes, f"{what} is longer than the limit of {limits.burst_bytes}"
        assert self.outstanding <= limit, f"{what} makes {self.outstanding} outstanding, and the limit is {limit}"

    async def _release(self):
        while True:
            due, beats, stores = await self._delayed.get()
            if (wait := due - get_sim_time("ns")) > 0:
                await Timer(wait, "ns")
            for address, data in stores:
                self._memory.write(address, data)
            for beat in beats:
                self._answers.send_nowait(beat)

    async def _retire(self):
        answers = self._answers
        last = answers.bus.rlast if self._kind == "read" else answers.valid
        while True:
            await answers.clock.rising_edge
            if last.value != 1:
                await last.rising_edge
            elif not answers.valid.value:
                await answers.valid.rising_edge
            elif answers.ready.value:
                self.outstanding -= 1


class _Reader(AxiRamRead):
    def __init__(self, bus, clock, memory):
        super().__init__(bus, clock, mem=memory.mem)
        self._memory = memory

    async def _read(self, address, length):
        if address in self._memory.unmapped:
            raise LookupError(address)
        return self.read(address, length)


class _Writer(AxiRamWrite):
    def __init__(self, bus, clock, memory):
        super().__init__(bus, clock, mem=memory.mem)
        self._memory = memory

    async def _write(self, address, data):
        if address in self._memory.unmapped:
            raise LookupError(address)
        self._memory.writes.stores.append((address, data))


def both_ports(dut):
    """A memory of its own behind each, with the latencies of the system rtl-core."""
    return [AxiMemory(dut, f"axi{n}", RTL_CORE.port(kind)) for n, kind in enumerate(PORTS)]


def give_limits(dut, memories, limits):
    """For a bench without the host registers: sets the limits of both ports, in npu_bus and in the memories' checks."""
    sram, ext = limits
    dut.max_beats_i.value = BURST_BYTES.index(ext.burst_bytes) << 2 | BURST_BYTES.index(sram.burst_bytes)
    dut.reads_m1_i.value = (ext.reads - 1) << 6 | (sram.reads - 1)
    dut.writes_m1_i.value = (ext.writes - 1) << 5 | (sram.writes - 1)
    for memory, own in zip(memories, limits, strict=True):
        memory.limits = own
