"""Imports a library that is installed only with an extra."""

import shlex
import sys
from importlib import import_module
from types import ModuleType

from agentarena.core.errors import MissingDependencyError


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise MissingDependencyError(f"{module} is not installed", how_to_install(extra)) from None


def how_to_install(extra: str) -> str:
    """Return advice that names the extra's libraries, since our own name on PyPI is taken."""
    from importlib.metadata import requires

    declared = (line.partition(";") for line in requires("agentarena") or ())
    libraries = [
        library.strip()
        for library, _, marker in declared
        if marker.strip().replace('"', "'") == f"extra == '{extra}'"
    ]
    # Double quotes keep a version's ">" from being a redirection in Windows's shells too.
    quoted = " ".join(f'"{library}"' for library in libraries)
    python = sys.executable if sys.platform == "win32" else shlex.quote(sys.executable)
    command = f"{python} -m pip install {quoted}"
    return f"in agentarena's checkout, run pip install '.[{extra}]', or anywhere: {command}"
