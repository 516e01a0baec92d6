"""The speed of a warm `infer` and of a data set, against TFLite Micro and LiteRT on the source model in the same run.

    NPUSIM_DATA=FOLDER python benchmarks/infer.py [--cpu avx2|portable]

For `infer`, all three get one thread and are timed in CPU time. A data set may use every core, and is timed by the
clock. It fails if an output differs from TFLite Micro's, or if a figure falls short of its target.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from peers import MODELS, NPUS, TARGET_MODEL, model_path
from rich.console import Console
from rich.table import Table
from tflite_micro.python.tflite_micro import runtime

import npusim
from npusim.compute.plan import running
from npusim.support.native.processor import Processor

LARGE_SPEEDUP, SMALL_SPEEDUP, DATA_SET_SPEEDUP = 25, 3, 20
DATA_SETS = {"mlperf_kws": 1000, TARGET_MODEL: 200}  # samples; only the first has a target
PEER_SECONDS = 5  # after which TFLite Micro's time for a data set is worked out from the samples so far
PROCESSORS = {"avx2": Processor("haswell", ("+avx2",)), "portable": Processor()}
ROUNDS, SECONDS_A_ROUND = 5, 0.1
ARENA_BYTES = 32 << 20

Infer = Callable[[np.ndarray], np.ndarray]


def tflite_micro(path: Path) -> Infer:
    interpreter = runtime.Interpreter.from_file(str(path), arena_size=ARENA_BYTES)

    def infer(values: np.ndarray) -> np.ndarray:
        interpreter.set_input(values, 0)
        interpreter.invoke()
        return interpreter.get_output(0)

    return infer


def litert(path: Path) -> Infer:
    """With XNNPACK, its default. That is not bit-exact."""
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    source, result = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def infer(values: np.ndarray) -> np.ndarray:
        interpreter.set_tensor(source, values)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return infer


def first_output(simulator: npusim.Simulator) -> Infer:
    return lambda values: simulator.infer([values])[0]


def milliseconds(infer: Infer, values: np.ndarray) -> float:
    calls, start = 0, time.process_time()
    while (elapsed := time.process_time() - start) < SECONDS_A_ROUND:
        infer(values)
        calls += 1
    return 1000 * elapsed / calls


def measure(path: Path) -> dict[str, float]:
    """Medians over rounds in which the contenders take turns."""
    simulators = {npu: npusim.Simulator(path, npu) for npu in NPUS}
    (values,) = simulators[NPUS[0]].random_inputs()
    contenders = {npu: first_output(simulator) for npu, simulator in simulators.items()}
    contenders |= {"tflm": tflite_micro(path), "litert": litert(path)}
    outputs = {name: infer(values) for name, infer in contenders.items()}
    for npu in NPUS:
        np.testing.assert_array_equal(outputs[npu], outputs["tflm"], err_msg=f"{path.stem} on {npu}")
    rounds = [{name: milliseconds(infer, values) for name, infer in contenders.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in contenders}


def single_samples(misses: list[str]) -> Table:
    table = Table("Model", "NPU", "npusim, ms", "TFLite Micro, ms", "Speed-up", "XNNPACK, ms", "Speed-up")
    for name in MODELS:
        times = measure(model_path(name))
        for npu in NPUS:
            peers = [cell for t in (times["tflm"], times["litert"]) for cell in (f"{t:.3g}", f"{t / times[npu]:.2g}x")]
            table.add_row(name, npu, f"{times[npu]:.3g}", *peers)
            target = LARGE_SPEEDUP if name == TARGET_MODEL else SMALL_SPEEDUP
            misses += [f"{name} on {npu}"] * (times["tflm"] < target * times[npu])
    return table


def whole_data_set(path: Path, npu: str, samples: list[list[np.ndarray]], expected: list[np.ndarray]) -> float:
    """Seconds, from a new simulator. So they include preparing the weights, and timing the first sample."""
    simulator = npusim.Simulator(path, npu)
    start = time.perf_counter()
    [outputs] = npusim.run_data_set(simulator, samples).outputs or []
    seconds = time.perf_counter() - start
    np.testing.assert_array_equal(outputs[: len(expected)], np.concatenate(expected), err_msg=f"{path.stem} on {npu}")
    return seconds


def data_sets(misses: list[str]) -> Table:
    table = Table("Data set", "Samples", "NPU", "npusim, s", "TFLite Micro, s", "Speed-up")
    for name, count in DATA_SETS.items():
        path = model_path(name)
        samples = list(map(npusim.Simulator(path).random_inputs, range(count)))
        peer, expected, start = tflite_micro(path), [], time.perf_counter()
        while len(expected) < count and time.perf_counter() - start < PEER_SECONDS:
            expected.append(peer(*samples[len(expected)]))
        peer_seconds = (time.perf_counter() - start) * count / len(expected)
        for npu in NPUS:
            seconds = statistics.median(whole_data_set(path, npu, samples, expected) for _ in range(ROUNDS))
            speedup = peer_seconds / seconds
            table.add_row(name, str(count), npu, f"{seconds:.3g}", f"{peer_seconds:.3g}", f"{speedup:.2g}x")
            misses += [f"the data set on {npu}"] * (name != TARGET_MODEL and speedup < DATA_SET_SPEEDUP)
    return table


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--cpu", choices=PROCESSORS, help="compile the kernels for a plainer CPU than this one")
    if cpu := parser.parse_args().cpu:
        running.host = lambda: PROCESSORS[cpu]
    misses: list[str] = []
    for table in (single_samples, data_sets):
        Console(width=120).print(table(misses))
    if misses:
        sys.exit(f"Missed the target: {', '.join(misses)}")


if __name__ == "__main__":
    main()
