"""Finds the layer of the work that Vela's database leaves out: most transfers, and a few operations.

Such work lies between what it reads and what reads it, so its layer is one that lies between theirs in the source
model. Only names come of this, never values.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

import numpy as np

from npudriver.errors import Error
from npudriver.program import Graph, Label, NpuNode, Placement, Program
from npusim.compiler.source_graphs import CLAMPS, MOVES, SourceGraph, source_graphs_of
from npusim.ops.footprint import steps_of
from npusim.ops.naming import consumer_of
from npusim.ops.types import INTERNAL, Control, Dma, FeatureMap, Span, Step, Work

# Operators that Vela cannot merge into a neighbour, so that some of the unlisted work must be theirs.
_ALWAYS_TRANSFERS = ("TILE", "GATHER", "SCATTER", "SCATTER_ND")
_ALWAYS_OPERATIONS = ("ARG_MAX", "ARGMAX")
_CALLS = ("COND_IF", "WHILE_LOOP")  # whose blocks Vela puts in the same stream
_MAY_COPY = MOVES | {"MEAN"}  # of one element
_DMA_UNIT = 16  # bytes, to which a copy may be rounded up
_FIRST_CHAIN = 16  # chaining buffers count as regions from this number on


def with_every_label(program: Program) -> Program:
    """Labels the rest of each stream that has been named from Vela's database and a source model."""
    sources = cache(lambda: source_graphs_of(program))
    graphs = {node: number for number, graph in enumerate(program.graphs) for node in graph.nodes}

    def completed(stream: NpuNode) -> NpuNode:
        if not (stream.labels or program.database):
            return stream
        try:
            steps = steps_of(program, stream)
        except Error:  # a broken stream is reported when it runs
            return stream
        unlisted = [
            step.offset
            for position, step in enumerate(steps)
            if not (isinstance(step, Control) or step.offset in stream.labels or _brings_constants(steps, position))
        ]
        if not unlisted or len(sources()) <= (number := graphs[stream]):
            return stream
        works = [step for step in steps if not isinstance(step, Control)]
        found = _Attribution(program, program.graphs[number], stream, works, sources()[number]).labels(set(unlisted))
        found = _with_blocks_named(found, unlisted, steps, sources()[number])
        return replace(stream, labels=dict(sorted({**stream.labels, **found}.items())))

    return program.with_npu_nodes(completed) if program.source or program.tosa_source else program


def _with_blocks_named(
    found: dict[int, Label], unlisted: Sequence[int], steps: Sequence[Step], source: SourceGraph
) -> dict[int, Label]:
    """Work that a branch passes over is that of a block. It takes the caller's name, unless there are several."""
    jumps = [
        sorted((step.offset, step.value)) for step in steps if isinstance(step, Control) and step.action == "branch"
    ]
    in_blocks = {offset for offset in unlisted if any(start <= offset < end for start, end in jumps)}
    callers = [operator.label for operator in source.operators if operator.label.operator in _CALLS]
    outside = {offset: label for offset, label in found.items() if offset not in in_blocks}
    return outside | dict.fromkeys(in_blocks, callers[0]) if len(callers) == 1 else outside


def _brings_constants(steps: Sequence[Step], position: int) -> bool:
    """Such a transfer goes by the name of the operation that uses it."""
    if not isinstance(transfer := steps[position], Dma):
        return False
    _, use = consumer_of(steps, position) or (None, "input")
    return transfer.target.region == INTERNAL or (use != "input" and transfer.source.region == 0)


