"""A run under the machine's limits stores every reply, and so does one whose terminal closes."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.running.test_resuming import WORKERS, Gate, command, forked, replies_saved
from tests.support.chat_server import chat_server
from tests.support.running import ARENA, fenced, records_in, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's ulimit and pty")

GIGABYTE = "-v 1048576"


def limited(limit, server, folder, trials=1):
    """Run 100 cases with 400 workers, under a limit that is hard as well as soft."""
    words = *command(server, folder, 100), "--trials", trials, "--workers", 400
    shell = ["bash", "-c", f'ulimit {limit} && exec "$@"', "bash", *ARENA, *map(str, words)]
    done = subprocess.run(shell, capture_output=True, encoding="utf-8", timeout=300, check=False)
    assert "Traceback" not in done.stderr
    assert len(server.requests) == replies_saved(folder), done.stderr
    return done


def with_open_files(count, server, folder, trials=1):
    """Do as `limited` does for `ulimit -n`, in a fork. Return the exit status and the output."""
    words = *command(server, folder, 100), "--trials", trials, "--workers", 400
    process, log = forked(words, folder, open_files=count)
    process.join(300)
    said = log.read_text()
    assert "Traceback" not in said
    assert len(server.requests) == replies_saved(folder), said
    return process.exitcode, said


class Crowd:
    """Answers the first call, which goes alone, and holds the next until no more arrive."""

    def __init__(self, reply):
        self.most, self._reply, self._arrivals = 0, reply, []

    def __call__(self, request):
        self._arrivals.append(time.monotonic())
        while len(self._arrivals) > 1 and not self.most:
            time.sleep(0.1)
            if len(self._arrivals) > 2 and time.monotonic() > self._arrivals[-1] + 0.5:
                self.most = self.most or len(self._arrivals) - 1
        return self._reply


@pytest.mark.parametrize("trials", [2, pytest.param(4, marks=pytest.mark.opt_in)])
def test_with_256_open_files_400_workers_become_fewer_and_it_says_so(tmp_path, trials):
    crowd = Crowd(fenced("resign"))
    with chat_server(crowd) as server:
        status, said = with_open_files(256, server, tmp_path, trials)

    assert (status, len(records_in(tmp_path))) == (0, 100 * trials), said
    [allowed] = re.findall(
        rf"(\d+) calls will be in flight at most, not {trials}00.*ulimit -n", said
    )
    assert max(crowd.most, 40) <= int(allowed)


def test_a_soft_limit_on_files_is_raised_instead(tmp_path):
    with chat_server(Crowd(fenced("resign"))) as server:
        done = limited("-S -n 64", server, tmp_path)
    assert (done.returncode, "in flight at most" in done.stderr) == (0, False), done.stderr


@pytest.mark.parametrize("trials", [1, pytest.param(4, marks=pytest.mark.opt_in)])
def test_with_a_gigabyte_of_address_space_many_workers_finish(tmp_path, trials):
    with chat_server(Crowd(fenced("resign"))) as server:
        done = limited(GIGABYTE, server, tmp_path, trials=trials)
    assert (done.returncode, len(records_in(tmp_path))) == (0, 100 * trials), done.stderr


def test_with_no_room_for_a_reply_no_call_is_made(tmp_path):
    with chat_server(Crowd(fenced("resign"))) as server:
        status, said = with_open_files(32, server, tmp_path)
    assert (status, server.requests) == (2, [])
    assert "only 32 open files (ulimit -n)" in said


HOARDER = """
import mmap

class Agent:
    name, hoard = "hoarder", []

    def complete(self, messages):
        self.hoard.append(mmap.mmap(-1, 20 << 20))
        with open("answered", "a") as answered:
            answered.write(".")
        return "```\\nthink\\n```"
"""


def test_a_run_that_uses_its_address_space_up_stops_before_a_reply_is_lost(tmp_path):
    (tmp_path / "hoarder.py").write_text(HOARDER)
    words = "run --model hoarder:Agent --provider python --defender solver --workers 2 -o runs"
    shell = ["bash", "-c", f'ulimit {GIGABYTE} && exec "$@"', "bash", *ARENA, *words.split()]
    done = subprocess.run(shell, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert "1,024 MB of address space (ulimit -v), and has nearly used it up" in done.stderr
    assert len((tmp_path / "answered").read_text()) == replies_saved(tmp_path) > 10


def test_when_the_terminal_closes_the_calls_in_flight_are_saved(tmp_path):
    gate, (screen, terminal) = Gate(free=3), os.openpty()
    with chat_server(gate) as server:
        process = subprocess.Popen(
            ["setsid", "--ctty", *ARENA, *map(str, command(server, tmp_path))],
            **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
            env=os.environ | {"TERM": "xterm"},
        )
        os.close(terminal)
        os.set_blocking(screen, False)

        def all_are_waiting():
            with suppress(BlockingIOError):
                os.read(screen, 1 << 16)
            return gate.held == WORKERS

        wait_until(all_are_waiting)
        os.close(screen)  # The kernel sends SIGHUP, and fails every later write.
        wait_until(lambda: ignores_sighup(process))
        process.send_signal(signal.SIGHUP)  # As the shell does too.
        gate.opened.set()
        assert process.wait(60) == 130
    assert len(server.requests) == replies_saved(tmp_path) >= 3 + WORKERS


def ignores_sighup(process):
    with Path(f"/proc/{process.pid}/status").open() as status:
        return int(re.search(r"SigIgn:\s*(\w+)", status.read())[1], 16) & 1


def test_under_nohup_the_run_goes_on(tmp_path):
    gate = Gate(free=3)
    with chat_server(gate) as server:
        words = ["nohup", *ARENA, *map(str, command(server, tmp_path))]
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
        wait_until(lambda: gate.held == WORKERS)
        process.send_signal(signal.SIGHUP)
        gate.opened.set()
        assert process.wait(60) == 0
