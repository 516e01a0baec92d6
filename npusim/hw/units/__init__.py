"""The units of the NPU's block diagram, one SimPy process a file. `npusim.hw.diagram` lists them.

Each is a generator that takes the run's `Signals` and goes through its share of the schedule in order. The schedule
has a task for each operation, with the MAC array's jobs and the output unit's pieces, as in `schedule/tasks.py`.
This unit would spend ten cycles on the sums of each job:

    def rounder(npu: Signals) -> Process:
        jobs = 0
        for task in npu.schedule.kernels:
            for _ in task.jobs:
                jobs += 1
                yield from npu.jobs_done.reach(jobs, ROUNDER)    # wait for the MAC array
                start = npu.clock.cycle
                yield npu.clock.work(10, task.step, ROUNDING)    # spend time, which is charged to a cause
                npu.record(ROUNDER, task.step, start, busy=10)   # show that in the unit's lane
                npu.handed_on[ROUNDER].add()                     # hand on

Counts run on from one task to the next. The output unit would wait for `npu.handed_on[ROUNDER]`, and no longer for
`npu.jobs_done`. Every unit in the diagram has such a count, so a new one needs no entry in `signals`.
"""
