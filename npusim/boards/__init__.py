"""Boards and memory systems, as data."""

DEFAULT_SYSTEM = "corstone-fvp"  # here, so that the command line can know it without importing NumPy
