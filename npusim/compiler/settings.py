"""What Vela is to be told, should a model turn out to need compiling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from npudriver import files
from npusim.boards.board import VendorTools
from npusim.boards.vela_ini import SystemConfig


@dataclass(frozen=True)
class Settings:
    memory_mode: str | None = None
    system: SystemConfig | None = None  # Vela's default if None
    options: Sequence[str] = ()
    retune: bool = False  # the user asked for `system`, so a file that is already compiled is refused
    command: files.PathLike | None = None  # the installed Vela if None
    vendor: VendorTools | None = None  # a board's usual mode and options, which a compiled file ignores

    def with_vendors_defaults(self) -> "Settings":
        """Of two equal options, Vela takes the later."""
        if self.vendor is None:
            return self
        mode = self.memory_mode or self.vendor.memory_mode or None
        return replace(self, memory_mode=mode, options=(*self.vendor.options, *self.options))
