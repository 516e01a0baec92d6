"""The clock and the reset that every block has."""

from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, SimTimeoutError, with_timeout

PERIOD_NS = 10
PATIENCE = 20_000  # cycles, after which a block has hung


async def start(dut):
    """Starts the clock, which runs without Python, and resets the block. Drive its inputs first."""
    dut.rst_ni.value = 0
    Clock(dut.clk_i, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    await ClockCycles(dut.clk_i, 2)
    dut.rst_ni.value = 1
    await dut.clk_i.rising_edge


async def in_time(what, awaited):
    try:
        return await with_timeout(awaited, PATIENCE * PERIOD_NS, "ns")
    except SimTimeoutError:
        raise AssertionError(f"{what} has not finished in {PATIENCE:,} cycles") from None


def cycle():
    return int(get_sim_time("ns")) // PERIOD_NS
