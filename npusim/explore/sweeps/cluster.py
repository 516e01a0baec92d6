"""Points on a Dask cluster. Programs travel through the scheduler, so the workers need no shared disk."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Any

from npudriver.errors import Error
from npusim.boards.system import System
from npusim.explore.sweeps.measure import Build, Figures, measure, reason
from npusim.explore.sweeps.workers import DIED, Outcomes, Task
from npusim.results.data import installed_versions

_log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_AHEAD = 4  # points that are submitted for each thread of the cluster
_LEAST_AHEAD = 32  # so that a cluster which grows with its load sees some


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise Error("a scheduler needs Dask; install it with: pip install 'npusim[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise Error(f"cannot reach a Dask scheduler at {address}: {error}") from None
    dask_log = logging.getLogger("distributed")  # as Dask sets it up, a lost connection prints a traceback
    level = dask_log.level
    dask_log.setLevel(max(level, _log.getEffectiveLevel()))
    try:
        yield client
    finally:
        client.close()
        dask_log.setLevel(level)


def on_cluster(tasks: Iterable[Task], client: Any) -> Outcomes:
    from distributed import KilledWorker, as_completed

    running: Any = as_completed(loop=client.loop)
    ids: dict[str, str] = {}

    def finish_one() -> tuple[str, Figures | str]:
        future = next(running)
        try:
            outcome = future.result()
        except KilledWorker:
            outcome = DIED
        except Exception as error:  # `measure` raises none, so the cluster is at fault
            said = reason(error).splitlines()[0]
            raise Error(f"the cluster could not run a point ({said}); run the sweep again to resume it") from None
        return ids.pop(future.key), outcome

    build, held, ahead = None, None, 0
    for number, task in enumerate(tasks):
        if isinstance(task.build, str):
            yield task.id, task.build
            continue
        if client.status != "running":
            raise Error("the scheduler is gone; run the sweep again to resume it")
        if task.build is not build:
            # The result of a task, unlike scattered data, is made again if the worker that holds it dies.
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a large graph
                build, held = task.build, client.submit(_held, _Opaque(task.build), pure=False)
        if not ahead or not number % ahead:
            if not (threads := sum(client.nthreads().values())):
                _log.warning("The cluster has no workers; the sweep waits for some")
            ahead = max(_LEAST_AHEAD, _AHEAD * threads)
        future = client.submit(
            _measure, held, task.system, installed_versions()["npusim"], pure=False, priority=-number
        )
        ids[future.key] = task.id
        running.add(future)
        while len(ids) >= ahead or running.has_ready():
            yield finish_one()
    while ids:
        yield finish_one()


class _Opaque:
    """Dask would look for futures all through a tuple."""

    def __init__(self, build: Build) -> None:
        self.build = build


def _held(opaque: _Opaque) -> _Opaque:
    return opaque


def _measure(held: _Opaque, system: System, release: str) -> Figures | str:
    if (own := metadata.version("npusim")) != release:
        raise Error(f"a worker has npusim {own}, and this is {release}")
    return measure(held.build, system)
