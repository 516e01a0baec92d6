"""Channel counts to round up for free, or down for a gain."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from npudriver.program import Program
from npusim.compiler.editing.channel_groups import ChannelGroup, channel_groups
from npusim.compiler.editing.reshaping import CannotFollowError
from npusim.compiler.editing.shapes import with_channels
from npusim.explore.advice.subject import Subject
from npusim.explore.advice.trials import LEAST_SAVING, NotTried, Trial
from npusim.ops.footprint import steps_of
from npusim.ops.types import BRICK, Operation
from npusim.support.arithmetic import round_up
from npusim.support.text import counted
from npusim.views.layer_times import layer_times

_MOST_COUNTS = 3  # that are each rounded both ways
_LEAST_KEPT = 2 / 3  # of a layer's channels, for it still to be the same layer
_WIDTH = 0.75  # the usual first step down in a family of networks
_NONE_FREE = "npusim changes only convolutions and dense layers whose channels reach no output, and there are none"
_ROUNDING = "Rounding channel counts"


def channel_trials(subject: Subject) -> Iterator[Trial | NotTried]:
    if subject.why_not_edited:
        yield NotTried("Other channel counts", subject.why_not_edited)
        return
    groups = list(channel_groups(subject.source))
    if not groups:
        yield NotTried("Other channel counts", _NONE_FREE)
        return
    step = _channels_at_once(subject.program)
    yield from _roundings(subject, groups, step)
    narrower = {group: max(step, round(group.channels * _WIDTH / step) * step) for group in groups}
    if narrower := {group: channels for group, channels in narrower.items() if channels < group.channels}:
        yield _trial(subject, narrower, "Narrow {layers} to about three quarters of the channels")


def _channels_at_once(program: Program) -> int:
    """The fewest output channels that the MAC array works on together. A U85 chooses among several numbers."""
    steps = (step for stream in program.npu_nodes for step in steps_of(program, stream))
    return min([BRICK, *(op.microblock[-1] * op.cores for op in steps if isinstance(op, Operation) and op.macs)])


def _roundings(subject: Subject, groups: Sequence[ChannelGroup], step: int) -> Iterator[Trial | NotTried]:
    by_count: dict[int, list[ChannelGroup]] = defaultdict(list)
    for group in groups:
        if group.channels % BRICK:
            by_count[group.channels].append(group)
    if not by_count:
        yield NotTried(_ROUNDING, f"each count that could change is a multiple of {BRICK} already")
    shares = {count: _share_of(subject, members) for count, members in by_count.items()}
    # A count that leaves the MAC array idle matters more than one that only leaves a brick half empty.
    ranked = sorted(by_count, key=lambda count: (count % step == 0, -shares[count]))
    chosen = [count for count in ranked if shares[count] >= LEAST_SAVING][:_MOST_COUNTS]
    for count in chosen:
        multiple = step if count % step else BRICK
        up = round_up(count, multiple)
        for way, channels in (("up", up), ("down", up - multiple)):
            if _LEAST_KEPT * count <= channels <= max(count / _LEAST_KEPT, round_up(count, step)):
                wanted = dict.fromkeys(by_count[count], channels)
                yield _trial(subject, wanted, f"Round {{layers}} {way} from {count} channels to {channels}")
    if others := ", ".join(str(count) for count in sorted(by_count) if count not in chosen):
        why = (
            f"only the {_MOST_COUNTS} counts that matter most are tried, and none under {LEAST_SAVING:.0%} of the time"
        )
        yield NotTried(f"Rounding the layers with {others} channels", why)


def _share_of(subject: Subject, groups: Sequence[ChannelGroup]) -> float:
    """Of the latency, for the layers that read or write those channels."""
    users = frozenset().union(*(group.users for group in groups))
    return sum(each.share or 0 for each in layer_times(subject.result) if each.layer.source_index in users)


def _trial(subject: Subject, wanted: Mapping[ChannelGroup, int], wording: str) -> Trial | NotTried:
    """It changes as many of the groups as can follow. `wording` has a place for the layers."""
    channels = _by_layer(wanted)
    try:
        draft = with_channels(subject.source, channels)
    except CannotFollowError as obstacle:
        channels, draft = {}, None
        for group, count in wanted.items():
            more = channels | _by_layer({group: count})
            try:
                channels, draft = more, with_channels(subject.source, more)
            except CannotFollowError:
                continue
        if draft is None:
            return NotTried(wording.format(layers=counted(len(_by_layer(wanted)), "layer")), str(obstacle))
    layers = tuple(subject.source.labels[0][number].name for number in sorted(channels))
    change = wording.format(layers=counted(len(layers), "layer"))
    adds_channels = any(count > group.channels for group, count in wanted.items())
    return Trial(change, "channels", "model", draft=draft, layers=layers, adds_channels=adds_channels)


def _by_layer(wanted: Mapping[ChannelGroup, int]) -> dict[int, int]:
    return {layer: channels for group, channels in wanted.items() for layer in group.makers}
