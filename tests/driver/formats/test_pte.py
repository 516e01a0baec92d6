"""Programs built around Vela's raw output in each of ExecuTorch's layouts. test_corpus.py has real ones."""

from types import SimpleNamespace

import numpy as np
import pytest

import npusim
from tests.driver.executorch import examples
from tests.driver.executorch.examples import FILTERED, IMAGE, delegated, on_reference
from tests.driver.executorch.programs import (
    CHANNELS_LAST,
    WEIGHTS_KEY,
    Method,
    blocks,
    bundled,
    data_file,
    program,
    raw_output,
)
from tests.driver.samples import assert_matches, saved, small_model
from tests.oracle import assert_equal

SHAPES = [(1, 5, 7, 3), (1, 5, 7, 3), (1, 5, 7, 5), (1, 5, 7, 3)]
PYTORCHS_SHAPES = [IMAGE, IMAGE, FILTERED, IMAGE]
IMAGES = list(np.random.default_rng(0).integers(-128, 128, (2, *IMAGE), np.int8))


def pte(delegate, shapes=SHAPES, order=None, backend="EthosUBackend", **options):
    method = Method()
    tensors = [method.tensor(shape, "int8", order) for shape in shapes]
    method.inputs, method.outputs = tensors[:2], tensors[2:]
    method.delegate(delegate, *tensors, backend=backend)
    return program(method, **options)


def weights():
    return {WEIGHTS_KEY: raw_output()["weight_data"].tobytes()}


