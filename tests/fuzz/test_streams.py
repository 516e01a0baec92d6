"""Damaged command streams, computed, timed, checked and listed on each family."""

import os
from dataclasses import replace

import numpy as np
import pytest
from ethosu import mlw_codec

import npusim
from npudriver.formats import raw
from npudriver.payload import Payload
from npudriver.program import Memory
from npudriver.regions import with_regions
from tests.driver.samples import saved
from tests.fuzz.damage import by_byte, by_command
from tests.fuzz.uses import uses_of
from tests.models import CASES
from tests.streams import Stream

NPUS = ["ethos-u55-128", "ethos-u65-512", "ethos-u85-256"]
MODELS = ["depthwise_stride2_odd_channels"]
if "NPUSIM_FUZZ" in os.environ:
    NPUS += ["ethos-u55-32", "ethos-u85-128", "ethos-u85-2048"]
    MODELS += ["conv_two_of_four_1x1", "dense_four_weight_values", "transpose_conv_stride2_same", "tanh_int16"]
    MODELS += ["softmax", "arg_max_depth", "resize_bilinear_2x", "gather_rows", "chain_after_conv", "transpose_nwch"]


def written_by_hand(npu):
    """Short streams, so that most damage meets an operation."""
    for kind in ("elementwise", "table", "pool", "conv", "dma", "fast", "matmul", "resize", "gather", "branch"):
        stream = Stream(npu)
        x, y, z = (stream.tensor(np.arange(256).astype("int8").reshape(4, 4, 16)) for _ in range(3))
        stream.empty((1, 1, 8192), "int8")  # room for tensors that grow
        if kind == "elementwise":
            stream.elementwise("add", x, y, z)
        elif kind == "table":
            stream.load_table(np.arange(2048).astype("uint8"))
            stream.pool("max", x, y, ACTIVATION={"function": "s8_s8" if stream.npu.is_u85 else "table0"})
        elif kind == "pool":
            stream.pool("average", x, y, (2, 2), IFM_PAD_TOP=1, IFM_PAD_LEFT=1)
        elif kind == "conv":
            weights = [n % 7 for n in range(1024 if stream.npu.is_u85 else 512)]
            stream.conv(x, mlw_codec.encode(weights), y, records=bytes(range(160)))
        elif kind == "dma":
            stream.dma(x, y, DMA0_SIZE0=2, DMA0_SIZE1=2)
        elif not stream.npu.is_u85:
            break
        elif kind == "fast":
            stream.conv(x, bytes([1]) + bytes(range(256)) * 16, y, WEIGHT_FORMAT="fast")
        elif kind == "matmul":
            stream.matmul(x, y._replace(shape=(1, 16, 16)), z)
        elif kind == "resize":
            stream.resize("bilinear", x._replace(shape=(2, 2, 16)), y, 2)
        elif kind == "gather":
            index = stream.tensor(np.int32([1, 0]))
            table = {"DMA0_IDX_REGION": index.region, "DMA0_IDX": index.address, "DMA0_IDX_MAX": 3, "DMA0_SIZE0": 2}
            stream.dma(x, y, DMA0_SRC_REGION={"indexed": 1, "dimensions": "2d"}, DMA0_LEN=16, **table)
        else:
            stream.elementwise("abs", x._replace(shape=(1, 1, 1)), None, y._replace(shape=(1, 1, 1)))
            stream.emit("OP_BRANCH", condition=1, target=stream.offset + 8)
        program = raw.program_of_streams([raw.bare_node(kind, Payload(stream.to_bytes()))], stream.npu)
        yield with_regions(program, {number: bytes(memory) for number, memory in stream.regions.items()})


def damaged(rng, program):
    (node,) = program.npu_nodes
    stream, memories, way = node.payload.stream, program.memories, rng.random()
    if way < 0.85:
        stream = by_command(rng, stream, program.npu)
    elif way < 0.95:
        stream = by_byte(rng, stream).ljust(len(stream), b"\0")[: len(stream)]
    else:
        memories = tuple(replace(m, data=by_byte(rng, m.data)[: m.size]) if m.data else m for m in memories)
    if rng.random() < 0.3:  # as for a bare stream, which has whatever memory it asks for
        memories = tuple(Memory(m.role) if m.role != "constants" or rng.random() < 0.5 else m for m in memories)
    return replace(program.with_npu_nodes(lambda node: replace(node, payload=Payload(stream))), memories=memories)


@pytest.mark.parametrize("npu", NPUS)
def test_damaged_streams(fuzz, npu, tmp_path):
    models = (case.build() for case in CASES if case.id in MODELS and npu.split("-")[1] in case.families)
    programs = [*written_by_hand(npu), *(npusim.Simulator(saved(tmp_path, model), npu).program for model in models)]
    fuzz(100, lambda rng: uses_of(damaged(rng, rng.choice(programs))))
