"""The level of the two packages' loggers."""

import logging

from npudriver.errors import choose

LEVELS = ("debug", "info", "warning", "error", "fatal")
PACKAGES = ("npusim", "npudriver")


def set_log_level(level: str) -> None:
    """Sets how much is logged: 'debug', 'info', 'warning', 'error' or 'fatal'.

    Messages go to standard error, unless the program has set up `logging` itself.
    """
    chosen = choose(level, LEVELS, "log level").upper()
    logging.basicConfig(format="%(levelname)s: %(message)s")
    for package in PACKAGES:
        logging.getLogger(package).setLevel(chosen)
