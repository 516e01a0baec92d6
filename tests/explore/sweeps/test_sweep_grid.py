import numpy as np
import pytest

from npusim import Error, sweep
from npusim.explore.sweeps.grid import grid_of, read_grid


@pytest.mark.parametrize(
    ("key", "given", "values"),
    [
        ("ext.read_latency", " 16, 32,32.0, 0x40,", [16, 32, 64]),
        ("ext.read_latency", "1..3,16..60:16", [1, 2, 3, 16, 32, 48]),
        ("ext.read_latency", "16:128:x2", [16, 32, 64, 128]),
        ("ext.read_latency", np.arange(2), [0, 1]),
        ("npu.mac_rate", "0.1..0.3:0.1", [0.1, 0.2, 0.3]),
        ("clock", ["100MHz..0.2GHz:100 MHz", 5e8], [100_000_000, 200_000_000, 500_000_000]),
        ("arena_cache_size", "256K..1MiB:x2,0.5MB", [1 << 18, 1 << 19, 1 << 20]),
        ("npu", "U55-32,ethos-u55-32", ["ethos-u55-32"]),
        ("system", "../vela.ini:Fast", ["../vela.ini:Fast"]),
    ],
)
def test_values(key, given, values):
    assert repr(grid_of([(key, given)])) == repr({key: values})


@pytest.mark.parametrize(
    ("key", "given", "cause"),
    [
        ("ext.read_latancy", 1, "Did you mean 'ext.read_latency'"),
        ("read_latency", 1, "'sram.read_latency' or 'ext.read_latency'"),
        ("npu", "u55-129", "Did you mean"),
        ("ext.read_latency", "500,1,000", "'1,000' without one"),
        ("ext.read_latency", "16-64", "takes a number"),
        ("ext.read_latency", [True], "takes a number"),
        ("ext.read_latency", "nan", "takes a number"),
        ("ext.read_latency", "", "no values"),
        ("ext.read_latency", "9..1", "before its start"),
        ("ext.read_latency", "1..9:0", "step of 0"),
        ("ext.read_latency", "0..9:x2", "above 0"),
        ("ext.read_latency", "1..1e14", "past the limit"),
        ("ext.read_latency", range(10**30), "past the limit"),
    ],
)
def test_refusals(key, given, cause):
    with pytest.raises(Error, match=cause):
        grid_of([(key, given)])


def test_a_huge_grid_is_refused_before_any_file_is_read():
    with pytest.raises(Error, match="is 1,000,000, past the limit of 100,000"):
        sweep("missing.tflite", dict.fromkeys(("ext.read_latency", "ext.max_reads", "ext.pulse_on"), "1..100"))


@pytest.mark.parametrize(
    "text",
    [
        'npu = "u55-32"\next.read_latency = [16, 32]',
        '\ufeffVersion = 1\r\n[Vary]\r\nNPU = ["u55-32"] # small\r\n"ext.read_latency" = "16..32:16"\r\n',
        'npu = ["u55-32"]\n[ext]\nread-latency = [\n "16",\n 32.0,\n]',
    ],
)
def test_a_file_as_people_write_it(tmp_path, text):
    (tmp_path / "grid.toml").write_bytes(text.encode())
    assert read_grid(tmp_path / "grid.toml") == {"npu": ["ethos-u55-32"], "ext.read_latency": [16, 32]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no keys"),
        ("version = 2", "version 2"),
        ("npu = u55-32", "in quotes"),
        ('npu = "u55-32"\nnpu.mac_rate = 2', 'as in "npu.mac_rate"'),
        ("clock = 1e8\nCLOCK = 2e8", "twice"),
        ("clock = {from = 1, to = 2}", "not a table"),
    ],
)
def test_a_file_that_is_refused(tmp_path, text, cause):
    (tmp_path / "grid.toml").write_text(text)
    with pytest.raises(Error, match=f"grid.toml: .*{cause}"):
        read_grid(tmp_path / "grid.toml")


def test_a_system_is_found_beside_the_grid(tmp_path):
    (tmp_path / "board.toml").touch()
    (tmp_path / "grid.toml").write_text('system = ["board.toml", "corstone-fpga"]')
    assert read_grid(tmp_path / "grid.toml") == {"system": [str(tmp_path / "board.toml"), "corstone-fpga"]}


@pytest.mark.parametrize(("key", "hint"), [("SRAM", "Vary arena_cache_size"), ("zzz", "sweep --help")])
def test_a_key_that_is_like_no_other_still_gets_a_hint(key, hint):
    with pytest.raises(Error, match=hint):
        grid_of([(key, "1")])
