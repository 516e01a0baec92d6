"""The advice as the report's templates take it."""

from typing import Any

from npusim.explore.advice import wording
from npusim.explore.advice.findings import Findings
from npusim.explore.advice.first_step import first_step
from npusim.explore.advice.trials import CUTS, LEAST_SAVING, PLACES, SHAPES


def page_advice(found: Findings) -> dict[str, Any]:
    names = {layer.name: number for number, layer in reversed(list(enumerate(found.result.layers)))}
    return {
        "found": found,
        "first": first_step(found),
        "cuts": found.on(*CUTS),
        "shapes": found.on(*SHAPES),
        "places": found.on(*PLACES),
        "hardware": found.on("hardware"),
        "least_saving": LEAST_SAVING,
        "layer_numbers": names,
        "words": wording,
    }
