"""A comparison of two runs on one screen of 80 columns."""

import shlex
from collections import Counter
from collections.abc import Sequence

from rich.cells import set_cell_size

from npusim.explore.changes import Change, change_by_cause
from npusim.hw.diagram import cause_title
from npusim.result import Result
from npusim.support.text import notice_among, shorten, time_text
from npusim.views.summary import WIDTH, fact, facts

_CAUSES_SHOWN = 4


def summary(a: Result, b: Result, changes: Sequence[Change], layers: int) -> str:
    causes = sorted(change_by_cause(a.layers, b.layers).items(), key=lambda item: -abs(item[1]))[:_CAUSES_SHOWN]
    changed = [layer for layer in changes if layer.change]
    notice, assumptions = notice_among(_assumptions(a, b))
    lines = [
        *fact("Note", notice),
        *_side("A", a),
        *_side("B", b),
        *fact("Settings", _settings(a, b)),
        *fact("Vela", _vela(a, b)),
        *fact("Versions", _versions(a, b)),
        *fact("Cycles", f"{a.cycles:,} -> {b.cycles:,}: {b.cycles - a.cycles:+,}{_relative(a.cycles, b.cycles)}"),
        *fact("Time", f"{time_text(a.seconds)} -> {time_text(b.seconds)}{_relative(a.seconds, b.seconds)}"),
        *fact("MACs", f"{a.macs:,} -> {b.macs:,}{_relative(a.macs, b.macs)}" if a.macs != b.macs else ""),
        *fact("By cause", ", ".join(f"{cause_title(cause)} {cycles:+,}" for cause, cycles in causes)),
        *fact("Matched", _matched(changes)),
        *facts("Assumed", assumptions),
    ]
    if not changed:
        lines += ["", "No layer's cycles changed."]
    elif shown := changed[:layers]:
        lines += ["", *_table(shown, f"Largest {len(shown)} of {len(changed)} changes"), *_notes(shown)]
    return "\n".join(lines)


def _side(heading: str, result: Result) -> list[str]:
    system = f"{result.npu}, {result.memory_mode}, {result.system.name}"
    return [*fact(heading, shorten(result.model, WIDTH - 10)), *fact("", system)]


def _settings(a: Result, b: Result) -> str:
    """Those that differ. Between two kinds of NPU nearly all do, so then only those that the user set."""
    before, after = a.system.settings(), b.system.settings()
    chosen = {*a.options.get("overrides", {}), *b.options.get("overrides", {})}
    keys = [key for key in before | after if before.get(key) != after.get(key) and (a.npu == b.npu or key in chosen)]

    def shown(value: float | None) -> str:
        return "real" if value is None else f"{value:.10g}"

    return ", ".join(f"{key} {shown(before.get(key))} -> {shown(after.get(key))}" for key in keys)


def _vela(a: Result, b: Result) -> str:
    before, after = (
        shlex.join([*run.options.get("vela_options", ()), *["--retune"] * run.options.get("retune", False)])
        for run in (a, b)
    )
    return "" if before == after else f"{before or 'defaults'} -> {after or 'defaults'}"


def _versions(a: Result, b: Result) -> str:
    """Of what was installed when each ran. A file that was already compiled may come from any Vela."""
    pairs = ((package, version, b.versions.get(package)) for package, version in a.versions.items())
    return ", ".join(f"{package} {before} -> {after}" for package, before, after in pairs if before != after)


def _relative(before: float, after: float) -> str:
    return f" ({after / before - 1:+.1%})" if before else ""


def _matched(layers: Sequence[Change]) -> str:
    ways = Counter(
        f"by {layer.matched_by}" if layer.matched_by else f"only in {'A' if layer.layers_a else 'B'}"
        for layer in layers
    )
    return ", ".join(f"{count} {way}" for way, count in ways.items())


def _assumptions(a: Result, b: Result) -> list[str]:
    return [
        text if text in a.assumptions and text in b.assumptions else f"{'A' if text in a.assumptions else 'B'}: {text}"
        for text in dict.fromkeys(a.assumptions + b.assumptions)
    ]


def _table(layers: Sequence[Change], title: str) -> list[str]:
    def cycles(count: int | None, names: tuple[str, ...]) -> str:
        if count is not None:
            return f"{count:,}"
        return "on CPU" if names else "-"

    def place(layer: Change) -> str:
        return f"B{layer.indices_b[0]}" if layer.indices_b else f"A{layer.indices_a[0]}"

    indent = max(len(place(layer)) for layer in layers) + 1
    rows = [("", title, "", "A", "B", "Change", "Mostly")]
    for layer in layers:
        cause = max(layer.causes, key=lambda cause: layer.causes[cause] * layer.change)
        parts = (len(layer.layers_a), len(layer.layers_b))
        sides = cycles(layer.cycles_a, layer.layers_a), cycles(layer.cycles_b, layer.layers_b)
        joined = " [{}:{}]".format(*parts) if max(parts) > 1 else ""
        rows.append((place(layer).ljust(indent), layer.name, joined, *sides, f"{layer.change:+,}", cause_title(cause)))
    *widths, last = (max(map(len, column)) for column in list(zip(*rows, strict=True))[3:])
    room = WIDTH - sum(widths) - last - 2 * (len(widths) + 1)
    lines = []
    for number, name, joined, *figures, why in rows:
        label = number + shorten(name, room - len(number + joined)) + joined
        lines.append("  ".join([set_cell_size(label, room), *map(str.rjust, figures, widths), why]))
    return lines


def _notes(layers: Sequence[Change]) -> list[str]:
    notes = []
    if any(max(len(layer.layers_a), len(layer.layers_b)) > 1 for layer in layers):
        notes.append("[m:n]  m layers of A do the work of n layers of B.")
    if any(0 in (layer.cycles_a, layer.cycles_b) for layer in layers):
        notes.append("0      It is hidden behind another layer's work, which is charged for the time.")
    return ["", *notes] if notes else []
