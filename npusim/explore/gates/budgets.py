"""Gates on what a run costs: cycles, latency, SRAM and operators on the CPU."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from npudriver.control_flow import guesses, possible_nodes
from npudriver.program import CpuNode, Program
from npusim.boards.placement import misfit_text
from npusim.deployment.deploying import Deployment
from npusim.explore.gates.gate import ONE_PATH, Gate
from npusim.explore.gates.overhead import overhead_in_sram
from npusim.explore.sweeps.limits import meets, read_limits
from npusim.explore.sweeps.measure import figures_of
from npusim.explore.sweeps.rows import Row
from npusim.explore.sweeps.verdicts import verdict_on
from npusim.result import Result
from npusim.support.text import range_text, rounded_time, size_text

# For each column that a limit can bound: how its amounts are written, roughly and then in full.
_AMOUNTS: dict[str, tuple[Callable[[float], str], ...]] = {
    "latency": (rounded_time, lambda seconds: f"{seconds * 1e3:.9g} ms"),
    "sram_bytes": (lambda size: f"{size_text(int(size))} of SRAM", lambda size: f"{int(size):,} B of SRAM"),
    "cycles": (lambda cycles: f"{int(cycles):,} cycles",),
    "mac_count": ("{:g} MACs".format,),
}


def fit_gate(result: Result) -> Gate:
    """For a model that overflows its board. No option asks for this gate, so it is there only when it fails."""
    return Gate("fit", False, misfit_text(result.system.name, result.overflows), {})


def cycles_gate(result: Result, most: int) -> Gate:
    over = result.cycles - most
    standing = f"{over:,} over" if over > 0 else "within"
    message = f"{result.cycles:,} cycles is {standing} the budget of {most:,}"
    return Gate("max_cycles", over <= 0, message, {"cycles": result.cycles, "most": most})


def cpu_operators_gate(program: Program, most: int) -> Gate:
    """It counts those of every branch, whichever was timed."""
    counts = Counter(node.operator for node in possible_nodes(program) if isinstance(node, CpuNode))
    total = counts.total()
    passed = total <= most
    message = f"{total:,} {'operator runs' if total == 1 else 'operators run'} on the CPU, "
    message += f"{'within' if passed else 'over'} the budget of {most:,}"
    if counts:
        message += ": " + ", ".join(f"{count} {operator}" for operator, count in counts.most_common())
    return Gate("max_cpu_operators", passed, message, {"cpu_operators": total, "most": most})


def limit_gate(result: Result, deployment: Deployment, text: str) -> Gate:
    """It goes by the predicted latency, as a sweep does. An untimed operator fails it, since the latency is unknown."""
    limits = read_limits(text)
    row: Row = {"error": None} | figures_of(result, deployment.program)
    is_unknown = "latency" in limits and bool(result.untimed)
    passed = meets(row, limits) and not is_unknown
    missed_first = sorted(limits, key=lambda column: row[column] <= limits[column])
    standings = [_standing(column, row[column], limits[column], is_unknown) for column in missed_first]
    remarks = [] if row["fits"] else ["the model does not fit its board"]
    if is_unknown:
        operators = dict.fromkeys(layer.operator for layer in result.layers if layer.name in result.untimed)
        remarks.append(f"the time of {', '.join(operators)} on the CPU is unknown, so no limit on time can be met")
    elif passed and "latency" in limits and row["latency_high"] > limits["latency"]:
        remarks.append(f"too close to call, as the range of {range_text(*result.latency_range)} goes over it")
    if passed:
        remarks += _left_out(result, deployment, limits, row["sram_bytes"])
    message = f"the limit '{text}' is {'met' if passed else 'not met'}: {'; '.join([*standings, *remarks])}"
    measured = {column: row[column] for column in limits}
    return Gate(
        "limit", passed, message, {"most": limits, "measured": measured, "verdict": verdict_on(row, limits).answer}
    )


def _left_out(result: Result, deployment: Deployment, limits: Mapping[str, float], sram_bytes: int) -> Iterator[str]:
    """What a limit that is met does not vouch for."""
    if deployment.config.delegate is not None:
        yield "that is for this one stream, without the rest of the model"
    elif limits.keys() & {"latency", "cycles"} and guesses(deployment.program):
        yield ONE_PATH
    if "cycles" in limits and "latency" not in limits and not all(layer.timed for layer in result.layers):
        yield "cycles count the NPU alone, and not the operators on the CPU"
    if "sram_bytes" in limits and (overhead := overhead_in_sram(result, deployment)):
        whole = sram_bytes + overhead
        standing = "which is over the limit" if whole > limits["sram_bytes"] else "which is within it too"
        yield f"with its records and any state TFLite Micro needs {size_text(whole)}, {standing}"


def _standing(column: str, amount: float, most: float, latency_is_unknown: bool) -> str:
    """In more digits if rounding would hide the excess."""
    spellings = _AMOUNTS[column]
    spell = spellings[-1] if amount > most and spellings[0](amount) == spellings[0](most) else spellings[0]
    bound = spell(most).removesuffix(" of SRAM")
    if column == "latency" and latency_is_unknown:
        return f"at least {spell(amount)} against {bound}"
    return f"{spell(amount)} is {'over' if amount > most else 'within'} {bound}"
