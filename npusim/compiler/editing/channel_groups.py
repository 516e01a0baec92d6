"""Which layers must change their number of channels together, and which cannot change it at all."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from npudriver.formats.tflite import TfliteModel
from npusim.compiler.editing.draft import Draft

CHOOSE_THEIR_CHANNELS = {"CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}


class ChannelGroup(NamedTuple):
    """Operators are known by their numbers."""

    channels: int
    makers: tuple[int, ...]  # the layers whose weights give that many
    users: frozenset[int]  # every operator that reads or writes them


def channel_groups(source: TfliteModel) -> Iterator[ChannelGroup]:
    """Results that meet, as in a residual sum, are in one group if they have as many channels.

    Channels that reach an output stand for something, such as classes, so they are in no group.
    """
    draft = Draft(source)
    families = _families(draft)
    makers: dict[tuple[int, int], list[int]] = defaultdict(list)
    users: dict[int, set[int]] = defaultdict(set)
    for operator in draft.operators:
        if operator.kind in CHOOSE_THEIR_CHANNELS and (shape := draft.shape_of(operator.outputs[0])):
            makers[families[operator.outputs[0]], shape[-1]].append(operator.number)
        for tensor in draft.computed((*operator.inputs, *operator.outputs)):
            users[families[tensor]].add(operator.number)
    fixed = {families[tensor] for tensor in draft.outputs}
    for (family, channels), numbers in makers.items():
        if family not in fixed:
            yield ChannelGroup(channels, tuple(numbers), frozenset(users[family]))


def _families(draft: Draft) -> list[int]:
    """For each tensor, a number that it shares with those to which its channels pass unchanged."""
    leaders = list(range(len(draft.tensors)))

    def leader_of(tensor: int) -> int:
        while leaders[tensor] != tensor:
            tensor = leaders[tensor]
        return tensor

    for operator in draft.operators:
        if operator.kind not in CHOOSE_THEIR_CHANNELS:
            operands = draft.computed((*operator.inputs, *operator.outputs))
            for tensor in operands[1:]:
                leaders[leader_of(tensor)] = leader_of(operands[0])
    return [leader_of(tensor) for tensor in range(len(leaders))]
