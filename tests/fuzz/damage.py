"""Ways to damage an input: by byte, and by field, word or line, which gets past the first checks."""

import copy
import re

import numpy as np

from npudriver.isa.stream import Instruction, command_set, decode, encode

EDGES = (0, 1, 2, 3, 7, 8, 16, 64, 65, 127, 128, 255, 256, 65535, 65536, 2**31 - 1, -1, -2, -16, -(2**31))
ODD_VALUES = (None, True, "", "x", "\0", "\ud800", "..", 0.5, float("nan"), float("inf"), 2**63, 10**400, [], {})
ODD_NUMBERS = (
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e-99",
    "1e99",
    "1e999",
    "nan",
    "inf",
    "0x10",
    "1_0",
    "1,000",
    "²",
    "\u0663",
)
LONG_NUMBERS = ("9" * 12, "9" * 30, "9" * 400, "9" * 5000, "0x" + "f" * 5000, "0." + "0" * 400 + "1")
REPEATED_CHARACTERS = 50_000


def few(rng):
    return range(rng.choice((1, 1, 1, 2, 2, 3, 6)))


def by_byte(rng, data):
    data = bytearray(data)
    for _ in few(rng):
        at, way = rng.randrange(len(data) or 1), rng.random()
        if way < 0.4:
            data[at : at + 1] = [sum(data[at : at + 1]) ^ 1 << rng.randrange(8)]
        elif way < 0.6:
            data[at : at + 1] = rng.randbytes(1)
        elif way < 0.9:
            data[at - at % 4 : at - at % 4 + 4] = rng.choice(EDGES).to_bytes(4, "little", signed=True)
        elif way < 0.95:
            data[at : at + rng.randrange(32)] = rng.randbytes(rng.randrange(32))
        else:
            del data[at:]
    return bytes(data)


def by_word(rng, text, extra):
    words = re.findall(r"\w+|\W", text)
    for _ in few(rng):
        at = rng.randrange(len(words))
        odd = rng.choice((*extra, *"\"'\\\0\n-,", "9" * 5000, str(rng.choice(EDGES)), "", rng.choice(words)))
        words[at] = rng.choice((odd, odd, odd + words[at], words[at] + odd))
    return "".join(words)


def by_number(rng, text):
    """Only numbers change, so the text keeps its form."""
    pieces = re.split(r"(\d+(?:\.\d+)?)", text)
    if len(pieces) == 1:
        return text
    for _ in few(rng):
        odd = (rng.choice(ODD_NUMBERS), rng.choice(LONG_NUMBERS), rng.choice(EDGES), rng.randrange(300))
        pieces[rng.randrange(1, len(pieces), 2)] = str(rng.choice(odd))
    return "".join(pieces)


def by_line(rng, text, extra=()):
    """Drops, repeats, moves and cuts lines, and adds `extra` ones."""
    lines = text.splitlines(keepends=True)
    for _ in few(rng):
        at, other = rng.randrange(len(lines)), rng.choice((*lines, *(f"{line}\n" for line in extra)))
        cut = lines[at][: rng.randrange(len(lines[at]) + 1)]
        lines[at] = rng.choice(("", "", other, lines[at] + other, lines[at] + other, cut, cut + "\n"))
    return "".join(lines)


