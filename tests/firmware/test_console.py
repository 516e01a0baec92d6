"""The console, semihosting, and the ways in which a run ends."""

import os
import pty
import signal
import subprocess
import sys
import termios

import psutil
import pytest

from tests.firmware.building import SEMIHOSTING_CALL
from tests.waiting import HANG_SECONDS, wait_until

pytestmark = pytest.mark.slow
MENU = """
    char line[80];
    for (;;) {
        printf("Choice: ");
        fgets(line, sizeof line, stdin);
        if (line[0] == 'q') return 3;
        printf("you chose %s", line);
    }
"""
FOR_EVER = 'puts("running"); for (volatile int turns = 0;; turns++) {}'


def process(image, *options, **streams):
    return subprocess.Popen([sys.executable, "-m", "npusim", "boot", image, *options], **streams)


def test_a_menu_reads_a_pipe_and_only_the_console_is_on_standard_output(firmware, boot):
    finished = boot(firmware(MENU), typed="1\n2\nq\n")
    assert finished.status == 3
    assert finished.out == "Choice: you chose 1\nChoice: you chose 2\nChoice: Application exit code: 3.\n"


def test_much_input_and_output_pass_whole(firmware, boot):
    text = "".join(f"{number}\n" for number in range(2000))
    code = "for (int c; (c = getchar()) != '.';) putchar(c); for (int i = 0; i < 20000; i++) puts(\"123456789\");"
    assert boot(firmware(code), typed=f"{text}.").out == text + "123456789\n" * 20000 + "Application exit code: 0.\n"


def test_a_menu_whose_input_has_ended_says_so(firmware, boot):
    finished = boot(firmware(MENU), typed="1\n")
    assert (finished.status, "standard input has ended" in finished.err) == (1, True)


@pytest.mark.parametrize("pattern", [r"chose 2$", r"(?s)1.*2", r"2\nChoice: "])
def test_expected_output_ends_a_run_well(firmware, boot, pattern):
    finished = boot(firmware(MENU), "--expect-output", pattern, typed="1\n2\n")
    assert (finished.status, "you chose 2\n" in finished.out) == (0, True)


def test_expected_output_that_never_comes_fails_a_run(firmware, boot):
    finished = boot(firmware('puts("FAIL");'), "--expect-output", "PASS")
    assert (finished.status, "the output never matched 'PASS'" in finished.err) == (1, True)


ENDINGS = {
    r"Application exit code: 5.\n\4\nEXITTHESIM\n": 5,
    r"Application exit code: -1.\n\4": 255,
    r"Application exit code: 256.\n\4": 1,
    r"done\n\4": 0,
    r"done\n\4\n": 0,
    r"done\n\4\11": 9,
    r"data\4 and more": 1,
    r"done\nEXITTHESIM\n": 0,
}


@pytest.mark.parametrize("text", ENDINGS)
def test_each_sign_of_the_end_gives_its_status(firmware, boot, text):
    finished = boot(firmware(f'printf("{text}"); for (volatile int turns = 0;; turns++) {{}}'))
    assert (finished.status, "\4" in finished.out) == (ENDINGS[text], False)


@pytest.mark.parametrize("body", ["for (;;) {}", 'for (;;) __asm("wfi");', 'puts("EXITTHESIM"); for (;;) {}'])
def test_an_exit_that_only_loops_still_gives_its_status(firmware, boot, body):
    assert boot(firmware("_sys_exit(12);", f"APART void _sys_exit(int status) {{ {body} }}")).status == 12


@pytest.mark.parametrize("mishap", ["REGISTER(0xE000ED0C) = 0x05FA0004;", '__asm("bkpt 0");'])
@pytest.mark.parametrize(("text", "options"), [(r"\4", ()), (r"PASS\n", ("--expect-output", "PASS"))])
def test_what_comes_after_the_end_does_not_count(firmware, boot, text, options, mishap):
    finished = boot(firmware(f'printf("{text}"); {mishap} for (;;) {{}}'), *options)
    assert (finished.status, "HardFault" in finished.err) == (0, False)


def test_input_that_cannot_be_read_is_no_input_and_closed_output_is_refused(kit):
    command = f"{sys.executable} -m npusim boot {kit().example}"
    assert subprocess.run(f"{command} 0>/dev/null", shell=True, capture_output=True).returncode == 0
    ran = subprocess.run(f"{command} >&-", shell=True, capture_output=True, text=True)
    assert (ran.returncode, "standard output is closed" in ran.stderr) == (2, True)


def test_a_timeout_still_dumps_and_traces(firmware, npusim, tmp_path):
    image = firmware(f"REGISTER(0x80000000) = 0x21214B4F; {FOR_EVER}")
    finished = npusim("boot", image, "--timeout", "1.5", "--dump", "memory.bin@0x80000000,4", "--trace")
    assert (finished.status, "timeout" in finished.err, "in 'main'" in finished.err) == (1, True, True)
    assert (tmp_path / "memory.bin").read_bytes() == b"OK!!"
    assert (tmp_path / "traces/firmware0.json").exists()
    assert not [child for child in psutil.Process().children() if "qemu" in child.name()]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=str)
def test_no_signal_leaves_qemu_behind_and_it_listens_nowhere(firmware, tmp_path, number):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    options |= {"env": {**os.environ, "TMPDIR": str(scratch)}, "preexec_fn": lambda: signal.signal(2, signal.SIG_DFL)}
    with process(firmware(FOR_EVER), "--trace-file", tmp_path / "trace.json", **options) as npusim:
        assert npusim.stdout.readline() == b"running\n"
        [qemu] = psutil.Process(npusim.pid).children()
        assert qemu.net_connections("inet") == []
        assert [each for each in qemu.net_connections("unix") if each.laddr] == []
        npusim.send_signal(number)
        _, said = npusim.communicate(timeout=HANG_SECONDS)
    wait_until(lambda: not qemu.is_running() or qemu.status() == psutil.STATUS_ZOMBIE)
    assert list(scratch.iterdir()) == []
    if number != signal.SIGKILL:
        assert (npusim.returncode, b"Traceback" in said) == (128 + number, False)
        assert (tmp_path / "trace.json").exists()


