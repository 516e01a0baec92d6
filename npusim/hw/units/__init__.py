"""The units of the NPU's block diagram, one SimPy process a file. `npusim.hw.diagram` lists them.

Each is a generator that takes the run's `Signals` and goes through its share of the schedule in order:

    yield from npu.jobs_done.reach(count, OUTPUT_UNIT)   # wait for another unit
    yield npu.clock.work(cycles, step, OUTPUT)           # spend time, which is charged to a cause
    npu.record(OUTPUT_UNIT, step, start, busy=cycles)    # show that in the unit's lane
    npu.pieces_done.add()                                # hand on

Every unit in the diagram has a count of its own, `npu.handed_on[UNIT]`, so a new one needs no entry in `signals`.
"""
