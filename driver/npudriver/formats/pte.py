"""ExecuTorch programs: a graph for each method, with a stream for each call of an Ethos-U delegate."""

import re
from collections.abc import Callable
from dataclasses import replace

from npudriver.errors import Error
from npudriver.executorch import BUNDLED_PROGRAM, DataFile, Export
from npudriver.formats.flatbuffer import DAMAGE, Table
from npudriver.formats.partition import Operand
from npudriver.formats.pte_cases import BundledProgram
from npudriver.formats.pte_file import Delegate, Plan, PteFile
from npudriver.formats.pte_method import BACKENDS, MethodReader
from npudriver.formats.pte_values import Tensors
from npudriver.formats.vela_blocks import read_blocks
from npudriver.layouts import LAYOUTS
from npudriver.methods.doubts import REMEDY
from npudriver.methods.state import with_state_marked
from npudriver.npus import Npu
from npudriver.payload import target_npu
from npudriver.program import Graph, Memory, NpuNode, Program

_CHANNELS_LAST = (0, 2, 3, 1)


def read_pte(
    data: bytes, npu: Npu | None, beside: Callable[[], list[DataFile]] = list, if_undelegated: Npu | None = None
) -> Program:
    """`beside` gives the .ptd files that may hold its data.

    A program for the CPU alone is refused, unless `if_undelegated` names the NPU that is to stand idle.
    """
    try:
        bundled = BundledProgram(data) if data[4:8] == BUNDLED_PROGRAM else None
        file = PteFile(bundled.program if bundled else data, beside)
        return _Reader(file, bundled).program(npu, if_undelegated)
    except DAMAGE:
        raise Error("the .pte file is truncated or damaged") from None


class _Reader:
    def __init__(self, file: PteFile, bundled: BundledProgram | None) -> None:
        self._file, self._bundled = file, bundled
        self._tensors = Tensors()
        self._memories: list[Memory] = []
        self._specs: dict[str, dict[str, str]] = {}  # by the name of the delegate's call
        self._notes: list[str] = []

    def program(self, requested: Npu | None, if_undelegated: Npu | None) -> Program:
        backends = {
            name: {delegate.text(Delegate.backend) for delegate in plan.tables(Plan.delegates)}
            for name, plan in sorted(self._file.plans.items(), key=lambda item: item[0] != "forward")
        }
        delegating = [name for name, used in backends.items() if used.intersection(BACKENDS)]
        others = ", ".join(sorted(set().union(*backends.values())))
        if not delegating and (not if_undelegated or others or not backends):
            target = others or "the CPU alone, which --cpu-only runs"
            raise Error(f"it has no Ethos-U delegate: it was exported for {target}; lower it with EthosUPartitioner")
        listed = delegating or list(backends)[:1]
        graphs = tuple(map(self._graph, listed))
        cpu_methods = tuple(self._graph(name) for name in backends if name not in listed)
        self._notes += [f"some of its data is that of {name}" for name in self._file.used_files]
        payloads = (node.payload for graph in graphs for node in graph.nodes if isinstance(node, NpuNode))
        export = self._export()
        named = re.findall(rf"--memory-mode[= ]({'|'.join(LAYOUTS)})", " ".join(export.flags.values()))
        program = Program(
            target_npu(payloads, requested if delegating else if_undelegated),
            graphs,
            tuple(self._tensors.described),
            tuple(self._memories),
            named[-1] if named else None,
            tuple(self._notes),
            storage=self._tensors.storage,
            cpu_methods=cpu_methods,
            export=export,
        )
        return with_state_marked(program)

    def _export(self) -> Export:
        flags = {name: specs.get("compile_flags", "") for name, specs in self._specs.items()}
        folders = (specs.get("debug_artifact_path") for specs in self._specs.values())
        return Export(flags, tuple(dict.fromkeys(filter(None, folders))))

    def _graph(self, method: str) -> Graph:
        graph = MethodReader(self._file, method, self._tensors, self._delegate_node).graph()
        return self._bundled.with_cases(graph) if self._bundled else graph

    def _delegate_node(self, delegate: Table, tensors: tuple[int, ...]) -> NpuNode:
        name = f"delegate{len(self._specs)}"
        self._specs[name] = {spec.text(0): spec.text(1) for spec in delegate.tables(Delegate.specs)}
        partition = read_blocks(self._file.delegate_data(delegate), self._file.named)
        operands = [*partition.inputs, *partition.outputs]
        if len(tensors) != len(operands):
            raise Error(f"{name} is called with {len(tensors)} tensors and its stream has {len(operands)}")
        for index, operand in zip(tensors, operands, strict=True):
            self._reconcile(index, operand, name)
        return partition.node(name, tensors, self._memories)

    def _reconcile(self, index: int, operand: Operand, delegate: str) -> None:
        """Before ExecuTorch 1.0, operands had four dimensions, and the runtime moved channels last while it copied."""
        tensor = self._tensors.described[index]
        if tensor.nbytes != operand.nbytes:
            raise Error(f"'{tensor.name}' has {tensor.nbytes:,} bytes and {delegate} takes it as {operand.nbytes:,}")
        if len(tensor.shape) == len(operand.shape) == len(_CHANNELS_LAST) and not tensor.dim_order:
            moved = replace(tensor, dim_order=_CHANNELS_LAST)
            if moved.stored_shape == operand.shape:
                self._tensors.described[index] = moved
                self._notes.append(f"'{tensor.name}' has its channels last for {delegate}, as before ExecuTorch 1.0")
                return
        ours, theirs = ([size for size in shape if size > 1] for shape in (tensor.stored_shape, operand.shape))
        if ours != theirs and sorted(ours) == sorted(theirs):
            shapes = f"lies in memory as {ours} and {delegate} takes it as {theirs}"
            self._notes.append(f"'{tensor.name}' {shapes}, so the values may not be PyTorch's; {REMEDY}")
