"""The NPU as a peripheral: its registers, the memory that it sees, and the function that runs a stream."""
