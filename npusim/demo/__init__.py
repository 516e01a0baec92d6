"""A small network that the project builds itself, and the writer that builds it."""
