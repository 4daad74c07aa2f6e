"""Reads the templates that `model.template` names."""

from pathlib import Path

from agentarena.config.text_files import read_text
from agentarena.core.errors import UserError


def read_templates(path: Path, main: str, suffix: str, *, tidy: bool) -> dict[str, str]:
    """Sources by name: a folder's files under their own names, or one file as the main one."""
    if not path.is_dir():
        return {main: _read(path, tidy)}
    found = {
        file.stem.lower(): _read(file, tidy)
        for file in sorted(path.iterdir())
        if file.suffix.lower() == suffix and not file.name.startswith(".")
    }
    if not found:
        raise UserError(f"{path}: has no {suffix} files; `arena prompt --export DIR` writes a set")
    return found


def _read(path: Path, tidy: bool) -> str:
    source = read_text(path, max_mb=1)
    if not source.strip():
        raise UserError(f"{path}: the template is empty")
    if not tidy:
        return source
    # Spaces that nobody can see would change the prompt, and keep Jinja from trimming a tag's line.
    return "\n".join(line.rstrip(" \t") for line in source.split("\n"))
