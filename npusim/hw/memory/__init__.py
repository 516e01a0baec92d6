"""The ways to memory: ports, bursts and the banks of the NPU's own RAM."""
