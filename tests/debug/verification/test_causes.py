"""`verify` names each of Vela's faults on a model that shows it, and names none where it has no proof."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import npusim
from conformance.graphs.releases import compile_with
from npusim.cli import main
from npusim.compute import executor
from npusim.compute.plan import lowering
from npusim.debug.verification.causes.faults import VelaFault
from tests.missing import needs_vela
from tests.models.faulty import CASES

U55, U85 = "ethos-u55-128", "ethos-u85-256"


class Example(NamedTuple):
    fault: str
    case: str
    version: str
    npu: str
    evidence: str  # a pattern for what the cause must say of the stream


EXAMPLES = (
    Example("transpose_conv_padding", "split_then_transpose_conv", "5.2.0", U55, "pads 0 and 0 .* needs 2 and 2"),
    Example("unbroadcast_subtraction", "squared_difference_small_first", "4.5.0", U55, "subtracts at 1x1x1"),
    Example("shared_address", "concatenation_around_the_cpu", "3.9.0", U55, r"at (\d+) and '\w+' at \1"),
    Example("merged_slice", "slice_then_padded_window", "5.0.0", U55, r"element \[0, 4, .* slice leaves out"),
    Example("merged_reshape", "prelu_then_reshape", "4.5.0", U55, "runs at 4x16x16, .* not at 8x8x16"),
    Example("false_broadcast", "strided_slice_then_add", "5.2.0", U55, "broadcasts 1x1x16 values, .* has 4x4x16"),
    Example("partial_sum", "sum_spatial", "5.2.0", U85, "adds 4 values for each result, .* adds 16"),
    Example("wrong_scale", "sum_depth", "5.0.0", U85, "scales by .* where the SUM"),
    Example("wrong_scale", "select_v2_broadcast_int16", "5.0.0", U85, "scales the condition .* not by 1"),
    Example("lost_state", "lstm", "5.0.0", U85, "no command writes the state 'hidden_state'"),
    Example("lost_clamp", "two_clamps", "4.2.0", U55, "clamps its result"),
    Example("dropped_operator", "curve_then_clamp", "3.12.0", U55, "for the LEAKY_RELU"),
    Example("dropped_operator", "mean_of_one", "4.5.0", U55, "for the MEAN"),
    Example("follows_litert", "rsqrt_int16", "5.1.0", U85, "table for the RSQRT"),
)


def compiled(case, version, npu, folder):
    needs_vela(version)
    return compile_with(version, CASES[case].build(), ("--accelerator-config", npu), folder)


def differences(folder, case):
    samples = [CASES[case].inputs(seed) for seed in range(2)]
    found = npusim.verify(folder / "model_vela.tflite", samples, source=folder / "model.tflite")
    return [tensor for tensor in found.tensors if tensor.verdict == "differs"]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.case)
def test_a_fault_is_named_with_its_evidence(example, tmp_path):
    differing = differences(compiled(example.case, example.version, example.npu, tmp_path), example.case)
    assert {tensor.faults for tensor in differing} == {(example.fault,)}
    assert re.search(example.evidence, differing[0].cause)


@pytest.mark.parametrize("example", EXAMPLES[:2], ids=lambda example: example.case)
def test_a_fault_is_named_in_a_file_without_names(example, tmp_path):
    folder = compiled(example.case, example.version, example.npu, tmp_path)
    (folder / "model_debug.xml").unlink()
    assert {tensor.faults for tensor in differences(folder, example.case)} == {(example.fault,)}


@pytest.mark.parametrize(("case", "npu"), [("slice_of_a_split", U55), ("depth_pad_then_conv", U85)])
def test_a_stream_that_stops_the_npu_is_explained(case, npu, tmp_path):
    with pytest.raises(npusim.Fault, match=r"weights of the CONV_2D .* are for (8|18) input channels.* wrong_depth"):
        differences(compiled(case, "4.2.0", npu, tmp_path), case)


@pytest.mark.parametrize("case", ["sum_height_int16", "softmax_int16"])
def test_a_sum_in_wide_accumulators_is_timed_but_gives_no_values(case, tmp_path):
    """ExecuTorch's tests get zeros from the FVP for such a stream, and Vela 5.1 no longer writes one."""
    folder = compiled(case, "5.0.0", U85, tmp_path)
    assert npusim.Simulator(folder / "model_vela.tflite").estimate().cycles > 0
    with pytest.raises(npusim.Fault, match=r"format=i48.*5\.1 or later.*wide_sum"):
        differences(folder, case)


