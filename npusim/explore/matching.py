"""Which layers of one run answer to which of another."""

import math
import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from difflib import SequenceMatcher
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from npusim.result import Result
from npusim.results.records import Layer, Op

_MADE_UP = re.compile(r"op\d+_|dma_0x")  # how `ops.naming` starts the names that a file does not give


class Match(NamedTuple):
    """Indices into the layers of each run. `by` is 'name', 'work' or 'position', or empty if one side is."""

    a: tuple[int, ...]
    b: tuple[int, ...]
    by: str


def is_named(layer: Layer) -> bool:
    return layer.source_index is not None or not _MADE_UP.match(layer.name)


def match_layers(a: Result, b: Result) -> list[Match]:
    """Each layer is in exactly one match."""
    matches = list(_by_name(a, b))
    if not all(map(is_named, (*a.layers, *b.layers))):
        matches += _by_work(a, b, *_left_over(a, b, matches))
    for likeness in (_shapes, _kind):
        matches += list(_by_position(a, b, matches, likeness))
    only_a, only_b = _left_over(a, b, matches)
    return matches + [Match((n,), (), "") for n in only_a] + [Match((), (n,), "") for n in only_b]


def _left_over(a: Result, b: Result, matches: list[Match]) -> tuple[list[int], list[int]]:
    taken_a, taken_b = {n for match in matches for n in match.a}, {n for match in matches for n in match.b}
    return sorted(set(range(len(a.layers))) - taken_a), sorted(set(range(len(b.layers))) - taken_b)


def _by_name(a: Result, b: Result) -> Iterator[Match]:
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for index, layer in enumerate(b.layers):
        if is_named(layer):
            waiting[layer.name].append(index)
    for index, layer in enumerate(a.layers):
        if waiting[layer.name]:
            yield Match((index,), (waiting[layer.name].popleft(),), "name")


def _kernel_ops(result: Result, layer: int) -> list[Op]:
    return [op for index in result.layers[layer].ops if (op := result.ops[index]).output_shape]


def _work_of(op: Op) -> Hashable:
    """What stays the same when a compiler cuts an operation into stripes of rows or slices of channels."""
    _, width, _ = op.output_shape
    return op.kind, op.mode, width, op.macs // math.prod(op.output_shape)


def _is_cut_short(ops: list[Op], count: int) -> bool:
    """Whether the operation after the first `count` makes more channels from the same input."""
    if count == len(ops):
        return False
    last, following = ops[count - 1 : count + 1]
    return last.kind == "conv" and following.layer == last.layer + 1 and following.reads[:1] == last.reads[:1]


def _by_work(a: Result, b: Result, layers_a: list[int], layers_b: list[int]) -> list[Match]:
    """Like operations belong together up to each point where both runs have made as many elements."""
    alike: dict[Hashable, tuple[list[Op], list[Op]]] = defaultdict(lambda: ([], []))
    for side, (result, layers) in enumerate(((a, layers_a), (b, layers_b))):
        for op in sorted((op for layer in layers for op in _kernel_ops(result, layer)), key=lambda op: op.start):
            alike[_work_of(op)][side].append(op)
    groups: dict[tuple[int, int], frozenset[tuple[int, int]]] = {}  # of sides and layers, for each of its members
    for sides in alike.values():
        ends = [
            {made: n for n, made in enumerate(accumulate(math.prod(op.output_shape) for op in ops), 1)} for ops in sides
        ]
        starts = [0, 0]
        for made in sorted(ends[0].keys() & ends[1].keys()):
            if all(_is_cut_short(ops, end[made]) for ops, end in zip(sides, ends, strict=True)):
                continue
            members = {(side, op.layer) for side in (0, 1) for op in sides[side][starts[side] : ends[side][made]]}
            group = frozenset(members).union(*{groups[member] for member in members if member in groups})
            groups |= dict.fromkeys(group, group)
            starts = [end[made] for end in ends]

    def layers_of(group: frozenset[tuple[int, int]], wanted: int) -> tuple[int, ...]:
        return tuple(sorted(layer for side, layer in group if side == wanted))

    return sorted(Match(layers_of(group, 0), layers_of(group, 1), "work") for group in set(groups.values()))


def _shapes(result: Result, layer: int) -> Hashable:
    ops = _kernel_ops(result, layer)
    return _kind(result, layer), result.layers[layer].macs, sum(math.prod(op.output_shape) for op in ops)


def _kind(result: Result, layer: int) -> Hashable:
    return frozenset((op.kind, op.mode) for op in _kernel_ops(result, layer)) or result.layers[layer].operator


def _by_position(
    a: Result, b: Result, matches: list[Match], likeness: Callable[[Result, int], Hashable]
) -> Iterator[Match]:
    """Lines up what is left as a text diff would, between the layers that are matched already."""

    def tokens(result: Result, matched: dict[int, int]) -> list[Hashable]:
        describe = partial(likeness, result)
        return [matched[n] if n in matched else describe(n) for n in range(len(result.layers))]

    matched_a = {layer: number for number, match in enumerate(matches) for layer in match.a}
    matched_b = {layer: number for number, match in enumerate(matches) for layer in match.b}
    aligned = SequenceMatcher(None, tokens(a, matched_a), tokens(b, matched_b), autojunk=False)
    for first_a, first_b, count in aligned.get_matching_blocks():
        for n in range(count):
            if first_a + n not in matched_a:
                yield Match((first_a + n,), (first_b + n,), "position")
