"""Reads the templates that `model.template` names."""

import os
from pathlib import Path

from agentarena.core.errors import UserError
from agentarena.system.text_files import read_text

MAX_MB = 1


def read_templates(path: Path, main: str, suffix: str, *, tidy: bool) -> dict[str, str]:
    """Return sources by name: a folder's files under their own, or one file as the main one."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path's may raise)
        return {main: _read(path, tidy)}
    try:
        listed = sorted(path.iterdir())
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    files: dict[str, Path] = {}
    for file in listed:
        # Notepad adds .txt, and Windows hides it.
        name = file.name.lower().removesuffix(".txt")
        if name.endswith(suffix) and not name.startswith("."):
            first = files.setdefault(name.removesuffix(suffix), file)
            if first != file:
                raise UserError(f"{path}: {first.name} and {file.name} are one template; keep one")
    if not files:
        raise UserError(f"{path}: has no {suffix} files; `arena prompt --export DIR` writes a set")
    return {name: _read(file, tidy) for name, file in files.items()}


def _read(path: Path, tidy: bool) -> str:
    # A wrong guess at the encoding would garble every prompt, and nobody might notice.
    source = read_text(path, max_mb=MAX_MB, code_pages=())
    if not source.strip():
        raise UserError(f"{path}: the template is empty")
    if not tidy:
        return source
    # Spaces that nobody can see would change the prompt, and keep Jinja from trimming a tag's line.
    return "\n".join(line.rstrip(" \t\u00a0") for line in source.rstrip().split("\n")) + "\n"
