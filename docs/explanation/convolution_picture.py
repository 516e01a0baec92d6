"""Draws the picture in convolution.md from a run of the demo's first layer. `make examples` runs this."""

from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

import npusim
from npusim.hw.timeline import CHANNELS
from npusim.views import style

MODEL = Path("build/demo.tflite")
PICTURE = Path(__file__).with_name("convolution.png")
WEIGHT_COPY, CONVOLUTION = 0, 1  # their places in `Result.ops`
KERNEL, STRIDE = 3, 2


def draw_input(axes: Axes, shape: tuple[int, ...], block: tuple[int, ...]) -> None:
    height, width, depth = shape
    seen = (block[0] - 1) * STRIDE + KERNEL
    axes.add_patch(Rectangle((0, 0), seen, seen, facecolor=style.tint(style.ORANGE, 0.7), edgecolor=style.INK))
    axes.text(seen / 2, seen / 2, f"{seen}x{seen}\nfor\nblock 1", ha="center", va="center")
    axes.set(xlim=(0, width), ylim=(height, 0), xticks=[0, seen, width], yticks=[0, seen, height], aspect=1)
    axes.set_title(f"Input (IFM), {height}x{width}x{depth}")


def draw_output(axes: Axes, shape: tuple[int, ...], block: tuple[int, ...]) -> None:
    height, width, depth = shape
    rows, columns, _ = block
    tops, lefts = range(0, height, rows), range(0, width, columns)
    for number, (top, left) in enumerate(product(tops, lefts), 1):
        axes.add_patch(Rectangle((left, top), columns, rows, facecolor=colour_of(number), edgecolor=style.INK))
        axes.text(left + columns / 2, top + rows / 2, str(number), ha="center", va="center")
    axes.set(xlim=(0, width), ylim=(height, 0), xticks=[*lefts, width], yticks=[*tops, height], aspect=1)
    axes.set_title(f"Output (OFM), {height}x{width}x{depth}")


def draw_timeline(axes: Axes, result: npusim.Result) -> None:
    def own(records: np.ndarray) -> np.ndarray:
        return records[records["step"] == CONVOLUTION]

    traffic = own(result._traffic)
    lanes = {
        "Input fetch": own(result._slices["input"]),
        "MAC array": own(result._slices["mac"]),
        "Output unit": own(result._slices["output"]),
        "Write to SRAM": traffic[traffic["channel"] == CHANNELS.index("ofm")],
    }
    copy = result.ops[WEIGHT_COPY]
    draw_bar(axes, "DMA engine", copy.start, copy.end, "weights", style.FAINT)
    for lane, records in lanes.items():
        for number, record in enumerate(records, 1):
            draw_bar(axes, lane, record["start"], record["end"], str(number), colour_of(number))
    axes.invert_yaxis()
    axes.set(xlim=(0, None), xlabel="Cycle", title="Which block each unit is working on or waiting for")
    style.tidy(axes)


def draw_bar(axes: Axes, lane: str, start: int, end: int, label: str, colour: str) -> None:
    bars = axes.barh(lane, end - start, left=start, height=0.7, color=colour, edgecolor=style.INK, linewidth=0.6)
    axes.bar_label(bars, [label], label_type="center")


def colour_of(block_number: int) -> str:
    return style.tint(style.ORANGE, 0.7) if block_number == 1 else style.tint(style.BLUE, 0.25)


def main(model: Path, picture: Path) -> None:
    result = npusim.Simulator(model).estimate()
    convolution = result.ops[CONVOLUTION]
    figure = style.new_figure(8, 5.2)
    above, below = figure.subfigures(2)
    left, right = above.subplots(1, 2)
    draw_input(left, convolution.input_shapes[0], convolution.block)
    draw_output(right, convolution.output_shape, convolution.block)
    draw_timeline(below.subplots(), result)
    style.save_figure(figure, picture)


if __name__ == "__main__":
    main(MODEL, PICTURE)
