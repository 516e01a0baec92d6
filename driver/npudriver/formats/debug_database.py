"""Names for a program's operations, from the database that Vela writes with --enable-debug-db."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from npudriver.errors import Fault
from npudriver.isa.stream import decode
from npudriver.program import Label, NpuStep, Program

# Vela does not escape tensor names, so the file is not always well-formed XML.
_TABLE = re.compile(r"""<table name=["'](\w+)["']>\s*<!\[CDATA\[\s*(.*?)\]\]>\s*</table>""", re.DOTALL)


def _labels_by_stream(text: str, source: Sequence[Label]) -> list[dict[int, Label]]:
    tables = {name: list(csv.DictReader(io.StringIO(rows))) for name, rows in _TABLE.findall(text)}
    source_of = {row["id"]: row["source_id"] for row in tables["optimised"]}
    tensor_names = {row["source_id"]: row["name"] for row in tables.get("perf", ())}  # an operator's last is its output
    labels = {}
    for row in tables["source"]:
        index = int(row.get("ext_key") or row["id"])
        described = Label(tensor_names.get(row["id"]) or f"{row['operator']}_{index}", row["operator"], index)
        known = source[index] if 0 <= index < len(source) else described
        labels[row["id"]] = replace(known, operator=known.operator or described.operator)
    streams: dict[str, dict[int, Label]] = {}
    for row in tables["queue"]:
        if label := labels.get(source_of.get(row["optimised_id"], "")):
            streams.setdefault(row["cmdstream_id"], {})[int(row["offset"])] = label
    return list(streams.values())


def with_names(program: Program, text: str, source: Sequence[Label] = ()) -> Program | None:
    """The program with labels, or None if the database describes some other compilation.

    `source` holds the operators of the source model's main subgraph, where that model is at hand.
    """
    try:
        unclaimed = _labels_by_stream(text, source)
    except (KeyError, ValueError, TypeError, csv.Error):
        return None

    def label(step: NpuStep) -> NpuStep:
        with suppress(Fault):  # a broken stream is reported when it runs
            actions = {found.offset for found in decode(step.payload.stream, program.npu) if found.command.is_action}
            for position, labels in enumerate(unclaimed):
                if labels.keys() <= actions:
                    return replace(step, labels=unclaimed.pop(position))
        return step

    named = program.with_npu_steps(label)
    return None if unclaimed else named
