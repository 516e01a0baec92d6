"""No test may depend on how fast the machine is. So one waits for an event, and a time limit only ends a hang."""

import time

HANG_SECONDS = 300


def wait_until(has_happened):
    deadline = time.monotonic() + HANG_SECONDS
    while not has_happened():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