LAYOUTS = {
    "six dimensions": lambda: pte(blocks()),
    "four dimensions": lambda: pte(blocks(rank=4), backend="ArmBackend"),
    "segments": lambda: pte(blocks(keyed=True), named=weights()),
    "bundled": lambda: bundled(pte(blocks())),
    "blocks alone": blocks,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_matches_the_reference(tmp_path, layout):
    assert_matches(npusim.Simulator(saved(tmp_path, LAYOUTS[layout]())), small_model())


@pytest.mark.parametrize("layout", ["six dimensions", "segments", "blocks alone"])
def test_a_half_downloaded_file_is_called_truncated(tmp_path, layout):
    data = LAYOUTS[layout]()
    for length in range(16, len(data) - 16, 29):
        with pytest.raises(npusim.Error, match="is truncated"):
            npusim.Simulator(saved(tmp_path, data[:length]))


@pytest.mark.parametrize("given_in_memory_order", [False, True])
@pytest.mark.parametrize(
    ("rank", "order"), [(6, CHANNELS_LAST), (4, None)], ids=["channels last", "permuted by the runtime before 1.0"]
)
def test_tensors_have_pytorchs_shapes_whatever_their_order_in_memory(rank, order, given_in_memory_order):
    simulator = npusim.Simulator(pte(blocks(rank=rank), PYTORCHS_SHAPES, order))
    given = [image.transpose(CHANNELS_LAST) for image in IMAGES] if given_in_memory_order else IMAGES
    assert [tensor.shape for tensor in (*simulator.inputs, *simulator.outputs)] == PYTORCHS_SHAPES
    assert_equal(simulator.infer(given), on_reference(*IMAGES))


def chained(second_input):
    """The first delegate adds the input to `second_input`, and the second adds that sum to the input."""
    method = Method()
    image = method.tensor(IMAGE, "int8", CHANNELS_LAST)
    _, total = delegated(method, image, second_input(method))
    method.inputs, method.outputs = [image], delegated(method, total, image)
    return program(method)


def test_delegates_feed_one_another_and_take_constants():
    data = chained(lambda method: method.constant(IMAGES[1], CHANNELS_LAST))
    _, total = on_reference(*IMAGES)
    assert_equal(npusim.Simulator(data).infer(IMAGES[:1]), on_reference(total, IMAGES[0]))
    assert_equal(npusim.Simulator(data, delegate=1).infer(IMAGES), on_reference(*IMAGES))
    with pytest.raises(npusim.Error, match="no delegate 2; choose 0 to 1"):
        npusim.Simulator(data, delegate=2)


def test_a_kernels_lists_of_tensors_are_unpacked():
    method = Method()
    halves, whole = [method.tensor((2,)), method.tensor((2,))], method.tensor((4,))
    method.out("aten::cat.out", halves, 0, whole)
    method.call("aten::topk.values", whole, 2, -1, True, True, *halves, halves)
    delegated(method, *(method.tensor(IMAGE, "int8") for _ in range(2)))
    kernels = npusim.inspect(program(method)).graphs[0]["subgraphs"][:2]
    names = [[[tensor["name"] for tensor in kernel[end]] for end in ("inputs", "outputs")] for kernel in kernels]
    assert names == [[["value0", "value1"], ["value2"]], [["value2"], ["value0", "value1"]]]


def with_external_constant(method):
    method.outputs = [method.out("aten::clone.out", method.external("fc.bias", (3,)), None, method.tensor((3,)))]


def test_data_is_read_from_the_ptd_files_beside_the_program(tmp_path):
    bias = np.float32([1, 2, 3])
    saved(tmp_path, data_file(weights()), "_default_external_constant.ptd")
    saved(tmp_path, data_file({"fc.weight": bytes(5), "fc.bias": bias}), "other.ptd")
    assert_matches(npusim.Simulator(saved(tmp_path, pte(blocks(keyed=True)))), small_model())
    path = saved(tmp_path, examples.after_the_npu(with_external_constant), "model.pte")
    assert_equal(npusim.Simulator(path, method="cpu").infer(), [bias])

    saved(tmp_path, data_file({"fc.bias": -bias}), "rival.ptd")
    with pytest.raises(npusim.Error, match=r"other\.ptd and rival\.ptd give 'fc\.bias' different data"):
        npusim.Simulator(path)
    (tmp_path / "rival.ptd").rename(tmp_path / "model.ptd")
    assert_equal(npusim.Simulator(path, method="cpu").infer(), [-bias])
    saved(tmp_path, data_file({"fc.bias": np.zeros(4, np.float32)}), "model.ptd")
    with pytest.raises(npusim.Error, match=r"another program's: .* is float32 \[4\], and not float32 \[3\]"):
        npusim.Simulator(path)
    saved(tmp_path, data_file(weights())[:60], "model.ptd")
    with pytest.raises(npusim.Error, match=r"model\.ptd, which lies beside it, is truncated"):
        npusim.Simulator(path)


def test_an_exported_program_has_the_data_that_it_would_write_to_ptd_files():
    held = {"_default_external_constant": data_file({"fc.bias": np.float32([1, 2, 3])})}
    exported = SimpleNamespace(buffer=examples.after_the_npu(with_external_constant), _tensor_data=held)
    assert npusim.Simulator(exported, method="cpu").infer()[0].tolist() == [1, 2, 3]


def with_other_backend(method):
    method.inputs, method.outputs = [method.tensor((3,))], [method.tensor((3,))]
    method.delegate(b"", *method.inputs, *method.outputs, backend="XnnpackBackend")


def with_bfloat16(method):
    method.inputs = method.outputs = [method.tensor((3,), "bfloat16")]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (with_external_constant, r"'fc\.bias' is in a separate \.ptd file"),
        (with_other_backend, "another backend, XnnpackBackend"),
        (with_bfloat16, "bfloat16"),
    ],
)
def test_what_leaves_only_timing_is_named(build, cause):
    simulator = npusim.Simulator(examples.after_the_npu(build), method="cpu")
    assert not any("state" in note for note in simulator.estimate().assumptions)
    with pytest.raises(npusim.Error, match=cause):
        simulator.infer([np.zeros(3)] * len(simulator.inputs))


REFUSED = {
    "exported for XnnpackBackend": lambda: pte(b"", backend="XnnpackBackend"),
    "exported for the CPU alone": lambda: program(examples.flipper()),
    r"separate \.ptd file": lambda: pte(blocks(keyed=True)),
    "'future_data' is not supported": lambda: pte(blocks().replace(b"weight_data", b"future_data")),
    "version is 1, so it has a newer schema": lambda: pte(blocks(), version=1),
    "program of a newer schema": lambda: pte(blocks()).replace(b"ET12", b"ET13"),
    "newer schema than npusim reads": lambda: bundled(pte(blocks())).replace(b"BP08", b"BP09"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_run_is_named(tmp_path, cause):
    with pytest.raises(npusim.Error, match=cause):
        npusim.Simulator(saved(tmp_path, REFUSED[cause]()))
