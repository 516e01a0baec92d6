"""The folder that `npusim compile` writes: a JSON manifest beside payloads, constants and CPU operators."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from npudriver import files
from npudriver.errors import Error, Flaw, choose, flaw_text
from npudriver.executorch import Storage
from npudriver.formats import bundle_methods
from npudriver.formats.bundle_methods import natural
from npudriver.isa.registers import REGIONS
from npudriver.npus import Npu, npu_named
from npudriver.payload import Payload, read_payload, target_npu
from npudriver.program import CpuNode, Graph, Label, Memory, NpuNode, Placement, Program, Quantization, Region, Tensor

FORMAT = "npusim-bundle"
# Only an ExecuTorch program needs version 2, so any other bundle still opens in a release that reads version 1.
_PLAIN_VERSION, VERSION = 1, 2
MANIFEST, _FIRST_PAYLOAD = "cmdstream.json", "cmdstream.bin"


class _Attachments:
    """The files beside the manifest: cmdstream.bin, cmdstream.1.bin, and so on."""

    def __init__(self) -> None:
        self.contents: dict[str, bytes] = {}

    def add(self, stem: str, data: bytes | None, suffix: str = "bin") -> str | None:
        if data is None:
            return None
        count = sum(name.startswith(f"{stem}.") for name in self.contents)
        name = f"{stem}.{count}.{suffix}" if count else f"{stem}.{suffix}"
        self.contents[name] = data
        return name


def write_bundle(program: Program, folder: files.PathLike) -> list[Path]:
    """Returns the files written, the manifest first."""
    attachments = _Attachments()
    used = _used_tensors(program)
    is_plain = not (program.storage or any(tensor.dim_order for tensor in program.tensors))
    manifest = {
        "format": FORMAT,
        "version": _PLAIN_VERSION if is_plain else VERSION,
        "npu": program.npu.name,
        "memory_mode": program.memory_mode,
        "assumptions": program.assumptions,
        "memories": [_memory_entry(memory, attachments) for memory in program.memories],
        "tensors": [
            {
                "name": tensor.name,
                "shape": tensor.shape,
                "dtype": tensor.dtype.str if tensor.dtype.kind == "V" else tensor.dtype.name,
                "quantization": tensor.quantization and vars(tensor.quantization),
                "variable": bool(tensor.variable),
                "file": attachments.add("tensor", tensor.data if index in used else None),
                **({"dim_order": tensor.dim_order} if tensor.dim_order else {}),
            }
            for index, tensor in enumerate(program.tensors)
        ],
        "graphs": [_graph_entry(graph, attachments) for graph in program.graphs],
        "plan": [{"tensor": index, **place._asdict()} for index, place in program.plan.items()],
    }
    if program.storage:
        manifest["cpu_methods"] = [_graph_entry(graph, attachments) for graph in program.cpu_methods]
        manifest["storage"] = [
            bundle_methods.storage_entry(kept, attachments.add("initial", kept.initial))
            for _, kept in sorted(program.storage.items())
        ]
    contents = {MANIFEST: json.dumps(manifest, indent=1).encode(), **attachments.contents}
    paths = {Path(folder, name): data for name, data in contents.items()}
    files.write_files(paths)
    return list(paths)


def _used_tensors(program: Program) -> set[int]:
    """The others' data is already in a payload, a memory or a CPU operator's model."""
    graphs = program.graphs + program.cpu_methods
    used = {index for graph in graphs for index in graph.outputs}
    for node in (node for graph in graphs for node in graph.nodes):
        used.update(operand.tensor if isinstance(operand, Placement) else operand for operand in node.inputs)
    return used


def _memory_entry(memory: Memory, attachments: _Attachments) -> dict[str, Any]:
    data = memory.data if memory.role == "constants" else memory.data or None  # empty constants are not missing ones
    return {"role": memory.role, "size": memory.size, "file": attachments.add(memory.role, data)}


def _graph_entry(graph: Graph, attachments: _Attachments) -> dict[str, Any]:
    steps = [_node_entry(node, attachments) for node in graph.nodes]
    entry = {"name": graph.name, "inputs": graph.inputs, "outputs": graph.outputs, "steps": steps}
    return entry | ({"method": bundle_methods.method_entry(graph.method)} if graph.method else {})


def _node_entry(node: NpuNode | CpuNode, attachments: _Attachments) -> dict[str, Any]:
    if isinstance(node, CpuNode):
        entry = {"device": "cpu", **vars(node), "model": attachments.add("cpu", node.model or None, "tflite")}
        del entry["call"], entry["source_index"]  # the source model gives that anew
        return entry | ({"call": bundle_methods.call_entry(node.call)} if node.call else {})
    return {
        "device": "npu",
        "name": node.name,
        "payload": attachments.add("cmdstream", node.payload.to_bytes()),
        "regions": {number: region._asdict() for number, region in node.regions.items()},
        "inputs": [placement._asdict() for placement in node.inputs],
        "outputs": [placement._asdict() for placement in node.outputs],
        "labels": {offset: vars(label) for offset, label in node.labels.items()},
    }


def manifest_of(path: Path) -> Path | None:
    """The manifest of the bundle that `path` stands for: its folder, its manifest or its first payload."""
    if os.path.isdir(path) or path.name in (MANIFEST, _FIRST_PAYLOAD):
        manifest = (path if os.path.isdir(path) else path.parent) / MANIFEST
        return manifest if os.path.isfile(manifest) else None
    is_renamed = path.suffix == ".json" and os.path.isfile(path) and FORMAT.encode() in files.read_bytes(path)
    return path if is_renamed else None


def read_bundle(path: Path, npu: Npu | None) -> Program:
    try:
        manifest = json.loads(files.read_text(path))
        if manifest["format"] != FORMAT:
            raise Flaw(f"its format is not '{FORMAT}'")
        if (version := manifest["version"]) not in (_PLAIN_VERSION, VERSION):
            raise Error(f"the bundle has version {version} and this npusim reads up to version {VERSION}; upgrade")
        return _Reader(path.parent, manifest).program(npu)
    except json.JSONDecodeError as error:
        raise Error(f"{path.name} is truncated or is not JSON: {error}") from None
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise Error(f"{path.name} is not a valid bundle manifest: {flaw_text(error)}") from None


def read_label(entry: dict[str, Any]) -> Label:
    index = None if entry["source_index"] is None else int(entry["source_index"])
    feature_maps = (str(entry.get(operand, "")) for operand in ("ifm", "ifm2", "ofm"))
    return Label(str(entry["name"]), str(entry["operator"]), index, str(entry["part"]), *feature_maps)


def _plan_of_streams(program: Program) -> dict[int, Region]:
    """For a bundle with no plan. If TFLite's operators run between its streams, each stream's tensors live in place."""
    from_tflite = any(isinstance(node, CpuNode) and node.model for graph in program.graphs for node in graph.nodes)
    if not from_tflite or any(node.payload.separate_io for node in program.npu_nodes):
        return {}
    places = {at.tensor: node.place_of(at) for node in program.npu_nodes for at in node.inputs + node.outputs}
    return {index: place for index, place in places.items() if place and not program.tensors[index].data}


class _Reader:
    def __init__(self, folder: Path, manifest: dict[str, Any]) -> None:
        self.folder, self.manifest = folder, manifest
        self._has_methods = "storage" in manifest

    def program(self, requested: Npu | None) -> Program:
        graphs = tuple(map(self._graph, self.manifest["graphs"]))
        if not graphs:
            raise Flaw("it has no graph")
        payloads = (node.payload for graph in graphs for node in graph.nodes if isinstance(node, NpuNode))
        npu = target_npu(payloads, requested or npu_named(self.manifest["npu"]))
        mode = self.manifest["memory_mode"]
        program = Program(
            npu,
            graphs,
            tuple(map(self._tensor, self.manifest["tensors"])),
            tuple(map(self._memory, self.manifest["memories"])),
            mode and str(mode),
            tuple(map(str, self.manifest["assumptions"])),
        )
        if self._has_methods:
            cpu_methods = tuple(map(self._graph, self.manifest["cpu_methods"]))
            program = replace(program, storage=self._storage(program.tensors), cpu_methods=cpu_methods)
        return replace(program, plan=self._plan() if "plan" in self.manifest else _plan_of_streams(program))

    def _graph(self, entry: dict[str, Any]) -> Graph:
        return Graph(
            str(entry["name"]),
            self._indices(entry["inputs"]),
            self._indices(entry["outputs"]),
            tuple(map(self._node, entry["steps"])),
            bundle_methods.read_method(entry["method"]) if self._has_methods else None,
        )

    def _storage(self, tensors: tuple[Tensor, ...]) -> dict[int, Storage]:
        return {
            index: bundle_methods.read_storage(entry, tensor, self._attachment(entry["initial"], tensor.nbytes))
            for index, (entry, tensor) in enumerate(zip(self.manifest["storage"], tensors, strict=True))
        }

    def _plan(self) -> dict[int, Region]:
        return {self._index(entry["tensor"]): self._region(entry) for entry in self.manifest["plan"]}

    def _indices(self, indices: list[int], table: str = "tensors") -> tuple[int, ...]:
        return tuple(self._index(index, table) for index in indices)

    def _index(self, index: int, table: str = "tensors") -> int:
        return natural(index, len(self.manifest[table]))

    def _attachment(self, name: str | None, size: int | None = None) -> bytes | None:
        if name is None:
            return None
        data = files.read_bytes(self.folder / Path(name).name)
        if size is not None and len(data) != size:
            raise Error(f"{name} has {len(data):,} bytes and the bundle declares {size:,}; is it truncated?")
        return data

    def _payload(self, name: str) -> Payload:
        data = self._attachment(name) or b""
        try:
            return read_payload(data)
        except Error as error:
            raise Error(f"{name}: {error}") from None

    def _memory(self, entry: dict[str, Any]) -> Memory:
        role: Any = choose(entry["role"], ("constants", "arena", "fast"), "memory role")
        size = None if entry["size"] is None else natural(entry["size"])
        if role == "constants" and entry["file"] and not os.path.exists(self.folder / entry["file"]):
            return Memory(role, size)  # which leaves timing
        return Memory(role, size, self._attachment(entry["file"], size))

    def _tensor(self, entry: dict[str, Any]) -> Tensor:
        scaling = entry["quantization"]
        quantization = Quantization(float(scaling["scale"]), int(scaling["zero_point"])) if scaling else None
        shape, dtype = tuple(map(natural, entry["shape"])), np.dtype(entry["dtype"])
        if dtype.kind not in "biufc" and dtype != np.dtype("V1"):
            raise Flaw(f"{dtype} is not a tensor type")
        data, order = self._attachment(entry["file"]), bundle_methods.read_order(entry.get("dim_order", []), shape)
        return Tensor(str(entry["name"]), shape, dtype, quantization, data, entry["variable"], order)

    def _placement(self, entry: dict[str, int]) -> Placement:
        return Placement(self._index(entry["tensor"]), natural(entry["region"]), natural(entry["offset"]))

    def _region(self, entry: dict[str, int]) -> Region:
        return Region(self._index(entry["memory"], "memories"), natural(entry["offset"]))

    def _node(self, entry: dict[str, Any]) -> NpuNode | CpuNode:
        if entry["device"] == "cpu":
            return CpuNode(
                str(entry["name"]),
                str(entry["operator"]),
                self._indices(entry["inputs"]),
                self._indices(entry["outputs"]),
                self._attachment(entry["model"]) or b"",
                self._indices(entry["graphs"], "graphs"),
                str(entry["resource"]),
                bool(entry["foreign"]),
                self._indices(entry.get("variables", [])),
                bundle_methods.read_call(entry["call"], self._index) if self._has_methods and "call" in entry else None,
            )
        regions = {natural(int(number), REGIONS): self._region(region) for number, region in entry["regions"].items()}
        return NpuNode(
            str(entry["name"]),
            self._payload(entry["payload"]),
            regions,
            tuple(map(self._placement, entry["inputs"])),
            tuple(map(self._placement, entry["outputs"])),
            {int(offset): read_label(label) for offset, label in entry["labels"].items()},
        )
