"""Seeded weeks of bad luck: failing servers, kills, caps and packed folders, over every task."""

import json
import os
import random
import re
import shutil
import signal
import sys
import threading
import time

import pytest

from agentarena import replay, score
from agentarena.records.files import read_record_bytes
from tests.agents.command.helpers import scripted
from tests.agents.server import HANG_UP, Response, as_json, as_stream, serve
from tests.engine_pool.helpers import installed
from tests.running.test_cap import gzip_all
from tests.support.chat_server import completion
from tests.support.forked import fork_arena
from tests.support.needs import ROOT
from tests.tasks.rating.helpers import small_ladder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")

TASKS = ["endgame", "puzzle", "match", "tournament", "position", "rating"]
# By default, one task with a fixed schedule and an engine, and one whose rounds follow results.
USUAL_SEEDS = [TASKS.index("endgame"), TASKS.index("tournament")]
SEEDS = [n if n in USUAL_SEEDS else pytest.param(n, marks=pytest.mark.opt_in) for n in range(500)]
MODELS = ["a", "b", "c"]
A_MOVE = re.compile(r"\b[a-i]\d[a-i]\d[qrbn]?\b")
SERIAL = re.compile(rb"call-(\d+)-")
TIME_OUT = 2


def reply_to(body):
    """Depends on the request alone, so that a clean run and a troubled one can be compared."""
    sent = body["messages"]
    rng = random.Random(json.dumps([body["model"], sent]))
    moves = next(filter(None, (A_MOVE.findall(m["content"]) for m in reversed(sent))), ["a0a1"])
    move = rng.choice(moves)
    command = rng.choices([f"move {move}", "think", "resign", None], [12, 2, 1, 1])[0]
    return f"<uci_move>{move}</uci_move>\n```\n{command}\n```" if command else "Hmm."


class TroubledServer:
    """Bills a dollar for each 200 with a reply in it, which carries its own serial number."""

    def __init__(self, rng):
        self.rng, self.share_failing = rng, 0
        self.billed, self.outage, self.signal_at = set(), 0, None
        self.lock = threading.Lock()

    def __call__(self, request):
        with self.lock:
            if self.signal_at and request.number >= self.signal_at[0]:
                (_, process, number), self.signal_at = self.signal_at, None
                os.kill(process.pid, number)
            fault = self._fault()
            if fault in (None, "no usage", "unreadable", "unknown ending"):
                self.billed.add(request.number)
            pause = self.rng.random() / 100
        time.sleep(pause if self.share_failing else 0)
        return self._answer(request, fault)

    def _fault(self):
        if self.outage:
            self.outage -= 1
            return "down"
        if self.rng.random() >= self.share_failing:
            return None
        faults = ["down", "429", "hang up", "page", "too long", "no usage", "unreadable"]
        faults += ["unknown ending", "outage", "keep-alives"]
        fault = self.rng.choices(faults, [4] * 8 + [1, 1])[0]
        self.outage = 12 * (fault == "outage")
        return fault

    def _answer(self, request, fault):
        if fault in ("down", "outage", "429"):
            return as_json({"error": {"message": "later"}}, 429 if fault == "429" else 503)
        if fault == "too long":
            return as_json({"error": {"code": "context_length_exceeded", "message": "long"}}, 400)
        if fault == "keep-alives":
            return as_stream(time.sleep(0.05) or b": ping\n\n" for _ in range(200))
        if fault in ("hang up", "page"):
            return HANG_UP if fault == "hang up" else Response([b"<html>"], 502, "text/html")
        text = {"unreadable": {"not": "text"}, "unknown ending": ""}.get(fault)
        ending = "network_error" if fault == "unknown ending" else "stop"
        body = completion(reply_to(request.body) if text is None else text, ending)
        # Long enough that an estimate from the text is at least the true cost.
        body["choices"][0]["message"]["reasoning_content"] = f"call-{request.number}-".ljust(
            200, "x"
        )
        return as_json(body | ({"usage": None} if fault == "no usage" else {}))


