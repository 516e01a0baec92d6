"""Runs ExecuTorch's tests and prints the counts. The exit status is 1 if anything is unexplained."""

import os
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import click

from conformance.executorch.counts import print_counts
from conformance.executorch.plugin import outcomes_in
from npusim.firmware.fvp.executables import write_executables

_BOARDS = ("corstone-300", "corstone-300-u65", "corstone-320")
_FOLDERS = ("ops", "misc", "modules", "models")


@click.command(help=__doc__)
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Only N tests, spread over all the files.")
@click.option("--seed", default=0, show_default=True, help="Chooses the sample.")
@click.option("-k", "pattern", default="", help="Only the tests that match, as for pytest.")
@click.option("--jobs", type=click.IntRange(min=1), default=os.cpu_count(), help="Processes. Default: one a core.")
@click.option("--resume", is_flag=True, help="Keep the outcomes of the last run, and run only the other tests.")
@click.option("--keep-files", is_flag=True, help="Keep each test's program, TOSA and inputs, in the store.")
@click.option(
    "--store",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default="build/conformance/executorch",
    show_default=True,
    help="Gets the stand-ins and the outcomes.",
)
def main(sample: int | None, seed: int, pattern: str, jobs: int, resume: bool, keep_files: bool, store: Path) -> None:
    package = find_spec("executorch")
    if not (package and package.submodule_search_locations):
        raise click.UsageError("ExecuTorch is not installed; 'make conformance-executorch' installs it")
    tests = Path(next(iter(package.submodule_search_locations)), "backends/arm/test")
    outcomes = store / "outcomes.jsonl"
    if not resume:
        outcomes.unlink(missing_ok=True)
    options = [f"--outcomes={outcomes}", f"--sample-seed={seed}", *([f"--sample={sample}"] if sample else [])]
    pytest = [sys.executable, "-m", "pytest", "-p", "conformance.executorch.plugin", "-p", "no:cacheprovider"]
    quiet = ["-q", "--tb=no", "-rN", "--disable-warnings"]
    # Some files import packages that the wheel does not ask for, such as torchvision.
    place = ["-c", os.devnull, f"--rootdir={tests}", "--continue-on-collection-errors"]
    place += [str(tests / folder) for folder in _FOLDERS]
    spread = [f"--numprocesses={jobs}", "--maxschedchunk=1", "--max-worker-restart=100"]
    environment = _prepared(store) | ({"TOSA_TESTCASES_BASE_PATH": str(store / "files")} if keep_files else {})
    subprocess.run([*pytest, *options, *quiet, *place, *spread, "-k", pattern], env=environment, cwd=store)
    click.echo(f"\nExecuTorch {metadata.version('executorch')}, Vela {metadata.version('ethos-u-vela')}")
    sys.exit(0 if print_counts(outcomes_in(outcomes)) else 1)


def _prepared(store: Path) -> dict[str, str]:
    """The environment of the tests. They look for the runner's image, which --direct does not read."""
    write_executables(store / "fvp", is_direct=True)
    for board in (*_BOARDS, *(f"portable-ops_{board}" for board in _BOARDS)):
        folder = store / "arm_test" / f"arm_semihosting_executor_runner_{board}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "arm_executor_runner").touch()
    return os.environ | {
        "PATH": os.pathsep.join([str(store / "fvp"), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")])),
        "EXECUTORCH_ROOT": str(store),
        "OMP_NUM_THREADS": "1",  # the processes already fill the cores
        "OPENBLAS_NUM_THREADS": "1",
    }


if __name__ == "__main__":
    main()
