"""A result's operations, grouped by the run of a stream or the CPU operator to which they belong."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from npusim.results.data import ResultData
from npusim.results.records import Surroundings


class NodeRun(NamedTuple):
    ops: range  # indexes `Result.ops`
    around: Surroundings  # empty if the trace has no record of them
    cycles: int


def node_runs(result: ResultData) -> list[NodeRun]:
    borders = pairwise([*_firsts(result), len(result.ops)])
    return [
        NodeRun(
            range(first, after),
            result._surroundings.get(first, Surroundings()),
            cycles=sum(sum(op.causes.values()) for op in result.ops[first:after]),
        )
        for first, after in borders
    ]


def _firsts(result: ResultData) -> Iterator[int]:
    """Where the record does not say, a stream is taken to start again when its first command comes round."""
    first = None
    for index, op in enumerate(result.ops):
        is_other = first is None or not (op.timed and first.timed) or op.stream != first.stream
        is_again = index in result._surroundings if result._surroundings else first and op.offset == first.offset
        if is_other or is_again:
            first = op
            yield index
