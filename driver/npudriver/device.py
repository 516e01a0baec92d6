"""All that the driver needs from an NPU, be it a model or RTL."""

from typing import Protocol

import numpy as np


class Device(Protocol):
    def read(self, offset: int) -> int:
        """Reads a 32-bit register."""

    def write(self, offset: int, value: int) -> None:
        """Writes a 32-bit register."""

    def map(self, buffer: np.ndarray) -> int:
        """Shares a byte array with the NPU, and returns its bus address, which is a multiple of 16."""

    def wait_for_interrupt(self) -> None:
        """Returns once the interrupt line is high."""
