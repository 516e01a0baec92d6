"""Firmware on an emulated Corstone-300, with the simulated NPU attached. `booting.py` is the place to start."""
