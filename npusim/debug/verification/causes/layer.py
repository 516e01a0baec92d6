"""The two sides of a difference: the source's operators, and the stream's commands that stand for them."""

from collections.abc import Iterator

import numpy as np

from npusim.debug.verification.causes.ancestry import ancestry_of
from npusim.debug.verification.causes.evidence import Evidence
from npusim.debug.verification.causes.journal import Computation
from npusim.debug.verification.causes.operators import Operator
from npusim.debug.verification.causes.replay import Site
from npusim.ops.types import FeatureMap


class Layer:
    """It has the operations that can reach an element that differs, in the order in which they run."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.operators = [Operator(node) for node in evidence.part.nodes if node.model]
        ancestry = ancestry_of(evidence, evidence.differing)
        self.computations = [command for command in reversed(ancestry.path) if isinstance(command, Computation)]
        self.finals = [command for command in self.computations if command in ancestry.finals]

    def operators_of(self, *kinds: str) -> list[Operator]:
        return [operator for operator in self.operators if operator.kind in kinds]

    def commands_of(self, operator: Operator) -> list[Computation]:
        """Those that carry its name. In a stream without names, they are known for the last operator alone."""
        index = self.evidence.source.nodes.index(operator.node)
        labels = {command: command.stream.labels.get(command.work.offset) for command in self.computations}
        named = [command for command, label in labels.items() if label and label.source_index == index]
        return named or (self.finals if operator is self.operators[-1] else [])

    def commands_making(self, tensor: int) -> Iterator[Computation]:
        """Those of the whole run that carry the name of a source tensor's operator."""
        for command in self.evidence.run.journal:
            if isinstance(command, Computation) and (label := command.stream.labels.get(command.work.offset)):
                index = label.source_index
                if index is not None and tensor in self.evidence.source.nodes[index].outputs:
                    yield command

    def constant(self, command: Computation, operand: FeatureMap) -> int | None:
        """The value of an operand that is a single constant."""
        if operand.storage == "scalar":
            return operand.scalar
        if not operand.in_memory or operand.shape.elements != 1:
            return None
        memory, offset = command.stream.regions[operand.region]
        held = self.evidence.program.memories[memory]
        if held.role != "constants" or not held.data:
            return None
        return int(np.frombuffer(held.data, operand.dtype, 1, offset + operand.tiles[0].base)[0])

    def scale_records(self, command: Computation) -> list[bytes]:
        return self.evidence.run.scale_records[Site(command.stream, command.work.offset)]
