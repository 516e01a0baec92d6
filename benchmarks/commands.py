"""The speed of a first estimate, a whole `run --trace`, a report and the quick commands, each beside its peer.

    NPUSIM_DATA=FOLDER python benchmarks/commands.py

Times are wall times, so leave the machine idle. It fails if a figure misses its target.
"""

import shutil
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from peers import MODELS, NPUS, TARGET_MODEL, Cost, afresh, in_turns, model_path, process
from rich.console import Console
from rich.table import Table

ROUNDS = 7
ESTIMATE_RATIO, RUN_RATIO, SMALL_RUN_RATIO, REPORT_RATIO = 0.25, 1, 1.5, 5  # at most, to the time of `vela`
START_RATIO = 3  # to the time of importing NumPy
MOST_MEGABYTES = 400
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
        most = RUN_RATIO if name == TARGET_MODEL else SMALL_RUN_RATIO
        misses += [f"run of {name} on {npu}"] * (ratios[1] > most or run.megabytes >= MOST_MEGABYTES)
    return table


def reports(folder: Path, misses: list[str]) -> Table:
    """The first round compiles the advice's trials into the cache, and does not count."""
    table = Table("Report with advice", "vela, s", "s", "Ratio", "MB")
    for npu in NPUS:
        words = ("npusim", "run", model_path(TARGET_MODEL), "--npu", npu, "--report", "report.html")
        contenders = {
            "vela": partial(vela, TARGET_MODEL, npu, folder),
            "report": partial(process, *words, folder=folder),
        }
        peer, report = in_turns(contenders, ROUNDS).values()
        ratio = report.seconds / peer.seconds
        table.add_row(npu, f"{peer.seconds:.2f}", f"{report.seconds:.2f}", f"{ratio:.2f}", f"{report.megabytes:.0f}")
        misses += [f"report on {npu}"] * (ratio > REPORT_RATIO or report.megabytes >= MOST_MEGABYTES)
    return table


def _run_after_an_install(path: Path, folder: Path) -> Cost:
    """Of a copy of the package that has its bytecode, and none of its compiled kernels."""
    package = find_spec("npusim")
    assert package and package.origin
    with tempfile.TemporaryDirectory() as fresh:
        shutil.copytree(Path(package.origin).parent, Path(fresh, "npusim"), ignore=shutil.ignore_patterns("*.kernels"))
        variables = {"PYTHONPATH": fresh, "XDG_CACHE_HOME": fresh}
        return process("npusim", "run", path, "--trace", folder=folder, is_quiet=True, variables=variables)


def first_run(folder: Path, misses: list[str]) -> Table:
    table = Table("First run after an install", "vela, s", "s", "Ratio", "MB")
    contenders = {
        "vela": partial(vela, TARGET_MODEL, NPUS[0], folder),
        "run": partial(_run_after_an_install, compiled(TARGET_MODEL, NPUS[0], folder), folder),
    }
    peer, run = in_turns(contenders, rounds=3).values()
    figures = (peer.seconds, run.seconds, run.seconds / peer.seconds)
    table.add_row(TARGET_MODEL, *(f"{figure:.2f}" for figure in figures), f"{run.megabytes:.0f}")
    misses += ["memory of the first run"] * (run.megabytes >= MOST_MEGABYTES)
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
        for measure in (models, reports, first_run, quick_commands):
            Console(width=120).print(measure(Path(folder), misses))
    if misses:
        sys.exit(f"Missed the target: {', '.join(misses)}")


if __name__ == "__main__":
    main()
