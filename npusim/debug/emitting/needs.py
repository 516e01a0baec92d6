"""All that firmware must provide for TFLite Micro to run a model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from npudriver.errors import Error
from npudriver.formats.flatbuffer import DAMAGE
from npudriver.program import Program, Role
from npusim.boards.board import Board
from npusim.boards.placement import overflows, placed
from npusim.debug.emitting.arena import Arena, arenas_of
from npusim.debug.emitting.cmsis import Build
from npusim.debug.emitting.kernels import UNSIZED
from npusim.debug.emitting.model import Model, read_model
from npusim.debug.emitting.resolver import Resolver, resolver_of
from npusim.debug.emitting.trial import can_try, nodes_to_try, refusals_of
from npusim.deployment.placing import needs_of


@dataclass(frozen=True)
class Needs:
    model_bytes: int
    arenas: Mapping[Build, Arena]
    fast_bytes: int  # of the NPU's own cache in SRAM, apart from the arena
    resource_count: int
    resolver: Resolver
    obstacles: tuple[str, ...]  # why TFLite Micro cannot run the model, whatever the arena
    warnings: tuple[str, ...]  # what was not counted or not checked

    @property
    def arena(self) -> Arena:
        """One that does for any build."""
        return max(self.arenas.values(), key=lambda arena: arena.size)

    def overflows_on(self, board: Board) -> list[str]:
        sizes: dict[Role, int] = {"constants": self.model_bytes, "arena": self.arena.size, "fast": self.fast_bytes}
        return list(overflows(board, placed(board, sizes)))


def needs_for(program: Program, file: bytes) -> Needs:
    """`program` is what the .tflite file was read into."""
    try:
        model = read_model(file)
        arenas, resolver = arenas_of(model), resolver_of(model)
    except (*DAMAGE, ZeroDivisionError):
        raise Error(
            "an operator has operands or options that TFLite Micro cannot take; is the model damaged?"
        ) from None
    return Needs(
        model_bytes=len(file),
        arenas=arenas,
        fast_bytes=needs_of(program)["fast"],
        resource_count=model.resource_count,
        resolver=resolver,
        obstacles=tuple(_obstacles(program, model, resolver)),
        warnings=tuple(_warnings(program, model, resolver)),
    )


def _obstacles(program: Program, model: Model, resolver: Resolver) -> Iterator[str]:
    if model.has_constants_outside:
        yield "the constants lie after the FlatBuffer, where TFLite Micro does not look; export without buffer offsets"
    for operator in resolver.missing:
        yield f"TFLite Micro has no kernel for {operator}"
    yield from refusals_of(program)


def _warnings(program: Program, model: Model, resolver: Resolver) -> Iterator[str]:
    if unsized := [*resolver.missing, *sorted({node.name for node in model.nodes} & UNSIZED)]:
        yield f"the arena does not count what these kernels take for themselves, so add that: {', '.join(unsized)}"
    if nodes_to_try(program) and not can_try():
        yield "the tflite_micro package is not installed, so its kernels were not tried on the CPU's operators"
