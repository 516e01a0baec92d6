"""A result as Chrome's trace JSON, which Perfetto opens."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from npudriver import files
from npusim.boards.system import PORTS
from npusim.hw.diagram import lane_title
from npusim.results import stored
from npusim.results.data import ResultData
from npusim.results.records import DMA, Op
from npusim.support.text import shorten
from npusim.views import activity
from npusim.views.elapsed import CPU_LANE, HOST_LANE, Elapsed, elapsed_of
from npusim.views.layer_times import UNTIMED, is_cpu_only
from npusim.views.stretches import NOT_CYCLES, STRETCH_LANE

_NAME_WIDTH = 60
_PROCESS = 1
_STRETCH_TRACK = 1000  # beyond those of the lanes
_COUNTER_BINS, _BLOCK_COUNTER_BINS = 100, 5000
Event = dict[str, Any]


class Turn(NamedTuple):
    """A stretch of a track that belongs to one operation."""

    op: int
    start: int
    end: int
    busy: int | None = None


def write_trace(result: ResultData, path: files.PathLike, *, blocks: bool = False) -> None:
    listed = list(events(result, blocks))
    trace = {"displayTimeUnit": "ns", "traceEvents": listed, "otherData": stored.record_of(result)}
    files.write_text(path, json.dumps(trace, separators=(",", ":")))


def events(result: ResultData, blocks: bool = False) -> Iterator[Event]:
    elapsed = elapsed_of(result)
    yield _metadata("process_name", 0, name=result._cpu.core if is_cpu_only(result) else result.npu)
    yield from _stretches(result)
    numbers: dict[str, int] = {}
    homes: dict[int, int] = {}  # the track on which each operation lies whole
    for track, (title, turns) in enumerate(all_tracks(elapsed).items(), _PROCESS + 1):
        numbers[title] = track
        if title != HOST_LANE:
            homes |= {turn.op: track for turn in turns if turn.busy is None}
        yield _metadata("thread_name", track, name=title)
        yield _metadata("thread_sort_index", track, sort_index=track)
        for turn in turns:
            event = _host_event(result, turn) if title == HOST_LANE else _event(elapsed, turn)
            yield {"pid": _PROCESS, "tid": track, **event}
    yield from _flows(elapsed.moved, homes)
    yield from _counters(elapsed, _BLOCK_COUNTER_BINS if blocks else _COUNTER_BINS)
    if blocks:
        for lane, slices in elapsed.moved._slices.items():
            if len(slices):
                yield from _blocks(elapsed, slices, numbers[lane_title(lane)])


def _stretches(result: ResultData) -> Iterator[Event]:
    """Those of a firmware's run, above all else. The CPU's are not timed, so each is only a mark."""
    if result._stretches:
        yield _metadata("thread_name", _STRETCH_TRACK, name=STRETCH_LANE)
        yield _metadata("thread_sort_index", _STRETCH_TRACK, sort_index=0)
    for stretch in result._stretches:
        start, end = microseconds(result, stretch.start), microseconds(result, stretch.end)
        arguments = {
            "cpu_instructions": stretch.instructions,
            "sampled_functions": stretch.functions,
            "note": NOT_CYCLES,
        }
        event = {"name": stretch.name, "pid": _PROCESS, "tid": _STRETCH_TRACK, "ts": start, "args": arguments}
        if stretch.streams:
            arguments |= {
                "start_cycle": stretch.start,
                "cycles": stretch.end - stretch.start,
                "streams": stretch.streams,
            }
            yield {"ph": "X", "cat": "inference", "dur": end - start, **event}
        else:
            yield {"ph": "i", "s": "t", "cat": "firmware", **event}


def _flows(result: ResultData, homes: dict[int, int]) -> Iterator[Event]:
    """An arrow from each transfer to the first operation that reads it."""
    for index, op in enumerate(result.ops):
        # An arrow cannot point back in time, which it would in a stream that does not wait for its transfer.
        if op.consumer is not None and op.start < result.ops[op.consumer].end:
            flow = {"name": "transfer", "cat": DMA, "id": index, "pid": _PROCESS}
            arrival = max(op.start, result.ops[op.consumer].start)
            yield {**flow, "ph": "s", "tid": homes[index], "ts": microseconds(result, op.start)}
            yield {**flow, "ph": "f", "bp": "e", "tid": homes[op.consumer], "ts": microseconds(result, arrival)}


def _counters(elapsed: Elapsed, bins: int) -> Iterator[Event]:
    """Each value is a mean up to the next. They change as operations end, and at least `bins` times."""
    result = elapsed.moved
    if not result.cycles:
        return
    # With an edge at each end of a pause, none of the NPU's work is averaged into it.
    borders = [op.end for op in result.ops] + [tick for pause in elapsed.pauses for tick in (pause.start, pause.end)]
    edges = np.union1d(np.linspace(0, elapsed.end, bins + 1).astype(int), borders)
    shares = {"MAC utilisation": activity.mac_utilisation(result, edges)}
    for port in PORTS:
        for is_write, direction in ((False, "reads"), (True, "writes")):
            shares[f"{activity.PORT_TITLES[port]} {direction}"] = activity.bus_utilisation(
                result, port, is_write, edges
            )
    times = [microseconds(result, tick) for tick in edges.tolist()]
    for name, share in shares.items():
        values = np.append(100 * share, 0).round(1)
        if values.any():
            changes = np.flatnonzero(np.diff(values, prepend=-1))
            for place, value in zip(changes.tolist(), values[changes].tolist(), strict=True):
                yield {"ph": "C", "name": name, "pid": _PROCESS, "ts": times[place], "args": {"%": value}}


def _blocks(elapsed: Elapsed, slices: np.ndarray, track: int) -> Iterator[Event]:
    """These nest inside the unit's turns."""
    delays = elapsed.delays.tolist()
    for op, first, last, busy in slices.tolist():
        start, end = microseconds(elapsed.moved, first), microseconds(elapsed.moved, last)
        arguments = {"start_cycle": first - delays[op], "cycles": last - first, "busy_cycles": busy}
        yield {
            "ph": "X",
            "name": "block",
            "cat": "block",
            "pid": _PROCESS,
            "tid": track,
            "ts": start,
            "dur": round(end - start, 3),
            "args": arguments,
        }


