"""The Corstone-300 as QEMU's mps3-an547 has it: where its memories and devices lie."""

from typing import NamedTuple

_KIB, _MIB = 1 << 10, 1 << 20
_SECURE = 0x1000_0000  # added to an address, it gives the secure alias


class GuestMemory(NamedTuple):
    name: str
    starts: tuple[int, ...]  # the same bytes lie at each
    size: int
    kind: str  # 'tcm', which only the CPU can reach, or as for a board's memory

    def holds(self, address: int, size: int = 1) -> bool:
        return any(start <= address and address + size <= start + self.size for start in self.starts)

    def offset_of(self, address: int) -> int:
        return address - max(start for start in self.starts if start <= address)


def _aliased(start: int) -> tuple[int, int]:
    return start, start + _SECURE


ITCM = GuestMemory("ITCM", _aliased(0x0000_0000), 512 * _KIB, "tcm")
MEMORIES = (
    ITCM,
    GuestMemory("BRAM", _aliased(0x0100_0000), 2 * _MIB, "sram"),
    GuestMemory("DTCM", _aliased(0x2000_0000), 512 * _KIB, "tcm"),
    GuestMemory("SRAM", _aliased(0x2100_0000), 4 * _MIB, "sram"),
    GuestMemory("QSPI", _aliased(0x2800_0000), 8 * _MIB, "flash"),
    GuestMemory("DDR", (0x6000_0000,), 2048 * _MIB, "external"),
)
BOOT_ADDRESS = ITCM.starts[1]  # of the vector table
LATER_BOOT_ADDRESS = 0x1100_0000  # that of the Corstone-310, 315 and 320

# The NPU's registers, and in their second half the timing adapters too.
NPU_WINDOWS = tuple(range(start, start + 0x2000) for start in _aliased(0x4810_2000))
ADAPTER_OFFSETS = {"sram": 0x1000, "ext": 0x1200}  # in those windows, by the port that each throttles
NPU_INTERRUPT = 56
LATER_NPU_WINDOWS = tuple(range(start, start + 0x2000) for start in _aliased(0x4000_4000))

DEVICES = (range(0x4000_0000, 0x6000_0000), range(0xE000_0000, 0xE010_0000))
CONSOLE_WINDOWS = tuple(range(start, start + 0x1000) for start in _aliased(0x4930_3000))  # UART0
CONSOLE_INTERRUPTS = frozenset({33, 34, 43, 48})  # received, sent, either, and overflow

ONLY_THE_300 = (
    "QEMU has only the Corstone-300, so build the firmware for that (sse-300, or mps3/corstone300), "
    "where npusim offers every NPU, the U85 included"
)


def memory_at(address: int, size: int = 1) -> GuestMemory | None:
    """The one that holds all of those bytes."""
    return next((memory for memory in MEMORIES if memory.holds(address, size)), None)


def is_flash(address: int) -> bool:
    """That can only be read."""
    return any(memory.kind == "flash" and memory.holds(address) for memory in MEMORIES)


def unaliased(address: int) -> int:
    """The lowest address of the same byte."""
    memory = memory_at(address)
    return memory.starts[0] + memory.offset_of(address) if memory else address


def overlap(first: range, second: range) -> bool:
    """Whether they have a byte in common, under either of its addresses."""
    start, other_start = unaliased(first.start), unaliased(second.start)
    return max(start, other_start) < min(start + len(first), other_start + len(second))


def why_outside(address: int, size: int) -> str:
    """Of bytes that no one memory holds."""
    memory = memory_at(address)
    if memory is None:
        return f"the Corstone-300 has no memory at {address:#010x}"
    excess = memory.offset_of(address) + size - memory.size
    return f"{size:,} bytes at {address:#010x} run {excess:,} past the end of the {memory.name}"