def config_of(task, rng, url, folder):
    model = {"base_url": f"{url}/v1", "price": {"input": 0, "output": 10_000}}
    ladder = task == "rating" and str(small_ladder(folder / "ladder.json"))
    model |= {"max_tokens": rng.choice([None, 200]), "deadline": 60}
    models = [{"name": name, "workers": rng.choice([None, 2]), **model} for name in MODELS]
    scaffold = {"provider": "python", "model": "tests.support.scaffolds:Deliberator"}
    uses = {"main": models[-1], "relayed": models[-1] | {"max_tokens": None}}
    models[-1] = {"name": MODELS[-1], "uses": uses, **scaffold}
    if task != "tournament":
        # It asks about the legal moves alone, and so asks the same after it is started again.
        play = "play(lambda moves: A_MOVE.findall(ask(moves)))"
        uses, is_fenced = (
            {"main": {"name": "d", **model, "max_tokens": None}},
            bool(shutil.which("bwrap")),
        )
        models.append(scripted(play, fenced=is_fenced, uses=uses))
    return {
        "task": task,
        "protocol": rng.choice(["repl", "tags"]),
        "models": models,
        "run": {"trials": 1 + (task == "puzzle"), "api_backoff_s": 0.001, "max_wait_s": 30},
    } | {
        "endgame": {
            "cases": {"limit": 3},
            "budgets": {"max_turns": 6},
            "defender": {"backend": "solver", "fallback_depth": 0},
        },
        "puzzle": {"game": "chess", "puzzles": {"num_puzzles": 5, "seed": rng.randrange(99)}},
        "position": {
            "positions": {"count": 6, "seed": rng.randrange(99), "judge": {"depth": 3}},
            "observation": {"legal_moves": "shuffled"},
            "rewards": {"format": 1},
        },
        "match": {
            "match": {
                "opponents": [{"engine": "random", "games": 3}],
                "judge": False,
                "max_plies": 6,
            }
        },
        "tournament": {
            "match": {"judge": False, "max_plies": 6},
            "tournament": {"games_per_pairing": 2},
        },
        "rating": {
            "match": {"max_plies": 4},
            "rating": {
                "engine": "solver",
                "calibration": ladder,
                "pairs_at_once": 1,
                "max_games": 4,
            },
        },
    }[task]


def start(arguments, log, open_files=None):
    log.unlink(missing_ok=True)
    return fork_arena(arguments, log, log, ROOT, open_files=open_files)


def serials_on_disk(folder):
    files = (p for p in folder.rglob("*") if re.search(r"\.(json|journal)(\.gz)?$", p.name))
    return {int(serial) for path in files for serial in SERIAL.findall(read_record_bytes(path))}


def results(folder):
    games = {}
    for path in folder.rglob("*.json*"):
        record = json.loads(read_record_bytes(path))
        said = [
            m["content"] for seat in (record, *record.get("seats", ())) for m in seat["messages"]
        ]
        games[record["model"], record["case"]["id"], record["trial"]] = (
            record["moves"],
            record["result"],
            said,
        )
    about_money = ("cost", "tokens", "notes")
    rows = score(folder).to_dict()["rows"]
    return games, [{k: v for k, v in row.items() if not k.endswith(about_money)} for row in rows]


@pytest.mark.parametrize("seed", SEEDS)
def test_bad_luck_changes_no_result_loses_no_reply_and_breaks_no_cap(tmp_path, seed):
    if TASKS[seed % len(TASKS)] == "position":
        installed("stockfish")
    rng, log = random.Random(seed), tmp_path / "log"
    clean, runs, config = tmp_path / "clean", tmp_path / "runs", tmp_path / "run.yaml"
    with serve(endpoint := TroubledServer(random.Random(seed))) as server:
        config.write_text(
            json.dumps(config_of(TASKS[seed % len(TASKS)], rng, server.url, tmp_path))
        )
        (process := start(["run", "-c", config, "-o", clean], log)).join()
        assert process.exitcode == 0, log.read_text()
        endpoint.billed.clear()
        in_flight_at_kills, cap = set(), 0

        for restart in range(12):
            is_troubled = restart < 5
            endpoint.share_failing, endpoint.outage = 0.25 * is_troubled, 0
            workers, cap = rng.choice([1, 4, 50]), cap + rng.choice([0, 3, 8, 20])
            arguments = ["run", "-c", config, "-o", runs, "--workers", workers]
            stop = rng.choice([None, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
            if is_troubled:
                keys = json.loads(config.read_text())
                for model in keys["models"]:
                    model.get("uses", {}).get("main", model)["timeout"] = TIME_OUT
                arguments[2] = tmp_path / "troubled.yaml"
                arguments[2].write_text(json.dumps(keys))
                arguments += ["--max-cost", cap]
            stored_before = len(serials_on_disk(runs))
            process = start(arguments, log, rng.choice([None, 96]))
            with endpoint.lock:
                if stop and is_troubled:
                    endpoint.signal_at = len(server.requests) + rng.randrange(12), process, stop
            process.join()
            with endpoint.lock:
                endpoint.signal_at = None
            said = log.read_text()
            assert "Traceback" not in said, said
            assert process.exitcode in (0, 1, 130, -signal.SIGKILL), said

            stored = serials_on_disk(runs)
            missing = endpoint.billed - stored - in_flight_at_kills
            if process.exitcode == -signal.SIGKILL:
                time.sleep(0.1)  # Requests that it had sent are still arriving.
                missing = endpoint.billed - stored - in_flight_at_kills
                assert len(missing) <= 2 * (workers + len(MODELS))  # A scaffold calls in pairs.
                in_flight_at_kills |= missing
            else:
                assert not missing, said
            if is_troubled:
                assert len(stored) <= max(cap + len(keys["models"]), stored_before), said
            if process.exitcode == 0:
                break
            if rng.random() < 0.3:
                gzip_all(runs)

    assert process.exitcode == 0, said
    assert results(runs) == results(clean)
    assert all(result.ok for result in replay(runs))
    assert not [path for path in runs.rglob("*.journal*") if read_record_bytes(path)]
