"""Writes ExecuTorch's files from a description, with the numbers of its schemas, so that no test needs PyTorch."""

import io
import struct

import numpy as np

from npusim.support.flatbuffer import flatbuffer
from tests.driver.samples import RAW, compiled, small_model

CHANNELS_LAST = (0, 2, 3, 1)
WEIGHTS_KEY = "k" * 64

_SCALAR_TYPES = {"uint8": 0, "int8": 1, "int16": 2, "int32": 3, "int64": 4, "float32": 6, "float64": 7, "bool": 11}
_SCALAR_TYPES["bfloat16"] = 15
_NULL, _INT, _BOOL, _DOUBLE, _TENSOR, _STRING, _INTS, _, _, _TENSORS = range(1, 11)
_KERNEL, _DELEGATE, _MOVE, _JUMP = range(1, 5)


def raw_output(model=None, suffix=".tflite"):
    return np.load(io.BytesIO(compiled(model or small_model(), *RAW, suffix=suffix).output))


def blocks(raw=None, rank=6, keyed=False):
    """A delegate's data, from Vela's raw output. If it is `keyed`, its weights are the named data WEIGHTS_KEY."""
    raw = raw or raw_output()

    def operands(kind):
        columns = [raw[f"{kind}_{column}"] for column in ("elem_size", "offset", "region")]
        records = np.column_stack([raw[f"{kind}_shape"][:, -rank:], *columns])
        return struct.pack("<i", len(records)) + records.astype("<i4").tobytes()

    size = int(raw["scratch_size"])
    contents = {
        b"vela_bin_stream": b"",
        b"cmd_data": raw["cmd_data"].tobytes(),
        b"weight_data": WEIGHTS_KEY.encode() if keyed else raw["weight_data"].tobytes(),
        **({b"scratch_data": bytes(size)} if rank == 4 else {b"scratch_size": struct.pack("<I", size)}),
        b"inputs": operands("input"),
        b"outputs": operands("output"),
        b"vela_end_stream": b"",
    }
    return b"".join(
        struct.pack("<16sIB11x", name, len(data), data == WEIGHTS_KEY.encode()) + data + bytes(-len(data) % 16)
        for name, data in contents.items()
    )


class Value(int):
    """A position in a method's list of values. A plain int is an argument's own value."""


class Method:
    """Set `inputs` and `outputs` to lists of its values, and add instructions in the order in which they run."""

    def __init__(self, name="forward"):
        self.name = name
        self.inputs, self.outputs = [], []
        self.instructions = []
        self._values, self._operators, self._delegates = [], [], []
        self._tensors_with_data = []
        self._planned_bytes = 0

    def tensor(self, shape, dtype="float32", order=None, at=None, initial=None, dynamic=False):
        """It has bytes of its own in the planned memory, unless `at` gives an offset."""
        fields = _tensor_fields(shape, dtype, order) | {8: np.int8(dynamic)}
        fields[6] = {0: np.uint32(1), 1: np.uint32(self._planned_bytes if at is None else at)}
        self._planned_bytes += 8 * int(np.prod(shape))
        if initial is not None:
            self._tensors_with_data.append((fields, stored(np.asarray(initial, dtype), order)))
        return self._add(_TENSOR, fields)

    def unplanned(self, shape, dtype="float32"):
        return self._add(_TENSOR, _tensor_fields(shape, dtype))

    def constant(self, values, order=None):
        fields = _tensor_fields(values.shape, values.dtype.name, order)
        self._tensors_with_data.append((fields, stored(values, order)))
        return self._add(_TENSOR, fields)

    def external(self, name, shape, dtype="float32"):
        """A constant whose data is in a .ptd file."""
        return self._add(_TENSOR, _tensor_fields(shape, dtype) | {9: {1: name, 2: np.int8(1)}})

    def value(self, given):
        match given:
            case Value():
                return given
            case bool():
                return self._add(_BOOL, {0: np.bool_(given)})
            case int():
                return self._add(_INT, {0: np.int64(given)})
            case float():
                return self._add(_DOUBLE, {0: np.float64(given)})
            case str():
                return self._add(_STRING, {0: given})
            case [Value() as first, *_] if self._values[first][0] == _TENSOR:
                return self._add(_TENSORS, {0: np.int32(given)})
            case list() | tuple():
                return self._add(_INTS, {0: np.int64(list(map(self.value, given)))})
        return self._add(_NULL, {})

    def call(self, kernel, *arguments):
        """The arguments end with what the kernel returns. It returns the last of them."""
        name, _, overload = kernel.partition(".")
        values = list(map(self.value, arguments))
        self._operators.append({0: name, 1: overload})
        self._instruct(_KERNEL, {0: np.int32(len(self._operators) - 1), 1: np.int32(values)})
        return values[-1]

    def out(self, kernel, *arguments):
        """Calls a kernel that returns its last argument."""
        last = self.value(arguments[-1])
        return self.call(kernel, *arguments[:-1], last, last)

    def delegate(self, data, *tensors, backend="EthosUBackend", **specs):
        """`specs` are its compile specs, such as compile_flags."""
        self._delegates.append((backend, data, [{0: key, 1: text} for key, text in specs.items()]))
        self._instruct(_DELEGATE, {0: np.int32(len(self._delegates) - 1), 1: np.int32(tensors)})

    def move(self, source, target):
        self._instruct(_MOVE, {0: np.int32(source), 1: np.int32(target)})

    def jump(self, unless, to):
        """Goes to the instruction at position `to`, unless the condition is true."""
        self._instruct(_JUMP, {0: np.int32(self.value(unless)), 1: np.int32(to)})

    def plan(self, segments, constants):
        """Its table. Its data is appended to the two lists."""
        for fields, data in self._tensors_with_data:
            constants.append(data)
            fields[5] = np.uint32(len(constants) - 1)
        delegates = []
        for backend, data, specs in self._delegates:
            segments.append(data)
            delegates.append({0: backend, 1: {0: np.int8(1), 1: np.uint32(len(segments) - 1)}, 2: specs})
        ends = {3: np.int32(self.inputs), 4: np.int32(self.outputs)}
        return {0: self.name, 2: self._values, **ends, 5: [{2: self.instructions}], 6: self._operators, 7: delegates}

    def _add(self, kind, content):
        self._values.append({0: np.uint8(kind), 1: content})
        return Value(len(self._values) - 1)

    def _instruct(self, kind, fields):
        self.instructions.append({0: np.uint8(kind), 1: fields})


