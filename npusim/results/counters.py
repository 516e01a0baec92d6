"""A result's counts by PMU event name, which say why when an event is not among them."""

from collections.abc import Iterable, Mapping

from npudriver.errors import Error
from npudriver.npus import Npu
from npusim.hw.pmu_events import not_modelled, why_unknown


class UncountedEventError(Error, KeyError):
    """It is a KeyError too, as a dictionary's user expects."""

    __str__ = Error.__str__  # a KeyError would put the message in quotes


class Counters(dict[str, int]):
    """An event that the model cannot know is left out, so that it never passes for a count of zero."""

    def __init__(self, counts: Mapping[str, int] | Iterable[tuple[str, int]] = (), npu: Npu | None = None) -> None:
        """`dataclasses.asdict` and `fromkeys` build one as they would any dictionary, and so without the NPU."""
        super().__init__(counts)
        self._npu = npu

    def __missing__(self, event: str) -> int:
        if self._npu is None:
            raise UncountedEventError(f"PMU event {event} is not among these counts")
        if why_unknown(event, self._npu):
            raise UncountedEventError(not_modelled(event, self._npu))
        raise UncountedEventError(f"PMU event {event} is not in this trace; run the model again to count it")
