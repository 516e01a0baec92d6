"""Numbers with units, as in 500MHz and 256KiB."""

import re
from collections.abc import Mapping
from fractions import Fraction

HERTZ = {"hz": 1, "khz": 10**3, "mhz": 10**6, "ghz": 10**9}
BYTES = {"b": 1} | {f"{k}{end}": 1 << 10 * n for n, k in enumerate("kmg", 1) for end in ("", "b", "ib")}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?"


def quantity(text: str, units: Mapping[str, int | Fraction]) -> Fraction | None:
    """Exact, so that a range with a step of 0.1 ends where it should."""
    match = re.fullmatch(rf"({_NUMBER})\s*([^\W\d]*)", text.strip().lower().replace("_", ""))
    if match is None or len(match[1]) > 32 or (match[2] and match[2] not in units):
        return None
    return Fraction(match[1]) * units.get(match[2], 1)
