"""Numbers as people and spreadsheets write them, with either decimal mark and with separators."""

import re
from collections.abc import Iterable
from decimal import Decimal

DECIMAL_MARKS = (".", ",")
_LONGEST_NUMBER = 64  # characters, so that every number and its inverse fit a float
# By decimal mark. The other mark can only stand between groups of three digits.
_NUMBERS = {
    mark: re.compile(rf"\d+([{mark}]\d+)?(e\+?\d\d?)?|[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d+)?", re.IGNORECASE)
    for mark, other in (".,", ",.")
}


def readings(text: str) -> dict[str, Decimal]:
    """What the text means with each decimal mark that it can have. A Decimal remembers its last digit."""
    digits = re.sub(r"(?<=\d)[\s_'\u2019](?=\d{3})", "", text)
    return {
        mark: Decimal(digits.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, pattern in _NUMBERS.items()
        if len(digits) <= _LONGEST_NUMBER and pattern.fullmatch(digits)
    }


def proven_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks of those numbers that can have only one."""
    return {next(iter(found)) for found in map(readings, texts) if len(found) == 1}
