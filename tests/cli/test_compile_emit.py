import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from npusim import Simulator
from npusim.compiler.loading import model_in
from npusim.debug.emitting import trial
from npusim.demo.layers import conv, softmax
from tests.compiler.exports import write_export
from tests.debug.emitting.models import as_custom, detector, one_layer, with_constants_outside
from tests.missing import give_up
from tests.models import whole
from tests.models.case import CaseGraph
from tests.tosa_graph import TosaGraph

SAMPLE_BOARD = Path(__file__).parent.parent / "samples/version2/board.toml"
STRICT = ("-Wall", "-Wextra", "-Werror", "-pedantic")
ODD_NAME = '3 "模型" ??-*\\\n\udcff'
USER = """
#include <stdio.h>
#include "NAME.h"
#include "NAME.h"
#ifdef __cplusplus
enum Status { kTfLiteOk };
struct Resolver { int added; Status AddEthosU() { ++added; return kTfLiteOk; } };
#endif
int main(void) {
#ifdef __cplusplus
    Resolver resolver = {0};
    if (!PREFIX_ADD_OPERATORS(resolver) || resolver.added != PREFIX_OPERATORS) return 1;
#endif
    return (size_t)NAME % 16 || fwrite(NAME, 1, sizeof NAME, stdout) != PREFIX_SIZE;
}
"""


@pytest.fixture(scope="module")
def compiled(demo_model):
    return Simulator(demo_model).program.compiler.output


def saved(model, name="model.tflite"):
    Path(name).write_bytes(model)
    return name


def macros(header):
    return {name: int(value) for name, value in re.findall(r"_(?:VELA|CPU)_(\w+) (\d+)", Path(header).read_text())}


def tool(name, *arguments):
    if not shutil.which(name):
        give_up(f"{name} is not installed")
    return subprocess.run([name, *arguments], check=True, capture_output=True, text=True).stdout


def test_both_forms_hold_velas_file_and_the_header_has_what_is_printed(npusim, demo_model, compiled):
    ran = npusim("compile", saved(Path(demo_model).read_bytes()), "--emit", "tflite,c")
    assert ran.status == 0
    assert sorted(os.listdir("build")) == ["model_vela.c", "model_vela.h", "model_vela.tflite"]
    assert Path("build/model_vela.tflite").read_bytes() == model_in("build/model_vela.c") == compiled
    sizes = macros("build/model_vela.h")
    assert f"Arena     {sizes['ARENA_SIZE']:,} bytes" in ran.out
    [planned] = (memory.size for memory in Simulator(compiled).program.memories if memory.role == "arena")
    assert planned < sizes.pop("ARENA_SIZE") < planned + 1024
    assert sizes == {"SIZE": len(compiled), "FAST_MEMORY_SIZE": 0, "RESOURCE_VARIABLES": 0, "OPERATORS": 1}
    assert "MicroMutableOpResolver<1> resolver;\n          resolver.AddEthosU();" in ran.out


@pytest.mark.parametrize(
    ("words", "suffixes"),
    [(["c"], "c h"), (["TFLite"], "tflite"), ([" C , tflite,"], "c h tflite"), (["c", "c tflite"], "c h tflite")],
)
def test_the_forms_may_be_said_in_several_ways(npusim, compiled, words, suffixes):
    assert npusim("compile", saved(compiled), *(f"--emit={word}" for word in words)).status == 0
    assert sorted(os.listdir("build")) == [f"model_vela.{suffix}" for suffix in suffixes.split()]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--emit", "tflite,cc"], "Choose from: tflite, c"),
        (["--emit", ","], "Choose from: tflite, c"),
        (["--emit", ""], "Choose from: tflite, c"),
        (["--emit", "c", "--delegate", "0"], "whole model"),
        (["--emit", "c", "--vela", "--output-format raw"], "--output-format raw"),
    ],
)
def test_options_that_cannot_be_met_are_refused(npusim, demo_model, options, reason):
    ran = npusim("compile", demo_model, *options)
    assert (ran.status, reason in ran.err, os.listdir()) == (2, True, [])


