"""Names for an ExecuTorch program's layers, from its TOSA files and its ETRecord."""

import csv
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import npusim
from npusim.cli import main
from npusim.compiler import vela
from tests.compiler.exports import (
    U55,
    U85,
    block,
    block_graph,
    etrecord,
    pool_alone,
    pte,
    with_a_cond,
    write_export,
    zipped,
)
from tests.driver.samples import saved, small_model

PARTS = ("conv1", "conv2", "pool")
FIRST, SECOND = ([f"{module}.{part}" for part in PARTS] for module in ("first", "second"))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names(model, **options):
    """Of the NPU's layers."""
    return [layer.name for layer in npusim.Simulator(model, **options).estimate().layers if layer.timed]


def are_made_up(found):
    return bool(found) and all(name.startswith("op") for name in found)


def notes(model, **options):
    return " | ".join(npusim.Simulator(model, **options).program.assumptions)


def two_blocks(**options):
    return pte(block("first", 1), block("second", 2), **options)


@pytest.mark.parametrize("npu", [U55, U85])
def test_the_recorded_folder_gives_each_delegate_its_own_modules(tmp_path, npu):
    model = write_export(tmp_path / "moved", npu)
    assert names(model) == FIRST + SECOND
    assert "not quite" not in notes(model)
    assert names(model, delegate=1) == SECOND


def test_a_program_in_memory_finds_its_folder(tmp_path):
    assert names(write_export(tmp_path).read_bytes()) == FIRST + SECOND


def test_a_bundle_keeps_the_names(tmp_path):
    npusim.write_bundle(write_export(tmp_path / "export"), "bundle")
    assert names("bundle") == FIRST + SECOND


def test_without_locations_the_tosa_beside_a_program_gives_its_operators_names(tmp_path):
    for name, seed in (("a.tosa", 2), ("b.tosa", 1)):
        saved(tmp_path, block("", seed, has_locations=False), name)
    expected = [f"delegate{n}/{name}" for n in (0, 1) for name in ("conv2d_1", "conv2d_2", "max_pool")]
    assert names(saved(tmp_path, two_blocks(), "model.pte")) == expected


def test_the_json_file_describes_only_the_last_delegate(tmp_path):
    graph = block_graph("second", 2, has_locations=False)
    saved(tmp_path, block("first", 1, has_locations=False), "output_tag1.tosa")
    saved(tmp_path, graph.model("max_pool"), "out.tosa")
    saved(tmp_path, json.dumps(graph.events).encode(), "debug.json")
    assert names(two_blocks(), source=tmp_path)[2:] == ["delegate0/max_pool", *SECOND]


def test_a_modules_layers_are_told_apart(tmp_path):
    graph = block_graph("net", 1)
    graph.pool("max_pool", "again")
    model = graph.model("again")
    assert names(pte(model), source=saved(tmp_path, model))[2:] == ["net.pool/max_pool2d", "net.pool/max_pool2d_1"]


def test_one_file_names_only_its_own_delegate(tmp_path):
    source = saved(tmp_path, block("second", 2))
    found = names(two_blocks(), source=source)
    assert are_made_up(found[:3])
    assert found[3:] == SECOND
    assert "is the source of delegate0" in notes(two_blocks(), source=source)
    with pytest.raises(npusim.Error, match="is not the source of delegate0"):
        npusim.Simulator(two_blocks(), source=source, delegate=0)


def test_the_same_layers_with_other_weights_are_another_export(tmp_path):
    stale = saved(tmp_path, block("stale", 3), "stale.tosa")
    model = saved(tmp_path, two_blocks(), "model.pte")
    assert are_made_up(names(model))
    assert "no TOSA in" in notes(model)
    with pytest.raises(npusim.Error, match="another export"):
        npusim.Simulator(model, source=stale)


