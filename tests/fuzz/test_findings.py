"""Inconsistent programs and files of kinds that long campaigns have found, and that a short one might miss."""

import json
import struct

import numpy as np
import pytest
from PIL import Image

import npusim
from npudriver.formats.c_array import read_array
from npudriver.npus import DEFAULT_NPU
from npudriver.payload import Payload
from npudriver.program import CpuNode, Graph, Memory, NpuNode, Placement, Program, Quantization, Region, Tensor
from npusim.boards.memory_modes import default_mode
from npusim.boards.system_files import load_system
from npusim.compiler.loading import model_in
from npusim.explore.calibration.measurements import Table
from npusim.explore.calibration.serial_log import read_log
from npusim.inputs.expected import read_expected
from tests.driver.firmware import library
from tests.driver.samples import saved
from tests.fuzz.test_containers import small_elf
from tests.test_samples import VERSION_1

INT8 = np.dtype("i1")
HANDLE = CpuNode("handle", "VAR_HANDLE", (), (0,), resource="total")
STREAM = NpuNode("stream", Payload(bytes(4)), {1: Region(0)}, (Placement(0, 1, 0),))


@pytest.mark.parametrize(
    ("tensor", "nodes", "cause"),
    [
        (Tensor("x", (4,), INT8, data=b"abc"), (STREAM,), "has 3 bytes and its shape needs 4"),
        (Tensor("x", (4,), INT8, Quantization(1, 128)), (STREAM,), "cannot hold its zero point of 128"),
        (Tensor("x", (), INT8), (HANDLE, STREAM), "took the type"),
        (Tensor("x", (), INT8), (HANDLE, CpuNode("if", "IF", (0,), (), graphs=(1, 1))), "is not a number"),
    ],
)
def test_a_tensor_that_contradicts_its_use(tensor, nodes, cause):
    graphs = (Graph("main", (), (), nodes), Graph("branch", (), (), ()))
    with pytest.raises(npusim.Error, match=cause):
        npusim.Simulator(Program(DEFAULT_NPU, graphs, (tensor,), (Memory("arena"),))).infer()


@pytest.mark.parametrize(("region", "tensor"), [(2**63, 0), (0, 2**63), (0, -(2**70))])
def test_an_offset_that_no_region_could_hold(region, tensor):
    with pytest.raises(npusim.Error, match=r"the offset of .* past the limit"):
        NpuNode("stream", STREAM.payload, {1: Region(0, region)}, (Placement(0, 1, tensor),))


def test_an_archive_of_complex_numbers(tmp_path):
    np.savez(tmp_path / "model.npz", cmd_data=np.uint8([0]), weight_region=1j)
    with pytest.raises(npusim.Error, match=r"weight_region\.npy holds complex"):
        npusim.Simulator(tmp_path / "model.npz")


@pytest.mark.parametrize("escape", [r"\777", r"\q", r"\u0041", r"\xg"])
def test_an_escape_that_is_not_a_byte(escape):
    with pytest.raises(npusim.Error, match="holds the escape"):
        read_array(f'char a[] = "\\\\{escape}";'.encode()).to_bytes()


def test_a_library_whose_table_of_names_is_damaged(tmp_path):
    sound = saved(tmp_path, small_elf(), "a.o")
    damaged = library({"/": b"other.o/\n", "LONG": small_elf()}).replace(b"LONG/", b"//   ")
    assert model_in(saved(tmp_path, damaged)) == model_in(sound)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"version = 0x{'f' * 5000}", "a number of 5,002 digits"),
        (f"accuracy.rows = '{'9' * 5000}'", "a number of 5,000 digits"),
        ("ext." * 20_000 + "read_latency = 1", "hundreds of dots"),
        ("clock = " + "[" * 5000, "nested too deeply"),
    ],
    ids=["hexadecimal", "quoted", "dots", "brackets"],
)
def test_toml_that_its_parser_cannot_bear(tmp_path, text, cause):
    with pytest.raises(npusim.Error, match=cause):
        load_system(saved(tmp_path, text.encode(), "board.toml"), DEFAULT_NPU)


