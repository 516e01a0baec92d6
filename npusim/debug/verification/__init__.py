"""Holds a simulated run against a reference, and explains where they differ."""