def tracks(result: ResultData) -> dict[str, list[Turn]]:
    """The turns of each of the NPU's tracks, in order and not overlapping."""
    whole = [(op, Turn(index, op.start, op.end)) for index, op in enumerate(result.ops)]
    found = {
        **_lanes("Operations", [turn for op, turn in whole if op.timed and op.kind != DMA]),
        **_lanes("Transfers", [turn for op, turn in whole if op.kind == DMA]),
        **{lane_title(lane): _turns(slices) for lane, slices in result._slices.items()},
    }
    return {title: turns for title, turns in found.items() if turns}


def all_tracks(elapsed: Elapsed) -> dict[str, list[Turn]]:
    """The NPU's in real time, and then the CPU's and the host's."""
    found = tracks(elapsed.moved)
    for lane in (CPU_LANE, HOST_LANE):
        if pauses := elapsed.pauses_on(lane):
            found[lane] = [Turn(pause.op, pause.start, pause.end) for pause in pauses]
    return found


def _lanes(title: str, turns: list[Turn]) -> dict[str, list[Turn]]:
    """Neighbours overlap, so they need as many tracks as there are in flight at once."""
    lanes: list[list[Turn]] = []
    for turn in sorted(turns, key=lambda turn: turn.start):
        lane = next((lane for lane in lanes if lane[-1].end <= turn.start), None)
        if lane is None:
            lanes.append([turn])
        else:
            lane.append(turn)
    return {f"{title} {number}": lane for number, lane in enumerate(lanes, 1)}


def _turns(slices: np.ndarray) -> list[Turn]:
    """Joins a unit's consecutive slices of one operation."""
    if not len(slices):
        return []
    firsts = np.flatnonzero(np.diff(slices["step"], prepend=-1))
    ends, busy = np.maximum.reduceat(slices["end"], firsts), np.add.reduceat(slices["busy"], firsts)
    return [Turn(*row) for row in np.stack([slices["step"][firsts], slices["start"][firsts], ends, busy], 1).tolist()]


def microseconds(result: ResultData, tick: int) -> float:
    """In whole nanoseconds, as Perfetto keeps them, so that its rounding cannot make neighbours overlap."""
    return round(tick * 1e9 / result.system.clock) / 1000


def _event(elapsed: Elapsed, turn: Turn) -> Event:
    result = elapsed.moved
    op = result.ops[turn.op]
    start, end = microseconds(result, turn.start), microseconds(result, turn.end)
    event = {"name": _title(result, op), "cat": op.kind, "ts": start, "args": _arguments(elapsed, turn)}
    is_untimed = not op.timed and op.cpu_seconds is None
    return {"ph": "i", "s": "t", **event} if is_untimed else {"ph": "X", "dur": end - start, **event}


def _host_event(result: ResultData, turn: Turn) -> Event:
    op = result.ops[turn.op]
    start, end = microseconds(result, turn.start), microseconds(result, turn.end)
    arguments = {"stream": op.stream, "host_seconds": op.host_seconds}
    return {"ph": "X", "dur": end - start, "name": "driver", "cat": "host", "ts": start, "args": arguments}


def _title(result: ResultData, op: Op) -> str:
    layer = result.layers[op.layer].name
    return shorten(layer, _NAME_WIDTH) + op.name.removeprefix(layer)


def _arguments(elapsed: Elapsed, turn: Turn) -> dict[str, Any]:
    result = elapsed.moved
    op = result.ops[turn.op]
    arguments: dict[str, Any] = {"full_name": op.name, "operator": result.layers[op.layer].operator, "op": turn.op}
    if not op.timed:
        cost = {"kernel": UNTIMED} if op.cpu_seconds is None else {"kernel": op.mode, "cpu_seconds": op.cpu_seconds}
        return arguments | cost
    arguments |= {"start_cycle": turn.start - int(elapsed.delays[turn.op]), "cycles": turn.end - turn.start}
    if turn.busy is not None:
        return arguments | {"busy_cycles": turn.busy}
    arguments["on_critical_path"] = bool(op.causes)
    details = {
        "stream_offset": op.offset is not None and f"{op.offset:#x}",
        **op.feature_maps,
        "macs": op.macs,
        "output_shape": "x".join(map(str, op.output_shape)),
        "block": "x".join(map(str, op.block)),
        "critical_path": op.causes,
    }
    return arguments | {key: value for key, value in details.items() if value}


def _metadata(kind: str, track: int, **arguments: Any) -> Event:
    return {"ph": "M", "name": kind, "pid": _PROCESS, "tid": track, "args": arguments}
