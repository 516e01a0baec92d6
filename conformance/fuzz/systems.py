"""Cases for the files that describe hardware: boards, Vela's configuration and the FVP's parameters."""

import math
from functools import partial

import npusim
from npudriver.npus import NPUS
from npusim.boards.memory_modes import default_mode
from npusim.boards.settings import LISTED_KEYS
from npusim.boards.system_files import find_system
from npusim.boards.toml_system import parse_system
from npusim.firmware.fvp.arguments import request_of
from tests.driver.samples import compiled, saved, small_model
from tests.fuzz.damage import EDGES, by_text, few
from tests.test_samples import VERSION_1, VERSION_2

TIMED_SHARE = 0.05  # of the cases go on to time a model, which takes far longer than reading the file
SMALL_BOARD = """\
npus = ["ethos-u55-128"]
clock = "200MHz"
[memory.sram]
size = "512KiB"
clock = "200MHz"
width = 64
"""
TOML_WORDS = (*"[]{}=.#", "true", "[]", "{}", "[[1]]", "1979-05-27", "inf", "nan", "sram", "dram", "value", "memory")
TOML_LINES = (
    *('base = "himax-we2"', 'base = "rtl-core"', "[[variant]]", 'npus = ["u55"]', "[memory.dram]", "[accuracy]"),
    *("weights = []", 'arena = "flash"', 'kind = "flash"', "writable = false", "options = [1]", 'title = "\\u0000"'),
)
VELA_INI = """\
[System_Config.Base]
core_clock=400e6
axi0_port=Sram
axi1_port=Dram
Sram_clock_scale=1.0
Sram_ports_used=1
[System_Config.Board]
inherit=System_Config.Base
Dram_clock_scale=0.25
Dram_read_latency=120
Dram_max_reads=4
[Memory_Mode.Own]
const_mem_area=Axi1
arena_mem_area=Axi0
arena_cache_size=393216
"""
INI_WORDS = (*"[]=;#:%", "Sram", "OffChipFlash", "OnChipFlash", "Axi1", "Board", "DEFAULT", "inherit", "Own")
INI_LINES = ("[DEFAULT]", "inherit=System_Config.Ethos_U55_High_End_Embedded", "inherit=Memory_Mode.Shared_Sram")
PARAMETERS = """\
# The NPU
ethosu.num_macs=128
ethosu.extra_args="--fast"
mps3_board.uart0.out_file='-'  # the console
mps3_board.uart0.shutdown_on_eot=1
mps3_board.uart0.shutdown_tag="EXIT#"
mps3_board.uart1.out_file=-
mps3_board.visualisation.disable-visualisation=1
cpu0.semihosting-enable=true
cpu0.semihosting-cwd=.
cpu0.semihosting-cmd_line="runner -m a.pte"
cpu0.semihosting-heap_base=0x1000
cpu0.CFGITCMSZ=10
"""


def _time_a_model(model, path):
    result = npusim.Simulator(model, system=path).estimate()
    assert 0 < result.latency < math.inf and result.summary()


def _with_settings(rng):
    """It is valid TOML with known keys, so that only their values can be wrong."""
    keys = dict.fromkeys(rng.choice(LISTED_KEYS) for _ in few(rng))
    values = (0, 1, 2, 3, 64, 1000, 0.5, 1e-9, 1e7, 1e300, rng.choice(EDGES))
    return ("".join(f"{key} = {rng.choice(values)}\n" for key in keys) + SMALL_BOARD).encode()


def board_files(folder):
    """What is accepted must also be written back, and then mean the same."""
    variants = (VERSION_1 / "system_variants.toml").read_text()
    seeds, model = [(VERSION_2 / "board.toml").read_text(), SMALL_BOARD, SMALL_BOARD, variants], _model()

    def read(path):
        found = find_system(path)
        system = found.for_npu(found.default_npu)
        written = parse_system(system.to_toml(), path).for_npu(found.default_npu).settings()
        for key, value in system.settings().items():
            assert written[key] == value or math.isclose(written[key], value, rel_tol=1e-9), key

    def make(rng):
        data = _with_settings(rng) if rng.random() < 0.3 else by_text(rng, rng.choice(seeds), TOML_WORDS, TOML_LINES)
        path = saved(folder, data, "board.toml")
        way = rng.random()
        if way < TIMED_SHARE:
            return partial(_time_a_model, model, path)
        return partial(read, path) if way < 0.3 else lambda: find_system(path).for_npu(NPUS["ethos-u55-128"])

    return make


def vela_files(folder):
    model = _model()

    def read(path, npu):
        system = find_system(path).for_npu(npu)
        assert 0 < system.clock < math.inf and default_mode(npu, system.ini).keys

    def make(rng):
        path = f"{saved(folder, by_text(rng, VELA_INI, INI_WORDS, INI_LINES), 'vela.ini')}:Board"
        if rng.random() < TIMED_SHARE:
            return partial(_time_a_model, model, path)
        return partial(read, path, rng.choice(list(NPUS.values())))

    return make


def fvp_parameters(folder):
    def make(rng):
        path = saved(folder, by_text(rng, PARAMETERS, (*"=#.", "uart5", "mps4_board", "true", "é")), "fvp.txt")
        return partial(request_of, "FVP_Corstone_SSE-300_Ethos-U55", ["-a", "firmware.elf", "-f", str(path)])

    return make


def _model():
    return compiled(small_model()).output
