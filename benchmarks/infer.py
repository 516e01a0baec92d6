"""The speed of a warm `infer`, against TFLite Micro and LiteRT on the source model in the same run.

    NPUSIM_DATA=FOLDER python benchmarks/infer.py

All three get one thread and are timed in CPU time. It fails if an output differs from TFLite Micro's, or if
MobileNetV2 falls short of the target.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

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

TARGET_SPEEDUP = 5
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


def main() -> None:
    results = {name: measure(model_path(name)) for name in MODELS}
    table = Table("Model", "NPU", "npusim, ms", "TFLite Micro, ms", "Speed-up", "XNNPACK, ms", "Speed-up")
    for name, times in results.items():
        for npu in NPUS:
            peers = [cell for t in (times["tflm"], times["litert"]) for cell in (f"{t:.3g}", f"{t / times[npu]:.2g}x")]
            table.add_row(name, npu, f"{times[npu]:.3g}", *peers)
    Console(width=120).print(table)
    if any(results[TARGET_MODEL]["tflm"] < TARGET_SPEEDUP * results[TARGET_MODEL][npu] for npu in NPUS):
        sys.exit(f"{TARGET_MODEL} is less than {TARGET_SPEEDUP} times as fast as TFLite Micro")


if __name__ == "__main__":
    main()
