"""The record of a result that a trace carries beside its events."""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from npudriver import files, limits
from npudriver.errors import Error, Flaw, choose, flaw_text
from npudriver.npus import Npu, npu_named
from npusim.boards import DEFAULT_SYSTEM
from npusim.boards.board import PLATFORMS, Accuracy
from npusim.boards.placement import ROLE_WORDS, Placed
from npusim.boards.settings import with_overrides
from npusim.boards.system import System
from npusim.boards.toml_system import parse_system, preset
from npusim.hw.timeline import SLICE, TRAFFIC
from npusim.results.data import FORMAT_VERSION, ResultData
from npusim.results.records import Access, MemoryUse, Op, Source, Stretch, Surroundings

_KEY = "npusim"
_MOST_SECONDS = 1e6  # of one operation on the CPU
_MOST_COUNT = 1 << 63
_DAMAGE = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError, zlib.error)


def record_of(result: ResultData) -> dict[str, Any]:
    slices = {unit: _packed(records) for unit, records in result._slices.items()}
    record = {**result.to_dict(), "slices": slices, "bursts": _packed(result._traffic)}
    record["surroundings"] = [{"op": op, **around._asdict()} for op, around in result._surroundings.items()]
    if result.system.board:  # its settings do not say all
        record["board"] = result.system.to_toml()
    if result.system.accuracy:
        record["accuracy"] = asdict(result.system.accuracy)
    return {_KEY: record}


