"""Which cause gives an operation or a layer its colour."""

from npusim.hw.diagram import COMMAND_FETCH
from npusim.results.records import Layer, Op

_LEAST_FETCHING = 0.5  # of the time that some work lasts, for its commands to be what bounds it


def shown_cause(work: Op | Layer) -> str | None:
    """None for work that is off the critical path. Even that may be charged a few cycles for its commands."""
    counted = dict(work.causes)
    if counted.get(COMMAND_FETCH.name, 0) < _LEAST_FETCHING * (work.end - work.start):
        counted.pop(COMMAND_FETCH.name, None)
    return max(counted, key=counted.__getitem__, default=None)
