"""Imports a library that is installed only with an extra."""

from importlib import import_module
from types import ModuleType

from agentarena.core.errors import UserError


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        # By path, since the name on PyPI is another project's.
        raise UserError(
            f"{module} is not installed; in agentarena's checkout, run: pip install '.[{extra}]'"
        ) from None
