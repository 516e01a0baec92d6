"""Each text format, as people save and type it, gives the same result or a message that names the cause."""

import pytest

from npudriver.formats.c_array import read_array
from npudriver.npus import npu_named
from npusim import Error
from npusim.boards.system_files import load_system
from npusim.explore.calibration.measurements import Table
from npusim.explore.sweeps.grid import read_grid


def system(path):
    found = load_system(path, npu_named("u55-128"))
    return found.clock, found.ext.read_latency, found.ext.path_latency


def measurements(path):
    return Table(path).measurements(["MAC_ACTIVE"], [])[0]


# By file name: the reader, a clean file, and what it means.
FORMATS = {
    "system.toml": (system, 'base = "corstone-fpga"\nclock = 4e8\n[ext]\nread_latency = 120\n', (4e8, 120, 6)),
    "vela.ini": (
        system,
        "[System_Config.Board]\ncore_clock=4e8\naxi0_port=Sram\naxi1_port=Dram\nDram_read_latency=120\n",
        (4e8, 120, 0),
    ),
    "grid.toml": (
        read_grid,
        'npu = ["u55-64", "u65-256"]\noptimise = "Size"\nclock = "400MHz"\n[ext]\nread_latency = "16..32:x2"\n',
        {"npu": ["ethos-u55-64", "ethos-u65-256"], "optimise": ["Size"], "clock": [4e8], "ext.read_latency": [16, 32]},
    ),
    "board.csv": (
        measurements,
        "file,cycles,MAC_ACTIVE\na,59100,374\nb,9300,\n",
        [{"cycles": 59100, "MAC_ACTIVE": 374}, {"cycles": 9300}],
    ),
    "model.cc": (
        lambda path: read_array(path.read_bytes()).to_bytes(),
        "const unsigned char model[] = {\n  0x1c, 0xab,\n  255\n};\n",
        b"\x1c\xab\xff",
    ),
}
CHANGES = {
    "clean": lambda text: text,
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "upper case": str.upper,
    "lower case": str.lower,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n \t\n"),
    "spaces at the ends": lambda text: text.replace("\n", "  \n  "),
    "no last line end": str.rstrip,
    "title": lambda text: "Board 3 rev. B\n" + text,
    "title as a comment": lambda text: "# Board 3, rev. B\n" + text,
    "semicolons for commas": lambda text: text.replace(",", ";"),
    "semicolons at the ends": lambda text: text.replace("\n", ";\n"),
}
REFUSALS = {
    ("system.toml", "title"): "'Board 3 rev. B'; .* a title or a comment starts with #",
    ("grid.toml", "title"): "'Board 3 rev. B'; .* a title or a comment starts with #",
    ("vela.ini", "title"): "line 1, 'Board 3 rev. B', .* a title or a comment starts with ;",
    ("system.toml", "semicolons at the ends"): "line 1.* no semicolons",
    ("grid.toml", "semicolons at the ends"): "line 1.* no semicolons",
    ("grid.toml", "semicolons for commas"): "line 1.* no semicolons",
    ("board.csv", "semicolons at the ends"): "unknown column 'mac_active;'",
    ("model.cc", "semicolons for commas"): "semicolon before its closing brace",
    ("model.cc", "semicolons at the ends"): "semicolon before its closing brace",
}


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return FORMATS[name][0](tmp_path / name)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", FORMATS)
def test_the_same_result_or_the_cause(tmp_path, name, change):
    _, clean, meaning = FORMATS[name]
    if cause := REFUSALS.get((name, change)):
        with pytest.raises(Error, match=cause):
            read(tmp_path, name, CHANGES[change](clean))
    else:
        assert read(tmp_path, name, CHANGES[change](clean)) == meaning


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("system.toml", "4e8", '"400 MHz"'),
        ("board.csv", "9300", "9.300E+03"),
        ("board.csv", "file,", "Model,kws\nBoard,3\n\nfile,"),
    ],
)
def test_another_spelling_means_the_same(tmp_path, name, old, new):
    _, clean, meaning = FORMATS[name]
    assert read(tmp_path, name, clean.replace(old, new)) == meaning


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("system.toml", "4e8", "400MHz", "'clock = 400MHz'; names, units and ranges go in quotes"),
        ("system.toml", "120", "1,200", "no commas"),
        ("system.toml", '"corstone-fpga"', "\u201ccorstone-fpga\u201d", "curly quotes"),
        ("system.toml", "= 120", "=\xa0120", "no-break space"),
        ("system.toml", "\n", "\r", "line ends"),
        ("system.toml", "120\n", "120\n[ext]\n", "may stand once"),
        ("system.toml", "4e8\n", '4e8\nnpu = "u55-128"\nnpu.mac_rate = 2\n', "is named as npus ="),
        ("grid.toml", "16..32:x2", "16;32", "commas separate the values of ext.read_latency, not semicolons"),
        ("vela.ini", "=120\n", "=120\n[SYSTEM_CONFIG.BOARD]\n", "two sections are named BOARD"),
    ],
)
def test_a_slip_is_named(tmp_path, name, old, new, cause):
    with pytest.raises(Error, match=cause):
        read(tmp_path, name, FORMATS[name][1].replace(old, new))
