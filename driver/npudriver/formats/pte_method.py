"""One method of an ExecuTorch program, as a graph whose nodes are its instructions."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from npudriver.errors import Error
from npudriver.executorch import COPY_INDEX, JUMP, MOVE, Call, Method, works_in_place
from npudriver.formats.flatbuffer import Table
from npudriver.formats.pte_file import CHAIN_INSTRUCTIONS, Delegate, Instruction, Plan, PteFile, Value
from npudriver.formats.pte_values import Tensors, Values
from npudriver.program import CpuNode, Graph, NpuNode

BACKENDS = ("EthosUBackend", "ArmBackend")

ReadDelegate = Callable[[Table, tuple[int, ...]], NpuNode]  # from its table and its tensors


class _Step(NamedTuple):
    position: int
    kind: Instruction
    fields: Table


class MethodReader:
    def __init__(self, file: PteFile, name: str, tensors: Tensors, read_delegate: ReadDelegate) -> None:
        self._file, self._name, self._tensors, self._read_delegate = file, name, tensors, read_delegate
        self._plan = file.plans[name]
        self._operators = self._plan.tables(Plan.operators)
        self._values = Values(file, name, tensors)
        self._steps = list(self._read_steps())
        self._obstacle = ""

    def graph(self) -> Graph:
        values = self._values
        values.changing = set(self._written_values())
        taken, returned = self._plan.numbers(Plan.inputs), self._plan.numbers(Plan.outputs)
        fixed = {at: values.constant(value) for at, value in enumerate(taken) if values.kind(value) != Value.tensor}
        empty = tuple(at for at, value in enumerate(returned) if not self._is_array(value))
        inputs = tuple(self._end(value, f"input{at}") for at, value in enumerate(taken) if at not in fixed)
        # Outputs are named now, but an operator that works in place may yet make one of them another tensor.
        for at, value in enumerate(returned):
            if at not in empty:
                self._end(value, f"output{at}")
        nodes = tuple(map(self._node, self._steps))
        outputs = tuple(values.index(value) for at, value in enumerate(returned) if at not in empty)
        return Graph(self._name, inputs, outputs, nodes, Method(fixed, empty, obstacle=self._why_no_values()))

    def _why_no_values(self) -> str:
        if name := next(iter(self._values.missing.values()), ""):
            return f"the data of '{name}' is in a separate .ptd file, which is not beside the .pte"
        return self._obstacle or self._values.obstacle

    def _read_steps(self) -> Iterator[_Step]:
        """Freeing a tensor changes no value, so it is left out."""
        chains = self._plan.tables(Plan.chains)
        if len(chains) > 1:
            raise Error(f"the method '{self._name}' has {len(chains)} chains of instructions, and only one is modelled")
        for position, each in enumerate(each for chain in chains for each in chain.tables(CHAIN_INSTRUCTIONS)):
            number = each.number(0, "B")
            if number > max(Instruction):
                raise Error(f"instruction {position} is of the unknown kind {number}; does it have a newer schema?")
            if number != Instruction.free:
                yield _Step(position, Instruction(number), each.table(1))

    def _written_values(self) -> Iterator[int]:
        for step in self._steps:
            if step.kind == Instruction.kernel:
                yield from step.fields.numbers(1)[-1:]
            elif step.kind == Instruction.move:
                yield step.fields.number(1)

    def _is_array(self, value: int) -> bool:
        return self._values.kind(value) == Value.tensor or self._values.is_number(value)

    def _end(self, value: int, name: str) -> int:
        """Removing the quantise operators at a program's ends leaves their parameters as constant methods."""
        index = self._values.index(value, name)
        self._tensors.quantize(index, self._returned_by(f"{name}_scale"), self._returned_by(f"{name}_zp"))
        return index

    def _returned_by(self, method: str) -> object:
        if method not in self._file.plans:
            return None
        return Values(self._file, method, Tensors()).constant(self._file.plans[method].numbers(Plan.outputs)[0])

    def _node(self, step: _Step) -> NpuNode | CpuNode:
        match step.kind:
            case Instruction.kernel:
                return self._kernel(step)
            case Instruction.delegate:
                return self._delegate(step)
            case Instruction.move:
                source, target = (self._values.index(step.fields.number(slot)) for slot in (0, 1))
                return _cpu_node(MOVE, (source,), (target,), Call(step.position))
        return self._jump(step)

    def _kernel(self, step: _Step) -> CpuNode:
        operator = self._operators[step.fields.number(0)]
        name, given = operator.text(0), step.fields.numbers(1)
        if works_in_place(name):  # it returns its first argument
            self._values.join(given[-1], given[0])
        call = Call(step.position, operator.text(1), tuple(map(self._values.argument, given)))
        returned = call.arguments[:1] if name == COPY_INDEX else call.arguments[-1:]
        outputs = tuple(replace(call, arguments=returned).tensors())
        tensors = tuple(dict.fromkeys(call.tensors()))
        if name.endswith("quantize_per_tensor") and len(tensors) == 2:
            for index in tensors:
                self._tensors.quantize(index, *call.arguments[1:3])
        return _cpu_node(name, tuple(index for index in tensors if index not in outputs), outputs, call)

    def _delegate(self, step: _Step) -> NpuNode | CpuNode:
        delegate = self._plan.tables(Plan.delegates)[step.fields.number(0)]
        backend, tensors = delegate.text(Delegate.backend), self._values.tensors_among(step.fields.numbers(1))
        if backend in BACKENDS:
            if name := next((self._values.missing[index] for index in tensors if index in self._values.missing), ""):
                raise Error(f"its delegate's input '{name}' is in a separate .ptd file; put that beside the .pte")
            return self._read_delegate(delegate, tensors)
        self._obstacle = f"a part of it was exported for another backend, {backend}, which npusim does not run"
        return CpuNode(f"{backend}_{step.position}", backend, tensors[:-1], tensors[-1:], foreign=True)

    def _jump(self, step: _Step) -> CpuNode:
        """A jump on a constant has no input, and always goes to its target."""
        condition, destination = step.fields.number(0), step.fields.number(1)
        is_constant = self._values.is_number(condition) and condition not in self._values.changing
        if is_constant and self._values.constant(condition):
            destination = step.position + 1
        if destination < 0:
            raise IndexError(destination)
        target = bisect_left(self._steps, destination, key=lambda other: other.position)
        inputs = () if is_constant else (self._values.index(condition),)
        return _cpu_node(JUMP, inputs, (), Call(step.position, target=target))


def _cpu_node(operator: str, inputs: tuple[int, ...], outputs: tuple[int, ...], call: Call) -> CpuNode:
    name = f"{operator.rpartition(':')[2]}_{call.position}"
    return CpuNode(name, operator, inputs, outputs, foreign=True, call=call)
