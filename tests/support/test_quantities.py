import pytest

from npusim import Error
from npusim.support.quantities import parse_size

SIZES = {"4096": 4096, "0x1b": 27, "0X10k": 16384, "4Ki": 4096, " 4 kB ": 4096, "1.5MiB": 1572864, "393_216": 393216}


@pytest.mark.parametrize(("text", "size"), SIZES.items())
def test_a_size_is_read_as_people_write_it(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    "text", ["", "-1", "1.5", "0.1k", "4MHz", "0x", "1,024", "9" * 5000], ids=lambda text: text[:9]
)
def test_anything_but_whole_bytes_is_refused(text):
    with pytest.raises(Error, match="is not a size such as"):
        parse_size(text)
