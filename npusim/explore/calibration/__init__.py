"""Fits a memory system to what was measured on a board."""
