"""The type of an option that is a per cent."""

from fractions import Fraction
from typing import Any

import click

from npusim.support.quantities import quantity


class Percent(click.ParamType):
    """Takes 5 or 5%. With `is_share`, it is at most 100, and 0.9 is refused because it may well mean 90%."""

    name = "percent"

    def __init__(self, is_share: bool = False) -> None:
        self._is_share = is_share

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Fraction:
        text = str(value).strip()
        percent = quantity(text.removesuffix("%").removeprefix("+"), {})
        if percent is None:
            self.fail(f"'{text}' is not a per cent such as 5, 5% or 2.5%")
        if self._is_share and not 0 < percent <= 100:
            self.fail(f"{text} is not above 0% and at most 100%")
        if self._is_share and percent <= 1 and not text.endswith("%"):
            self.fail(f"write {float(100 * percent):g}% or {text}%, whichever {text} means")
        return percent
