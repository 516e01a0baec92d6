"""npu_bus with all seven channels at work: order, strobes, fairness, and that a stalled client blocks no other."""

from dataclasses import replace

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from npudriver.driver import AxiLimits
from npusim.boards.system import PORTS
from rtl_tb.support import clocking
from rtl_tb.support.compare import generator, same_values
from rtl_tb.support.memory import BEAT_BYTES, both_ports, give_limits
from rtl_tb.support.system import RTL_CORE

READS, WRITES = 5, 2
SPACE = 0x2000  # of each write channel on each port, and then of the read channels
READ_BASE = WRITES * SPACE


def _packed(values, width):
    return sum(int(value) << (width * index) for index, value in enumerate(values))


def _field(vector, channel, width):
    return int(vector[width * channel + width - 1 : width * channel])


def _words(address, size):
    return range(address - address % BEAT_BYTES, address + size, BEAT_BYTES)


class Clients:
    """Holds, for each channel, the requests (port, address, bytes) and the beats that it has yet to hand over."""

    def __init__(self, dut, name, limits):
        self.dut, self.random = dut, generator(name)
        self.memories = both_ports(dut)
        self.expected = self.random.integers(0, 256, (len(PORTS), READ_BASE + SPACE), np.uint8)
        for memory, contents in zip(self.memories, self.expected, strict=True):
            memory.write(0, contents.tobytes())
        give_limits(dut, self.memories, limits)
        self.requests = {"read": [[] for _ in range(READS)], "write": [[] for _ in range(WRITES)]}
        self.awaited, self.received = [[] for _ in range(READS)], [bytearray() for _ in range(READS)]
        self.beats, self.unanswered = [[] for _ in range(WRITES)], [[] for _ in range(WRITES)]
        self.eagerness = np.ones(READS + WRITES)
        for signal in (dut.read_valid_i, dut.write_valid_i, dut.read_beat_ready_i, dut.write_beat_valid_i):
            signal.value = 0

    def read(self, channel, *request):
        self.requests["read"][channel].append(request)
        self.awaited[channel].append(request)

    def write(self, channel, port, address, size):
        words = _words(address, size)
        data = self.random.integers(0, 256, len(words) * BEAT_BYTES, np.uint8)
        self.expected[port, address : address + size] = data[address - words[0] :][:size]
        self.beats[channel] += data.view("<u8").tolist()
        self.requests["write"][channel].append((port, address, size))
        self.unanswered[channel].append((port, address, size))

    async def run(self, until=None):
        dut, offered = self.dut, 0
        for _ in range(clocking.PATIENCE):
            if until() if until else not any(self.awaited + self.unanswered):
                return
            eager = self.random.random(READS + WRITES) < self.eagerness
            for kind, queues in self.requests.items():
                ports, addresses, sizes = zip(*(queue[0] if queue else (0, 0, 0) for queue in queues), strict=True)
                dut[f"{kind}_valid_i"].value = _packed(map(bool, queues), 1)
                dut[f"{kind}_port_i"].value = _packed(ports, 1)
                dut[f"{kind}_address_i"].value = _packed(addresses, 32)
                dut[f"{kind}_bytes_i"].value = _packed(sizes, 32)
            offered = (offered | _packed(eager[READS:], 1)) & _packed(map(bool, self.beats), 1)
            dut.write_beat_valid_i.value, dut.read_beat_ready_i.value = offered, _packed(eager[:READS], 1)
            dut.write_beat_data_i.value = _packed((beats[0] if beats else 0 for beats in self.beats), 64)
            await dut.clk_i.rising_edge
            for kind, queues in self.requests.items():
                for channel in self._handshakes(f"{kind}_valid_i", f"{kind}_ready_o"):
                    queues[channel].pop(0)
            for channel in self._handshakes("write_beat_valid_i", "write_beat_ready_o"):
                self.beats[channel].pop(0)
                offered &= ~(1 << channel)
            for channel in self._handshakes("read_beat_valid_o", "read_beat_ready_i"):
                self._receive(channel)
            for channel in self._handshakes("write_done_o", "write_done_o"):
                port, address, size = request = self.unanswered[channel].pop(0)
                self._compare(f"write channel {channel}", request, self.memories[port].read(address, size))
        raise AssertionError(f"the bus hangs, with reads {self.awaited} and writes {self.unanswered}")

    def _handshakes(self, valid, ready):
        both = int(self.dut[valid].value) & int(self.dut[ready].value)
        return [channel for channel in range(READS) if both >> channel & 1]

    def _receive(self, channel):
        dut = self.dut
        data = _field(dut.read_beat_data_o.value, channel, 64).to_bytes(BEAT_BYTES, "little")
        strobe = _field(dut.read_beat_strobe_o.value, channel, BEAT_BYTES)
        self.received[channel] += bytes(byte for lane, byte in enumerate(data) if strobe >> lane & 1)
        if dut.read_beat_last_o.value[channel]:
            self._compare(f"read channel {channel}", self.awaited[channel].pop(0), bytes(self.received[channel]))
            self.received[channel].clear()

    def _compare(self, who, request, data):
        port, address, size = request
        name = f"{who}, {size} bytes at {PORTS[port]}+{address:#x}"
        same_values(name, data, self.expected[port, address : address + size])


