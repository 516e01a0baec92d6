"""For the same file and options, npusim's stream is that of the plain `vela` command."""

import json
import shlex
import sys

import pytest
from ethosu.vela import vela as plain_vela

import npusim
from npudriver.formats.tflite import TfliteModel
from npusim.boards.vela_ini import SYSTEM, arms_sections
from npusim.demo.layers import conv
from npusim.explore.repeat import command_of
from tests.models.case import CaseGraph

VENDOR = """\
[System_Config.Ethos_U55_Board]
core_clock=400e6
axi0_port=Sram
axi1_port=OffChipFlash
Sram_clock_scale=0.75
Sram_burst_length=8
Sram_read_latency=29
OffChipFlash_clock_scale=0.125
OffChipFlash_burst_length=16
OffChipFlash_read_latency=60

[System_Config.Rev B]
inherit=System_Config.Ethos_U55_Board

[System_Config.Ethos_U65_High_End]
axi0_port=Dram
axi1_port=Sram
Sram_clock_scale=0.5
Dram_clock_scale=0.25

[System_Config.From_Arm]
inherit=System_Config.Ethos_U65_Mid_End
Dram_read_latency=77

[Memory_Mode.Roomy]
const_mem_area=Axi1
arena_mem_area=Axi0
cache_mem_area=Axi0

[Memory_Mode.Tight]
inherit=Memory_Mode.Roomy
arena_cache_size=40960

[Memory_Mode.Swapped]
const_mem_area=Axi0
arena_mem_area=Axi0
cache_mem_area=Axi1
arena_cache_size=20480"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a vendor's file, and a model whose schedule depends on the bandwidth and on the room in SRAM."""
    folder, graph = tmp_path_factory.mktemp("vendor"), CaseGraph(4)
    x = graph.feed((1, 12, 12, 32))
    for depth in (96, 64, 128):
        x = conv(graph, x, depth)
    (folder / "net.tflite").write_bytes(graph.to_bytes([x]))
    (folder / "board.ini").write_text(VENDOR)
    return folder


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def content(program):
    return [node.payload.stream for node in program.npu_nodes], [memory.data or b"" for memory in program.memories]


def plain(folder, npu, options=""):
    assert plain_vela.main(["net.tflite", "--accelerator-config", f"ethos-{npu}", *shlex.split(options)]) == 0
    return content(TfliteModel((folder / "output/net_vela.tflite").read_bytes()).program(None))


def said(simulator):
    return "; ".join(simulator.estimate().assumptions)


@pytest.mark.parametrize(
    ("npu", "mode", "remark"),
    [
        ("u55-128", None, None),
        ("u55-128", "Sram_Only", None),
        ("u65-256", None, "the cache is capped at 384 KiB"),
        ("u85-256", "Dedicated_Sram", "no cap on the cache"),
    ],
)
def test_with_no_ini(folder, npu, mode, remark):
    simulator = npusim.Simulator("net.tflite", npu, memory_mode=mode)
    assert content(simulator.program) == plain(folder, npu, f"--memory-mode {mode}" if mode else "")
    assert remark in said(simulator) if remark else said(simulator) == ""
    assert ("--memory-mode" in command_of(simulator, simulator.estimate())) == bool(mode)


def test_the_default_npu_is_said_to_be_assumed():
    assert "ethos-u55-128, the default" in said(npusim.Simulator("net.tflite"))


@pytest.mark.parametrize("overrides", [{}, {"ext.read_latency": 99}])
@pytest.mark.parametrize(("section", "npu"), [("Ethos_U65_Mid_End", "u65-256"), ("Ethos_U85_SYS_DRAM_Mid", "u85-256")])
def test_the_default_npu_is_of_the_sections_family(section, npu, overrides):
    simulator = npusim.Simulator("net.tflite", system=f"Arm/vela.ini:{section}", overrides=overrides)
    assert simulator.program.npu.name == f"ethos-{npu}"
    assert f"{npu}, the default" in said(simulator)


