"""The NPU's block diagram as data: each unit, its lane in a trace, and the causes that its time is charged to.

                       sequencer ──► DMA engine
                           │
    input fetch ──► input buffer ──► MAC array ──► output unit
                                         ▲
                                  weight decoder

`core` starts a process for each of `UNITS`, and results and views take their lanes and causes from here.
The names of lanes and causes are stored in traces. This file imports nothing heavy, so that any view can read it.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

# Blue is arithmetic, green the SRAM port and red the external one, in every plot.
Colour = Literal["blue", "sky", "green", "pale green", "red", "orange", "amber", "yellow", "pink", "grey", "black"]


class Cause(NamedTuple):
    """Something that a cycle of the critical path can be charged to."""

    name: str  # its key in `Result.causes`
    title: str
    colour: Colour
    description: str


class Lane(NamedTuple):
    """A row of the timeline, which shows when a unit worked."""

    name: str
    title: str
    colour: Colour


@dataclass(frozen=True, eq=False)
class Unit:
    process: str  # the name of its file in `units/`, and of the generator there
    called: str  # in a sentence
    lane: Lane | None = None
    causes: tuple[Cause, ...] = ()  # those that are its alone


class PortCauses(NamedTuple):
    bandwidth: Cause
    latency: Cause


MAC = Cause("mac", "MAC", "blue", "The MAC array was working.")
OUTPUT = Cause("output", "output unit", "sky", "The output unit was working.")
WEIGHT_DECODE = Cause("weight_decode", "weight decode", "pink", "The weight decoder was slower than the MAC array.")
COMMAND_FETCH = Cause("command_fetch", "command fetch", "black", "The sequencer was parsing and issuing commands.")
DEPENDENCY = Cause("dependency", "dependency", "grey", "An operation was starting, or an empty pipeline was filling.")
PORT_CAUSES = {
    "sram": PortCauses(
        Cause("sram_bandwidth", "sram bandwidth", "green", "An SRAM port was moving data or had used up its cap."),
        Cause("sram_latency", "sram latency", "pale green", "A transfer was waiting for the SRAM to answer."),
    ),
    "ext": PortCauses(
        Cause("ext_bandwidth", "ext bandwidth", "red", "An external port was moving data or had used up its cap."),
        Cause("ext_latency", "ext latency", "amber", "A transfer was waiting for the external memory to answer."),
    ),
}

SEQUENCER = Unit("sequencer", "the sequencer", causes=(COMMAND_FETCH,))
DMA_ENGINE = Unit("dma_engine", "the DMA engine", Lane("dma", "DMA engine", "orange"))
INPUT_FETCH = Unit("input_fetch", "the input fetch", Lane("input", "Input fetch", "green"))
INPUT_BUFFER = Unit("input_buffer", "the input buffer")
WEIGHT_DECODER = Unit(
    "weight_decoder", "the weight decoder", Lane("weights", "Weight decoder", "pink"), causes=(WEIGHT_DECODE,)
)
MAC_ARRAY = Unit("mac_array", "the MAC array", Lane("mac", "MAC array", "blue"), causes=(MAC,))
OUTPUT_UNIT = Unit("output_unit", "the output unit", Lane("output", "Output unit", "sky"), causes=(OUTPUT,))

# In the order of the lanes, from the top.
UNITS = (SEQUENCER, DMA_ENGINE, INPUT_FETCH, INPUT_BUFFER, WEIGHT_DECODER, MAC_ARRAY, OUTPUT_UNIT)

LANES = {unit.lane.name: unit.lane for unit in UNITS if unit.lane}

# Reports list the causes in this order, and then any others that the units have.
_LISTED_FIRST = (MAC, OUTPUT, WEIGHT_DECODE, *PORT_CAUSES["sram"], *PORT_CAUSES["ext"], DEPENDENCY)
_OF_UNITS = tuple(cause for unit in UNITS for cause in unit.causes)
CAUSES = {cause.name: cause for cause in _LISTED_FIRST + _OF_UNITS}


def lane_title(name: str) -> str:
    """A stored result may name a lane that is not declared here."""
    return LANES[name].title if name in LANES else name


def cause_title(name: str) -> str:
    """A stored result may name a cause that is not declared here."""
    return CAUSES[name].title if name in CAUSES else name.replace("_", " ")