def _tensor_fields(shape, dtype, order=None):
    return {0: np.int8(_SCALAR_TYPES[dtype]), 2: np.int32(shape), 3: np.uint8(order or range(len(shape)))}


def stored(values, order=None):
    return values.transpose(order or range(values.ndim)).tobytes()


def program(*methods, named=None, version=0):
    """A .pte file. `named` is its named data."""
    named = named or {}
    segments, constants = list(named.values()), [b""]
    root = {0: np.uint32(version), 1: [method.plan(segments, constants) for method in methods]}
    offsets = {0: np.uint32(len(segments)), 1: _starts(constants)}
    segments.append(b"".join(constants))
    root |= {4: _segment_tables(segments), 5: offsets, 6: [offsets], 7: _named_tables(named)}
    return _with_segments(flatbuffer(root, b"ET12"), segments, "4sIQQ8x", lambda size: (b"eh00", 32, size, size))


def data_file(named):
    """A .ptd file, of bytes and of arrays."""
    segments, entries = list(map(bytes, named.values())), _named_tables(named)
    for entry, values in zip(entries, named.values(), strict=True):
        if isinstance(values, np.ndarray):
            entry[2] = dict(enumerate(_tensor_fields(values.shape, values.dtype.name).values()))
    body = flatbuffer({1: _segment_tables(segments), 2: entries}, b"FT01")
    total = sum(map(len, segments))
    return _with_segments(body, segments, "4sIQQQQ8x", lambda size: (b"FH01", 40, 56, len(body), size, total))


def bundled(pte, **cases):
    """A .bpte file. Each keyword is a method's name, and lists pairs of inputs and expected outputs."""
    suites = [
        {0: name, 1: [{side: list(map(_bundled_value, values)) for side, values in enumerate(case)} for case in pairs]}
        for name, pairs in cases.items()
    ]
    return flatbuffer({0: np.uint32(2), 1: suites, 2: pte}, b"BP08")


def _bundled_value(value):
    if isinstance(value, int):
        return {0: np.uint8(2), 1: {0: np.int64(value)}}
    fields = {0: np.int8(_SCALAR_TYPES[value.dtype.name]), 1: np.int32(value.shape), 2: value.tobytes()}
    return {0: np.uint8(1), 1: fields | {3: np.uint8(range(value.ndim))}}


def _starts(pieces):
    return np.cumsum([0, *map(len, pieces)], dtype=np.uint64)[:-1]


def _segment_tables(segments):
    return [{0: start, 1: np.uint64(len(data))} for start, data in zip(_starts(segments), segments, strict=True)]


def _named_tables(named):
    return [{0: key, 1: np.uint32(segment)} for segment, key in enumerate(named)]


def _with_segments(body, segments, layout, fields):
    """An extended header goes in after the identifier. `fields` makes it from the offset of the first segment."""
    growth = struct.calcsize(f"<{layout}")
    root = int.from_bytes(body[:4], "little") + growth
    return struct.pack(f"<I4s{layout}", root, body[4:8], *fields(len(body) + growth)) + body[8:] + b"".join(segments)
