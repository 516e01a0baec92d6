"""Writes TOSA 1.0 models, so that tests need no other tool to make one."""

import numpy as np

from npudriver.formats.tosa import OPERATORS
from npusim.support.flatbuffer import flatbuffer

TYPES = {"bool": 1, "int4": 2, "int8": 3, "int16": 4, "int32": 5, "int48": 6, "float32": 7}
SINGLE_ROUND, DOUBLE_ROUND = 1, 3


class TosaGraph:
    """Tensors are known by their names. An operator's attributes are given in the order of the schema."""

    def __init__(self):
        self._tensors, self._shapes, self._operators, self._inputs = {}, [], [], []

    def input(self, name, shape, dtype):
        self._inputs.append(name)
        return self._tensor(name, shape, dtype)

    def constant(self, values, dtype):
        values = np.asarray(values, dtype)
        name = self.operator("CONST", [], f"constant{len(self._tensors)}", values.shape, dtype)
        self._tensors[name][3] = values.reshape(-1).view(np.uint8)
        return name

    def shape(self, *sizes):
        name = f"shape{len(self._shapes)}"
        self._shapes.append({0: name, 1: np.uint32(len(sizes)), 2: np.int64(sizes).view(np.uint8)})
        self.statement("CONST_SHAPE", [], [name])
        return name

    def variable(self, name, shape, dtype, initial=None):
        self._tensors[self._tensor(name, shape, dtype)] |= {4: np.uint8(1), 6: name}
        if initial is not None:
            self._tensors[name][3] = np.asarray(initial, dtype).reshape(-1).view(np.uint8)
        return name

    def operator(self, operator, inputs, name, shape, dtype, *attributes):
        self.statement(operator, inputs, [name], *attributes)
        return self._tensor(name, shape, dtype)

    def statement(self, operator, inputs, outputs, *attributes):
        number = OPERATORS.index(operator)  # its attribute has the same number
        attribute = dict(enumerate(attributes))
        self._operators.append({0: np.uint32(number), 1: np.uint8(number), 2: attribute, 3: inputs, 4: outputs})

    def rescale(self, x, name, dtype, multipliers, shifts, zero_points=(0, 0), rounding=SINGLE_ROUND):
        shape, source_type = self._tensors[x][1], next(k for k, v in TYPES.items() if v == self._tensors[x][2])
        operands = [x, self.constant(multipliers, "int32"), self.constant(shifts, "int8")]
        operands += [self.constant(zero_points[:1], source_type), self.constant(zero_points[1:], dtype)]
        attributes = (np.uint8(True), np.uint32(rounding), np.uint8(len(shifts) > 1))
        return self.operator("RESCALE", operands, name, shape, dtype, *attributes)

    def block(self, name, *outputs):
        tensors = list(self._tensors.values())
        return {0: name, 1: self._operators, 2: tensors, 3: self._inputs, 4: list(outputs), 5: self._shapes}

    def model(self, *outputs, version=(1, 0, 0), other_blocks=()):
        stamp = dict(enumerate([*np.int32(version), np.uint8(False)]))
        regions = [{0: block[0], 1: [block]} for block in (self.block("main", *outputs), *other_blocks)]
        return flatbuffer({0: stamp, 1: regions}, b"TOSA")

    def _tensor(self, name, shape, dtype):
        self._tensors[name] = {0: name, 1: np.array(shape, np.int32), 2: np.uint32(TYPES[dtype])}
        return name