def read_trace(path: files.PathLike) -> ResultData:
    try:
        record = json.loads(files.read_bytes(path))["otherData"][_KEY]
    except json.JSONDecodeError as error:
        line = error.doc[error.pos : error.pos + 40].partition("\n")[0].strip()
        hint = "JSON has no comments" if line.startswith(("#", "//", "/*")) else "was it edited, or cut short?"
        raise Error(f"{path} is not a trace: it is not JSON from line {error.lineno}, at {line!r}; {hint}") from None
    except (ValueError, RecursionError, KeyError, TypeError):
        raise Error(f"{path} is not a trace that npusim wrote; make one with 'npusim run --trace'") from None
    try:
        if record["version"] != FORMAT_VERSION:
            raise Error(f"it has version {record['version']!r} and this npusim reads version {FORMAT_VERSION}")
        return _checked(_result(record))
    except Error as error:
        raise Error(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise Error(f"the trace {path} is damaged: {flaw_text(error)}") from None


def _packed(records: np.ndarray) -> dict[str, str]:
    """Each column as the differences between its rows: little-endian int64, deflated, in base 64."""
    columns = {name: np.diff(records[name], prepend=0).astype("<i8") for name in records.dtype.names or ()}
    return {name: base64.b64encode(zlib.compress(column.tobytes())).decode() for name, column in columns.items()}


def _unpacked(columns: Mapping[str, str], dtype: np.dtype) -> np.ndarray:
    def column(name: str) -> np.ndarray:
        inflater = zlib.decompressobj()
        data = inflater.decompress(base64.b64decode(columns[name]), limits.FILE_BYTES)
        if not inflater.eof:
            raise Flaw(f"the column '{name}' is cut short or too long")
        return np.frombuffer(data, "<i8").cumsum()

    return np.stack([column(name) for name in dtype.names or ()], axis=1).view(dtype).ravel()


def _result(record: Mapping[str, Any]) -> ResultData:
    npu = npu_named(record["npu"])
    return ResultData(
        str(record["model"]),
        npu.name,
        str(record["memory_mode"]),
        _system(record, npu),
        dict(record["options"]),
        dict(record["versions"]),
        tuple(map(str, record["assumptions"])),
        _whole(record["cycles"]),
        _counts(record["counters"]),
        tuple(MemoryUse(str(entry["role"]), str(entry["port"]), _whole(entry["size"])) for entry in record["memories"]),
        [_op(entry) for entry in record["ops"]],
        tuple(Source(str(entry["name"]), str(entry["operator"]), entry["source_index"]) for entry in record["layers"]),
        {unit: _unpacked(columns, SLICE) for unit, columns in record["slices"].items()},
        _unpacked(record["bursts"], TRAFFIC),
        placement=tuple(map(_placed, record.get("placement", ()))),
        _stretches=tuple(map(_stretch, record.get("stretches", ()))),
        _surroundings={_whole(entry["op"]): _surroundings(entry) for entry in record.get("surroundings", ())},
    )


def _system(record: Mapping[str, Any], npu: Npu) -> System:
    settings = dict(record["system"])
    name = str(settings.pop("name"))
    if "board" in record:
        system = parse_system(str(record["board"]), Path(name)).for_npu(npu)
    else:
        base = preset(DEFAULT_SYSTEM, npu)
        system = with_overrides(System(name, base.clock, base.sram, base.ext), settings)
    return replace(system, accuracy=_accuracy(record["accuracy"]) if "accuracy" in record else None)


def _accuracy(entry: Mapping[str, Any]) -> Accuracy:
    places = {key: tuple(map(str, entry[key])) for key in ("weights", "arena")}
    shares = {key: float(entry[key]) for key in ("mean", "range", "off_chip_range")}
    figures: dict[str, Any] = {**places, **shares}
    return Accuracy(choose(entry["against"], PLATFORMS, "platform"), _whole(entry["rows"]), **figures)


def _placed(entry: Mapping[str, Any]) -> Placed:
    if entry["role"] not in ROLE_WORDS:
        raise Flaw(f"it places {entry['role']!r}, which is no part of a model")
    return Placed(entry["role"], str(entry["memory"]), str(entry["port"]), _whole(entry["size"]))


def _stretch(entry: Mapping[str, Any]) -> Stretch:
    numbers = {key: _whole(entry[key]) for key in ("start", "end", "streams", "instructions")}
    return Stretch(str(entry["name"]), functions=_counts(entry["functions"]), **numbers)


def _surroundings(entry: Mapping[str, Any]) -> Surroundings:
    inputs, outputs = (tuple(_access(*access) for access in entry[key]) for key in ("inputs", "outputs"))
    return Surroundings(_whole(entry["other_bytes"]), inputs, outputs)


def _whole(value: Any) -> int:
    if abs(number := int(value)) > _MOST_COUNT:
        raise Flaw("one of its counts is impossibly large")
    return number


def _access(memory: Any, start: Any, length: Any) -> Access:
    return Access(None if memory is None else _whole(memory), _whole(start), _whole(length))


def _counts(entry: Mapping[str, Any]) -> dict[str, int]:
    return {name: _whole(count) for name, count in entry.items()}


def _op(entry: Mapping[str, Any]) -> Op:
    fields: dict[str, Any] = {
        **{key: str(entry[key]) for key in ("name", "kind", "mode", "stream")},
        **{key: _whole(entry[key]) for key in ("start", "end", "layer", "macs")},
        **{key: None if entry[key] is None else _whole(entry[key]) for key in ("offset", "consumer")},
        **{key: tuple(entry[key]) for key in ("output_shape", "block")},
        **{key: tuple(_access(**access) for access in entry[key]) for key in ("reads", "writes")},
        "feature_maps": {role: str(name) for role, name in entry.get("feature_maps", {}).items()},
        "cpu_seconds": None if entry.get("cpu_seconds") is None else float(entry["cpu_seconds"]),
        "host_seconds": float(entry.get("host_seconds", 0)),
    }
    return Op(causes=_counts(entry["causes"]), input_shapes=tuple(map(tuple, entry["input_shapes"])), **fields)


def _checked(result: ResultData) -> ResultData:
    if not isinstance(result.options.get("overrides", {}), dict):
        raise Flaw("its overrides are not settings with their values")
    if sum(layer.cycles for layer in result.layers) != result.cycles:
        raise Flaw("its layers' cycles do not add up to its total")
    if not all(0 <= time <= _MOST_SECONDS for op in result.ops for time in (op.cpu_seconds or 0, op.host_seconds)):
        raise Flaw("an operation's time on the CPU or the host is impossible")
    for records in (*result._slices.values(), result._traffic):
        if not ((records["step"] >= 0) & (records["step"] < len(result.ops))).all():
            raise Flaw("it refers to an operation that it does not list")
    return result
