"""The reaper ends what it was told of, but only if the pool did not end well."""

import subprocess
import sys
import time

import pytest

from agentarena.engine_pool import reaper_main
from agentarena.engine_pool.reaper import Reaper


@pytest.fixture
def sleeper():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


async def test_a_pool_that_ends_well_has_nothing_ended_for_it(sleeper):
    reaper = Reaper()
    await reaper.start()
    await reaper.watch([sleeper.pid])
    await reaper.close()
    assert sleeper.poll() is None


def test_a_process_that_inherited_an_engines_id_is_spared(sleeper):
    reaper_main._end_survivors({sleeper.pid: time.monotonic() - 3600})
    assert sleeper.poll() is None
    reaper_main._end_survivors({sleeper.pid: time.monotonic()})
    assert sleeper.poll() is not None


def test_psutil_is_imported_only_when_there_is_something_to_end():
    command = [sys.executable, "-P", "-S", "-X", "importtime", reaper_main.__file__, ""]
    ended = subprocess.run(command, input=reaper_main.END, capture_output=True, text=True)
    assert (ended.returncode, "psutil" in ended.stderr) == (0, False)
