"""The names that an image gives to addresses."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from npudriver.formats.firmware import plain_name
from npusim.firmware.corstone import unaliased

_FURTHEST = 4 << 20  # bytes after a symbol's end at which it still helps to name it


class Symbol(NamedTuple):
    linked_name: str
    address: int
    size: int
    is_function: bool

    @property
    def name(self) -> str:
        return plain_name(self.linked_name)


class Symbols:
    """Of functions and variables. A stripped image has none. Either alias of an address finds the same symbol."""

    def __init__(self, symbols: Iterable[Symbol]) -> None:
        self._symbols = sorted(symbols, key=lambda symbol: (unaliased(symbol.address), symbol.size))
        self._starts = [unaliased(symbol.address) for symbol in self._symbols]

    def functions_called(self, *names: str) -> list[Symbol]:
        return [symbol for symbol in self._symbols if symbol.is_function and symbol.linked_name in names]

    def holding(self, address: int) -> Symbol | None:
        symbol = self._last_before(address)
        return symbol if symbol and self.room_after(address, symbol) > 0 else None

    def function_at(self, address: int) -> str:
        """Empty if there is none."""
        symbol = self.holding(address)
        return symbol.name if symbol and symbol.is_function else ""

    def code_text(self, address: int) -> str:
        function = self.function_at(address)
        return f"in '{function}' at {address:#010x}" if function else f"at {address:#010x}"

    def data_text(self, address: int) -> str:
        """The address with its nearest symbol, as in "0x31000400 (16 bytes into 'results')"."""
        symbol = self._last_before(address)
        if symbol is None or -self.room_after(address, symbol) > _FURTHEST:
            return f"{address:#010x}"
        room = self.room_after(address, symbol)
        if room == symbol.size:
            return f"{address:#010x} ('{symbol.name}')"
        place = f"{symbol.size - room:,} bytes into" if room > 0 else f"{-room:,} bytes after the end of"
        return f"{address:#010x} ({place} '{symbol.name}')"

    @staticmethod
    def room_after(address: int, symbol: Symbol) -> int:
        """The bytes from the address to the symbol's end."""
        return unaliased(symbol.address) + symbol.size - unaliased(address)

    def _last_before(self, address: int) -> Symbol | None:
        below = bisect_right(self._starts, unaliased(address))
        return self._symbols[below - 1] if below else None
