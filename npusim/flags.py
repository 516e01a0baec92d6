"""The kinds of flag: how an option's value is read from a command line, and written back to one."""

import shlex
from dataclasses import dataclass
from typing import Any, ClassVar

from npudriver.errors import Error, choose
from npusim.support.quantities import parse_size, size_in


@dataclass(frozen=True)
class Flag:
    """A flag with one word after it, which is the value."""

    name: str  # as in '--memory-mode'
    metavar: str  # what stands for the word in the help
    help: str

    kind: ClassVar[type] = str  # of the word; bool for a flag that has none
    repeatable: ClassVar[bool] = False

    def read(self, given: Any) -> Any:
        """The value of the word, or of the words of a repeatable flag. A `ValueError` says why there is none."""
        return given

    def words(self, value: Any) -> list[str]:
        """What gives this value on a command line."""
        return [] if value is None else [self.name, str(value)]

    def files(self, value: Any) -> list[str]:
        """The files that a run with this value may read."""
        return []


class FileName(Flag):
    def files(self, value: Any) -> list[str]:
        return [] if value is None else [str(value)]


class Number(Flag):
    kind = int


class Switch(Flag):
    kind = bool

    def __init__(self, name: str, help: str) -> None:
        super().__init__(name, "", help)

    def words(self, value: Any) -> list[str]:
        return [self.name] if value else []


class Names(Flag):
    repeatable = True

    def words(self, value: Any) -> list[str]:
        return [word for name in value for word in ([f"{self.name}={name}"] if name[:1] == "-" else [self.name, name])]


class Settings(Flag):
    """KEY=VALUE."""

    repeatable = True

    def read(self, given: tuple[str, ...]) -> dict[str, str]:
        settings = {}
        for text in given:
            key, _, value = (part.strip() for part in text.partition("="))
            if not (key and value):
                raise ValueError(f"{text!r} is not KEY=VALUE, as in ext.read_latency=128")
            settings[key] = value
        return settings

    def words(self, value: Any) -> list[str]:
        return [word for key, setting in value.items() for word in (self.name, f"{key}={setting}")]


def parse_region(text: str) -> tuple[int, Any]:
    """Takes N=FILE, N=SIZE or N=M+OFFSET."""
    number, equals, source = (part.strip() for part in text.partition("="))
    if not (equals and number.isdecimal() and source):
        raise Error(f"a region is given as N=FILE, N=SIZE or N=M+OFFSET, not '{text}'")
    other, plus, offset = (part.strip() for part in source.partition("+"))
    if plus and other.isdecimal():
        return int(number), (int(other), parse_size(offset))
    size = size_in(source)
    return int(number), source if size is None else size


class Regions(Flag):
    """N=FILE, N=SIZE or N=M+OFFSET."""

    repeatable = True

    def read(self, given: tuple[str, ...]) -> dict[int, Any]:
        return dict(map(parse_region, given))

    def words(self, value: Any) -> list[str]:
        words = []
        for number, content in value.items():
            if isinstance(content, tuple):
                text = "{}+{}".format(*content)
            elif isinstance(content, bytes):
                text = f"region{number}.bin"  # stands for bytes that came from Python
            else:
                text = str(content)
            words += [self.name, f"{number}={text}"]
        return words

    def files(self, value: Any) -> list[str]:
        return [content for content in value.values() if isinstance(content, str)]


class VelaWords(Flag):
    """Options of Vela's, quoted as for a shell."""

    repeatable = True

    def read(self, given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(word for text in given for word in shlex.split(text))

    def words(self, value: Any) -> list[str]:
        return [f"{self.name}={shlex.join(value)}"] if value else []


class VelaStrategy(Flag):
    """Stands for Vela's option of the same name."""

    def read(self, given: str) -> tuple[str, ...]:
        return self.name, choose(given, ("Performance", "Size"), "strategy")


class VelaSize(Flag):
    """Stands for Vela's option of the same name, which takes only plain bytes."""

    def read(self, given: str) -> tuple[str, ...]:
        return self.name, str(parse_size(given))
