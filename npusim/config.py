"""The options, each declared once, and the `Config` that holds their values.

docs/architecture.md says how to add one. Every `--help` imports this module, so it must not import NumPy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from npudriver import files
from npudriver.errors import Error
from npusim.boards import DEFAULT_SYSTEM
from npusim.flags import FileName, Flag, Names, Number, Regions, Settings, Switch, VelaSize, VelaStrategy, VelaWords

if TYPE_CHECKING:
    from npudriver.regions import RegionSource
    from npusim.boards.system import System


class Option(NamedTuple):
    """How one field of `Config` is offered to users."""

    flag: Flag
    shorthands: tuple[Flag, ...]  # further flags that add to the same value
    varies: bool  # each side of a diff may have its own, and if it is one word, a sweep may vary it
    everywhere: bool  # if not, only the commands and functions that ask for it have it


def _option(
    flag: Flag, default: Any = None, *, shorthands: tuple[Flag, ...] = (), varies: bool = True, everywhere: bool = True
) -> Any:
    metadata = {"option": Option(flag, shorthands, varies, everywhere)}
    if default == {}:
        return field(default_factory=dict, hash=False, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Config:
    """What to compile for and what to run on, under the names that `Simulator` gives them.

    An option at its default was not said. It stays so here: what is assumed in its place depends on the model,
    and is among the assumptions of the program that `deploy` makes.
    """

    npu: str | None = _option(
        Flag(
            "--npu",
            "NAME",
            "The NPU, such as ethos-u65-256 or u65-256. Default: a compiled file's or a board's own, or u55-128.",
        ),
    )
    system: "files.PathLike | System" = _option(
        FileName(
            "--system",
            "NAME|FILE",
            f"The memory system: a name from 'npusim boards', a TOML file or a Vela .ini. Default: {DEFAULT_SYSTEM}.",
        ),
        default=DEFAULT_SYSTEM,
    )
    memory_mode: str | None = _option(
        Flag(
            "--memory-mode",
            "MODE",
            "Where the constants and the arena lie: Sram_Only, Shared_Sram, Dedicated_Sram_384KB or another mode.",
        ),
    )
    overrides: Mapping[str, Any] = _option(
        Settings("--set", "KEY=VALUE", "Change a setting of the system, as in ext.read_latency=128. Repeatable."),
        default={},
    )
    _: KW_ONLY
    board: "files.PathLike | System | None" = _option(
        FileName("--board", "NAME|FILE", "The board, with its NPU, CPU and memories. It takes what --system takes."),
    )
    weights: str | None = _option(
        Flag(
            "--weights", "MEMORY", "Where on the board the weights lie: sram, flash, external, dram or a memory's name."
        ),
    )
    arena: str | None = _option(
        Flag("--arena", "MEMORY", "Where on the board the arena lies."),
    )
    cpu_only: bool = _option(
        Switch("--cpu-only", "Run the source model on the CPU alone, as if there were no NPU."),
        default=False,
    )
    vela_options: Sequence[str] = _option(
        VelaWords("--vela", "OPTIONS", "Any other options of Vela's, in quotes. Repeatable."),
        default=(),
        shorthands=(
            VelaStrategy("--optimise", "GOAL", "What Vela optimises for: Performance or Size."),
            VelaSize("--arena-cache-size", "SIZE", "The SRAM that Vela may plan with, as in 256KiB."),
        ),
    )
    retune: bool = _option(
        Switch("--retune", "Compile for the system as --set changes it. Otherwise --set leaves the stream as it is."),
        default=False,
        varies=False,
    )
    regions: "Mapping[int, RegionSource]" = _option(
        Regions(
            "--region",
            "N=FILE",
            "Fill region N of a bare stream. N=SIZE gives zeros, and N=M+OFFSET a place in region M. Repeatable.",
        ),
        default={},
        varies=False,
        everywhere=False,
    )
    delegate: int | None = _option(
        Number("--delegate", "N", "Use only the model's Nth command stream, counted from 0."),
        varies=False,
    )
    method: str | None = _option(
        Flag("--method", "NAME", "The method of an ExecuTorch program to run. Default: forward."),
        varies=False,
    )
    source: files.PathLike | None = _option(
        FileName(
            "--source",
            "MODEL",
            "The model that a compiled file came from, for its names, shapes and scales. "
            "For a .pte, a TOSA file, a folder of them or an ETRecord.",
        ),
        varies=False,
        everywhere=False,
    )
    vela_command: files.PathLike | None = _option(
        Flag("--vela-command", "PATH", "Compile with this Vela, and not with the installed one."),
    )
    cut: Sequence[str] = _option(
        Names(
            "--cut",
            "TENSOR",
            "End a .tflite source model at this tensor, which has its layer's name. Give one for each output.",
        ),
        default=(),
    )

    def __post_init__(self) -> None:
        """Copies what the caller could change later, and gives each unsaid option one form."""
        if isinstance(self.vela_options, str):
            raise Error("vela_options is a list of words, as in ['--optimise', 'Size'], not one string")
        for name in ("npu", "memory_mode", "board", "weights", "arena"):
            object.__setattr__(self, name, getattr(self, name) or None)
        if self.board is not None and self.system not in (DEFAULT_SYSTEM, self.board):
            raise Error("a board is a system too, so give either the board or the system")
        object.__setattr__(self, "overrides", dict(self.overrides or {}))
        object.__setattr__(self, "vela_options", tuple(self.vela_options or ()))
        object.__setattr__(self, "cut", (self.cut,) if isinstance(self.cut, str) else tuple(map(str, self.cut or ())))
        object.__setattr__(self, "regions", dict(self.regions or {}))

    @property
    def board_or_system(self) -> "files.PathLike | System":
        return self.system if self.board is None else self.board

    def said(self) -> dict[str, Any]:
        """The options that are not at their defaults, as keywords for `Simulator` and its like."""
        return {name: value for name, value in vars(self).items() if value != getattr(_UNSAID, name)}

    def adding(self, **more: Any) -> "Config":
        """As if these were said afterwards: settings and words join those before them, and other values replace."""
        changes: dict[str, Any] = {}
        for name, value in more.items():
            before = getattr(self, name)
            if isinstance(before, dict):
                changes[name] = {**before, **value}
            elif isinstance(before, tuple):
                changes[name] = (*before, *value)
            else:
                changes[name] = value
        return replace(self, **changes)

    def words(self) -> list[str]:
        """The flags that give this on a command line."""
        names = dict.fromkeys([*_PRINTED_FIRST, *OPTIONS])
        if self.board is not None:
            del names["system"]  # which is then at its default
        return [word for name in names for word in OPTIONS[name].flag.words(getattr(self, name))]

    def files_read(self) -> list[str]:
        return [path for name, option in OPTIONS.items() for path in option.flag.files(getattr(self, name))]

    def for_result(self) -> dict[str, Any]:
        """`Result.options`, which is also stored in traces."""
        options = {"overrides": dict(self.overrides), "vela_options": list(self.vela_options), "retune": self.retune}
        options |= {"cut": list(self.cut)} if self.cut else {}
        return options | {name: value for name in ("weights", "arena", "cpu_only") if (value := getattr(self, name))}


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Config)}

_UNSAID = Config()
_PRINTED_FIRST = ("npu", "memory_mode", "system", "board", "overrides", "regions", "delegate", "source", "vela_command")


def offered(also: Sequence[str] = (), without: Sequence[str] = ()) -> dict[str, Option]:
    """The options of a command or function: those that are everywhere, and any others that it names.

    It reads those in `without` itself.
    """
    usual = {name: option for name, option in OPTIONS.items() if option.everywhere or name in also}
    return {name: option for name, option in usual.items() if name not in without}
