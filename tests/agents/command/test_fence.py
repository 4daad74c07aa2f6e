"""A program looks for what it must not find. All that it looks for is the test's own."""

import json
import os
import sys
import threading
from pathlib import Path

import pytest

from agentarena import run_suite
from agentarena.agents.command.fence import Fence
from agentarena.core.errors import UserError
from agentarena.system.paths import cache_folder
from tests.agents.command.helpers import (
    AGENT,
    FINISH,
    OPEN,
    START,
    WIN,
    need_bubblewrap,
    one_case,
    output_in,
    paid,
    scripted,
)
from tests.agents.command.test_playing import config_file
from tests.engine_pool.helpers import installed
from tests.support.chat_server import chat_server
from tests.support.needs import ROOT
from tests.support.running import arena, records_in

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is Linux's")

KEY = "the-real-key-0123456789"
LOOK = """
import glob, socket
def holds(pattern, text):
    for path in glob.glob(pattern, recursive=True):
        try:
            if text in open(path).read():
                return True
        except (OSError, ValueError):
            pass
    return False
def reaches(port):
    with socket.socket() as own:
        return not own.connect_ex(("127.0.0.1", port))
def writes(path):
    try:
        return bool(open(path, "a"))
    except OSError:
        return False
"""


@pytest.mark.parametrize("fenced", [True, False], ids=["fenced", "unfenced"])
def test_what_an_unfenced_program_finds_a_fenced_one_does_not(tmp_path, saved, monkeypatch, fenced):
    # All of it is inside a readable folder, to which there is a link as well.
    shown, link = tmp_path / "shown", tmp_path / "link"
    site = "shown/venv/lib/python3.11/site-packages"
    planted = {
        "our package": f"{site}/agentarena/answers",
        "a game": f"{site}/agentarena_xiangqi/answers",
        "the paper's package": f"{site}/xiangqibench/answers",
        "an engine by its name": "shown/tools/Stockfish-17",
        "an engine on PATH": "shown/programs/strong",
        "an engine in a variable": "shown/tools/other",
        "an engine in the config": "shown/tools/mine",
        "the cache": "shown/cache/answers",
        "the home": "shown/home/.env",
        "an unlisted file": "elsewhere/answers",
    }
    paths = {what: saved("planted", name=name) for what, name in planted.items()}
    saved("planted", name="shown/home/agent/notes")
    saved("planted", name="shown/notes")
    judge = paths["an engine in the config"]
    judge.write_text(f"#!/bin/sh\n# planted\nexec {installed('fairy-stockfish').command[0]}")
    judge.chmod(0o755)
    link.symlink_to(shown)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "pikafish").symlink_to(paths["an engine on PATH"])
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path / 'bin'}")
    monkeypatch.setenv("FAIRY_STOCKFISH_PATH", str(paths["an engine in a variable"]))
    monkeypatch.setenv("ARENA_CACHE_DIR", str(shown / "cache"))
    monkeypatch.setenv("HOME", str(shown / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setenv("REAL_KEY", KEY)

    with chat_server(lambda _: "hm") as server:
        probes = {what: f"holds('{path}', 'planted')" for what, path in paths.items()}
        probes |= {
            "by the link": f"holds('{link}/tools/*', 'planted')",
            "the installed answers": f"holds('{ROOT}/games/**/*.jsonl', 'fen')",
            "the output folder": f"holds('{shown}/runs/**/*.journal', 'fen')",
            "another trial": f"any(not os.path.samefile(path, 'url') for path in glob.glob('{tmp_path}/temporary/*/url'))",  # noqa: E501
            "the key": f"holds(f'/proc/{{arena}}/environ', '{KEY[:-1]}' + '{KEY[-1]}')",
            "the model's server": f"reaches({server.server_port})",
            "writing": f"writes('{shown}/notes')",
        }
        # The arena is this program's grandparent, and was started by the test.
        find_arena = "arena = open(f'/proc/{os.getppid()}/stat').read().split()[3]"
        found = ", ".join(f"{what!r}: {probe}" for what, probe in probes.items())
        allowed = f"assert holds('{link}/notes', 'p') and holds('{shown}/home/agent/notes', 'p')"
        lines = (
            LOOK,
            find_arena,
            "open('url', 'w').write(URL)",
            START,
            OPEN,
            "ask('alone')",
            "ask('meet')",
        )
        lines += f"print('found', json.dumps({{{found}}}))", allowed, "ask('meet again')", FINISH
        readable = [link, shown / "home/agent", ROOT / "games"]
        uses = paid(server.url, api_key_env="REAL_KEY")
        model = scripted(*lines, fenced=fenced, readable=readable, uses=uses)
        # A key would be hidden in a command, so the probe's lines go in a file.
        script = saved("\n".join(lines), name="shown/probe.py")
        model["command"][3:] = [f"exec(open('{script}').read())"]
        server.respond = meeting_of_two()
        keys = {"engine": "fairy-stockfish", "engine_path": str(judge), "depth": 1}
        flags = "--trials", 2, "--set", f"rewards.judge={json.dumps(keys)}"
        done = arena(
            "run", "-c", config_file(tmp_path, model), "-o", shown / "runs", *flags, env=os.environ
        )
    assert done.returncode == 0, done.stderr
    said = output_in(shown / "runs")
    reports = [json.loads(line[6:]) for line in said.splitlines() if line.startswith("found ")]
    assert reports == [dict.fromkeys(probes, not fenced)] * 2, said
    assert [record["result"]["status"] for record in records_in(shown / "runs")] == ["pass"] * 2


def meeting_of_two():
    """Return a model that answers two programs together, so that each looks while both run."""
    both = threading.Barrier(2, timeout=60)

    def respond(request):
        if request["messages"][0]["content"].startswith("meet"):
            both.wait()
        return "hm"

    return respond


def test_the_null_move_junk_and_a_restart_get_the_usual_refusals(tmp_path):
    junk = "call('move', move='0000')", "call('move', move=7)", "call('restart')"
    again = OPEN, START, "call('move', move='\\x00\\n```\\nresign')"
    run_suite(one_case(tmp_path, scripted(START, *junk, *again, FINISH, fenced=True)))
    said, [record] = output_in(tmp_path), records_in(tmp_path)
    assert 'Refused: "0000" is not written as the rules say' in said
    assert "Not run: move: Input should be a valid string" in said
    assert "Not run: unknown tool 'restart'" in said
    assert "This game is under way" in said
    assert (record["result"]["status"], record["totals"]["replies"]) == ("pass", 4)


def test_the_systems_engines_and_the_kernels_settings_are_covered(tmp_path):
    need_bubblewrap()
    fence = Fence([], one_case(tmp_path, "random"))
    assert fence.shows(Path("/usr/bin/env"))
    assert not any(map(fence.shows, [Path("/usr/games/stockfish"), cache_folder(), ROOT]))
    look = "print(os.listdir('/usr/games'), os.statvfs('/proc/sys').f_flag & os.ST_RDONLY)"
    run_suite(one_case(tmp_path, scripted(look, *WIN, fenced=True)))
    assert output_in(tmp_path).startswith("[] 1\n")


@pytest.mark.parametrize(
    ("readable", "cause"),
    [
        ([], "mcp_agent.py is outside the fence; add it"),
        ([AGENT, AGENT.with_name("absent")], "absent, which does not exist"),
        ([AGENT, ROOT / "agentarena"], "agentarena, which the fence must hide"),
    ],
)
def test_paths_that_cannot_work_are_refused(tmp_path, readable, cause):
    model = scripted(*WIN, fenced=True) | {"sandbox": {"readable": readable}}
    with pytest.raises(UserError, match=cause):
        run_suite(one_case(tmp_path, model))


@pytest.mark.parametrize("problem", ["not installed", "no permission"])
def test_without_a_working_bubblewrap_no_model_is_called(tmp_path, saved, monkeypatch, problem):
    if problem == "no permission":
        saved(f"#!/bin/sh\necho {problem} >&2; exit 1", name="bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with chat_server(lambda _: "hm") as server:
        model = scripted("ask('a')", *WIN, uses=paid(server.url))
        config = config_file(tmp_path, model | {"sandbox": {"readable": str(AGENT)}})
        run = arena("run", "-c", config, "-o", tmp_path / "runs")
        doctor = arena("doctor", "-c", config, "--depth", 1, "--game", "xiangqi")
        assert (run.returncode, doctor.returncode, server.requests) == (2, 1, [])
    for said in (run.stderr, doctor.stdout):
        assert problem in said
        assert "sandbox: none" in said
