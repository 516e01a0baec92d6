import subprocess

import pytest

from npudriver import Error
from npusim.compiler import vela, vela_command
from tests.driver.samples import compiled, small_model


@pytest.fixture(autouse=True)
def _started_as_in_the_product(monkeypatch):
    monkeypatch.setattr(vela, "run", vela_command.run)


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


@pytest.mark.parametrize("options", [[], ["--debug-force-legacy-core"]], ids=["regor", "legacy"])
def test_the_forked_vela_of_the_other_tests_compiles_as_a_new_one_does(options, warm_vela, tmp_path, monkeypatch):
    monkeypatch.setenv("NPUSIM_CACHE", str(tmp_path / "new"))
    new = compiled(small_model(), *options)
    monkeypatch.setenv("NPUSIM_CACHE", str(tmp_path / "forked"))
    monkeypatch.setattr(vela, "run", warm_vela.run)
    forked = compiled(small_model(), *options)
    assert (forked.output, forked.log) == (new.output, new.log)
