"""npu_host_registers against npusim.npu.peripheral, which gets the same accesses."""

import cocotb
import pytest
from cocotb.triggers import ClockCycles

from npudriver.errors import Error, Fault
from npudriver.isa import pmu, registers
from npudriver.isa.registers import CMD, RESET, STATUS
from npudriver.npus import npu_named
from npusim.hw.timeline import Timeline
from npusim.npu.peripheral import Peripheral
from npusim.npu.records import Outcome
from npusim.ops.types import Control
from rtl_tb.support import clocking
from rtl_tb.support.compare import generator, same_values
from rtl_tb.support.host import Host

NPU = npu_named("ethos-u55-32")
PMU = pmu.pmu_of(NPU)
SETTINGS = (registers.QCONFIG, registers.REGIONCFG, *registers.AXI_LIMIT, *registers.BASEP)
# The model has these, and the core refuses them.
NOT_IN_THE_CORE = {registers.LOCK.offset, registers.REVISION.offset, PMU.offset("PMCNTENCLR")}
NOT_IN_THE_CORE |= {PMU.offset(name) for name in ("PMOVSSET", "PMOVSCLR", "PMINTSET", "PMINTCLR", "PMCAXI_CHAN")}
PORT_EVENTS = ("RD_TRANS_ACCEPTED", "RD_TRANS_COMPLETED", "RD_DATA_BEAT_RECEIVED")
PORT_EVENTS += ("WR_TRANS_ACCEPTED", "WR_DATA_BEAT_WRITTEN")
FROM_THE_CORE = "stopped end_of_stream parse_error write_abort irq irq_mask offset weight_fault port_events"
FROM_THE_CORE += " bus_error bus_error_port bus_error_channel"


def _finishing(cycles=1, mask=0, **events):
    """The outcome of a stream that is just a stop."""
    steps = [Control(0, "stop", mask)]
    counters = {"CYCLE": cycles, "NPU_ACTIVE": cycles, **events}
    return Outcome(steps, Timeline(steps, cycles, counters, {}, {}, {}, None, [cycles]))


class Pair:
    """The model runs no stream. At each start it is given `outcome`, while the bench plays that to the core."""

    async def start(self, dut):
        self.dut, self.host, self.model = dut, Host(dut), Peripheral(NPU, self._run)
        self.outcome = _finishing()
        for name in FROM_THE_CORE.split():
            dut[f"{name}_i"].value = 0
        dut.ports_quiet_i.value = 1
        await clocking.start(dut)
        return self

    def _run(self, launch):
        self.launch = launch
        return self.outcome

    async def write(self, offset, value):
        await self.host.write(offset, value)
        self.model.write(offset, value)

    async def pulse(self, **inputs):
        for level in (1, 0):
            for name, value in inputs.items():
                self.dut[f"{name}_i"].value = value * level
            await self.dut.clk_i.rising_edge

    async def compare(self, when, offsets):
        for offset in offsets:
            rtl, model = await _or_refused(self.host, offset), _model_or_refused(self.model, offset)
            same_values(f"the register at {offset:#x} {when}", rtl, model)

    async def compare_status(self, when):
        await self.compare(when, (STATUS.offset, CMD.offset))
        status = STATUS.unpack(self.model.read(STATUS.offset))
        pins = [int(self.dut.irq_o.value), int(self.dut.running_o.value)]
        same_values(f"irq_o and running_o {when}", pins, [int(self.model.interrupt), status["running"]])

    @property
    def readable(self):
        return [offset for offset in range(0, 0x1000, 4) if _model_or_refused(self.model, offset) != "refused"]


async def _or_refused(host, offset):
    try:
        return hex(await host.read(offset))
    except Error:
        return "refused"


def _model_or_refused(model, offset):
    if offset in NOT_IN_THE_CORE:
        return "refused"
    try:
        return hex(model.read(offset))
    except Error:
        return "refused"


@cocotb.test
async def the_same_offsets_answer_with_the_same_reset_values(dut):
    pair = await Pair().start(dut)
    await pair.compare("after reset", [*range(0, 0x400, 4), 0x404, 0x880, 0xFFC])


@cocotb.test
async def settings_read_back_reach_the_core_and_go_with_a_soft_reset(dut):
    pair, random = await Pair().start(dut), generator("settings")
    for levels in range(4):
        for register in (*SETTINGS, registers.QBASE, registers.QSIZE, registers.ID, registers.CONFIG, STATUS):
            alignment = 4 if register in (registers.QBASE, registers.QSIZE) else 1
            longest_burst = 0 if register not in registers.AXI_LIMIT else int(random.integers(1, 3))  # 3 is reserved
            word = int(random.integers(1 << 32)) & register.defined_bits & -alignment & ~longest_burst
            await pair.write(register.offset, word)
        await pair.compare("after writes", pair.readable)
        pair.model.write(CMD.offset, CMD.pack(run=1))  # to see what it makes of the settings
        pointers = [pair.launch.stream, *pair.launch.bases.values()]
        rtl = [int(dut.stream_base_o.value), *_split(dut.region_bases_o, 32)]
        same_values("the addresses", rtl, [pointer.address for pointer in pointers])
        rtl = [int(dut.stream_port_o.value), *_split(dut.region_ports_o, 1)]
        same_values("the ports", rtl, [int(pointer.port == "ext") for pointer in pointers])
        same_values("the stream's size", int(dut.stream_bytes_o.value), pair.launch.size)
        fields = zip(_split(dut.reads_m1_o, 6), _split(dut.writes_m1_o, 5), _split(dut.max_beats_o, 2), strict=True)
        rtl = [(reads + 1, writes + 1, registers.BURST_BYTES[beats]) for reads, writes, beats in fields]
        same_values("the limits", rtl, list(pair.launch.limits.values()))
        await pair.write(RESET.offset, levels)
        await pair.compare("after a soft reset", pair.readable)


