"""What software knows of an Ethos-U NPU: its instruction set, its containers, and how to start it."""

from npudriver.errors import Error, Fault

__all__ = ["Error", "Fault"]