@pytest.mark.parametrize("modules", [["left"], ["left", "right"]])
def test_twins_get_no_paths_since_nothing_tells_them_apart(tmp_path, modules):
    for module in modules:
        saved(tmp_path, pool_alone(module), f"{module}.tosa")
    model = saved(tmp_path, pte(pool_alone("left"), pool_alone("right")), "model.pte")
    assert names(model) == ["delegate0/max_pool", "delegate1/max_pool"]
    assert "other modules compile to the same" in notes(model)


def test_a_stream_that_was_compiled_otherwise_is_still_named(tmp_path):
    model = pte(block("first", 1), npu=U85, flags="--config=gone.ini --system-config=Gone --disable-fwd")
    assert names(model, source=saved(tmp_path, block("first", 1))) == FIRST


def test_of_the_recorded_flags_only_those_that_shape_the_stream_reach_vela(tmp_path, monkeypatch):
    model, seen, compile_model = (
        pte(block("first", 1), flags="--supported-ops-report --optimise Size"),
        [],
        vela.compile_model,
    )
    monkeypatch.setattr(vela, "compile_model", lambda *given: seen.append(given[-1].options) or compile_model(*given))
    assert names(model, source=saved(tmp_path, block("first", 1))) == FIRST
    assert seen == [("--optimise=Size", "--output-format", "raw")]


def test_an_etrecord_alone_names_kernels_and_the_layers_that_it_lists(tmp_path):
    saved(tmp_path, etrecord("first", "a,b"), "model_etrecord.bin")
    layers = npusim.Simulator(saved(tmp_path, two_blocks(), "model.pte")).estimate().layers
    expected = [f"{module}.{part}" for module in ("first", "a,b") for part in (*PARTS, "copy")]
    assert [layer.name for layer in layers] == ["quantize_per_tensor_0", *expected, "dequantize_per_tensor_5"]


def test_an_etrecord_does_not_guess_the_order_of_like_branches(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.compiler.exports.ZERO_POINTS", (0, 0, 0))
    model = pte(block("first", 1))
    in_turn, in_parallel = (etrecord("first", zero_points=(0, 0, 0), in_parallel=way) for way in (False, True))
    assert names(model, source=saved(tmp_path, in_turn)) == FIRST
    assert are_made_up(names(model, source=saved(tmp_path, in_parallel))[:2])


def test_an_etrecord_adds_its_paths_to_a_plain_dump(tmp_path):
    saved(tmp_path, block("", 1, has_locations=False), "out.tosa")
    saved(tmp_path, etrecord("first"), "etrecord.bin")
    layers = npusim.Simulator(pte(block("first", 1)), source=tmp_path).estimate().layers
    assert (layers[1].name, layers[1].operator) == ("first.conv1", "CONV2D")


@pytest.mark.parametrize(
    ("model", "record", "reason"),
    [
        (two_blocks, lambda: etrecord("first"), "calls 1 delegates"),
        (lambda: two_blocks(scale=0.5), lambda: etrecord("a", "b"), "the scale and the zero point"),
        (two_blocks, lambda: etrecord("a", "b", zero_points=(1, 2, 3)), "its convolutions"),
    ],
)
def test_another_programs_etrecord_is_refused(tmp_path, model, record, reason):
    path, source = saved(tmp_path, model(), "model.pte"), saved(tmp_path, record(), "etrecord.bin")
    assert are_made_up(names(path))
    assert reason in notes(path)
    with pytest.raises(npusim.Error, match=f"ETRecord of another program: .*{reason}"):
        npusim.Simulator(path, source=source)


def with_handles(text):
    return zipped({"ETRECORD_V0": "", "debug_handle_map": text, "delegate_map": "{}"})


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("etrecord.bin", lambda: etrecord("first")[:900], "truncated or damaged"),
        ("etrecord.bin", lambda: with_handles("[" * 100_000), "truncated or damaged"),
        ("etrecord.bin", lambda: with_handles("7"), "truncated or damaged"),
        ("etrecord.bin", lambda: with_handles("{}"), "no method 'forward'"),
        ("etrecord.bin", lambda: zipped({"data.pkl": ""}), "not an ETRecord"),
        ("a.tosa", lambda: block("first", 1)[:200], "truncated or damaged"),
        ("a.tosa", small_model, "not the source of an ExecuTorch program"),
    ],
)
def test_a_bad_file_is_an_error_only_if_it_was_asked_for(tmp_path, name, data, message):
    model, source = saved(tmp_path, two_blocks(), "model.pte"), saved(tmp_path, data(), name)
    assert are_made_up(names(model))
    with pytest.raises(npusim.Error, match=message):
        npusim.Simulator(model, source=source)


