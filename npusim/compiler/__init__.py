"""Vela in a subprocess, with its cache and options, and the names that a source model gives to a program."""
