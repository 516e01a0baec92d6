"""A program on the RTL core under npudriver, watched so that each operation is held against the model's."""

from typing import NamedTuple

import cocotb
from cocotb.task import bridge

from npudriver.driver import Driver
from npudriver.runner import Runner
from npusim.compute.memory import Access, Memory
from npusim.cpu.operators import Cpu
from npusim.ops.parser import listing
from npusim.ops.types import Operation
from rtl_tb.support import clocking
from rtl_tb.support.compare import same_values
from rtl_tb.support.device import RtlDevice

BEAT_EVENTS = [f"AXI{port}_{way}" for port in (0, 1) for way in ("RD_DATA_BEAT_RECEIVED", "WR_DATA_BEAT_WRITTEN")]
_PATIENCE = 4  # times the model's cycles


class Outcome(NamedTuple):
    outputs: list
    cycles: int  # as the core's own monitor counts them
    beats: dict
    overlap: int  # beats that DMA wrote while an operation was in flight


class Board:
    async def start(self, dut, simulator):
        self.dut, self.simulator = dut, simulator
        self.runner = Runner(simulator.program, "Shared_Sram", Cpu(simulator.program.tensors))
        self.device = RtlDevice(dut, self.runner.allocations, simulator.system)
        (self.node,) = simulator.program.npu_nodes
        await clocking.start(dut)
        self.driver = await bridge(Driver)(self.device)
        steps = listing(self.node.payload.stream, self.driver.npu)
        self.operations = [step for step in steps if isinstance(step, Operation)]
        return self

    async def infer(self, inputs):
        return await bridge(self.runner.run)(inputs, self._measure)

    def _measure(self, node, job):
        self._reading = self.driver.measure(job, BEAT_EVENTS)

    async def run_beside_model(self, inputs):
        """Compares each operation's output and the data beats. Returns the RTL's `Outcome` and the model's result."""
        executed = {}
        result = self.simulator.run(inputs, on_operation=lambda each: executed.update({each.offset: each}))
        self.device.patience, self._overlap = _PATIENCE * result.cycles, 0
        operations = [(op, executed[op.offset]) for op in self.operations]
        checker, counter = cocotb.start_soon(self._check(operations)), cocotb.start_soon(self._count_overlap())
        outputs = await self.infer(inputs)
        assert checker.done(), "the stream ended before its last operation"
        counter.cancel()
        for event in BEAT_EVENTS:
            same_values(f"{event} of the stream", self._reading.events[event], result.counters[event])
        return Outcome(outputs, self._reading.cycles, self._reading.events, self._overlap), result

    async def _check(self, operations):
        regions = {n: self.runner.buffers[memory][offset:] for n, (memory, offset) in self.node.regions.items()}
        for op, model in operations:
            await self._high(self.dut.operation_done)
            self.device.copy_back()
            rtl = Access(Memory(regions), op.ofm, "the OFM").read()
            same_values(f"'{model.name}' at stream offset {op.offset:#x}", rtl, model.output)

    async def _count_overlap(self):
        dut = self.dut
        while True:
            await self._high(dut.u_dma.write_beat_valid_o)
            in_flight = int(dut.u_control.u_sequencer.operations_q.value)
            self._overlap += bool(in_flight and dut.u_dma.write_beat_ready_i.value)

    async def _high(self, signal):
        """Returns at the next clock edge that samples a 1, without waking for those before it."""
        while True:
            await self.dut.clk_i.rising_edge
            if signal.value:
                return
            await signal.rising_edge
