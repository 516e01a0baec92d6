"""The options by which a run can fail, and how the outcome is printed."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from npusim.cli.options import Command
from npusim.cli.output import finding, print_fact
from npusim.cli.percent import Percent
from npusim.config import Config

if TYPE_CHECKING:
    from npusim import Result
    from npusim.deployment.deploying import Deployment
    from npusim.explore.gates.gate import Gate


class GateOptions(NamedTuple):
    expect: tuple[str, ...]
    tolerance: float | None
    limit: tuple[str, ...]
    max_cycles: int | None
    max_cpu_operators: int | None
    min_accuracy: Fraction | None

    @property
    def limits(self) -> str:
        return " and ".join(self.limit)

    @property
    def has_budget(self) -> bool:
        return bool(self.limit) or self.max_cycles is not None or self.max_cpu_operators is not None

    def words(self) -> list[str]:
        """The flags that give these on a command line."""
        numbers = {
            "--tolerance": self.tolerance,
            "--max-cycles": self.max_cycles,
            "--max-cpu-operators": self.max_cpu_operators,
        }
        return [
            *(f"--expect={path}" for path in self.expect),
            *(f"--limit={text}" for text in self.limit),
            *(f"{flag}={number}" for flag, number in numbers.items() if number is not None),
            *([] if self.min_accuracy is None else [f"--min-accuracy={float(self.min_accuracy)}%"]),
        ]


_DECLARATIONS = (
    click.option(
        "--expect",
        metavar="FILE",
        multiple=True,
        help="Exit with status 1 unless the output equals this .npy, raw or C file. Give one for each of the model's "
        "outputs, or the folder that --output wrote.",
    ),
    click.option(
        "--tolerance",
        type=click.FloatRange(min=0),
        metavar="N",
        help="Let each value differ from --expect by N: in levels for integers, and absolutely for floats. Default: 0.",
    ),
    click.option(
        "--limit",
        metavar="TEXT",
        multiple=True,
        help="Exit with status 1 unless the run is within limits such as '30 fps in 512 KiB'. Repeatable.",
    ),
    click.option(
        "--max-cycles",
        type=click.IntRange(min=0),
        metavar="N",
        help="Finish the run, then exit with status 1 if it took more than N cycles.",
    ),
    click.option(
        "--max-cpu-operators",
        type=click.IntRange(min=0),
        metavar="N",
        help="Exit with status 1 if more than N operators run on the CPU.",
    ),
    click.option(
        "--min-accuracy",
        type=Percent(is_share=True),
        metavar="PERCENT",
        help="Exit with status 1 if the top-1 accuracy on a labelled data set is under this, as in 85%.",
    ),
)


def gate_options(command: Command) -> Command:
    """Gives a command these flags, which reach it as one argument, `asked`."""

    @functools.wraps(command)
    def with_gates(**arguments: Any) -> Any:
        asked = GateOptions(*(arguments.pop(name) for name in GateOptions._fields))
        return command(asked=asked, **arguments)

    declared: Command = with_gates
    for declare in reversed(_DECLARATIONS):
        declared = declare(declared)
    return declared


def refuse_idle_gates(asked: GateOptions, config: Config) -> None:
    """Those that could not fail, or cannot be read. This needs no model, so it comes before Vela does its work."""
    if asked.tolerance is not None and not asked.expect:
        raise click.UsageError("--tolerance needs --expect FILE, or there is nothing to compare")
    if asked.tolerance is not None and not math.isfinite(asked.tolerance):
        raise click.UsageError(f"--tolerance must be a finite number, not {asked.tolerance}")
    if asked.max_cpu_operators is not None and config.delegate is not None:
        raise click.UsageError("--delegate leaves out the CPU's operators, so --max-cpu-operators could not fail")
    if asked.limit:
        from npusim.explore.sweeps.limits import read_limits

        read_limits(asked.limits)


def budget_gates(asked: GateOptions, result: "Result", deployment: "Deployment") -> list["Gate"]:
    if not (result.overflows or asked.has_budget):
        return []
    from npusim.explore.gates import budgets

    gates = [budgets.fit_gate(result)] if result.overflows else []
    if asked.limit:
        gates.append(budgets.limit_gate(result, deployment, asked.limits))
    if asked.max_cycles is not None:
        gates.append(budgets.cycles_gate(result, asked.max_cycles))
    if asked.max_cpu_operators is not None:
        gates.append(budgets.cpu_operators_gate(deployment.program, asked.max_cpu_operators))
    return gates


def gates_entry(gates: Sequence["Gate"]) -> dict[str, Any]:
    """What --json gains."""
    return {"gates": [gate.to_dict() for gate in gates]} if gates else {}


def conclude(gates: Sequence["Gate"], as_json: bool) -> None:
    """A line for each gate. Those that failed come last, on standard error, and set the exit status."""
    for gate in gates:
        if gate.passed and not as_json:
            print_fact("Passed", gate.message)
    if failed := [gate.message for gate in gates if not gate.passed]:
        finding(*failed)
