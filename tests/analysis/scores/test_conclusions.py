"""What a reader concludes from the rows of whole games, positions and puzzles."""

import copy
import csv
import itertools
import json
import pickle
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentarena import InfrastructureError, load_config, run_suite, score
from agentarena.metrics.groups import Group
from agentarena.metrics.intervals import RATE, joint_level, mean_of
from agentarena.metrics.metric import COST
from agentarena.records.record import Totals
from tests.analysis.diagnosis.helpers import BACK_RANK, LADDER, QUEEN, printed
from tests.cli.in_process import arena
from tests.support.chat_server import chat_server
from tests.support.running import Scripted, quick_config
from tests.tasks.match.helpers import first_legal, judge, match_config, stockfish, tagged
from tests.tasks.position.helpers import as_pgn, position_config, random_games
from tests.tasks.rating.helpers import Moody, Mute, rating_config

MATE_OR_BE_MATED = "3r2k1/5ppp/8/8/8/8/5PPP/3RK3 w - - 0 1"


class FirstLegal:
    name = "first"

    def complete(self, messages):
        return first_legal(messages[-1]["content"])


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Stockfish and two random players on positions, and the first two in a match."""
    folder = tmp_path_factory.mktemp("runs")
    models = [stockfish(3), "random", {"name": "twin", "provider": "random"}]
    run_suite(position_config(None, {"models": models, "run.output_dir": folder}, count=30))
    opponents = [{"engine": "random", "games": 12}]
    keys = {"opponents": opponents, "max_plies": 20, "judge": judge(1)}
    run_suite(match_config(folder, {"models": models[:2], "run.workers": 4}, **keys))
    return folder


def test_each_task_is_compared_by_its_headline_or_by_the_metric_named(runs):
    pairs = printed("compare", runs, "--models", "depth-3", "random")
    assert [(p["task"], p["metric"]) for p in pairs] == [
        ("match", "points_rate"),
        ("position", "acpl"),
    ]
    rows = {row.model: row for row in score(runs, task="position").rows}
    assert pairs[1]["difference"] == rows["depth-3"].acpl - rows["random"].acpl
    for metric in ("top_k_rate", "acpl_undecided", "win_rate"):
        found = printed("compare", runs, "--models", "depth-3", "random", "--metric", metric)
        assert [(pair["metric"], pair["difference"] is None) for pair in found] == [(metric, False)]
    [best] = printed("compare", runs, "--models", "depth-3", "random", "--metric", "best-move-rate")
    assert (best["better"], best["n_cases"]) == ("a", 30)


def test_the_intervals_hold_for_all_the_pairs_together(runs):
    flags = "--metric", "legal_rate"
    [one] = printed("compare", runs, "--models", "random", "twin", *flags)
    *_, of_three = printed("compare", runs, "--models", "depth-3", "random", "twin", *flags)
    for pair, count in ((one, 1), (of_three, 3)):
        unseen = mean_of([(0, 1)] * 30, RATE, joint_level(count)).interval[1]
        assert pair["difference_95ci"] == pytest.approx([-unseen, unseen])
    assert of_three["difference_95ci"][1] > 1.2 * one["difference_95ci"][1]


@pytest.mark.parametrize(
    ("first", "second", "status"), [("random", "depth-3", 1), ("depth-3", "random", 0)]
)
def test_the_gate_fails_only_a_first_model_that_is_worse(runs, first, second, status):
    flags = "--models", first, second, "--metric", "best_move_rate", "--fail-if-worse"
    done = arena("compare", runs, *flags)
    assert (done.returncode, "random is worse than depth-3" in done.stderr) == (status, status == 1)
    assert arena("compare", runs, *flags[:-1]).returncode == 0


def test_the_gate_does_not_pass_a_run_that_is_unjudged_or_broke_off(runs, tmp_path):
    def gate(model, *flags):
        done = arena("compare", folder, "--models", model, "depth-3", "--fail-if-worse", *flags)
        return done.returncode, done.stderr

    class Dies(FirstLegal):
        calls = 0

        def complete(self, messages):
            self.calls += 1
            if self.calls > 1:
                raise InfrastructureError("down")
            return super().complete(messages)

    folder = shutil.copytree(runs, tmp_path / "copy")
    for marks in (folder / "twin").rglob("*.judgement"):
        marks.unlink()
    assert gate("twin") == (
        1,
        "twin and depth-3 have no acpl to compare in chess position, tags-sighted.\n",
    )
    keys = {"run.output_dir": folder, "run.api_attempts": 1, "run.max_extra_attempts": 0}
    run_suite(position_config(None, keys | {"cases.limit": 2}, count=30), agent=Dies())
    status, said = gate("first")
    assert (status, "has unfinished trials" in said) == (1, True)


def test_the_gate_does_not_pass_a_run_that_stopped_and_left_no_journal(runs, tmp_path):
    def gate(*models):
        done = arena("compare", folder, "--models", *models, "--fail-if-worse")
        return done.returncode, "has played only a part of its run" in done.stderr

    folder = shutil.copytree(runs, tmp_path / "copy")
    short = {"run.output_dir": folder, "cases.limit": 2}
    run_suite(position_config(None, short, count=30), agent=FirstLegal())
    assert gate("first", "depth-3") == (0, False)
    [row] = (row for row in score(folder, task="position").rows if row.model == "first")
    assert "2 of these 30 cases" in row.notes
    [twin] = score(folder / "twin").rows
    for trial in twin.group.trials[2:]:
        Path(trial.path).unlink()
    assert gate("twin", "depth-3") == gate("depth-3", "twin") == (1, True)


def test_a_metric_is_compared_only_in_the_tasks_that_have_it(runs):
    [pair] = printed("compare", runs, "--models", "depth-3", "random", "--metric", "reward")
    assert pair["task"] == "position"


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("costs", [(0.001, 0.003), (0, 0.002), (0.002, 0.002)])
def test_a_difference_in_cost_is_on_the_costs_own_scale_either_way_round(costs, paired):
    def group(cost):
        trial = SimpleNamespace(totals=Totals(cost=cost))
        return Group("model", None, "cases", {str(n): [trial] for n in range(40)}, 40, unit=unit)

    def unit(trial):
        return next(numbers)

    numbers, (cheap, dear) = itertools.count(), map(group, costs)
    low, high = COST.difference(dear, cheap, 0.95, paired=paired).interval
    assert COST.difference(cheap, dear, 0.95, paired=paired).interval == pytest.approx(
        (-high, -low)
    )
    assert (low > 0, 1e-4 < high - low < 2e-3) == (costs[0] < costs[1], True)


def test_rows_can_be_pickled_copied_and_written_as_json(runs, tmp_path):
    run_suite(quick_config(tmp_path), agent=Scripted())
    scores = score([runs, tmp_path])
    assert pickle.loads(pickle.dumps(scores)) == copy.deepcopy(scores) == scores
    assert json.loads(json.dumps(scores.rows, allow_nan=False)) == scores.to_dict()["rows"]
    assert copy.copy(scores.rows[0]).defender.engine == "solver"
    assert f"Defender: {scores.rows[0].defender.name}" in arena("score", tmp_path, "--card").stdout
    assert "unknown metric" in arena("compare", tmp_path, "--mirror", "--metric", "horizon").stderr


def test_the_card_has_each_tasks_headline_and_the_cost(runs):
    rows = {(row.model, row.task): row for row in score(runs).rows}
    card = printed("score", runs, "--card")
    assert [(line["model"], line["cost"], len(line["tasks"])) for line in card] == [
        ("depth-3", 0, 2),
        ("random", 0, 2),
        ("twin", 0, 1),
    ]
    for line in card:
        for task in line["tasks"]:
            row = rows[line["model"], task["task"]]
            assert (task["metric"], task["value"]) == (row.headline, row[row.headline])
            assert tuple(task["value_95ci"]) == row[f"{row.headline}_95ci"]
    lines = list(csv.reader(arena("score", runs, "--card", "--format", "csv").stdout.splitlines()))
    assert (len(lines), str(rows["twin", "position"].acpl) in lines[3]) == (4, True)
    assert len(printed("score", runs, "--card", "--task", "match")) == 2


def test_the_card_keeps_to_the_judge_that_the_models_share(runs, tmp_path):
    folder = shutil.copytree(runs, tmp_path / "copy")
    [games] = (folder / "random").glob("match-*")
    assert arena("analyze", games, "--depth", 2).returncode == 0
    card = printed("score", folder, "--card", "--task", "match")
    assert [row.judge.depth for row in score(folder, task="match").rows] == [2, 1, 1]
    assert ["at depth 1," in task["table"] for line in card for task in line["tasks"]] == [True] * 2


def test_silence_never_beats_the_worst_move(tmp_path):
    config = position_config(None, {"run.output_dir": tmp_path})
    for name, reply in [("blunders", tagged("d1d7")), ("silent", "")]:
        agent = Scripted(reply)
        agent.name = name
        run_suite(config, agent=agent, cases=[{"fen": "4r1k1/5ppp/8/8/8/8/5PPP/3RR1K1 w - - 0 1"}])
    blunders, silent = score(tmp_path).rows
    assert (blunders.model, silent.model) == ("blunders", "silent")
    assert 1900 < blunders.acpl < silent.acpl == 2000


def test_positions_of_one_game_are_one_unit(tmp_path):
    (path := tmp_path / "games.pgn").write_text(as_pgn(random_games(2, plies=60)))
    keys = {"model": "random", "run.output_dir": tmp_path / "runs"}
    run_suite(position_config(path, keys, count=60, split="all", judge=False))
    [row] = score(tmp_path / "runs").rows
    assert row.positions == 60
    assert row.units["legal_rate"] < 25


def test_repeated_games_move_no_rating_and_narrow_no_interval(tmp_path):
    def rows(games):
        models = [{"name": "first", "provider": "python", "model": f"{__name__}:FirstLegal"}]
        keys = {"models": [*models, stockfish(2)], "tournament.games_per_pairing": games}
        rules = {"seeded_openings": False, "max_plies": 80}
        run_suite(match_config(tmp_path / f"t{games}", {"task": "tournament"} | keys, **rules))
        opponents = [{"engine": "stockfish", "depth": 2, "games": games}]
        run_suite(
            match_config(tmp_path / f"m{games}", {"models": models}, opponents=opponents, **rules)
        )
        return score([tmp_path / f"m{games}", tmp_path / f"t{games}"]).rows

    (match, *entrants), (longer, *again) = rows(2), rows(6)
    assert (longer.games, longer.points_rate_95ci) == (6, pytest.approx(match.points_rate_95ci))
    assert [(row.elo, row.elo_95ci) for row in again] == [(r.elo, r.elo_95ci) for r in entrants]
    assert (again[0].points / 3, again[0].notes[-1]) == (
        entrants[0].points,
        "2 of 6 games distinct",
    )
    [pair] = printed("compare", tmp_path / "t6", "--models", "depth-2", "first")
    assert (pair["metric"], pair["difference"]) == ("elo", again[0].elo - again[1].elo)


def test_a_game_that_is_played_again_is_in_no_figure(tmp_path):
    keys = {"rewards": {"legal": 1, "improvement": 0, "top_k": 0}}
    with chat_server(lambda request: first_legal(request["messages"][-1]["content"])) as server:
        model = {"name": "m", "base_url": server.url, "price": {"input": 1, "output": 10}}
        run_suite(match_config(tmp_path / "a", keys | {"model": model}))
    with chat_server(lambda request: tagged("resign")) as server:
        run_suite(match_config(tmp_path / "b", keys | {"model": model | {"base_url": server.url}}))
    [alone], [both] = score(tmp_path / "a").rows, score(tmp_path).rows
    assert (both.repeats_left_out, both.uncounted_cost) == (1, score(tmp_path / "b").rows[0].cost)
    for name in ("games", "points_rate", "reward", "rewards", "cost", "input_tokens"):
        assert both[name] == alone[name]


def test_ratings_are_compared_even_off_the_ladder(tmp_path):
    for agent in (Moody(), Mute()):
        run_suite(rating_config(tmp_path, {"rating.max_games": 40}), agent=agent)
    moody, mute = score(tmp_path / "runs").rows
    [pair] = printed("compare", tmp_path / "runs", "--models", "mute", "moody")
    assert (pair["metric"], pair["difference"], pair["n_cases"]) == ("rating", None, None)
    assert pair["difference_95ci"] == [None, mute.rating_95ci[1] - moody.rating_95ci[0]]


def write_cases(path, *cases):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{case['fen']}\n" for case in cases))
    return path


MORE = [{"fen": fen} for fen in ("7k/8/8/8/8/8/R7/2R3K1 w - - 0 1", MATE_OR_BE_MATED)]


@pytest.mark.parametrize("task", ["position", "endgame"])
def test_two_files_of_one_name_are_kept_apart_by_their_content(tmp_path, task):
    def run(output, path, name="scripted"):
        agent, key = Scripted(), "positions" if task == "position" else "cases"
        agent.name = name
        keys = {"task": task, "game": "chess", "run.trials": 1, f"{key}.path": path}
        if task == "position":
            keys |= {"positions.split": "all", "positions.judge": False}
            config = load_config({}, keys | {"run.output_dir": tmp_path / "runs" / output})
        else:
            config = quick_config(tmp_path / "runs" / output, keys | {"cases": {"path": path}})
        run_suite(config, agent=agent)

    train = write_cases(tmp_path / "train" / "all.epd", LADDER, QUEEN)
    run("train", train)
    run("test", write_cases(tmp_path / "test" / "all.epd", *MORE))
    run("copy", write_cases(tmp_path / "copy" / "renamed.epd", QUEEN, LADDER), "other")
    rows = {row.label: row for row in score(tmp_path / "runs").rows}
    assert {label: row.n_trials for label, row in rows.items()} == {
        "scripted[folder=train]": 2,
        "scripted[folder=test]": 2,
        "other": 2,
    }
    assert rows["other"].case_set == rows["scripted[folder=train]"].case_set
    assert rows["other"].case_set != rows["scripted[folder=test]"].case_set
    assert arena("score", tmp_path / "runs").stdout.count(f"chess {task}, ") == 2


def test_a_file_that_grows_stays_one_row_and_another_in_its_folder_does_not_join_it(tmp_path):
    def run(*cases):
        keys = {"game": "chess", "cases": {"path": write_cases(tmp_path / "all.epd", *cases)}}
        run_suite(quick_config(tmp_path / "runs", keys), agent=Scripted())
        return sorted((row.n_cases, row.partial) for row in score(tmp_path / "runs").rows)

    ladder, queen, back = (
        {"fen": f"{c['fen'][:-4]} id {c['id']};"} for c in (LADDER, QUEEN, BACK_RANK)
    )
    assert [run(ladder, queen), run(back, ladder, queen)] == [[(2, False)], [(3, False)]]
    assert run(*MORE) == [(2, False), (3, False)]
    rows = score(tmp_path / "runs").rows
    assert [row.settings for row in rows] == [{"case_set": row.case_set} for row in rows]
    assert score(tmp_path / "runs", models=rows[0].label).rows == rows[:1]


def test_draws_of_puzzles_have_a_table_each_and_a_longer_draw_is_the_same_one(tmp_path):
    for name, seed, count in [("a", 0, 2), ("a", 0, 4), ("b", 0, 4), ("c", 1, 4)]:
        keys = {"model": {"name": name, "provider": "random"}, "run.output_dir": tmp_path / name}
        drawn = {"task": "puzzle", "puzzles": {"seed": seed, "num_puzzles": count}}
        run_suite(load_config(drawn, keys | {"run.trials": 1}))
    rows = {row.model: row for row in score(tmp_path).rows}
    assert [row.n_cases for row in rows.values()] == [4, 4, 4]
    assert rows["a"].case_set == rows["b"].case_set != rows["c"].case_set
    assert arena("score", tmp_path).stdout.count("chess puzzle, ") == 2
    # Twelve small rewards do not rule out the few large ones that solving would bring.
    assert rows["c"].reward_95ci[1] > 2
