import struct

import pytest

import npusim
from npudriver.payload import Payload, read_payload
from npusim.compiler.loading import load
from tests.driver.samples import compiled, saved, small_model

STREAM = bytes.fromhex("0f010100 0000ffff")
COP1 = b"COP1" + struct.pack("<7I", 1, 0x1807, 0x10060000, 5, 5, 5, 2 << 16 | 2) + STREAM
METADATA = struct.pack("<I4s5IQ4x", 36, b"VEUM", 1, 20, 0x1807, 0x10060000, 1, 0)
COP2 = b"COP2" + struct.pack("<HHQII", 1, 0, 56, 1, 48) + METADATA + STREAM


@pytest.mark.parametrize("data", [COP1, COP1 + bytes(8), COP2])
def test_a_payload_gives_its_stream_and_its_npu(tmp_path, data):
    program = load(saved(tmp_path, data))
    assert (program.npu.name, next(program.npu_nodes).payload.stream) == ("ethos-u55-128", STREAM)


def test_a_payload_is_written_as_cop1():
    assert Payload(STREAM, 0x1807, 0x10060000).to_bytes() == COP1


def test_a_length_spills_into_the_actions_second_byte():
    assert len(read_payload(b"COP1\x02\x01\x02\x00" + bytes(4 * 0x10002)).stream) == 4 * 0x10002


@pytest.mark.parametrize("data", [STREAM, b"COP1\x02\x00\x02\x00" + STREAM])
def test_a_stream_that_names_no_npu_needs_one(tmp_path, data):
    with pytest.raises(npusim.Error, match="--npu"):
        load(saved(tmp_path, data))
    assert npusim.Simulator(tmp_path / "model", "ethos-u65-256").estimate().cycles > 0


@pytest.mark.parametrize("data", [COP1, COP2])
def test_every_truncation_is_noticed(data):
    for length in range(4, len(data)):
        with pytest.raises(npusim.Error, match="truncated"):
            read_payload(data[:length])


def test_an_unknown_action_is_named():
    with pytest.raises(npusim.Error, match="action 3 at byte 4"):
        read_payload(b"COP1\x03\0\0\0" + COP1[4:])


def test_a_stream_without_its_constants_is_only_timed(tmp_path):
    whole = npusim.Simulator(saved(tmp_path, compiled(small_model()).output))
    bare = npusim.Simulator(saved(tmp_path, next(whole.program.npu_nodes).payload.stream), "ethos-u55-128")
    result = bare.estimate()
    assert result.macs == whole.estimate().macs == 5 * 7 * 5 * 27
    assert "timing only" in " ".join(result.assumptions)
    with pytest.raises(npusim.Error, match="without its constants"):
        bare.infer()
