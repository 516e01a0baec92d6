"""The clock, waiting, and the critical path."""
