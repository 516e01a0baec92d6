"""A label file, which names a classifier's classes in the order of its scores."""

import ast
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from npudriver import files
from npudriver.errors import Error
from npusim.inputs.tensor_files import SUFFIXES

_NUMBERED = re.compile(r'"?(?P<number>[0-9]{1,9})"?(?:\s*[:,;=|]|[.)]?\s)\s*(?P<name>.+)')
_SYNSET = re.compile(r"(?P<synset>n[0-9]{8})[\s,;:]+(?P<name>.+)")
_LIST_OR_DICTIONARY = re.compile(r"""\s*[\[{]\s*(["']|[0-9]+\s*:)""")
_SAMPLE_FILE = re.compile(rf"\w({'|'.join(map(re.escape, SUFFIXES))})[\s,;]", re.IGNORECASE)
# TensorFlow's ImageNet models have a class before the thousand, and Keras's and PyTorch's do not.
_IMAGENET_CLASSES = 1000
_BACKGROUND = re.compile(r"[\W_]*(background|dummy)[\W_]*|\?+", re.IGNORECASE)


@dataclass(frozen=True)
class Labels:
    path: str
    entries: tuple[str, ...]  # a class's name, perhaps after its ImageNet synset
    lines: tuple[str, ...]  # the same as the file has them, with any number
    first_number: int = 0  # that which the file gives to its first name

    @cached_property
    def names(self) -> list[str]:
        return [match["name"] if (match := _SYNSET.fullmatch(entry)) else entry for entry in self.entries]

    def first_class_of(self, class_count: int) -> int | None:
        """Which of a model's classes the first name is for. None if the file cannot be for that many classes."""
        counts = len(self.entries), class_count
        if counts == (_IMAGENET_CLASSES, _IMAGENET_CLASSES + 1) and not _BACKGROUND.fullmatch(self.entries[0]):
            return 1
        if counts == (_IMAGENET_CLASSES + 1, _IMAGENET_CLASSES) and _BACKGROUND.fullmatch(self.entries[0]):
            return -1
        return 0 if len(self.entries) == class_count else None

    def positions_of(self, word: str) -> list[int]:
        """Of the names that a folder or a table may mean by that word. Only the closest kind of match counts."""
        return sorted(self._exactly.get(word) or self._loosely.get(_loose(word)) or ())

    @cached_property
    def _exactly(self) -> dict[str, set[int]]:
        positions = defaultdict(set)
        for position, (name, entry, line) in enumerate(zip(self.names, self.entries, self.lines, strict=True)):
            synset = _SYNSET.fullmatch(entry)
            for spelling in (name, line, synset["synset"] if synset else entry):
                positions[spelling].add(position)
        return positions

    @cached_property
    def _loosely(self) -> dict[str, set[int]]:
        positions: dict[str, set[int]] = defaultdict(set)
        for spelling, own in self._exactly.items():
            for variant in (spelling, spelling.partition(",")[0]):  # ImageNet lists synonyms after a comma
                positions[_loose(variant)] |= own
        return positions


def _loose(name: str) -> str:
    """macOS spells a folder's accents in another way than editors do."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def read_labels(path: files.PathLike) -> Labels:
    text = files.read_text(path)
    try:
        lines = _from_literal(text, path) if _LIST_OR_DICTIONARY.match(text) else _from_lines(text)
        if not lines:
            raise Error("it names no class")
        if _SAMPLE_FILE.search(lines[-1]):
            raise Error("it lists samples and not classes; give it as --input, and give --labels one name a line")
    except Error as error:
        raise Error(f"{path}: {error}") from None
    numbered = _in_numbered_order(lines) or _in_numbered_order(lines[1:])  # the first line may be a header
    if numbered:
        names = (_unquoted(match["name"]) for match in numbered)
        return Labels(str(path), tuple(names), tuple(match[0] for match in numbered), int(numbered[0]["number"]))
    return Labels(str(path), tuple(map(_unquoted, lines)), tuple(lines))


def _from_lines(text: str) -> list[str]:
    """A spreadsheet leaves separators at the ends of lines."""
    if "\0" in text:
        raise Error("it is not UTF-8 text; save it as UTF-8")
    lines = (re.sub(r"(?<=[^\s,;])[\s,;]+$", "", line.strip()) for line in text.splitlines())
    return [line for line in lines if line]


def _from_literal(text: str, path: files.PathLike) -> list[str]:
    """JSON or Python: a list of names, or a dictionary from each class's number to its name."""
    try:
        found = json.loads(text) if str(path).lower().endswith(".json") else ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise Error("it starts as a list or a dictionary of names, and is not a whole one") from None
    if isinstance(found, list):
        return list(map(_name_in, found))
    numbered = [f"{number}: {_name_in(name)}" for number, name in found.items()] if isinstance(found, dict) else []
    if not _in_numbered_order(numbered):
        raise Error("its keys must be the numbers of the classes, with none left out")
    return numbered


def _name_in(value: Any) -> str:
    """Keras gives a pair of a synset and a name."""
    parts = value if isinstance(value, list | tuple) else [value]
    return " ".join(word for part in parts for word in str(part).split())


def _in_numbered_order(lines: Sequence[str]) -> list[re.Match[str]]:
    """Empty unless the lines count the classes from 0 or 1. So '5 euros' and '10 euros' stay names."""
    matches = [match for match in map(_NUMBERED.fullmatch, lines) if match]
    matches.sort(key=lambda match: int(match["number"]))
    numbers = [int(match["number"]) for match in matches]
    counts = len(lines) > 1 and any(numbers == list(range(first, first + len(lines))) for first in (0, 1))
    return matches if counts else []


def _unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 2 and name[0] == name[-1] == '"' else name
