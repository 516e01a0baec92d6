"""Runs one command stream. Values and time meet here."""

from collections.abc import Sequence

import numpy as np

from npudriver.errors import Fault
from npudriver.npus import Npu
from npusim.boards.parameters import parameters_of
from npusim.boards.system import System
from npusim.hw.timeline import Timeline
from npusim.npu.accesses import check_writes, footprint
from npusim.npu.address_space import AddressSpace
from npusim.npu.cache import BoundStream, StreamCache
from npusim.npu.records import Launch, OnWork, Outcome, Wanted
from npusim.ops.parser import is_control, walk
from npusim.ops.types import Control, Step
from npusim.ops.workload import require_computable


def run_stream(
    launch: Launch,
    space: AddressSpace,
    npu: Npu,
    internal_ram: np.ndarray,
    wanted: Wanted,
    cache: StreamCache | None = None,
) -> Outcome:
    """Runs the stream to its stop. Its values are left in `space`, and its lookup tables in `internal_ram`.

    What would stop a real NPU is returned as the outcome's fault. What the model cannot do is raised.
    """
    try:
        words = _fetch_commands(launch, space)
        stream = (cache or StreamCache()).bound(words, npu, launch.bases, space, internal_ram)
        if stream.branches:
            steps = _follow_branches(stream, space, wanted.on_work)
        else:
            steps = _go_straight(stream, space, wanted)
        if not steps or not is_control(steps[-1], "stop"):
            cause = "the stream ends without OP_STOP, so the NPU would never interrupt; is it truncated?"
            raise Fault(cause, "end_of_stream", len(words))
        if wanted.timed_in is None:
            return Outcome(steps)
        return Outcome(steps, _time(stream, steps, wanted.timed_as or launch, wanted.timed_in, wanted))
    except Fault as fault:
        return Outcome(fault=fault)


def _fetch_commands(launch: Launch, space: AddressSpace) -> bytes:
    address = launch.stream.address
    view = space.bytes_from(address)
    if view is None or len(view) < launch.size:
        raise Fault("QBASE and QSIZE point outside the mapped memory", "bus_abort", 0)
    space.fetch([range(address, address + launch.size)])
    return view[: launch.size].tobytes()


def _go_straight(stream: BoundStream, space: AddressSpace, wanted: Wanted) -> Sequence[Step]:
    """Every address is known beforehand, so memory that lives elsewhere is fetched once and stored once."""
    if space.has_remotes:
        space.fetch(stream.footprint.touched)
    if not wanted.values:
        return stream.steps
    plan = stream.plan
    try:
        plan.run(wanted.on_work)
    finally:  # what was written before a fault stays written
        if space.has_remotes:
            space.store(stream.footprint.written)
    return stream.steps


def _follow_branches(stream: BoundStream, space: AddressSpace, on_work: OnWork | None) -> Sequence[Step]:
    """A step's addresses depend on the path that led to it, so each step checks, fetches and stores its own."""
    executor = stream.executor
    executor.forget_results()
    executed = []
    visits = 0
    for step in walk(stream.words, stream.npu, lambda: executor.condition):
        visits = require_computable([step], visits)
        executed.append(step)
        if isinstance(step, Control):
            continue
        check_writes(step, stream.memory, stream.bases, stream.npu)
        own = footprint([step] if space.has_remotes else [], stream.bases)
        space.fetch(own.touched)
        ofm = executor.execute(step)
        if on_work:
            on_work(step, ofm)
        space.store(own.written)
    return executed


def _time(stream: BoundStream, steps: Sequence[Step], launch: Launch, system: System, wanted: Wanted) -> Timeline:
    from npusim.hw.core import simulate
    from npusim.hw.memory.routing import Routing

    schedule = stream.schedule(steps, parameters_of(stream.npu, system.npu), wanted.typical_weights)
    return simulate(schedule, system, Routing(launch.stream, launch.bases, launch.limits, wanted.memories))
