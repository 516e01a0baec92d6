"""The PMU's registers, on runs whose timelines are written by hand."""

import pytest

from npudriver import Error
from npusim.npu.records import Wanted
from tests.hw.bench import FAMILIES, convolution
from tests.npu.bench import CLEAR_IRQ, CMD, FOR_EVER, PMU_IRQ, RUN, RUNNING, STATUS, Board, scripted, start
from tests.streams import Stream

PMCR, ENABLE, DISABLE, OVERFLOWS, CLEAR_OVERFLOWS, INTERRUPTS, NO_INTERRUPTS = range(0x180, 0x19C, 4)
CYCLES, CYCLES_HIGH, GATE, COUNT, TYPE = 0x1A0, 0x1A4, 0x1A8, 0x300, 0x380
CYCLE, IDLE, ACTIVE, MAC_ACTIVE, WD_STALLED, SRAM_READ_BEATS = 17, 32, 35, 48, 81, 130
CYCLE_COUNTER = 1 << 31


def test_event_counters_wrap_at_32_bits_and_count_only_when_enabled():
    writes = {TYPE: ACTIVE, TYPE + 4: ACTIVE, ENABLE: CYCLE_COUNTER | 3, DISABLE: 2, PMCR: 1}
    device = start(scripted(cycles=2**32 + 5), writes)
    assert device.advance(FOR_EVER) == 2**32 + 5  # an overflow interrupts only if it is asked to
    assert [device.read(offset) for offset in (COUNT, COUNT + 4, CYCLES, CYCLES_HIGH)] == [5, 0, 5, 1]
    assert device.read(OVERFLOWS) == 1


@pytest.mark.parametrize(("npu", "base", "bits"), [("u55-128", 0, 0x8000000F), ("u85-128", 0x1000, 0x800000FF)])
@pytest.mark.parametrize("sets", [ENABLE, OVERFLOWS, INTERRUPTS])
def test_each_pair_of_registers_sets_clears_and_reads_one_set_of_flags(npu, base, bits, sets):
    device = scripted(npu)
    device.write(base + sets, 0xFFFFFFFF)
    device.write(base + sets + 4, 2)
    assert device.read(base + sets) == device.read(base + sets + 4) == bits - 2


@pytest.mark.parametrize(
    ("preset", "bit"), [({COUNT: 2**32 - 40}, 1), ({CYCLES: 2**32 - 40, CYCLES_HIGH: 0xFFFF}, CYCLE_COUNTER)]
)
def test_an_overflow_interrupts_at_its_cycle(preset, bit):
    device = start(scripted(cycles=100), {TYPE: ACTIVE, **preset, ENABLE: bit, INTERRUPTS: bit, PMCR: 1})
    assert (device.advance(39), device.interrupt, device.read(OVERFLOWS)) == (39, False, 0)
    assert (device.advance(FOR_EVER), device.interrupt, device.read(OVERFLOWS)) == (1, True, bit)
    assert (device.read(STATUS), [device.read(offset) for offset in preset]) == (RUNNING | PMU_IRQ, [0] * len(preset))
    device.write(CMD, CLEAR_IRQ)
    assert (device.interrupt, device.read(OVERFLOWS), device.advance(FOR_EVER)) == (False, bit, 60)


def test_enabling_the_interrupt_of_a_counter_that_has_overflowed_raises_it():
    device = scripted()
    device.write(OVERFLOWS, 2)
    device.write(INTERRUPTS, 1)
    assert not device.interrupt
    device.write(INTERRUPTS, 2)
    assert device.interrupt


@pytest.mark.parametrize(("gate", "cycles"), [(0, 127), (CYCLE, 127), (ACTIVE, 107), (IDLE << 16 | ACTIVE, 100)])
def test_time_before_and_after_a_run(gate, cycles):
    device = scripted(cycles=100)
    for offset, value in {TYPE: CYCLE, TYPE + 4: IDLE, TYPE + 8: ACTIVE, GATE: gate, ENABLE: 0x80000007}.items():
        device.write(offset, value)
    device.advance(1000)  # with the PMU off
    device.write(PMCR, 1)
    device.advance(20)
    start(device).advance(FOR_EVER)
    device.advance(7)
    assert [device.read(offset) for offset in (COUNT, COUNT + 4, COUNT + 8, CYCLES)] == [127, 27, 100, cycles]


def test_beats_are_counted_while_they_are_on_the_port():
    reads, writes = (0, 1, 0, False, 20, 30, 50, 5), (0, 6, 0, True, 0, 100, 100, 10)
    device = scripted(traffic=[reads, writes], counts={"AXI0_RD_DATA_BEAT_RECEIVED": 50})
    start(device, {TYPE: SRAM_READ_BEATS, ENABLE: 1, PMCR: 1})
    counts = [(device.advance(cycles), device.read(COUNT))[1] for cycles in (20, 1, 8, 1, 70)]
    assert counts == [0, 5, 45, 50, 50]


