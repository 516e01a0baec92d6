"""`verify` on bundled ExecuTorch programs."""

import numpy as np
import pytest

import npusim
from npusim.cli import main
from tests.driver.executorch.examples import STEP, accumulated, real_images, two_methods
from tests.driver.executorch.programs import Method, bundled, program
from tests.driver.samples import saved

IMAGES = real_images(3)
MATRIX = np.float32([[1, 2, 3], [4, 5, 6]])
KEEPS = np.array(True)


def cases_afresh():
    return [([image, KEEPS], accumulated([image], [True])[0]) for image in IMAGES]


def with_an_error(error):
    cases = cases_afresh()
    cases[2][1][0] = cases[2][1][0].copy()
    cases[2][1][0][0, 1, 2, 3] += error
    return bundled(two_methods(), forward=cases)


def flipped(expected, matrix=MATRIX):
    return bundled(two_methods(), forward=cases_afresh(), flip=[([matrix, 0], expected)])


def test_every_case_of_every_method_is_run():
    found = npusim.verify(flipped([MATRIX.T]))
    assert found.cases == 4
    assert not any("is the one to run" in note for note in found.assumptions)
    assert [(each.layer, each.verdict) for each in found.tensors] == [
        ("forward/output0", "equal"),
        ("flip/output0", "equal"),
    ]


def test_a_method_can_be_picked():
    model = flipped([MATRIX.T + 1])
    assert npusim.verify(model).first_difference.layer == "flip/output0"
    assert npusim.verify(model, method="forward").passed
    assert npusim.verify(model, method="flip").cases == 1


def test_a_wrong_output_is_a_finding_that_names_its_case(tmp_path, capsys):
    assert main(["verify", str(saved(tmp_path, with_an_error(3 * STEP), "model.bpte"))]) == 1
    out, err = capsys.readouterr()
    assert "1 of 175 values in sample 2" in out
    assert "element [0, 1, 2, 3]" in out
    assert "'forward/output0'" in err


@pytest.mark.parametrize(("levels", "passes"), [(2, True), (5, False)])
def test_the_tolerance_counts_levels_of_a_dequantised_output(levels, passes):
    assert npusim.verify(with_an_error(levels * STEP), tolerance=2).passed == passes


@pytest.mark.parametrize(("factor", "verdict"), [(1.011, "close"), (1.013, "differs"), (np.nan, "differs")])
def test_floats_have_executorchs_tolerance(factor, verdict):
    found = npusim.verify(flipped([MATRIX.T * np.float32(factor)]), method="flip", tolerance=5)
    assert found.tensors[0].verdict == verdict


def test_infinity_is_only_itself():
    endless = np.float32([[np.inf, -np.inf, np.nan]] * 2)
    assert npusim.verify(flipped([endless.T], endless), method="flip").passed
    assert not npusim.verify(flipped([np.full((3, 2), np.inf, np.float32)]), method="flip").passed


def test_integers_must_be_exact_however_large():
    method = Method()
    method.inputs = [method.tensor((1, 1), "int64")]
    method.outputs = [method.out("aten::permute_copy.out", method.inputs[0], [1, 0], method.tensor((1, 1), "int64"))]
    large = np.int64([[-(1 << 60)]])
    model = bundled(program(method), forward=[([large], [large + 1])])
    assert npusim.verify(model, cpu_only=True).first_difference.largest == 1
    assert npusim.verify(model, cpu_only=True, tolerance=1).passed


def test_cases_that_build_on_each_others_state_pass_with_a_note():
    expected = accumulated(IMAGES, [True] * 3)
    cases = [([image, KEEPS], outputs) for image, outputs in zip(IMAGES, expected, strict=True)]
    found = npusim.verify(bundled(two_methods(), forward=cases))
    assert found.passed
    assert any("keeps its state from case to case" in note for note in found.assumptions)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: flipped([MATRIX]), r"case 0 of 'flip' expects output 0 as float32 \[2, 3\]"),
        (lambda: flipped([MATRIX.T, MATRIX.T]), "expects 2 outputs, and the method has 1"),
        (lambda: flipped([MATRIX.T], MATRIX[:1]), "case 0 of 'flip' cannot run"),
        (lambda: bundled(two_methods(), flip=[([MATRIX, 0], [])]), "expected outputs"),
        (two_methods, "bundled program"),
    ],
)
def test_what_cannot_be_compared_is_an_error(model, message):
    with pytest.raises(npusim.Error, match=message):
        npusim.verify(model())