@pytest.mark.parametrize(("source", "message"), [(".", "holds no"), ("absent", "cannot read"), (object(), "is a path")])
def test_a_source_must_be_a_path_with_something_in_it(source, message):
    with pytest.raises(npusim.Error, match=message):
        npusim.Simulator(two_blocks(), source=source)


def test_a_damaged_stream_can_still_be_disassembled(tmp_path, capsys):
    model = write_export(tmp_path)
    stream = next(npusim.Simulator(model).program.npu_nodes).payload.stream
    model.write_bytes(model.read_bytes().replace(stream, stream[:-4] + b"\xff\x03\0\0"))
    main(["disasm", str(model)])
    assert "OP_CONV" in capsys.readouterr().out


def test_where_there_is_nothing_to_find_nothing_more_is_imported(tmp_path):
    model = saved(tmp_path, two_blocks(debug_artifact_path="gone\0"), "model.pte")
    code = "import sys, npusim; npusim.Simulator(sys.argv[1]); print(*(m for m in sys.modules if 'compiler.exec' in m))"
    imported = subprocess.check_output([sys.executable, "-c", code, model], text=True).split()
    assert imported == ["npusim.compiler.executorch", "npusim.compiler.executorch.search"]


def test_a_path_stays_text_in_every_view(tmp_path):
    module = '=<script>"../$x$'
    saved(tmp_path, block(module, 1), "out.tosa")
    saved(tmp_path, pte(block(module, 1)), "model.pte")
    views = ["--trace-file", "t.json", "--report", "r.html", "--csv", "l.csv"]
    assert main(["run", "model.pte", *views, "--dump-tensors", "d.jsonl", "--dump-npy", "npy"]) == 0
    assert json.dumps(f"{module}.conv1") in Path("t.json").read_text()
    assert "&lt;script&gt;" in Path("r.html").read_text()
    assert "=<script>" not in Path("r.html").read_text()
    assert f"'{module}.conv1" in [cell for row in csv.reader(Path("l.csv").read_text().splitlines()) for cell in row]
    dumped = {entry["layer"]: entry["file"] for entry in map(json.loads, Path("d.jsonl").read_text().splitlines())}
    assert Path("npy", dumped[f"{module}.conv1"]) in Path("npy").iterdir()


@pytest.mark.parametrize(
    "name", ["cpu_kernel_between", "int16_activations", "transformer_block", "upsample_and_concat"]
)
def test_the_real_programs_take_the_names_of_their_tosa(data, name):
    layers = npusim.Simulator(data / "executorch" / name / "program.pte").estimate().layers
    convolutions = [layer for layer in layers if layer.macs and "conv" in layer.operator.lower()]
    assert convolutions
    assert all(layer.operator.endswith("CONV2D") and "tosa_" in layer.name for layer in convolutions)
    assert len({layer.name for layer in layers}) == len(layers)


def test_the_work_of_a_branch_goes_by_the_name_of_its_cond(tmp_path):
    result = npusim.Simulator(pte(with_a_cond(), npu=U85), source=saved(tmp_path, with_a_cond())).estimate()
    pools = [result.layers[op.layer].name for op in result.ops if op.mode == "max"]
    assert pools == ["before", "choice/cond_if", "after"]


def test_an_exported_program_is_named_by_the_etrecord_that_it_carries():
    record = SimpleNamespace(save=lambda file: file.write(etrecord("first", "second")))
    layers = npusim.Simulator(SimpleNamespace(buffer=two_blocks(), get_etrecord=lambda: record)).estimate().layers
    assert {"first.conv1", "second.copy"} <= {layer.name for layer in layers}
