"""Ways to damage an input: by byte, and by field, which gets past the first checks."""

import copy
import re

import numpy as np

from npudriver.isa.stream import Instruction, command_set, decode, encode

EDGES = (0, 1, 2, 3, 7, 8, 16, 64, 65, 127, 128, 255, 256, 65535, 65536, 2**31 - 1, -1, -2, -16, -(2**31))
ODD_VALUES = (None, True, "", "x", "\0", "\ud800", "..", 0.5, float("nan"), float("inf"), 2**63, 10**400, [], {})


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


def _slots(node):
    """Each container in a tree of dictionaries, lists and objects, with each of its keys."""
    parts = vars(node) if hasattr(node, "__dict__") else node
    if isinstance(parts, dict | list):
        for key in list(parts) if isinstance(parts, dict) else range(len(parts)):
            yield parts, key
            yield from _slots(parts[key])


def by_value(rng, tree, odd=(None,)):
    """A copy of a parsed file, in which some values have changed. Most keep their type, and others become `odd`."""
    tree = copy.deepcopy(tree)
    for _ in few(rng):
        parts, key = rng.choice([(parts, key) for parts, key in _slots(tree) if parts[key] is not None])
        parts[key] = rng.choice(odd) if rng.random() < 0.25 else _changed(rng, parts[key])
    return tree


def _changed(rng, value):
    if isinstance(value, int | np.number):
        number = rng.choice((rng.choice(EDGES), rng.randrange(20)))
        return number if isinstance(value, int) else np.int64(number).astype(value.dtype)[()]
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
