import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory):
    """No test reads the user's cache, keys or endpoints, or sends its calls through a proxy."""
    for name in list(os.environ):
        is_vendor = name.startswith(("OPENAI_", "ANTHROPIC_", "AZURE_"))
        if is_vendor or name.upper() in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ARENA_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
