"""The timing adapters, with which firmware makes each of the NPU's ports as slow as some real memory."""

from typing import NamedTuple

from npusim.npu.monitor import UNKNOWN, OnUnmodelled

WINDOW_BYTES = 0x40
_VERSION_OFFSET, _VERSION = 0x38, 0x1117
_COUNTS = {0x24: "PERFCNT", 0x2C: "MAXPENDING", 0x34: "HISTCNT"}  # which firmware may clear


class _Register(NamedTuple):
    name: str
    bits: int
    setting: str = ""  # the field of `Port` that it is
    unmodelled_mask: int = 0


_REGISTERS = {
    0x00: _Register("MAXR", 6, "max_reads"),
    0x04: _Register("MAXW", 6, "max_writes"),
    0x08: _Register("MAXRW", 6, unmodelled_mask=0x3F),  # a limit on reads and writes together
    0x0C: _Register("RLATENCY", 12, "read_latency"),
    0x10: _Register("WLATENCY", 12, "write_latency"),
    0x14: _Register("PULSE_ON", 16, "pulse_on"),
    0x18: _Register("PULSE_OFF", 16, "pulse_off"),
    0x1C: _Register("BWCAP", 16, "bandwidth_cap"),
    0x20: _Register("PERFCTRL", 6),
    0x28: _Register("MODE", 12, unmodelled_mask=0xE),  # random reordering
    0x30: _Register("HISTBIN", 4),
}


class Adapter:
    """That of one kind of port. The NPU's soft reset does not reach it."""

    def __init__(self, port: str, on_unmodelled: OnUnmodelled) -> None:
        self._port = port
        self._on_unmodelled = on_unmodelled
        self._written: dict[int, int] = {}

    def read(self, offset: int) -> int:
        if offset == _VERSION_OFFSET:
            return _VERSION
        if offset in _REGISTERS:
            return self._written.get(offset, 0)
        name = _COUNTS.get(offset, f"register at {offset:#x}")
        self._on_unmodelled(f"the {self._port} timing adapter's {name} is not modelled")
        return UNKNOWN

    def write(self, offset: int, value: int) -> None:
        if register := _REGISTERS.get(offset):
            self._written[offset] = value % (1 << register.bits)
            if value & register.unmodelled_mask:
                self._on_unmodelled(f"the {self._port} timing adapter's {register.name} = {value} is not modelled")
        elif offset not in (*_COUNTS, _VERSION_OFFSET):
            self._on_unmodelled(f"the {self._port} timing adapter's register at {offset:#x} is not modelled")

    def settings(self) -> dict[str, int]:
        """By the keys of --set. There are none until the firmware has written one."""
        registers = _REGISTERS.items() if self._written else ()
        return {f"{self._port}.{each.setting}": self._written.get(at, 0) for at, each in registers if each.setting}
