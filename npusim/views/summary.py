"""A result on one screen of 80 columns."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from rich.cells import set_cell_size

from npusim.boards.placement import ROLE_WORDS
from npusim.results.data import ResultData
from npusim.support.text import notice_among, operator_text, printable, shorten, size_text, time_text, without_namespace
from npusim.views.latency_text import basis_text, latency_text, parts_text
from npusim.views.layer_times import UNTIMED, LayerTime, costliest_first, is_cpu_only, is_npu_alone, layer_times
from npusim.views.memories import memories_behind, title_in
from npusim.views.operator_totals import operator_totals

WIDTH = 80
_HEADING = 10
_LEAST_SHARE = 0.005  # of a cause or a type of operator that is worth listing
_TYPE_WIDTH = 32
_MOST_UNTIMED, _UNTIMED_WIDTH = 4, 32  # names, and the columns of each


def summary(result: ResultData, layers: int) -> str:
    notice, assumptions = notice_among(result.assumptions)
    lines = [
        *fact("Note", notice),
        *facts("Latency", [latency_text(result), parts_text(result)]),
        *fact("Range", basis_text(result)),
        *facts("Too large", result.overflows),
        *fact("Model", shorten(result.model, WIDTH - _HEADING)),
        *fact("Board" if result.system.board else "System", system_text(result)),
        *fact("Changed", ", ".join(f"{key}={value}" for key, value in result.options.get("overrides", {}).items())),
        *([] if is_cpu_only(result) else _on_npu(result)),
        *_listed("By type", _operator_types(result)),
        *_listed("Memory", memory_texts(result)),
        *([] if is_cpu_only(result) else _traffic(result)),
        *_listed("On CPU", _cpu_operators(result)),
        *fact("Untimed", _untimed(result)),
        *facts("Assumed", assumptions),
    ]
    if costliest := costliest_first(layer_times(result))[:layers]:
        lines += ["", *_layer_table(result, costliest, f"Costliest {len(costliest)} of {len(result.layers)} layers")]
    return "\n".join(lines)


def fact(heading: str, text: str) -> list[str]:
    """The lines of one entry of the summary; none if there is nothing to say."""
    indent = " " * _HEADING
    return textwrap.wrap(
        printable(text), WIDTH, initial_indent=heading.ljust(_HEADING), subsequent_indent=indent, break_on_hyphens=False
    )


def wrapped(text: str, indent: int = 0) -> list[str]:
    margin = " " * indent
    return textwrap.wrap(text, WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)


def facts(heading: str, texts: Sequence[str]) -> list[str]:
    """Several entries under one heading."""
    return [line for n, text in enumerate(texts) for line in fact("" if n else heading, text)]


def _listed(heading: str, items: Sequence[str]) -> list[str]:
    """An entry whose lines break only between items."""
    glued = ", ".join(item.replace(" ", "~") for item in items)
    return [line.replace("~", " ") for line in fact(heading, glued)]


def system_text(result: ResultData) -> str:
    system, cpu = result.system, result._cpu
    cpu_text = f"{cpu.core} at {cpu.clock / 1e6:g} MHz"
    if is_cpu_only(result):
        return f"{system.name}: {cpu_text}, without the NPU"
    if system.board:
        return f"{system.name}: {result.npu} at {system.clock / 1e6:g} MHz, {cpu_text}"
    return f"{result.npu}, {result.memory_mode}, {system.name} at {system.clock / 1e6:g} MHz"


def _on_npu(result: ResultData) -> list[str]:
    return [
        *fact("Cycles", f"{result.cycles:,} ({time_text(result.seconds)})"),
        *fact("MACs", f"{result.macs:,} ({result.mac_utilisation:.1%} utilisation)"),
        *_listed("Bound by", _causes(result)),
    ]


def _causes(result: ResultData) -> list[str]:
    shares = ((cause, cycles / result.cycles) for cause, cycles in Counter(result.causes).most_common())
    return [f"{title_in(result, cause)} {share:.0%}" for cause, share in shares if share > _LEAST_SHARE]


def _operator_types(result: ResultData) -> list[str]:
    """As many as fit on one line, so that the summary stays on one screen."""
    totals = [total for total in operator_totals(result) if total.share]
    items: list[str] = []
    for total in totals:
        where = "" if total.on_npu or is_cpu_only(result) else " on CPU"
        item = f"{shorten(without_namespace(total.operator), _TYPE_WIDTH)}{where} {total.share:.0%}"
        if (total.share or 0) <= _LEAST_SHARE or len(", ".join([*items, item, "others 99%"])) > WIDTH - _HEADING:
            break
        items.append(item)
    others = sum(total.share or 0 for total in totals[len(items) :])
    return items + [f"others {others:.0%}"] * (others > _LEAST_SHARE)


def memory_texts(result: ResultData) -> list[str]:
    if result.placement:
        placed = (each for each in result.placement if each.size)
        return [f"{ROLE_WORDS[each.role]} {size_text(each.size)} in {each.memory}" for each in placed]
    sizes: Counter[tuple[str, str]] = Counter()
    for memory in result.memories:
        sizes[memory.role, memory.port] += memory.size
    return [f"{role} {size_text(size)} ({port})" for (role, port), size in sizes.items() if size]


def _traffic(result: ResultData) -> list[str]:
    def port_text(port: str) -> str:
        names = " and ".join(memory.name for memory in memories_behind(result, port))
        return f"{port} port, to {names}" if names else port

    entries = [
        f"{port_text(port)}: {size_text(moved.read_bytes)} read, {size_text(moved.written_bytes)} written"
        for port, moved in result.traffic.items()
    ]
    return facts("Traffic", entries)


def _cpu_operators(result: ResultData) -> list[str]:
    counts = Counter(layer.operator for layer in result.layers if not layer.timed)
    return [f"{count} {operator}" for operator, count in counts.most_common()]


def _untimed(result: ResultData) -> str:
    """By name, since they come last in the table and may be left off it."""
    names = [shorten(name, _UNTIMED_WIDTH) for name in result.untimed[:_MOST_UNTIMED]]
    others = len(result.untimed) - len(names)
    return ", ".join(names) + (f" and {others:,} more" if others else "")


def _cells(result: ResultData, timed: LayerTime, in_cycles: bool) -> tuple[str, ...]:
    layer = timed.layer
    operator = operator_text(layer.operator)
    if timed.seconds is None:
        return operator, UNTIMED, "-", "-", "CPU"
    return (
        operator,
        f"{layer.cycles:,}" if in_cycles else time_text(timed.seconds),
        f"{timed.share:.1%}",
        f"{layer.macs / (layer.cycles * result._array_macs):.0%}" if layer.macs and layer.cycles else "-",
        title_in(result, layer.bound or "-") if layer.timed else f"CPU, {printable(timed.kernel)}",
    )


def _layer_table(result: ResultData, layers: Sequence[LayerTime], title: str) -> list[str]:
    in_cycles = is_npu_alone(result)
    rows: list[tuple[str, ...]] = [("Operator", "Cycles" if in_cycles else "Time", "Share", "MAC", "Bound by")]
    rows += [_cells(result, each, in_cycles) for each in layers]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    room = WIDTH - sum(widths) - len(widths) - 2
    names = [title, *(each.layer.name for each in layers)]
    return [
        f"{set_cell_size(shorten(name, room), room)}  {operator:<{widths[0]}} {cost:>{widths[1]}} "
        f"{share:>{widths[2]}} {use:>{widths[3]}}  {bound}"
        for name, (operator, cost, share, use, bound) in zip(names, rows, strict=True)
    ]
