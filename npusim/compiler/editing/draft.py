"""A source model whose main graph can be changed, and written as a new file."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, NamedTuple

from ai_edge_litert import schema_py_generated as schema

from npudriver.errors import Error
from npudriver.formats.tflite import CALLED_GRAPHS, TfliteModel, indices_in
from npusim.support.tflite_file import buffer_of, packed

ABSENT = -1  # in place of an optional operand


class Operator(NamedTuple):
    """Its operands index `Draft.tensors`."""

    number: int  # its place in the source model
    kind: str
    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Any
    record: Any  # the rest of what the file says of it


class Draft:
    """It shares the source's records, so a change replaces a record and never alters one."""

    def __init__(self, source: TfliteModel) -> None:
        main = source.model.subgraphs[0]
        self.source = source
        self.tensors: list[Any] = list(main.tensors or ())
        self.data = [tensor.data for tensor in source.tensors_in(0)]  # None unless it is a constant
        self.inputs, self.outputs = indices_in(main.inputs), indices_in(main.outputs)
        self.operators = [
            Operator(
                number, label.operator, label.name, indices_in(op.inputs), indices_in(op.outputs), op.builtinOptions, op
            )
            for number, (label, op) in enumerate(zip(source.labels[0], main.operators or (), strict=True))
        ]
        operands = [tensor for op in self.operators for tensor in (*op.inputs, *op.outputs)]
        if not all(ABSENT <= tensor < len(self.tensors) for tensor in (*self.inputs, *self.outputs, *operands)):
            raise Error("the .tflite file is damaged: an operator refers to a tensor that is not there")

    def shape_of(self, tensor: int) -> tuple[int, ...]:
        return indices_in(self.tensors[tensor].shape)

    def computed(self, tensors: Iterable[int]) -> list[int]:
        """Those that are present, and are not constants."""
        return [tensor for tensor in tensors if tensor != ABSENT and not self.data[tensor]]

    def to_bytes(self) -> bytes:
        """Without what the operators no longer use. Signatures and metadata go too, as they describe the source."""
        buffers = _Buffers()
        graphs = [self._main_graph(buffers)]
        places = {0: 0}  # of the source's graphs among `graphs`
        for graph in graphs:  # which grows as calls are found
            for operator in graph.operators:
                for field in (name for name in CALLED_GRAPHS if hasattr(operator.builtinOptions, name)):
                    called = getattr(operator.builtinOptions, field)
                    if called not in places:
                        places[called] = len(graphs)
                        graphs.append(self._called_graph(called, buffers))
                    operator.builtinOptions = changed(operator.builtinOptions, **{field: places[called]})
        stripped = dict.fromkeys(("metadata", "metadataBuffer", "signatureDefs"))
        return packed(changed(self.source.model, subgraphs=graphs, buffers=buffers.records, **stripped))

    def _main_graph(self, buffers: "_Buffers") -> Any:
        operands = (each for op in self.operators for each in (*op.inputs, *op.outputs, *_intermediates(op)))
        used = sorted({*self.inputs, *self.outputs, *operands} - {ABSENT})
        places = {tensor: place for place, tensor in enumerate(used)} | {ABSENT: ABSENT}
        return changed(
            self.source.model.subgraphs[0],
            tensors=[changed(self.tensors[tensor], buffer=buffers.number_of(self.data[tensor])) for tensor in used],
            inputs=[places[tensor] for tensor in self.inputs],
            outputs=[places[tensor] for tensor in self.outputs],
            operators=[_record_of(operator, places) for operator in self.operators],
        )

    def _called_graph(self, number: int, buffers: "_Buffers") -> Any:
        graphs = self.source.model.subgraphs
        if number not in range(len(graphs)):
            raise Error("the .tflite file is damaged: an operator calls a subgraph that is not there")
        pairs = zip(graphs[number].tensors or (), self.source.tensors_in(number), strict=True)
        return changed(
            graphs[number],
            tensors=[changed(record, buffer=buffers.number_of(tensor.data)) for record, tensor in pairs],
            operators=[copy(operator) for operator in graphs[number].operators or ()],
        )


class _Buffers:
    """Tensors that shared a buffer still do."""

    def __init__(self) -> None:
        self.records = [schema.BufferT()]  # the first is always empty
        self._numbers: dict[int, int] = {}  # by the identity of the data

    def number_of(self, data: bytes | None) -> int:
        if not data:
            return 0
        if id(data) not in self._numbers:
            self._numbers[id(data)] = len(self.records)
            self.records.append(buffer_of(data))
        return self._numbers[id(data)]


def changed(record: Any, **fields: Any) -> Any:
    """A copy of one of the schema's objects, with other values in those fields."""
    other = copy(record)
    vars(other).update(fields)
    return other


def _intermediates(operator: Operator) -> tuple[int, ...]:
    return indices_in(operator.record.intermediates)


def _record_of(operator: Operator, places: Mapping[int, int]) -> Any:
    return changed(
        operator.record,
        inputs=[places[tensor] for tensor in operator.inputs],
        outputs=[places[tensor] for tensor in operator.outputs],
        intermediates=[places[tensor] for tensor in _intermediates(operator)] or None,
        builtinOptions=operator.options,
    )
