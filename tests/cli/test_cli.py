import contextlib
import json
import os
import subprocess
import sys

import pytest

from tests.cli.in_process import arena
from tests.engine_pool.helpers import ScriptedPikafish
from tests.support.running import ARENA, MATE_IN_TWO, records_in
from tests.support.running import arena as arena_process


def test_help_imports_nothing_heavy():
    listing = "import sys, agentarena.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"numpy", "pydantic", "openai", "jinja2", "anyio"} & set(loaded.split())
    assert arena_process("--version").stdout.startswith("agentarena 0.")


def test_a_run_prints_scores_on_stdout_and_the_rest_on_stderr(tmp_path):
    assert arena("init", cwd=tmp_path).returncode == 0
    flags = ["-c", "arena.yaml", "--provider", "solver", "--case", MATE_IN_TWO, "--format", "json"]
    pikafish = ScriptedPikafish(tmp_path / "engine")
    for_auto = os.environ | {"PIKAFISH_PATH": str(pikafish.path), "PIKAFISH_NNUE": ""}
    done = arena_process(
        "-v", "run", *flags, "--mode", "S", "--mode", "R", cwd=tmp_path, env=for_auto
    )
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)["rows"]
    assert [(row["setting"], row["pass_hat_k"]["3"]) for row in rows] == [
        ("repl-abl-S", 1),
        ("repl-abl-R", 1),
    ]
    for said in ("auto chose pikafish", "6/6 trials | 6 passed", "pass (checkmate)"):
        assert said in done.stderr
    assert "this run is standard" in done.stderr
    assert "\x1b" not in done.stderr
    assert str(tmp_path) not in json.dumps(records_in(tmp_path / "runs"))


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(tmp_path):
    import pty

    ours, theirs = pty.openpty()
    command = [*ARENA, "run", "--model", "solver", "--case", MATE_IN_TWO, "--defender", "solver"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120", "PYTHONUTF8": "1"}
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, cwd=tmp_path, env=environment
    ):
        os.close(theirs)
        seen = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                seen += chunk
    os.close(ours)
    assert "━" in seen.decode()
    assert "3/3 trials | 3 passed" in seen.decode()


def test_a_python_agent_is_found_in_the_current_folder(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Quitter:\n"
        "    async def complete(self, messages):\n"
        "        return '```\\nresign\\n```'\n"
    )
    flags = ["--provider", "python", "--model-id", "mine:Quitter", "--model", "../../quitter"]
    done = arena_process(
        "run", *flags, "--limit", 1, "--trials", 1, "--defender", "rule", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    [record] = records_in(tmp_path / "runs")
    assert (record["model"], record["result"]["reason"]) == ("../../quitter", "resignation")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run", "no model is named"),
        ("run -c absent.yaml", "absent.yaml: cannot be read"),
        ("run --model m --defender solver", "OPENAI_API_KEY"),
        ("run --model random --defender pikafsh", "unknown engine 'pikafsh'"),
        ("run --model random --game xianqi", "did you mean 'xiangqi'"),
        ("run --model random --case xq_jianghu_endgames_84", f"did you mean '{MATE_IN_TWO}'"),
        ("run --model random --set run.trails=1", "did you mean 'trials'"),
        ("run --model no.such:agent --provider python", "cannot import no.such:agent"),
        ("score .", "no records"),
        ("init .", "."),
    ],
)
def test_a_users_mistake_exits_2_in_a_line_or_two(tmp_path, arguments, message):
    done = arena(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr.splitlines()[-1]
    assert len(done.stderr.splitlines()) <= 2


def test_an_output_folder_that_cannot_be_written_stops_the_run_clearly(tmp_path):
    (tmp_path / "runs").write_text("a file")
    done = arena("run", "--model", "random", "--defender", "solver", cwd=tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "cannot write runs" in done.stderr


def test_cases_are_listed_in_utf_8_in_any_locale_and_read_back(tmp_path):
    listed = arena_process(
        "cases", "--format", "jsonl", env=os.environ | {"PYTHONIOENCODING": "ascii"}
    ).stdout
    assert (len(listed.splitlines()), "适情雅趣" in listed) == (119, True)
    (tmp_path / "cases.jsonl").write_text(listed, encoding="utf-8")
    (tmp_path / "run.yaml").write_text("cases: {path: cases.jsonl}")
    assert arena("cases", "-c", tmp_path / "run.yaml", "--format", "jsonl").stdout == listed


def test_modes_lists_all_six():
    assert [row["mode"] for row in json.loads(arena("modes", "--format", "json").stdout)] == [
        *("sighted", "restricted", "S", "S-NT", "R-T", "R")
    ]


def test_prompt_shows_what_a_run_sends_and_exports_templates_that_say_the_same(tmp_path):
    flags = ["--mode", "R-T", "--case", MATE_IN_TWO]
    shown = json.loads(arena("prompt", *flags, "--format", "json").stdout)
    assert arena("prompt", "--export", "own", cwd=tmp_path).returncode == 0
    assert arena("prompt", "--export", "own", cwd=tmp_path).returncode == 2
    own = ["--set", "model.template=own", "--trials", 1, "--defender", "solver"]
    own += ["--set", "defender.fallback_depth=0"]
    arena("run", "--model", "random", *flags, *own, cwd=tmp_path)
    assert records_in(tmp_path / "runs")[0]["messages"][:2] == shown
