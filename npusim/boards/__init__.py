"""Boards and memory systems, as data."""
