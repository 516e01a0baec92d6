"""Finds each delegate's TOSA by its content, and names the delegate's work after that model's operators."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from npudriver import files
from npudriver.errors import Error
from npudriver.program import NpuNode, Program
from npusim.compiler.attribution import with_every_label
from npusim.compiler.executorch.debug_dump import Dump, read_dump
from npusim.compiler.executorch.fingerprints import fingerprints
from npusim.compiler.executorch.layer_names import Origins
from npusim.compiler.executorch.likeness import Likeness, borrowed_labels, likeness
from npusim.compiler.executorch.recompiling import as_tosa_program, recompiled
from npusim.compiler.executorch.search import Files
from npusim.compiler.vela_command import find_vela
from npusim.ops.types import Operation

_MOST_STRANGERS = 8  # files that fit a delegate, beyond one for each delegate, that are compiled unasked


class _Match(NamedTuple):
    likeness: Likeness
    dump: Dump
    fresh: Program


@dataclass
class FromTosa:
    origins: dict[NpuNode, Origins] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def names_from_tosa(
    program: Program, wanted: Sequence[NpuNode], candidates: Files, command: files.PathLike | None
) -> FromTosa:
    """Of the `wanted` delegates. It is an error if none of those has its TOSA among files that the user gave."""
    matcher, found = _Matcher(program, candidates, command), FromTosa()
    used: list[str] = []
    for node in wanted:
        if matches := matcher.own_matches(node):
            found.origins[node] = matcher.origins(node, matches, found.notes)
            used.append(str(matches[0].dump.path.parent if len(wanted) > 1 else matches[0].dump.path))
    if used and not candidates.given:
        found.notes.insert(0, f"the layers' names are from the TOSA in {' and '.join(dict.fromkeys(used))}")
    if lacking := ", ".join(node.name for node in wanted if node not in found.origins):
        where = candidates.given or " or ".join(dict.fromkeys(str(path.parent) for path in candidates.paths))
        reason = next(iter(matcher.troubles), "its tensors, operations or weights are those of another export")
        if candidates.given and not used:
            raise Error(f"{where} is not the source of {lacking}: {reason}")
        found.notes.append(
            f"no TOSA in {where} is the source of {lacking}" + "".join(f"; {why}" for why in matcher.troubles[:1])
        )
    return found


class _Matcher:
    def __init__(self, program: Program, candidates: Files, command: files.PathLike | None) -> None:
        self._program, self._is_given, self._command = program, bool(candidates.given), command
        self.troubles: list[str] = []  # that kept a file from being tried
        dumps: dict[bytes, Dump] = {}  # the exporter writes the last delegate's TOSA twice
        for path in candidates.paths:
            try:
                dump = read_dump(path)
                dumps.setdefault(dump.model.data, dump)
            except Error as error:
                self.troubles.append(str(error))
        self._dumps = list(dumps.values())
        self._fingerprints = cache(fingerprints)
        self._matches = cache(self._find_matches)

    def own_matches(self, node: NpuNode) -> list[_Match]:
        """Its best matches, which are equally good. A file that suits another delegate better is that one's."""
        own = [match for match in self._matches(node) if match.likeness >= max(self._rivals(node, match.dump))]
        best = max((match.likeness for match in own), default=None)
        return sorted((match for match in own if match.likeness == best), key=lambda match: not match.dump.modules)

    def origins(self, node: NpuNode, matches: Sequence[_Match], notes: list[str]) -> Origins:
        match, program = matches[0], self._program
        fresh = next(match.fresh.npu_nodes)
        works = self._fingerprints(program, node)
        borrowed = borrowed_labels(works, self._fingerprints(match.fresh, fresh), fresh.labels)
        labelled = replace(node, labels={offset: label for offset, label in borrowed.items() if label})
        complete = next(with_every_label(as_tosa_program(program, labelled, match.dump.model)).npu_nodes)
        # Its place in the flow of data tells a transfer's layer, but is too little for an operation that is a stranger.
        strangers = {each.work.offset for each in works if isinstance(each.work, Operation)} - borrowed.keys()
        labels = {offset: label for offset, label in complete.labels.items() if offset not in strangers}
        if match.likeness.identical < 1:
            notes.append(
                f"{node.name} is not quite what {find_vela(self._command)} makes of {match.dump.path}, so its names "
                "are those of the nearest operations; it may be from another release of Vela, or another export"
            )
        modules = match.dump.modules
        if modules and not self._is_certain(node, matches):
            notes.append(f"{node.name} has no module paths from its TOSA, since other modules compile to the same")
            modules = {}
        return Origins(labels, modules, match.dump.model.data)

    def _is_certain(self, node: NpuNode, matches: Sequence[_Match]) -> bool:
        """Twin modules with no weights can give equal streams, and then nothing tells which file is whose."""
        described = [match.dump.modules for match in matches if match.dump.modules]
        twins = self._rivals(node, matches[0].dump).count(matches[0].likeness)
        return len(described) >= twins and all(modules == described[0] for modules in described)

    def _rivals(self, node: NpuNode, dump: Dump) -> list[Likeness]:
        """How well the file suits each delegate of the node's method. Other methods may use the same modules."""
        graph = next(graph for graph in self._program.graphs if node in graph.nodes)
        delegates = (other for other in graph.nodes if isinstance(other, NpuNode))
        return [match.likeness for other in delegates for match in self._matches(other) if match.dump is dump]

    def _find_matches(self, node: NpuNode) -> list[_Match]:
        fitting, matches = [dump for dump in self._dumps if self._fits(node, dump)], []
        if not self._is_given and len(fitting) > len(list(self._program.npu_nodes)) + _MOST_STRANGERS:
            self.troubles.append(f"{len(fitting)} files fit {node.name}, which is too many to try; give --source")
            return []
        for dump in fitting:
            try:
                fresh = recompiled(self._program, node, dump.model, self._command)
                theirs = self._fingerprints(fresh, next(fresh.npu_nodes))
            except Error as error:
                self.troubles.append(f"{dump.path}: {error}")
                continue
            matches.append(_Match(likeness(self._fingerprints(self._program, node), theirs), dump, fresh))
        return [match for match in matches if match.likeness.is_same_model]

    def _fits(self, node: NpuNode, dump: Dump) -> bool:
        with suppress(Error):
            return bool(as_tosa_program(self._program, node, dump.model))
        return False
