import json
import random
import re
import struct

import numpy as np
import pytest

import npusim
from npudriver.isa.stream import command_set, decode
from npudriver.npus import npu_named
from npudriver.payload import read_payload
from npusim.compiler.loading import load
from tests.driver.samples import compiled, small_model
from tests.streams import Stream

NAME = 'tête; "a" #1 \\ \x1b[31m\u2028'
COPY = ".npu u55-128\n.op name=copy\nSET_DMA0_DST_REGION region=1\nSET_DMA0_LEN 64\nOP_DMA_START\nOP_STOP mask=0xffff\n"


def stream_of(program):
    return next(program.npu_nodes).payload.stream


def absolute(npu="ethos-u55-128"):
    stream = Stream(npu)
    values = np.arange(-8, 8, dtype=np.int8).reshape(1, 1, 16)
    stream.elementwise("abs", stream.tensor(values), None, stream.empty(values.shape, "int8"))
    return stream


def test_text_gives_the_documented_words():
    text = ".npu u55-128\nnpu_set_ifm_zero_point -128\nSET_OFM_SCALE shift=3, scale=0x10\nOP_POOL Average"
    assert stream_of(npusim.asm(text)) == struct.pack("<4I", 0xFF800109, 0x00034024, 0x10, 0x00010005)


@pytest.mark.parametrize(
    "name",
    [
        "coreplat_cnn_s_u65-512/model_vela.tflite",
        "coreplat_cnn_s_u85-2048/model_vela.tflite",
        "pte_mobilenet_v2_multi_u55-128/model.pte",
    ],
)
def test_real_payloads_come_back(data, tmp_path, name):
    program = load(data / "corpus" / "compiled" / name)
    npusim.asm(str(npusim.disasm(program)), output=tmp_path / "s.bin")
    for number, node in enumerate(program.npu_nodes):
        assert (tmp_path / (f"s.{number}.bin" if number else "s.bin")).read_bytes() == node.payload.original


@pytest.mark.parametrize("name", ["ethos-u65-256", "ethos-u85-256"])
def test_every_command_comes_back_with_any_operand(tmp_path, name):
    rng = random.Random(0)
    commands = [*command_set(npu_named(name)).by_code.values()] * 4
    stream = bytes.fromhex("0f010000") + b"".join(
        struct.pack("<H", c.code) + rng.randbytes(c.size - 2) for c in commands
    )
    (tmp_path / "in.bin").write_bytes(stream)
    text = str(npusim.disasm(tmp_path / "in.bin", name))
    npusim.asm(text, output=tmp_path / "out.bin")
    assert ".word" not in text and (tmp_path / "out.bin").read_bytes() == stream


@pytest.mark.parametrize("form", ["COP1", "COP2"])
def test_an_edit_corrects_the_payloads_lengths(tmp_path, form):
    (tmp_path / "m.tflite").write_bytes(compiled(small_model(), "--cop-format", form).output)
    before = next(load(tmp_path / "m.tflite").npu_nodes).payload
    text = str(npusim.disasm(tmp_path / "m.tflite"))
    assert next(npusim.asm(text).npu_nodes).payload.original == before.original
    npusim.asm(text + "OP_IRQ 1", output=tmp_path / "out.bin")
    after = (tmp_path / "out.bin").read_bytes()
    assert after[:4].decode() == form and read_payload(after).stream == before.stream + b"\1\0\1\0"
    assert form == "COP1" or struct.unpack_from("<Q", after, 8) == (len(after) - 16,)
    (tmp_path / "cut.bin").write_bytes(after[:-42])
    cut = npusim.disasm(tmp_path / "cut.bin")
    assert "cut short" in cut.problems[-1] and "SET_WEIGHT_BASE" in str(cut)