@cocotb.test
@cocotb.parametrize(
    limits=[(AxiLimits(32, 16, 256), AxiLimits(3, 2, 128)), (AxiLimits(2, 1, 64), AxiLimits(64, 32, 64))]
)
async def every_channel_keeps_its_order_under_back_pressure(dut, limits):
    clients = Clients(dut, f"order {limits}", limits)
    random = clients.random
    await clocking.start(dut)
    for memory in clients.memories:
        memory.stall(random)
    clients.eagerness = random.uniform(0.2, 1, READS + WRITES)
    for turn in range(16):
        for channel in range(READS + WRITES):
            port, size = int(random.integers(2)), int(random.integers(1, random.choice([9, 70, 400])))
            if channel < READS:
                clients.read(channel, port, READ_BASE + 0x1000 - int(random.integers(500)), size)
            else:
                clients.write(channel - READS, port, (channel - READS) * SPACE + 509 * turn, size)
    await clients.run()
    await ClockCycles(dut.clk_i, 50)
    for port, memory in enumerate(clients.memories):
        same_values(f"all of {PORTS[port]}", memory.read(0, READ_BASE + SPACE), clients.expected[port])
    assert not int(dut.read_beat_valid_o.value) and not dut.error_o.value


@cocotb.test
async def channels_take_turns(dut):
    clients = Clients(dut, "turns", [AxiLimits(1, 1, 64)] * 2)
    sram = clients.memories[0]
    sram.port = replace(sram.port, write_latency=20)
    await clocking.start(dut)
    for channel in range(READS):
        clients.read(channel, 0, READ_BASE, 4 * 64)
    for channel in range(WRITES):
        clients.write(channel, 0, channel * SPACE, 4 * 64)
    await clients.run()
    for kind, seen, channels in (("read", sram.reads, READS), ("write", sram.writes, WRITES)):
        same_values(f"the order of {kind} channels", [each.channel for each in seen.bursts], [*range(channels)] * 4)


@cocotb.test
async def a_stalled_client_fills_its_buffer_and_holds_up_no_other(dut):
    clients = Clients(dut, "stalled", [AxiLimits(32, 16, 64)] * 2)
    await clocking.start(dut)
    clients.eagerness[: READS + 1] = 0
    for channel in range(READS):
        clients.read(channel, 0, READ_BASE, 1024)
    clients.write(0, 0, 0, 64)
    clients.write(1, 0, SPACE, 2048)
    await clients.run(until=lambda: not clients.unanswered[1])
    bursts = clients.memories[0].reads.bursts
    fetched = [sum(each.beats for each in bursts if each.channel == channel) for channel in range(READS)]
    buffers = [RTL_CORE.npu[f"{name}_buffer"] for name in ("command", "ifm", "weight", "scale", "dma_read")]
    same_values("beats that each channel reads ahead", fetched, buffers)
    clients.eagerness[:] = 1
    await clients.run()
