"""Each option is declared once, and reaches every place where a user can give it."""

import inspect
import pickle
import shlex
from collections import Counter
from pathlib import Path

import click
import pytest

import npusim
from npudriver import files
from npusim.cli.options import config_options
from npusim.config import OPTIONS, Config
from npusim.simulator import deployment_of

USUAL = ["npu", "system", "memory_mode", "overrides"]
POSITIONAL = {
    npusim.Simulator: ["path", *USUAL],
    npusim.inspect: ["path", *USUAL],
    npusim.disasm: ["path", *USUAL],
    npusim.check: ["path", *USUAL],
    npusim.write_bundle: ["path", "output", *USUAL],
    npusim.asm: ["text", "npu"],
    npusim.sweep: ["paths", "vary"],
}
RELEASED_DEFAULTS = {
    "npu": None,
    "system": "corstone-fvp",
    "memory_mode": None,
    "overrides": None,
    "vela_options": (),
    "retune": False,
    "delegate": None,
    "vela_command": None,
}


def config_from(words):
    @click.command()
    @config_options("regions", "source")
    def command(config):
        return config

    return command.main(words, standalone_mode=False)


def test_simulator_lists_every_option_and_hands_it_on(monkeypatch):
    """Its parameters are written out, so that editors show them."""
    assert list(inspect.signature(npusim.Simulator).parameters) == ["path", *OPTIONS]
    made = []
    monkeypatch.setattr("npusim.simulator.deploy", lambda path, config: made.append(config))
    monkeypatch.setattr(npusim.Simulator, "_start", lambda self, deployment: None)
    given = {name: name for name in OPTIONS} | {"overrides": {"a": 1}, "regions": {1: 2}, "vela_options": ("-x",)}
    given["cut"] = ("tensor",)
    given["board"] = given["system"]  # two different ones are refused
    npusim.Simulator("model", **given)
    npusim.Simulator("model")
    assert [config.said() for config in made] == [given, {}]


@pytest.mark.parametrize("function", POSITIONAL)
def test_the_released_signatures_hold(function):
    parameters = inspect.signature(function).parameters
    positional = [name for name, each in parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    assert positional == POSITIONAL[function]
    assert {name: parameters[name].default for name in RELEASED_DEFAULTS} == RELEASED_DEFAULTS
    assert ("regions" in parameters) == (function in (npusim.Simulator, npusim.check))
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("function", POSITIONAL)
@pytest.mark.parametrize("keyword", ["memory_mod", "config"])
def test_a_keyword_that_is_no_option_is_refused_by_name(function, keyword):
    arguments = ["model", "folder"] if function is npusim.write_bundle else ["model"]
    with pytest.raises(TypeError, match=f"{function.__name__}.* unexpected keyword argument '{keyword}'"):
        function(*arguments, **{keyword: None})


def test_a_config_is_printed_as_the_flags_that_give_it():
    config = Config(
        "u55-64",
        "my board.toml",
        "Sram_Only",
        {"clock": "1e8", "ext.max_reads": "3"},
        vela_options=["--optimise", "Size", "a b"],
        retune=True,
        regions={0: "weights.bin", 1: 4096, 2: (1, 16)},
        delegate=0,
        source="m.tflite",
        vela_command="old/vela",
    )
    assert shlex.join(config.words()) == (
        "--npu u55-64 --memory-mode Sram_Only --system 'my board.toml' --set clock=1e8 --set ext.max_reads=3 "
        "--region 0=weights.bin --region 1=4096 --region 2=1+16 --delegate 0 --source m.tflite "
        """--vela-command old/vela '--vela=--optimise Size '"'"'a b'"'"'' --retune"""
    )
    assert config_from(config.words()) == config
    assert config_from([]).said() == {}


def test_velas_own_words_come_after_the_shorthands_so_that_they_win():
    config = config_from(["--vela=--optimise Performance", "--arena-cache-size", "1KiB", "--optimise", "size"])
    assert config.vela_options == ("--optimise", "Size", "--arena-cache-size", "1024", "--optimise", "Performance")


def test_later_settings_and_words_join_earlier_ones():
    earlier = Config("u55-32", overrides={"a": 1, "b": 2}, vela_options=["-x"])
    later = earlier.adding(npu="u55-64", overrides={"b": 3}, vela_options=["-y"])
    assert later == Config("u55-64", overrides={"a": 1, "b": 3}, vela_options=["-x", "-y"])


def test_a_simulator_keeps_what_it_was_given_though_the_caller_changes_it(demo_model):
    overrides = {"clock": 1e8}
    simulator = npusim.Simulator(demo_model, overrides=overrides)
    overrides["clock"] = 2e8
    further = simulator.with_system(overrides={"ext.max_reads": 1})
    assert deployment_of(further).config.said() == {"overrides": {"clock": 1e8, "ext.max_reads": 1}}
    assert deployment_of(further.with_system("corstone-fpga")).config.said() == {"system": "corstone-fpga"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("board.ini", "[System_Config.Board]\ncore_clock=2e8\naxi0_port=Sram\naxi1_port=OffChipFlash\n"),
        ("board.toml", "clock = 2e8"),
    ],
)
def test_a_systems_file_is_read_once(demo_model, tmp_path, monkeypatch, name, text):
    npusim.write_bundle(demo_model, tmp_path / "compiled")
    (tmp_path / name).write_text(text)
    reads, read_text = Counter(), files.read_text
    monkeypatch.setattr(files, "read_text", lambda path: reads.update([Path(path).name]) or read_text(path))
    assert npusim.Simulator(tmp_path / "compiled", system=tmp_path / name).system.clock == 2e8
    assert reads[name] == 1
    npusim.sweep(tmp_path / "compiled", {"ext.read_latency": [1, 2]}, system=tmp_path / name, jobs=1)
    assert reads[name] == 2
