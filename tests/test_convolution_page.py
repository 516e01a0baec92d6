"""The numbers in the prose and the tables of docs/explanation/convolution.md. test_docs.py runs its examples."""

import re
import runpy
from pathlib import Path

import pytest

import npusim
from npusim.hw.timeline import CHANNELS

FOLDER = Path(__file__).parents[1] / "docs" / "explanation"
PAGE = " ".join((FOLDER / "convolution.md").read_text().split())
WEIGHT_COPY, CONVOLUTION = 0, 1  # their places in `Result.ops`


@pytest.fixture(scope="module")
def sim(demo_model):
    return npusim.Simulator(demo_model)


@pytest.fixture(scope="module")
def result(sim):
    return sim.estimate()


def turns_of(result, unit):
    slices = result._slices[unit]
    return slices[slices["step"] == CONVOLUTION]


def test_the_shapes_and_the_totals(result):
    convolution = result.ops[CONVOLUTION]
    assert (convolution.input_shapes, convolution.output_shape) == (((48, 48, 3),), (24, 24, 16))
    assert f"a block of {'x'.join(map(str, convolution.block))}," in PAGE
    assert f"= {convolution.macs:,} multiplications" in PAGE
    assert f"hope for {convolution.macs // 128:,} cycles" in PAGE
    assert f"where those {result.layers[0].cycles:,} cycles go" in PAGE


@pytest.mark.parametrize(
    ("row", "channel", "size"),
    [
        ("Input", "ifm", 17 * 17 * 3),
        ("Weights", "weight", 576),
        ("Scales and biases", "scale", 160),
        ("Output", "ofm", 8 * 8 * 16),
    ],
)
def test_the_first_blocks_bursts(result, row, channel, size):
    traffic = result._traffic
    first, *others = traffic[(traffic["step"] == CONVOLUTION) & (traffic["channel"] == CHANNELS.index(channel))]
    assert f"| {row} | {size:,} | {first['bursts']} | {first['beats']} |" in PAGE
    assert len(others) == 8


@pytest.mark.parametrize(("unit", "name"), [("mac", "MAC array"), ("output", "output unit")])
def test_a_units_cycles_for_each_of_the_nine_blocks(result, unit, name):
    [stated] = re.findall(rf"The {name} takes (\d+) cycles for a block", PAGE)
    assert turns_of(result, unit)["busy"].tolist() == [int(stated)] * 9


def test_the_table_of_the_critical_path(result):
    copy, mac, output = result.ops[WEIGHT_COPY], turns_of(result, "mac"), turns_of(result, "output")
    ends = [copy.start, copy.end, mac[0]["start"], mac[-1]["end"], output[-1]["end"], result.ops[CONVOLUTION].end]
    rows = re.findall(r"\| ([\d,]+) \| ([\d,]+) \| The ", PAGE.partition("| From cycle |")[2])
    assert rows == [(f"{start:,}", f"{end:,}") for start, end in zip([0, *ends], ends, strict=False)]
    assert mac["start"][1:].tolist() == mac["end"][:-1].tolist()  # "without a pause"


def test_the_memory_system(result):
    settings = result.system.settings()
    period = settings["ext.pulse_on"] + settings["ext.pulse_off"]
    assert f"only {settings['ext.bandwidth_cap']} beats in every {period} cycles" in PAGE
    assert f"a multiple of {settings['sram.max_burst']} bytes" in PAGE


def test_the_saving_from_a_faster_array(sim, result):
    faster = sim.with_system(overrides={"npu.mac_rate": 2}).estimate()
    assert f"half of {result.layers[0].causes['mac']:,} cycles" in PAGE
    assert f"saves only {result.layers[0].cycles - faster.layers[0].cycles:,}." in PAGE
    assert f"then needs {turns_of(faster, 'mac')[0]['busy']} cycles" in PAGE


def test_the_picture_can_be_drawn_again(demo_model, tmp_path):
    runpy.run_path(str(FOLDER / "convolution_picture.py"))["main"](demo_model, tmp_path / "picture.png")
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
