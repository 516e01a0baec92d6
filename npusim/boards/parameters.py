"""The constants of the timing model: what each means, its value in each family, and where that value comes from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from npudriver.errors import Error
from npudriver.npus import Npu


def _in(unit: str, default: float = 0) -> Any:
    return field(default=default, metadata={"unit": unit})


@dataclass(frozen=True)
class Parameters:
    bus_bytes: int = _in("bytes a beat")
    kernels_in_flight: int = _in("operations")
    dmas_in_flight: int = _in("transfers")
    # Each channel asks only for as much as its read buffer can take.
    command_buffer: int = _in("beats")
    ifm_buffer: int = _in("beats")
    weight_buffer: int = _in("beats")
    fast_weight_buffer: int = _in("beats")
    scale_buffer: int = _in("beats")
    stream_buffer: int = _in("beats")
    dma_read_buffer: int = _in("beats")
    dma_piece: int = _in("bytes", 1024)  # that a copy reads before it writes them
    held_scales: int = _in("beats taken early")  # by the output unit, from the read buffer
    scales_in_flight: int = _in("beats awaited")  # 0 where a short burst counts as much as a full one
    short_burst: int = _in("bytes")  # of commands and of scales
    bus_latency: int = _in("cycles")  # from a channel to the port
    return_latency: int = _in("cycles")  # and back
    word_cycles: float = _in("cycles a command word")
    issue_cycles: int = _in("cycles an operation")
    start_cycles: int = _in("cycles an operation")  # from the end of its waits to its first read
    decode_latency: int = _in("cycles an operation")  # for the weight decoder to restart and fill
    mac_latency: int = _in("cycles")  # until the output unit has a finished accumulator
    accumulate_cycles: int = _in("cycles a microblock")  # at the least
    block_cycles: int = _in("cycles a block")  # for the output unit to set up
    input_bytes: int = _in("bytes")  # 0 where the stream divides a shared RAM
    accumulator_bytes: int = _in("bytes")
    output_bytes: int = _in("bytes")
    # The U85 hands on input and accumulators a microblock at a time. These many parts of a block stand for that.
    block_stripes: int = _in("parts in height", 1)
    block_groups: int = _in("parts in depth", 1)
    input_slots: int = _in("fetches")
    input_lane: int = _in("bytes a pixel")
    input_bytes_per_cycle: float = _in("bytes a cycle")
    weights_per_cycle: float = _in("weights a cycle and decoder")
    nonzero_weights_per_cycle: float = _in("weights a cycle and decoder")
    stream_bits_per_cycle: float = _in("bits a cycle and decoder")
    decoder_queue: int = _in("symbols")  # that the parser may be ahead of the weights; 0 for any number
    fast_weights_per_cycle: float = _in("weights a cycle")
    fast_stream_bits_per_cycle: float = _in("bits a cycle")
    # For hardware that does not exist.
    mac_rate: float = _in("times the real rate", 1)
    output_rate: float = _in("times the real rate", 1)
    decoder_rate: float = _in("times the real rate", 1)


FITTED = "fitted"
_VELA = "Vela"
_HEADER = "Arm's driver headers"
_MANUAL = "Arm's reference manual, second-hand"
_BEATS = "FVP beat counts"
_COUNTERS = "FPGA counters"


class Constant(NamedTuple):
    value: float | tuple[float, ...]  # a tuple has one for each size, from the smallest
    source: str


_EVERY_FAMILY = {
    "command_buffer": Constant(16, FITTED),
    "short_burst": Constant(64, _COUNTERS),
    "bus_latency": Constant(4, FITTED),
    "return_latency": Constant(4, FITTED),
    "word_cycles": Constant(1, FITTED),
    "issue_cycles": Constant(4, FITTED),
    "start_cycles": Constant(50, FITTED),
    "mac_latency": Constant(10, FITTED),
    "accumulate_cycles": Constant(4, _COUNTERS),
    "block_cycles": Constant(5, _COUNTERS),
    "nonzero_weights_per_cycle": Constant(8, _VELA),
    "stream_bits_per_cycle": Constant(64, _MANUAL),
}
TABLES = {
    "u55": _EVERY_FAMILY
    | {
        "ifm_buffer": Constant(32, FITTED),
        "input_slots": Constant(2, _HEADER),
        "input_lane": Constant(8, _VELA),
        "input_bytes_per_cycle": Constant(8, FITTED),
        "weight_buffer": Constant(64, FITTED),
        "scale_buffer": Constant(16, FITTED),
        "dma_read_buffer": Constant(64, FITTED),
        "output_bytes": Constant(2048, _VELA),
        "weights_per_cycle": Constant(16, FITTED),
    },
    "u65": _EVERY_FAMILY
    | {
        "ifm_buffer": Constant(128, FITTED),
        "input_slots": Constant(2, _HEADER),
        "input_lane": Constant(8, _VELA),
        "input_bytes_per_cycle": Constant((8, 10), FITTED),
        "weight_buffer": Constant(128, FITTED),
        "scale_buffer": Constant((16, 32), FITTED),
        "dma_read_buffer": Constant(128, FITTED),
        "output_bytes": Constant((2048, 4096), _VELA),
        "weights_per_cycle": Constant(16, FITTED),
    },
    "u85": _EVERY_FAMILY
    | {
        "ifm_buffer": Constant((104, 128, 128, 256, 256), _VELA),
        "weight_buffer": Constant((128, 128, 256, 416, 512), _VELA),
        "fast_weight_buffer": Constant((128, 128, 256, 208, 256), _VELA),
        "scale_buffer": Constant(16, _VELA),
        "held_scales": Constant((0, 0, 4, 8, 16), FITTED),  # about a record for each lane of the output unit
        "block_stripes": Constant(6, FITTED),
        "block_groups": Constant(8, FITTED),
        "input_slots": Constant(4, _BEATS),
        "input_lane": Constant(16, _VELA),
        "input_bytes_per_cycle": Constant((16, 16, 16, 16, 32), FITTED),
        "stream_buffer": Constant((64, 104, 128, 256, 256), _VELA),
        "dma_read_buffer": Constant((64, 104, 128, 256, 256), _VELA),
        "input_bytes": Constant((8192, 16384, 16384, 16384, 32768), _VELA),
        "accumulator_bytes": Constant((8192, 16384, 32768, 65536, 131072), _VELA),
        "output_bytes": Constant((2048, 2048, 4096, 4096, 8192), _VELA),
        "weights_per_cycle": Constant(32, _VELA),
        "fast_weights_per_cycle": Constant((32, 32, 64, 64, 64), _VELA),
        "fast_stream_bits_per_cycle": Constant(256, _MANUAL),
    },
}
_SMALLEST_MACS = {"u55": 32, "u65": 256, "u85": 128}


KEYS = {f"npu.{each.name}": each for each in fields(Parameters)}
_RANGES = {"beats": (1, 1023), "bytes": (64, 1 << 24), "bytes a beat": (4, 64), "symbols": (0, 10_000)}  # by unit


def checked_parameter(key: str, value: float) -> float:
    """A user's value for one of `KEYS`."""
    unit, is_whole = KEYS[key].metadata["unit"], KEYS[key].type is int
    low, high = _RANGES.get(unit, (0 if unit.startswith(("cycles", "beats")) else 1 if is_whole else 0.01, 10_000))
    if key == "npu.short_burst":
        low, high = 16, 256
    if not low <= value <= high or (is_whole and value != int(value)):
        raise Error(f"{key} must be a {'whole ' * is_whole}number from {low} to {high:,} ({unit}), not {value:g}")
    if key in ("npu.bus_bytes", "npu.short_burst", "npu.dma_piece") and int(value).bit_count() != 1:
        raise Error(f"{key} must be a power of two, not {value:g}")
    return int(value) if is_whole else value


def parameters_of(npu: Npu, changes: Mapping[str, float] | None = None) -> Parameters:
    family = npu.family
    size = (npu.macs // _SMALLEST_MACS[family.name]).bit_length() - 1
    values: dict[str, Any] = {
        name: getattr(family, name) for name in ("bus_bytes", "kernels_in_flight", "dmas_in_flight")
    }
    for name, (value, _) in TABLES[family.name].items():
        values[name] = value[size] if isinstance(value, tuple) else value
    values.update(changes or {})
    return Parameters(**values)
