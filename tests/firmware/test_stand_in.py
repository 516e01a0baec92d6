"""The executables that take the FVPs' place, with the options that real scripts pass."""

import os
import re
import shlex
import subprocess

import pytest

from npusim import Error, Simulator
from npusim.firmware.fvp.arguments import request_of
from tests.firmware.building import RUN_LOADED, SEMIHOSTING_CALL
from tests.waiting import HANG_SECONDS

U55, U65, U85 = "FVP_Corstone_SSE-300_Ethos-U55", "FVP_Corstone_SSE-300_Ethos-U65", "FVP_Corstone_SSE-320"
slow = pytest.mark.slow


def quiet_board(board):
    settings = ["telnetterminal0.start_telnet=0", "uart0.out_file='-'", "uart0.shutdown_on_eot=1"]
    settings += ["uart0.unbuffered_output=1", "visualisation.disable-visualisation=1"]
    return [word for setting in settings for word in ("-C", f"{board}_board.{setting}")]


@pytest.fixture
def fvp(npusim):
    """As the executables call npusim."""
    return lambda name, *words: npusim("stand-in", f"--as={name}", "--", *words, "--timelimit", HANG_SECONDS)


@slow
def test_a_script_finds_them_on_its_path_and_is_told_that_they_are_npusim(kit, npusim, tmp_path):
    assert npusim("stand-in", "my fvp's").status == 0
    assert sorted(os.listdir(tmp_path / "my fvp's")) == [U55, U65, U85]
    (tmp_path / "npusim.py").write_text("raise SystemExit('a file of the job was imported')")
    script = f"{U85} --version && {U55} {shlex.join([*quiet_board('mps3'), str(kit().example)])} --stat"
    environment = {"PATH": f"{tmp_path}/my fvp's:/usr/bin:/bin", "PYTHONHOME": "/absent"}
    environment["PATH"] += f":{os.environ['PATH']}"
    ran = subprocess.run(script, shell=True, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (ran.returncode, "The output is right." in ran.stdout) == (0, True), ran.stderr
    assert ran.stderr.count("this is npusim") == 2
    assert re.search(r"\d+\.\d+", ran.stdout)[0] == "11.24"
    assert "1 inference on ethos-u55-128" in ran.stderr
    assert not [
        line for line in ran.stderr.splitlines() if line.startswith(("E", "F"))
    ]  # scripts take those for errors


def test_it_replaces_its_own_files_and_no_others(npusim, tmp_path):
    assert [npusim("stand-in", "fvp").status for _ in range(2)] == [0, 0]
    (tmp_path / "fvp" / U65).write_text("the real one")
    finished = npusim("stand-in", "fvp")
    assert (finished.status, "is not npusim's" in finished.err) == (2, True)
    assert (tmp_path / "fvp" / U65).read_text() == "the real one"


@slow
@pytest.mark.parametrize(
    ("name", "npu", "options"),
    [
        (U55, "u55-256", [*quiet_board("mps3"), "-C", "ethosu.num_macs=256", "-C", "ethosu.extra_args='--fast'"]),
        (U65, "u65-256", quiet_board("mps3")),
        (U85, "u85-256", [*quiet_board("mps4"), "-C", "mps4_board.subsystem.ethosu.num_macs=256"]),
    ],
)
def test_data_goes_in_and_a_dump_comes_out(firmware, kit, fvp, tmp_path, name, npu, options):
    image = firmware(f"{RUN_LOADED} memcpy((void *)0x93000000, arena + MODEL_OUTPUT_OFFSET, 10);", npu=npu)
    data = ["--data", f"{kit(npu).model}@0x90000000", "--dump", "cpu0=out.bin@Memory:0x93000000,10"]
    assert fvp(name, "-a", f"cpu0={image}", *data, *options).status == 0
    simulator = Simulator(kit(npu).model)
    (expected,) = simulator.infer([0 * simulator.random_inputs()[0]])
    assert (tmp_path / "out.bin").read_bytes() == expected.tobytes()


@slow
def test_semihosting_takes_its_folder_and_command_line(firmware, fvp, tmp_path):
    code = """
        static char line[80];
        call(0x15, (uint32_t[]){(uint32_t)line, sizeof line});
        FILE *file = fopen("out-0.bin", "wb");
        fputs(line, file);
        return fclose(file) + 6;
    """
    (tmp_path / "work").mkdir()
    settings = ["enable=1", "stack_base=0", "heap_limit=0", "cwd=work", "cmd_line='runner -m a.pte -o out'"]
    options = [word for setting in settings for word in ("-C", f"cpu0.semihosting-{setting}")]
    image = firmware(code, SEMIHOSTING_CALL, semihosted=True)
    assert fvp(U55, *options, "-a", image).status == 6
    assert (tmp_path / "work/out-0.bin").read_text() == "runner -m a.pte -o out"
    finished = fvp(U55, "-C", "cpu0.semihosting-enable=0", image)
    assert (finished.status, "a breakpoint instruction" in finished.err) == (1, True)


@slow
def test_the_uarts_have_their_files_and_the_byte_4_ends_nothing_unasked(firmware, fvp, tmp_path):
    code = "REGISTER(0x59304010) = 16; REGISTER(0x59304008) = 1; REGISTER(0x59304000) = '1';"
    image = firmware(f'{code} printf("\\4%c", getchar()); return 5;')
    (tmp_path / "keys").write_text("k")
    files = ["uart0.in_file=keys", "uart0.out_file=log", "uart1.out_file=-"]
    finished = fvp(U55, image, *(f"-Cmps3_board.{setting}" for setting in files), "-Cmps3_board.uart0.shutdown_tag=SIM")
    assert (finished.status, finished.out) == (5, "")
    assert (tmp_path / "log").read_bytes().startswith(b"1\4kApplication exit code: 5.")


@slow
def test_firmware_that_has_said_goodbye_is_not_waited_for(firmware, fvp):
    assert fvp(U55, firmware("return 3;")).status == 3


CLEAN = "ethosu.num_macs=64\ncpu0.semihosting-cmd_line=run -x=1\nmps3_board.uart0.shutdown_on_eot=1\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# Parameters:\n#----\n\n" + CLEAN.replace("\n", "   # (int , init-time) default = '0x80' : don't\n"),
        CLEAN.replace("=64", " = 0x40").replace("run -x=1", '"run -x=1"').replace("eot=1", "eot=True").rstrip(),
        "ethosu.num_macs=32\n" + CLEAN,
    ],
)
def test_a_file_of_parameters_as_people_save_it(tmp_path, text):
    (tmp_path / "fvp_config.txt").write_bytes(text.encode())
    plan = request_of(U55, ["-f", str(tmp_path / "fvp_config.txt"), "a.elf"]).plan
    assert (plan.config.npu, plan.semihosting.command_line, plan.wishes.ends_at_eot) == (
        "ethos-u55-64",
        "run -x=1",
        True,
    )


