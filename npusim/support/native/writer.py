"""Writes integer vector code for LLVM, in a form that reads like the Python that it stands for.

Such a function runs once, when the code is compiled. Arithmetic on a `Value` and the methods of `Code` each add to the
code. Python's own `for` and `if` add nothing, so they unroll loops and choose between variants.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from llvmlite import ir

from npusim.support.native.processor import Processor

WORD_BITS = 64  # of a count or an address
_WORD = ir.IntType(WORD_BITS)
_POINTER = ir.PointerType()


def _type(bits: int, lanes: int) -> Any:
    return ir.IntType(bits) if lanes == 1 else ir.VectorType(ir.IntType(bits), lanes)


def _operator(name: str) -> Callable[["Value", "Value | int"], "Value"]:
    def apply(self: "Value", other: "Value | int") -> "Value":
        return Value(self.builder, getattr(self.builder, name)(self.raw, self.like(other).raw))

    return apply


def _comparison(sign: str) -> Callable[["Value", "Value | int"], "Value"]:
    def apply(self: "Value", other: "Value | int") -> "Value":
        return Value(self.builder, self.builder.icmp_signed(sign, self.raw, self.like(other).raw))

    return apply


class Value:
    """A signed integer, or a vector of them. Arithmetic wraps, and a comparison gives integers of one bit."""

    def __init__(self, builder: Any, raw: Any) -> None:
        self.builder = builder
        self.raw = raw
        is_vector = isinstance(raw.type, ir.VectorType)
        self.lanes: int = raw.type.count if is_vector else 1
        self.bits: int = raw.type.element.width if is_vector else raw.type.width

    __add__ = __radd__ = _operator("add")
    __sub__ = _operator("sub")
    __mul__ = __rmul__ = _operator("mul")
    __and__ = _operator("and_")
    __xor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("ashr")
    __lt__ = _comparison("<")
    __gt__ = _comparison(">")
    equals = _comparison("==")
    differs_from = _comparison("!=")

    def __bool__(self) -> bool:
        raise TypeError("a value is not known until the code runs; use Code.when")

    def like(self, other: "Value | int") -> "Value":
        """`other` in this value's width, and in each of its lanes."""
        if isinstance(other, int):
            other = Value(self.builder, ir.Constant(ir.IntType(self.bits), other))
        other = other.resized(self.bits)
        return other if other.lanes == self.lanes else other.spread(self.lanes)

    def resized(self, bits: int, signed: bool = True) -> "Value":
        widen = self.builder.sext if signed else self.builder.zext
        convert = widen if bits > self.bits else self.builder.trunc
        return Value(self.builder, convert(self.raw, _type(bits, self.lanes)))

    def reinterpreted(self, bits: int) -> "Value":
        """The same bytes, as lanes of another width."""
        return Value(self.builder, self.builder.bitcast(self.raw, _type(bits, self.bits * self.lanes // bits)))

    def spread(self, lanes: int) -> "Value":
        """One number in so many lanes."""
        empty = ir.Constant(_type(self.bits, lanes), None)
        return Value(self.builder, self.builder.insert_element(empty, self.raw, _WORD(0))).picked([0] * lanes)

    def picked(self, lanes: Sequence[int], then: "Value | None" = None) -> "Value":
        """Those lanes. The lanes of `then` are numbered on from this vector's."""
        order = ir.Constant(_type(32, len(lanes)), list(lanes))
        return Value(self.builder, self.builder.shuffle_vector(self.raw, (self if then is None else then).raw, order))

    def choose(self, if_true: "Value", if_false: "Value | int") -> "Value":
        return Value(self.builder, self.builder.select(self.raw, if_true.raw, if_true.like(if_false).raw))

    def at_most(self, limit: "Value | int") -> "Value":
        return (self < limit).choose(self, limit)

    def at_least(self, limit: "Value | int") -> "Value":
        return (self > limit).choose(self, limit)


class Variable:
    """What a loop changes from one turn to the next."""

    def __init__(self, first: Value) -> None:
        self._builder = first.builder
        with self._builder.goto_entry_block():  # there LLVM turns it into a register
            self._slot = self._builder.alloca(first.raw.type)
        self.value = first

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        self._builder.store(new.raw, self._slot)


class Code:
    """The body of one function, which takes some words and returns one."""

    def __init__(self, module: Any, name: str, parameters: int, processor: Processor) -> None:
        self.processor = processor
        function = ir.Function(module, ir.FunctionType(_WORD, [_WORD] * parameters), name)
        function.attributes.add("nounwind")
        self._builder = ir.IRBuilder(function.append_basic_block())
        body = function.append_basic_block()  # the first block is for the variables
        self._builder.branch(body)
        self._builder.position_at_end(body)
        self.parameters = [self._value(parameter) for parameter in function.args]

    def number(self, number: int, bits: int = WORD_BITS, lanes: int = 1) -> Value:
        return self._value(ir.Constant(_type(bits, lanes), number if lanes == 1 else [number] * lanes))

    def first_lanes(self, count: Value, lanes: int) -> Value:
        """A mask for `load` and `store`."""
        return self._value(ir.Constant(_type(32, lanes), list(range(lanes)))) < count

    def load(self, address: Value, bits: int = WORD_BITS, lanes: int = 1, mask: Value | None = None) -> Value:
        """It needs no alignment. Lanes outside the mask are zero, and their memory is not touched."""
        if mask is None:
            return self._value(self._builder.load(self.pointer(address), typ=_type(bits, lanes), align=1))
        zeros = self.number(0, bits, lanes)
        name = f"llvm.masked.load.v{lanes}i{bits}.p0"
        return self.intrinsic(name, zeros, self.pointer(address), self.number(1, 32), mask, zeros)

    def store(self, address: Value, value: Value, mask: Value | None = None) -> None:
        if mask is None:
            self._builder.store(value.raw, self.pointer(address), align=1)
            return
        name = f"llvm.masked.store.v{value.lanes}i{value.bits}.p0"
        self.procedure(name, value, self.pointer(address), self.number(1, 32), mask)

    def range(self, end: Value, step: Value | int = 1) -> Iterator[Value]:
        """A loop in the code, from 0. Python goes through its body once."""
        builder = self._builder
        counter = Variable(self.number(0))
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch((counter.value < end).raw, body, after)
        builder.position_at_end(body)
        yield counter.value
        counter.value += step
        builder.branch(test)
        builder.position_at_end(after)

    def when(self, condition: Value) -> AbstractContextManager[None]:
        return self._builder.if_then(condition.raw)

    def give(self, result: Value | int) -> None:
        """Returns from the function."""
        self._builder.ret(self.number(0).like(result).raw)

    def call(self, address: Value, *words: Value) -> Value:
        """Calls another such function."""
        pointer = ir.FunctionType(_WORD, [_WORD] * len(words)).as_pointer()
        function = self._builder.inttoptr(address.raw, pointer)
        return self._value(self._builder.call(function, [word.raw for word in words]))

    def intrinsic(self, name: str, result_like: Value, *arguments: Any) -> Value:
        """Calls a function of LLVM's or of the C library. An argument is a value or a `pointer`."""
        return self._value(self._call_by_name(name, result_like.raw.type, arguments))

    def procedure(self, name: str, *arguments: Any) -> None:
        """Calls such a function that has no result."""
        self._call_by_name(name, ir.VoidType(), arguments)

    def pointer(self, address: Value) -> Any:
        return self._builder.inttoptr(address.raw, _POINTER)

    def _call_by_name(self, name: str, result_type: Any, arguments: Sequence[Any]) -> Any:
        raws = [argument.raw if isinstance(argument, Value) else argument for argument in arguments]
        module = self._builder.module
        if name not in module.globals:
            ir.Function(module, ir.FunctionType(result_type, [raw.type for raw in raws]), name)
        return self._builder.call(module.globals[name], raws)

    def _value(self, raw: Any) -> Value:
        return Value(self._builder, raw)
