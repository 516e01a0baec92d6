"""Feeds a run to its callbacks and to the debug log. A run that has neither has no watcher."""

import logging
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from npudriver.program import CpuNode, Label, NpuNode, Program
from npusim.hw.timeline import Timeline
from npusim.ops.types import Control, Work
from npusim.results.operation_outputs import Executed, executed, labels_of, log_line

if TYPE_CHECKING:
    from npusim.results.layer_outputs import Capture, LayerOutput, Layers

OnOperation = Callable[[Executed], object]
OnLayer = Callable[["LayerOutput"], object]

_log = logging.getLogger(__name__)


class Outline:
    """The labels and layers of a program. Each is worked out once, when a watcher first needs it."""

    def __init__(self, program: Program) -> None:
        self._program = program

    @cached_property
    def labels(self) -> dict[NpuNode, dict[int, Label]]:
        return labels_of(self._program)

    @cached_property
    def layers(self) -> "Layers":
        from npusim.results.layer_outputs import Layers

        return Layers(self._program)


def watcher_for(
    outline: Outline, value: Callable[[int], np.ndarray], on_operation: OnOperation | None, on_layer: OnLayer | None
) -> "Watcher | None":
    """`value` gives what a tensor of the program holds at the moment."""
    if on_layer is not None:
        from npusim.results.layer_outputs import Capture

        return Watcher(outline.labels, on_operation, Capture(outline.layers, value, on_layer))
    if on_operation is not None or _log.isEnabledFor(logging.DEBUG):
        return Watcher(outline.labels, on_operation, None)
    return None


class Watcher:
    """Follows one run."""

    def __init__(
        self, labels: dict[NpuNode, dict[int, Label]], on_operation: OnOperation | None, capture: "Capture | None"
    ) -> None:
        self._labels, self._on_operation, self._capture = labels, on_operation, capture
        self._logs = _log.isEnabledFor(logging.DEBUG)
        self._cycle = 0

    def begin(self, node: NpuNode | CpuNode, is_timed: bool) -> Callable[[Work, np.ndarray | None], None] | None:
        """Returns what the device is to call for each operation of the node."""
        if self._capture:
            self._capture.begin(node)
        if isinstance(node, NpuNode):
            return partial(self._computed, node, is_timed)
        _log.debug("%s cpu %r: %r", f"cycle {self._cycle}" if is_timed else "untimed", node.name, node.operator)
        return None

    def timed(self, stream: NpuNode, timeline: Timeline) -> None:
        for position, work in enumerate(timeline.steps if self._logs else ()):
            if not isinstance(work, Control):
                start, end = (self._cycle + cycle for cycle in timeline.intervals[position])
                _log.debug("cycles %d-%d %s", start, end, log_line(self._name(stream, work), work))
        self._cycle += timeline.cycles

    def end(self) -> None:
        if self._capture:
            self._capture.end()

    def _name(self, stream: NpuNode, work: Work) -> str:
        label = self._labels[stream].get(work.offset)  # a branch may lead where a plain reading does not
        return label.full_name if label else f"{work.title}_{work.offset:#x}"

    def _computed(self, stream: NpuNode, is_timed: bool, work: Work, output: np.ndarray | None) -> None:
        if self._capture:
            self._capture.add(work, output)
        if self._on_operation is not None:
            self._on_operation(executed(self._name(stream, work), stream, work, output))
        if self._logs and not is_timed:
            _log.debug("untimed %s", log_line(self._name(stream, work), work))