def test_a_counter_that_is_reset_in_mid_run_counts_the_rest():
    device = start(scripted(cycles=100), {TYPE: ACTIVE, ENABLE: 0x80000001, PMCR: 1})
    device.advance(30)
    device.write(PMCR, 3)
    device.advance(FOR_EVER)
    assert (device.read(COUNT), device.read(CYCLES)) == (70, 100)


def test_polling_gives_the_same_totals_as_one_wait():
    board = Board(convolution(FAMILIES[0], (4, 4, 16), 32))
    writes = {TYPE: MAC_ACTIVE, TYPE + 4: SRAM_READ_BEATS, TYPE + 8: 55, ENABLE: 7, PMCR: 1}
    waited, polled, readings = board.started(writes), board.started(writes), []
    waited.advance(FOR_EVER)
    while polled.read(STATUS) & RUNNING:
        polled.advance(7)
        readings.append([polled.read(COUNT + 4 * number) for number in range(3)])
    assert readings[-1] == [waited.read(COUNT + 4 * number) for number in range(3)]
    macs = [reading[0] for reading in readings]
    assert (macs[0], macs[-1], macs) == (0, 4 * 4 * 16 * 32 // 128, sorted(macs))


@pytest.mark.parametrize(
    ("npu", "offset", "value", "sentence"),
    [
        ("u55-128", TYPE, WD_STALLED, "PMU event WD_STALLED is not modelled: the weight decoder"),
        ("u55-128", TYPE, 999, "PMU event 999 is not modelled: an ethos-u55-128 has no such event"),
        ("u85-128", 0x1000 + TYPE, 514, "PMU event SRAM0_RD_DATA_BEAT_RECEIVED is not modelled: the hash"),
        ("u85-128", 0x1000 + TYPE, 0x1000 | 130, "SRAM_RD_DATA_BEAT_RECEIVED on some of its ports is not"),
        ("u55-128", GATE, MAC_ACTIVE, "PMCCNTR_CFG from event MAC_ACTIVE to event NO_EVENT is not modelled"),
    ],
)
def test_an_event_that_is_not_known_is_refused_by_name(npu, offset, value, sentence):
    with pytest.raises(Error, match=sentence):
        scripted(npu).write(offset, value)


def test_firmware_may_go_on_with_an_unknown_event_and_never_sees_it_count_zero():
    said = []
    writes = {TYPE: WD_STALLED, TYPE + 4: ACTIVE, ENABLE: 3, INTERRUPTS: 3, PMCR: 1}
    device = start(scripted(cycles=100, on_unmodelled=said.append), writes)
    assert [device.advance(50), device.advance(FOR_EVER)] == [50, 50]
    assert (device.read(TYPE), device.read(COUNT), device.read(COUNT + 4)) == (WD_STALLED, 0xFFFFFFFF, 100)
    device.write(CMD, CLEAR_IRQ | RUN)
    assert (device.advance(FOR_EVER), device.read(COUNT), device.read(OVERFLOWS)) == (100, 0xFFFFFFFE, 0)
    assert [sentence.split(":")[0] for sentence in said] == ["PMU event WD_STALLED is not modelled"]


def test_a_run_that_is_not_timed_counts_nothing_and_says_so():
    board, said = Board(Stream(FAMILIES[0])), []
    board.wanted = Wanted()
    device = board.started({TYPE: MAC_ACTIVE, TYPE + 4: IDLE, ENABLE: 0x80000003, PMCR: 1}, on_unmodelled=said.append)
    assert [device.read(offset) for offset in (CYCLES, COUNT, COUNT + 4)] == [0xFFFFFFFF, 0xFFFFFFFF, 0]
    assert said == ["the run was not timed, so the PMU cannot count CYCLE, MAC_ACTIVE"]


def test_an_overflow_ends_a_wait_of_any_length():
    device = scripted()
    for offset, value in {ENABLE: CYCLE_COUNTER, INTERRUPTS: CYCLE_COUNTER, PMCR: 1}.items():
        device.write(offset, value)
    assert device.advance(2**64 - 1) == 2**48


def test_an_unknown_count_does_not_wrap_round_to_zero():
    device = start(scripted(on_unmodelled=print), {TYPE: WD_STALLED, COUNT: 1, ENABLE: 1, PMCR: 1})
    device.advance(FOR_EVER)
    assert device.read(COUNT) == 0xFFFFFFFF


@pytest.mark.parametrize(
    ("selector", "selection", "counter"),
    [(GATE, IDLE | ACTIVE << 16, CYCLES), (TYPE, 140 | 1 << 12, COUNT)],
    ids=["cycles from idle to active", "SRAM_ENABLED_CYCLES without port 0"],
)
def test_an_unknown_count_is_not_zero_between_runs_either(selector, selection, counter):
    device = scripted("u85-128", on_unmodelled=print)
    for offset, value in {selector: selection, ENABLE: CYCLE_COUNTER | 1, PMCR: 1}.items():
        device.write(0x1000 + offset, value)
    device.advance(10)
    assert device.read(0x1000 + counter) == 0xFFFFFFFF
