"""Cases for what `npusim calibrate` reads, and for the traces and sweeps that npusim has stored."""

import json
import math
import shutil
from functools import cache, partial

import npusim
from npusim.explore.calibration.inferences import tags_of
from npusim.explore.calibration.measurements import Table
from npusim.explore.calibration.runs import Run, placed_for
from npusim.explore.calibration.start import board_in
from npusim.explore.sweeps.store import NAME, Store
from tests.driver.samples import saved
from tests.explore.calibration.test_logs import CAPTURES
from tests.fuzz.damage import ODD_VALUES, by_text, value_damage
from tests.test_samples import VERSION_1, VERSION_2

TABLES = (
    "file,ms,weights\nmixed,0.25,flash\nmixed,0.31,psram\n",
    "Board 3\nModel;Latency;cycles;board\nmixed;250,5 us;9.300;himax-we2\nmixed;4 000 fps;9.300,0;\n",
    "file\tcycles\tMAC_ACTIVE\n# a remark\nmixed\t5,910\t374\nmixed\t9.3E+03\tn/a\n",
    'file,log,tick_rate,time (us)\nmixed,serial.log,400MHz,"1,250.0"\n',
)
TABLE_WORDS = (*";|\t#.", "ms", "µs", "fps", "s", "file", "log", "cycles", "arena", "npu", "e9", "n/a", "a.toml", "\r")
LOG_WORDS = ("ethos-u", "SOFTMAX", "took", "ticks", "\x1b[0m", "\r", "Unique Tag", "/")
LOG_LINES = ("NPU ACTIVE: 9300 cycles", "NPU ACTIVE cycles: 18600 / 9300.0 / 9299 / 9301", "Boot took 5 ticks (0 ms).")


def _simulator(folder):
    """Of a model with streams and a CPU operator. Its estimate is the same for each case, so it is made once."""
    shutil.unpack_archive(VERSION_1 / "mixed_bundle.zip", folder / "mixed")
    simulator = npusim.Simulator(folder / "mixed", board=VERSION_2 / "board.toml")
    simulator.estimate = cache(simulator.estimate)
    return simulator


def _logs(simulator):
    """Three inferences, in each of the profiler's forms."""
    tags = tags_of(simulator.program)
    logged = "".join(f"{tag} took 410000 ticks (1 ms).\n" for tag in tags)
    as_csv = '"Event","Tag","Ticks"\n' + "".join(f"{at},{tag},41000\n" for at, tag in enumerate(tags))
    totals = "".join(f"{tag}, 41000\n" for tag in dict.fromkeys(tags))
    return [text * 3 for text in (logged, as_csv, f'"Unique Tag","Total"\n{totals}"total number of ticks", 82000\n')]


def _observe(table, simulator):
    """Whatever is accepted must be fit for a least-squares search in logarithms."""
    for row in table.rows:
        with table.blaming(row):
            table.file_of(row)
            placed_for(row, simulator.system)
            run = Run(table, row, simulator)
            run.require_plausible()
        assert all(0 < each.value < math.inf and 0 <= each.doubt < math.inf for each in run.observations)


def measurement_tables(folder):
    simulator = _simulator(folder)
    saved(folder, _logs(simulator)[0].encode(), "serial.log")

    def read(path, is_for_a_board):
        table = Table(path)
        if is_for_a_board:
            board_in(table)
            _observe(table, simulator)
        else:
            counts, _ = table.measurements(["MAC_ACTIVE"], ["WD_STALLED"])
            assert all(0 <= count < math.inf for row in counts for count in row.values())

    def make(rng):
        text = rng.choice(TABLES)
        path = saved(folder, by_text(rng, text, TABLE_WORDS), "table.csv")
        return partial(read, path, "cycles" not in text or rng.random() < 0.5)

    return make


def serial_logs(folder):
    simulator = _simulator(folder)
    logs = _logs(simulator)
    texts = (b"file,log\nmixed,serial.log\n", b"file,log,tick_rate\nmixed,serial.log,400MHz\n")
    tables = [Table(saved(folder, text, "table.csv")) for text in texts]
    captures = [CAPTURES[name] for name in ("clean", "CRLF", "boot noise", "stray bytes", "timestamps", "colours")]

    def make(rng):
        saved(folder, rng.choice(captures)(by_text(rng, rng.choice(logs), LOG_WORDS, LOG_LINES)), "serial.log")
        return partial(_observe, rng.choice(tables), simulator)

    return make


def traces(folder):
    paths = (VERSION_1 / "firmware_trace.json", VERSION_1 / "surroundings_trace.json", folder / "board.json")
    _simulator(folder).estimate().write_trace(paths[-1])
    records = [value_damage(json.loads(path.read_text())["otherData"], ODD_VALUES) for path in paths]

    def read(path):
        result = npusim.Result.read_trace(path)
        assert result.summary() and json.dumps(result.to_dict())

    def make(rng):
        return partial(read, saved(folder, json.dumps({"otherData": rng.choice(records)(rng)}).encode(), "trace.json"))

    return make


def sweep_stores(folder):
    text = (VERSION_1 / "mixed_points.jsonl").read_text()
    records = value_damage(list(map(json.loads, text.splitlines())), ODD_VALUES)

    def make(rng):
        data = by_text(rng, text) if rng.random() < 0.4 else "\n".join(map(json.dumps, records(rng))).encode()
        saved(folder, data, NAME)
        return partial(Store, folder)

    return make
