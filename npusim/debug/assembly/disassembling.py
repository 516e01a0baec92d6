"""A program's streams as text that `asm` reads back."""

import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from npudriver import files, payload
from npudriver.errors import DamagedStreamError, Error
from npudriver.formats import bare_stream, raw
from npudriver.formats.assembly_text import OPERANDS, VERSION, WORK
from npudriver.isa.stream import Instruction, decode
from npudriver.isa.text import all_fields, format_command, quoted
from npudriver.npus import npu_named
from npudriver.program import Label, NpuNode, Program
from npusim.config import Config
from npusim.debug.assembly.assembling import compilation_comment
from npusim.debug.assembly.headers import Facts, Headers, facts_text
from npusim.debug.assembly.signs import signed_commands
from npusim.deployment.building import build_program
from npusim.keywords import takes_options
from npusim.ops.naming import label_steps
from npusim.ops.parser import require_short, walk
from npusim.ops.types import Control, Operation

Item = TypeVar("Item")


def _until_damage(items: Iterator[Item]) -> tuple[list[Item], str]:
    found: list[Item] = []
    try:
        for item in items:
            found.append(item)
    except Error as error:
        return found, str(error)
    return found, ""


class _Stream:
    def __init__(self, program: Program, node: NpuNode, number: int, first_operation: int) -> None:
        require_short(node.payload.stream, program.npu)
        self.node, self.number = node, number
        self.commands, undecoded = _until_damage(decode(node.payload.stream, program.npu))
        steps, unexplained = _until_damage(walk(node.payload.stream, program.npu))
        self.problems = [f"disassembly stops {undecoded}"] if undecoded else []
        if unexplained not in ("", undecoded):
            self.problems.insert(0, f"operations are not described past the fault {unexplained}")
        self._signed = signed_commands(self.commands)
        self.end = sum(found.command.size for found in self.commands)
        self.operations = sum(isinstance(each, Operation) for each in steps)
        self.labels = label_steps(steps, node.labels, first_operation)
        work = [each for each in steps if not isinstance(each, Control)]
        headers = Headers(program, node, work)
        self.facts = {each.offset: headers.of(each, self.labels[each.offset]) for each in work}

    def groups(self) -> Iterator[tuple[Label | None, Facts, list[Instruction]]]:
        """Each operation with the commands that lead up to it, and then whatever follows the last."""
        group = []
        for found in self.commands:
            group.append(found)
            if found.command.name in WORK:
                yield self.labels.get(found.offset), self.facts.get(found.offset, {}), group
                group = []
        if group:
            yield None, {}, group

    def lines(self) -> Iterator[str]:
        yield f"\n.stream number={self.number} name={quoted(self.node.name)}"
        yield from _framing(self.node.payload)
        targets = {found.fields["target"] for found in self.commands if found.command.name == "OP_BRANCH"}
        places = {found.offset: f"at_{found.offset:x}" for found in self.commands if found.offset in targets}
        for label, facts, commands in self.groups():
            yield ""
            yield from _header(label, facts) if label else ()
            for found in commands:
                if found.offset in places:
                    yield f"{places[found.offset]}:"
                yield f"  {found.offset:#08x}  {format_command(found, places, found.offset in self._signed)}"
        yield from (f"; {problem}" for problem in self.problems)
        for index, (word,) in enumerate(struct.iter_unpack("<I", self.node.payload.stream[self.end :])):
            yield f"  {self.end + 4 * index:#08x}  .word {word:#010x}"

    def to_dict(self) -> dict[str, Any]:
        groups = [
            {
                "name": label and label.full_name,
                **facts,
                "commands": [self._entry(found) for found in group],
            }
            for label, facts, group in self.groups()
        ]
        return {"number": self.number, "name": self.node.name, "operations": groups}

    def _entry(self, found: Instruction) -> dict[str, Any]:
        fields = all_fields(found, found.offset in self._signed)
        return {"offset": found.offset, "mnemonic": found.command.name, "fields": fields}


