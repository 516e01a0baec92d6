import pytest

from npusim import Error
from npusim.explore.calibration.inferences import profile_of
from npusim.explore.calibration.serial_log import Event, read_log
from npusim.explore.calibration.tick_rate import tick_rate

TAGS = ["ethos-u", "SOFTMAX", "ethos-u"]
INFERENCES = [(9_000_000, 700_000, 2_000_000), (4_000_000, 500_000, 1_000_000), (4_000_100, 500_010, 1_000_000)]
MEDIANS = {"ethos-u": 5_000_100, "SOFTMAX": 500_010}


def logged(ticks, tags=TAGS):
    return "".join(f"{tag} took {n} ticks ({n // 400_000} ms).\n" for tag, n in zip(tags, ticks, strict=False))


def as_csv(ticks):
    return '"Event","Tag","Ticks"\n' + "".join(f"{at},{TAGS[at]},{n}\n" for at, n in enumerate(ticks))


def as_totals(ticks):
    rows = f'ethos-u, {ticks[0] + ticks[2]}\nSOFTMAX, {ticks[1]}\n"total number of ticks", {sum(ticks)}\n'
    return f'"Unique Tag","Total ticks across all events with that tag."\n{rows}'


def each_line(before, after=b""):
    return lambda data: b"".join(before + line + after + b"\n" for line in data.splitlines())


CAPTURES = {
    "clean": lambda data: data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "CR": lambda data: data.replace(b"\n", b"\r"),
    "boot noise": lambda data: b"\x00\xff\xfe\x80boot: rev 1,B,3\n*** Booting ***\n" + data,
    "stray bytes": each_line(b"\xf8\x00", b"\x00"),
    "timestamps": each_line(b"[2026-03-04 12:00:01,123] "),
    "Arduino's timestamps": each_line(b"12:00:01.123 -> "),
    "colours": each_line(b"\x1b[0;32m", b"\x1b[0m"),
    "pasted from a web page": lambda data: data.replace(b" ", "\u00a0".encode()),
    "semicolons": lambda data: each_line(b"", b";;")(data.replace(b",", b";")),
    "tabs": lambda data: data.replace(b",", b"\t"),
    "quoted cells": lambda data: each_line(b'"', b'"')(
        data.replace(b'"', b"").replace(b",", b'","').replace(b'" ', b'"')
    ),
    "cut off": lambda data: data + data[: data.index(b"700000") + 2],
    "begun late": lambda data: data[data.rindex(b"SOFTMAX") - 2 :] + data,
}


def log_of(tmp_path, data):
    (tmp_path / "serial.log").write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_log(tmp_path / "serial.log")


@pytest.mark.parametrize("capture", CAPTURES)
@pytest.mark.parametrize("printed", [logged, as_csv, as_totals])
def test_each_format_gives_the_medians_however_it_was_captured(tmp_path, printed, capture):
    data = CAPTURES[capture]("".join(map(printed, INFERENCES)).encode())
    profile = profile_of(log_of(tmp_path, data), TAGS)
    assert (profile.ticks, profile.inferences) == (MEDIANS, 3)


def test_a_number_that_is_cut_off_is_not_taken_for_a_time(tmp_path):
    text = as_csv(INFERENCES[1]) + as_csv(INFERENCES[1])[:-4]
    profile = profile_of(log_of(tmp_path, text), TAGS)
    assert profile.ticks["ethos-u"] == 5_000_000 and "passed over" in profile.notes[0]


def test_an_inference_with_a_damaged_line_is_dropped(tmp_path):
    damaged = logged((1, 2, 3)).replace("SOFTMAX took", "SOFTok")
    text = logged(INFERENCES[0]) + damaged + logged(INFERENCES[1]) + logged(INFERENCES[2])
    assert profile_of(log_of(tmp_path, text), TAGS).ticks == MEDIANS


def test_totals_that_were_never_cleared_are_taken_apart(tmp_path):
    text = "".join(as_totals([runs * ticks for ticks in INFERENCES[1]]) for runs in (1, 2, 3))
    assert profile_of(log_of(tmp_path, text), TAGS).ticks == {"ethos-u": 5_000_000, "SOFTMAX": 500_000}


def test_the_firmwares_own_events_are_passed_over(tmp_path):
    profile = profile_of(log_of(tmp_path, logged([9, 5], ["Invoke", "ethos-u"])), ["ethos-u"])
    assert profile.ticks == {"ethos-u": 5} and "Invoke" in profile.notes[0]


@pytest.mark.parametrize(
    "other",
    [
        ["ethos-u"],
        ["ethos-u", "CONV_2D", "ethos-u"],
        ["SOFTMAX", "SOFTMAX", "ethos-u"],
        ["ethos-u", "SOFTMAX", "ethos-u", "SOFTMAX", "ethos-u"],
    ],
)
def test_the_log_of_another_model_is_refused_by_name(tmp_path, other):
    with pytest.raises(Error, match=r"log of another model.*this one runs ethos-u, SOFTMAX, ethos-u"):
        profile_of(log_of(tmp_path, 3 * logged([5] * 5, other)), TAGS)


@pytest.mark.parametrize(
    "line",
    [
        "INFO - NPU ACTIVE: 123456 cycles",
        "INFO - NPU ACTIVE cycles: 123456",
        "INFO - NPU ACTIVE cycles: 246912/ 123456 / 123450 / 123462 ",
    ],
)
def test_the_evaluation_kit_gives_cycles(tmp_path, line):
    text = f"INFO - Profile for Inference:\r\n{line}\r\nINFO - NPU IDLE: 77 cycles\r\nINFO - NPU ACTIVE cycles: 12"
    assert log_of(tmp_path, text).npu_cycles == [123456]


@pytest.mark.parametrize(
    ("ticks", "ms", "hertz", "origin"),
    [
        (80_200_000, 200, 400e6, "lines show"),
        (50_100_000, 200, 250e6, "lines show"),  # not the CPU's clock
        (1_000_000, 2, 400e6, "assumed as the CPU's clock"),
        (1_000, 0, 400e6, "assumed as the CPU's clock"),
        (1_000, None, 400e6, "assumed as the CPU's clock"),
        (2_500, 2, 1e6, "assumed as a usual timer"),
    ],
)
def test_the_rate_comes_from_the_lines_or_is_said_to_be_assumed(ticks, ms, hertz, origin):
    rate = tick_rate([Event("ethos-u", ticks, ms)], None, cpu_clock=400e6)
    assert rate.hertz == pytest.approx(hertz, rel=0.003) and origin in rate.origin


def test_a_rate_that_the_lines_contradict_is_refused():
    events = [Event("ethos-u", 60_000, 2)]
    assert tick_rate(events, 24e6, cpu_clock=400e6).hertz == 24e6
    with pytest.raises(Error, match="20MHz to 30MHz, which is not the CPU's clock of 400MHz"):
        tick_rate(events, None, cpu_clock=400e6)
    with pytest.raises(Error, match="tick_rate is 1MHz"):
        tick_rate(events, 1e6, cpu_clock=400e6)


def test_a_separator_of_thousands_does_not_part_two_cells(tmp_path):
    assert log_of(tmp_path, '0,ethos-u,"500,123"\n"1","SOFTMAX","700"\n').events == [Event("SOFTMAX", 700)]