class _Attribution:
    """Works are known by their position, and source operators by their index.

    The stream's inputs count as writers after the last work, and its outputs as readers there.
    """

    def __init__(self, program: Program, graph: Graph, stream: NpuNode, works: list[Work], source: SourceGraph) -> None:
        self._works, self._source = works, source
        indices = {operator.label: index for index, operator in enumerate(source.operators)}
        labels = {position: stream.labels.get(work.offset) for position, work in enumerate(works)}
        self._operators = {position: indices[label] for position, label in labels.items() if label in indices}
        self._listed = set(self._operators.values())
        self._upstream = cache(self._find_upstream)

        by_name = {tensor.name: key for key, tensor in source.tensors.items()}
        by_place = dict(zip((*graph.inputs, *graph.outputs), (*source.inputs, *source.outputs), strict=False))
        self._inputs, self._outputs = (
            [by_place.get(at.tensor, by_name.get(program.tensors[at.tensor].name)) for at in side]
            for side in (stream.inputs, stream.outputs)
        )
        # What made the stream's inputs ran elsewhere.
        self._makers = {tensor: index for tensor, index in source.makers().items() if tensor not in self._inputs}

        def spans(side: Iterable[Placement]) -> list[Span]:
            return [Span(at.region, at.offset, program.tensors[at.tensor].nbytes) for at in side]

        self._writers = _writers(works, spans(stream.inputs), spans(stream.outputs))

    def labels(self, offsets: set[int]) -> dict[int, Label]:
        unlisted = [position for position, work in enumerate(self._works) if work.offset in offsets]
        readers, labels = self._listed_readers(set(unlisted)), {}
        for position in unlisted:
            if (index := self._best_operator(position, readers[position])) is not None:
                self._operators[position], work = index, self._works[position]
                is_for_reader = (
                    isinstance(work, Dma) and index in self._listed and self._kind(index) not in (*MOVES, *_CALLS)
                )
                part = ""
                if is_for_reader:
                    part = "input" if self._writers[position] else "weights"
                labels[work.offset] = replace(self._source.operators[index].label, part=part)
        return labels

    def _listed_readers(self, unlisted: set[int]) -> dict[int, set[int]]:
        """Who reads the result of each unlisted work, directly or by way of others."""
        readers: dict[int, set[int]] = defaultdict(set)
        for reader in reversed(range(len(self._writers))):
            for writer in self._writers[reader] & unlisted:
                readers[writer] |= readers[reader] if reader in unlisted else {reader}
        return readers

    def _best_operator(self, position: int, readers: set[int]) -> int | None:
        count, work = len(self._works), self._works[position]
        writers = self._writers[position]
        before = {self._operators[writer] for writer in writers if writer in self._operators}
        after = {self._operators[reader] for reader in readers if reader in self._operators}
        # Each of these is a set of tensors, of which the work read or led to one.
        read = [set(self._source.operators[index].outputs) for index in before]
        read += [{self._inputs[writer - count]} for writer in writers if writer >= count]
        leads_to = [self._upstream(index) for index in after]
        leads_to += [self._behind(self._outputs[reader - count]) for reader in readers if reader >= count]
        candidates = {self._makers[tensor] for tensors in leads_to for tensor in tensors if tensor in self._makers}
        candidates = candidates or before or self._neighbour(position)

        def fit(index: int) -> tuple[int, ...]:
            results = set(self._source.operators[index].outputs)
            links = sum(not tensors.isdisjoint(self._upstream(index)) for tensors in read)
            links += sum(not tensors.isdisjoint(results) for tensors in leads_to)
            its_writers = [self._works[writer] for writer in writers if self._operators.get(writer) == index]
            is_finished = sum(map(_bytes_written, its_writers)) >= min(self._sizes(results), default=math.inf)
            need = self._need(index, work) if index not in self._listed else 0
            return links, need, index in after, not is_finished, -index

        return max(candidates, key=fit) if len(candidates) > 1 else min(candidates, default=None)

    def _neighbour(self, position: int) -> set[int]:
        """Where the addresses do not tell, the operator of the next work that has one, or else of the last."""
        others = chain(range(position, len(self._works)), reversed(range(position)))
        return next(({self._operators[other]} for other in others if other in self._operators), set())

    def _need(self, index: int, work: Work) -> int:
        """How surely an operator with no listed command needs work of this kind."""
        operator = self._source.operators[index]
        if isinstance(work, Dma):
            sizes = self._sizes((*operator.inputs, *operator.outputs))
            copies_it = self._kind(index) in _MAY_COPY and any(0 <= work.nbytes - size < _DMA_UNIT for size in sizes)
            return 2 if self._kind(index) in _ALWAYS_TRANSFERS else copies_it
        scales = {self._source.tensors[tensor].quantization for tensor in (*operator.inputs, *operator.outputs)}
        return 2 if self._kind(index) in _ALWAYS_OPERATIONS else self._kind(index) in CLAMPS and len(scales) > 1

    def _find_upstream(self, index: int) -> set[Hashable]:
        """An operator's results, and each tensor that can reach it with no listed command between."""
        operator = self._source.operators[index]
        return set(operator.outputs).union(*map(self._behind, operator.inputs))

    def _behind(self, tensor: Hashable) -> set[Hashable]:
        found, waiting = set(), [tensor]
        while waiting:
            if (tensor := waiting.pop()) not in found:
                found.add(tensor)
                maker = self._makers.get(tensor)
                if maker is not None and (maker not in self._listed or self._kind(maker) in MOVES):
                    waiting += self._source.operators[maker].inputs
        return found

    def _kind(self, index: int) -> str:
        return self._source.operators[index].label.operator

    def _sizes(self, tensors: Iterable[Hashable]) -> list[int]:
        return [self._source.tensors[tensor].nbytes for tensor in tensors if tensor in self._source.tensors]


def _bytes_written(work: Work) -> int:
    return work.nbytes if isinstance(work, Dma) else work.ofm.shape.elements * work.ofm.dtype.itemsize


def _writers(works: Sequence[Work], inputs: Sequence[Span], outputs: Sequence[Span]) -> list[set[int]]:
    """For each work and then each output, who last wrote what it reads."""
    reads = [_reads(work) for work in works] + [[span] for span in outputs]
    writes = [_writes(work) for work in works] + [[span] for span in inputs]
    # Memory is cut at every edge of a span, and each piece remembers its last writer.
    edges = sorted({(span.region, at) for spans in reads + writes for span in spans for at in (span.start, span.end)})
    numbers = {edge: number for number, edge in enumerate(edges)}
    last_writer = np.full(len(edges), -1)

    def pieces(span: Span) -> np.ndarray:
        return last_writer[numbers[span.region, span.start] : numbers[span.region, span.end]]

    for number, span in enumerate(inputs, len(works)):
        pieces(span)[:] = number
    found = []
    for position, spans in enumerate(reads):
        found.append({writer for span in spans for writer in set(pieces(span).tolist()) if writer >= 0})
        for span in writes[position] if position < len(works) else ():
            pieces(span)[:] = position
    return found


def _reads(work: Work) -> list[Span]:
    if isinstance(work, Dma):  # a scatter keeps the rows that no index names, as if it had read them
        return work.reads + (work.writes if work.target.indexed else [])
    return [*work.reads, *_chained(work.inputs)]


def _writes(work: Work) -> list[Span]:
    return work.writes if isinstance(work, Dma) else [*work.writes, *_chained([work.ofm])]


def _chained(operands: Iterable[FeatureMap]) -> list[Span]:
    return [Span(_FIRST_CHAIN + operand.region, 0, 1) for operand in operands if operand.storage == "chain"]
