"""All that software sees of an NPU, be it a model or RTL: registers, time and an interrupt line."""

from typing import Protocol


class Device(Protocol):
    """Memory is no part of this. The host decides where things lie, and tells the NPU through its registers."""

    @property
    def interrupt(self) -> bool:
        """Whether the interrupt line is high."""

    def read(self, offset: int) -> int:
        """Reads a 32-bit register."""

    def write(self, offset: int, value: int) -> None:
        """Writes a 32-bit register."""

    def advance(self, cycles: int) -> int:
        """Lets that many cycles pass, or fewer if the interrupt line rises first. Returns how many passed."""
