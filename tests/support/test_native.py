"""Compiled code is used again only while it is whole, and all that it was made from is the same."""

import pytest
from llvmlite import ir

from npusim.support.native import store
from npusim.support.native.library import Library
from npusim.support.native.processor import Processor, host
from npusim.support.native.writer import Code, Variable


@pytest.fixture
def triangle(tmp_path, monkeypatch):
    """Loads a function that sums the numbers below its argument, and says whether it had to be compiled."""
    monkeypatch.setattr(store, "_BESIDE_THE_PACKAGE", tmp_path / "kept")
    source = tmp_path / "source.py"
    source.write_text("first")

    def load(processor=None, facts=None):
        processor, written = processor or host(), []

        def write():
            written.append(ir.Module())
            code = Code(written[0], "triangle", 1, processor)
            total = Variable(code.number(0))
            for number in code.range(code.parameters[0]):
                total.value += number
            code.give(total.value)
            return str(written[0])

        library = Library("triangle", write, [source.read_bytes()], processor, facts)
        assert library.function("triangle")(100) == 4950
        return "compiled" if written else "found"

    return load


def test_code_is_compiled_again_when_what_it_depends_on_changes(triangle, tmp_path):
    assert [triangle(), triangle()] == ["compiled", "found"]
    assert triangle(facts=1) == triangle(processor=Processor()) == "compiled"
    (tmp_path / "source.py").write_text("second")
    assert triangle() == "compiled"


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:99] + data[99:][::-1]])
def test_damaged_code_is_replaced(triangle, tmp_path, damage):
    triangle()
    [entry] = (tmp_path / "kept").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [triangle(), triangle()] == ["compiled", "found"]


def test_python_cannot_branch_on_a_value():
    [word] = Code(ir.Module(), "f", 1, host()).parameters
    with pytest.raises(TypeError, match="not known until the code runs"):
        bool(word < 0)
