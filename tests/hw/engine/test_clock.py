"""The clock reaches into SimPy, so these hold it to what SimPy's own environment does, and to its own promises."""

import random

import pytest
import simpy

from npusim.hw.diagram import DEPENDENCY, MAC, MAC_ARRAY, OUTPUT, OUTPUT_UNIT, SEQUENCER
from npusim.hw.engine.clock import Clock, Delay
from npusim.hw.engine.critical_path import walk_back
from npusim.hw.engine.progress import Progress


def test_processes_resume_when_and_in_the_order_that_simpy_resumes_them():
    generator = random.Random(0)
    plans = [[(generator.randrange(3), generator.randrange(3)) for _ in range(50)] for _ in range(4)]

    def resumptions(environment, delay, finish):
        log = []

        def process(number, plan):
            for alone, beside in plan:
                yield delay(alone)
                log.append((number, environment.now))
                yield delay(alone) & environment.timeout(beside)
                log.append((number, environment.now))

        for number, plan in enumerate(plans):
            environment.process(process(number, plan))
        finish(environment)
        return log

    plain, clock = simpy.Environment(), Clock()
    expected = resumptions(plain, plain.timeout, simpy.Environment.run)
    assert resumptions(clock, lambda cycles: clock.work(cycles, 0, MAC), Clock.run) == expected
    assert clock.cycle == plain.now > 0


def test_a_delay_can_be_given_its_end_while_a_process_waits_for_it():
    clock = Clock()
    transfer = Delay(clock).begin(step=0)
    resumed = []

    def waiter():
        yield transfer
        resumed.append(clock.cycle)

    clock.process(waiter())
    clock.run()
    assert not resumed and not transfer.processed
    clock.end(transfer, 7)
    assert resumed == [7] and transfer.processed


def test_an_exception_in_a_process_ends_the_run():
    clock = Clock()

    def broken():
        yield clock.work(1, 0, MAC)
        raise KeyError("lost")

    clock.process(broken())
    with pytest.raises(KeyError, match="lost"):
        clock.run()


def test_progress_resumes_a_waiter_at_its_count_and_before_the_counter_goes_on():
    clock, log = Clock(), []
    jobs = Progress(clock, "jobs")

    def waiter(count, unit):
        yield from jobs.reach(count, unit)
        log.append((count, clock.cycle))

    def counter():
        for _ in range(2):
            yield clock.work(5, 0, MAC)
            jobs.add()
            log.append("added")

    left_waiting = clock.process(waiter(3, SEQUENCER))
    for process in (waiter(2, OUTPUT_UNIT), waiter(0, MAC_ARRAY), counter()):
        clock.process(process)
    clock.run()
    assert log == [(0, 0), "added", (2, 10), "added"]
    assert left_waiting.target.what == "jobs"
    assert (jobs.stall_of(OUTPUT_UNIT), jobs.stall_of(MAC_ARRAY)) == (10, 0)


def test_the_critical_path_leaves_out_work_that_nothing_waited_for():
    clock = Clock()
    jobs = Progress(clock, "jobs")

    def array():
        yield clock.work(10, 0, MAC)
        jobs.add()

    def output():
        yield clock.work(4, 1, DEPENDENCY)
        yield from jobs.reach(1, OUTPUT_UNIT)
        yield clock.work(3, 1, OUTPUT)

    clock.process(array())
    clock.process(output())
    clock.run()
    path = walk_back(clock.last_delay)
    assert path.work == {(0, "mac"): 10, (1, "output"): 3}
    assert not len(path.waits)
