"""Paths and arguments, in a locale that may not be UTF-8, and the per-user folders."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs


def user_path(written: str | os.PathLike[str]) -> Path:
    """Expand `~`, and take a name that the locale cannot spell to be UTF-8 on disk."""
    text = os.path.expanduser(written)  # noqa: PTH111 (Path's raises for an unknown user)
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        with suppress(UnicodeError):
            text = os.fsdecode(text.encode("utf-8", "surrogateescape"))
    return Path(text)


def from_system(text: str) -> str:
    """Read as UTF-8 those bytes of an argument, variable or path that the locale could not."""
    with suppress(UnicodeError):
        return text.encode("utf-8", "surrogateescape").decode("utf-8")
    return text


def cache_folder() -> Path:
    """Return where agentarena keeps what it can fetch or work out again."""
    chosen = os.environ.get("ARENA_CACHE_DIR")
    return user_path(chosen) if chosen else platformdirs.user_cache_path("agentarena")


def state_folder() -> Path:
    """Return where agentarena keeps what must stay private, and cannot be worked out again."""
    chosen = os.environ.get("ARENA_STATE_DIR")
    return user_path(chosen) if chosen else platformdirs.user_state_path("agentarena")
