"""Things that a machine may lack."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_SHARED = ROOT.parent / "shared"


def shared(relative):
    """A file of the data that is kept beside the checkout."""
    if not _SHARED.is_dir():
        pytest.skip("there is no shared data folder beside the checkout")
    return _SHARED / relative


def missing(what):
    """Skip for want of a program. `.ci/run` installs them all, so there it is a failure."""
    if os.environ.get("ARENA_TESTS_NEED_ALL"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")
