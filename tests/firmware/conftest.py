import io
import itertools
from functools import cache
from typing import NamedTuple

import pytest

from npusim.cli import main
from tests.firmware.building import Kit
from tests.waiting import HANG_SECONDS


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def kit(demo_model, tmp_path_factory):
    return cache(lambda npu="u55-128": Kit(demo_model, npu, tmp_path_factory.mktemp(npu)))


@pytest.fixture
def firmware(kit, tmp_path):
    """Builds an image from the body of its main."""
    numbers = itertools.count()

    def build(body, before="", npu="u55-128", **options):
        return kit(npu).build(tmp_path / f"firmware{next(numbers)}.elf", body, before, **options)

    return build


@pytest.fixture
def npusim(tmp_path, monkeypatch, capsysbinary):
    """Runs the command line in an empty folder, with `typed` on its standard input."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, typed=""):
        (tmp_path / "typed").write_text(typed)
        with io.FileIO(tmp_path / "typed") as keyboard:
            monkeypatch.setattr("sys.stdin", keyboard)
            status = main([str(word) for word in arguments])
        return Finished(status, *(data.decode("latin-1") for data in capsysbinary.readouterr()))

    return run


@pytest.fixture
def boot(npusim):
    return lambda image, *options, **input: npusim("boot", image, "--timeout", HANG_SECONDS, *options, **input)
