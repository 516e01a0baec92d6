"""One command as a line of text, and back."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from npudriver.errors import Error, choose
from npudriver.isa.fields import Field
from npudriver.isa.stream import Instruction, command_set
from npudriver.npus import Npu

_RESERVED = "reserved"  # the operand's bits that belong to no field
_HEXADECIMAL = ("address", "mask", "target", "scale", _RESERVED)
# Registers whose sign depends on their use. They may be written as negative numbers.
_EITHER_SIGN = re.compile(r"ZERO_POINT|ACTIVATION_M|SCALAR|STRIDE[_01]|SKIP|BASE\d")
_NUMBER = re.compile(r"[-+]?(?:(0x[0-9a-f]{1,16}|0b[01]{1,64})|[0-9]{1,20})", re.IGNORECASE)
_ATOM = r""""(?:[^"\\]|\\.)*+"|'[^']*+'|(?:(?!//)[^\s,=;#"'\u2018\u2019\u201c\u201d])++"""
_WORD = re.compile(rf"[\s,]*+(?:(?P<end>[;#]|//|\Z)|(?:(?P<key>\w++)\s*+=\s*+)?+(?P<value>{_ATOM}))")


class Words(NamedTuple):
    """A line without its comment."""

    plain: list[str]
    keyed: dict[str, str]


def quoted(name: str) -> str:
    """A JSON string that holds nothing which would steer a terminal."""
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in json.dumps(name, ensure_ascii=False))


def split_line(line: str) -> Words:
    words, position = Words([], {}), 0
    while match := _WORD.match(line, position):
        if match["end"] is not None:
            return words
        position, value = match.end(), _unquoted(match["value"])
        if match["key"] is None:
            words.plain.append(value)
        elif match["key"].lower() in words.keyed:
            raise Error(f"{match['key']} is given twice")
        else:
            words.keyed[match["key"].lower()] = value
    raise Error(f"cannot read {line[position:].strip()[:40]!r}; write FIELD=VALUE, with a name in straight quotes")


def _unquoted(word: str) -> str:
    try:
        if word[0] == '"':
            text = json.loads(word, strict=False)
        elif word[0] == "'":
            text = word[1:-1]
        else:
            text = word
        text.encode()
    except ValueError:
        raise Error(f"{word[:40]!r} holds a bad escape; write a backslash as two") from None
    return text


def number(word: str) -> int:
    if match := _NUMBER.fullmatch(word):
        return int(word, 0 if match[1] else 10)
    raise Error(f"{word[:40]!r} is not a whole number, such as 12 or 0xc")


def all_fields(found: Instruction, signed: bool) -> dict[str, int | str]:
    """`signed` is for the registers whose sign depends on their use."""
    fields = dict(found.fields)
    for field in found.command.fields if signed else ():
        fields[field.name] = replace(field, signed=True).extract(found.operand)
    return fields | ({_RESERVED: found.reserved_bits} if found.reserved_bits else {})


def format_command(found: Instruction, places: Mapping[int, str], signed: bool) -> str:
    """`places` names the offsets that branches go to."""
    fields = all_fields(found, signed)
    if "target" in fields:
        fields["target"] = places.get(int(fields["target"]), fields["target"])
    shown = (f"{k}={v:#x}" if k in _HEXADECIMAL and isinstance(v, int) else f"{k}={v}" for k, v in fields.items())
    return f"{found.command.name:<24} {' '.join(shown)}".rstrip()


def parse_command(words: Words, npu: Npu) -> tuple[Instruction, str | None]:
    """The instruction, and the name of the place that it branches to, which is for the caller to fill in."""
    commands = command_set(npu).by_name
    mnemonic, *unkeyed = words.plain
    mnemonic = mnemonic.upper().removeprefix("NPU_")
    command = commands.get(mnemonic) or commands[choose(mnemonic[:40], commands, f"{npu.name} command")]
    fields, given = {field.name: field for field in command.fields}, dict(words.keyed)
    if unkeyed:
        if len(unkeyed) > 1 or len(fields) != 1 or fields.keys() & given.keys():
            wanted = " ".join(f"{name}=..." for name in fields) or "no field"
            raise Error(f"{command.name} takes {wanted}, not {' '.join(unkeyed)[:40]!r}")
        given[next(iter(fields))] = unkeyed[0]
    operand = number(given.pop(_RESERVED, "0"))
    if operand < 0 or operand & command.defined_bits or operand >> 8 * command.size - 16:
        raise Error(f"{operand:#x} holds other bits than the reserved ones of {command.name}")
    is_named = "target" in fields and given.get("target", "").isidentifier()
    place = given.pop("target") if is_named else None
    for name, word in given.items():
        field = fields.get(name) or fields[choose(name[:40], fields, f"{command.name} field")]
        operand |= field.insert(_value(word, field, command.name))
    return Instruction(command, operand), place


def _value(word: str, field: Field, mnemonic: str) -> int | str:
    if field.meanings and not _NUMBER.fullmatch(word):
        return word[:40]
    value = number(word)
    wraps = -(1 << field.width - 1) <= value < 0 and _EITHER_SIGN.search(mnemonic)
    return value + (1 << field.width) if wraps else value
