"""TOML that people type, with errors that show the line and say what to change."""

import re
import tomllib
from typing import Any

from npudriver.errors import Error

_SHOWN_CHARACTERS = 60
_VAST_NUMBER = re.compile(r"\d[\da-fA-Fxo_]{300,}")  # which no float holds, and which Python may refuse to print
_DEEP_KEY = re.compile(r"""\.(?:[\w"' -]{1,100}+\.){200}""")  # the parser's time grows as the square of its depth
# The first that is found in the line.
_HINTS = {
    r"\r": "the file has old Mac line ends; save it with LF or CRLF",
    r"\xa0": "it has a no-break space; type an ordinary one",
    r"[\u2018\u2019\u201c\u201d]": 'it has curly quotes; type straight ones, as in "name"',
    r";": "TOML has no semicolons: commas separate values, and a comment starts with #",
    r"^[^=\[\],]*$": "a line is KEY = VALUE or a [section], and a title or a comment starts with #",
    r"=\s*\d+,\d+\s*$": "write a number with a decimal point and no commas, and several values in [brackets]",
    r"": "names, units and ranges go in quotes, and several values in [brackets]",
}


def parse_toml(text: str, on_repeat: str = "a key may stand once") -> dict[str, Any]:
    if number := _VAST_NUMBER.search(text):
        raise Error(f"it has a number of {len(number[0]):,} digits, which starts with {number[0][:10]}")
    if _DEEP_KEY.search(text):
        raise Error("it has a key with hundreds of dots in it")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = (text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]).strip()
        hint = next(hint for form, hint in _HINTS.items() if re.search(form, line.partition("#")[0]))
        if re.search("overwrite|twice", str(error)):
            hint = on_repeat
        raise Error(f"it is not valid TOML: {error}, in {line[:_SHOWN_CHARACTERS]!r}; {hint}") from None
    except RecursionError:
        raise Error("its brackets are nested too deeply") from None


def pop_version(table: dict[str, Any], newest: int) -> None:
    """A person may leave the version out, or put it in quotes."""
    version = table.pop("version", newest)
    if not any(version in (known, str(known)) for known in range(1, newest + 1)):
        known = f"versions 1 to {newest}" if newest > 1 else "version 1"
        raise Error(f"it has version {version!r} and this npusim reads {known}")
