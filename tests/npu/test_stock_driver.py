"""The register accesses that Arm's C driver and its example applications make, with their default settings."""

import numpy as np
import pytest

from npusim.npu.peripheral import Peripheral
from tests.hw.bench import U55, U65, U85
from tests.npu.bench import ARENA, CMD, CONSTANTS, FOR_EVER, QBASE, QREAD, QSIZE, RESET, STATUS, STREAM, Board
from tests.streams import Stream

PRODUCTS = {U55: 0, U65: 1, U85: 2}
PORT_SETTINGS = {
    U55: dict.fromkeys(range(0x40, 0x50, 4), 0x0F1F0000),
    U65: dict.fromkeys(range(0x40, 0x50, 4), 0x1F3F0000),
    U85: {0x40: 0, 0x44: 0, 0x48: 4, 0x4C: 4, 0x50: 0x20F0B, 0x54: 0x21F3F, 0x38: 0},  # the last is POWER_CTRL
}
GATING = 0xC  # CMD's two bits for clock and power, which every write keeps
FAULTS = 0x394
BYTES = 1024
# Idle cycles; and the data beats read from SRAM, written to it, and read from external memory.
EVENTS = (32, 130, 135, 386)


class Firmware:
    def __init__(self, npu):
        stream = Stream(npu)
        self.values = np.arange(BYTES).astype(np.int8).reshape(8, 8, 16) | 1
        self.output = stream.empty(self.values.shape, "int8")
        stream.elementwise("abs", stream.tensor(self.values), None, self.output)
        self.name, self.board = npu, Board(stream)
        self.device = Peripheral(stream.npu, self.board.run)
        self.read, self.write = self.device.read, self.device.write
        self.pmu = 0x1000 if npu == U85 else 0

    def soft_reset(self):
        self.write(RESET, 1)
        assert not self.read(STATUS) & 8
        assert self.read(0x24) == 1
        for offset, value in PORT_SETTINGS[self.name].items():
            self.write(offset, value)

    def save_and_restore_the_pmu(self):
        """The releases of 2021 do this round each reset."""
        offsets = [0x180, 0x194, 0x184, 0x1A8, 0x1A0, 0x1A4, *range(0x380, 0x390, 4), *range(0x300, 0x310, 4)]
        saved = {offset: self.read(self.pmu + offset) for offset in offsets}
        self.soft_reset()
        for offset, value in saved.items():
            self.write(self.pmu + offset, value)

    def start_counting(self):
        pmu = self.pmu
        self.write(pmu + 0x180, 1)
        self.write(pmu + 0x1A8, self.read(pmu + 0x1A8) & 0xFFFF | 32 << 16)  # the stop event, and then the start event
        self.write(pmu + 0x1A8, self.read(pmu + 0x1A8) & ~0xFFFF | 35)
        for counter, event in enumerate(EVENTS):
            self.write(pmu + 0x380 + 4 * counter, event)
        self.write(pmu + 0x190, 0x8000000F)
        self.write(pmu + 0x194, 0x8000000F)
        self.write(pmu + 0x184, 0x8000000F)
        for reset in (4, 2):
            self.write(pmu + 0x180, self.read(pmu + 0x180) | reset)

    def start(self):
        self.write(CMD, 0)
        for offset, address in {QBASE: STREAM, 0x80: CONSTANTS, 0x88: ARENA, 0x90: ARENA}.items():
            self.write(offset, address)
            self.write(offset + 4, 0)
        self.write(QSIZE, len(self.board.words))
        self.write(0x1C, 2)
        self.write(0x3C, 3 | 0 << 2 | 1 << 4)
        self.write(CMD, self.read(CMD) & GATING | 1)

    def handle_interrupt(self):
        assert self.device.interrupt
        self.write(CMD, self.read(CMD) & GATING | 2)
        assert not self.device.interrupt
        return self.read(STATUS) & (FAULTS | 0x20) == 0x20


@pytest.mark.parametrize("npu", PRODUCTS)
def test_two_inferences_give_values_and_counts(npu):
    firmware = Firmware(npu)
    assert firmware.read(0x28) >> 28 == PRODUCTS[npu]
    firmware.soft_reset()
    for _ in range(2):
        firmware.board.read(firmware.output).fill(0)
        firmware.start_counting()
        firmware.save_and_restore_the_pmu()
        firmware.device.advance(25)
        firmware.start()
        cycles = firmware.device.advance(FOR_EVER)
        assert firmware.handle_interrupt()
        assert (firmware.read(STATUS), firmware.read(CMD)) == (0xFFFF0020, 2)  # as Arm's FVP shows
        assert np.array_equal(firmware.board.read(firmware.output), abs(firmware.values))

        beat = 8 if npu == U55 else 16
        command_beats = -(-len(firmware.board.words) // beat)
        counts = [firmware.read(firmware.pmu + offset) for offset in (0x1A0, 0x1A4, 0x18C, *range(0x300, 0x310, 4))]
        assert counts == [cycles, 0, 0, 25, BYTES // beat, BYTES // beat, command_beats]
        firmware.write(firmware.pmu + 0x188, 0x8000000F)
        firmware.write(firmware.pmu + 0x198, 0x8000000F)
        firmware.write(firmware.pmu + 0x180, 0)
        firmware.write(CMD, GATING)


@pytest.mark.parametrize("npu", PRODUCTS)
def test_a_failure_is_seen_in_status_and_a_reset_recovers_from_it(npu):
    firmware = Firmware(npu)
    code = firmware.board.memories[0].data
    first_word = code[:4].copy()
    code[:4] = (0xFF, 0x03, 0, 0)
    firmware.soft_reset()
    firmware.start_counting()
    firmware.start()
    assert not firmware.handle_interrupt()
    assert (firmware.read(STATUS), firmware.read(QREAD)) == (0x10, 0)

    code[:4] = first_word
    firmware.soft_reset()
    firmware.start()
    firmware.device.advance(FOR_EVER)
    assert firmware.handle_interrupt()
