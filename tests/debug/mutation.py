"""Seeds faults in good streams."""

from dataclasses import replace

from npudriver.isa.stream import decode, encode, instruction
from npudriver.payload import Payload
from npusim.ops.parser import listing
from npusim.ops.types import Dma, Operation


class Mutable:
    """A program with one stream. Each change returns a new program."""

    def __init__(self, program):
        self.program, self.npu = program, program.npu
        (self.node,) = program.npu_nodes
        self.commands = list(decode(self.node.payload.stream, self.npu))
        steps = listing(self.node.payload.stream, self.npu)
        self.operations = [step for step in steps if isinstance(step, Operation)]
        self.transfers = [step for step in steps if isinstance(step, Dma)]

    def named(self, mnemonic):
        return [each for each in self.commands if each.command.name == mnemonic]

    def with_commands(self, commands):
        payload = Payload(encode(commands), self.node.payload.config_word, self.node.payload.id_word)
        offsets = [0]
        for each in commands:
            offsets.append(offsets[-1] + each.command.size)
        moved = zip(offsets, commands, strict=False)
        labels = {new: self.node.labels[each.offset] for new, each in moved if each.offset in self.node.labels}
        return self.program.with_npu_nodes(lambda node: replace(node, payload=payload, labels=labels))

    def without(self, *offsets):
        """A command that orders nothing takes each one's place, so that offsets stay."""
        idle = instruction(self.npu, "OP_PMU_MASK")
        return self.with_commands([idle if each.offset in offsets else each for each in self.commands])

    def setting(self, work, **registers):
        """Sets the first field of registers for one operation or transfer, and restores them after it."""
        position = [each.offset for each in self.commands].index(work.offset)
        before, after, changes, restored = self.commands[:position], self.commands[position + 1 :], [], []
        for name, value in registers.items():
            reset = instruction(self.npu, f"SET_{name}")
            old = next((each for each in reversed(before) if each.command is reset.command), reset)
            changes.append(instruction(self.npu, f"SET_{name}", **old.fields | {old.command.fields[0].name: value}))
            restored.append(old)
        return self.with_commands([*before, *changes, self.commands[position], *restored, *after])
