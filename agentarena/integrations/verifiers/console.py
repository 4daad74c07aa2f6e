"""Shows the arena's notices and a user's mistakes under `vf-eval`, which shows only its own."""

import logging
import sys
from functools import cache
from types import TracebackType

from agentarena.core.errors import UserError

_USER_ERROR = 2


class _OnceToStderr(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._told: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        # The tasks and the episodes each come from an environment, and both give the same notices.
        if (text := record.getMessage()) not in self._told:
            self._told.add(text)
            print(f"agentarena: {text}", file=sys.stderr)


@cache
def set_up_console() -> None:
    """Print notices, unless the program handles them, and an uncaught mistake with no traceback."""
    logger, usual_hook = logging.getLogger("agentarena"), sys.excepthook
    if not logger.hasHandlers():
        logger.addHandler(_OnceToStderr())
        logger.setLevel(logger.level or logging.INFO)

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, UserError):
            print(f"agentarena: {error}", file=sys.stderr)
            sys.exit(_USER_ERROR)
        usual_hook(kind, error, trace)

    sys.excepthook = hook
