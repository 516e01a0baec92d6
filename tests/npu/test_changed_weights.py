"""Weights that `region()` replaces, against a new simulator that had them from the start."""

import numpy as np
import pytest
from ethosu import mlw_codec

from tests.streams import CONSTANTS, Stream

DEPTH, ROOM = 128, 6000
DENSE = np.random.default_rng(0).choice([-1, 1], DEPTH * DEPTH)
SPARSE = DENSE * (np.arange(len(DENSE)) % 64 == 0)


def convolution(weights, through_dma):
    """Both sets of weights take the same room, so the streams are equal."""
    stream = Stream("ethos-u55-128")
    x, y = stream.tensor(np.ones((1, 1, DEPTH), "int8")), stream.empty((1, 1, DEPTH), "int16")
    encoded = bytes(mlw_codec.encode(weights.tolist())).ljust(ROOM, b"\xff")
    if through_dma:
        buffer = stream.empty((ROOM,), "uint8")
        stream.dma(stream.constant(encoded), buffer)
        stream.emit("OP_DMA_WAIT")
        stream.conv(x, b"", y, WEIGHT_REGION=buffer.region, WEIGHT_BASE=buffer.address, WEIGHT_LENGTH=ROOM)
    else:
        stream.conv(x, encoded, y)
    return stream


@pytest.mark.parametrize("through_dma", [False, True])
def test_new_weights_give_their_own_cycles_and_values(tmp_path, through_dma):
    streams = (convolution(weights, through_dma) for weights in (DENSE, SPARSE))
    changed, fresh = (stream.simulator(tmp_path, memory_mode="Sram_Only") for stream in streams)
    before, expected = changed.run(), fresh.run()
    assert before.cycles != expected.cycles
    changed.region(CONSTANTS)[:] = fresh.region(CONSTANTS)
    assert changed.estimate().cycles == changed.run().cycles == expected.cycles
    np.testing.assert_array_equal(changed.region(1), fresh.region(1))
    changed.reset()
    assert changed.estimate().cycles == before.cycles
