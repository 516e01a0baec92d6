"""A run with its advice, as one page."""

from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from npudriver import files
from npudriver.program import Program
from npusim.explore.advice.bench import OnTrial
from npusim.explore.advice.for_page import page_advice
from npusim.explore.advice.reviewing import findings_on
from npusim.explore.advice.subject import Subject
from npusim.explore.gates.gate import Gate
from npusim.explore.padding import padded_layers
from npusim.explore.repeat import checksum_of, command_of, system_file_of
from npusim.result import Result
from npusim.simulator import Simulator

if TYPE_CHECKING:
    from npusim.views.page import Page


def write_report(simulator: Simulator, path: files.PathLike, inputs: Sequence[Any] | None = None) -> None:
    """Times the model, tries changes to it, and writes one HTML file that needs no network.

    `inputs` are as for `Simulator.estimate`.
    """
    write_report_of(simulator, simulator.estimate(inputs), path, inputs)


def firmware_page(result: Result, program: Program, command: str) -> str:
    """It has no advice, which would take the firmware's being run again for each change."""
    return _page_of(result, program).html(advice=None, command=command, system_file="", checksum=checksum_of(result))


def write_report_of(
    simulator: Simulator,
    result: Result,
    path: files.PathLike,
    inputs: Sequence[Any] | None,
    input_options: Sequence[str] = (),
    *,
    limit: str | None = None,
    gates: Sequence[Gate] = (),
    on_trial: OnTrial | None = None,
) -> None:
    """For a run that has been made already, on `inputs`, which `input_options` give on the command line."""
    page = cache(partial(_page_of, result, simulator.program, gates))
    found = findings_on(Subject(simulator, inputs, result), limit, on_trial, meanwhile=page)
    text = page().html(
        advice=page_advice(found),
        command=command_of(simulator, result, input_options),
        system_file=system_file_of(simulator),
        checksum=checksum_of(result),
    )
    files.write_text(path, text)


def _page_of(result: Result, program: Program, gates: Sequence[Gate] = ()) -> "Page":
    from npusim.views.page import Page, Verdict  # with Matplotlib, which the trials need not wait for

    asked_for = (gate for gate in gates if gate.name != "fit")  # the fit has its own place on the page
    return Page(result, padded_layers(program, result), [Verdict(gate.message, gate.passed) for gate in asked_for])
