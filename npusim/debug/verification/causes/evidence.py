"""One tensor that differs, with all that a proof of its cause may look at or try."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from npudriver.errors import Error
from npudriver.program import CpuNode, NpuNode
from npusim.debug.verification.causes.journal import Computation, HostWrite
from npusim.debug.verification.causes.replay import Changes, Replay, Run, Site
from npusim.debug.verification.causes.source_part import SourcePart, StandIn
from npusim.ops.joining import Pieces
from npusim.results.layer_outputs import Layers


class Maker(NamedTuple):
    """The operations that compute one tensor of the source model."""

    stream: NpuNode
    pieces: Pieces


class Inquiry:
    """What all the differences of one program on one input share.

    An anchor is a tensor of the source model that is known as it is made: an input, a result of the CPU, or a result
    of operations that carry its name. Proofs run from anchors to the tensor that differs.
    """

    def __init__(self, layers: Layers, inputs: Sequence[np.ndarray], choices: Sequence[str]) -> None:
        assert layers.source
        self.program, self.source, self.choices = layers.program, layers.source, choices
        given = dict(zip(self.program.graphs[0].inputs, self.source.graph.inputs, strict=True))
        self._replay, self.inputs = Replay(self.program, given | self.source.kept), inputs
        self.makers = {
            target.source_tensor: Maker(stream, target.pieces)
            for stream, targets in layers.targets.items()
            for target in targets
            if target.source_tensor is not None
        }
        # The source's tensors that the host can read, with their index in the compiled program.
        self.in_memory = {theirs: ours for ours, theirs in self.source.kept.items() if ours not in layers.in_bricks}
        self.run = self.replayed(Changes())

    def replayed(self, changes: Changes) -> Run:
        return self._replay.run(self.inputs, changes)

    def anchors(self) -> set[int]:
        """A concatenation is left out, as its operations may be those of its inputs."""
        joined = {tensor for tensor in self.makers if self.source.makers[tensor].operator == "CONCATENATION"}
        return self.run.host_writes.keys() | self.makers.keys() - joined

    def as_made(self, run: Run, tensor: int) -> np.ndarray:
        if tensor in run.host_writes:
            return self.source.typed(tensor, run.host_writes[tensor])
        stream, pieces = self.makers[tensor]
        results = {op.offset: run.results[Site(stream, op.offset)] for op in pieces.operations}
        return self.source.typed(tensor, pieces.join(results))


class Evidence:
    def __init__(self, inquiry: Inquiry, tensor: int) -> None:
        self.inquiry, self.tensor = inquiry, tensor
        self.program, self.source, self.run = inquiry.program, inquiry.source, inquiry.run
        self.anchors = inquiry.anchors() - {tensor}
        self.part = SourcePart(self.source, tensor, self.anchors, inquiry.choices)
        ours = inquiry.in_memory.get(tensor)
        self.in_memory = ours if ours in self.run.sightings else None
        if self.in_memory is None and tensor not in inquiry.makers.keys() | self.run.host_writes.keys():
            raise Error(f"nothing uses {self.name(tensor)}, so the run does not show it")
        self.known = self._known(self.run)
        self.ours, self.theirs = self.simulated(self.run), self.part.evaluate(self.known)
        self.differing = np.flatnonzero(self.ours.ravel() != self.theirs.ravel())

    def simulated(self, run: Run) -> np.ndarray:
        """The tensor as its next user finds it, where the host can see that."""
        if self.in_memory is None:
            return self.inquiry.as_made(run, self.tensor)
        return self.source.typed(self.tensor, run.sightings[self.in_memory].values)

    def agrees(self, changes: Changes, stand_ins: Mapping[CpuNode, StandIn]) -> bool:
        """Whether the difference vanishes with these changes to the stream and to the reference."""
        run = self.inquiry.replayed(changes) if changes.repairs else self.run
        return self.simulated(run).tobytes() == self.part.evaluate(self._known(run), stand_ins).tobytes()

    def bytes_of(self, elements: np.ndarray) -> dict[int, np.ndarray]:
        """Where `simulated` takes these elements from: addresses, by the number of events that have passed by then."""
        if self.in_memory is not None:
            sighting, size = self.run.sightings[self.in_memory], self.ours.itemsize
            return {sighting.events: (sighting.place.start + elements[:, None] * size + np.arange(size)).ravel()}
        return {
            position + 1: event.written()[np.isin(numbers, elements)].ravel()
            for position, event in enumerate(self.run.journal)
            if (numbers := self.element_numbers(position, self.tensor)) is not None
        }

    def element_numbers(self, position: int, tensor: int) -> np.ndarray | None:
        """Which element of the tensor each result of one event is. None if the event makes none of them."""
        event = self.run.journal[position]
        if isinstance(event, HostWrite) and event.source_tensor == tensor:
            return np.arange(len(event.place) // event.element_bytes)
        maker = self.inquiry.makers.get(tensor)
        if isinstance(event, Computation) and maker and maker.stream is event.stream:
            return maker.pieces.element_numbers.get(event.work.offset)
        return None

    def name(self, tensor: int) -> str:
        return f"'{self.source.tensors[tensor].name or f'tensor {tensor}'}'"

    def element(self, tensor: int, number: int) -> str:
        at = np.unravel_index(number, self.source.tensors[tensor].shape)
        return f"element {list(map(int, at))} of {self.name(tensor)}"

    def _known(self, run: Run) -> dict[int, np.ndarray]:
        return {tensor: self.inquiry.as_made(run, tensor) for tensor in self.part.inputs}
