"""A TOSA source model. Vela's raw output for it keeps no names, ranks or types, so they are taken from here."""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from npudriver.errors import Error
from npudriver.formats.flatbuffer import DAMAGE, Table
from npudriver.formats.partition import Partition
from npudriver.npus import Npu
from npudriver.program import Label, Program, Tensor

IDENTIFIER = b"TOSA"
_DTYPES = {1: "bool", 3: "int8", 4: "int16", 5: "int32", 6: "int64", 7: "float32", 8: "float16"}

# The slots of each table's fields in the TOSA schema.
_REGIONS = _BLOCKS = 1
_Block = IntEnum("_Block", "name operators tensors inputs outputs", start=0)
_Operator = IntEnum("_Operator", "op attribute_type attribute inputs outputs", start=0)
_Tensor = IntEnum("_Tensor", "name shape type", start=0)


class TosaModel:
    def __init__(self, data: bytes) -> None:
        try:
            blocks = [block for region in Table(data).tables(_REGIONS) for block in region.tables(_BLOCKS)]
            main = next((block for block in blocks if block.text(_Block.name) == "main"), blocks[0])
            tensors = {tensor.name: tensor for tensor in map(_tensor, main.tables(_Block.tensors))}
            operators = main.tables(_Block.operators)
            self.inputs = [tensors[name] for name in main.texts(_Block.inputs)]
            self.outputs = [tensors[name] for name in main.texts(_Block.outputs)]
            self._names_read = {name for operator in operators for name in operator.texts(_Operator.inputs)}
            names = ["".join(operator.texts(_Operator.outputs)[:1]) for operator in operators]
        except DAMAGE:
            raise Error("the TOSA file is truncated or damaged") from None
        # Vela numbers the operators of each block from 0, so with several blocks a number says too little.
        self.labels = [Label(name, "", index) for index, name in enumerate(names)] if len(blocks) == 1 else []

    def program(self, compiled: Partition, npu: Npu) -> Program:
        used = [tensor for tensor in self.inputs if tensor.name in self._names_read]  # Vela drops the others
        described, operands = [*used, *self.outputs], [*compiled.inputs, *compiled.outputs]
        if [tensor.nbytes for tensor in described] != [operand.nbytes for operand in operands]:
            raise Error("the inputs and outputs that Vela kept are not the model's; remove those that no result needs")
        program = compiled.program("model", npu, described)
        tensors = (*program.tensors, *(tensor for tensor in self.inputs if tensor not in used))
        graph = replace(program.graphs[0], inputs=tuple(map(tensors.index, self.inputs)))
        return replace(program, graphs=(graph,), tensors=tensors)


def _tensor(table: Table) -> Tensor:
    dtype = np.dtype(_DTYPES.get(table.number(_Tensor.type), "V1"))
    return Tensor(table.text(_Tensor.name), table.numbers(_Tensor.shape), dtype)
