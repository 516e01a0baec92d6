"""What the speed benchmarks share: their models, and the cost of a process."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

TARGET_MODEL = "mobilenet_v2_224_int8"
MODELS = (TARGET_MODEL, "mlperf_vww", "mlperf_kws", "mlperf_ic_resnet8", "mlperf_ad", "mlperf_streaming_ww")
NPUS = ("ethos-u55-128", "ethos-u85-256")
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0


def model_path(name: str) -> Path:
    if not os.environ.get("NPUSIM_DATA"):
        sys.exit("Set NPUSIM_DATA to the folder that holds corpus/models.")
    return Path(os.environ["NPUSIM_DATA"], "corpus", "models", f"{name}.tflite").resolve()


def process(
    program: str, *arguments: object, folder: Path, is_quiet: bool = False, variables: Mapping[str, str] | None = None
) -> Cost:
    """Wall time and peak memory of a program that is installed beside this Python.

    Linux never reports less memory than the caller had, so the caller should not have imported the simulator.
    """
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    start = time.perf_counter()
    nowhere = subprocess.DEVNULL
    streams = {"stdin": nowhere, "stdout": nowhere, "stderr": nowhere if is_quiet else None}
    child = subprocess.Popen(command, cwd=folder, env={**os.environ, **(variables or {})}, **streams)
    _, status, usage = os.wait4(child.pid, 0)
    seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Cost(seconds, usage.ru_maxrss * _MAXRSS_UNIT / 1e6)


def afresh(measure: Callable[[Path], Cost], path: Path, warm_up: Path) -> Cost:
    """In a process that has never seen the file. Another model has loaded the modules and kernels."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(measure, warm_up).result()
        return pool.submit(measure, path).result()


def in_turns(contenders: Mapping[str, Callable[[], Cost]], rounds: int) -> dict[str, Cost]:
    """The least time and the most memory over rounds in which the contenders take turns, after one to warm the caches.

    A shared machine slows down for seconds at a time, which can spoil a median of a few rounds.
    """
    _, *measured = ({name: measure() for name, measure in contenders.items()} for _ in range(1 + rounds))
    return {
        name: Cost(min(costs[name].seconds for costs in measured), max(costs[name].megabytes for costs in measured))
        for name in contenders
    }
