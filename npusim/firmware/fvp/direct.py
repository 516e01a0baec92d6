"""Does the job of ExecuTorch's runner firmware without it: a program and its inputs in, and its outputs out.

The runner takes `-m program.pte -o out -i input0.bin ...`, and writes out-0.bin and so on. Tensors are raw bytes.
"""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from npudriver import files
from npudriver.dim_order import as_stored, from_stored
from npudriver.errors import Error
from npudriver.executorch import IDENTIFIERS
from npudriver.formats.pte import read_pte
from npudriver.npus import npu_named
from npudriver.program import Program
from npusim.config import Config
from npusim.deployment.deploying import deploy
from npusim.firmware.plan import Plan
from npusim.simulator import simulator_of

_USAGE = "executor_runner -m program.pte -o out -i input0.bin"


class TimeIsUp(Exception):
    """The limit that the caller set has passed."""


class _Job(NamedTuple):
    program: Path
    inputs: list[Path]
    output_stem: Path


def run_directly(plan: Plan, is_timed: bool) -> list[str]:
    """Returns lines that say what was done."""
    if plan.data or plan.dumps:
        raise Error("--data and --dump need firmware, and this stand-in was written with --direct")
    job = _job_of(plan)
    with _time_limit(plan.timeout):
        simulator = simulator_of(deploy(_program(job.program, plan.config), Config(system=plan.config.system)))
        inputs = _inputs(simulator.program, job.inputs)
        result = simulator.run(inputs) if is_timed else None
        outputs = (result.outputs or []) if result else simulator.infer(inputs)
    written = _output_files(simulator.program, outputs, job.output_stem)
    files.write_files(written)
    cycles = f", in {result.cycles:,} cycles of the NPU" if result else ""
    ran = f"ran {job.program.name} directly, without the runner's firmware{cycles}"
    return [ran, *(f"wrote {path.name}" for path in written)]


def _job_of(plan: Plan) -> _Job:
    """Like the runner's C library, it splits the command line at spaces."""
    if plan.semihosting is None:
        raise Error("with --direct the program is named by semihosting, which is turned off")
    given: dict[str, list[Path]] = {"-m": [], "-o": [], "-i": []}
    words = iter(plan.semihosting.command_line.split()[1:])
    for word in words:
        if word not in given or (value := next(words, None)) is None:
            raise Error(f"--direct cannot follow '{word}' in semihosting-cmd_line; it takes: {_USAGE}")
        given[word].append(plan.semihosting.folder / value)
    if len(given["-m"]) != 1 or len(given["-o"]) != 1:
        raise Error(f"with --direct no firmware runs, so it needs semihosting-cmd_line='{_USAGE}'")
    return _Job(given["-m"][0], given["-i"], given["-o"][0])


def _program(path: Path, config: Config) -> Program:
    """The runner is given no .ptd file. It runs a program with no delegate too."""
    data = files.read_bytes(path)
    try:
        if data[4:8] not in IDENTIFIERS:
            raise Error("it is not an ExecuTorch program of a schema that npusim reads")
        npu = npu_named(config.npu or "")
        return read_pte(data, npu, if_undelegated=npu)
    except Error as error:
        raise Error(f"{path}: {error}") from None


def _inputs(program: Program, paths: Sequence[Path]) -> list[np.ndarray]:
    """An argument that is no tensor has a file too, which the runner does not read."""
    main = program.graphs[0]
    assert main.method
    needed = len(main.inputs) + len(main.method.fixed_inputs)
    if len(paths) != needed:
        raise Error(f"the number of input files is {len(paths)}, and the program takes {needed}")
    read = (path for position, path in enumerate(paths) if position not in main.method.fixed_inputs)
    return [_tensor_in(path, program, index) for path, index in zip(read, main.inputs, strict=True)]


def _tensor_in(path: Path, program: Program, index: int) -> np.ndarray:
    data, tensor = files.read_bytes(path), program.tensors[index]
    if len(data) != tensor.nbytes:
        raise Error(f"{path} has {len(data):,} bytes where input '{tensor.name}' needs {tensor.nbytes:,}")
    return from_stored(np.frombuffer(data, tensor.dtype), tensor.shape, program.storage[index].order)


def _output_files(program: Program, outputs: Sequence[np.ndarray], stem: Path) -> dict[Path, bytes]:
    """A result that is no tensor has a number, but no file."""
    main = program.graphs[0]
    assert main.method
    count = len(outputs) + len(main.method.empty_outputs)
    positions = (position for position in range(count) if position not in main.method.empty_outputs)
    return {
        Path(f"{stem}-{position}.bin"): as_stored(values, program.storage[index].order).tobytes()
        for position, index, values in zip(positions, main.outputs, outputs, strict=True)
        if not program.storage[index].is_scalar
    }


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    def stop(*_: object) -> NoReturn:
        raise TimeIsUp(f"the time limit of {seconds:g} s has passed")

    before = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, min(seconds or 0, 1e8))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
