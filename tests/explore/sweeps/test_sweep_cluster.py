import os
import shutil
import signal
import socket
import sys
from contextlib import ExitStack

import dask
import pytest
from distributed import Client, LocalCluster

from npusim import Error, sweep
from npusim.explore.sweeps import cluster
from tests.waiting import HANG_SECONDS, wait_until

GRID = {"ext.read_latency": "16..768:16"}


@pytest.mark.slow
def test_a_cluster_without_the_files_survives_the_death_of_a_worker(demo_model, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", HANG_SECONDS)
    model = shutil.copy(demo_model, tmp_path)
    expected = sweep(model, GRID, jobs=1)
    with (
        LocalCluster(
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            n_workers=2,
            threads_per_worker=2,
            local_directory=str(tmp_path / "dask"),
            env={"NPUSIM_CACHE": str(tmp_path / "workers")},
        ) as local,
        Client(local, set_as_default=False) as client,
        ExitStack() as after_the_death,
    ):
        pids, killed = client.run(os.getpid), []

        def interfere(finished, total):
            if finished == 1:
                os.remove(model)
            if finished == 10:
                # How long the scheduler calls the dead worker. A call to a live one that takes longer is made again.
                after_the_death.enter_context(dask.config.set({"distributed.comm.timeouts.connect": "2s"}))
                killed.append(next(at[0] for key, at in client.who_has().items() if key.startswith("_held")))
                os.kill(pids[killed[0]], signal.SIGKILL)

        rows = sweep(model, GRID, scheduler=local.scheduler_address, output=tmp_path / "out", on_progress=interfere)
        wait_until(lambda: killed[0] not in client.nthreads())
    assert rows == expected
    assert not (tmp_path / "workers").exists()


def test_a_scheduler_that_does_not_answer(demo_model, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(Error, match="cannot reach a Dask scheduler"):
            sweep(demo_model, GRID, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_without_dask_the_extra_is_named(demo_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(Error, match=r"npusim\[dask\]"):
        sweep(demo_model, GRID, scheduler="unused")
