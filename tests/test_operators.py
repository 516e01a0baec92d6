"""Every operator that Vela places on an NPU, against the reference interpreter.

Each case runs on one U55 or U65 with each of Vela's cores, and on one U85. `--all-npus` runs it on all eleven.
"""

import zlib

import numpy as np
import pytest

import npusim
from npudriver.npus import NPUS
from npudriver.program import CpuNode
from npusim.ops.footprint import steps_of
from npusim.ops.types import Control, Dma, Operation
from tests.models import BY_ID, CASES
from tests.models.known_differences import known_difference
from tests.oracle import assert_equal, reference_sequence

CALLS = 3  # with new inputs each, so that state and whatever the simulator reuses are tested too
CORES = {"regor": (), "legacy": ("--debug-force-legacy-core",)}
U85S = [npu for npu in NPUS.values() if npu.is_u85]
OTHERS = [npu for npu in NPUS.values() if not npu.is_u85]


def builds(case, on_all):
    for core, npus in (("regor", OTHERS), ("legacy", OTHERS if case.legacy else []), ("regor", U85S)):
        able = [npu for npu in npus if npu.family.name in case.families]
        # By the name, so that a new case does not move the others.
        turn = zlib.crc32(f"{case.id} {core}".encode())
        for npu in able if on_all or not able else [able[turn % len(able)]]:
            yield pytest.param(case, npu, core, id=f"{case.id}-{npu.name.removeprefix('ethos-')}-{core}")


def pytest_generate_tests(metafunc):
    if metafunc.function is test_operator_equals_the_reference:
        on_all = metafunc.config.getoption("--all-npus")
        metafunc.parametrize(("case", "npu", "core"), [build for case in CASES for build in builds(case, on_all)])


def check(case, npu, core, folder, memory_mode=None):
    """Compares the outputs, and returns the operations and transfers that gave them."""
    model, path = case.build(), folder / f"{case.id}.tflite"
    path.write_bytes(model)
    simulator = npusim.Simulator(path, npu.name, memory_mode=memory_mode, vela_options=CORES[core] + case.vela_options)
    program = simulator.program
    on_cpu = [node.operator for node in program.graphs[0].nodes if isinstance(node, CpuNode)]
    work = [each for node in program.npu_nodes for each in steps_of(program, node) if not isinstance(each, Control)]
    assert work and not on_cpu

    calls = [case.inputs(seed) for seed in range(CALLS)]
    actual = [output for inputs in calls for output in simulator.infer(inputs)]
    expected = [output for outputs in reference_sequence(model, calls, case.oracle) for output in outputs]
    assert len(np.unique(np.concatenate(expected, axis=None))) > 1, "a constant output would prove nothing"
    difference = known_difference(case.id, npu.family.name, core)
    if difference is None:
        assert_equal(actual, expected)
        return work
    errors = np.abs(np.concatenate(actual, axis=None).astype(np.int64) - np.concatenate(expected, axis=None))
    assert errors.any() or actual[0].shape != expected[0].shape, f"the listed difference is gone: {difference}"
    if difference.fault:
        differing = [tensor for tensor in npusim.verify(simulator, calls).tensors if tensor.verdict == "differs"]
        assert {tensor.faults for tensor in differing} == {(difference.fault,)}
    if difference.levels is not None:
        assert errors.max() <= difference.levels
        assert np.mean(errors > 0) <= difference.share
    return work


def test_operator_equals_the_reference(case, npu, core, tmp_path):
    check(case, npu, core, tmp_path)


def any_operation(holds):
    return lambda work: any(isinstance(each, Operation) and holds(each) for each in work)


def any_transfer(holds):
    return lambda work: any(isinstance(each, Dma) and holds(each) for each in work)


FAST = any_operation(lambda op: op.weights and op.weights.fast)
SPARSE = any_operation(lambda op: op.weights and op.weights.sparse)
KEPT = any_operation(lambda op: op.accumulator_input == "keep")
U85_FEATURES = {
    "fast_decoder": ("conv_four_weight_values", FAST),
    "fast_decoder_dense": ("dense_four_weight_values", FAST),
    "sparsity": ("conv_two_of_four", SPARSE),
    "sparsity_int16": ("conv_two_of_four_int16", SPARSE),
    "chain_from_conv": ("chain_after_conv", any_operation(lambda op: op.weights and op.ofm.storage == "chain")),
    "chain_through": ("squared_difference_int8", any_operation(lambda op: op.ifm.storage == op.ofm.storage == "chain")),
    "gather": ("gather_batched", any_transfer(lambda dma: dma.source.indexed and dma.planes > 1)),
    "scatter": ("scatter_nd", any_transfer(lambda dma: dma.target.indexed)),
    "weights_from_ifm2": ("batch_matmul_deep", any_operation(lambda op: op.title == "matmul")),
    "kept_accumulators": ("conv_stride4x5_overlapping", KEPT),
    "kept_maxima": ("max_pool_stride4_overlapping", KEPT),
    "preloaded_accumulators": ("transpose_nwhc_int32", any_operation(lambda op: op.accumulator_input == "ifm2")),
    "resize": ("resize_bilinear_wide", any_operation(lambda op: op.kind == "resize")),
    "argmax": ("arg_max_deep", any_operation(lambda op: op.mode == "argmax_x")),
}


@pytest.mark.parametrize("npu", U85S, ids=lambda npu: npu.name)
@pytest.mark.parametrize("feature", U85_FEATURES)
def test_u85_feature_is_reached_and_exact(feature, npu, tmp_path):
    case_id, is_reached = U85_FEATURES[feature]
    # On the largest parts, Vela finds the fast decoder worth its larger stream only when that comes from SRAM.
    assert is_reached(check(BY_ID[case_id], npu, "regor", tmp_path, "Sram_Only" if is_reached is FAST else None))


@pytest.mark.parametrize(
    ("case_id", "npu", "is_reached"),
    [
        ("dense_uniform_weights", "ethos-u85-1024", FAST),  # raw bytes
        ("dense_sixteen_weight_values", "ethos-u85-512", FAST),  # 4-bit indices
        ("dense_two_of_four", "ethos-u85-512", lambda work: FAST(work) and SPARSE(work)),
        ("cascade", "ethos-u55-128", any_operation(lambda op: len(op.ifm.tiles) > 1)),  # a rolling buffer wraps
        ("conv_3x3_odd_channels", "ethos-u65-512", any_operation(lambda op: op.cores == 2)),
    ],
)
def test_feature_of_some_sizes_is_reached_and_exact(case_id, npu, is_reached, tmp_path):
    assert is_reached(check(BY_ID[case_id], NPUS[npu], "regor", tmp_path, "Sram_Only" if "u85" in npu else None))
