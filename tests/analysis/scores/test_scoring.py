import csv
import gzip
import io
import json
import shutil

import pytest

from agentarena import UserError, load_cases, run_suite, score
from tests.cli.in_process import arena
from tests.support.chat_server import chat_server
from tests.support.running import MATE_IN_TWO, MATE_IN_TWO_LINE, Scripted, fenced, quick_config

OTHER = "xq_shi_qing_ya_qu_014"
WIN = [fenced(f"move {move}") for move in MATE_IN_TWO_LINE[::2]]


def play(folder, *results, case=MATE_IN_TWO, name="scripted", **overrides):
    """One more trial for each result: a win, a resignation, or silence."""
    for number, result in enumerate(results, start=1):
        agent = Scripted(*{"win": WIN, "resign": [], "silent": [""] * 5}[result])
        with chat_server(
            lambda request, agent=agent: agent.complete(request["messages"])
        ) as server:
            model = {"name": name, "model": name.partition("[")[0], "base_url": server.url}
            settings = {"model": model, "cases": {"ids": case}, "run.trials": number, **overrides}
            run_suite(quick_config(folder, settings))


def test_pass_rates_worked_out_by_formula(tmp_path):
    play(tmp_path, "resign", "win", "win", "win")
    play(tmp_path, "silent", case=OTHER)
    [row] = score(tmp_path).rows
    assert row.pass_at_k == pytest.approx({"1": 1 / 3, "2": 1, "3": 1})
    assert row.pass_hat_k == pytest.approx({"1": 1 / 3, "2": 1 / 3, "3": 0})
    assert (row.units["pass_at_1"], row.units["pass_at_2"]) == (2, 1)
    assert (row.n_cases, row.solved, row.invalid_rate) == (2, 1, 1 / 4)
    assert (row.incomplete_cases, row.partial, row.standard_rules) == ([OTHER], True, False)


def test_unplayed_cases_count_as_lost_only_when_a_split_is_asked_for(tmp_path):
    play(tmp_path, "win")
    [own] = score(tmp_path).rows
    assert (own.n_cases, own.pass_at_k["1"], own.pass_hat_k["3"]) == (1, 1, None)
    assert own.pass_at_k_95ci["1"] == pytest.approx((0.025, 1), abs=1e-4)
    assert own.pass_at_k_bootstrap_95ci["1"] == own.pass_hat_k_95ci["3"] == (None, None)
    [whole] = score(tmp_path, split="main").rows
    assert (whole.n_cases, whole.pass_at_k["1"], whole.partial) == (119, 1 / 119, True)
    assert (whole.pass_at_k["3"], whole.pass_hat_k["3"]) == (1 / 119, 0)
    with pytest.raises(UserError, match="did you mean 'main'"):
        score(tmp_path, split="mian")


def test_a_whole_split_is_not_partial(tmp_path):
    run_suite(quick_config(tmp_path, {"cases": {"split": "ablation-gpt-5.5"}}), agent=Scripted())
    [row] = score(tmp_path).rows
    assert (row.n_cases, row.partial) == (21, False)


def test_a_copied_record_counts_once(tmp_path):
    play(tmp_path / "runs", "win")
    [record] = tmp_path.rglob("*.json")
    shutil.copytree(tmp_path / "runs", tmp_path / "backup")
    reformatted = json.dumps(json.loads(record.read_bytes()), indent=1, sort_keys=True)
    (tmp_path / "packed.json.gz").write_bytes(gzip.compress(reformatted.encode("utf-16")))
    scores = score([tmp_path, record])
    assert (scores.rows[0].n_trials, scores.duplicate_records, scores.damaged) == (1, 2, {})


def test_separate_runs_pool_only_if_their_settings_agree(tmp_path):
    play(tmp_path / "a", "win")
    play(tmp_path / "b", "resign")
    play(tmp_path / "c", "win", **{"model.temperature": 1})
    play(tmp_path / "d", "resign", **{"cases.mirror": True})
    rows = score(tmp_path).rows
    assert sorted((row.n_trials, row.mirrored) for row in rows) == [
        (1, False),
        (1, True),
        (2, False),
    ]


def test_two_files_that_give_one_id_to_different_positions_do_not_pool(tmp_path):
    for number, case in enumerate(load_cases(limit=2)):
        config = quick_config(tmp_path / str(number))
        run_suite(config, agent=Scripted(), cases=[{"id": "mine", "fen": case.fen}])
    assert [row.n_trials for row in score(tmp_path).rows] == [1, 1]


def test_a_damaged_file_is_named_and_a_wrong_path_fails(tmp_path):
    play(tmp_path, "win")
    (tmp_path / "torn.json").write_text('{"format":1,"id":"')
    done = arena("score", tmp_path, "--format", "json", "--out", tmp_path / "scores.json")
    assert (done.returncode, "torn.json is damaged" in done.stderr) == (0, True)
    assert score(tmp_path).to_dict() == json.loads((tmp_path / "scores.json").read_bytes())
    assert score(tmp_path).excluded_records == 1
    wrong = arena("score", tmp_path, tmp_path / "absent")
    assert (wrong.returncode, wrong.stdout) == (2, "")
    assert "absent: no such file or folder" in wrong.stderr


def test_a_models_name_stays_text_in_every_format(tmp_path):
    name = "=cmd|'x' <b>\x1b[2J\x9b"
    play(tmp_path, "win", name=name)
    shown = {
        form: arena("score", tmp_path, "--format", form).stdout
        for form in ("table", "md", "csv", "json")
    }
    assert not any("\x1b" in text or "\x9b" in text for text in shown.values())
    assert r"=cmd\|'x' \<b\>" in shown["md"]
    [row] = csv.DictReader(io.StringIO(shown["csv"]))
    assert (row["model"][:2], row["pass_at_1"]) == ("'=", "1.0")
    assert json.loads(shown["json"])["rows"][0]["model"] == name
