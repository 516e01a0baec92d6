"""Damaged files of every container."""

import io
import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import npusim
from npudriver.formats import names
from npudriver.formats.bundle import MANIFEST, write_bundle
from npudriver.formats.tflite import TfliteModel
from npudriver.formats.tosa import TosaModel
from npusim.compiler.loading import load
from tests.driver.executorch import examples, programs
from tests.driver.formats import test_pte, test_tosa
from tests.driver.samples import LEGACY, RAW, SEPARATE_IO, compiled, payload, saved, small_model
from tests.fuzz.damage import ODD_VALUES, by_byte, by_value, by_word
from tests.fuzz.uses import uses_of
from tests.models import whole

NPU = "ethos-u55-128"
C_WORDS = (*"{}[];=()#", "/*", "//", "\\x", "\\u", "\\777", "\\N{", "\\q", "float", "1e99", "'\\x'", "long long", "é")


def changed_tflite(rng, model):
    while True:
        try:
            return whole.packed(by_value(rng, model))
        except (TypeError, AttributeError):  # the format cannot hold the new value
            continue


FILES = {
    "tflite": lambda: compiled(small_model()).output,
    "npz": lambda: compiled(small_model(), *RAW).output,
    "COP1": lambda: payload().to_bytes(),
    "COP2": lambda: payload(*SEPARATE_IO).to_bytes(),
    "bare": lambda: payload().stream,
    **{f"pte, {name}": test_pte.LAYOUTS[name] for name in ("segments", "four dimensions", "bundled", "blocks alone")},
}


@pytest.mark.parametrize("container", FILES)
def test_damaged_bytes(fuzz, container, tmp_path):
    data = FILES[container]()

    def damaged(rng):
        changed = by_byte(rng, data)
        is_source = container == "tflite" and b"ethos-u" not in changed  # which would only test Vela
        return [] if is_source else uses_of(saved(tmp_path, changed), NPU)

    fuzz(20, damaged)


@pytest.mark.parametrize(
    ("read", "data"), [(TfliteModel, whole.loop()), (TosaModel, test_tosa.MODEL)], ids=["tflite", "tosa"]
)
def test_damaged_source_models(fuzz, read, data):
    fuzz(100, lambda rng: [lambda: read(by_byte(rng, data))])


@pytest.mark.parametrize("model", [whole.loop, lambda: whole.accumulator(3)], ids=["loop", "variable"])
def test_changed_tflite_fields(fuzz, model, tmp_path):
    data = compiled(model(), *LEGACY).output
    tree = schema.ModelT.InitFromPackedBuf(data)

    def damaged(rng):
        changed = changed_tflite(rng, tree)
        return uses_of(saved(tmp_path, changed)) if b"ethos-u" in changed else []

    fuzz(20, damaged)


def test_changed_npz_arrays(fuzz, tmp_path):
    arrays = dict(np.load(io.BytesIO(FILES["npz"]()), allow_pickle=True))

    def damaged(rng):
        np.savez(tmp_path / "model.npz", **by_value(rng, arrays, (*ODD_VALUES, [[1.5]], 1j, [np.nan], [[2**62] * 4])))
        return uses_of(tmp_path / "model.npz")

    fuzz(40, damaged)


def test_changed_pte_fields(fuzz, tmp_path, monkeypatch):
    methods, write = (examples.flipper(), examples.accumulator()), programs.flatbuffer

    def damaged(rng):
        monkeypatch.setattr(programs, "flatbuffer", lambda root, name: write(by_value(rng, root, (b"", [], {})), name))
        return uses_of(saved(tmp_path, programs.program(*methods)))

    fuzz(60, damaged)


BUNDLED = {
    "loop": lambda: compiled(whole.loop(), *LEGACY).output,
    "variable": lambda: compiled(whole.accumulator(3), *LEGACY).output,
    "methods": examples.two_methods,
}


@pytest.mark.parametrize("model", BUNDLED)
def test_changed_bundle_manifest(fuzz, model, tmp_path):
    program = load(saved(tmp_path, BUNDLED[model]()))
    write_bundle(program, tmp_path)
    manifest = json.loads((tmp_path / MANIFEST).read_text())
    odd = (*ODD_VALUES, "S3", "U", "M8[s]", "(2,)i1", "i1,i1", "c8", ">i2", "cmdstream.bin", "WHILE", "IF")

    def damaged(rng):
        (tmp_path / MANIFEST).write_text(json.dumps(by_value(rng, manifest, odd)))
        return uses_of(tmp_path)

    fuzz(40, damaged)


def test_changed_names(fuzz, tmp_path):
    program = load(saved(tmp_path, small_model()))
    (node,) = program.npu_nodes
    path, stored = saved(tmp_path, node.payload.to_bytes()), json.loads(names.to_bytes(node))

    def damaged(rng):
        names.path_beside(path).write_text(json.dumps(by_value(rng, stored, ODD_VALUES)))
        return uses_of(path)

    fuzz(10, damaged)


def test_damaged_debug_database(fuzz, tmp_path):
    text, path = compiled(small_model()).debug_database, saved(tmp_path, payload().to_bytes())

    def damaged(rng):
        (tmp_path / "model_debug.xml").write_text(by_word(rng, text, ("]]>", "</table>", "\r", "9" * 200_000)))
        return uses_of(path)

    fuzz(20, damaged)


def test_damaged_c_arrays(fuzz, tmp_path):
    words = npusim.asm(f".npu {NPU}\n.payload\nOP_STOP").graphs[0].nodes[0].payload.to_bytes()
    numbers, escaped = ", ".join(map(hex, words)), "".join(f"\\x{byte:02x}" for byte in words)
    others = "float scales[2] = {1.5f, 2};\nint16_t x[1][2] = {{'a', (short)-3}};\n"
    texts = [f"{others}const char model[{len(words)}] = {value};" for value in (f"{{{numbers}}}", f'"{escaped}"')]
    fuzz(300, lambda rng: [lambda: load(saved(tmp_path, by_word(rng, rng.choice(texts), C_WORDS).encode()))])


def test_damaged_assembly(fuzz, tmp_path):
    text = str(npusim.disasm(saved(tmp_path, small_model()), "ethos-u85-256"))
    extra = (*":=.;#", ".op", ".stream", ".word", ".payload", "reserved=", "\ud800", "²", "0x")
    fuzz(60, lambda rng: [lambda: str(npusim.disasm(npusim.asm(by_word(rng, text, extra))))])
