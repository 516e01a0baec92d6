"""The parameters that scripts give an FVP, with -C or in a file, and what each means here."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from npudriver import files
from npudriver.errors import Error
from npusim.firmware import corstone
from npusim.firmware.fvp.executables import Fvp
from npusim.firmware.plan import address_in

STANDARD_STREAM = "-"
HEAP_AND_STACK = ("heap_base", "heap_limit", "stack_base", "stack_limit")
_TRUTHS = {"1": True, "true": True, "0": False, "false": False}
# Keys are matched with 'board.' for the board's prefix, and with nothing for the subsystem's.
_WITHOUT_EFFECT = re.compile(
    r"""board\.telnetterminal\d\..* | board\.visualisation\..* | vis_hdlcd\..*  # windows, of which there are none
    | board\.uart\d\.(unbuffered_output|untimed_fifos)""",
    re.VERBOSE,
)
_OTHER_UART = re.compile(r"board\.uart([1-5])\.out_file")
# The only values that leave things as QEMU has them. A TCM may be said to be larger, since going past its end faults.
_AS_IN_QEMU = {
    "cpu0.CFGITCMSZ": range(10, 16),
    "cpu0.CFGDTCMSZ": range(10, 16),
    "cpu0.INITSVTOR": corstone.ITCM.starts,
    "cpu0.MVE": (2,),
    "cpu0.FPU": (1,),
    "core_clk.mul": (32_000_000,),
    "board.FPGA_SRAM_SIZE": (1, 2),
    "board.smsc_91c111.enabled": (0,),
    "board.hostbridge.userNetworking": (0,),
}


@dataclass
class Parameters:
    """At first they are the FVP's defaults, but for the console, which would be a window."""

    macs: int
    out_file: str = STANDARD_STREAM
    in_file: str = STANDARD_STREAM
    joined_uarts: set[int] = field(default_factory=set)
    ends_at_eot: bool = False
    tag: str = ""
    is_fast: bool = False
    semihosts: bool = True
    folder: str = "."
    command_line: str = ""
    heap_and_stack: dict[str, int] = field(default_factory=lambda: dict.fromkeys(HEAP_AND_STACK, 0))


def settings_in(path: str) -> Iterator[str]:
    """Those of a file, which has one on each line, and comments after a #."""
    for line in files.read_text(path).splitlines():
        setting = re.match(r"""(?:[^#"']|"[^"]*"|'[^']*'|["'])*""", line)
        if setting and setting[0].strip():
            yield setting[0]


def parameters_of(fvp: Fvp, settings: Iterable[str]) -> Parameters:
    """Each setting is KEY=VALUE, and a later one replaces an earlier."""
    values = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not (key and equals):
            raise Error(f"'{setting.strip()}' is not a parameter's KEY=VALUE")
        values[key] = _unquoted(value)
    parameters = Parameters(fvp.macs)
    for key, value in values.items():
        try:
            _apply(parameters, _short_key(key, fvp), value)
        except Error as error:
            raise Error(f"the parameter {key}={value} is refused: {error}") from None
    return parameters


def _unquoted(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return value[1:-1] if is_quoted else value


def _short_key(key: str, fvp: Fvp) -> str:
    if key.startswith((f"{fvp.subsystem}cpu0.", f"{fvp.subsystem}ethosu.")):
        return key.removeprefix(fvp.subsystem)
    if key.startswith(fvp.board):
        return f"board.{key.removeprefix(fvp.board)}"
    if key.startswith(("cpu0.", "ethosu.", "board.", "mps3_board.", "mps4_board.")):
        raise Error(f"on this FVP the keys are as in {fvp.board}uart0.out_file and {fvp.subsystem}ethosu.num_macs")
    return key


def _apply(parameters: Parameters, key: str, value: str) -> None:
    match key:
        case "ethosu.num_macs":
            parameters.macs = _number(value)
        case "ethosu.extra_args":
            parameters.is_fast = _is_fast(value)
        case "board.uart0.out_file":
            parameters.out_file = value or STANDARD_STREAM
        case "board.uart0.in_file":
            parameters.in_file = value or STANDARD_STREAM
        case "board.uart0.shutdown_on_eot":
            parameters.ends_at_eot = _truth(value)
        case "board.uart0.shutdown_tag":
            parameters.tag = value
        case "cpu0.semihosting-enable":
            parameters.semihosts = _truth(value)
        case "cpu0.semihosting-cwd":
            parameters.folder = value or "."
        case "cpu0.semihosting-cmd_line":
            parameters.command_line = value
        case _ if (name := key.removeprefix("cpu0.semihosting-")) in HEAP_AND_STACK:
            parameters.heap_and_stack[name] = _number(value)
        case _ if (uart := _OTHER_UART.fullmatch(key)) and value in (STANDARD_STREAM, ""):
            parameters.joined_uarts |= {int(uart[1])} if value else set()
        case _ if key in _AS_IN_QEMU:
            if _number(value) not in _AS_IN_QEMU[key]:
                raise Error("QEMU's Corstone-300 cannot be changed in that way")
        case _ if not _WITHOUT_EFFECT.fullmatch(key):
            raise Error("npusim does not model it, and it might change the result")


def _is_fast(value: str) -> bool:
    """That asks for values alone. Firmware reads the NPU's counters, so its runs are timed in any case."""
    try:
        words = shlex.split(value)
    except ValueError as error:
        raise Error(str(error).lower()) from None
    if others := [word for word in words if word not in ("--fast", "-F")]:
        raise Error(f"npusim does not model {others[0]}")
    return bool(words)


def _truth(value: str) -> bool:
    if value.lower() not in _TRUTHS:
        raise Error("it must be 0 or 1")
    return _TRUTHS[value.lower()]


def _number(value: str) -> int:
    try:
        number = int(_TRUTHS[value.lower()]) if value.lower() in _TRUTHS else address_in(value)
    except Error:
        raise Error("it must be a number") from None
    if number >> 32:
        raise Error("it must fit in 32 bits")
    return number
