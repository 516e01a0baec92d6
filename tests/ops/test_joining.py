"""Which of a layer's operations hold its result."""

from npudriver.program import Label
from npusim.ops import joining
from tests.streams import Stream


def test_a_layer_of_many_pieces_is_not_compared_pair_by_pair(monkeypatch):
    """Each piece has a step in between, which the next operation takes further."""
    stream, pieces = Stream("ethos-u55-128"), 200
    between = stream.empty((1, 1, 16), "int8")
    for _ in range(pieces):
        stream.elementwise("abs", stream.empty((1, 1, 16), "int8"), None, between)
        stream.pool("max", between, stream.empty((1, 1, 16), "int8"))
    *operations, _ = stream.steps()
    comparisons, feeds = [], joining.feeds
    monkeypatch.setattr(joining, "feeds", lambda *pair: comparisons.append(pair) or feeds(*pair))

    [found] = joining.pieces_by_layer(operations, {op.offset: Label("layer") for op in operations}).values()
    assert found.operations == operations[1::2]
    assert len(comparisons) == pieces
