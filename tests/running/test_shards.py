from contextlib import ExitStack

import pytest

from agentarena import Completion, UserError, load_config, run_suite, score
from agentarena.config.schema import Shard
from agentarena.running.suite.claims import claimed
from tests.support.running import Scripted, arena, fenced, quick_config, records_in

SUITE = {"model": "random", "cases.limit": 5, "run.trials": 2, "budgets.max_turns": 4}


def played(folder):
    return sorted((r["case"]["id"], r["trial"], r["moves"]) for r in records_in(folder))


@pytest.mark.parametrize("first", [0, 1])
def test_shards_split_the_trials_and_score_together(tmp_path, first):
    run_suite(quick_config(tmp_path / "whole", SUITE))
    reports = [
        run_suite(
            quick_config(tmp_path / "parts" / str(index), SUITE | {"run.shard": f"{index}/3"})
        )
        for index in range(first, first + 3)
    ]
    assert all(report.finished and 0 < report.trials_played < 10 for report in reports)
    assert played(tmp_path / "parts") == played(tmp_path / "whole")
    assert score(tmp_path / "parts", trials=2) == score(tmp_path / "whole", trials=2)


def test_shards_may_share_a_folder_and_a_plain_run_finishes_it(tmp_path):
    part = run_suite(quick_config(tmp_path, SUITE | {"run.shard": "1/2"})).trials_played
    assert run_suite(quick_config(tmp_path, SUITE)).trials_played == 10 - part


def test_only_the_shards_of_one_split_may_hold_a_folder_together(tmp_path, monkeypatch):
    monkeypatch.setattr("agentarena.running.suite.claims._PROBE_SECONDS", 0)
    with claimed(tmp_path, Shard(1, 2)), claimed(tmp_path, Shard(2, 2)), ExitStack() as more:
        for other in (None, Shard(1, 2), Shard(3, 20)):
            with pytest.raises(UserError, match="another process"):
                more.enter_context(claimed(tmp_path, other))
    with claimed(tmp_path), ExitStack() as more, pytest.raises(UserError, match="another process"):
        more.enter_context(claimed(tmp_path, Shard(1, 2)))


@pytest.mark.parametrize("text", ["3/2", "1/0", "1", "-1/2", "a/b"])
def test_a_shard_that_is_none_is_refused(text):
    with pytest.raises(UserError, match=r"run\.shard: this takes I/N"):
        load_config({"run": {"shard": text}})


def test_shards_in_separate_folders_divide_the_same_puzzles(tmp_path):
    for shard in ("1/2", "2/2"):
        flags = "--model", "random", "--limit", 6, "--trials", 1, "--shard", shard
        assert arena("run", "--task", "puzzle", *flags, "-o", tmp_path / shard[0]).returncode == 0
    assert [(row.n_cases, row.n_trials) for row in score(tmp_path).rows] == [(6, 6)]


def test_shards_share_the_cap_of_their_folder(tmp_path):
    agent = Scripted(
        Completion(fenced("resign"), usage={"input_tokens": 10**6, "output_tokens": 0})
    )
    keys = {"cases.limit": 12, "model.price": {"input": 1, "output": 0}, "run.workers": 1}
    for shard, cap, played in (("1/2", 2, 2), ("2/2", 2, 0), ("2/2", 3, 1)):
        config = quick_config(tmp_path, keys | {"run.shard": shard, "run.max_cost": cap})
        assert run_suite(config, agent=agent).trials_played == played
