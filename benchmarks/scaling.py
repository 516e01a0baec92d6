"""Time and memory at ten times the operations, and at ten times the tensor size.

    python benchmarks/scaling.py

Each figure is for a new `Simulator` and one `run` of a compiled chain of convolutions, in a process that has already
loaded its modules. Time is CPU time, and memory is the peak that `tracemalloc` sees in a second such process. It fails
if either grows faster than the work, by more than the noise.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path
from typing import NamedTuple

from peers import NPUS, Cost, afresh, in_turns, process
from rich.console import Console
from rich.table import Table

from npusim import Simulator
from npusim.demo.graph import Graph, Quantization
from npusim.demo.layers import conv, depthwise

FACTOR, NOISE, ROUNDS = 10, 1.2, 5
WIDTH = CHANNELS = 32


class Chain(NamedTuple):
    layers: int
    height: int


BASE, WARM_UP = Chain(40, 64), Chain(2, 8)
LARGER = {
    "operations": BASE._replace(layers=FACTOR * BASE.layers),
    "tensor size": BASE._replace(height=FACTOR * BASE.height),
}


def compiled(chain: Chain, npu: str, folder: Path) -> Path:
    graph, name = Graph(), f"{npu}_{chain.layers}_{chain.height}"
    x = graph.input((1, chain.height, WIDTH, CHANNELS), "int8", Quantization(1 / 128))
    for _ in range(chain.layers // 2):
        x = conv(graph, depthwise(graph, x), CHANNELS, 1)
    (folder / f"{name}.tflite").write_bytes(graph.to_bytes([x]))
    # In a cache that is too small, Vela would cut the larger tensors into forty times as many operations.
    options = ("--npu", npu, "--memory-mode", "Sram_Only")
    process("npusim", "compile", f"{name}.tflite", *options, "-o", name, folder=folder)
    return folder / name


def cpu_time(path: Path) -> Cost:
    start = time.process_time()
    simulator = Simulator(path)
    simulator.run(simulator.random_inputs())
    return Cost(time.process_time() - start)


def peak_memory(path: Path) -> Cost:
    """Tracing slows the run, so its time is of no use."""
    tracemalloc.start()
    cost = cpu_time(path)._replace(megabytes=tracemalloc.get_traced_memory()[1] / 1e6)
    tracemalloc.stop()
    return cost


def costs(npu: str, folder: Path) -> list[Cost]:
    """Of the base, and then of each larger chain."""
    warm_up = compiled(WARM_UP, npu, folder)
    paths = {name: compiled(chain, npu, folder) for name, chain in {"base": BASE, **LARGER}.items()}
    times = in_turns({name: partial(afresh, cpu_time, path, warm_up) for name, path in paths.items()}, ROUNDS)
    return [Cost(times[name].seconds, afresh(peak_memory, path, warm_up).megabytes) for name, path in paths.items()]


def main() -> None:
    table, worst = Table("NPU", f"{FACTOR} times the", "s", "Growth", "MB", "Growth"), 0.0
    with tempfile.TemporaryDirectory() as scratch:
        for npu in NPUS:
            base, *larger = costs(npu, Path(scratch))
            for name, cost in zip(LARGER, larger, strict=True):
                cells = []
                for small, large in zip(base, cost, strict=True):
                    cells += [f"{small:.3g} to {large:.3g}", f"{large / small:.1f}x"]
                    worst = max(worst, large / small)
                table.add_row(npu, name, *cells)
    Console(width=120).print(table)
    if worst > FACTOR * NOISE:
        sys.exit(f"A cost grew {worst:.1f} times for {FACTOR} times the work")


if __name__ == "__main__":
    main()
