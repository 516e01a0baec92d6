"""What a sweep can vary, and how a value of each key is written."""

import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from npudriver.errors import Error, choose
from npudriver.npus import npu_named
from npusim.boards import settings
from npusim.boards.memory_modes import read_mode
from npusim.config import OPTIONS, Config
from npusim.support.quantities import BYTES, HERTZ, quantity

Value = str | int | float

_NO_OPTIONS = "none"
_LARGEST = 10**15
_SRAM_WORDS = ("sram", "sram_size", "sram.size", "sram_bytes", "arena")

# Each is the option of Vela's with the same name. None stands for a number.
_VELA_OPTIONS: dict[str, tuple[str, ...] | None] = {
    "optimise": ("Performance", "Size"),
    "arena_cache_size": None,
    "tensor_allocator": ("LinearAlloc", "Greedy", "HillClimb"),
    "max_block_dependency": None,
    "cpu_tensor_alignment": None,
    "hillclimb_max_iterations": None,
}
SOURCE_KEYS = ("npu", "memory_mode", *_VELA_OPTIONS, "vela", "vela_command")  # they change the stream
# The options of one word, each under its own name.
OPTION_KEYS = tuple(
    name for name, option in OPTIONS.items() if option.varies and option.flag.metavar and not option.flag.repeatable
)
LISTED_KEYS = tuple(dict.fromkeys([*SOURCE_KEYS, *OPTION_KEYS, *settings.LISTED_KEYS]))
SIZE_KEYS = ("arena_cache_size", *settings.SIZE_KEYS)


def _vela_words(text: str) -> str:
    try:
        return shlex.join(shlex.split(text)) or _NO_OPTIONS
    except ValueError as error:
        raise Error(f"cannot read Vela's options {text!r}: {error}") from None


def _mode_name(text: str) -> str:
    """A name that is not Vela's may be in the system's .ini, which is for the plan to find out."""
    with suppress(Error):
        return read_mode(text).name
    return text


_NAMES: dict[str, Callable[[str], str]] = {
    **{key: str for key in OPTION_KEYS if OPTIONS[key].flag.kind is str},
    "npu": lambda text: npu_named(text).name,
    "memory_mode": _mode_name,
    "vela": _vela_words,
    **{key: partial(choose, choices=names, what=f"value of {key}") for key, names in _VELA_OPTIONS.items() if names},
}


def key_named(spelling: Any) -> str:
    """Also takes the spelling of an option, as in --arena-cache-size, and 'vela.' before one of Vela's."""
    word = re.sub(r"[- ]", "_", str(spelling).strip().lower().lstrip("-")).removeprefix("vela.")
    if word not in LISTED_KEYS and (owners := [key for key in LISTED_KEYS if key.endswith(f".{word}")]):
        raise Error(f"unknown key '{spelling}'. Did you mean {' or '.join(map(repr, owners))}?")
    if word in _SRAM_WORDS:
        raise Error(f"unknown key '{spelling}'. Vary arena_cache_size, the SRAM that Vela may plan with")
    try:
        return choose(word.replace("optimize", "optimise"), LISTED_KEYS, "key", unlisted=settings.UNLISTED_KEYS)
    except Error as error:
        raise Error(f"{error} 'npusim sweep --help' lists the keys") from None


def is_numeric(key: str) -> bool:
    return key not in _NAMES


def number_of(key: str, text: str) -> Fraction:
    units, example = {"clock": (HERTZ, "500e6 or 500MHz")}.get(key, ({}, "64"))
    if key in SIZE_KEYS:
        units, example = BYTES, "4096 or 256KiB"
    found = quantity(text, units)
    if found is None or found > _LARGEST:
        raise Error(f"{key} takes a number that is not negative, such as {example}, not '{text.strip()}'")
    return found


def plain_number(number: Fraction) -> int | float:
    return int(number) if number.denominator == 1 else float(number)


def value_of(key: str, text: str) -> Value:
    return plain_number(number_of(key, text)) if is_numeric(key) else _NAMES[key](text.strip())


def vela_flag(key: str) -> str | None:
    return f"--{key.replace('_', '-')}" if key in _VELA_OPTIONS else None


def config_at(point: Mapping[str, Value], fixed: Config) -> Config:
    """What all points share, with this point's values."""
    options: dict[str, Any] = {key: OPTIONS[key].flag.read(point[key]) for key in OPTION_KEYS if key in point}
    overrides = {key: value for key, value in point.items() if key in settings.KEYS}
    words = (*_vela_options(point), *fixed.vela_options)
    return replace(fixed, **options, overrides={**fixed.overrides, **overrides}, vela_options=words)


def _vela_options(point: Mapping[str, Value]) -> tuple[str, ...]:
    named = (word for key in _VELA_OPTIONS if key in point for word in (str(vela_flag(key)), str(point[key])))
    others = str(point.get("vela", _NO_OPTIONS))
    return (*named, *(() if others.lower() == _NO_OPTIONS else shlex.split(others)))


def value_text(key: str, value: Value) -> str:
    """As a person would write it."""
    if isinstance(value, str):
        return value
    if key == "clock":
        return f"{value / 1e6:.10g}MHz"
    return f"{value // 1024:.0f}KiB" if key in SIZE_KEYS and value and not value % 1024 else f"{value:.10g}"