def test_a_model_with_state_is_verified_over_several_samples_by_default(tmp_path):
    folder = compiled("lstm", "5.0.0", U85, tmp_path)
    assert not npusim.verify(folder / "model_vela.tflite", source=folder / "model.tflite").passed


def test_a_reference_with_state_is_not_taken_to_depend_on_later_inputs(tmp_path):
    needs_vela("5.0.0")
    options = ("--accelerator-config", "ethos-u65-256", "--cpu-tensor-alignment", "128")
    [differing] = differences(compile_with("5.0.0", CASES["lstm_batch2"].build(), options, tmp_path), "lstm_batch2")
    assert "depends on element [0, 1, 0]" not in differing.cause


def test_vela_is_blamed_for_a_compiled_file_only_if_the_source_is_its_own(tmp_path, capsys):
    folder = compiled("sum_spatial", "5.2.0", U85, tmp_path)
    for arguments, has_proviso in (
        ([str(folder / "model_vela.tflite"), "--source"], True),
        (["--npu", U85], False),
    ):
        assert main(["verify", *arguments, str(folder / "model.tflite")]) == 1
        assert ("if Vela made this stream from this source" in capsys.readouterr().out) == has_proviso


def off_by_one(function):
    return lambda *operands: function(*operands) + (1 << 20)


def mirrored(function):
    return lambda *operands: np.flip(function(*operands), 1).copy()


@pytest.mark.parametrize("defect", [off_by_one, mirrored])
@pytest.mark.parametrize(
    ("case", "unit"),
    [
        ("mul_int16", "elementwise"),
        ("slice_then_padded_window", "convolve"),
        ("transpose_conv_stride2_same", "convolve"),
        ("average_pool_2x2", "pool"),
    ],
)
def test_a_defect_of_the_simulator_is_not_put_down_to_vela(case, unit, defect, tmp_path, monkeypatch):
    (tmp_path / "model.tflite").write_bytes(CASES[case].build())
    monkeypatch.setattr(executor, unit, defect(getattr(executor, unit)))
    monkeypatch.setattr(lowering.Lowering, "lower", lambda *_: None)  # leaves every step to the executor
    first = npusim.verify(tmp_path / "model.tflite").first_difference
    assert (first.cause, first.faults) == ("", ())


@pytest.mark.parametrize("case", ["mul_int16", "slice_then_padded_window", "average_pool_2x2"])
def test_nor_is_a_defect_of_the_kernels_alone(case, tmp_path, monkeypatch):
    (tmp_path / "model.tflite").write_bytes(CASES[case].build())
    scales = lowering.channel_scales
    monkeypatch.setattr(lowering, "channel_scales", lambda *of: scales(*of)._replace(shift=scales(*of).shift + 1))
    first = npusim.verify(tmp_path / "model.tflite").first_difference
    assert (first.cause, first.faults) == ("", ())


def test_a_known_fault_that_leaves_some_of_the_difference_is_not_given_as_its_cause(tmp_path, monkeypatch):
    (tmp_path / "model.tflite").write_bytes(CASES["sum_depth"].build())
    assert npusim.verify(tmp_path / "model.tflite").first_difference.faults == ("single_rounding",)
    stage = executor.OutputStage
    monkeypatch.setattr(executor, "OutputStage", lambda op, *rest: stage(replace(op, clamp=(-20, 20)), *rest))
    assert npusim.verify(tmp_path / "model.tflite").first_difference.faults == ()


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("split_then_transpose_conv", "transpose_conv_padding"),
        ("squared_difference_broadcast", "unbroadcast_subtraction"),
        ("concat_input_lost", "shared_address"),
    ],
)
def test_a_reported_file_gets_its_true_cause(data, name, fault):
    folder = data / "cases" / name
    assert npusim.verify(folder / "compiled.tflite", source=folder / "source.tflite").first_difference.faults == (
        fault,
    )


def test_each_fault_is_documented():
    text = (Path(__file__).parents[3] / "docs" / "reference" / "vela-faults.md").read_text()
    assert set(re.findall(r"^\| `([a-z0-9_]+)` \|", text, re.MULTILINE)) == set(VelaFault)
