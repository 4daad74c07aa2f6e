"""Processes that fail, searches that are cancelled, and how many engines run at once."""

import asyncio
import os
import signal
import sys

import psutil
import pytest

from agentarena.core.errors import EngineError, UserError
from agentarena.engine_pool import process
from agentarena.engine_pool.pool import EnginePool
from agentarena.engine_pool.searcher import ATTEMPTS
from agentarena.system import machine
from tests.engine_pool.helpers import START, XIANGQI, after, is_alive, scripted_move, until
from tests.support.running import start_arena, wait_until

OPENINGS = [after(move) for move in XIANGQI.board(XIANGQI.start_fen).legal_moves()]


@pytest.mark.parametrize(
    ("fault", "timeout", "cause"),
    [
        ("crash", 600, "exited with status 7 after writing"),
        ("abort", 600, "out of memory"),
        ("hang", 600, "did nothing"),
        ("ramble", 4, "no answer in time"),
        ("flood", 600, "floods"),
        ("endless-line", 600, "floods"),
        ("flood-stderr", 600, "floods"),
    ],
)
async def test_a_failing_process_is_replaced(
    pool, pikafish, monkeypatch, caplog, fault, timeout, cause
):
    monkeypatch.setattr(process, "_MAX_ANSWER_LINES", 2000)
    monkeypatch.setattr(process, "_MAX_ANSWER_BYTES", 2 << 20)
    pikafish.will(fault)
    engine = await pikafish.open(pool, timeout)
    if fault == "hang":
        monkeypatch.setattr(process, "IDLE_SECONDS", 2)
    assert (await engine.search(START)).move == scripted_move(START)
    failed, replacement = pikafish.searches()
    assert (is_alive(failed), is_alive(replacement)) == (False, True)
    assert cause in caplog.text


async def test_asking_again_is_bounded_and_the_pool_goes_on(pool, pikafish):
    pikafish.will(*["crash"] * ATTEMPTS)
    engine = await pikafish.open(pool)
    with pytest.raises(EngineError, match="failed 3 times: it exited with status 7"):
        await engine.search(START)
    assert len(pikafish.searches()) == ATTEMPTS
    assert (await engine.search(START)).move == scripted_move(START)


async def test_processes_that_died_while_idle_do_not_use_up_the_attempts(pikafish):
    pikafish.will(*["wait"] * ATTEMPTS)
    async with EnginePool(cores=ATTEMPTS, memory_mb=8000) as pool:
        engine = await pikafish.open(pool)
        searches = asyncio.gather(*map(engine.search, OPENINGS[:ATTEMPTS]))
        await until(lambda: len(pikafish.searches()) == ATTEMPTS)
        pikafish.release()
        await searches
        for pid in pikafish.pids():
            psutil.Process(pid).kill()
        assert (await engine.search(START)).move == scripted_move(START)


async def test_a_cancelled_search_does_not_answer_the_next(pikafish):
    pikafish.will("wait")
    async with EnginePool(cores=1) as pool:
        engine = await pikafish.open(pool)
        first = asyncio.create_task(engine.search(START))
        await until(pikafish.searches)
        second = asyncio.create_task(engine.search(OPENINGS[0]))
        first.cancel()
        pikafish.release()
        assert (await second).move == scripted_move(OPENINGS[0]) != scripted_move(START)
        assert first.cancelled()
        assert not is_alive(pikafish.searches()[0])


async def test_a_spare_bestmove_does_not_answer_the_next_search(pool, pikafish):
    pikafish.will("twice")
    engine = await pikafish.open(pool)
    await engine.search(START)
    assert (await engine.search(OPENINGS[0])).move == scripted_move(OPENINGS[0])
    assert len(pikafish.pids()) == 1