def by_repeat(rng, text):
    """A few characters repeat until the text is long, which shows work that grows faster than the text does."""
    at = rng.randrange(len(text))
    piece = rng.choice((text[at : at + rng.randint(1, 12)], " ", "\n"))
    return text[:at] + piece * (REPEATED_CHARACTERS // len(piece)) + text[at:]


def by_text(rng, text, words=(), lines=()):
    """The bytes of a text file after any kind of damage. `words` and `lines` are others that its format knows."""
    way = rng.random()
    if way < 0.01:
        return by_repeat(rng, text).encode()
    if way < 0.05:
        return by_byte(rng, text.encode())
    if way < 0.45:
        text = by_line(rng, text, lines) or "\n"
    if way > 0.7:
        text = by_number(rng, text)
    elif way > 0.35:
        text = by_word(rng, text, words)
    return text.encode()


def by_field(rng, data, span=None):
    """Changes whole numbers of 1, 2 or 4 bytes within `span`, often by little, as offsets and counts go wrong."""
    data, span = bytearray(data), span or range(len(data))
    for _ in few(rng):
        width = rng.choice((1, 2, 4, 4, 4))
        at = min(rng.choice(span), len(data) - width) // width * width
        old = int.from_bytes(data[at : at + width], "little")
        near = (old + 1, old - 1, old + 4, old - 4, old * 2, rng.randrange(20), rng.randrange(len(data)))
        new = rng.choice(near if rng.random() < 0.7 else EDGES)
        data[at : at + width] = (new % 256**width).to_bytes(width, "little")
    return bytes(data)


def by_binary(rng, data):
    return by_field(rng, data) if rng.random() < 0.6 else by_byte(rng, data)


def by_command(rng, stream, npu):
    """Changes fields to values that the parser knows, and adds, drops and repeats commands."""
    commands, known = list(decode(stream, npu)), list(command_set(npu).by_name.values())
    for _ in few(rng):
        at, way = rng.randrange(len(commands)), rng.random()
        if way < 0.6:
            commands[at] = _with_changed_field(rng, commands[at])
        elif way < 0.9:
            at = rng.choice([n for n, each in enumerate(commands) if each.command.is_action] or [0])
            added = Instruction(rng.choice(known), 0) if way < 0.85 else rng.choice(commands)
            commands.insert(at, _with_changed_field(rng, added))
        else:
            del commands[at]
    return encode(commands)


def _with_changed_field(rng, found):
    if not found.command.fields:
        return found
    field = rng.choice(found.command.fields)
    old = (found.operand & field.mask) >> field.low_bit
    near = (0, -1, old + 1, old - 1, 2 * old + 1, old // 2, -old, rng.randrange(20))
    value = rng.choice(list(field.meanings) or (*near, rng.choice(EDGES), rng.getrandbits(rng.randint(1, field.width))))
    return found._replace(operand=found.operand & ~field.mask | value << field.low_bit & field.mask)


def _parts(node):
    """Those of a dictionary, a list or an object."""
    return vars(node) if hasattr(node, "__dict__") else node


def _paths(node):
    """The keys that lead to each value in a tree."""
    parts = _parts(node)
    if isinstance(parts, dict | list):
        for key in parts if isinstance(parts, dict) else range(len(parts)):
            if parts[key] is not None:
                yield (key,)
                yield from ((key, *rest) for rest in _paths(parts[key]))


def _replaced(node, path, change):
    """It copies only what lies on the path."""
    if not path:
        return change(node)
    node = copy.copy(node)
    _parts(node)[path[0]] = _replaced(_parts(node)[path[0]], path[1:], change)
    return node


def value_damage(tree, odd=(None,)):
    """`by_value` for one tree, as a function of `rng` alone. It lists the tree's values once."""
    paths = list(_paths(tree))

    def damaged(rng):
        def change(value):
            return rng.choice(odd) if rng.random() < 0.25 else _changed(rng, value)

        result, chosen = tree, dict.fromkeys(rng.choice(paths) for _ in few(rng))
        for path in sorted(chosen, key=len, reverse=True):  # the deepest first, while its path still leads to it
            result = _replaced(result, path, change)
        return result

    return damaged


def by_value(rng, tree, odd=(None,)):
    """A copy of a parsed file, in which some values have changed. Most keep their type, and others become `odd`."""
    return value_damage(tree, odd)(rng)


def _changed(rng, value):
    if isinstance(value, int | np.number):
        number = rng.choice((rng.choice(EDGES), rng.randrange(20)))
        return number if isinstance(value, int) else np.int64(number).astype(value.dtype)[()]
    if isinstance(value, float):
        return rng.choice((0.0, -value, value * 1000, value / 1000, 1e308, 5e-324, float("inf"), float("nan")))
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "O" or not value.size or rng.random() < 0.3:
            return np.resize(value, rng.choice((0, 1, value.size // 2, value.size + 1, 70)))
        value = value.copy()
        value.flat[rng.randrange(value.size)] = np.int64(rng.choice((*EDGES, *range(12)))).astype(value.dtype)
        return value
    if isinstance(value, bytes):
        return by_byte(rng, value)
    if isinstance(value, list | str):
        return rng.choice((value[:0], value[1:], value[:-1], value * 2, value[::-1], value[:1] * 70))
    if isinstance(value, dict):
        return {key: part for key, part in value.items() if rng.random() < 0.8}
    return value
