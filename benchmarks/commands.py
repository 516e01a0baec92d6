"""The speed of a first estimate, of a whole `run --trace` and of the quick commands, each beside its peer.

    NPUSIM_DATA=FOLDER python benchmarks/commands.py

Times are wall times, so leave the machine idle. It fails if MobileNetV2 or a quick command misses its target.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from peers import MODELS, NPUS, TARGET_MODEL, Cost, afresh, in_turns, model_path, process
from rich.console import Console
from rich.table import Table

ROUNDS = 7
ESTIMATE_RATIO, RUN_RATIO, RUN_MEGABYTES, START_RATIO = 1, 3, 400, 3
SMALL_MODEL = "mlperf_kws"
_VELA_SYSTEMS = {
    "ethos-u55-128": ("Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "ethos-u85-256": ("Ethos_U85_SYS_DRAM_Low", "Dedicated_Sram_384KB"),
}


def vela(name: str, npu: str, folder: Path) -> Cost:
    system, mode = _VELA_SYSTEMS[npu]
    options = ("--config", "Arm/vela.ini", "--system-config", system, "--memory-mode", mode, "--output-dir", npu)
    return process("vela", model_path(name), "--accelerator-config", npu, *options, folder=folder)


def compiled(name: str, npu: str, folder: Path) -> Path:
    return folder / npu / f"{name}_vela.tflite"


def _estimate(path: Path) -> Cost:
    from npusim import Simulator

    start = time.perf_counter()
    Simulator(path).estimate()
    return Cost(time.perf_counter() - start)


def models(folder: Path, misses: list[str]) -> Table:
    table = Table("Model", "NPU", "vela, s", "estimate, s", "Ratio", "run --trace, s", "Ratio", "MB")
    for npu in NPUS:
        vela("tflm_micro_speech", npu, folder)
    for name, npu in ((name, npu) for name in MODELS for npu in NPUS):
        path = compiled(name, npu, folder)
        contenders = {
            "vela": partial(vela, name, npu, folder),
            "estimate": partial(afresh, _estimate, path, compiled("tflm_micro_speech", npu, folder)),
            "run": partial(process, "npusim", "run", path, "--trace", folder=folder),
        }
        peer, estimate, run = in_turns(contenders, ROUNDS).values()
        ratios = estimate.seconds / peer.seconds, run.seconds / peer.seconds
        figures = (peer.seconds, estimate.seconds, ratios[0], run.seconds, ratios[1])
        table.add_row(name, npu, *(f"{figure:.2f}" for figure in figures), f"{run.megabytes:.0f}")
        if name == TARGET_MODEL:
            misses += [f"estimate on {npu}"] * (ratios[0] > ESTIMATE_RATIO)
            misses += [f"run on {npu}"] * (ratios[1] > RUN_RATIO or run.megabytes >= RUN_MEGABYTES)
    return table


def quick_commands(folder: Path, misses: list[str]) -> Table:
    vela(SMALL_MODEL, NPUS[0], folder)
    path = compiled(SMALL_MODEL, NPUS[0], folder)
    contenders = {"import numpy": partial(process, Path(sys.executable).name, "-c", "import numpy", folder=folder)}
    for words in (["--help"], ["inspect", path], ["disasm", path]):
        contenders[str(words[0])] = partial(process, "npusim", *words, folder=folder)
    costs = in_turns(contenders, 3 * ROUNDS)
    table = Table("Command", "s", "Ratio")
    for name, cost in costs.items():
        ratio = cost.seconds / costs["import numpy"].seconds
        table.add_row(name, f"{cost.seconds:.3f}", f"{ratio:.2f}")
        misses += [name] * (ratio > START_RATIO)
    return table


def main() -> None:
    misses: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        for measure in (models, quick_commands):
            Console(width=120).print(measure(Path(folder), misses))
    if misses:
        sys.exit(f"Missed the target: {', '.join(misses)}")


if __name__ == "__main__":
    main()
