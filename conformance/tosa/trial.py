"""One case on one NPU, and what came of it."""

from dataclasses import dataclass
from enum import StrEnum

import npusim
from conformance.tosa.compiling import compile_case
from conformance.tosa.suite import Case
from npudriver.errors import LimitError
from npusim.compiler.vela_command import find_vela
from npusim.debug.verification.verifying_tosa import ExplainedStop


class Verdict(StrEnum):
    EQUAL = "equal"
    EXPLAINED = "a fault of Vela's"
    NOT_COMPILED = "Vela refuses"
    TIMED_OUT = "Vela is too slow"
    TOO_LARGE = "past npusim's limits"
    UNEXPLAINED = "unexplained"


@dataclass(frozen=True)
class Outcome:
    case: Case
    npu: str
    verdict: Verdict
    detail: str = ""  # the faults that `verify` established, or what is unexplained


def run_trial(case: Case, npu: str, vela_seconds: int) -> Outcome:
    compilation = compile_case(case.model, npu, case.folder / f"{npu}-vela-{find_vela().version}", vela_seconds)
    if compilation.output is None:
        return Outcome(case, npu, Verdict.TIMED_OUT if compilation.timed_out else Verdict.NOT_COMPILED)
    try:
        simulator = npusim.Simulator(compilation.output, source=case.model)
        inputs = case.inputs()
        found = npusim.verify(simulator, [[inputs[tensor.name] for tensor in simulator.inputs]])
    except ExplainedStop as stop:
        return Outcome(case, npu, Verdict.EXPLAINED, ", ".join(stop.faults))
    except LimitError:
        return Outcome(case, npu, Verdict.TOO_LARGE)
    except Exception as error:  # a refusal or a crash is counted, so that the other cases still run
        return Outcome(case, npu, Verdict.UNEXPLAINED, f"{type(error).__name__}: {error}")
    differing = [tensor for tensor in found.tensors if tensor.verdict != "equal"]
    for tensor in differing:
        if not tensor.faults:
            detail = f"{tensor.differing} of {tensor.size} values of '{tensor.layer}' differ"
            return Outcome(case, npu, Verdict.UNEXPLAINED, detail)
    faults = sorted({fault for tensor in differing for fault in tensor.faults})
    return Outcome(case, npu, Verdict.EXPLAINED if faults else Verdict.EQUAL, ", ".join(faults))
