"""Names for a program's operations, from the database that Vela writes with --enable-debug-db."""

import csv
import io
import re
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from npudriver.errors import Fault
from npudriver.isa.commands import KERNEL_COMMANDS
from npudriver.isa.stream import decode
from npudriver.program import Label, NpuNode, Program
from npusim.compiler.source_graphs import SourceGraph, source_graphs_of

# Vela does not escape tensor names, so the file is not always well-formed XML.
_TABLE = re.compile(r"""<table name=["'](\w+)["']>\s*<!\[CDATA\[\s*(.*?)\]\]>\s*</table>""", re.DOTALL)
_NOT_OPERATORS = ("Const", "Placeholder", "SubgraphInput")  # which early releases list among them
_RUN_FOR_THEIR_EFFECT = ("ASSIGN_VARIABLE", "CALL_ONCE")

Row = dict[str, str]
Queue = dict[int, str]  # the id of a source row, by the stream offset of the command that Vela gives for it


class _Database:
    """Its labels by the id of their source rows, and a queue for each stream."""

    def __init__(self, text: str, program: Program) -> None:
        # Rows are read on demand, since most of the text is in tables that nothing here uses.
        tables = {name: _rows_of(table) for name, table in _TABLE.findall(text)}
        rows = [row for row in tables["source"] if row["operator"] not in _NOT_OPERATORS]
        tensor_names = {row["source_id"]: row["name"] for row in tables.get("perf", ())}  # the last is the output
        known = _source_labels(_first_block(rows) if program.tosa_source else rows, source_graphs_of(program))
        self.labels = known or {row["id"]: _described(row, tensor_names) for row in rows}
        source_of = {row["id"]: row["source_id"] for row in tables["optimised"]}
        queues: dict[str, Queue] = {}
        for row in tables["queue"]:
            queues.setdefault(row["cmdstream_id"], {})[int(row["offset"])] = source_of.get(row["optimised_id"], "")
        self.queues = list(queues.values())


def _rows_of(table: str) -> Iterator[Row]:
    yield from csv.DictReader(io.StringIO(table))


def _index(row: Row) -> int | None:
    """Of the operator in its graph. Early releases give none, and one that Vela added itself has -1."""
    return int(row["ext_key"]) if row.get("ext_key") else None


def _first_block(rows: Sequence[Row]) -> Sequence[Row]:
    """Of a TOSA model. The work of the other blocks goes by the name of the operator that calls them."""
    indices = [_index(row) or 0 for row in rows]
    return rows[: next((end for end in range(1, len(rows)) if indices[end] <= indices[end - 1]), len(rows))]


def _described(row: Row, tensor_names: Mapping[str, str]) -> Label:
    index = _index(row)
    name = tensor_names.get(row["id"]) or f"{row['operator']}_{row['id'] if index is None else index}"
    return Label(name, row["operator"], None if index == -1 else index)


def _source_labels(rows: Sequence[Row], source: Sequence[SourceGraph]) -> dict[str, Label]:
    """A row names no graph, but regor lists them in the file's order, and the Python core in that of its walk."""
    rows = [row for row in rows if _index(row) != -1]
    if len(source) == 1 and all(_index(row) in range(len(source[0].operators)) for row in rows):
        return {row["id"]: source[0].operators[int(row["ext_key"])].label for row in rows}
    in_file = [(graph, index) for graph in source for index in range(len(graph.operators))]
    walked = [(graph, index) for graph in source for index in _depth_first(graph)]
    for order in (walked, in_file):
        if len(order) == len(rows) and all(_fits(row, *place) for row, place in zip(rows, order, strict=True)):
            return {row["id"]: graph.operators[index].label for row, (graph, index) in zip(rows, order, strict=True)}
    return {}


def _fits(row: Row, graph: SourceGraph, index: int) -> bool:
    if _index(row) is not None:
        return _index(row) == index
    listed = tuple(int(row[f"ofm_{axis}"]) for axis in "hwd")
    return all(listed == (1, 1, 1, *graph.tensors[output].shape)[-3:] for output in graph.operators[index].outputs[:1])


def _depth_first(graph: SourceGraph) -> Iterator[int]:
    """From the outputs, each operator after those that make its inputs."""
    makers = graph.makers()

    def makers_of(tensors: Sequence[Hashable]) -> list[int]:
        return [makers[tensor] for tensor in tensors if tensor in makers]

    effects = [index for index, op in enumerate(graph.operators) if op.label.operator in _RUN_FOR_THEIR_EFFECT]
    waiting, begun, ended = [*makers_of(graph.outputs), *effects][::-1], set(), set()
    while waiting:
        if (index := waiting[-1]) not in begun:
            begun.add(index)
            waiting += [maker for maker in makers_of(graph.operators[index].inputs)[::-1] if maker not in begun]
        elif waiting.pop() not in ended:
            ended.add(index)
            yield index


def with_names(program: Program, text: str) -> Program | None:
    """The program with labels, or None if the database describes some other compilation.

    They are the operators of the program's source model, where that is at hand.
    """
    try:
        database = _Database(text, program)
    except (KeyError, ValueError, TypeError, csv.Error):
        return None
    unclaimed, known = database.queues, database.labels

    def labelled(node: NpuNode) -> NpuNode:
        with suppress(Fault):  # a broken stream is reported when it runs
            commands = {found.offset: found.command.name for found in decode(node.payload.stream, program.npu)}
            for position, queue in enumerate(unclaimed):
                if keys := _keys_by_offset(queue, commands):
                    del unclaimed[position]
                    return replace(node, labels={offset: known[key] for offset, key in keys.items() if key in known})
        return node

    named = program.with_npu_nodes(labelled)
    return None if unclaimed else replace(named, database=text)


def _keys_by_offset(queue: Queue, commands: Mapping[int, str]) -> Queue:
    """For every kernel command, and those transfers that have a row. Empty if the queue is not of these commands."""
    kernels = [offset for offset, name in commands.items() if name in KERNEL_COMMANDS]
    work = {*kernels, *(offset for offset, name in commands.items() if name == "OP_DMA_START")}
    if not queue.keys() <= work:  # early releases give the offset that follows the command
        queue = {offset - 4: key for offset, key in queue.items()}
    listed = sorted(queue)
    if not queue.keys() <= work or max(kernels, default=0) > listed[-1]:
        return {}
    # Where one of Vela's operations becomes many commands, as a transpose can, only the last has a row.
    return {offset: queue[listed[bisect_left(listed, offset)]] for offset in kernels} | queue
