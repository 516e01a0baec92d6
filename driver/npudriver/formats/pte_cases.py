"""A bundled ExecuTorch program, which holds a .pte and test cases for its methods."""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum

import numpy as np

from npudriver.executorch import Case
from npudriver.formats.flatbuffer import Table
from npudriver.formats.pte_file import array_of, dtype_of, newer_schema, number_in
from npudriver.program import Graph

_SCHEMA_VERSION = 2
_Root = IntEnum("_Root", "version suites program", start=0)
_Suite = IntEnum("_Suite", "method cases", start=0)
_Case = IntEnum("_Case", "inputs expected", start=0)
_Tensor = IntEnum("_Tensor", "type sizes data dim_order", start=0)
_Value = IntEnum("_Value", "tensor int bool double")
_SCALAR_FORMATS = {_Value.int: "q", _Value.bool: "?", _Value.double: "d"}


class BundledProgram:
    def __init__(self, data: bytes) -> None:
        root = Table(data)
        if (version := root.number(_Root.version, "I")) > _SCHEMA_VERSION:
            raise newer_schema("bundle's version", version, f"version {_SCHEMA_VERSION}")
        self.program = root.blob(_Root.program)
        self._suites = root.tables(_Root.suites)

    def with_cases(self, graph: Graph) -> Graph:
        assert graph.method
        suites = (suite for suite in self._suites if suite.text(_Suite.method) == graph.name)
        cases = tuple(
            Case(
                _arrays(case.tables(_Case.inputs), skipped=list(graph.method.fixed_inputs)),
                _arrays(case.tables(_Case.expected), skipped=graph.method.empty_outputs),
            )
            for suite in suites
            for case in suite.tables(_Suite.cases)
        )
        return replace(graph, method=replace(graph.method, cases=cases))


def _arrays(values: Sequence[Table], skipped: Sequence[int]) -> tuple[np.ndarray, ...]:
    return tuple(_array(value) for position, value in enumerate(values) if position not in skipped)


def _array(value: Table) -> np.ndarray:
    kind, content = _Value(value.number(0, "B")), value.table(1)
    if kind in _SCALAR_FORMATS:
        return np.array(number_in(content, _SCALAR_FORMATS[kind]))
    dtype, shape = dtype_of(content.number(_Tensor.type, "b")), content.numbers(_Tensor.sizes)
    return array_of(content.blob(_Tensor.data), dtype, shape, content.numbers(_Tensor.dim_order, "B"))
