"""Input past each limit, at the limits' real values. Without its refusal, each would take hours or gigabytes."""

import io
import re
import struct
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import npusim
from npudriver import limits
from npudriver.npus import DEFAULT_NPU
from npudriver.program import CpuNode, Graph, Memory, Program, Tensor
from npusim.compiler.loading import load
from tests.driver.samples import RAW, compiled, saved, small_model
from tests.streams import Stream

U55, U85 = "ethos-u55-128", "ethos-u85-256"
FAMILIES = pytest.mark.parametrize("npu", [U55, "ethos-u65-512", U85])
ZERO_STRIDES = {f"{operand}_STRIDE_{axis}": 0 for operand in ("IFM", "OFM") for axis in "XYC"}


def refused(what):
    return pytest.raises(npusim.Error, match=f"{what}.* past the limit")


def shaped(stream, *shapes):
    """Tensors that take almost no memory, since all their pixels lie in one place."""
    return [stream.empty((1, 1, shape[2]), "int8")._replace(shape=shape) for shape in shapes]


def test_a_large_file(tmp_path):
    with open(tmp_path / "model.tflite", "wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with refused("the size of .* in bytes"):
        load(tmp_path / "model.tflite")


@pytest.mark.parametrize("start", [b"", b"COP1"])
def test_a_long_stream(start, tmp_path):
    with refused("the size of the (command stream|payload)"):
        load(saved(tmp_path, start + b"\5\0\0\0" * (limits.STREAM_BYTES // 4 + 1)), DEFAULT_NPU)


@FAMILIES
def test_twenty_bytes_that_declare_a_vast_tensor(npu, tmp_path):
    stream = Stream(npu)
    stream.set(OFM_HEIGHT_M1=65535, OFM_WIDTH_M1=65535, OFM_DEPTH_M1=65535)
    stream.emit("OP_POOL")
    assert len(stream.to_bytes()) == 20
    for use in (npusim.Simulator, npusim.check, npusim.inspect):
        with refused("65536x65536x65536"):
            use(saved(tmp_path, stream.to_bytes()), npu)


@pytest.mark.parametrize(("ends", "what"), [([1.5], "the arena"), ([0.9] * 3, "all regions")])
def test_large_regions(ends, what, tmp_path):
    stream = Stream(U85)
    x = stream.empty((1, 1, 16), "int8")
    for region, end in enumerate(ends, 3):
        stream.dma(x, x._replace(region=region, address=int(end * limits.REGION_BYTES)))
    with refused(f"the size of {what}"):
        stream.simulator(tmp_path)


@pytest.mark.parametrize(
    ("use", "mnemonic", "what"),
    [
        (npusim.Simulator, "OP_POOL", "operations"),
        (npusim.disasm, "OP_POOL", "operations"),
        (npusim.check, "SET_BLOCKDEP", "commands"),
    ],
)
@pytest.mark.slow
def test_many_commands(use, mnemonic, what, tmp_path):
    stream = Stream(U85)
    stream.emit(mnemonic)
    words = stream.to_bytes()
    with refused(f"the number of {what} in the stream"):
        use(saved(tmp_path, words[:4] * (limits.EXECUTED_COMMANDS + 1) + words[4:]), U85)


@pytest.mark.parametrize("use", ["infer", "estimate"])
def test_a_loop_with_no_way_out(use, tmp_path):
    stream = Stream(U85)
    stream.pool("max", *shaped(stream, (256, 256, 16), (256, 256, 16)), **ZERO_STRIDES)
    stream.emit("OP_BRANCH", condition="always", target=0)
    with pytest.raises(npusim.Error, match="OP_BRANCH to 0x0 loops for ever"):
        getattr(stream.simulator(tmp_path), use)()


def looping_on_a_value(commands):
    stream = Stream(U85)
    one = stream.tensor(np.ones((1, 1, 1), "int8"))
    stream.elementwise("abs", one, None, one)
    start = stream.offset
    for _ in range(commands):
        stream.set(BLOCKDEP=0)
    stream.emit("OP_BRANCH", condition=1, target=start)
    return stream


def test_a_loop_whose_condition_stays_true(tmp_path):
    with refused("the count of loops"):
        looping_on_a_value(0).run(tmp_path)


def test_a_loop_of_many_commands(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXECUTED_COMMANDS", 5000)
    with refused("may never end on this input: the number of commands executed"):
        looping_on_a_value(100).run(tmp_path)


@FAMILIES
@pytest.mark.parametrize(
    ("kernel", "output", "count", "when_computed", "when_timed"),
    [
        ((4096, 4096), (1, 1, 1), 1, "the kernel's height", "the kernel's height"),
        ((1024, 1024), (1024, 1024, 1), 1, "visits to elements at", "passes over blocks"),
        ((1, 1), (256, 256, 1000), 1100, "visits to elements up to", "passes over blocks"),
    ],
)
def test_much_work_on_little_memory(npu, kernel, output, count, when_computed, when_timed, tmp_path):
    stream = Stream(npu)
    x, y = shaped(stream, (output[0] + kernel[0] - 1, output[1] + kernel[1] - 1, output[2]), output)
    stream.pool("max", x, y, kernel, **ZERO_STRIDES)
    stream.instructions += stream.instructions[-1:] * (count - 1)
    with refused(when_computed):
        stream.run(tmp_path)
    with refused(when_timed):
        stream.simulator(tmp_path).estimate()


def test_many_large_transfers_on_little_memory(tmp_path):
    stream = Stream(U85)
    x, y = (stream.empty((1, 1, 16384), "int8") for _ in range(2))
    stream.dma(x, y, DMA0_SRC_REGION={"dimensions": "2d"}, DMA0_SIZE0=65535)
    stream.instructions += stream.instructions[-1:] * 2000
    with refused("visits to elements up to"):
        stream.run(tmp_path)
    with refused("passes over blocks"):
        stream.simulator(tmp_path).estimate()


@FAMILIES
@pytest.mark.parametrize(
    ("ifm", "kernel", "ofm", "what"),
    [
        ((64, 32768, 16), (64, 64), (1, 32705, 1), "to unroll"),
        ((1, 1, 65536), (1, 1), (1, 1, 65536), "the number of weights"),
        ((1, 1, 1024), (1, 1), (1, 1, 65536), "pieces in which the weights"),
    ],
)
def test_a_vast_convolution(npu, ifm, kernel, ofm, what, tmp_path):
    stream = Stream(npu)
    x, y = shaped(stream, ifm, ofm)
    stream.conv(x, bytes(16), y, kernel, OFM_BLK_DEPTH_M1=0, **ZERO_STRIDES)
    with refused(what):
        stream.run(tmp_path)


def test_subgraphs_that_multiply_their_calls():
    calls = [(CpuNode("if", "IF", (0,), (), graphs=(n + 1, n + 1)),) * 9 for n in range(12)]
    graphs = tuple(Graph("graph", (), (), nodes) for nodes in (*calls, ()))
    with refused("the number of operators"):
        npusim.Simulator(Program(DEFAULT_NPU, graphs, (Tensor("flag", (1,), np.dtype(bool)),), (Memory("arena"),)))


@pytest.mark.parametrize("shape", [(1,) * 70, (65536,) * 3, (0, *(2**31,) * 3)])
def test_a_vast_declared_tensor(shape):
    with refused("of tensor 'x'"):
        replace(Tensor("x", (), np.dtype("i1")), shape=shape)


def archive_with(name, shape, megabytes=0, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(compiled(small_model(), *RAW).output)) as sound:
        others = {other: sound.read(other) for other in sound.namelist() if other != name}
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:
        for other, data in others.items():
            archive.writestr(other, data)
        with archive.open(name, "w") as member:
            np.lib.format.write_array_header_1_0(member, {"descr": "|u1", "fortran_order": False, "shape": shape})
            member.write(bytes(megabytes << 20))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "shape", "megabytes", "what"),
    [
        ("input_shape.npy", (2 << 20,), 2, "unpacked"),
        ("cmd_data.npy", (17 << 20,), 17, "unpacked"),
        ("weight_data.npy", (1 << 40,), 0, "declared"),
        ("input_shape.npy", (1 << 40, 0), 0, "declared"),
    ],
)
def test_an_archive_that_unpacks_to_too_much(name, shape, megabytes, what, tmp_path):
    with refused(f"the {what} size of {name}"):
        load(saved(tmp_path, archive_with(name, shape, megabytes)))


def test_an_archive_that_is_too_large_in_all(tmp_path):
    data = bytearray(archive_with("weight_data.npy", (0,)))
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, limits.FILE_BYTES)  # the last member's unpacked size
    with refused("the archive's unpacked size"):
        load(saved(tmp_path, data))


def test_an_archive_whose_unpacking_has_no_bound(tmp_path):
    with pytest.raises(npusim.Error, match="compressed in a way that NumPy does not use"):
        load(saved(tmp_path, archive_with("weight_data.npy", (0,), method=zipfile.ZIP_BZIP2)))


@pytest.mark.parametrize(("size", "count", "what"), [(60_000_000, 5000, "declared size"), (1, 10_001, "initialisers")])
def test_many_c_arrays(size, count, what, tmp_path):
    with refused(what):
        load(saved(tmp_path, f"char a[{size}] = {{1}};\n".encode() * count))


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "limits.md").read_text()
    units = {"": 1, " MiB": 1 << 20, " GiB": 1 << 30}
    stated = {
        name: (2 ** int(number) if power else int(number.replace(",", ""))) * units[unit]
        for name, power, number, unit in re.findall(r"^\| `(\w+)` \| (2\^)?([\d,]+)( .iB)? \|", manual, re.MULTILINE)
    }
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}