@pytest.mark.parametrize("section", arms_sections(SYSTEM))
def test_each_section_of_velas_own_file_needs_no_further_option(folder, section):
    npu = f"{section.split('_')[1].lower()}-256"
    mode = "Dedicated_Sram_384KB" if arms_sections(SYSTEM)[section]["axi1_port"] == "Dram" else "Shared_Sram"
    simulator = npusim.Simulator("net.tflite", npu, f"Arm/vela.ini:{section}")
    options = f"--config Arm/vela.ini --system-config {section} --memory-mode {mode}"
    assert content(simulator.program) == plain(folder, npu, options)
    assert f"memory mode {mode}" in said(simulator)


@pytest.mark.parametrize(
    ("npu", "section", "mode", "arms", "ports"),
    [
        ("u55-128", "Ethos_U55_Board", "Roomy", "", {"constants": "ext", "arena": "sram"}),
        ("u55-128", "Rev B", "Tight", "", {"constants": "ext", "arena": "sram"}),
        ("u65-256", "Ethos_U65_High_End", "Swapped", "", {"constants": "ext", "arena": "ext", "fast": "sram"}),
        ("u65-256", "From_Arm", "Dedicated_Sram_256KB", "--config Arm/vela.ini", {"arena": "ext", "fast": "sram"}),
    ],
)
def test_with_a_vendors_ini(folder, npu, section, mode, arms, ports):
    simulator = npusim.Simulator("net.tflite", npu, f"board.ini:{section}", mode.lower())
    options = f"{arms} --config board.ini --system-config '{section}' --memory-mode {mode}"
    assert content(simulator.program) == plain(folder, npu, options)
    result = simulator.estimate()
    assert result.memory_mode == mode and "afresh" not in said(simulator)
    assert ports.items() <= {memory.role: memory.port for memory in result.memories if memory.size}.items()


def test_the_model_shows_a_change_of_name_or_of_mode(folder):
    """Else the tests above would prove little."""
    choices = (("Ethos_U55_Board", "Roomy"), ("'Rev B'", "Roomy"), ("'Rev B'", "Tight"))
    first, renamed, tight = (
        plain(folder, "u55-128", f"--config board.ini --system-config {section} --memory-mode {mode}")
        for section, mode in choices
    )
    assert first != renamed != tight


def test_the_file_may_come_among_velas_own_options(folder):
    options = ["--config", "board.ini", "--system-config=Rev B"]
    simulator = npusim.Simulator("net.tflite", "u55-128", memory_mode="Tight", vela_options=options)
    assert content(simulator.program) == plain(folder, "u55-128", shlex.join([*options, "--memory-mode", "Tight"]))


def test_a_file_that_vela_cannot_read_gives_the_stream_of_a_clean_one(folder):
    (folder / "loud.ini").write_text("\ufeff" + VENDOR.replace("Sram\n", "SRAM  ; fast\n"), encoding="utf-8")
    simulator = npusim.Simulator("net.tflite", "u55-128", "loud.ini:Ethos_U55_Board")
    options = "--config board.ini --system-config Ethos_U55_Board --memory-mode Roomy"
    assert content(simulator.program) == plain(folder, "u55-128", options)
    assert "written out afresh" in said(simulator)


def test_a_compiled_file_takes_a_vendors_mode(folder):
    plain(folder, "u65-256", "--config board.ini --system-config Ethos_U65_High_End --memory-mode Swapped")
    result = npusim.Simulator("output/net_vela.tflite", None, "board.ini:Ethos_U65_High_End", "Swapped").estimate()
    assert {memory.role: memory.port for memory in result.memories}["arena"] == "ext"
    assert (result.system.sram.beats_per_cycle, result.system.ext.beats_per_cycle) == (0.5, 0.25)


def test_a_sweep_varies_a_vendors_modes():
    rows = npusim.sweep("net.tflite", {"memory_mode": ["Tight"]}, npu="u55-128", system="board.ini:Rev B", jobs=1)
    alone = npusim.Simulator("net.tflite", "u55-128", "board.ini:Rev B", "Tight").estimate()
    assert [(row["memory_mode"], row["cycles"]) for row in rows] == [("Tight", alone.cycles)]


