"""The models in the guest's memory. They give a stream its name and the sizes of its regions, never its values."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from npudriver import files
from npudriver.driver import Job
from npudriver.errors import Error
from npudriver.formats import raw
from npudriver.formats.found import Found
from npudriver.formats.image import models_in
from npudriver.npus import Npu
from npudriver.payload import Payload
from npudriver.program import NpuNode, Program
from npudriver.reading import read_compiled
from npudriver.runner import Runner
from npusim.compiler.loading import load, source_in
from npusim.compiler.pairing import named_afresh
from npusim.config import Config
from npusim.cpu.operators import Cpu
from npusim.deployment.deploying import Deployment, deploy
from npusim.firmware.image import Image, Piece
from npusim.firmware.symbols import Symbols
from npusim.ops.footprint import region_ends
from npusim.ops.types import INTERNAL


@dataclass(frozen=True, eq=False)
class Sighting:
    """A model that was put into the guest, whether or not the firmware runs it."""

    name: str
    found: Found
    address: int | None  # None if the firmware has read it from a file
    file: str = ""  # if it is all of one, beside which its layers' names may lie

    @cached_property
    def npu(self) -> Npu | None:
        """None if it has no stream."""
        return self.found.npu

    def program(self) -> Program:
        return load(self.file) if self.file else read_compiled(self.found.data, self.name, None)


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    deployment: Deployment

    @property
    def is_bare(self) -> bool:
        """Whether only a stream was found, so that nothing says how large its regions are."""
        return not self.program.tensors

    @property
    def identity(self) -> str:
        """Empty for a bare stream, which may be any model's."""
        return "" if self.is_bare else self.name

    @property
    def program(self) -> Program:
        return self.deployment.program

    @cached_property
    def jobs(self) -> dict[NpuNode, Job]:
        """Each stream, with the addresses that `npusim run` would give it."""
        runner = Runner(self.program, self.deployment.memory_mode, Cpu(self.program.tensors))
        return {node: runner.job(node) for node in self.program.npu_nodes}


class Stream(NamedTuple):
    model: Model
    node: NpuNode

    def follows(self, earlier: "Stream | None") -> bool:
        """Whether it comes later in the same model, and so in the same inference."""
        if earlier is None or earlier.model is not self.model:
            return False
        nodes = list(self.model.program.npu_nodes)
        return nodes.index(self.node) > nodes.index(earlier.node)


def sightings_in(piece: Piece, symbols: Symbols) -> Iterator[Sighting]:
    with suppress(Error):  # too many signatures are no reason not to boot
        for found in models_in(piece.data):
            offset = found.offsets[0] if found.offsets else 0
            address = piece.address + offset
            symbol = symbols.holding(address)
            is_file = bool(piece.file) and not offset
            name = Path(piece.file).name if is_file else symbol.name if symbol else f"model at {address:#x}"
            if not found.damage:
                yield Sighting(name, found, address, piece.file if is_file and not found.offsets else "")


class Models:
    def __init__(self, image: Image, sources: Sequence[str]) -> None:
        self.sightings = [each for piece in image.pieces for each in sightings_in(piece, image.symbols)]
        self._sources = sources
        self._models: dict[Sighting, Model | None] = {}
        self._streams: dict[tuple, list[Stream]] = {}
        self.refusals = dict.fromkeys(sources, "the firmware ran no model")  # of each source that has named none
        for source in sources:
            if source_in(source) is None:
                raise Error(f"{source} is not a source model: give the .tflite or TOSA file that Vela was given")

    def add_file(self, path: Path) -> None:
        """One that the firmware reads."""
        with suppress(Error):
            found = sightings_in(Piece(0, files.read_bytes(path), os.fspath(path)), Symbols(()))
            known = {each.found.data for each in self.sightings}
            self.sightings += [replace(each, address=None) for each in found if each.found.data not in known]

    def streams(self, payload: Payload, address: int, npu: Npu) -> list[Stream]:
        """Those of one model that have these commands, since firmware may copy a model before it runs it.

        The model may be for another NPU. If there is none, the stream stands for itself.
        """
        key = (payload.stream, payload.config_word, address)
        if key not in self._streams:
            self._streams[key] = self._in_a_model(payload.stream, address, npu) or [self._bare(payload, address, npu)]
        return self._streams[key]

    def _in_a_model(self, commands: bytes, address: int, npu: Npu) -> list[Stream]:
        holders = [each for each in self.sightings if each.npu and commands in each.found.data]
        for sighting in sorted(holders, key=lambda each: (not _lies_in(address, each), each.npu != npu)):
            if sighting not in self._models:
                self._models[sighting] = self._read(sighting)
            if model := self._models[sighting]:
                nodes = (node for node in model.program.npu_nodes if node.payload.stream == commands)
                if streams := [Stream(model, node) for node in nodes if _has_its_regions(node, model.program)]:
                    return streams
        return []

    def _bare(self, payload: Payload, address: int, npu: Npu) -> Stream:
        name = f"stream at {address:#x}"
        model = self._model(name, raw.read_stream(payload.to_bytes(), name, None if payload.config_word else npu))
        return Stream(model, next(model.program.npu_nodes))

    def _read(self, sighting: Sighting) -> Model | None:
        try:
            return self._model(sighting.name, sighting.program())
        except Error:  # the firmware's own reader decides whether it runs
            return None

    def _model(self, name: str, program: Program) -> Model:
        model = Model(name, deploy(program, Config()))
        for source in self._sources:
            try:
                named = _with_source(model, source)
            except Error as error:
                if source in self.refusals:
                    self.refusals[source] = str(error)
                continue
            self.refusals.pop(source, None)
            return Model(name, named)
        return model


def _has_its_regions(node: NpuNode, program: Program) -> bool:
    return region_ends(program, node).keys() <= {*node.regions, INTERNAL}


def _lies_in(address: int, sighting: Sighting) -> bool:
    return sighting.address is not None and 0 <= address - sighting.address < len(sighting.found.data)


def _with_source(model: Model, source: str) -> Deployment:
    deployment = model.deployment
    if model.is_bare:  # it has no tensors to pair with the source's
        named = replace(deployment, program=named_afresh(deployment.program, source, deployment.memory_mode, None))
    else:
        named = deploy(deployment.program, Config(source=source))
    if not any(node.labels for node in named.program.npu_nodes):
        raise Error("Vela does not turn it into the operations that the firmware ran")
    return named
