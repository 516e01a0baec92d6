"""What the NPU and the CPU did, in order, and the `Result` that is made of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from npudriver.driver import Reading
from npudriver.layouts import LAYOUTS
from npudriver.program import Graph, Memory, NpuNode, Program, Region
from npusim.boards.placement import Placed
from npusim.deployment.target import Target
from npusim.firmware.models import Model, Stream
from npusim.firmware.timing import Timing
from npusim.hw.timeline import Timeline
from npusim.result import Result, with_views
from npusim.results.recording import Recording
from npusim.results.records import MemoryUse, Stretch

MOST_STEPS = 200_000  # in a trace, since firmware may run for ever
_NO_INFERENCE = "CPU, with no inference"
_FEWEST_SAMPLES = 10  # in a stretch, for its functions' shares to mean something


class Run(NamedTuple):
    stream: Stream
    timing: Timing
    timeline: Timeline


class Traced(NamedTuple):
    result: Result
    program: Program  # with all the streams that ran


@dataclass
class _Tally:
    """A `Stretch` that still grows."""

    name: str
    start: int
    end: int
    streams: int = 0
    instructions: int = 0
    functions: Counter[str] = field(default_factory=Counter)
    samples: int = 0

    def stretch(self) -> Stretch:
        functions = dict(self.functions.most_common()) if self.samples >= _FEWEST_SAMPLES else {}
        return Stretch(self.name, self.start, self.end, self.streams, self.instructions, functions)


class Journal:
    """Each method takes the CPU's count of instructions so far. Those of a CPU that waits for the NPU are left out."""

    def __init__(self, keeps_runs: bool) -> None:
        self.keeps_runs = keeps_runs
        self.inferences = 0
        self.first_timing: Timing | None = None
        self._runs: list[Run] = []
        self._steps = 0
        self._is_full = False
        self._tallies: list[_Tally] = []
        self._cycles = 0
        self.latest: Stream | None = None
        self._gap: _Tally | None = _Tally("", 0, 0)  # the CPU's work since the NPU stopped; None while it runs
        self._counted = 0  # the instructions that have been dealt with

    def sample(self, instructions: int, function: str) -> None:
        """All since the last call is put down to the function that the CPU is in now."""
        if self._gap:
            self._gap.instructions += instructions - self._counted
            if function:
                self._gap.functions[function] += instructions - self._counted
                self._gap.samples += 1
        self._counted = instructions

    def npu_started(self, instructions: int, run: Run) -> None:
        self.sample(instructions, "")
        gap, self._gap = self._gap or _Tally("", 0, 0), None
        if run.stream.follows(self.latest):
            self._tallies[-1].instructions += gap.instructions
            self._tallies[-1].functions += gap.functions
            self._tallies[-1].samples += gap.samples
        else:
            self.inferences += 1
            self._tallies.append(self._placed(gap, f"CPU before inference {self.inferences}"))
            self._tallies.append(_Tally(f"inference {self.inferences}: {run.stream.model.name}", self._cycles, 0))
        self._cycles += run.timeline.cycles
        self._tallies[-1].end = self._cycles
        self._tallies[-1].streams += 1
        self.latest = run.stream
        self.first_timing = self.first_timing or run.timing
        self._steps += len(run.timeline.steps)
        self._is_full = bool(self._runs) and self._steps > MOST_STEPS
        if self.keeps_runs and not self._is_full:
            self._runs.append(run)

    def npu_stopped(self, instructions: int) -> None:
        self.sample(instructions, "")
        self._gap = self._gap or _Tally("", 0, 0)

    def exited(self, instructions: int) -> None:
        """Without this the last stretch is left out: it would count the loop in which firmware waits to be stopped."""
        self.sample(instructions, "")
        if self._gap:
            name = f"CPU after inference {self.inferences}" if self.inferences else _NO_INFERENCE
            self._tallies.append(self._placed(self._gap, name))
            self._gap = None

    def stretches(self) -> list[Stretch]:
        tallies = self._tallies or [self._placed(self._gap or _Tally("", 0, 0), _NO_INFERENCE)]
        return [tally.stretch() for tally in tallies]

    def traced(self, name: str, target: Target, notes: Sequence[str]) -> Traced:
        """One result for all the runs, end to end."""
        joined = _Joined(self._runs)
        program = Program(target.npu, (Graph(name, (), (), tuple(joined.nodes.values())),), (), tuple(joined.memories))
        first = self.first_timing
        system = first.system if first else target.system
        options = (first.config if first else target.config).for_result()
        layout = first.layout if first else target.npu.family.default_memory_mode
        recording = Recording(name, program, layout, system, options, joined.placement())
        for run in self._runs:
            recording.add(joined.nodes[run.stream], Reading(run.timeline.cycles, {}), run.timeline)
        notes = [*notes, "the times are the NPU's alone, for all the inferences together"]
        if any(run.timing.system != system for run in self._runs):
            notes.append("the firmware changed the ports' settings between runs; those that are shown are the first's")
        if self._is_full:
            notes.append(f"the trace is full, so it has only the first {len(self._runs):,} runs of a stream")
        data = recording.result(None, *notes)
        stretches = tuple(stretch for stretch in self.stretches() if stretch.end <= data.cycles)
        return Traced(with_views(replace(data, memories=joined.uses(layout), _stretches=stretches)), program)

    def _placed(self, gap: _Tally, name: str) -> _Tally:
        return replace(gap, name=name, start=self._cycles, end=self._cycles)


class _Joined:
    """The streams and the memories of all the models that ran, as parts of one program."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.memories: list[Memory] = []
        self.nodes: dict[Stream, NpuNode] = {}
        self._places: dict[int, Placed] = {}  # by the index of each memory that a stream used
        firsts: dict[Model, int] = {}
        for run in runs:
            model, node = run.stream
            if model not in firsts:
                firsts[model] = len(self.memories)
                self.memories += model.program.memories
            if run.stream not in self.nodes:
                regions = {n: Region(firsts[model] + memory, offset) for n, (memory, offset) in node.regions.items()}
                self.nodes[run.stream] = replace(node, regions=regions, inputs=(), outputs=())
                self._place(run, regions)

    def _place(self, run: Run, regions: dict[int, Region]) -> None:
        for number, base in run.timing.launch.bases.items():
            memory = self.memories[regions[number].memory]
            name = run.timing.memories[base].name if run.timing.memories else ""
            self._places.setdefault(regions[number].memory, Placed(memory.role, name, base.port, memory.size or 0))

    def uses(self, layout: str) -> tuple[MemoryUse, ...]:
        ports = LAYOUTS[layout]
        return tuple(
            MemoryUse(memory.role, self._places[n].port if n in self._places else ports[memory.role], memory.size or 0)
            for n, memory in enumerate(self.memories)
        )

    def placement(self) -> tuple[Placed, ...]:
        """It is empty without a board."""
        return tuple(place for place in self._places.values() if place.memory)