@pytest.mark.parametrize(
    ("npu", "mode", "old", "new", "cause"),
    [
        ("u55-128", "Tihgt", "", "", "Did you mean 'Tight'"),
        ("u55-128", "Dedicated_Sram_384KB", "", "", "read-only on ethos-u55-128"),
        ("u65-256", "Dedicated_Sram", "", "", "where Rev B has OffChipFlash"),
        ("u55-128", "Tight", "40960", "40KB", r"Memory_Mode.Tight\]: arena_cache_size must be a whole number"),
        ("u55-128", "Tight", "arena_cache_size=4", "arena_cach_size=4", "Did you mean 'arena_cache_size'"),
        ("u55-128", "Roomy", "const_mem_area=Axi1", "const_mem_area=Flash", "unknown port for const_mem_area"),
    ],
)
def test_a_mistake_in_a_mode_is_named(folder, npu, mode, old, new, cause):
    (folder / "slip.ini").write_text(VENDOR.replace(old, new))
    with pytest.raises(npusim.Error, match=cause):
        npusim.Simulator("net.tflite", npu, "slip.ini:Rev B", mode)


def vendors_vela(path, version, *extra):
    """A Vela that has a version and defaults of its own, and keeps the arguments of its last compilation."""
    path.write_text(
        f"#!{sys.executable}\nimport json, sys\n"
        f"if '--version' in sys.argv:\n    print({version!r})\n    sys.exit()\n"
        "json.dump(sys.argv, open(sys.argv[0] + '.json', 'w'))\n"
        f"from ethosu.vela.vela import main\nsys.exit(main(sys.argv[1:] + {list(extra)!r}))\n"
    )
    path.chmod(0o755)
    return path


def test_another_vela_compiles_and_is_named(folder, tmp_path):
    command = vendors_vela(tmp_path / "vela", "5.0.1+acme", "--memory-mode", "Sram_Only")
    simulator = npusim.Simulator("net.tflite", "u55-128", vela_command=command)
    result = simulator.estimate()
    assert content(simulator.program) == plain(folder, "u55-128", "--memory-mode Sram_Only")
    assert (result.memory_mode, result.versions["ethos-u-vela"]) == ("Sram_Only", "5.0.1+acme")
    assert f"Vela 5.0.1+acme ({command})" in said(simulator)
    assert f"--vela-command {command}" in command_of(simulator, result)

    vendors_vela(command, "5.0.1+acme", "--optimise", "Size")  # another build, with the same path and version
    [row] = npusim.sweep("net.tflite", npu="u55-128", vela_command=command, jobs=1)
    assert (row["memory_mode"], row["error"]) == ("Shared_Sram", None)


def test_an_early_vela_is_given_the_file_that_it_does_not_read_unasked(tmp_path):
    command = vendors_vela(tmp_path / "vela", "3.9.0", "--system-config", "Ethos_U55_Deep_Embedded")
    npusim.inspect("net.tflite", memory_mode="Sram_Only", vela_command=command)
    assert "Arm/vela.ini" in json.loads((tmp_path / "vela.json").read_text())


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "is not there"),
        ("#!/gone/python\n", "the interpreter that its first line names is gone"),
        ("#!/bin/sh\necho No module named numpy; exit 1", "not a working Vela.*No module named numpy"),
        ("#!/bin/sh\necho Python 3.11.7", "not a working Vela"),
        ("#!/bin/sh\necho 3.12.0", "Vela 3.12.0 .* the Ethos-U85 needs Vela 4.0"),
        ("#!/bin/sh\necho 4.2.0; [ $1 = --version ] || echo Error: no licence", "could not compile it: Error: no lic"),
    ],
)
def test_a_command_that_does_not_serve_is_named(tmp_path, script, cause):
    if script:
        (tmp_path / "vela").write_text(script)
        (tmp_path / "vela").chmod(0o755)
    with pytest.raises(npusim.Error, match=cause):
        npusim.Simulator("net.tflite", "u85-256", vela_command=tmp_path / "vela")


def test_another_vela_cannot_apply_to_a_compiled_file(folder):
    plain(folder, "u55-128")
    with pytest.raises(npusim.Error, match="already compiled"):
        npusim.Simulator("output/net_vela.tflite", vela_command="vela")