def test_a_vast_cache_in_velas_file(tmp_path):
    text = f"[System_Config.A]\n[Memory_Mode.B]\narena_cache_size={'9' * 5000}"
    system = load_system(saved(tmp_path, text.encode(), "vela.ini"), DEFAULT_NPU)
    with pytest.raises(npusim.Error, match="must be a whole number of bytes"):
        default_mode(DEFAULT_NPU, system.ini)


@pytest.mark.parametrize("number", ["9" * 400, "0." + "0" * 400 + "1"], ids=["vast", "tiny"])
def test_a_time_that_no_float_holds(tmp_path, number):
    table = Table(saved(tmp_path, f"file,ms\na,{number}\n".encode()))
    with pytest.raises(npusim.Error, match="must be a time or a rate"):
        table.times_of(table.rows[0])


@pytest.mark.parametrize(("name", "cause"), [("x" * 300, "too long"), ("a\0", "a character")], ids=["long", "NUL"])
def test_a_name_that_no_file_can_have(tmp_path, name, cause):
    table = Table(saved(tmp_path, f"file,log\na,{name}\n".encode()))
    with pytest.raises(npusim.Error, match=cause):
        read_log(table.file_of(table.rows[0], "log"))


def test_a_picture_whose_metadata_has_the_wrong_type(tmp_path):
    exif, orientation, resolution = Image.Exif(), 0x0112, 0x011A
    exif[orientation], exif[resolution] = 6, 72.0
    as_bytes = exif.tobytes().replace(struct.pack(">HH", resolution, 5), struct.pack(">HH", resolution, 7))
    Image.new("L", (2, 2)).save(tmp_path / "x.png", exif=as_bytes)
    with pytest.raises(npusim.Error, match="its metadata is damaged"):
        npusim.Samples([Tensor("x", (2, 2), INT8)], tmp_path / "x.png")


def npy(descr, shape, values=b""):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + values


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (npy("i1", "(1,)"), "its header is"),
        (npy("'f4'", "(-1,)", bytes(4)), "impossible shape"),
        (npy("'f4'", "(1000000, 1000000)"), "is it truncated"),
        (npy("'<f8'", "(1,)", struct.pack("<d", 1e300)), "float32, which cannot hold 1e"),
    ],
    ids=["header", "negative", "vast", "overflow"],
)
def test_a_damaged_array(tmp_path, data, cause):
    with pytest.raises(npusim.Error, match=cause):
        npusim.Samples([Tensor("x", (1,), np.dtype("f4"))], saved(tmp_path, data, "x.npy"))


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_stays_a_nan(tmp_path):
    tensor = Tensor("x", (1,), np.dtype("f4"))
    path = saved(tmp_path, npy("'<f8'", "(1,)", struct.pack("<Q", 0x7FF0_0000_0000_0001)), "x.npy")
    ((given,),) = npusim.Samples([tensor], path)
    assert np.isnan(given).all() and np.isnan(read_expected([path], tensor, 1)).all()


def test_a_header_of_very_many_columns(tmp_path):
    with pytest.raises(npusim.Error, match="two columns for note"):
        Table(saved(tmp_path, b"file,ms" + b",note" * 200_000))


def test_an_array_in_fortrans_order(tmp_path):
    np.save(tmp_path / "x.npy", np.asfortranarray(np.int8([[1, 2, 3], [4, 5, 6]])))
    assert [x.tolist() for [x] in npusim.Samples([Tensor("x", (2, 3), INT8)], tmp_path / "x.npy")] == [
        [[1, 2, 3], [4, 5, 6]]
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"options": {"overrides": 1}}, "its overrides are not settings"),
        ({"counters": {"CYCLE": 10**400}}, "impossibly large"),
        ({"ops": 7}, "the wrong type or size"),
    ],
)
def test_a_damaged_trace(tmp_path, change, cause):
    trace = json.loads((VERSION_1 / "trace.json").read_text())
    trace["otherData"]["npusim"] |= change
    with pytest.raises(npusim.Error, match=cause):
        npusim.Result.read_trace(saved(tmp_path, json.dumps(trace).encode()))