def test_a_parameter_on_the_command_line_beats_the_files(tmp_path):
    (tmp_path / "config").write_text(CLEAN)
    plan = request_of(U55, ["-C", "ethosu.num_macs=32", "--config-file", str(tmp_path / "config"), "a.elf"]).plan
    assert plan.config.npu == "ethos-u55-32"


@pytest.mark.parametrize(
    ("name", "words", "cause"),
    [
        (U55, "a.elf -C ethosu.diagnostics=3", "ethosu.diagnostics=3 is refused"),
        (U55, "a.elf -C 'ethosu.extra_args=--fast --pmu-trace t.json'", "does not model --pmu-trace"),
        (U55, "a.elf -C cpu0.CFGITCMSZ=5", "cpu0.CFGITCMSZ=5 is refused"),
        (U55, "a.elf -C cpu0.INITSVTOR=0x11000000", "cpu0.INITSVTOR"),
        (U55, "a.elf -C mps3_board.smsc_91c111.enabled=1", "smsc_91c111"),
        (U55, "a.elf -C mps3_board.uart1.out_file=log", "uart1.out_file"),
        (U55, "a.elf -C ethosu.num_macs=many", "must be a number"),
        (U55, "a.elf -C mps3_board.uart0.shutdown_on_eot=2", "0 or 1"),
        (U55, "a.elf -C ethosu.num_macs", "KEY=VALUE"),
        (U55, "a.elf -C mps4_board.uart0.out_file=-", "as in mps3_board.uart0.out_file"),
        (U85, "a.elf -C ethosu.num_macs=128", "mps4_board.subsystem.ethosu.num_macs"),
        (U55, "a.elf -C cpu0.semihosting-cwd=absent", "not a folder"),
        (U55, "--simlimit 24 a.elf", "--simlimit is refused"),
        (U55, "a.elf --plugin=Tarmac.so", "--plugin is refused"),
        (U55, "-a a.elf -a b.elf", "one image"),
        (U55, "--stat", "one image"),
        (U55, "a.elf --timelimit", "expected one argument"),
    ],
)
def test_what_would_change_the_result_is_refused_by_name(name, words, cause):
    with pytest.raises(Error, match=cause):
        request_of(name, shlex.split(words))
