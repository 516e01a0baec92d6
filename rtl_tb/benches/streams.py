"""Vela's streams on the whole core, against the model and TFLite Micro."""

import os

import cocotb
import pytest
from cocotb.triggers import ClockCycles

from npudriver.errors import Fault
from npudriver.isa.registers import CMD, RESET, STATUS
from rtl_tb.support import networks
from rtl_tb.support.board import BEAT_EVENTS, Board
from rtl_tb.support.compare import SEED, STREAM_TOLERANCE, close_cycles, generator, same_values
from rtl_tb.support.system import RTL_CORE
from tests.oracle import reference

NETWORK = os.environ.get("NETWORK")
LATENCIES = [(2, 8), (8, 32), (32, 100)]  # of sram and ext


async def _board(dut, name, sram=4, ext=32):
    latencies = {"sram": sram, "ext": ext}
    overrides = {f"{port}.{way}_latency": cycles for port, cycles in latencies.items() for way in ("read", "write")}
    return await Board().start(dut, networks.simulator_of(name).with_system(RTL_CORE, overrides))


async def _run(board, name, seed):
    inputs = board.simulator.random_inputs(seed)
    rtl, model = await board.run_beside_model(inputs)
    same_values(f"the output of {name}", rtl.outputs[0], model.outputs[0])
    same_values(f"{name} in TFLite Micro", rtl.outputs[0], reference(networks.source_model(name), inputs)[0])
    return rtl, model


@cocotb.test
@cocotb.parametrize((("sram", "ext"), LATENCIES))
async def values_and_cycles(dut, sram, ext):
    board = await _board(dut, NETWORK, sram, ext)
    rtl, model = await _run(board, NETWORK, SEED + ext)
    on_the_pins = [way.beats for port in board.device.ports.values() for way in (port.reads, port.writes)]
    same_values("the beats on the ports", on_the_pins, [model.counters[event] for event in BEAT_EVENTS])
    if table := os.environ.get("CYCLE_TABLE"):
        cells = [f"{number:,}" for number in (sram, ext, sum(rtl.beats.values()), rtl.cycles, model.cycles)]
        with open(table, "a") as file:
            print(f"| {NETWORK} | {' | '.join(cells)} | {model.cycles / rtl.cycles - 1:+.1%} |", file=file)
    close_cycles(f"{NETWORK} at latencies of {sram} and {ext}", rtl.cycles, model.cycles, STREAM_TOLERANCE)


@cocotb.test
async def back_pressure(dut):
    board = await _board(dut, "classifier")
    operations = board.operations
    assert {(op.kind, op.kernel.part_kernel) for op in operations} >= {("conv", 0), ("conv", 1), ("depthwise", 0)}
    assert {op.ifm.bricked for op in operations} == {op.ofm.bricked for op in operations} == {False, True}
    assert any(op.table for op in operations)
    for name, port in board.device.ports.items():
        port.stall(generator(name))
    rtl, _ = await _run(board, "classifier", SEED)
    assert rtl.overlap, "DMA never moved data during an operation"


@cocotb.test
async def fault_from_a_stream_outside_the_subset(dut):
    board = await _board(dut, "pooled")
    with pytest.raises(Fault, match="the NPU reported a command parse error") as caught:
        await board.infer(board.simulator.random_inputs(SEED))
    convolution, pool = board.operations
    assert convolution.offset < caught.value.offset <= pool.offset


@cocotb.test
async def faults_from_memory_and_then_a_good_run(dut):
    board = await _board(dut, "tiny")
    inputs, ext = board.simulator.random_inputs(SEED), board.device.ports["ext"]
    (weights,) = board.operations[0].weights.streams
    constants = board.runner.buffers[board.node.regions[weights.region].memory]

    constants[weights.start : weights.end] = 0xFF  # the mark that ends a stream
    with pytest.raises(Fault, match="a weight decoder fault"):
        await board.infer(inputs)
    board.runner.reset()

    mapped, ext.unmapped = ext.unmapped, range(1 << 32)
    with pytest.raises(Fault, match="a bus abort"):
        await board.infer(inputs)
    ext.unmapped = mapped
    await _run(board, "tiny", SEED)


@cocotb.test
async def fault_free_run_after_a_reset_in_mid_stream(dut):
    board = await _board(dut, "tiny")
    host = board.device.host
    await _run(board, "tiny", SEED)
    await host.write(CMD.offset, CMD.pack(run=1))
    await dut.u_kernel.accepted_q.rising_edge
    await ClockCycles(dut.clk_i, 20)
    assert board.device.ports["ext"].reads.outstanding
    await host.write(RESET.offset, 0)
    assert STATUS.unpack(await host.read(STATUS.offset))["resetting"]
    while await host.read(STATUS.offset):
        pass
    assert not board.device.ports["ext"].reads.outstanding
    await _run(board, "tiny", SEED + 1)
