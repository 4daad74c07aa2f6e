"""Runs `arena` in the tests' own process, where modules, templates and proofs are loaded already.

Tests of signals, terminals, locales and start-up need `tests.support.running.arena`.
"""

import gc
import io
import logging
import subprocess
import sys
from unittest.mock import Mock

import pytest

from agentarena import cli


def arena(*arguments, cwd=None):
    command, stdout, stderr = ["arena", *map(str, arguments)], io.StringIO(), io.StringIO()
    logger = logging.getLogger("agentarena")
    level, threshold = logger.level, gc.get_threshold()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"argv": command, "stdout": stdout, "stderr": stderr}.items():
            patch.setattr(sys, name, value)
        # What `main` sets for a whole process must not outlast the command.
        patch.setattr(cli, "signal", Mock())
        patch.setattr(gc, "freeze", Mock())
        for name in ("handlers", "propagate"):
            patch.setattr(logger, name, getattr(logger, name))
        if cwd:
            patch.chdir(cwd)
        try:
            with pytest.raises(SystemExit) as ended:
                cli.main()
        finally:
            logger.setLevel(level)
            gc.set_threshold(*threshold)
    status = ended.value.code or 0
    return subprocess.CompletedProcess(command, status, stdout.getvalue(), stderr.getvalue())
