"""The speed of `npusim boot` on the example firmware, beside `npusim run` and `Simulator.run` on the same model.

    NPUSIM_DATA=FOLDER python benchmarks/boot.py

It needs QEMU and arm-none-eabi-gcc. Times are wall times, so leave the machine idle. It fails if a target is missed.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from peers import NPUS, TARGET_MODEL, Cost, in_turns, model_path, process
from rich.console import Console
from rich.table import Table

ROUNDS = 3
FURTHER = 10  # inferences after the first
BOOT_RATIO, FURTHER_RATIO = 3, 2
EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "firmware"


def firmware(npu: str, wait: str, inferences: int, folder: Path) -> Path:
    out = folder / f"{npu}-{wait}-{inferences}"
    settings = {"MODEL": model_path(TARGET_MODEL), "NPU": npu, "WAIT": wait, "INFERENCES": inferences, "OUT": out}
    words = [f"{name}={value}" for name, value in (settings | {"PYTHON": sys.executable}).items()]
    subprocess.run(["make", "--silent", *words], cwd=EXAMPLE, check=True)
    return out / "firmware.elf"


def _further_run(compiled: Path) -> Cost:
    from npusim import Simulator

    simulator = Simulator(compiled)
    inputs = simulator.random_inputs()
    simulator.run(inputs)
    start = time.perf_counter()
    for _ in range(FURTHER):
        simulator.run(inputs)
    return Cost((time.perf_counter() - start) / FURTHER)


def further_run(compiled: Path) -> Cost:
    """In another process, so that this one stays small."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(_further_run, compiled).result()


def main() -> None:
    table = Table("NPU", "Waiting", "run, s", "boot, s", "Ratio", "Simulator.run, s", "Further inference, s", "Ratio")
    misses = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for npu, wait in ((npu, wait) for npu in NPUS for wait in ("sleep", "poll")):
            once, often = (firmware(npu, wait, count, folder) for count in (1, 1 + FURTHER))
            compiled = once.with_name("model_vela.tflite")
            contenders = {
                "run": partial(process, "npusim", "run", compiled, folder=folder),
                "boot": partial(process, "npusim", "boot", once, folder=folder, is_quiet=True),
                "often": partial(process, "npusim", "boot", often, folder=folder, is_quiet=True),
                "again": partial(further_run, compiled),
            }
            run, boot, many, again = (cost.seconds for cost in in_turns(contenders, ROUNDS).values())
            further = (many - boot) / FURTHER
            figures = (run, boot, boot / run, again, further, further / again)
            table.add_row(npu, wait, *(f"{figure:.2f}" for figure in figures))
            misses += [f"boot on {npu} ({wait})"] * (boot / run > BOOT_RATIO)
            misses += [f"further inferences on {npu} ({wait})"] * (further / again > FURTHER_RATIO)
    Console(width=120).print(table)
    if misses:
        sys.exit(f"Missed the target: {', '.join(misses)}")


if __name__ == "__main__":
    main()
