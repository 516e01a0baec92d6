"""Cuts operations into the work of each unit. Nothing here knows the time."""
