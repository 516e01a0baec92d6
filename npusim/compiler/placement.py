"""Logs what Vela made of each source operator."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence

from npudriver.isa.stream import decode
from npudriver.program import CpuNode, Label, Program
from npusim.compiler.refusals import Refusals

_log = logging.getLogger(__name__)


def log_placement(program: Program, source: Sequence[Label], vela_log: str) -> None:
    if not _log.isEnabledFor(logging.INFO):
        return
    refusals = Refusals(vela_log)
    on_cpu = [node for node in program.graphs[0].nodes if isinstance(node, CpuNode)]
    named = {node.name for node in on_cpu}
    unnamed = {node.operator for node in on_cpu if node.name not in {label.name for label in source}}
    commands = _commands_by_operator(program)
    for index, label in enumerate(source):
        if index in commands:
            fate = "NPU, as " + ", ".join(f"{count} {name}" for name, count in commands[index].items())
        elif label.name in named or label.operator in unnamed:
            reason = refusals.reason_for(label.name, label.operator)
            fate = f"CPU; Vela says {reason!r}" if reason else "CPU; Vela gives no reason"
        else:
            fate = "no command of its own: merged into a neighbour, or removed"
        _log.info("operator %d, %r %r: %s", index, label.operator, label.name, fate)


def _commands_by_operator(program: Program) -> dict[int | None, Counter[str]]:
    commands: dict[int | None, Counter[str]] = defaultdict(Counter)
    for node in program.graphs[0].nodes:
        if not isinstance(node, CpuNode):
            for found in decode(node.payload.stream, program.npu):
                if found.offset in node.labels:
                    commands[node.labels[found.offset].source_index][found.command.name] += 1
    return commands
