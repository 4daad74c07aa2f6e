"""Fixtures for a folder's `conftest.py`, by which its tests share one cache of engines' answers.

The solver then starts only for a search that no earlier test has made.
"""

import pytest


@pytest.fixture(scope="module", autouse=True)
def warm_cache_for_the_module(tmp_path_factory):
    """For the fixtures that a whole module shares, which are made before each test's own."""
    folder = tmp_path_factory.getbasetemp() / "warm-cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARENA_CACHE_DIR", str(folder))
        yield folder


@pytest.fixture(autouse=True)
def warm_cache(_isolated, warm_cache_for_the_module, monkeypatch):
    monkeypatch.setenv("ARENA_CACHE_DIR", str(warm_cache_for_the_module))