def _split(signal, width):
    return [int(signal.value) >> low & (1 << width) - 1 for low in range(0, len(signal), width)]


@cocotb.test
async def a_run_ends_with_an_interrupt_and_its_history(dut):
    pair = await Pair().start(dut)
    for mask, cleared_by in ((0x00F1, registers.QSIZE), (0x8100, registers.QBASE)):
        pair.outcome = _finishing(mask=mask)
        await pair.write(CMD.offset, CMD.pack(run=1))
        await pair.compare_status("during a run")
        await pair.pulse(stopped=1, end_of_stream=1, irq=1, irq_mask=mask)
        pair.model.advance(1)
        await pair.compare_status("after OP_STOP")
        await pair.write(CMD.offset, CMD.pack(clear_irq=1, clear_irq_history=0x0030))
        await pair.compare_status("after the interrupt is cleared")
        await pair.write(cleared_by.offset, 16)
        await pair.compare_status(f"after a write to {cleared_by.name}")


@cocotb.test
async def a_fault_lasts_until_reset(dut):
    pair = await Pair().start(dut)
    causes = [
        ("parse_error", {"stopped": 1, "parse_error": 1}),
        ("bus_abort", {"stopped": 1, "write_abort": 1}),
        ("weight_fault", {"weight_fault": 1}),
        ("end_of_stream", {"stopped": 1}),  # the stream ran out, which no flag reports
    ]
    for flag, inputs in causes:
        pair.outcome = Outcome(fault=Fault("", flag))
        await pair.write(CMD.offset, CMD.pack(run=1))
        await pair.pulse(**inputs)
        await pair.compare_status(f"after {flag}")
        pair.outcome = _finishing()
        await pair.write(CMD.offset, CMD.pack(run=1, clear_irq=1))
        await pair.compare_status(f"after {flag} and a second start")
        await pair.write(RESET.offset, 0)
        await pair.compare_status(f"after {flag} and a reset")


@cocotb.test
async def a_soft_reset_waits_for_the_ports(dut):
    pair = await Pair().start(dut)
    await pair.write(CMD.offset, CMD.pack(run=1))
    dut.ports_quiet_i.value = 0
    await pair.write(RESET.offset, 0)
    await ClockCycles(dut.clk_i, 20)
    status = STATUS.unpack(await pair.host.read(STATUS.offset))
    assert (status["resetting"], status["running"], dut.halt_o.value) == (1, 1, 1)
    dut.ports_quiet_i.value = 1
    await pair.compare_status("once the ports are quiet")


@cocotb.test
async def counters_count_their_events_while_enabled(dut):
    pair, random = await Pair().start(dut), generator("events")
    port_events = [f"AXI{port}_{event}" for port in (0, 1) for event in PORT_EVENTS]
    gate = pmu.CYCLE_CONFIG.pack(start_event=PMU.events["NPU_ACTIVE"], stop_event=PMU.events["NPU_IDLE"])
    await pair.write(PMU.offset("PMCCNTR_CFG"), gate)
    for turn in range(6):
        for index in range(PMU.counters):
            name = [*port_events, "NPU_ACTIVE", "NO_EVENT"][(PMU.counters * turn + index) % (len(port_events) + 2)]
            await pair.write(PMU.offset("PMEVTYPER", index), PMU.events[name])
        await pair.write(PMU.offset("PMCCNTR"), (1 << 32) - 5)
        await pair.write(PMU.offset("PMCNTENSET"), 0x8000_000F)
        await pair.write(PMU.offset("PMCNTENCLR"), 0x8000_0005 * (turn == 4))
        resets = {"reset_events": turn % 2, "reset_cycles": int(turn == 1)}
        await pair.write(PMU.offset("PMCR"), pmu.CONTROL.pack(enable=int(turn != 5), **resets))
        start = cocotb.start_soon(pair.host.write(CMD.offset, CMD.pack(run=1)))
        await dut.running_o.rising_edge
        words = random.integers(1 << 16, size=30).tolist()
        for word in words:
            dut.port_events_i.value = word
            await dut.clk_i.rising_edge
        await pair.pulse(port_events=0, stopped=1)
        await start
        bits = {name: 8 * name.startswith("AXI1") + PMU.events[name] % 8 for name in port_events}
        events = {name: sum(word >> bit & 1 for word in words) for name, bit in bits.items()}
        pair.outcome = _finishing(len(words) + 1, **events)
        pair.model.write(CMD.offset, CMD.pack(run=1, clear_irq=1))
        pair.model.advance(len(words) + 1)
        await pair.compare(f"after run {turn}", [offset for offset in pair.readable if offset >= PMU.offset("PMCR")])


@cocotb.test
async def what_the_core_cannot_honour_is_refused(dut):
    pair = await Pair().start(dut)
    await pair.write(CMD.offset, CMD.pack(run=1))
    for offset, value in (
        (registers.QBASE.offset + 4, 1),
        (registers.BASEP[7].offset + 4, 1),
        (registers.QSIZE.offset, 4),  # during a run
        (0x02C, 0),
        (PMU.offset("PMCR"), pmu.CONTROL.pack(enable=1, mask=1)),
        (PMU.offset("PMEVTYPER"), PMU.events["MAC_ACTIVE"]),
        (PMU.offset("PMCCNTR_CFG"), PMU.events["MAC_ACTIVE"]),
    ):
        with pytest.raises(Error, match="refused"):
            await pair.host.write(offset, value)
    await pair.compare("after refused writes", pair.readable)
