"""All the runs in a folder, alive or dead, spend from one cap."""

import errno
import sys
import threading

import pytest

from agentarena import run_suite
from agentarena.running.calls.ledger import Claim, Ledger
from tests.running.paid import paid_config, saved_as, three_calls
from tests.support.chat_server import chat_server
from tests.support.forked import fork_arena
from tests.support.running import fenced, wait_until

forks = pytest.mark.skipif(sys.platform == "win32", reason="it forks")


def start(config, folder, name, *flags):
    file, log = saved_as(config, folder / f"{name}.yaml"), folder / f"{name}.log"
    return fork_arena(["run", "-c", file, *flags], log, log)


@forks
@pytest.mark.parametrize("models", ["aaa", "abc"], ids=["shards", "models"])
def test_processes_that_run_together_share_one_cap(tmp_path, models):
    runs, each = tmp_path / "runs", {"max_tokens": 100}

    def respond(request):
        wait_until(lambda: len(list(runs.glob(".spending/*.running"))) == 3 or go.is_set())
        go.set()
        return three_calls(request)

    go = threading.Event()
    with chat_server(respond) as server:
        processes = []
        for n, name in enumerate(models):
            config = paid_config(server, runs, name, cases=30, each=each, max_cost=20)
            flags = ["--shard", f"{n}/3"] if models == "aaa" else []
            processes.append(start(config, tmp_path, n, *flags))
        for process in processes:
            process.join(120)
    assert [process.exitcode for process in processes] == [1, 1, 1]
    assert 20 <= len(server.requests) < 20 + len(set(models))
    assert not (runs / ".spending" / "ledger").exists()


def test_a_capped_run_sees_what_an_uncapped_one_spends_meanwhile(tmp_path):
    def respond(request):
        if len(server.requests) == 1:
            run_suite(paid_config(server, tmp_path, ["uncapped"]))
        return fenced("resign")

    with chat_server(respond) as server:
        report = run_suite(paid_config(server, tmp_path, max_cost=5))
    assert (len(server.requests), "with $5.00 spent" in report.unscored[0].reason) == (5, True)


def test_an_uncapped_run_alone_keeps_no_ledger(tmp_path):
    with chat_server(three_calls) as server:
        run_suite(paid_config(server, tmp_path, cases=1))
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


@forks
def test_a_killed_run_holds_nothing_aside_and_its_lost_call_is_counted(tmp_path):
    runs, killed = tmp_path / "runs", threading.Event()

    def respond(request):
        if len(server.requests) == 2:
            killed.wait(60)
        return fenced("resign")

    with chat_server(respond) as server:
        config = paid_config(server, runs, cases=9, workers=1, max_cost=5)
        process = start(config, tmp_path, "run")
        wait_until(lambda: len(server.requests) == 2)
        process.kill()
        process.join()
        killed.set()
        assert [run_suite(config).trials_played for _ in range(2)] == [3, 0]
    assert len(server.requests) == 5


def test_trials_that_are_set_aside_count_at_any_depth(tmp_path):
    with chat_server(lambda request: fenced("resign")) as server:
        for redo in (False, True):
            run_suite(paid_config(server, tmp_path / "a" / "b", cases=2), redo=redo)
        assert run_suite(paid_config(server, tmp_path, max_cost=5)).trials_played == 1


def test_trials_that_are_moved_out_no_longer_count(tmp_path):
    with chat_server(lambda request: fenced("resign")) as server:
        config = paid_config(server, tmp_path / "runs", max_cost=2)
        run_suite(config)
        (tmp_path / "runs" / "m").rename(tmp_path / "elsewhere")
        assert run_suite(config).trials_played == 2


def test_without_locks_a_claim_that_is_past_its_deadline_is_freed(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    (stuck := Ledger(tmp_path)).join()
    with stuck.exchange(timeout=0):
        stuck.claim = Claim(set_aside=100, uncovered=("m",), usual_cost=1, expires=1)
    with chat_server(lambda request: fenced("resign")) as server:
        assert run_suite(paid_config(server, tmp_path, max_cost=3)).trials_played == 2
    stuck.close()
