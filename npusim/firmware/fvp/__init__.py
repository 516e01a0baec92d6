"""Executables with the names of Arm's FVPs, so that a script which calls those can call npusim unchanged."""
