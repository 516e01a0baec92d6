"""Gathers the nodes of a run, as they happen, into a `ResultData`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from npudriver.driver import Reading
from npudriver.layouts import LAYOUTS
from npudriver.methods.memory import planned_bytes
from npudriver.program import CpuNode, NpuNode, Program
from npusim.boards.placement import Placed
from npusim.boards.system import System
from npusim.cpu.costing import Costing
from npusim.hw.diagram import LANES
from npusim.hw.pmu_events import known_events
from npusim.hw.timeline import SLICE, TRAFFIC, Timeline
from npusim.ops.naming import consumer_of, label_steps
from npusim.ops.types import Control, Dma, Operation, Step, Work
from npusim.results.data import ResultData, installed_versions
from npusim.results.latency import unchecked_places
from npusim.results.live_bytes import accesses, surroundings_of
from npusim.results.records import CONTROL, CPU, DMA, MemoryUse, Op, Source, Surroundings, total_causes


class _LayerKey(NamedTuple):
    """Names may repeat, so a layer is also known by the part of the program within which its source is unique."""

    source: Source
    scope: int | NpuNode | CpuNode  # a graph's number, or one node


class Recording:
    def __init__(
        self,
        name: str,
        program: Program,
        memory_mode: str,
        system: System,
        options: Mapping[str, Any] | None = None,
        placement: tuple[Placed, ...] = (),
    ) -> None:
        self._name, self._program, self._memory_mode, self.system = name, program, memory_mode, system
        self._options = options or {}
        self.placement = placement
        self._costing = Costing(program, system, placement)
        self._cycles = 0
        self._counters = Counter(dict.fromkeys(known_events(program.npu), 0))
        self._ops: list[Op] = []
        self._around = surroundings_of(program) if any(program.npu_nodes) else {}  # only a plot of the NPU's needs them
        self._surroundings: dict[int, Surroundings] = {}
        self._layers: dict[_LayerKey, int] = {}
        self._graph_numbers = {node: number for number, graph in enumerate(program.graphs) for node in graph.nodes}
        self._slices: dict[str, list[np.ndarray]] = {lane: [] for lane in LANES}
        self._traffic: list[np.ndarray] = []
        self._first_numbers: dict[NpuNode, int] = {}  # a stream that runs again keeps its operations' made-up names
        self._numbered = 0
        self._missing_laws: set[str] = set()
        self._timed_executorch = False

    def add(self, node: NpuNode | CpuNode, reading: Reading | None, timeline: Timeline | None) -> None:
        if node in self._around:
            self._surroundings[len(self._ops)] = self._around[node]
        if isinstance(node, CpuNode):
            self._add_cpu_operator(node)
            return
        assert reading and timeline
        first = len(self._ops)
        once = 0 if self._first_numbers else self.system.host.inference
        owners = self._add_ops(node, timeline)
        self._ops[first] = self._ops[first]._replace(host_seconds=self._costing.of_stream(node) + once)
        for unit, slices in timeline.slices.items():
            self._slices[unit].append(self._placed(slices, owners))
        self._traffic.append(self._placed(timeline.traffic, owners))
        self._counters.update(timeline.counters)
        self._cycles += reading.cycles

    def result(self, outputs: list[np.ndarray] | None, *assumptions: str) -> ResultData:
        ports = LAYOUTS[self._memory_mode] | {each.role: each.port for each in self.placement}
        compiler = self._program.compiler
        assumptions += (*self._on_placement(), *self._on_cpu())
        memories = [MemoryUse(memory.role, ports[memory.role], memory.size or 0) for memory in self._program.memories]
        if planned := planned_bytes(self._program):
            memories.append(MemoryUse("arena", ports["arena"], planned))
        return ResultData(
            self._name,
            self._program.npu.name,
            self._program.mode_name or self._memory_mode,
            self.system,
            self._options,
            installed_versions() | ({"ethos-u-vela": compiler.version} if compiler else {}),
            tuple(dict.fromkeys(self._program.assumptions + self.system.assumptions + assumptions)),
            int(self._cycles),
            dict(self._counters),
            tuple(memories),
            self._ops,
            tuple(key.source for key in self._layers),
            {unit: _joined(parts, SLICE) for unit, parts in self._slices.items()},
            _joined(self._traffic, TRAFFIC),
            outputs,
            self.placement,
            _surroundings=self._surroundings,
        )

    def _on_placement(self) -> Iterator[str]:
        board = self.system.board
        for each in self.placement:
            if board and each.role == "constants" and each.memory != board.weights[0]:
                yield f"the weights are too large for {board.weights[0]}, so they lie in {each.memory}; see --weights"
        if places := unchecked_places(self.system, self.placement):
            yield f"no measurement of {self.system.name} had {' or '.join(places)}, so the range is wide"

    def _on_cpu(self) -> Iterator[str]:
        on_cpu = any(op.kind == CPU for op in self._ops)
        if on_cpu and not (self.system.cpu.core and self.system.cpu.clock):
            cpu = self.system.cpu_beside(self._program.npu)
            yield f"the CPU is a {cpu.core} at {cpu.clock / 1e6:g} MHz; the settings cpu.core and cpu.clock change that"
        if self._timed_executorch:
            yield "no measurement on silicon checks the times of ExecuTorch's kernels, so the range may be too narrow"
        if untimed := sorted(self._missing_laws):
            yield f"there is no law for the time of {', '.join(untimed)} on the CPU, so the latency is a lower bound"

    def _add_cpu_operator(self, node: CpuNode) -> None:
        layer = self._layer(Source(node.name, node.operator, node.source_index), node)
        op = Op(node.name, CPU, self._cycles, self._cycles, layer, {})
        cost = self._costing.of_operator(node)
        if cost is None:
            self._missing_laws.add(self._costing.missing_law(node))
        elif node.foreign:
            self._timed_executorch = True
        self._ops.append(op._replace(cpu_seconds=cost.seconds, mode=cost.kernel) if cost else op)

    def _layer(self, source: Source, scope: int | NpuNode | CpuNode) -> int:
        return self._layers.setdefault(_LayerKey(source, scope), len(self._layers))

    def _add_ops(self, stream: NpuNode, timeline: Timeline) -> np.ndarray:
        """Returns, for each step, the index of the operation that answers for it."""
        if stream not in self._first_numbers:
            self._first_numbers[stream] = self._numbered
            self._numbered += sum(isinstance(step, Operation) for step in timeline.steps)
        described = _describe(stream, tuple(timeline.steps), self._first_numbers[stream])
        # A wait is charged to the work that it holds up, and the stream's end to the last work.
        owners = np.searchsorted(list(described), np.arange(len(timeline.steps))).clip(max=len(described) - 1)
        charged: list[list[Mapping[str, int]]] = [[] for _ in described]
        for position, causes in timeline.causes.items():
            charged[owners[position]].append(causes)
        owners += len(self._ops)
        # A source operator may be spread over the streams of its graph. A made-up name belongs to one stream.
        given_names = {label.name for label in stream.labels.values()}
        graph = self._graph_numbers.get(stream, 0)
        for (position, (source, op)), parts in zip(described.items(), charged, strict=True):
            start, end = (0, timeline.cycles) if op.kind == CONTROL else timeline.intervals[position]
            self._ops.append(
                op._replace(
                    start=int(self._cycles + start),
                    end=int(self._cycles + end),
                    layer=self._layer(source, graph if source.name in given_names else stream),
                    causes=total_causes(parts),
                    consumer=None if op.consumer is None else int(owners[op.consumer]),
                )
            )
        return owners

    def _placed(self, records: np.ndarray, owners: np.ndarray) -> np.ndarray:
        placed = records.copy()
        placed["step"] = owners[records["step"]]
        placed["start"] += self._cycles
        placed["end"] += self._cycles
        return placed


def _joined(parts: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """Most runs have one stream, whose records are the recording's own copy already."""
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


