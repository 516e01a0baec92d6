"""The loops that call the other kernels: over a plan's steps, and over an OFM."""

from typing import NamedTuple

from npusim.compute.kernels.calls import (
    BATCH,
    FIRST_INPUTS,
    OUTPUTS,
    SECOND_INPUTS,
    WORD_BYTES,
    Batch,
    Kernel,
    Word,
    make_calls,
)
from npusim.ops.types import BRICK
from npusim.support.native.writer import Code, Variable

_BRICK_BITS = BRICK.bit_length() - 1


class Steps(NamedTuple):
    first: Word
    end: Word
    lists: Word  # for each step of the plan, the address of its list of calls, or 0
    workspace: Word


def run_steps(code: Code, steps: Steps) -> None:
    """Returns the first step that has no list or that a kernel refuses, or else the end."""
    no_batch = Batch(steps.workspace, pixels=code.number(0), brick=code.number(0), lanes=code.number(0))
    for done in code.range(steps.end - steps.first):
        step = steps.first + done
        calls = code.load(steps.lists + step * WORD_BYTES)
        with code.when(calls.equals(0)):
            code.give(step)
        make_calls(code, calls, no_batch, on_refusal=step)
    code.give(steps.end)


class Sweep(NamedTuple):
    """A rectangle of an OFM. Each of the three maps has its first pixel's address, and then its steps in bytes."""

    height: Word
    width: Word
    depth: Word
    stages: Word  # a list of calls
    first_input: Word
    first_input_row: Word
    first_input_column: Word
    second_input: Word
    second_input_row: Word
    second_input_column: Word
    output: Word
    output_row: Word
    output_column: Word


def _sweep(code: Code, it: Sweep, outer: Batch) -> None:
    y, x = Variable(code.number(0)), Variable(code.number(0))
    all_pixels = it.height * it.width
    for done in code.range(all_pixels, BATCH):
        pixels = (all_pixels - done).at_most(BATCH)
        for pixel in code.range(pixels):
            place = outer.workspace + pixel * WORD_BYTES
            row, column = y.value, x.value
            first = it.first_input + row * it.first_input_row + column * it.first_input_column
            second = it.second_input + row * it.second_input_row + column * it.second_input_column
            code.store(place + FIRST_INPUTS, first)
            code.store(place + SECOND_INPUTS, second)
            code.store(place + OUTPUTS, it.output + row * it.output_row + column * it.output_column)
            goes_on = column + 1 < it.width
            x.value = goes_on.choose(column + 1, 0)
            y.value = goes_on.choose(row, row + 1)
        for brick in code.range((it.depth + BRICK - 1) >> _BRICK_BITS):
            lanes = (it.depth - brick * BRICK).at_most(BRICK)
            make_calls(code, it.stages, Batch(outer.workspace, pixels, brick, lanes))


KERNELS = {"sweep": Kernel(Sweep, _sweep)}
