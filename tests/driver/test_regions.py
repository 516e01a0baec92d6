import numpy as np
import pytest

import npusim
from npusim.flags import parse_region
from tests.driver.samples import saved
from tests.streams import Map, Stream

VALUES = np.arange(-16, 0, dtype=np.int8)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0=weights.bin", (0, "weights.bin")),
        ("1 = 0x1b", (1, 27)),
        ("1=4KiB", (1, 4096)),
        ("3=1+0x40", (3, (1, 64))),
        ("0=a+b.bin", (0, "a+b.bin")),
    ],
)
def test_a_region_is_a_file_a_size_or_an_offset(text, expected):
    assert parse_region(text) == expected


@pytest.fixture
def stream(tmp_path):
    """Takes the absolute values of 16 bytes from region 3 to region 4."""
    stream = Stream("ethos-u55-128")
    x, y = (Map(region, 0, (1, 1, 16), VALUES.dtype) for region in (3, 4))
    stream.elementwise("abs", x, None, y)
    return saved(tmp_path, stream.to_bytes())


def test_several_bases_point_into_one_arena(stream):
    simulator = npusim.Simulator(stream, "ethos-u55-128", regions={3: (1, 16), 4: (1, 48), 1: 64})
    simulator.region(1)[16:32] = VALUES.view(np.uint8)
    simulator.infer()
    assert simulator.region(1)[48:].tolist() == list(range(16, 0, -1))


@pytest.mark.parametrize("name", ["input.bin", "input.h", "input.h:x"])
def test_a_region_is_filled_from_a_file(stream, tmp_path, name):
    saved(tmp_path, VALUES.tobytes(), "input.bin")
    saved(tmp_path, f"int8_t x[] = {{{str(VALUES.tolist())[1:-1]}}};".encode(), "input.h")
    simulator = npusim.Simulator(stream, "ethos-u55-128", regions={3: tmp_path / name})
    simulator.infer()
    assert simulator.region(4).tolist() == list(range(16, 0, -1))


@pytest.mark.parametrize(
    ("regions", "cause"),
    [
        ({8: 16}, "no region 8"),
        ({4: 8}, "region 4"),
        ({3: (4, 0), 4: (3, 0)}, "no memory of its own"),
        ({1: 64, 4: (1, 8)}, "not aligned"),
        ({1: 64, 4: (1, 128)}, "offset 128 of a memory of 64"),
    ],
)
def test_a_region_that_cannot_serve_is_named(stream, regions, cause):
    with pytest.raises(npusim.Error, match=cause):
        npusim.Simulator(stream, "ethos-u55-128", regions=regions).infer()