@lru_cache(maxsize=64)  # a sweep times one stream again and again
def _describe(stream: NpuNode, steps: tuple[Step, ...], first_number: int) -> dict[int, tuple[Source, Op]]:
    """All that does not depend on time, by position among the steps. So far a consumer is a position too."""
    labels = label_steps(steps, stream.labels, first_number)
    works = {position: step for position, step in enumerate(steps) if not isinstance(step, Control)}
    titles = {labels[op.offset].name: op.title for op in reversed(works.values()) if isinstance(op, Operation)}
    described = {}
    for position, work in works.items():
        label = labels[work.offset]
        source = Source(label.name, label.operator or titles.get(label.name, work.title), label.source_index)
        op = _untimed(label.full_name, work, stream)._replace(feature_maps=label.feature_maps)
        if isinstance(work, Dma) and (consumer := consumer_of(steps, position)):
            op = op._replace(consumer=consumer[0])
        described[position] = source, op
    return described or {0: (Source(stream.name, CONTROL, None), Op(stream.name, CONTROL, 0, 0, 0, {}))}


def _untimed(name: str, work: Work, stream: NpuNode) -> Op:
    reads, writes = accesses(work.reads, stream), accesses(work.writes, stream)
    op = Op(name, DMA, 0, 0, 0, {}, stream=stream.name, offset=work.offset, reads=reads, writes=writes)
    if isinstance(work, Dma):
        return op
    return op._replace(
        kind=work.kind,
        mode=work.mode,
        macs=work.macs,
        input_shapes=tuple(tuple(operand.shape) for operand in work.inputs),
        output_shape=tuple(work.ofm.shape),
        block=tuple(work.block),
    )
