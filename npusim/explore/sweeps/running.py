"""Runs a sweep: compiles what is needed, hands out the points, and stores each as it finishes."""

import itertools
import logging
import math
import os
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from npudriver import files
from npudriver.errors import Error
from npusim.config import Config
from npusim.explore.sweeps import cluster, workers
from npusim.explore.sweeps.grid import grid_of, read_grid, require_few_enough
from npusim.explore.sweeps.measure import LATENCY_FIGURES, NPU_FIGURES, Build, Figures, is_hypothetical, reason
from npusim.explore.sweeps.plan import Compilation, Job, Point, plan
from npusim.explore.sweeps.rows import Row, mark_fronts
from npusim.explore.sweeps.store import Store
from npusim.explore.sweeps.table import Sweep
from npusim.keywords import takes_options
from npusim.support.cores import cores

_log = logging.getLogger(__name__)

RESULTS = "results.csv"


@takes_options(positional=())
def sweep(
    paths: files.PathLike | Iterable[files.PathLike],
    vary: Mapping[str, Any] | files.PathLike | None = None,
    *,
    output: files.PathLike | None = None,
    config: Config,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Sweep:
    """Times each file at each combination of the values in `vary`, and returns a `Sweep`.

    `vary` maps keys to values, or is the path of a TOML file. With `output`, that folder gets each point as it finishes
    and then results.csv, and a later sweep resumes from it. `jobs` is the number of processes, by default one for each
    core. `scheduler` is the address of a Dask cluster. `on_progress` is called with the number of finished points and
    the total. The other arguments are `Simulator`'s.
    """
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    if isinstance(several, bytes) or not isinstance(several, Iterable):
        raise Error("a sweep's processes read their models from files, so save the program and give its path")
    names = list(dict.fromkeys(os.fsdecode(path) for path in several))
    if not names:
        raise Error("a sweep needs at least one file")
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise Error(f"jobs must be a whole number from 1, not {jobs!r}")
    grid = read_grid(vary) if isinstance(vary, str | os.PathLike) else grid_of((vary or {}).items())
    require_few_enough(len(names) * math.prod(map(len, grid.values())))
    points = plan(names, grid, config)

    store = None if output is None else Store(output)
    outcomes: dict[str, Figures | str] = dict(store.figures if store else {})
    waiting: dict[str, list[Point]] = {}
    for point in points:
        if isinstance(point.job, Job) and point.job.id not in outcomes:
            waiting.setdefault(point.job.id, []).append(point)
    resumed = sum(isinstance(point.job, Job) and point.job.id in outcomes for point in points)
    finished = len(points) - sum(map(len, waiting.values()))
    report = on_progress or (lambda finished, total: None)
    report(finished, len(points))
    to_run = [first.job for first, *_ in waiting.values() if isinstance(first.job, Job)]
    with _started(to_run, jobs or cores(), scheduler) as arriving:
        for identity, outcome in arriving:
            outcomes[identity] = outcome
            if store:
                store.add(identity, waiting[identity][0].settings, outcome)
            report(finished := finished + len(waiting[identity]), len(points))

    rows = Sweep((_row(point, outcomes) for point in points), list(grid), resumed)
    mark_fronts(rows)
    if output is not None:
        rows.write_csv(Path(output, RESULTS))
    return rows


@contextmanager
def _started(to_run: Sequence[Job], cores: int, scheduler: str | None) -> Iterator[workers.Outcomes]:
    with ExitStack() as stack:
        client = stack.enter_context(cluster.connected(scheduler)) if scheduler and to_run else None
        compilers = ThreadPoolExecutor(cores)
        stack.callback(compilers.shutdown, wait=False, cancel_futures=True)
        started: deque[Future] = deque()
        tasks, count = _tasks(to_run, compilers, started, cores), min(cores, len(to_run))
        if client:
            arriving = cluster.on_cluster(tasks, client)
        elif count > 1:
            arriving = workers.in_processes(tasks, count, settle=lambda: wait(started))
        else:
            arriving = workers.in_this_process(tasks)
        stack.callback(arriving.close)
        yield arriving


def _tasks(
    to_run: Iterable[Job], compilers: ThreadPoolExecutor, started: deque[Future], ahead: int
) -> Iterator[workers.Task]:
    """A compilation at a time, with only a few made ahead, so that memory does not grow with their number."""
    groups: dict[Compilation, list[Job]] = {}
    for job in to_run:
        groups.setdefault(job.compilation, []).append(job)
    builds = (compilers.submit(_build, compilation) for compilation in groups)
    started.extend(itertools.islice(builds, ahead))
    for group in groups.values():
        build = started.popleft().result()
        started.extend(itertools.islice(builds, 1))
        # Points on the same hardware share a schedule, which is kept only while they follow one another.
        for job in sorted(group, key=lambda job: sorted(job.system.npu.items())):
            yield workers.Task(job.id, build, job.system)


def _build(compilation: Compilation) -> Build | str:
    _log.info(
        "Preparing %r for %s", compilation.model.path, " ".join((compilation.npu.name, *compilation.settings.options))
    )
    try:
        return Build(secrets.token_hex(16), compilation.program(), compilation.config)
    except Exception as error:
        return reason(error)


def _row(point: Point, outcomes: Mapping[str, Figures | str]) -> Row:
    job = point.job
    outcome = outcomes[job.id] if isinstance(job, Job) else job
    if not isinstance(outcome, str):
        npus, latencies = ({name: outcome[name] for name in names} for names in (NPU_FIGURES, LATENCY_FIGURES))
        return {**point.settings, **npus, "pareto": False, "error": None, **latencies}
    hypothetical = is_hypothetical(job.compilation.npu.name, job.system) if isinstance(job, Job) else point.hypothetical
    blank = {name: None for name in NPU_FIGURES if name not in point.settings}
    failure = {"hypothetical": hypothetical, "pareto": False, "error": outcome}
    return {**point.settings, **blank, **failure, **dict.fromkeys(LATENCY_FIGURES)}