def _framing(wrapped: payload.Payload) -> Iterator[str]:
    if wrapped.original is not None:
        header = payload.header_of(wrapped.original)
        trailer = wrapped.original[len(header) + len(wrapped.stream) :]
        parts = f"header={header.hex()}" + (f" trailer={trailer.hex()}" if trailer else "")
        yield f".payload {parts}  ; {header[:4].decode()}"
    elif wrapped.config_word is not None:
        yield ".payload"


def _header(label: Label, facts: Facts) -> Iterator[str]:
    """What `asm` reads comes first. What merely follows from the commands is a comment."""
    names = {"name": label.name} | {key: getattr(label, key) for key in ("part", "operator") if getattr(label, key)}
    source = "" if label.source_index is None else f" source_index={label.source_index}"
    own = facts_text({key: value for key, value in facts.items() if key not in OPERANDS})
    yield f".op {' '.join(f'{key}={quoted(name)}' for key, name in names.items())}{source}  ; {own}".rstrip("; ")
    for role in OPERANDS:
        if role in facts or role in label.feature_maps:
            operand = dict(facts.get(role) or {"name": label.feature_maps[role]})
            yield f".{role:<4} name={quoted(operand.pop('name'))}  ; {facts_text(operand)}".rstrip("; ")


@dataclass(frozen=True)
class Disassembly:
    """What `disasm` returns. `str()` of it gives the text, which `asm` reads back."""

    npu: str
    problems: tuple[str, ...]
    """A sentence for each damaged stream, which says where it stops."""
    _streams: Sequence[_Stream]
    _comment: str = ""

    def __str__(self) -> str:
        lines = (line for stream in self._streams for line in stream.lines())
        heading = filter(None, (f".version {VERSION}", f".npu {self.npu}", self._comment))
        return "\n".join((*heading, *lines, ""))

    def to_dict(self) -> dict[str, Any]:
        """Returns the streams as `npusim disasm --json` prints them."""
        streams = [stream.to_dict() for stream in self._streams]
        return {"version": VERSION, "npu": self.npu, "streams": streams, "problems": list(self.problems)}


@takes_options()
def disasm(path: files.PathLike | Program, config: Config) -> Disassembly:
    """Turns a model's command streams into text, and returns a `Disassembly`.

    The arguments are `Simulator`'s. `delegate` picks one stream, counted from 0.
    """
    delegate = config.delegate
    cut = _cut_short(Path(path), config.npu) if isinstance(path, str | os.PathLike) else None
    try:
        program = build_program(cut or path, replace(config, delegate=None))
    except DamagedStreamError as damaged:
        program = damaged.program
    nodes = list(program.npu_nodes)
    if not nodes:
        raise Error("nothing in it runs on the NPU, so it has no command stream")
    if delegate is not None and delegate not in range(len(nodes)):
        raise Error(f"there is no stream {delegate}; the file has {len(nodes)}, counted from 0")
    streams, operations = [], 0
    for number, node in enumerate(nodes):
        stream = _Stream(program, node, number, operations)
        operations += stream.operations
        if cut:
            stream.problems.append(f"the file is cut short, at stream offset {len(node.payload.stream):#x}")
        if delegate in (None, number):
            streams.append(stream)
    problems = (f"stream {stream.number}: {problem}" for stream in streams for problem in stream.problems)
    return Disassembly(program.npu.name, tuple(problems), streams, compilation_comment(program))


def _cut_short(path: Path, npu: str | None) -> Program | None:
    """The whole words of a payload or a bare stream that has lost its end, which the loader would refuse."""
    with suppress(Error, OSError):
        data = files.read_bytes(path) if path.is_file() else b""
        header = payload.header_of(data) if data[:4] in payload.MAGICS else b""
        stream = data[len(header) : len(data) - len(data) % 4]
        if header:
            is_cut = len(header + stream) < payload.declared_size(header)
            whole = payload.reframed(header, stream).to_bytes()
        else:
            is_cut, whole = len(data) % 4 != 0 and bare_stream.examine(data).damage is not None, stream
        return raw.read_stream(whole, path.stem, npu_named(npu) if npu else None) if is_cut else None
    return None
