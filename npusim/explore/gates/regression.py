"""The gate on how much slower run B may be than run A."""

from collections import Counter
from fractions import Fraction

from npudriver.control_flow import IF, WHILE
from npudriver.errors import Error
from npusim.explore.gates.gate import ONE_PATH, Gate
from npusim.result import Result
from npusim.results.records import Source
from npusim.support.text import time_text


def regression_gate(a: Result, b: Result, most_percent: Fraction) -> Gate:
    """On the whole latency. Untimed operators cancel out only if A has them too."""
    untimed_in_a, untimed_in_b = _untimed(a), _untimed(b)
    unknown = untimed_in_b - untimed_in_a
    if not (a.latency or b.latency or unknown):
        raise Error("nothing in either run is timed, so --max-regression has nothing to compare")
    is_within = Fraction(b.latency) <= Fraction(a.latency) * (1 + most_percent / 100)
    percent = 100 * (b.latency / a.latency - 1) if a.latency else None
    times = f"{time_text(a.latency)} -> {time_text(b.latency)}" + ("" if percent is None else f" ({percent:+.2f}%)")
    allowed = f"the {float(most_percent):g}% that is allowed"
    if unknown:
        listed = ", ".join(f"'{source.name}' ({source.operator})" for source in unknown)
        message = f"B leaves {listed} to the CPU untimed and A does not, so its latency may have risen past {allowed}"
    else:
        message = f"the latency, {times}, {'is within' if is_within else 'rose past'} {allowed}"
        if untimed_in_a:
            message += (
                f"; that leaves out untimed operators, {untimed_in_a.total()} in A and {untimed_in_b.total()} in B"
            )
        if any(layer.operator in (IF, WHILE) for layer in b.layers):
            message += f"; {ONE_PATH}"
    figures = {"percent": percent, "most": float(most_percent), "untimed": [source.name for source in unknown]}
    return Gate("max_regression", is_within and not unknown, message, figures)


def _untimed(result: Result) -> Counter[Source]:
    """Counted each time that they run."""
    layers = (result.layers[op.layer] for op in result.ops if not op.timed and op.cpu_seconds is None)
    return Counter(Source(layer.name, layer.operator, None) for layer in layers)
