"""Inconsistent programs and files of kinds that long campaigns have found, and that a short one might miss."""

import numpy as np
import pytest

import npusim
from npudriver.formats.c_array import read_array
from npudriver.npus import DEFAULT_NPU
from npudriver.payload import Payload
from npudriver.program import CpuNode, Graph, Memory, NpuNode, Placement, Program, Quantization, Region, Tensor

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
