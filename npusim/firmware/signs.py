"""Finds in the console's text that the run is over, and with which status."""

import re
from typing import NamedTuple

from npusim.firmware.findings import FINDING, FINE, Ending, exit_with

END_OF_TRANSMISSION, END_TAG = b"\x04", b"EXITTHESIM"
_EXIT_CODE = re.compile(rb"Application exit code: (-?\d+)")
_FAREWELL = re.compile(rb"(?:\x04(?P<after>\s*|.)|%s\s*)\Z" % END_TAG, re.DOTALL)
_KEPT_BYTES = 1 << 16  # of the latest text, which is as much as a pattern can span


class Wishes(NamedTuple):
    """What is to end the run."""

    expected: re.Pattern[str] | None = None
    ends_at_eot: bool = True
    tag: bytes = END_TAG  # empty for none


class Signs:
    """Arm's applications end with the byte 0x04, a tag, or both. Their status is in a line before or a byte after."""

    def __init__(self, wishes: Wishes) -> None:
        self._wishes = wishes
        self._text = b""
        self._after_eot: bytes | None = None  # None until that byte has come
        self._has_tag = False
        self.has_expected = False

    @property
    def is_over(self) -> bool:
        return self.has_expected or self._has_tag or self._after_eot is not None

    def shown_of(self, data: bytes) -> bytes:
        """Takes the next bytes, and returns those that belong on the console."""
        if self._after_eot is not None:
            self._after_eot += data
            return b""
        if self._wishes.ends_at_eot and END_OF_TRANSMISSION in data:
            data, _, self._after_eot = data.partition(END_OF_TRANSMISSION)
        self._text = self._text[-_KEPT_BYTES:] + data
        self._has_tag |= bool(self._wishes.tag) and self._wishes.tag in self._text
        if b"\n" in data:
            self._search(self._text.rpartition(b"\n")[0] + b"\n")
        return data

    def search_unfinished_line(self) -> None:
        """Only for when no more is coming, or a pattern for a number would match its first digit."""
        self._search(self._text)

    @property
    def has_parted(self) -> bool:
        """Whether the output ends with one of the usual signs, even if that was not to end the run."""
        return bool(_FAREWELL.search(self._text))

    def ending(self) -> Ending:
        """As the firmware has given it. With no status, it is 0."""
        if codes := _EXIT_CODE.findall(self._text):
            return exit_with(int(codes[-1][:20]))
        after = self._after_eot
        if after is None:
            farewell = _FAREWELL.search(self._text)
            after = (farewell and farewell["after"]) or b""
        if len(after) == 1 and after != b"\n":
            return Ending(after[0])
        if after.replace(END_TAG, b"").strip():
            return Ending(FINDING, "the byte 0x04 ended the run, but the firmware gave no status and had more to say")
        return Ending(FINE)

    def _search(self, text: bytes) -> None:
        if self._wishes.expected and not self.has_expected:
            plain = text.decode(errors="replace").replace("\r", "")
            self.has_expected = bool(self._wishes.expected.search(plain))
