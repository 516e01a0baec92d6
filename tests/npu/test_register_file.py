"""Offsets and words are those of Arm's interface headers."""

import pytest

from npudriver import Error, Fault
from npudriver.npus import npu_named
from npusim.npu.register_file import RegisterFile


def register_file(npu="u55-128"):
    starts = []
    return RegisterFile(npu_named(npu), lambda: starts.append(True)), starts


@pytest.mark.parametrize(
    ("npu", "words"),
    [
        ("u55-32", {0x0: 0x10104201, 0x28: 0x1005, 0x8: 0xC, 0x180: 0x2000}),
        ("u65-512", {0x0: 0x10066001, 0x28: 0x10006009, 0x8: 0xC, 0x180: 0x2000}),
        ("u85-1024", {0x0: 0x20007001, 0x28: 0x2000251A, 0x8: 0xC, 0x1180: 0x4000}),
    ],
)
def test_reset_values(npu, words):
    registers, _ = register_file(npu)
    registers.write(0x0, 0)
    assert {offset: registers.read(offset) for offset in words} == words


def test_status_follows_a_run():
    registers, starts = register_file()
    registers.write(0x8, 1)
    assert (starts, registers.read(0x4)) == ([True], 1)
    registers.stop(0x40, 0x0008)
    assert (registers.read(0x4), registers.read(0x18)) == (0x00080022, 0x40)
    registers.write(0x8, 0x00080002)
    assert registers.read(0x4) == 0x20
    registers.write(0x20, 8)
    assert registers.read(0x4) == 0


def test_a_fault_blocks_every_start_until_a_reset():
    registers, starts = register_file()
    registers.fail(Fault("", "bus_abort", 12))
    registers.write(0x8, 3)
    assert (starts, registers.read(0x4)) == ([], 4)
    registers.write(0xC, 3)
    registers.write(0x8, 1)
    assert (starts, registers.read(0x24)) == ([True], 3)


def test_a_u85_routes_regions_through_mem_attr():
    registers, _ = register_file("u85-128")
    for offset, value in {0x44: 4, 0x3C: 1 << 2 | 3 << 4, 0x88: 0x100, 0x8C: 2}.items():
        registers.write(offset, value)
    assert (registers.bases[1], registers.bases[2]) == ((0x2_0000_0100, "ext"), (0, "sram"))


def test_event_counters_wrap_at_32_bits_and_count_only_when_enabled():
    registers, _ = register_file()
    for offset, value in {0x380: 35, 0x384: 35, 0x184: 0x80000003, 0x188: 2, 0x180: 1}.items():
        registers.write(offset, value)
    registers.count({"NPU_ACTIVE": 2**32 + 5})
    assert [registers.read(offset) for offset in (0x300, 0x304, 0x1A0, 0x1A4)] == [5, 0, 5, 1]


def test_a_register_that_is_not_modelled_is_named():
    with pytest.raises(Error, match="0x144 is not modelled"):
        register_file()[0].write(0x144, 0)
