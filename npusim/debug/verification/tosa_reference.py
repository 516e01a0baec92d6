"""TOSA's reference model, from the optional package tosa-tools. It runs in a subprocess, because it can crash."""

import io
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

from npudriver import files
from npudriver.errors import Error
from npudriver.formats.tosa import TosaModel

NAME = "the TOSA reference model"
_COMPLAINT = re.compile(r"^(?P<check>\w+\(\) fails|FATAL ERROR|ASSERTION).* AT .*\s+(?P<reason>.*)", re.MULTILINE)


class Unpredictable(Error):
    """The inputs break one of TOSA's REQUIRE conditions, so the specification allows any result."""


@cache
def executable() -> str:
    """The program itself. The command of the same name is a script, which would start Python each time."""
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("tosa-tools") or ():
            if file.stem == "tosa_reference_model" and file.parent.name == "bin" and ".." not in file.parts:
                return str(file.locate())
    raise Error(f"verifying a TOSA model needs {NAME}; install it with: pip install 'npusim[tosa]'")


def evaluate(model: TosaModel, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The outputs of one inference from the model's initial state."""
    input_files = [f"input{n}.npy" for n in range(len(model.inputs))]
    output_files = [f"output{n}.npy" for n in range(len(model.outputs))]
    description = {
        "tosa_file": "model.tosa",
        "ifm_name": [tensor.name for tensor in model.inputs],
        "ifm_file": input_files,
        "ofm_name": [tensor.name for tensor in model.outputs],
        "ofm_file": output_files,
    }
    contents = {"model.tosa": model.data, "test.json": json.dumps(description).encode()}
    contents |= zip(input_files, map(_npy, inputs), strict=True)
    with tempfile.TemporaryDirectory(prefix="npusim-") as folder:
        files.write_files({Path(folder, name): data for name, data in contents.items()})
        _run(Path(folder, "test.json"))
        outputs = [np.load(Path(folder, name)) for name in output_files]
    return [values.astype(tensor.dtype) for values, tensor in zip(outputs, model.outputs, strict=True)]


def _npy(values: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(values, order="C"))
    return buffer.getvalue()


def _run(description: Path) -> None:
    finished = subprocess.run(
        [executable(), "--test_desc", str(description), "--terminate_early"],
        env=os.environ | {"PATH": ""},  # on an error it would start any debugger that it finds
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    # Some releases end with status 0 after a complaint, so the log decides.
    log = finished.stdout.replace(f"{description.parent}{os.sep}", "")
    if complaint := _COMPLAINT.search(log):
        if complaint["check"].startswith("REQUIRE"):
            raise Unpredictable(complaint["reason"])
        raise Error(f"{NAME} could not run the model: {complaint['reason']}")
    if finished.returncode < 0:
        raise Error(f"{NAME} crashed with signal {-finished.returncode}")
    if finished.returncode:
        raise Error(f"{NAME} could not run the model: {' '.join(log.splitlines()[-1:])}")