def test_what_is_no_tflite_is_refused(npusim, compiled, tmp_path):
    npusim("compile", saved(compiled), "-o", "bundle")
    write_export(tmp_path)
    graph, shape = TosaGraph(), (1, 4, 5, 6)
    operands = [graph.input(name, shape, "int32") for name in "ab"]
    tosa = saved(graph.model(graph.operator("ADD", operands, "sum", shape, "int32")), "sum.tosa")
    [pte] = tmp_path.glob("*.pte")
    reasons = {"bundle": "holds a .tflite", "bundle/cmdstream.bin": "holds a .tflite", pte: "ExecuTorch", tosa: "TOSA"}
    for model, reason in reasons.items():
        ran = npusim("compile", model, "--emit", "c")
        assert (ran.status, reason in ran.err, Path("build").exists()) == (2, True, False)


@pytest.mark.parametrize(("library", "user"), [("gcc", "gcc"), ("gcc", "g++"), ("g++", "gcc")])
def test_c_and_cpp_link_the_array_whatever_the_models_name(npusim, compiled, library, user):
    assert npusim("compile", saved(compiled, f"{ODD_NAME}.tflite"), "--emit", "c", "-o", ".").status == 0
    name = "model_3_u6a21u578b_udcff_vela"
    Path("main.c").write_text(USER.replace("NAME", name).replace("PREFIX", name.upper()))
    tool(library, *STRICT, "-c", f"{name}.c", "-o", "model.o")
    tool(user, *STRICT, "main.c", "model.o")
    assert subprocess.check_output("./a.out") == compiled


def test_the_array_goes_in_the_section_that_is_named(npusim, compiled):
    npusim("compile", saved(compiled), "--emit", "c")
    tool("arm-none-eabi-gcc", *STRICT, '-DMODEL_VELA_SECTION=".nn_model"', "-c", "build/model_vela.c")
    assert re.search(rf"\.nn_model +{len(compiled):08x} .* 2\*\*4", tool("arm-none-eabi-objdump", "-h", "model_vela.o"))


def test_an_operators_name_cannot_end_the_headers_comment(npusim):
    model = saved(whole.with_custom_operator("*/ #error /* ??/"))
    ran = npusim("compile", model, "--emit", "c", "--cpu-only")
    assert (ran.status, "no kernel for */ #error" in ran.err) == (1, True)
    assert "does not count what these kernels take" in ran.out
    tool("gcc", *STRICT, "-std=c99", "-fsyntax-only", "build/model_cpu.c")
    assert "Warning: TFLite Micro has no kernel" in Path("build/model_cpu.h").read_text()


def test_a_compiled_file_stays_as_it_is_and_comes_back_from_its_array(npusim, compiled):
    before = os.stat(saved(compiled, "kws_vela.tflite")).st_ino
    ran = npusim("compile", "kws_vela.tflite", "--emit", "tflite,c", "-o", ".")
    assert (ran.status, os.stat("kws_vela.tflite").st_ino) == (0, before)
    assert "Kept      kws_vela.tflite" in ran.out
    assert npusim("compile", "kws_vela.c:kws_vela", "--emit", "tflite").status == 0
    assert Path("build/kws_vela.tflite").read_bytes() == compiled


def test_the_source_model_is_never_replaced(npusim, demo_model):
    source = Path(demo_model).read_bytes()
    ran = npusim("compile", saved(source, "kws_vela.tflite"), "--emit", "tflite,c", "-o", ".")
    assert (ran.status, "-o" in ran.err, os.listdir()) == (2, True, ["kws_vela.tflite"])
    assert Path("kws_vela.tflite").read_bytes() == source


def test_all_files_are_written_or_none(npusim, compiled):
    Path("build/model_vela.h").mkdir(parents=True)
    assert npusim("compile", saved(compiled), "--emit", "tflite,c").status == 2
    assert npusim("compile", saved(compiled, "m" * 245 + ".tflite"), "--emit", "tflite,c").status == 2
    assert os.listdir("build") == ["model_vela.h"]


