"""A fault that the stream shows signs of, and the experiment that decides whether it is the cause of a difference."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, islice
from typing import Any, Protocol

from npudriver.errors import Error
from npudriver.program import CpuNode
from npusim.debug.verification.causes.faults import Cause, VelaFault
from npusim.debug.verification.causes.journal import Computation
from npusim.debug.verification.causes.replay import Changes, Site
from npusim.debug.verification.causes.source_part import StandIn
from npusim.ops.types import Work

_MOST_EXPERIMENTS = 16


@dataclass(frozen=True)
class Suspicion:
    """Either the stream is corrected, by `edits`, or the reference is given the stream's fault, by `stand_ins`."""

    fault: VelaFault
    text: str
    edits: Mapping[Computation, Mapping[str, Any]] = field(default_factory=dict)  # new fields of operations
    stand_ins: Mapping[CpuNode, StandIn] = field(default_factory=dict)
    constants: bytes = b""  # for the edited operations to find in the spare region


class Difference(Protocol):
    def agrees(self, changes: Changes, stand_ins: Mapping[CpuNode, StandIn]) -> bool:
        """Whether it vanishes with these changes to the stream and to the reference."""


def established(evidence: Difference, suspicions: Sequence[Suspicion]) -> Cause | None:
    """The fewest suspicions that together remove every difference."""
    groups = chain.from_iterable(combinations(suspicions, size) for size in range(1, len(suspicions) + 1))
    for group in islice(groups, _MOST_EXPERIMENTS):
        stand_ins = {node: stand_in for each in group for node, stand_in in each.stand_ins.items()}
        with suppress(Error):  # a wrong guess may make a command that the NPU refuses
            if evidence.agrees(_changes(group), stand_ins):
                return Cause(tuple(each.fault.value for each in group), ". Also, ".join(each.text for each in group))
    return None


def _changes(group: Iterable[Suspicion]) -> Changes:
    repairs: dict[Site, Work] = {}
    constants = b""
    for suspicion in group:
        constants = constants or suspicion.constants
        for command, fields in suspicion.edits.items():
            site = Site(command.stream, command.work.offset)
            repairs[site] = _edited(repairs.get(site, command.work), fields)
    return Changes(repairs, constants=constants)


def _edited(work: Work, fields: Mapping[str, Any]) -> Work:
    """A dictionary changes only some fields of a record, so that two suspicions can each correct theirs."""
    whole = {
        name: getattr(work, name)._replace(**new) if isinstance(new, dict) else new for name, new in fields.items()
    }
    return replace(work, **whole)