@pytest.mark.parametrize(
    ("cores", "memory_mb", "threads", "processes"),
    [(3, 8000, 1, 3), (8, 900, 1, 2), (4, 8000, 2, 2), (2, 100, 1, 1)],
)
async def test_cores_and_memory_size_the_pool(pikafish, cores, memory_mb, threads, processes):
    pikafish.will(*["wait"] * processes)
    async with EnginePool(cores, memory_mb) as pool:
        engine = await pikafish.open(pool, threads=threads)
        searches = asyncio.gather(*map(engine.search, OPENINGS))
        await until(lambda: len(pikafish.searches()) >= processes)
        pikafish.release()
        answers = await searches
    assert [answer.move for answer in answers] == list(map(scripted_move, OPENINGS))
    assert len(set(pikafish.searches())) == processes
    assert not any(map(is_alive, pikafish.pids()))


async def test_an_idle_engine_makes_room_for_another(pikafish):
    async with EnginePool(cores=2, memory_mb=500) as pool:
        await pikafish.open(pool)
        await pikafish.open(pool, depth=3)
        assert sorted(map(is_alive, pikafish.pids())) == [False, True]


async def test_a_program_that_cannot_start_or_is_no_engine_is_the_users_error(pool, pikafish):
    pikafish.path.write_text(f"#!{sys.executable}\nprint('usage: \\x1b[2Jsomething else')")
    with pytest.raises(UserError, match=r"exited with status 0.*something else") as raised:
        await pikafish.open(pool)
    assert "\x1b" not in str(raised.value)
    pikafish.path.chmod(0o644)
    with pytest.raises(UserError, match="cannot start"):
        await pikafish.open(pool)


def launcher_for(pikafish):
    """A script that starts the engine as its child, as users' wrappers do."""
    program = pikafish.path.rename(pikafish.folder / "program")
    pikafish.path.write_text(f'#!/bin/sh\n"{program}"\nexit $?\n')
    pikafish.path.chmod(0o755)


async def test_an_engine_does_not_outlive_its_launcher(pikafish):
    launcher_for(pikafish)
    pikafish.will("hang")
    async with EnginePool() as pool:
        search = asyncio.create_task((await pikafish.open(pool)).search(START))
        await until(pikafish.has_hung)
        launcher = psutil.Process(pikafish.searches()[0]).parent()
        launcher.kill()
        await until(lambda: not launcher.is_running())
        search.cancel()
        await asyncio.wait([search])
    await until(lambda: not any(map(is_alive, pikafish.pids())))


@pytest.mark.parametrize(
    ("number", "status", "wrapped"),
    [(signal.SIGINT, 130, False), (signal.SIGKILL, -9, False), (signal.SIGKILL, -9, True)],
)
def test_no_engine_outlives_the_run(pikafish, tmp_path, number, status, wrapped):
    """The engine has hung, reads nothing and ignores SIGTERM."""
    if wrapped:
        launcher_for(pikafish)
    pikafish.will("hang")
    flags = ["--model", "random", "--limit", 6, "-o", tmp_path / "runs"]
    environment = os.environ | {"PIKAFISH_PATH": str(pikafish.path)}
    with start_arena("run", *flags, env=environment, start_new_session=True) as run:
        try:
            wait_until(pikafish.has_hung)
            started = [child.pid for child in psutil.Process(run.pid).children(recursive=True)]
            os.killpg(run.pid, number)
            run.communicate(timeout=60)
        finally:
            run.kill()
    assert run.returncode == status
    assert set(started) & pikafish.pids()
    wait_until(lambda: not any(map(is_alive, {*started, *pikafish.pids()})))


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000\n", "memory.max": f"{64 << 20}\n"},
        {
            "cpu/cpu.cfs_quota_us": "50000\n",
            "cpu/cpu.cfs_period_us": "100000\n",
            "memory/memory.limit_in_bytes": f"{64 << 20}\n",
        },
    ],
)
def test_a_containers_limits_count(monkeypatch, tmp_path, files):
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    unlimited = machine.cores()
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (machine.cores(), machine.free_memory_mb()) == (1, 64)
    first = next(iter(files))
    (tmp_path / first).write_text("max 100000\n" if first == "cpu.max" else "-1\n")
    assert machine.cores() == unlimited
