"""A label file, which names a classifier's classes in the order of its scores."""

import ast
import csv
import json
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from npudriver import files
from npudriver.errors import Error
from npusim.inputs.tensor_files import SUFFIXES

_NUMBERED = re.compile(r'"?(?P<number>[0-9]{1,9})"?(?:\s*[:,;=|]|[.)]?\s)\s*(?P<name>.+)')
_SYNSET = re.compile(r"(?P<synset>n[0-9]{8})[\s,;:]+(?P<name>.+)")
_LIST_OR_DICTIONARY = re.compile(r"""\s*[\[{]\s*(["']|[0-9]+\s*:)""")
_SAMPLE_FILE = re.compile(rf"\w({'|'.join(map(re.escape, SUFFIXES))})[\s,;]", re.IGNORECASE)
# Of a table's columns, each with the surest first.
_NUMBER_HEADINGS = (r"((class|label|category) ?)?(id|index|idx|number)",)
_NAME_HEADINGS = (r"((class|label|category|display) ?)?name", r"label|class|category")
_MOST_TITLE_LINES = 10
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
        is_literal = text.strip() and (_is_json(path) or _LIST_OR_DICTIONARY.match(text))
        lines = _from_literal(text, path) if is_literal else _from_lines(text)
        if not lines:
            raise Error("it names no class")
        if _SAMPLE_FILE.search(lines[-1]):
            raise Error("it lists samples and not classes; give it as --input, and give --labels one name a line")
        lines = _from_table(lines) or lines
    except (Error, csv.Error) as error:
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


def _from_table(lines: Sequence[str]) -> list[str]:
    """Numbered lines, if a header says which columns have the numbers and the names. Titles may stand above it."""
    for position, delimiter in product(range(min(len(lines), _MOST_TITLE_LINES)), "\t;,"):
        header = [_loose(_unquoted(cell.strip())) for cell in lines[position].split(delimiter)]
        number_column, name_column = _column(header, _NUMBER_HEADINGS), _column(header, _NAME_HEADINGS)
        if number_column is None or name_column is None:
            continue
        end = None if name_column == len(header) - 1 else name_column + 1  # the last column may hold separators
        rows = csv.reader((f"{line}\n" for line in lines[position + 1 :]), delimiter=delimiter)
        filled = (cells + [""] * (len(header) - len(cells)) for cells in rows if "".join(cells).strip())
        entries = ((row[number_column].removesuffix(".0"), delimiter.join(row[name_column:end])) for row in filled)
        return _numbered(entries)
    return []


def _column(header: Sequence[str], forms: Sequence[str]) -> int | None:
    return next((at for form in forms for at, heading in enumerate(header) if re.fullmatch(form, heading)), None)


def _is_json(path: files.PathLike) -> bool:
    return str(path).lower().endswith(".json")


def _from_literal(text: str, path: files.PathLike) -> list[str]:
    """JSON or Python: a list of names, or a dictionary from each class's number to its name."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about a backslash in a name
            found = json.loads(text) if _is_json(path) else ast.literal_eval(text.strip())
        repr(found)  # which refuses a number with thousands of digits
    except json.JSONDecodeError as error:
        raise Error(f"it is not valid JSON: {error}; JSON has no comments, and no comma after a last item") from None
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise Error("it starts as a list or a dictionary of names, and is not a whole one") from None
    if isinstance(found, list):
        return list(map(_name_in, found))
    if not isinstance(found, dict):
        raise Error("it is neither a list nor a dictionary of names")
    return _numbered(found.items())


def _numbered(entries: Iterable[tuple[Any, Any]]) -> list[str]:
    """A line for each pair of a number and a name."""
    lines = [f"{str(number).strip()}: {_name_in(name)}" for number, name in entries]
    if not _in_numbered_order(lines):
        raise Error("it must number its classes from 0 or from 1, with none left out, and then name them")
    return lines


def _name_in(value: Any) -> str:
    """Keras gives a pair of a synset and a name."""
    parts = value if isinstance(value, list | tuple) else [value]
    name = " ".join(word for part in parts if part is not None for word in str(part).split())
    if not name:
        raise Error("one of its classes has no name")
    return name


def _in_numbered_order(lines: Sequence[str]) -> list[re.Match[str]]:
    """Empty unless the lines count the classes from 0 or 1. So '5 euros' and '10 euros' stay names."""
    matches = [match for match in map(_NUMBERED.fullmatch, lines) if match]
    matches.sort(key=lambda match: int(match["number"]))
    numbers = [int(match["number"]) for match in matches]
    counts = len(lines) > 1 and any(numbers == list(range(first, first + len(lines))) for first in (0, 1))
    return matches if counts else []


def _unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 2 and name[0] == name[-1] == '"' else name
