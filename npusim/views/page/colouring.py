"""The colours of the page's bars and rows, each with its title and its explanation."""

from typing import NamedTuple

from npusim.hw.diagram import CAUSES
from npusim.results.data import ResultData
from npusim.results.records import Layer, Op
from npusim.views.bounds import shown_cause
from npusim.views.layer_times import UNTIMED
from npusim.views.memories import title_in
from npusim.views.page.terms import Explanation
from npusim.views.style import CAUSE_COLOURS, HOST_COLOUR, KERNEL_COLOURS, OFF_PATH_COLOUR, OFF_PATH_TITLE

_KERNEL_WORDS = {
    "optimised": "The operator runs on the CPU, with a kernel that is tuned for it, such as CMSIS-NN's.",
    "reference": "The operator runs on the CPU, with a kernel in plain C++ that is not tuned for it.",
}


class Key(NamedTuple):
    """An entry of a legend."""

    term: str
    title: str
    colour: str
    meaning: str

    @property
    def explanation(self) -> Explanation:
        return Explanation(self.title, self.meaning)


OFF_PATH = Key(
    "off-path",
    OFF_PATH_TITLE,
    OFF_PATH_COLOUR,
    "This work ran beside other work that took longer, so making it faster would not shorten the run.",
)
HOST = Key("host", "host", HOST_COLOUR, "The CPU's time in the driver, before and after each run of a command stream.")
ON_CPU = {
    **{
        kernel: Key(f"cpu-{kernel}", f"CPU, {kernel}", colour, _KERNEL_WORDS[kernel])
        for kernel, colour in KERNEL_COLOURS.items()
    },
    UNTIMED: Key(
        UNTIMED,
        UNTIMED,
        "#FFFFFF",
        "npusim has no law for this operator's time on the CPU. It counts as nothing, so the latency is a lower bound.",
    ),
}


def cause_key(result: ResultData, cause: str) -> Key:
    meaning = f"{CAUSES[cause].description} The run had to wait for that, so these cycles are on the critical path."
    return Key(f"cause-{cause}", title_in(result, cause), CAUSE_COLOURS[cause], meaning)


def keys_in(result: ResultData) -> list[Key]:
    """All that there can be, in the order of a legend."""
    return [*(cause_key(result, cause) for cause in CAUSES), OFF_PATH, *ON_CPU.values(), HOST]


def bound_key(result: ResultData, work: Op | Layer) -> Key:
    """For an operation or a layer on the NPU."""
    cause = shown_cause(work)
    return cause_key(result, cause) if cause else OFF_PATH
