"""The units of the NPU's block diagram, one simpy process a file."""
