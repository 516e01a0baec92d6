"""The U85's fast weight format: a header, then raw bytes or indices into a small table."""

import numpy as np

from npudriver.errors import Fault
from npudriver.isa.fields import Field, Layout, flag

_HEADER_BYTES = 32
_HEADER = Layout(
    "fast weight header",
    (
        flag("raw", 0),
        flag("small_table", 1),
        Field("zero_adjust", 104, 8, signed=True),
        *(Field(f"entry{index}", 112 + 9 * index, 9) for index in range(16)),
    ),
)


def decode(stream: np.ndarray, count: int) -> np.ndarray:
    header, body = _HEADER.unpack(int.from_bytes(stream[:_HEADER_BYTES].tobytes(), "little")), stream[_HEADER_BYTES:]
    if header["small_table"]:
        bits = 2
    elif header["raw"]:
        bits = 8
    else:
        bits = 4
    if len(body) * 8 < count * bits:
        cause = f"it holds {len(body) * 8 // bits} weights and the operation needs {count}"
        raise Fault(f"corrupt weight stream: {cause}", "weight_fault")
    if bits == 8:
        return body[:count].view(np.int8).astype(np.int16) - np.int16(header["zero_adjust"])
    codes = np.array([header[f"entry{index}"] for index in range(16)], np.int16)
    indices = (body[:, None] >> np.arange(0, 8, bits, dtype=np.uint8)) & ((1 << bits) - 1)
    return np.where(codes & 1, -(codes >> 1), codes >> 1)[indices.ravel()[:count]]
