"""Methods that several tests run, and what they must give."""

import numpy as np

from tests.driver.executorch.programs import CHANNELS_LAST, Method, blocks, program
from tests.driver.samples import small_model
from tests.oracle import reference

# Those of `small_model`'s two inputs and its second output, and of its first output, in PyTorch's order of axes.
IMAGE, FILTERED = (1, 3, 5, 7), (1, 5, 5, 7)
QUANTIZE, DEQUANTIZE = (f"quantized_decomposed::{prefix}quantize_per_tensor.out" for prefix in ("", "de"))
STEP = 1 / 64  # a power of two, so that quantising is exact
_INT8 = 1  # ExecuTorch's number for the type


def quantized(method, real, shape, order=None):
    return method.out(QUANTIZE, real, STEP, 0, -128, 127, _INT8, method.tensor(shape, "int8", order))


def dequantized(method, stored, shape, order=None):
    return method.out(DEQUANTIZE, stored, STEP, 0, -128, 127, _INT8, None, method.tensor(shape, order=order))


def delegated(method, first, second, **specs):
    """Has the NPU run `small_model` on two int8 images whose channels are last. It returns the two outputs."""
    outputs = [method.tensor(shape, "int8", CHANNELS_LAST) for shape in (FILTERED, IMAGE)]
    method.delegate(blocks(), first, second, *outputs, **specs)
    return outputs


def on_reference(first, second, model=None):
    """What `delegated` must give, by TFLite Micro."""
    outputs = reference(model or small_model(), [image.transpose(CHANNELS_LAST).copy() for image in (first, second)])
    return [output.transpose(0, 3, 1, 2) for output in outputs]


def real_images(count, seed=0):
    """Each value is a whole number of steps."""
    return list((np.random.default_rng(seed).integers(-128, 128, (count, *IMAGE)) * STEP).astype(np.float32))


def levels(real):
    return (real / STEP).astype(np.int8)


def accumulator(name="forward"):
    """It takes a float image and a flag, and gives the image and its state to the NPU.

    It returns the filtered sum as floats. If the flag is true, the sum itself becomes the state, which starts as 7s.
    """
    method = Method(name)
    image, keeps = method.tensor(IMAGE, order=CHANNELS_LAST), method.tensor((), "bool")
    state = method.tensor(IMAGE, "int8", CHANNELS_LAST, initial=np.full(IMAGE, 7))
    filtered, total = delegated(method, quantized(method, image, IMAGE, CHANNELS_LAST), state)
    method.jump(unless=keeps, to=len(method.instructions) + 2)
    method.call("aten::copy_", state, total, False, state)
    method.inputs, method.outputs = [image, keeps], [dequantized(method, filtered, FILTERED, CHANNELS_LAST)]
    return method


def accumulated(images, flags, model=None):
    """What `accumulator` must return for each call."""
    state, results = np.full(IMAGE, 7, np.int8), []
    for image, keeps in zip(images, flags, strict=True):
        filtered, total = on_reference(levels(image), state, model)
        state = total if keeps else state
        results.append([filtered * np.float32(STEP)])
    return results


def flipper(name="flip"):
    """A method for the CPU alone, which transposes a 2x3 matrix and ignores a number."""
    method = Method(name)
    method.inputs = [method.tensor((2, 3)), method.value(float("inf"))]
    method.outputs = [method.out("aten::permute_copy.out", method.inputs[0], [1, 0], method.tensor((3, 2)))]
    return method


def two_methods():
    return program(flipper(), accumulator())


def after_the_npu(build):
    """A program whose method 'cpu' is filled in by `build`. Its other method gives it a delegate."""
    method = Method("cpu")
    build(method)
    return program(accumulator(), method)
