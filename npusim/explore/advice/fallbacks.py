"""The operators on the CPU: what they cost, why they are there, and the remedy."""

import math
from collections import defaultdict
from typing import NamedTuple

from npudriver.program import CpuNode, Program
from npusim.compiler.refusals import Refusals
from npusim.explore.advice.remedies import remedy_for
from npusim.explore.advice.subject import Subject
from npusim.views.layer_times import LayerTime, costliest_first, layer_times


class Fallback(NamedTuple):
    """Operators of one type that have the same remedy."""

    operator: str
    layers: tuple[LayerTime, ...]  # the costliest first
    reason: str  # why the first of them is not on the NPU
    remedy: str

    @property
    def seconds(self) -> float | None:
        """None if any of them is untimed."""
        times = [each.seconds for each in self.layers if each.seconds is not None]
        return math.fsum(times) if len(times) == len(self.layers) else None

    @property
    def share(self) -> float:
        """Of the latency, which has only those that are timed."""
        return math.fsum(each.share or 0 for each in self.layers)


def fallbacks_of(subject: Subject) -> list[Fallback]:
    """The untimed come first, since they could take any time, and then the costliest."""
    program = subject.program
    if subject.config.cpu_only:
        return []
    nodes = {(node.name, node.operator): node for g in program.graphs for node in g.nodes if isinstance(node, CpuNode)}
    refusals = Refusals(program.compiler.log if program.compiler else "")
    groups: dict[tuple[str, str], list[LayerTime]] = defaultdict(list)
    reasons: dict[tuple[str, str], str] = {}
    for each in costliest_first(layer_times(subject.result)):
        if not each.layer.timed:
            node = nodes[each.layer.name, each.layer.operator]
            velas = refusals.reason_for(node.name, node.operator)
            key = node.operator, remedy_for(node, program, velas)
            groups[key].append(each)
            reasons.setdefault(key, f"Vela says: {velas}" if velas else _without_velas_word(node, program))
    found = [Fallback(key[0], tuple(layers), reasons[key], key[1]) for key, layers in groups.items()]
    return sorted(found, key=lambda fallback: (fallback.seconds is not None, -fallback.share))


def _without_velas_word(node: CpuNode, program: Program) -> str:
    if node.foreign and "quantize_per_" in node.operator:
        return "It converts between floats and a delegate's integers, and the NPU has no floats."
    if node.foreign:
        return "ExecuTorch's partitioner left it out of the delegate, and the program does not say why."
    if node.is_custom:
        return "It is a custom operator, which Vela never takes."
    if program.compiler:
        return "Vela gives no reason."
    return "A compiled file does not hold Vela's reason."
