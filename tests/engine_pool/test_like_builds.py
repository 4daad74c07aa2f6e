"""Builds that behave alike go on in each other's folders and share a row. Others stay apart."""

import json

import pytest

from agentarena import UserError, load_config, replay, run_suite, score
from tests.engine_pool.helpers import ACCEPTED, CASES, ScriptedPikafish
from tests.support.running import Scripted, arena, fenced, records_in
from tests.tasks.match.helpers import match_config


@pytest.fixture
def ours(tmp_path):
    return ScriptedPikafish(tmp_path / "ours")


@pytest.fixture
def theirs(tmp_path):
    return ScriptedPikafish(tmp_path / "theirs")


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "runs"


def defend(build, output, cases, agent=None, **defender):
    keys = {"defender": {"engine_path": build.path, **defender}, "cases": {"ids": ACCEPTED[cases]}}
    config = load_config(keys | {"run": {"trials": 1, "output_dir": output}})
    return run_suite(config, agent=agent or Scripted())


def begin_a_trial(build, output, case):
    build.will("illegal")
    agent = Scripted(fenced(f"move {CASES[ACCEPTED[case]].first_move}"))
    assert defend(build, output, slice(case, case + 1), agent).unscored


def as_release_1_stored_them(folder):
    for path in (path for each in ("json", "judgement") for path in folder.rglob(f"*.{each}")):
        stored = json.loads(path.read_bytes())
        stored.pop("behaviours", None)
        (stored.get("judge") or stored["opponent"]["engine"] or {}).pop("behaviour", None)
        path.write_text(json.dumps(stored))


def digests(*folders):
    return [row.settings_digest for row in score(folders).rows]


def test_a_like_build_finishes_a_folder_and_its_trial_under_way(ours, theirs, runs):
    defend(ours, runs, slice(1))
    before = digests(runs)
    begin_a_trial(ours, runs, 1)
    assert defend(theirs, runs, slice(3)).finished
    records = records_in(runs)
    assert len({record["settings"]["defender"]["sha256"]["binary"] for record in records}) == 2
    assert len({record["opponent"]["engine"]["behaviour"] for record in records}) == 1
    assert digests(runs) == before
    assert [result.ok for result in replay(runs)] == [True] * 3


def test_separate_folders_share_a_row_in_every_command(ours, theirs, runs, tmp_path):
    defend(ours, runs / "a", slice(1))
    defend(theirs, runs / "b", slice(1, 2))
    begin_a_trial(theirs, runs / "c", 2)
    scores = score(runs).to_dict()
    assert [(row["n_cases"], row["unfinished_trials"]) for row in scores["rows"]] == [(2, 1)]
    assert digests(runs / "b", runs / "a") == digests(runs / "a")
    diagnosed = json.loads(arena("diagnose", runs, "--format", "json").stdout)
    assert [row["settings_digest"] for row in diagnosed] == digests(runs)

    rival = Scripted()
    rival.name = "rival"
    defend(theirs, runs / "b", slice(2), rival)
    assert len({row.defender.key for row in score(runs).rows}) == 1
    compared = arena("compare", runs, "--models", "scripted", "rival")
    assert compared.returncode == 0, compared.stderr
    assert "sha256" not in compared.stdout + compared.stderr
    assert "different defenders" not in compared.stdout + arena("score", runs).stdout


@pytest.mark.parametrize("is_the_same_file", [False, True])
def test_other_node_counts_are_refused_and_scored_apart(ours, theirs, runs, is_the_same_file):
    defend(ours, runs / "a", slice(1))
    other = ours if is_the_same_file else theirs
    other.counts(10)
    cause = "now behaves otherwise" if is_the_same_file else "differ in name, network or node"
    with pytest.raises(UserError, match=rf"defender.sha256.binary .*{cause}"):
        defend(other, runs / "a", slice(2))
    defend(other, runs / "b", slice(1, 2))
    assert len(set(digests(runs))) == len({row.defender.key for row in score(runs).rows}) == 2


def test_a_refusal_names_the_setting_and_not_the_like_build(ours, theirs, runs):
    defend(ours, runs, slice(1))
    with pytest.raises(UserError, match=r"settings: defender.depth \(was 18, now 3\)\. "):
        defend(theirs, runs, slice(1), depth=3)


def test_a_build_stored_with_no_behaviour_is_known_by_its_hash_alone(ours, theirs, runs):
    defend(ours, runs, slice(1))
    as_release_1_stored_them(runs)
    before = digests(runs)
    begin_a_trial(ours, runs, 1)
    assert [row.unfinished_trials for row in score(runs).rows] == [1]
    assert defend(ours, runs, slice(2)).finished
    assert digests(runs) == before
    with pytest.raises(UserError, match="only its hash identifies it"):
        defend(theirs, runs, slice(3))


def play_match(build, output, games):
    engine = {"engine_path": build.path, "depth": 2}
    keys = {"game": "xiangqi", "model": {"name": "pikafish", **engine}}
    opponents = [{"engine": "pikafish", "games": games, **engine}]
    return run_suite(match_config(output, keys, opponents=opponents, judge=engine, max_plies=2))


def test_an_entrant_its_opponent_and_the_judge(ours, theirs, runs):
    play_match(ours, runs, 1)
    [before] = score(runs).rows
    assert play_match(theirs, runs, 3).finished
    assert len(list(runs.rglob("*.judgement"))) == 3
    [row] = score(runs).rows
    assert (row.games, row.unjudged_games) == (3, 0)
    assert row.settings_digest == before.settings_digest

    assert arena("report", runs, "-o", runs.with_name("page.html")).returncode == 0


def test_a_judge_with_other_node_counts_has_its_own_row(ours, theirs, runs):
    theirs.counts(10)
    keys = {"game": "xiangqi", "model": "random"}
    for build in (ours, theirs):
        run_suite(match_config(runs, keys, judge={"engine_path": build.path}, max_plies=2))
    assert len({row.judge.key for row in score(runs).rows}) == 2


def test_a_tournament_goes_on_with_a_like_build(ours, theirs, runs):
    def hold(build, rounds):
        models = [
            {"name": "pikafish", "engine_path": build.path},
            "random",
            {"name": "dice", "provider": "random"},
        ]
        keys = {"task": "tournament", "game": "xiangqi", "models": models}
        rules = {"tournament": {"system": "round-robin", "rounds": rounds}}
        return run_suite(match_config(runs, keys | rules, max_plies=2))

    hold(ours, 1)
    before = set(digests(runs))
    [resting] = (row for row in score(runs).rows if not row.games)
    assert resting.model_settings == {}
    assert hold(theirs, 3).finished
    assert [row.games for row in score(runs).rows] == [2, 2, 2]
    assert set(digests(runs)) == before
    theirs.counts(10)
    with pytest.raises(UserError, match="other settings"):
        hold(theirs, 3)


def test_a_like_build_goes_on_marking_positions(ours, theirs, runs, saved):
    path = saved("\n".join(CASES[case].fen for case in ACCEPTED[:2]), name="positions.fen")
    for build, trials in ((ours, 1), (theirs, 2)):
        positions = {"path": path, "split": None, "judge": {"engine_path": build.path}}
        keys = {"task": "position", "game": "xiangqi", "model": "random", "rewards": {"k": 1}}
        run = {"output_dir": runs, "trials": trials}
        assert run_suite(load_config(keys | {"positions": positions, "run": run})).finished
    assert len(list(runs.rglob("*.judgement"))) == 4
    assert [(row.n_trials, row.unjudged_trials) for row in score(runs).rows] == [(4, 0)]