def test_a_reader_that_goes_away_ends_the_run(firmware):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with process(firmware('for (;;) puts("more");'), **options) as npusim:
        npusim.stdout.readline()
        [qemu] = psutil.Process(npusim.pid).children()
        npusim.stdout.close()
        assert npusim.wait(HANG_SECONDS) == 141
        assert (qemu.is_running(), b"Traceback" in npusim.stderr.read()) == (False, False)


def test_on_a_terminal_a_key_needs_no_enter_and_the_terminal_is_put_back(firmware):
    keyboard, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    image = firmware('puts("press"); return getchar();')
    with process(image, preexec_fn=lambda: os.login_tty(os.dup(terminal))) as npusim:
        shown = b""
        while b"press" not in shown:
            shown += os.read(keyboard, 1000)
        os.write(keyboard, b"*")
        assert npusim.wait(HANG_SECONDS) == ord("*")
    assert termios.tcgetattr(terminal) == before


def test_newlibs_semihosting_reads_writes_and_exits(firmware, boot, tmp_path):
    code = """
        char line[80];
        FILE *file = fopen("in.txt", "r");
        fseek(file, -6, SEEK_END);
        fgets(line, sizeof line, file);
        fclose(file);
        file = fopen("sub/../made.txt", "w");
        fprintf(file, "read %s", line);
        fclose(file);
        file = fopen("made.txt", "a");
        fputs(fgets(line, sizeof line, stdin), file);
        fclose(file);
        printf("%d %d %d\\n", remove("in.txt"), fopen("absent", "r") ? 0 : errno, getchar());
        fputs("on standard error\\n", stderr);
        return 42;
    """
    folder = tmp_path / "files"
    (folder / "sub").mkdir(parents=True)
    (folder / "in.txt").write_text("first\nlast.\n")
    image = firmware(code, "#include <errno.h>\n", semihosted=True)
    finished = boot(image, "--semihosting-folder", folder, typed="typed\n")
    assert (finished.status, finished.out) == (42, "0 2 -1\non standard error\n"), finished
    assert {each.name for each in folder.iterdir()} == {"sub", "made.txt"}
    assert (folder / "made.txt").read_text() == "read last.\ntyped\n"
    assert f"uses files in {folder}" in finished.err


@pytest.mark.parametrize("name", ["../outside.txt", "link", "linked/outside.txt", "{folder}/outside.txt", "../files2"])
def test_semihosting_cannot_leave_its_folder(firmware, boot, tmp_path, name):
    folder, outside = tmp_path / "files", tmp_path / "outside.txt"
    folder.mkdir()
    outside.write_text("kept")
    (folder / "link").symlink_to(outside)
    (folder / "linked").symlink_to(tmp_path)
    name = name.format(folder=tmp_path)
    code = f'return !fopen("{name}", "r") + !fopen("{name}", "w") + (remove("{name}") != 0);'
    finished = boot(firmware(code, semihosted=True), "--semihosting-folder", folder)
    assert (finished.status, "outside the folder" in finished.err) == (3, True)
    assert (outside.read_text(), (tmp_path / "files2").exists()) == ("kept", False)


def test_the_calls_that_newlib_does_not_make(firmware, boot, tmp_path):
    code = """
        char line[40];
        call(0x15, (uint32_t[]){(uint32_t)line, sizeof line});
        call(0x04, line);
        call(0x03, "!");
        printf(" %c", call(0x07, NULL));
        printf(" %d", call(0x15, (uint32_t[]){(uint32_t)line, 4}));
        printf(" %d", call(0x05, (uint32_t[]){9, (uint32_t)line, 4}));
        printf(" %d", call(0x04, (void *)0x0A000000));
        printf(" %d", call(0x0F, (uint32_t[]){(uint32_t)"typed", 5, (uint32_t)"moved", 5}));
        call(0x18, (void *)0x20023);
    """
    image = firmware(f"REGISTER(0x59303008) = 1; /* or the UART would take the input */ {code}", SEMIHOSTING_CALL)
    finished = boot(image, "--command-line", "runner -m a.pte", typed="k")
    assert (finished.status, finished.out) == (1, "runner -m a.pte! k -1 -1 -1 0")
    assert (tmp_path / "moved").exists()


def test_semihosting_removes_a_link_and_not_its_file(firmware, boot, tmp_path):
    (tmp_path / "real").write_text("kept")
    (tmp_path / "latest").symlink_to("real")
    assert boot(firmware('return remove("latest");', semihosted=True)).status == 0
    assert ((tmp_path / "real").read_text(), (tmp_path / "latest").is_symlink()) == ("kept", False)


def test_a_semihosted_wait_for_input_that_has_ended_says_so(firmware, boot):
    finished = boot(firmware("while (call(0x07, NULL) != 'q') {}", SEMIHOSTING_CALL))
    assert (finished.status, "standard input has ended" in finished.err) == (1, True)


def test_semihosting_runs_no_command(firmware, boot, tmp_path):
    finished = boot(firmware('call(0x12, (uint32_t[]){(uint32_t)"touch made", 10});', SEMIHOSTING_CALL))
    assert (finished.status, "SYS_SYSTEM" in finished.err, (tmp_path / "made").exists()) == (2, True, False)
