from typing import NamedTuple

import pytest

from npusim.cli import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def npusim(tmp_path, monkeypatch, capsys):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: Finished(main([str(word) for word in arguments]), *capsys.readouterr())
