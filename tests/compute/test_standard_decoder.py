"""Our decoder of compressed weights, against the codec that ships with Vela."""

import numpy as np
import pytest
from ethosu import mlw_codec

from npudriver.errors import Fault
from npusim.compute.standard_decoder import decode


def sparse(share):
    return lambda rng, count: rng.integers(-127, 128, count) * (rng.random(count) < share)


def bell(spread):
    return lambda rng, count: np.clip(np.rint(rng.laplace(0, spread, count)), -255, 255)


def few_values(kinds):
    return lambda rng, count: rng.choice(rng.integers(-255, 256, kinds), count)


def changing(rng, count):
    """Makes the encoder start new slices and new palettes."""
    parts = [bell(1), few_values(5), sparse(0.03), bell(60), few_values(30), sparse(0.5), bell(8)]
    return np.concatenate([draw(rng, count // len(parts) + 1) for draw in parts])[:count]


DISTRIBUTIONS = {
    "all_9_bit": lambda rng, count: rng.integers(-255, 256, count),
    "zeros": lambda rng, count: np.zeros(count),
    "far_from_zero": lambda rng, count: rng.integers(20, 60, count),
    "changing": changing,
    **{f"bell_{spread}": bell(spread) for spread in (0.3, 1, 3, 10, 40)},
    **{f"sparse_{share}": sparse(share) for share in (0.002, 0.05, 0.15, 0.3)},
    **{f"{kinds}_values": few_values(kinds) for kinds in (1, 2, 4, 16, 32, 40)},
}


def encoded(weights):
    return np.frombuffer(mlw_codec.encode([int(weight) for weight in weights]), np.uint8)


@pytest.mark.parametrize("count", [1, 13, 1000, 40_000])  # the last needs more than one slice
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_gives_the_weights_that_were_encoded(name, count):
    weights = DISTRIBUTIONS[name](np.random.default_rng(count), count)
    stream = encoded(weights)
    ours = decode(stream, count).weights
    np.testing.assert_array_equal(ours, weights)
    assert ours.tolist() == mlw_codec.decode(bytearray(stream))


@pytest.fixture(scope="module")
def stream():
    return encoded(changing(np.random.default_rng(0), 2000))


def test_every_truncation_is_refused(stream):
    padding = 16
    for length in range(len(stream) - padding):
        with pytest.raises(Fault, match=r"corrupt weight stream: it (ends inside a slice|holds \d+ weights)"):
            decode(stream[:length], 2000)


@pytest.mark.parametrize(
    ("count", "cause"), [(2001, "holds 2000 weights and the operation needs 2001"), (1999, "holds more weights")]
)
def test_a_stream_of_the_wrong_length_is_refused(stream, count, cause):
    with pytest.raises(Fault, match=cause):
        decode(stream, count)


def test_damage_gives_a_fault_or_weights_in_range(stream):
    rng, causes = np.random.default_rng(1), set()
    for _ in range(3000):
        damaged = stream.copy()
        damaged[rng.integers(len(stream), size=2)] = rng.integers(256, size=2)
        try:
            assert np.abs(decode(damaged, 2000).weights).max() <= 255
        except Fault as fault:
            causes.add(fault.cause.removeprefix("corrupt weight stream: "))
    assert causes >= {"it ends inside a slice", "a slice header is invalid", "a weight does not fit in 9 bits"}
