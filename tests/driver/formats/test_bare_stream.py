"""Bytes with no signature are a command stream only if all of them are one."""

import random
import struct

import numpy as np
import pytest

import npusim
from npudriver.npus import DEFAULT_NPU
from npudriver.payload import Payload
from npusim.compiler.loading import load
from tests.driver.firmware import VECTORS, array, elf, flash
from tests.driver.samples import payload, saved, small_program

NOISE = random.Random(0).randbytes(4096)
OTHER_DATA = {
    "encoded weights": lambda: next(memory.data for memory in small_program().memories if memory.data),
    "noise": lambda: NOISE,
    "noise after a word of zeros": lambda: bytes(4) + NOISE,
    "noise after a command and a stop": lambda: bytes.fromhex("0f010100 0000ffff") + NOISE,
    "zeros": lambda: bytes(4096),
    "erased flash": lambda: b"\xff" * 4096,
    "a vector table": lambda: VECTORS,
    "a stack pointer and zeros": lambda: VECTORS[:4] + bytes(60),
    "firmware": flash,
    "round floats": lambda: np.float32([1, 0.5, 2, 0] * 16).tobytes(),
    "a one-hot vector": lambda: np.int32([1] + [0] * 9).tobytes(),
    "a shape, padded": lambda: np.int32([1, 256, 256, 3, 0, 0, 0, 0]).tobytes(),
    "a mask": lambda: bytes([0, 0, 255, 255] * 64),
}
WAYS_IN = {
    "binary": lambda data: data,
    "C": lambda data: array("data", data).encode(),
    "ELF": lambda data: elf({"data": data}),
    "payload": lambda data: Payload(data, DEFAULT_NPU.config_word).to_bytes(),
}


@pytest.mark.parametrize("way", WAYS_IN)
@pytest.mark.parametrize("kind", OTHER_DATA)
def test_other_data_is_refused(tmp_path, kind, way):
    path = saved(tmp_path, WAYS_IN[way](OTHER_DATA[kind]()))
    for use in (npusim.Simulator, npusim.check, npusim.disasm):
        with pytest.raises(npusim.Error, match=r"command stream|holds only|is truncated|no model was found") as refusal:
            use(path, DEFAULT_NPU.name)
        assert not isinstance(refusal.value, npusim.Fault)


@pytest.mark.parametrize("fill", [b"", b"\0", b"\xff"])
def test_a_stream_that_lost_its_end_is_refused(tmp_path, fill):
    stream = payload().stream
    for length in range(40, len(stream) - 12, 7):
        with pytest.raises(npusim.Error, match=r"truncated|unknown opcode"):
            load(saved(tmp_path, stream[:length] + fill * (len(stream) - length)), DEFAULT_NPU)


def test_a_stream_with_its_weights_behind_it_is_refused(tmp_path):
    with pytest.raises(npusim.Error, match="what follows the OP_STOP"):
        load(saved(tmp_path, payload().stream + NOISE), DEFAULT_NPU)


@pytest.mark.parametrize("way", ["binary", "C", "ELF"])
@pytest.mark.parametrize(
    ("before", "after"), [(b"", b""), (b"", b"\xff" * 99), (bytes(64), b""), (b"\xff" * 64, b"\0")]
)
def test_a_whole_stream_may_be_padded(tmp_path, way, before, after):
    program = load(saved(tmp_path, WAYS_IN[way](before + payload().stream + after)), DEFAULT_NPU)
    assert next(program.npu_nodes).payload.stream == payload().stream


@pytest.mark.parametrize("framing", ["", ".payload\n"])
@pytest.mark.parametrize(
    ("text", "words"), [("OP_STOP", [0]), ("OP_IRQ\nOP_STOP", [1, 0]), ("OP_STOP\n.word 0x3ff", [0, 0x3FF])]
)
def test_whatever_asm_writes_is_a_stream(tmp_path, framing, text, words):
    npusim.asm(framing + text, DEFAULT_NPU.name, output=tmp_path / "odd.bin")
    (node,) = load(tmp_path / "odd.bin", DEFAULT_NPU).npu_nodes
    assert node.payload.stream == struct.pack(f"<{len(words)}I", *words)
