"""Tensors from users' files."""
