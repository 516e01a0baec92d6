"""Time and memory for a 1080p segmentation network and a transformer of 32 MB, each beside a smaller one of its kind.

    python benchmarks/large.py [--npu NPU]

Each figure is for a new `Simulator` of the compiled model, in a process that has already run another. Times are CPU
times, and memory is what the process's peak gains. It fails if an output differs from the reference's, or if a cost
grows faster than the multiplications do, by more than the noise. It needs Linux, and five minutes.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from large_networks import segmentation, transformer
from peers import NPUS, process
from rich.console import Console
from rich.table import Table

from npusim import Simulator

NOISE = 1.5  # the smaller network stays in the CPU's cache, and in pages that the process has touched already
ROUNDS = 2
WARM_UP = partial(segmentation, 16, 16)
PAIRS = {
    "segmentation, 360p and 1080p": (partial(segmentation, 360, 640), partial(segmentation, 1080, 1920)),
    "transformer, 1 and 10 blocks": (partial(transformer, 1), partial(transformer, 10)),
}


class Figures(NamedTuple):
    giga_macs: float
    first_infer: float  # seconds
    later_infer: float
    estimate: float
    megabytes: float


def compiled(build: Callable[[], bytes], npu: str, folder: Path) -> Path:
    own = Path(tempfile.mkdtemp(dir=folder))
    (own / "model.tflite").write_bytes(build())
    process("npusim", "verify", "model.tflite", "--npu", npu, "--runs", 1, folder=own)
    process("npusim", "compile", "model.tflite", "--npu", npu, "-o", "bundle", folder=own)
    return own / "bundle"


def _peak_megabytes() -> float:
    """`getrusage` would count the peak of the process that started this one."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def _figures(path: Path) -> Figures:
    before, marks = _peak_megabytes(), [time.process_time()]
    simulator = Simulator(path)
    inputs = simulator.random_inputs()
    for _ in range(2):
        simulator.infer(inputs)
        marks.append(time.process_time())
    result = simulator.estimate()
    marks.append(time.process_time())
    seconds = (end - start for start, end in pairwise(marks))
    return Figures(result.macs / 1e9, *seconds, _peak_megabytes() - before)


def least_figures(path: Path, warm_up: Path) -> Figures:
    rounds = []
    for _ in range(ROUNDS):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_figures, warm_up).result()
            rounds.append(pool.submit(_figures, path).result())
    return Figures(*map(min, zip(*rounds, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--npu", action="append", help="only on this one")
    table, misses = Table("Network", "NPU", "GMACs", "First infer, s", "Later infer, s", "Estimate, s", "MB"), []
    with tempfile.TemporaryDirectory() as scratch:
        for npu in parser.parse_args().npu or NPUS:
            warm_up = compiled(WARM_UP, npu, Path(scratch))
            for name, builds in PAIRS.items():
                small, large = (least_figures(compiled(build, npu, Path(scratch)), warm_up) for build in builds)
                growth = Figures(*(b / a for a, b in zip(small, large, strict=True)))
                table.add_row(name, npu, *(f"{b:,.4g} ({times:.1f}x)" for b, times in zip(large, growth, strict=True)))
                misses += [f"{name} on {npu}"] * (max(growth) > NOISE * growth.giga_macs)
    Console(width=140).print(table)
    if misses:
        sys.exit(f"A cost grew faster than the work: {'; '.join(misses)}")


if __name__ == "__main__":
    main()
