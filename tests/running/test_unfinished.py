"""A score says what it leaves out, and a run says early that its money is being wasted."""

import csv
import io
import json

import pytest

from agentarena import UserError, load_config, replay, run_suite, score
from tests.running.paid import A_DOLLAR, TOO_LONG, paid_config, saved_as, three_calls
from tests.support.chat_server import chat_server
from tests.support.running import arena, fenced, records_in


def overflows_after(trials):
    """Lets some trials finish, and gives each later one a single reply. It needs one worker."""
    answered = []

    def respond(request):
        if len(answered) >= 3 * trials and len(request["messages"]) > 2:
            return TOO_LONG
        answered.append(request)
        return three_calls(request)

    return respond


def test_rows_count_the_trials_that_outgrew_the_context_and_the_advice_can_be_followed(tmp_path):
    runs = tmp_path / "runs"
    with chat_server(overflows_after(1)) as server:
        config = saved_as(paid_config(server, runs, workers=1), tmp_path / "run.yaml")
        left = arena("run", "-c", config)
        assert left.returncode == 1
        assert "3 unfinished trials (3 context overflow, $3.00)" in left.stdout
        assert "3 context overflows counted as lost until finished" in left.stdout
        [row] = csv.DictReader(io.StringIO(arena("score", runs, "--format", "csv").stdout))
        figures = [row[f"unfinished_{name}"] for name in ("trials", "cost", "reasons")]
        assert (row["n_trials"], figures) == ("4", ["3", "3.0", "context_overflow=3"])

        advised = left.stderr.rpartition("as losses, run: ")[2].split()[-2:]
        assert run_suite(load_config(config, dict([advised[1].split("=")]))).finished
        [row] = score(runs).rows
        assert row.endings == {"context_overflow": 3, "resignation": 1}
        assert (row.unfinished_trials, row.cost, row.invalid_rate) == (0, 6, 0)
        assert [result.ok for result in replay(runs)] == [True] * 4
        with pytest.raises(UserError, match=r"run\.on_context_overflow \(was fail"):
            run_suite(load_config(config))


def test_a_model_with_no_finished_trial_is_still_named(tmp_path):
    with chat_server(three_calls) as server:
        run_suite(paid_config(server, tmp_path, workers=1, max_cost=2))
    shown = arena("score", tmp_path, "--format", "json")
    [only] = json.loads(shown.stdout)["without_a_row"]
    assert (shown.returncode, only["model"], only["unfinished_cost"]) == (1, "m", 2)
    assert only["unfinished_reasons"] == {"under_way_or_stopped": 1}


@pytest.mark.parametrize(
    ("task", "protocol"), [("puzzle", "repl"), ("match", "tags"), ("tournament", "repl")]
)
def test_an_overflow_is_the_loss_of_whoever_overflowed_in_every_task(tmp_path, task, protocol):
    def figures():
        rows = score(tmp_path).to_dict()["rows"]
        return [
            {k: v for k, v in row.items() if not k.startswith(("unfinished", "notes"))}
            for row in rows
        ]

    with chat_server(lambda request: TOO_LONG) as server:
        small = {"name": "small", "base_url": server.url, "price": A_DOLLAR}
        keys = {"task": task, "game": "chess", "protocol": protocol, "puzzles.num_puzzles": 2}
        keys["models"] = ["random", small] if task == "tournament" else [small]
        keys["match"] = {"opponents": [{"engine": "random", "games": 2}], "judge": False}
        keys["tournament"] = {"system": "swiss", "rounds": 1, "games_per_pairing": 2}
        keys["run"] = {"output_dir": tmp_path, "trials": 1}
        report = run_suite(load_config({}, keys))
        assert {trial.cause for trial in report.unscored} == {"context_overflow"}
        losses = {row.model: row.unfinished_losses for row in score(tmp_path).rows}
        assert losses == {"small": 2} | ({"random": 0} if task == "tournament" else {})
        before = figures()
        keys["run"]["on_context_overflow"] = "fail"
        assert run_suite(load_config({}, keys)).finished
    assert figures() == before
    for record in records_in(tmp_path):
        assert record["result"]["reason"] == "context_overflow"
        assert record["result"]["status"] == ("fail" if record["model"] == "small" else "pass")
    assert all(result.ok for result in replay(tmp_path))


def test_copies_of_a_journal_and_the_journal_of_a_finished_trial_are_not_counted(tmp_path):
    with chat_server(three_calls) as server:
        run_suite(paid_config(server, tmp_path / "runs", workers=1, max_cost=4))
        [journal] = tmp_path.rglob("*.journal")
        (tmp_path / journal.name).write_bytes(journal.read_bytes())
        [row] = score(tmp_path).rows
        assert (row.unfinished_reasons, row.unfinished_cost) == ({"under_way_or_stopped": 1}, 1)
        run_suite(paid_config(server, tmp_path / "runs"))
    assert score(tmp_path).rows[0].unfinished_trials == 0


def test_a_model_that_gives_no_command_is_pointed_out_early_with_a_reply(tmp_path, caplog):
    def respond(request):
        if "held no command" not in caplog.text:
            unwarned.append(request)
        return "I would play the rook \x1b[31mup."

    unwarned = []
    with chat_server(respond) as server:
        run_suite(paid_config(server, tmp_path, workers=1))
    assert (len(unwarned), caplog.text.count("held no command")) == (5, 1)
    assert "I would play the rook" in caplog.text
    assert "\x1b" not in caplog.text


def test_a_few_replies_without_a_command_raise_no_alarm(tmp_path, caplog):
    def respond(request):
        return ["Hmm.", fenced("think"), fenced("resign")][len(request["messages"]) // 2 - 1]

    with chat_server(respond) as server:
        run_suite(paid_config(server, tmp_path, cases=8, workers=1))
    assert "no command" not in caplog.text


def test_a_context_that_calls_share_is_the_servers_failure_with_advice_that_fits(tmp_path):
    full = 500, {"error": {"code": 500, "message": "Context size has been exceeded."}}
    with chat_server(lambda request: full) as server:
        config = paid_config(server, tmp_path, cases=1, on_context_overflow="fail")
        [left] = run_suite(config).unscored
    assert (left.cause, "lower workers" in left.reason) == ("server_failure", True)
