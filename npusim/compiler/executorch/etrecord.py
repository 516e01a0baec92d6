"""An ETRecord, which is a zip of JSON and pickles. Only the JSON is read."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from npudriver import limits
from npudriver.errors import Error
from npudriver.program import Quantization
from npusim.compiler.executorch.debug_dump import MALFORMED, module_path

_IDENTIFIER, _EDGE_PROGRAM = "ETRECORD_V0", "edge_dialect_exported_program"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError, *MALFORMED)


class EdgeNode(NamedTuple):
    """An operator of the graph that was then split among the delegates. Tensors are known by their names."""

    operator: str  # such as "convolution"
    module: str
    inputs: tuple[str, ...]
    result: str
    elements: int  # of the result
    quantization: Quantization | None  # that it applies or removes

    @property
    def converts(self) -> bool:
        return "quantize_per_" in self.operator


class RecordedMethod(NamedTuple):
    instructions: Mapping[int, tuple[EdgeNode, ...]]  # what each came from, by its position
    delegates: Mapping[int, str]  # the backend of each call, by its position
    nodes: tuple[EdgeNode, ...]
    shapes: Mapping[str, tuple[int, ...]]


def read_etrecord(path: Path | BinaryIO) -> dict[str, RecordedMethod]:
    """Its methods, by name."""
    try:
        with zipfile.ZipFile(path) as archive:
            if _IDENTIFIER not in archive.namelist():
                raise Error(f"{path} is a zip archive, but not an ETRecord")
            handles, delegates = _json(archive, "debug_handle_map"), _json(archive, "delegate_map")
            graphs = {name: _edge_graph(archive, name) for name in handles}
            return {name: _method(graph, handles[name], delegates[name]) for name, graph in graphs.items() if graph}
    except _DAMAGE:
        raise Error(f"{path} is not a whole ETRecord; it may be truncated or damaged") from None


def _json(archive: zipfile.ZipFile, name: str) -> Any:
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack with no bound
        raise ValueError(name)
    limits.require_within(member.file_size, limits.FILE_BYTES, f"the unpacked size of the ETRecord's {name} in bytes")
    with archive.open(member) as file:
        return json.loads(file.read(member.file_size))


def _edge_graph(archive: zipfile.ZipFile, method: str) -> Any:
    """A method that only returns a constant has none. Earlier releases kept only that of 'forward'."""
    names = [f"{_EDGE_PROGRAM}/{method}", *([_EDGE_PROGRAM] if method == "forward" else [])]
    kept = [name for name in names if name in archive.namelist()]
    return _json(archive, kept[0])["graph_module"]["graph"] if kept else None


def _method(graph: Any, handles: Any, delegates: Any) -> RecordedMethod:
    shapes = {
        name: tuple(int(size.get("as_int", 0)) for size in tensor["sizes"])
        for name, tensor in graph["tensor_values"].items()
    }
    nodes: list[EdgeNode] = []
    by_handle: dict[int, list[EdgeNode]] = {}
    for entry in _entries(graph):
        nodes.append(_node(entry, shapes))
        by_handle.setdefault(int(entry["metadata"].get("debug_handle", -1)), []).append(nodes[-1])
    instructions = {}
    for position, own in handles.items():
        distinct = dict.fromkeys(own if isinstance(own, list) else [own])
        instructions[int(position)] = tuple(node for handle in distinct for node in by_handle.get(handle, ()))
    backends = {int(position): str(delegate["name"]) for position, delegate in delegates.items()}
    return RecordedMethod(instructions, backends, tuple(nodes), shapes)


def _entries(graph: Any) -> Iterator[Any]:
    """With those of the branches and the loops."""
    for entry in graph["nodes"]:
        yield entry
        for argument in entry["inputs"]:
            if "as_graph" in argument["arg"]:
                yield from _entries(argument["arg"]["as_graph"]["graph"])


def _node(entry: Any, shapes: Mapping[str, tuple[int, ...]]) -> EdgeNode:
    arguments = {argument["name"]: argument["arg"] for argument in entry["inputs"]}
    inputs = tuple(name for argument in entry["inputs"] for name in _tensors(argument["arg"]))
    result = next((name for output in entry["outputs"] for name in _tensors(output)), "")
    scale, zero_point = arguments.get("scale", {}).get("as_float"), arguments.get("zero_point", {}).get("as_int")
    return EdgeNode(
        operator=entry["target"].split(".")[-2:][0],  # the overload comes last
        module=_innermost(entry["metadata"].get("nn_module_stack", "")),
        inputs=inputs,
        result=result,
        elements=math.prod(shapes.get(result, (0,))),
        quantization=None if scale is None or zero_point is None else Quantization(float(scale), int(zero_point)),
    )


def _tensors(argument: Any) -> list[str]:
    tensors = [argument["as_tensor"]] if "as_tensor" in argument else argument.get("as_tensors", [])
    return [str(tensor["name"]) for tensor in tensors]


def _innermost(stack: str) -> str:
    """The stack is 'key,path,class;key,path,class'. A key ends with its path, so both have as many commas."""
    *key_and_path, _ = stack.rpartition(";")[2].split(",")
    return module_path(",".join(key_and_path[len(key_and_path) // 2 :]))
