"""The cost of a sweep's point, against one warm `estimate` in this process, and the sweep's memory.

    NPUSIM_DATA=FOLDER python benchmarks/sweep.py [--jobs N]

200 memory systems run on mlperf_vww, stored and written as CSV, with the workers' start included. The peer is the mean
`estimate` over the same systems, because some are slower to simulate than others. Times are wall times, so leave the
machine idle. It fails if a row differs from the peer's, or if time or memory misses its target.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
from peers import Cost, in_turns, model_path

import npusim
from npusim.support.cores import cores

GRID = {"ext.read_latency": "16..400:16", "ext.max_reads": [2, 4], "sram.read_latency": [4, 8, 16, 32]}
TARGET_RATIO, TARGET_GROWTH = 1.3, 1.1
ROUNDS = 7
MEMORY_AT = (50, 195)  # finished points


class Contenders:
    """Each returns the cost of one point on one core."""

    def __init__(self, model: Path, jobs: int) -> None:
        self._model, self._jobs, self._simulator = model, jobs, npusim.Simulator(model)
        self._simulator.estimate()  # which also fills the caches of Vela and of the kernels
        self.rows: list[dict[str, Any]] = []
        self.megabytes: dict[int, float] = {}  # the most over the rounds, by finished points

    def sweep(self) -> Cost:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            self.rows = npusim.sweep(self._model, GRID, output=folder, jobs=self._jobs, on_progress=self._weigh)
            return Cost((time.perf_counter() - start) * self._jobs / len(self.rows))

    def single_runs(self) -> Cost:
        peers = [self._simulator.with_system(overrides={key: row[key] for key in GRID}) for row in self.rows]
        start = time.perf_counter()
        cycles = [peer.estimate().cycles for peer in peers]
        seconds = time.perf_counter() - start
        if cycles != [row["cycles"] for row in self.rows]:
            sys.exit("the rows differ from single runs")
        return Cost(seconds / len(peers))

    def _weigh(self, finished: int, _total: int) -> None:
        if finished in MEMORY_AT:
            own = psutil.Process()
            size = sum(process.memory_info().rss for process in (own, *own.children(recursive=True))) / 1e6
            self.megabytes[finished] = max(size, self.megabytes.get(finished, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=cores())
    jobs = parser.parse_args().jobs
    contenders = Contenders(model_path("mlperf_vww"), jobs)
    costs = in_turns({"sweep": contenders.sweep, "single runs": contenders.single_runs}, ROUNDS)
    point, estimate = (1e3 * cost.seconds for cost in costs.values())
    early, late = contenders.megabytes.values()
    print(f"{len(contenders.rows)} points in {jobs} processes")
    print(f"{point:.1f} ms a point and core, {estimate:.1f} ms an estimate: {point / estimate:.2f}x")
    print(f"{early:.0f} MB after {MEMORY_AT[0]} points, {late:.0f} MB after {MEMORY_AT[1]}")
    if point > TARGET_RATIO * estimate:
        sys.exit(f"a point takes more than {TARGET_RATIO} times an estimate")
    if late > TARGET_GROWTH * early:
        sys.exit("memory grows with the number of points")


if __name__ == "__main__":
    main()
