import pytest

from agentarena.metrics.intervals import mean_of
from tests.analysis.diagnosis.helpers import (
    BACK_RANK,
    BACK_RANK_WIN,
    LADDER,
    LADDER_WIN,
    QUEEN,
    QUEEN_WIN,
    RESIGN,
    play,
    printed,
)
from tests.cli.in_process import arena
from tests.support.needs import shared

HOSTILE = "b\x1b[2J"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    play(folder, BACK_RANK, BACK_RANK_WIN, BACK_RANK_WIN, model="a")
    play(folder, LADDER, LADDER_WIN, LADDER_WIN, model="a")
    play(folder, QUEEN, RESIGN, RESIGN, model="a")
    play(folder, LADDER | {"id": "extra"}, LADDER_WIN, model="a")
    play(folder, BACK_RANK, RESIGN, RESIGN, model="b")
    play(folder, LADDER, RESIGN, LADDER_WIN, model="b")
    play(folder, QUEEN, QUEEN_WIN, RESIGN, model="b")
    play(folder, LADDER, RESIGN, model="a", mode="restricted")
    return folder


def test_two_models_are_paired_on_their_common_cases(runs):
    [pair] = printed("compare", runs, "--models", "a", "b")
    expected = mean_of([(1, 1), (0.5, 1), (-0.5, 1)], (-1, 1))
    assert (pair["metric"], pair["better"]) == ("pass_at_1", None)
    assert (pair["n_cases"], pair["difference"]) == (3, pytest.approx(1 / 3))
    assert pair["difference_95ci"] == pytest.approx(expected.interval)
    assert (pair["a"]["pass_at_1"], pair["b"]["pass_at_1"]) == (2 / 3, 1 / 3)
    assert (pair["a"]["only_solved"], pair["b"]["only_solved"]) == (["back"], ["queen"])
    assert (pair["a"]["unpaired_cases"], pair["b"]["unpaired_cases"]) == (1, 0)
    assert pair["other_differences"] == []

    [swapped] = printed("compare", runs, "--models", "b", "a")
    assert swapped["difference"] == -pair["difference"]
    assert swapped["difference_95ci"] == pytest.approx([-x for x in pair["difference_95ci"][::-1]])


def test_the_table_of_the_earliest_trials(runs):
    text = arena("compare", runs, "--models", "a", "b", "--trials", 1).stdout
    assert "differences in pass_at_1" in text
    assert "66.7 33.3 +33.3 (-81.1 to +98.3) cannot tell" in " ".join(text.split())
    assert "Only A solves: back, ladder\nOnly B solves: queen" in text


def test_two_modes_are_compared_for_each_model_that_played_both(runs):
    [pair] = printed("compare", runs, "--modes", "sighted", "blind")
    assert (pair["a"]["setting"], pair["b"]["setting"]) == ("repl-sighted", "repl-blind")
    assert (pair["n_cases"], pair["difference"], pair["difference_95ci"]) == (
        1,
        1,
        pytest.approx([-0.95, 1], abs=1e-4),
    )
    assert pair["other_differences"] == []


def test_one_id_for_two_positions_is_no_pair_and_other_differences_are_named(tmp_path):
    play(tmp_path / "a", LADDER, LADDER_WIN, model="a")
    play(tmp_path / "a", QUEEN, QUEEN_WIN, model="a")
    shorter = {"model": "b", "budgets.max_turns": 9}
    play(tmp_path / "b", LADDER, RESIGN, **shorter)
    play(tmp_path / "b", BACK_RANK | {"id": "queen"}, RESIGN, **shorter)
    [pair] = printed("compare", tmp_path, "--models", "a", "b")
    assert (pair["n_cases"], pair["other_differences"]) == (1, ["budgets.max_turns"])


def test_cases_are_paired_with_their_mirror_images(tmp_path):
    flags = ["--model", "solver", "--defender", "solver", "--trials", 1]
    flags += ["--case", "xq_jianghu_endgames_084", "--case", "xq_shi_qing_ya_qu_251"]
    for mirror in ("false", "true"):
        arena("run", *flags, "--set", f"cases.mirror={mirror}", "-o", tmp_path / mirror)
    [pair] = printed("compare", tmp_path, "--mirror")
    assert (pair["a"]["mirrored"], pair["b"]["mirrored"]) == (False, True)
    assert (pair["n_cases"], pair["difference"], pair["other_differences"]) == (2, 0, [])


def test_the_references_records_can_be_compared():
    [pair] = printed("compare", shared("reference-records"), "--modes", "S", "R-T")
    assert (pair["a"]["model"], pair["n_cases"], pair["difference"]) == ("gpt-5.5", 1, 0)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "say what to compare"),
        (["--models", "a", "b", "--mirror"], "say what to compare"),
        (["--models", "a", "a"], "two different models"),
        (["--models", "a", HOSTILE], "unknown model"),
        (["--modes", "sighted", "R"], "no trial in mode R"),
        (["--models", "a", "b", "--metric", "elo"], "unknown metric 'elo'"),
        (["--models", "a", "--fail-if-worse"], "needs two names"),
        (["--models", "a", "b", "--task", "puzzle"], "unknown task 'puzzle'"),
        (["--mirror"], "nothing to compare"),
    ],
)
def test_mistakes_are_named(runs, arguments, words):
    done = arena("compare", runs, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
    assert "\x1b" not in done.stderr
