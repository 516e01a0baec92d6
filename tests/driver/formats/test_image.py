"""Models in flash images, padded files, ELF files, libraries and HEX records."""

import random

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import npusim
from npudriver import limits
from npusim.compiler.loading import load, model_in
from tests.driver.firmware import array, elf, flash, intel_hex, library, s_records
from tests.driver.formats import test_pte, test_tosa
from tests.driver.samples import SEPARATE_IO, assert_matches, compiled, payload, saved, small_model
from tests.models import whole

NOISE = random.Random(1).randbytes(333)


def for_npu(npu="ethos-u55-128"):
    return compiled(small_model(), npu=npu).output


MODELS = {
    "compiled": for_npu,
    "source": small_model,
    "subgraphs": whole.loop,
    "variable": lambda: whole.accumulator(3),
    "tosa": lambda: test_tosa.MODEL,
    "COP1": lambda: payload().to_bytes(),
    "COP2": lambda: payload(*SEPARATE_IO).to_bytes(),
    **{f"pte, {name}": test_pte.LAYOUTS[name] for name in ("six dimensions", "segments", "bundled", "blocks alone")},
}
CONTAINERS = {
    "flash": lambda model: flash(model, NOISE),
    "flash of zeros": lambda model: flash(model, fill=b"\0"),
    "between other data": lambda model: NOISE + model + NOISE,
    "after erased flash": lambda model: b"\xff" * 8192 + model,
    "after what looks like ONNX": lambda model: b"\x08\x04\x12\x20" + model,
    "twice": lambda model: flash(model, model),
    "object": lambda model: elf({"other": NOISE, "model": model}),
    "executable": lambda model: elf({"model": model}, 64, 0x70000000),
    "stripped": lambda model: elf({"model": model}, address=0x1000, stripped=True),
    "ELF with no section table": lambda model: elf({"model": model})[:-100],
    "library": lambda model: library({"a.o": elf({"other": NOISE}), "b.o": elf({"model": model})}),
    "Intel HEX": lambda model: intel_hex(flash(model), 0x80000000),
    "S-records": lambda model: s_records(flash(model), 0x80000000),
    "an image in C": lambda model: array("image", flash(model)).encode(),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_model_in_firmware_gives_its_sources_values(tmp_path, container):
    simulator = npusim.Simulator(saved(tmp_path, CONTAINERS[container](for_npu())))
    assert_matches(simulator, small_model())
    assert f"the model is the {len(for_npu()):,} bytes found" in simulator.program.assumptions[0]


@pytest.mark.parametrize("kind", MODELS)
def test_each_kind_of_model_is_cut_out_exactly(tmp_path, kind):
    model = MODELS[kind]()
    assert model_in(saved(tmp_path, NOISE + model + NOISE)).ljust(len(model), b"\0") == model


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("fill", [b"\0", b"\xff"])
def test_padding_after_a_model_changes_nothing(tmp_path, kind, fill):
    model = MODELS[kind]()
    assert model_in(saved(tmp_path, model + fill * 4099)).startswith(model)
    if kind not in ("source", "subgraphs", "variable", "tosa"):  # which would only test Vela
        assert next(load(tmp_path / "model").npu_nodes).payload.stream in model


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("after", [b"", b"\xff" * 8192], ids=["end", "erased"])
def test_a_truncated_model_is_not_taken_for_its_payload(tmp_path, kind, after):
    model = MODELS[kind]()
    for length in (len(model) // 3, len(model) // 2, len(model) * 3 // 4):
        with pytest.raises(npusim.Error, match=r"at 0x400(:|, unusable:) the .* is truncated"):
            load(saved(tmp_path, flash() + model[:length] + after))


def test_a_truncated_model_is_listed_beside_a_whole_one(tmp_path):
    path = saved(tmp_path, flash() + for_npu()[:1024] + for_npu("ethos-u55-64"))
    with pytest.raises(npusim.Error, match=r"\[0\] at 0x400, unusable.*\[1\] at 0x800.*u55-64"):
        npusim.Simulator(path, "ethos-u55-64")
    assert load(f"{path}:1").npu.name == "ethos-u55-64"


def test_a_symbol_shorter_than_its_model_is_truncated(tmp_path):
    model = MODELS["pte, segments"]()
    with pytest.raises(npusim.Error, match=r"'model' at .* truncated"):
        load(saved(tmp_path, elf({"model": model[:-100], "next": NOISE})))


def test_a_model_inside_a_model_is_not_another(tmp_path):
    outer = schema.ModelT.InitFromPackedBuf(for_npu())
    outer.buffers.append(schema.BufferT(np.frombuffer(small_model(), np.uint8)))
    assert model_in(saved(tmp_path, flash(whole.packed(outer)))) == whole.packed(outer)


def test_buffers_after_the_flatbuffer_are_part_of_the_model(tmp_path):
    model = schema.ModelT.InitFromPackedBuf(small_model())
    model.buffers.append(schema.BufferT(offset=8192, size=len(NOISE)))
    data = whole.packed(model).ljust(8192, b"\0") + NOISE
    assert model_in(saved(tmp_path, NOISE + data + NOISE)) == data


def test_external_data_is_not_taken_for_its_payload(tmp_path):
    with pytest.raises(npusim.Error, match=r"give the \.pte"):
        load(saved(tmp_path, b"\x40\0\0\0FT01" + payload().to_bytes()))


def test_a_large_image(tmp_path):
    assert model_in(saved(tmp_path, b"\xff" * (64 << 20) + for_npu())) == for_npu()


def test_an_image_that_is_all_signatures(tmp_path):
    with pytest.raises(npusim.Error, match=r"signatures.*past the limit"):
        load(saved(tmp_path, b"\x1c\0\0\0TFL3" * (limits.SIGNATURES + 1)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (elf({"table": NOISE}), "no model was found in this firmware"),
        (library({"a.o": elf({"table": NOISE})}), "no model was found in this firmware"),
        (intel_hex(flash(), 0), "no model was found in this image"),
        (intel_hex(flash(), 0)[:-30], "records are truncated"),
        (b"!<thin>\n//   ", "thin archive"),
        (b"UF2\nWQ]\x9e" + bytes(504), "UF2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_firmware_with_no_model(tmp_path, data, cause):
    with pytest.raises(npusim.Error, match=cause):
        load(saved(tmp_path, data))


def test_symbols_give_a_payload_its_constants(tmp_path):
    whole_model = npusim.Simulator(saved(tmp_path, for_npu()))
    constants = whole_model.region(0).tobytes()
    path = saved(tmp_path, elf({"commands": payload().to_bytes(), "weights": constants}), "app.axf")
    assert npusim.Simulator(path, regions={0: f"{path}:weights"}).region(0).tobytes() == constants
