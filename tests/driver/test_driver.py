"""The driver's register traffic, against offsets and words taken from Arm's interface headers."""

import numpy as np
import pytest

from npudriver import Error, Fault
from npudriver.driver import Driver, Job, Pointer
from npudriver.npus import npu_named
from npudriver.payload import Payload
from npusim.boards import DEFAULT_SYSTEM
from npusim.boards.system_files import load_system
from npusim.npu.address_space import AddressSpace, BusMemory
from npusim.npu.peripheral import Peripheral
from npusim.npu.records import Wanted
from npusim.npu.run_stream import run_stream

STOP = bytes.fromhex("0000ffff")
STREAM = 0x1000


class Probe(Peripheral):
    def __init__(self, name):
        self.npu, self.log = npu_named(name), []
        self.memory = np.zeros(64, np.uint8)
        super().__init__(self.npu, self._run_timed)

    def _run_timed(self, launch):
        space = AddressSpace([BusMemory("stream", STREAM, self.memory)])
        wanted = Wanted(timed_in=load_system(DEFAULT_SYSTEM, self.npu))
        return run_stream(launch, space, self.npu, np.zeros(self.npu.internal_bytes, np.uint8), wanted)

    def read(self, offset):
        self.log.append(("read", offset, super().read(offset)))
        return self.log[-1][2]

    def write(self, offset, value):
        self.log.append(("write", offset, value))
        super().write(offset, value)

    def advance(self, cycles):
        self.log.append(("interrupt",))
        return super().advance(cycles)


def invoke(device, payload, events=(), misalignment=0):
    driver = Driver(device)
    device.log.clear()
    device.memory[: len(payload.stream)] = np.frombuffer(payload.stream, np.uint8)
    bases = {0: Pointer(0x20_0000 + misalignment, "ext"), 1: Pointer(0x30_0000, "sram")}
    return driver.measure(Job(payload, Pointer(STREAM, "ext"), bases), events), STREAM


def assert_in_order(expected, log):
    rest = iter(log)
    assert [entry for entry in expected if entry not in rest] == []


@pytest.mark.parametrize(
    ("npu", "ports"),
    [
        ("u55-128", {0x40: 0x0F1F0000, 0x44: 0x0F1F0000, 0x48: 0x0F1F0000, 0x4C: 0x0F1F0000}),
        ("u65-512", {0x40: 0x1F3F0001, 0x44: 0x1F3F0001, 0x48: 0x1F3F0001, 0x4C: 0x1F3F0001}),
        ("u85-256", {0x40: 0, 0x50: 0x20F0B, 0x44: 0, 0x48: 4, 0x54: 0x21F3F, 0x4C: 4}),
    ],
)
def test_start_sequence(npu, ports):
    device = Probe(npu)
    _, address = invoke(device, Payload(STOP))
    start = {0x08: 0, 0x10: address, 0x14: 0, 0x20: 4, 0x1C: 2, 0x80: 0x20_0000, 0x84: 0, 0x88: 0x30_0000, 0x3C: 2}
    expected = [
        ("write", 0x0C, 1),
        ("read", 0x04, 0),
        ("read", 0x24, 1),
        *(("write", *entry) for entry in (*ports.items(), *start.items())),
        ("write", 0x08, 1),
        ("interrupt",),
        ("write", 0x08, 2),
        ("read", 0x04, 0xFFFF0020),  # what the FVP shows after a good run
        ("write", 0x08, 0xC),
    ]
    assert_in_order(expected, device.log)


@pytest.mark.parametrize(("npu", "base", "event"), [("u55-128", 0, "AXI1"), ("u85-128", 0x1000, "EXT")])
def test_counters_are_read_from_the_pmu(npu, base, event):
    device = Probe(npu)
    reading, _ = invoke(device, Payload(STOP), ["NPU_ACTIVE", f"{event}_RD_DATA_BEAT_RECEIVED"])
    expected = [
        ("write", base + 0x380, 35),
        ("write", base + 0x384, 386),
        ("write", base + 0x184, 0x80000003),
        ("write", base + 0x180, 7),
        ("interrupt",),
        ("read", base + 0x1A0, reading.cycles),
        ("read", base + 0x300, reading.cycles),
        ("read", base + 0x304, reading.events[f"{event}_RD_DATA_BEAT_RECEIVED"]),
    ]
    assert_in_order(expected, device.log)
    assert min(reading.events.values()) > 0


@pytest.mark.parametrize("id_word", [0x10066001, 0x10060000])
def test_a_u55_takes_the_id_word_of_either_compiler_core(id_word):
    assert invoke(Probe("u55-128"), Payload(STOP, 0x1807, id_word))[0].cycles > 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"payload": Payload(STOP, 0x3008, 0x10060000)}, "ethos-u55-256.*ethos-u55-128.*macs_log2"),
        ({"payload": Payload(STOP, 0x08001807, 0x10060000)}, "custom_dma"),
        ({"payload": Payload(STOP, 0x1807, 0x10260000)}, "architecture 1.2"),
        ({"payload": Payload(STOP), "misalignment": 8}, "region 0 is not aligned"),
        ({"payload": Payload(STOP), "events": ["CYCLE"] * 5}, "4 event counters"),
        ({"payload": Payload(STOP), "events": ["WD_STALLED"]}, "PMU event WD_STALLED is not modelled: the weight"),
    ],
)
def test_a_refused_job_is_never_started(options, cause):
    device = Probe("u55-128")
    with pytest.raises(Error, match=cause):
        invoke(device, **options)
    assert ("write", 0x08, 1) not in device.log


def test_a_fault_is_located_through_qread_and_followed_by_a_reset():
    device = Probe("u55-128")
    with pytest.raises(Fault, match="parse error") as caught:
        invoke(device, Payload(bytes.fromhex("0f010100 ff030000") + STOP))
    assert caught.value.offset == 4
    assert_in_order([("read", 0x04, 0x10), ("read", 0x18, 4), ("write", 0x0C, 1)], device.log)


def test_an_interrupt_in_mid_stream_does_not_end_the_wait():
    device = Probe("u55-128")
    invoke(device, Payload(bytes.fromhex("01000100") + bytes.fromhex("0f010100") * 8 + STOP))
    waits = [("interrupt",), ("read", 0x04, 0x00010001), ("interrupt",), ("read", 0x04, 0xFFFF0020)]
    assert_in_order(waits, device.log)


def test_an_npu_that_never_interrupts_is_not_waited_for():
    class Deaf(Probe):
        def write(self, offset, value):
            super().write(offset, value & ~1 if offset == 0x08 else value)

    with pytest.raises(Error, match="no interrupt will come"):
        invoke(Deaf("u55-128"), Payload(STOP))