def test_a_branch_follows_its_place(tmp_path):
    first = npusim.asm(".npu u85-256\nOP_BRANCH target=end\nOP_IRQ\nend: OP_STOP")
    moved = npusim.asm(str(npusim.disasm(first)).replace("OP_IRQ", "OP_IRQ\nOP_IRQ"))
    assert [next(decode(stream_of(each), each.npu)).fields["target"] for each in (first, moved)] == [12, 16]


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
def test_names_reach_disassembly_dumps_and_traces(tmp_path, npu):
    stream = absolute(npu)
    (tmp_path / "in.bin").write_bytes(stream.to_bytes())
    text = str(npusim.disasm(tmp_path / "in.bin", npu))
    for directive, name in (("op", NAME), ("ifm", "signed"), ("ofm", "magnitude")):
        text = text.replace(re.findall(rf"(?m)^\.{directive} .*", text)[0], f".{directive} name={json.dumps(name)}")
    npusim.asm(text, output=tmp_path / "out.bin")

    listing = npusim.disasm(tmp_path / "out.bin", npu)
    op = listing.to_dict()["streams"][0]["operations"][0]
    assert (op["name"], op["ifm"]["name"], op["ofm"]["name"]) == (NAME, "signed", "magnitude")
    assert "\x1b" not in str(listing) and str(npusim.disasm(npusim.asm(str(listing)))) == str(listing)
    simulator = npusim.Simulator(tmp_path / "out.bin", npu, regions={n: bytes(b) for n, b in stream.regions.items()})
    with npusim.dump_tensors(tmp_path / "dump") as dump:
        result = simulator.run([], on_layer=dump)
    entry = json.loads((tmp_path / "dump").read_text())
    assert (entry["layer"], entry["tensor"], entry["max"]) == (NAME, "magnitude", 8)
    assert (result.ops[0].name, result.ops[0].feature_maps) == (NAME, {"ifm": "signed", "ofm": "magnitude"})

    (tmp_path / "out.bin").write_bytes(stream.to_bytes() + bytes(4))
    assert "magnitude" not in str(npusim.disasm(tmp_path / "out.bin", npu))


def test_a_program_keeps_its_values_and_takes_the_names(tmp_path, demo_model):
    original = npusim.Simulator(demo_model)
    text = str(npusim.disasm(demo_model)).replace('.op name="', '.op name="my ')
    npusim.asm(text, into=demo_model, output=tmp_path / "edited")
    inputs = [np.random.default_rng(0).integers(-128, 128, each.shape).astype(each.dtype) for each in original.inputs]
    result = npusim.Simulator(tmp_path / "edited").run(inputs)
    np.testing.assert_array_equal(result.outputs[0], original.infer(inputs)[0])
    assert all(op.name.startswith("my ") for op in result.ops if op.timed)


def test_a_damaged_stream_says_where_it_stops(tmp_path):
    good = absolute().to_bytes()
    damaged = good[:-4] + b"\xff\x03\0\0" + good[-4:]
    (tmp_path / "s.bin").write_bytes(damaged)
    listing = npusim.disasm(tmp_path / "s.bin", "u55-128")
    assert f"stops at stream offset {len(good) - 4:#x}: unknown opcode 0x03ff" in listing.problems[0]
    assert "kind=abs" in str(listing) and stream_of(npusim.asm(str(listing))) == damaged


@pytest.mark.parametrize(
    "saved", [COPY.replace("\n", "\r\n"), "\ufeff" + COPY.lower(), COPY.replace("=", " = ").replace("\n", " // x\r\t")]
)
def test_text_as_people_save_it(saved):
    assert stream_of(npusim.asm(saved)) == stream_of(npusim.asm(COPY))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("OP_CONF", "Did you mean 'OP_CONV'"),
        ("SET_IFM_REGION region=8", "does not fit"),
        ("SET_IFM_PAD_TOP -1", "does not fit"),
        ("SET_IFM_REGION regoin=1", "Did you mean 'region'"),
        ("SET_IFM_REGION 1 reserved=1", "reserved"),
        ("SET_DMA0_LEN 1,024", "takes value="),
        (".op name=\u201cx\u201d", "straight quotes"),
        (".op name=late", "no operation follows"),
        (".op kernel=3x3", "takes name="),
        (".npu u65-256", "not ethos-u55-128"),
        (".version 2", "upgrade"),
        (".payload header=00", "not the header"),
    ],
)
def test_an_error_gives_its_line(line, cause):
    with pytest.raises(npusim.Error, match=f"^line 7: .*{cause}"):
        npusim.asm(COPY + line)


def test_mangled_text_gives_a_program_or_an_error():
    rng = random.Random(0)
    whole = ".npu u85-256\n.payload\n.op name=a\nx: OP_BRANCH target=x\nSET_OFM_SCALE scale=1\nOP_POOL max\n.word 1"
    pieces = re.split(r"([\s=])", str(npusim.disasm(npusim.asm(whole))))
    extra = [*pieces, *"\"'\\:-.\0\ud800²", "9" * 5000, '"\\ud800"', "-1", "0x", "ff", ".stream", "434f5032" * 12]
    outcomes = set()
    for _ in range(1500):
        mangled = list(pieces)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(mangled))
            mangled[at] = mangled[at][: rng.choice((0, 0, 8, 24, 99))] + rng.choice(extra)
        try:
            outcomes.add(bool(str(npusim.disasm(npusim.asm("".join(mangled))))))
        except npusim.Error:
            outcomes.add(False)
    assert outcomes == {True, False}
