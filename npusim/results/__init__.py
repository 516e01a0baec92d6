"""The record of a run: how it is put together, and its stored form."""