def test_the_cache_of_dedicated_sram_is_told_apart(npusim, demo_model):
    ran = npusim("compile", demo_model, "--emit", "tflite,c", "--npu", "u65-256", "--memory-mode", "Dedicated_Sram")
    [file], [header] = Path("build").glob("*.tflite"), Path("build").glob("*.h")
    [fast] = (memory.size for memory in Simulator(file).program.memories if memory.role == "fast")
    assert f"Fast      {fast:,} bytes" in ran.out
    # Vela plans the cache at the arena's start too, so TFLite Micro keeps room for it there.
    assert macros(header)["ARENA_SIZE"] > macros(header)["FAST_MEMORY_SIZE"] == fast


def test_the_overhead_counts_against_a_boards_memory(npusim, compiled):
    [planned] = (memory.size for memory in Simulator(compiled).program.memories if memory.role == "arena")
    Path("board.toml").write_text(SAMPLE_BOARD.read_text().replace('"512KiB"', str(planned + 16)))
    assert npusim("compile", saved(compiled), "--board", "board.toml").status == 0
    ran = npusim("compile", "model.tflite", "--board", "board.toml", "--emit", "c")
    excess = macros("build/model_vela.h")["ARENA_SIZE"] - planned - 16
    assert ran.status == 1
    assert re.search(rf"with TFLite Micro's overhead, .* sram is .*\({excess:,} bytes\) too small", ran.err)


def test_cpu_only_gives_the_source_model_and_its_resource_variables(npusim):
    model = whole.accumulator(3)
    ran = npusim("compile", saved(model), "--emit", "tflite,c", "--cpu-only")
    assert (ran.status, Path("build/model_cpu.tflite").read_bytes()) == (0, model)
    assert "MicroResourceVariables::Create(allocator, 1)" in ran.out
    assert "AddEthosU" not in ran.out
    assert macros("build/model_cpu.h")["RESOURCE_VARIABLES"] == 1


def test_a_cut_model_is_the_one_that_is_written(npusim):
    ran = npusim("compile", saved(whole.float_sandwich()), "--emit", "tflite", "--cpu-only", "--cut", "real")
    assert [tensor.name for tensor in Simulator("build/model_cpu.tflite", cpu_only=True).program.outputs] == ["real"]
    assert (ran.status, "AddSin" in ran.out) == (0, False)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: whole.float_sandwich("GELU"), "TFLite Micro has no kernel for GELU"),
        (lambda: one_layer(conv, (1, 4, 4, 8), 8, dtype="uint8"), "cannot run: TFLite Micro says"),
        (lambda: detector(shaped=False), "have no shapes"),
        (with_constants_outside, "after the FlatBuffer"),
        (detector, None),
        (lambda: one_layer(softmax, (1, 1001)), None),  # on equal inputs, its kernel overflows
    ],
)
def test_what_tflite_micro_cannot_run_is_a_finding(npusim, build, reason):
    pytest.importorskip("tflite_micro")
    ran = npusim("compile", saved(build()), "--emit", "tflite", "--cpu-only")
    assert ran.status == (1 if reason else 0)
    assert reason in ran.err if reason else not ran.err
    assert Path("build/model_cpu.tflite").exists()


def test_what_was_not_counted_or_tried_is_named(npusim, monkeypatch):
    monkeypatch.setattr(trial, "installed", lambda: ())
    ran = npusim("compile", saved(as_custom(whole.float_sandwich("CUSTOM"), "SignalRfft")), "--emit", "c", "--cpu-only")
    assert (ran.status, "resolver.AddRfft();" in ran.out) == (0, True)
    assert "so add that: SignalRfft" in ran.out
    assert "were not tried" in ran.out


def test_an_operator_without_its_operands_is_an_error(npusim):
    graph = CaseGraph(0)
    model = graph.to_bytes([graph.apply("CONV_2D", [graph.feed((1, 4))])])
    ran = npusim("compile", saved(model), "--emit", "c", "--cpu-only")
    assert (ran.status, "damaged" in ran.err, Path("build").exists()) == (2, True, False)
