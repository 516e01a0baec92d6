"""One random graph through one release of Vela, and what came of it."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

import npusim
from conformance.graphs.generator import random_model
from conformance.graphs.releases import FAMILIES, VelaRefusedError, compile_with
from npudriver.formats.tflite import TfliteModel, UnplannedTensorError
from npudriver.npus import NPUS
from npusim.debug.verification.causes.faults import VelaFault
from npusim.debug.verification.causes.stops import cause_of_stop
from tests.oracle import reference_sequence

TARGETS = [(version, family) for version, families in FAMILIES.items() for family in families]
PYTHON_CORE = "--debug-force-legacy-core"
SAMPLES = 2
_SYSTEMS = {"u55": "Ethos_U55_High_End_Embedded", "u65": "Ethos_U65_High_End", "u85": "Ethos_U85_SYS_DRAM_Mid"}


class Verdict(StrEnum):
    EQUAL = "equal"
    EXPLAINED = "Vela's fault"
    UNEXPLAINED = "unexplained"
    NOT_COMPILED = "Vela fails"


class UnexplainedError(Exception):
    pass


@dataclass(frozen=True)
class Trial:
    seed: int
    version: str
    family: str
    npu: str
    memory_mode: str
    options: tuple[str, ...]

    @classmethod
    def numbered(cls, seed):
        """Seeds take the releases and their families in turn, and draw the rest."""
        version, family = TARGETS[seed % len(TARGETS)]
        rng = np.random.default_rng([seed, 1])
        npu = str(rng.choice([name for name, npu in NPUS.items() if npu.family.name == family]))
        mode = str(rng.choice(["Shared_Sram", "Sram_Only", *(["Dedicated_Sram"] * (family != "u55"))]))
        options = ["--accelerator-config", npu, "--memory-mode", mode]
        options += ["--config", "Arm/vela.ini", "--system-config", _SYSTEMS[family]]
        options += ["--optimise", str(rng.choice(["Performance", "Size"]))]
        if rng.random() < 0.3:
            options += ["--arena-cache-size", str(rng.choice([4096, 16384, 65536]))]
        # From 5.0 on the Python core is no longer the default, though vendors' tools still ask for it.
        if version >= "5" and family != "u85" and rng.random() < 0.2:
            options.append(PYTHON_CORE)
        return cls(seed, version, family, npu, mode, tuple(options))

    @property
    def core(self):
        is_python = self.family != "u85" and (self.version < "5" or PYTHON_CORE in self.options)
        return "Python" if is_python else "regor"


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    verdict: Verdict
    faults: tuple[str, ...] = ()  # of Vela's, as `verify` established them
    detail: str = ""


def run_trial(seed, store):
    trial, model = Trial.numbered(seed), random_model(seed)
    try:
        folder = compile_with(trial.version, model, trial.options, store)
    except VelaRefusedError as refusal:
        return Outcome(trial, Verdict.NOT_COMPILED, detail=str(refusal))
    try:
        faults = _faults_in(folder, trial.memory_mode, model)
    except (UnexplainedError, npusim.Error) as error:
        return Outcome(trial, Verdict.UNEXPLAINED, detail=f"{folder}: {error}")
    return Outcome(trial, Verdict.EXPLAINED if faults else Verdict.EQUAL, tuple(sorted(set(faults))))


def _faults_in(folder, memory_mode, model):
    """The outputs are held against one run of the whole source model, and each layer against its own operator."""
    compiled = folder / "model_vela.tflite"
    try:
        TfliteModel(compiled.read_bytes()).program(None)
    except UnplannedTensorError:
        return [VelaFault.LOST_OUTPUT.value]
    simulator = npusim.Simulator(compiled, memory_mode=memory_mode, source=folder / "model.tflite")
    samples = [simulator.random_inputs(seed) for seed in range(SAMPLES)]
    try:
        ours = [values.tobytes() for inputs in samples for values in simulator.infer(inputs)]
    except npusim.Fault as fault:
        if cause := cause_of_stop(simulator.program, fault, samples[0]):
            return cause.faults
        raise
    theirs = [values.tobytes() for outputs in reference_sequence(model, samples) for values in outputs]

    differing = [tensor for tensor in npusim.verify(simulator, samples).tensors if tensor.verdict != "equal"]
    for tensor in differing:
        if not tensor.faults:
            extent = f"{tensor.differing} of {tensor.size} values, by up to {tensor.largest:g}"
            raise UnexplainedError(f"{tensor.operator} '{tensor.layer}' differs in {extent}")
    if ours != theirs and not differing:
        raise UnexplainedError("the outputs differ, and `verify` passes")
    return [fault for tensor in differing for fault in tensor.faults]
