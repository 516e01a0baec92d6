"""Between the bytes of a command stream and its instructions."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from npudriver.errors import Fault, choose
from npudriver.isa import u55, u85
from npudriver.isa.commands import HAS_PAYLOAD, PARAMETER, Command, CommandSet
from npudriver.npus import Npu

_SHORT, _LONG = struct.Struct("<HH"), struct.Struct("<HHI")


class Instruction(NamedTuple):
    command: Command
    operand: int
    offset: int = 0

    @property
    def fields(self) -> dict[str, Any]:
        return self.command.unpack(self.operand)

    @property
    def reserved_bits(self) -> int:
        return self.operand & ~self.command.defined_bits


def command_set(npu: Npu) -> CommandSet:
    return u85.COMMANDS if npu.is_u85 else u55.COMMANDS


def decode(stream: bytes, npu: Npu, offset: int = 0) -> Iterator[Instruction]:
    """The instructions from `offset` to the end of the stream."""
    commands = command_set(npu)
    while offset < len(stream):
        if offset + 4 > len(stream):
            raise Fault("the stream is cut short inside a command; is it truncated?", offset=offset)
        code, operand = _SHORT.unpack_from(stream, offset)
        command = commands.by_code.get(code)
        if command is None:
            raise Fault(f"unknown opcode {code:#06x} for the {commands.name}", offset=offset)
        if code & HAS_PAYLOAD:
            if offset + 8 > len(stream):
                raise Fault(f"the stream is cut short inside {command.name}; is it truncated?", offset=offset)
            operand = operand << PARAMETER | _LONG.unpack_from(stream, offset)[2]
        yield Instruction(command, operand, offset)
        offset += command.size


def instruction(npu: Npu, mnemonic: str, **fields: int | str) -> Instruction:
    commands = command_set(npu).by_name
    command = commands.get(mnemonic) or commands[choose(mnemonic, commands, f"{npu.name} command")]
    return Instruction(command, command.pack(**fields))


def encode(instructions: Iterable[Instruction]) -> bytes:
    return b"".join(
        _LONG.pack(command.code, *divmod(operand, 1 << PARAMETER))
        if command.code & HAS_PAYLOAD
        else _SHORT.pack(command.code, operand)
        for command, operand, _ in instructions
    )
