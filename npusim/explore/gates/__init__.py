"""Conditions that a run must meet, so that CI can fail on them."""
