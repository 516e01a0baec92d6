"""What every plot shares: colours, safe text, and saving. It uses no pyplot, so it leaves no state behind."""

import io
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from npudriver import files
from npudriver.errors import Error
from npusim.hw.diagram import CAUSES, LANES, Colour
from npusim.support.text import printable, shorten

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, YELLOW, BLACK = "#CC79A7", "#56B4E9", "#F0E442", "#000000"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PINK, SKY, YELLOW, BLACK)
INK, GREY, FAINT = "#222222", "#777777", "#DDDDDD"

_NAMED_COLOURS: dict[Colour, str] = {
    "blue": BLUE,
    "sky": SKY,
    "green": GREEN,
    "pale green": "#A6E3CE",
    "red": VERMILION,
    "orange": ORANGE,
    "amber": "#F5C150",
    "yellow": YELLOW,
    "pink": PINK,
    "grey": "#555555",
    "black": BLACK,
}
CAUSE_COLOURS = {name: _NAMED_COLOURS[cause.colour] for name, cause in CAUSES.items()}
LANE_COLOURS = {name: _NAMED_COLOURS[lane.colour] for name, lane in LANES.items()}
PORT_COLOURS = {"sram": GREEN, "ext": VERMILION}
# The palette is used up by the NPU's causes. These are darker than any of those, and carry white text.
KERNEL_COLOURS = {"optimised": "#5B3A9B", "reference": "#7A2E1D"}
HOST_COLOUR = "#9AA3AD"
# An operation that ran wholly beside others has no cause, so it must not take the colour of one.
OFF_PATH_COLOUR, OFF_PATH_TITLE = "#D5D9DF", "off the critical path"

FONT_SIZE = 9
_DOTS_PER_INCH = 130
# Without dates, the same run gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_FOR_SAVING: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "npusim",
    "pdf.fonttype": 42,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap())


def plain(text: str, width: int | None = None) -> str:
    """Users' text, in at most `width` characters, as matplotlib must be given it to draw it and not a formula.

    A character that the font lacks is shown by its code.
    """
    text = "".join(c if ord(c) in _glyphs() else c.encode("unicode_escape").decode() for c in printable(text))
    return (text if width is None else shorten(text, width)).replace("$", r"\$")


def tint(colour: str, strength: float = 0.3) -> str:
    """The colour, mixed with white."""
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(colour))
    return to_hex((red, green, blue))


def new_figure(width: float, height: float) -> Figure:
    """The size is in inches."""
    return Figure((width, height), _DOTS_PER_INCH, layout="constrained")


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=FONT_SIZE)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set(color=INK, fontsize=FONT_SIZE)


def format_of(path: files.PathLike) -> str:
    if (suffix := Path(path).suffix.lower().removeprefix(".")) not in _METADATA:
        raise Error(f"cannot write a plot to {path}: its name must end in .png, .svg or .pdf")
    return suffix


def settle_layout(figure: Figure) -> None:
    """The layout solver's last digits vary from call to call, and an SVG's identifiers are made from them."""
    if engine := figure.get_layout_engine():
        if figure.axes:  # a note has none
            engine.execute(figure)
        figure.set_layout_engine("none")
        for axes in figure.axes:
            left, bottom, width, height = (round(part, 5) for part in axes.get_position(original=True).bounds)
            axes.set_position((left, bottom, width, height))


def rendered(figure: Figure, file_format: str) -> bytes:
    """As 'png', 'svg' or 'pdf'. In the last two, text can be searched and copied."""
    settle_layout(figure)
    content = io.BytesIO()
    with rc_context(_FOR_SAVING):
        figure.set_layout_engine(None)  # with any engine, even an idle one, it would be drawn twice
        figure.savefig(content, format=file_format, metadata=_METADATA[file_format])
    return content.getvalue()


def save_figure(figure: Figure, path: files.PathLike) -> None:
    """In the format that the name ends in. The file is written whole or not at all."""
    files.write_files({Path(path): rendered(figure, format_of(path))})
