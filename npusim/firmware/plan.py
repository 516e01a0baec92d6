"""What a user asks of one boot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from npudriver.errors import Error
from npusim.config import Config
from npusim.firmware import corstone, semihosting
from npusim.firmware.image import DataFile
from npusim.firmware.signs import Wishes
from npusim.firmware.timing import UNSET_SYSTEM
from npusim.support.quantities import SECONDS, parse_size, quantity

_ADDRESS = re.compile(r"0x[\da-f]{1,16}|\d{1,20}")


class Dump(NamedTuple):
    path: str
    address: int
    size: int


@dataclass(frozen=True)
class Plan:
    image: str
    config: Config  # of which the NPU, the system and its settings count
    data: Sequence[DataFile] = ()
    dumps: Sequence[Dump] = ()
    sources: Sequence[str] = ()
    timeout: float | None = None  # in seconds
    wishes: Wishes = field(default_factory=Wishes)
    semihosting: "semihosting.Settings | None" = field(default_factory=semihosting.Settings)  # None turns it off
    joined_uarts: Sequence[int] = ()  # those that write to the console too
    is_traced: bool = False


def unset_config(config: Config) -> Config:
    """With the system that firmware finds on Arm's FVP."""
    return replace(config, system=UNSET_SYSTEM)


def seconds_in(text: str) -> float:
    seconds = quantity(text, SECONDS)
    if not seconds:
        raise Error(f"'{text}' is not a time limit; give a number of seconds above 0")
    return float(seconds)


def data_file(text: str) -> DataFile:
    """From FILE@ADDRESS."""
    path, _, address = text.rpartition("@")
    if not path:
        raise Error(f"'{text}' is not FILE@ADDRESS, as in model.tflite@0x90000000")
    return DataFile(path, address_in(address))


def dump(text: str) -> Dump:
    """From FILE@ADDRESS,SIZE."""
    path, _, place = text.rpartition("@")
    address, comma, size = place.partition(",")
    if not (path and comma):
        raise Error(f"'{text}' is not FILE@ADDRESS,SIZE, as in output.bin@0x93000000,1000")
    wanted = Dump(path, address_in(address), parse_size(size))
    if not corstone.memory_at(wanted.address, wanted.size):
        raise Error(f"{path} cannot be dumped: {corstone.why_outside(wanted.address, wanted.size)}")
    return wanted


def address_in(text: str) -> int:
    digits = text.strip().lower().replace("_", "")
    if not _ADDRESS.fullmatch(digits):
        raise Error(f"'{text}' is not an address such as 0x90000000")
    return int(digits, 16 if digits.startswith("0x") else 10)
