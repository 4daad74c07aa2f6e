"""Agents that nobody here wrote win inside the fence, with an imitation as their only model."""

import json
import shutil
import subprocess
import sys

import pytest

from agentarena import load_config, replay, run_suite, score
from tests.agents.command.helpers import FIRST, MATE, REPLY, need_bubblewrap, output_in
from tests.agents.server import as_json, as_stream, serve
from tests.support.needs import ROOT, missing
from tests.support.running import MATE_IN_TWO, records_in

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is Linux's")

EXAMPLES = ROOT / "examples" / "commands"
CODEX = "@openai/codex@0.177.4"
PRICE = {"input": 2, "output": 10}


class Imitation:
    """The Responses API of a model that gives these items in order, and keeps its own bill."""

    def __init__(self, *items):
        self.items, self.bill, self.results = items, 0.0, []

    def __call__(self, request):
        sent = request.body["input"]
        self.results = [
            json.dumps(each) for each in sent if each.get("type", "").endswith("output")
        ]
        number = len(self.results)
        item = self.items[number] | {"id": f"item_{number}", "call_id": f"call_{number}"}
        tokens = {"input": len(json.dumps(request.body)) // 4, "output": 20 + number}
        self.bill += sum(count * PRICE[kind] / 1e6 for kind, count in tokens.items())
        usage = {f"{kind}_tokens": count for kind, count in tokens.items()}
        usage["total_tokens"] = sum(tokens.values())
        whole = {"id": f"resp_{number}", "object": "response", "model": request.body["model"]}
        whole |= {"status": "completed", "output": [item | {"status": "completed"}], "usage": usage}
        if not request.body.get("stream"):
            return as_json(whole)
        events = [
            {"type": "response.created", "response": {"id": whole["id"]}},
            {"type": "response.output_item.done", "output_index": 0, "item": whole["output"][0]},
            {"type": "response.completed", "response": whole},
        ]
        return as_stream(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events)


def call(name, **arguments):
    return {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}


WIN = call("start_game"), call("move", move=FIRST), call("move", move=MATE)


def win_with(example, imitation, folder):
    need_bubblewrap()
    with serve(imitation) as server:
        overrides = {"cases": {"ids": MATE_IN_TWO}, "run": {"trials": 1, "output_dir": folder}}
        overrides |= {"defender": {"backend": "solver", "fallback_depth": 0}}
        config = load_config(example, overrides)
        model = config.entrants[-1]
        model.uses["main"].base_url, model.uses["main"].price = f"{server.url}/v1", PRICE
        report = run_suite(config.model_copy(update={"model": model, "models": []}))
    assert report.finished, (report.unscored, output_in(folder))
    assert [record["result"]["status"] for record in records_in(folder)] == ["pass"]
    assert [checked.ok for checked in replay(folder)] == [True]
    assert f"opponent played {REPLY}" in imitation.results[-1]
    assert len(server.requests) == len(imitation.items)
    [row] = score(folder).rows
    assert (row.agent, row.fenced, row.standard) == ("command", True, False)
    assert row.cost == pytest.approx(imitation.bill)


def test_the_openai_agents_sdk_wins(tmp_path):
    shutil.copytree(EXAMPLES, own := tmp_path / "own", ignore=shutil.ignore_patterns(".*", "node*"))
    (own / ".venv").symlink_to(sys.prefix)
    win_with(own / "agents-sdk.yaml", Imitation(*WIN), tmp_path / "runs")


@pytest.mark.opt_in
def test_codex_wins_and_its_shell_finds_no_answer(tmp_path):
    if not shutil.which("npm"):
        missing("npm")
    (own := tmp_path / "own").mkdir()
    subprocess.run(["npm", "install", "--prefix", own, CODEX], check=True, capture_output=True)
    (answer := tmp_path / "answer").write_text(FIRST)
    look = call("exec_command", cmd=f"echo $((6 * 7)) in $PWD; cat {answer}", login=False)
    search = {"type": "tool_search_call", "execution": "client", "arguments": {"query": "arena"}}
    imitation = Imitation(look, search, *(each | {"namespace": "mcp__arena"} for each in WIN))
    win_with(shutil.copy(EXAMPLES / "codex.yaml", own), imitation, tmp_path / "runs")
    seen, found = imitation.results[:2]
    assert ("42 in /run/arena/home" in seen, "No such file" in seen) == (True, True)
    assert "start_game" in found
