import subprocess

import pytest

from npudriver import Error
from tests.driver.samples import compiled, small_model


@pytest.fixture
def vela_runs(tmp_path, monkeypatch):
    runs, real = [], subprocess.run
    monkeypatch.setenv("NPUSIM_CACHE", str(tmp_path))
    monkeypatch.setattr(subprocess, "run", lambda command, **options: runs.append(command) or real(command, **options))
    return runs


def test_the_cache_serves_only_an_identical_compilation(vela_runs):
    first = compiled(small_model())
    assert compiled(small_model()) == first
    assert len(vela_runs) == 1
    compiled(small_model(), "--optimise", "Size")
    compiled(small_model(), npu="ethos-u55-64")
    compiled(small_model("int16"))
    assert len(vela_runs) == 4


def test_a_damaged_cache_entry_is_made_again(vela_runs, tmp_path):
    first = compiled(small_model())
    (entry,) = tmp_path.rglob("*.zip")
    entry.write_bytes(entry.read_bytes()[:100])
    assert compiled(small_model()).output == first.output
    assert len(vela_runs) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--accel=ethos-u55-32"], "use npusim's --npu"), (["--optimise", "Fast"], "could not compile.*'Fast'")],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(Error, match=cause):
        compiled(small_model(), *options)
