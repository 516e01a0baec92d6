"""The operators that are not on the NPU."""
