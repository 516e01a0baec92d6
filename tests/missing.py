"""A test that lacks its tool is skipped, except in CI."""

import os

import pytest


def give_up(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
