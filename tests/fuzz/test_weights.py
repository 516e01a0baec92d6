"""Damaged weight streams."""

from functools import partial

import numpy as np

from npusim.compute import fast_decoder, standard_decoder
from tests.compute.test_standard_decoder import DISTRIBUTIONS, encoded
from tests.fuzz.damage import by_byte

COUNT = 200


def test_standard_decoder(fuzz, monkeypatch):
    monkeypatch.setattr(standard_decoder, "bound", partial)  # as Python, a kernel does check its indices
    streams = [encoded(draw(np.random.default_rng(0), COUNT)).tobytes() for draw in DISTRIBUTIONS.values()]

    def decode(rng):
        data = by_byte(rng, rng.choice(streams)) if rng.random() < 0.7 else rng.randbytes(rng.randrange(200))
        count = rng.choice((COUNT, COUNT, COUNT, 0, 1, 40_000))
        assert np.abs(standard_decoder.decode(np.frombuffer(data, np.uint8), count).weights).max(initial=0) < 256

    fuzz(1000, lambda rng: [lambda: decode(rng)])


def test_fast_decoder(fuzz):
    def decode(rng):
        stream, count = np.frombuffer(rng.randbytes(rng.randrange(100)), np.uint8), rng.randrange(200)
        assert len(fast_decoder.decode(stream, count)) == count

    fuzz(1000, lambda rng: [lambda: decode(rng)])
