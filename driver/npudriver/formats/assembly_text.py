"""From the text that `disasm` prints, or that a person writes, to payloads and their names."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from npudriver import limits
from npudriver.errors import Error, choose
from npudriver.isa.commands import KERNEL_COMMANDS
from npudriver.isa.stream import Instruction, encode
from npudriver.isa.text import Words, number, parse_command, split_line
from npudriver.npus import Npu, npu_named
from npudriver.payload import Payload, reframed, target_npu
from npudriver.program import Label

VERSION = 1
WORK = (*KERNEL_COMMANDS, "OP_DMA_START")
OPERANDS = ("ifm", "ifm2", "ofm")
_OFFSET = re.compile(r"(0x[0-9a-f]+|[0-9][0-9a-f]*):?", re.IGNORECASE)
_KEYS = {
    ".version": (),
    ".npu": (),
    ".word": (),
    ".stream": ("name", "number"),
    ".payload": ("header", "trailer"),
    ".op": ("name", "operator", "source_index", "part"),
    **{f".{operand}": ("name",) for operand in OPERANDS},
}


@dataclass(frozen=True)
class Assembled:
    name: str
    number: int | None  # of the stream in the file that it came from
    payload: Payload
    labels: dict[int, Label]


@dataclass
class _Draft:
    line: int
    name: str = "stream"
    number: int | None = None
    framing: tuple[int, bytes, bytes] | None = None  # line, header, trailer
    code: bytearray = field(default_factory=bytearray)
    labels: dict[int, Label] = field(default_factory=dict)
    places: dict[str, int] = field(default_factory=dict)
    branches: list[tuple[int, int, Instruction, str]] = field(default_factory=list)  # line, offset, command, place
    names: dict[str, Any] = field(default_factory=dict)  # for the next operation
    names_line: int = 0


@contextmanager
def _on_line(line: int) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"line {line}: {error}") from None


def assemble(text: str, npu: Npu | None = None) -> tuple[Npu, list[Assembled]]:
    assembler = _Assembler(npu)
    for line, content in enumerate(re.split(r"\r*\n|\r", text.removeprefix("\ufeff")), 1):
        with _on_line(line):
            assembler.read(line, split_line(content))
    if assembler.npu is None or not assembler.drafts:
        raise Error("the text holds no command")
    return assembler.npu, [_finished(draft, assembler.npu) for draft in assembler.drafts]


class _Assembler:
    def __init__(self, npu: Npu | None) -> None:
        self.npu = npu
        self.drafts: list[_Draft] = []
        self._line = 0

    @property
    def _draft(self) -> _Draft:
        if not self.drafts:
            self.drafts.append(_Draft(self._line))
        return self.drafts[-1]

    def read(self, line: int, words: Words) -> None:
        self._line, plain = line, words.plain
        if plain and plain[0].endswith(":") and plain[0][:-1].isidentifier():
            place = plain.pop(0)[:-1]
            if place in self._draft.places:
                raise Error(f"the place '{place}' is named twice")
            self._draft.places[place] = len(self._draft.code)
        if len(plain) > 1 and _OFFSET.fullmatch(plain[0]):
            del plain[0]
        if plain and plain[0].startswith("."):
            self._directive(choose(plain[0][:40], _KEYS, "directive"), plain[1:], words.keyed)
        elif plain:
            self._command(words)
        elif words.keyed:
            raise Error("the line has fields and no command")

    def _command(self, words: Words) -> None:
        if self.npu is None:
            raise Error("nothing has named the NPU; start with a line such as '.npu ethos-u55-128'")
        draft, (found, place) = self._draft, parse_command(words, self.npu)
        if place:
            draft.branches.append((self._line, len(draft.code), found, place))
        if found.command.name in WORK:
            if label := Label.of_names(**draft.names):
                draft.labels[len(draft.code)] = label
            draft.names = {}
        draft.code += encode([found])
        limits.require_within(len(draft.code), limits.STREAM_BYTES, "the size of the command stream in bytes")

    def _directive(self, name: str, plain: list[str], keyed: dict[str, str]) -> None:
        keys = _KEYS[name]
        if keyed.keys() - keys or (bool(plain) if keys else len(plain) != 1):
            raise Error(f"{name} takes {' '.join(f'{key}=...' for key in keys) or 'one value'}, and nothing else")
        if name == ".version":
            if number(plain[0]) != VERSION:
                raise Error(f"the text has version {plain[0]} and this npusim reads version {VERSION}; upgrade")
        elif name == ".npu":
            named = npu_named(plain[0][:40])
            if self.npu not in (None, named):
                raise Error(f"the text is for {named.name}, not {self.npu.name}")
            self.npu = named
        elif name == ".word":
            if not 0 <= (word := number(plain[0])) < 1 << 32:
                raise Error(f"{plain[0]} does not fit in a 32-bit word")
            self._draft.code += struct.pack("<I", word)
        elif name == ".stream":
            position = number(keyed["number"]) if "number" in keyed else None
            self.drafts.append(_Draft(self._line, keyed.get("name", "stream"), position))
        elif name == ".payload":
            self._draft.framing = (self._line, _bytes(keyed, "header"), _bytes(keyed, "trailer"))
        else:
            self._name(keyed if name == ".op" else {name[1:]: keyed.get("name", "")})

    def _name(self, names: dict[str, Any]) -> None:
        draft = self._draft
        if repeated := draft.names.keys() & names.keys():
            raise Error(f"the next operation already has its {min(repeated)}, near line {draft.names_line}")
        if "source_index" in names:
            names["source_index"] = number(names["source_index"])
        draft.names_line = draft.names_line if draft.names else self._line
        draft.names |= names


def _bytes(keyed: dict[str, str], key: str) -> bytes:
    try:
        return bytes.fromhex(keyed.get(key, ""))
    except ValueError:
        raise Error(f"the {key} is not pairs of hexadecimal digits") from None


def _finished(draft: _Draft, npu: Npu) -> Assembled:
    if draft.names:
        raise Error(f"line {draft.names_line}: no operation follows this name")
    for line, offset, branch, place in draft.branches:
        if place not in draft.places:
            raise Error(f"line {line}: no line of this stream starts with '{place}:'")
        operand = branch.operand | branch.command.pack(target=draft.places[place])
        draft.code[offset : offset + branch.command.size] = encode([branch._replace(operand=operand)])
    stream = bytes(draft.code)
    with _on_line(draft.line):
        payload = Payload(stream)
    if draft.framing:
        line, header, trailer = draft.framing
        with _on_line(line):
            if header or trailer:
                payload = reframed(header, stream, trailer)
            else:
                payload = replace(payload, config_word=npu.config_word, id_word=npu.family.id_word)
            if (built_for := target_npu([payload], None if payload.config_word else npu)) != npu:
                raise Error(f"the header is for {built_for.name}, not {npu.name}; write .payload alone for a new one")
    return Assembled(draft.name, draft.number, payload, draft.labels)
