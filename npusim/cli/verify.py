from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from npusim.cli.options import config_options, input_options, json_option, seed_option, simulator_for
from npusim.cli.output import finding, print_fact, print_json, progress, working
from npusim.config import Config
from npusim.debug.verification.causes.faults import listed_as
from npusim.debug.verification.findings import CASES
from npusim.support.text import notice_among

if TYPE_CHECKING:
    from npudriver.program import Program
    from npusim.debug.verification.findings import Comparison, Verification

_LISTED = 5  # layers, of each kind


@click.command("verify")
@click.argument("model")
@input_options
@seed_option
@click.option(
    "--runs", type=click.IntRange(min=1), default=3, metavar="N", help="How many random inputs to try. Default: 3."
)
@click.option(
    "--interpreter", metavar="NAME", help="The reference: tflite-micro (the default where it is installed) or litert."
)
@click.option(
    "--tolerance",
    type=click.IntRange(min=0),
    default=0,
    metavar="LEVELS",
    help="Let each stored integer differ by this much more.",
)
@json_option
@config_options("source")
def command(
    model: str,
    input_files: tuple[str, ...],
    pixel_range: str | None,
    seed: int,
    runs: int,
    interpreter: str | None,
    tolerance: int,
    as_json: bool,
    config: Config,
) -> None:
    """Compare each layer of MODEL with a reference interpreter, and name the first that differs.

    MODEL is a source .tflite or TOSA model, or a compiled file whose source is given with --source. An ExecuTorch
    program is held against the TOSA that its export dumped, and against its own test cases if it is a bundled one.
    """
    from npusim.debug.verification.verifying import random_samples, verify, verify_exported
    from npusim.inputs.images import PixelRange
    from npusim.inputs.samples import Samples

    pixels = None if pixel_range is None else PixelRange.parse(pixel_range)
    simulator = simulator_for(model, config)
    if config.delegate is not None and not simulator.program.export:
        raise click.UsageError("verify compares a whole model with its source, so it takes no --delegate")
    given = Samples(simulator.inputs, input_files, pixels) if input_files else None
    with progress(given, "Verifying") if given else working("Verifying") as tracked:
        seeds = range(seed, seed + runs)
        if simulator.program.export:
            found = verify_exported(simulator, tracked, seeds, interpreter, tolerance)
        else:
            found = verify(
                simulator, tracked or random_samples(simulator, seeds), interpreter=interpreter, tolerance=tolerance
            )
    if as_json:
        print_json(found.to_dict())
    else:
        notice, assumptions = notice_among(found.assumptions)
        if notice:
            print_fact("Note", notice)
        print_fact("Model", f"{model} on {found.npu}")
        if found.cases:
            print_fact("Inputs", f"{found.cases:,} bundled with the program")
        else:
            print_fact("Inputs", f"{found.samples:,} given" if given else f"{runs:,} random, from seed {seed}")
        _report(found, simulator.program, [*assumptions, *(given.assumptions if given else ())])
    require_passed(found, simulator.program)


def require_passed(found: "Verification", program: "Program | None" = None) -> None:
    if first := found.first_difference:
        compared = "output" if _is_at_outputs(first.interpreter, program) else "layer"
        finding(f"the first {compared} that differs from {first.interpreter} is '{first.layer}'")


def agreement(found: "Verification") -> str:
    """What the tensors that do not differ have in common with the reference's."""
    equal = sum(tensor.verdict == "equal" for tensor in found.tensors)
    close = [tensor.largest for tensor in found.tensors if tensor.verdict == "close"]
    rest = f", {len(close)} within {max(close):g}" if close else ""
    return f"{equal} of {len(found.tensors)} tensors equal bit for bit{rest}"


def _is_at_outputs(interpreter: str, program: "Program | None") -> bool:
    from npusim.debug.verification import tosa_reference

    return interpreter == CASES or (interpreter == tosa_reference.NAME and not (program and program.export))


def _references(found: "Verification", program: "Program") -> str:
    def how(interpreter: str) -> str:
        if _is_at_outputs(interpreter, program):
            return "at the outputs"
        return "each layer of each delegate" if program.export else "each layer on the simulator's inputs to it"

    if program.export:
        return "; ".join(f"{interpreter}, {how(interpreter)}" for interpreter in found.interpreters)
    return f"{' and '.join(found.interpreters)}, {how(found.interpreters[0])}"


def _report(found: "Verification", program: "Program", assumptions: Sequence[str]) -> None:
    from npusim.cpu.interpreter import LITERT

    print_fact("Against", _references(found, program))
    if LITERT in found.interpreters:
        print_fact("Allowed", f"1 level for each operator that {LITERT} rounds, carried through fused layers")
    print_fact("Compared", agreement(found))
    if found.fused:
        print_fact(
            "Fused", f"{len(found.fused)} layers leave no tensor of their own, and count with the next that does"
        )
    for layer, reason in found.unchecked.items():
        print_fact("Unchecked", f"'{layer}': {reason}")
    for assumption in assumptions:
        print_fact("Assumed", assumption)
    for verdict, heading in (("undecided", "Undecided"), ("differs", "Differs")):
        tensors = [tensor for tensor in found.tensors if tensor.verdict == verdict]
        for tensor in tensors[:_LISTED]:
            _describe(heading, tensor, program)
        if len(tensors) > _LISTED:
            print_fact("", f"and {len(tensors) - _LISTED} more layers, which --json lists")
    if found.downstream:
        print_fact("Later", f"{len(found.downstream)} more tensors differ, but were computed from wrong values")


def _describe(heading: str, tensor: "Comparison", program: "Program") -> None:
    operator = f" (operator {tensor.source_index}, {tensor.operator})" if tensor.operator else ""
    print_fact(heading, f"'{tensor.layer}'{operator}")
    if tensor.element is not None:
        counts = f"{tensor.differing:,} of {tensor.size:,} values"
        print_fact("", f"{counts} in sample {tensor.sample}, by up to {tensor.largest:g}")
        values = f"{tensor.simulated}, and {tensor.interpreter} gives {tensor.expected}"
        print_fact("", f"element {list(tensor.element)} is {values}")
    if tensor.verdict == "undecided" and program.export:
        print_fact("", "no output differs by it, and this Vela divides the work otherwise, so this is not a failure")
    elif tensor.verdict == "undecided":
        print_fact("", "the interpreter's rounding has no bound here, so this is not a failure")
    if tensor.cause and program.export and not tensor.faults:
        print_fact("Cause", tensor.cause)
    elif tensor.cause:
        print_fact("Cause", f"{tensor.cause}{'; --tolerance 1 allows it' if tensor.largest == 1 else ''}")
        print_fact("", listed_as(tensor.faults, program))
    elif tensor.interpreter == CASES:
        print_fact("", "PyTorch rounds otherwise than an NPU, so its outputs may need a --tolerance of a few levels")
    elif tensor.verdict == "differs":
        print_fact("Cause", "none was established")
