"""Compiles a model with Vela, and writes what the firmware needs in order to run it and to check it.

    python prepare.py MODEL.tflite NPU FOLDER

This firmware has no interpreter, so the model must run wholly on the NPU, and have one input and one output.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import npusim

HEADER = """\
/* Written by prepare.py. The commands and the weights lie in `model`, and the input and the output in the arena. */
#include <stdint.h>

extern const uint8_t model[], model_input[], model_expected[];

"""
PAYLOAD_HEADER_BYTES = 32  # which Vela puts in front of the commands


def compile_model(source: Path, npu: str, target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        vela = [sys.executable, "-m", "ethosu.vela", source, "--accelerator-config", npu, "--output-dir", scratch]
        subprocess.run(vela, check=True, stdout=subprocess.DEVNULL)
        shutil.copy(next(Path(scratch).glob("*.tflite")), target)


def layout_of(compiled: Path) -> dict[str, int]:
    """A bundle spells out what the compiled file holds."""
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch)
        npusim.write_bundle(compiled, bundle)
        manifest = json.loads((bundle / "cmdstream.json").read_text())
        stream, *others = manifest["graphs"][0]["steps"]
        if others or stream["device"] != "npu" or len(stream["inputs"]) != 1 or len(stream["outputs"]) != 1:
            sys.exit("The model must run wholly on the NPU, and have one input and one output.")
        payload = (bundle / stream["payload"]).read_bytes()
        weights, arena, fast = (manifest["memories"][stream["regions"][number]["memory"]] for number in "012")
        constants = (bundle / weights["file"]).read_bytes() if weights["file"] else b""
    model = compiled.read_bytes()
    return {
        "COMMANDS_OFFSET": model.index(payload) + PAYLOAD_HEADER_BYTES,
        "COMMAND_BYTES": len(payload) - PAYLOAD_HEADER_BYTES,
        "WEIGHTS_OFFSET": model.index(constants),
        "ARENA_BYTES": arena["size"],
        "FAST_BYTES": 0 if fast is arena else fast["size"],
        "INPUT_OFFSET": stream["inputs"][0]["offset"],
        "OUTPUT_OFFSET": stream["outputs"][0]["offset"],
    }


def prepare(source: Path, npu: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    compiled = folder / "model_vela.tflite"
    compile_model(source, npu, compiled)
    layout = layout_of(compiled)

    # To check real data, put your own input and its right output in the place of these.
    simulator = npusim.Simulator(compiled)
    (given,) = simulator.random_inputs()
    (expected,) = simulator.infer([given])
    (folder / "input.bin").write_bytes(given.tobytes())
    (folder / "expected.bin").write_bytes(expected.tobytes())

    layout |= {"INPUT_BYTES": given.nbytes, "OUTPUT_BYTES": expected.nbytes}
    defines = "".join(f"#define MODEL_{name} {value}\n" for name, value in layout.items())
    (folder / "model.h").write_text(HEADER + defines)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    if not Path(sys.argv[1]).is_file():
        sys.exit(f"There is no model at {sys.argv[1]}. Name one with MODEL=, or run 'make demo' in the checkout first.")
    prepare(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
