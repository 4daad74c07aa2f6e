import csv
import json

import pytest

from agentarena import UserError, make_env, replay, run_suite, score
from agentarena.core.modes import MODES
from agentarena.core.plugins import load_game
from agentarena.sources import puzzle_files
from agentarena.tasks.setup import case_set
from tests.support.needs import ROOT, shared
from tests.support.running import Scripted, arena, fenced, records_in
from tests.tasks.puzzle.helpers import (
    BACK_RANK,
    TWO_MATES,
    drawn,
    numbered_rows,
    puzzle_config,
    save,
)

SAMPLE_OR_ALL = pytest.mark.parametrize("every", [200, pytest.param(1, marks=pytest.mark.opt_in)])


def played(case, *replies):
    with make_env(puzzle_config(), cases=[case]) as env:
        episode = env.reset()
        for reply in replies:
            episode.step(reply)
        assert replay(episode.record)[0].ok
        return episode.record


@pytest.fixture
def mate_in_two(tmp_path):
    return drawn(save(tmp_path / "one.csv", BACK_RANK)).chosen[0]


@pytest.mark.parametrize(
    ("replies", "reason", "rewards"),
    [
        (["d2d8", "Rxd8#"], "checkmate", (4.5, 2, 1, 1)),
        (["h2h3"], "wrong_move", (0.25, 0, 0.5, 0)),
        (["Rd8+", "h2h3"], "wrong_move", (1.5, 1, 1, 0)),
        (["d2d8", "d1e2"], "forfeit_invalid_action_limit", (1.25, 1, 0.5, 0)),
        (["No idea."], "forfeit_no_command", (0, 0, 0, 0)),
        (["<answer>resign</answer>"], "resignation", (0, 0, 0, 0)),
    ],
)
def test_rewards(mate_in_two, replies, reason, rewards):
    result = played(mate_in_two, *replies)["result"]
    assert (result["reason"], tuple(result["rewards"].values())) == (reason, rewards)


@pytest.mark.parametrize(
    ("fen", "right", "written", "is_right"),
    [
        ("4k3/8/8/8/8/8/8/4K2R w K - 0 1", "e1g1", "e1h1", True),
        ("4k3/8/8/8/8/8/8/4K2R w K - 0 1", "e1g1", "O-O", True),
        ("k7/4P3/8/8/8/8/8/4K3 w - - 0 1", "e7e8q", "e7e8", False),
        ("k7/4P3/8/8/8/8/8/4K3 w - - 0 1", "e7e8q", "e8=Q+", True),
        ("k7/8/8/8/8/2p5/1P6/4B1K1 w - - 0 1", "b2c3", "bxc3", True),
        ("k7/8/8/8/8/2p5/1P6/4B1K1 w - - 0 1", "b2c3", "Bxc3", False),
        ("k7/8/8/8/8/2p5/1P6/4B1K1 w - - 0 1", "b2c3", "<answer>0000</answer>", False),
        ("k7/8/8/8/8/8/1q6/K7 w - - 0 1", "a1b2", "Kxb2", True),  # A draw is what it asks for.
    ],
)
def test_notations(fen, right, written, is_right):
    record = played({"fen": fen, "solution": right}, written)
    assert (record["result"]["status"] == "pass") == is_right
    assert (record["moves"] == [right]) == is_right


@SAMPLE_OR_ALL
def test_every_lichess_puzzle_is_solved_by_its_own_solution(tmp_path, every):
    header, *rows = shared("data/lichess_puzzles.csv").read_text("utf-8").splitlines()
    (tmp_path / "rows.csv").write_text("\n".join([header, *rows[::every]]), "utf-8")
    listed = {row.split(",")[0]: row.split(",")[2].split() for row in rows[::every]}
    with make_env(puzzle_config(), cases=drawn(tmp_path / "rows.csv").chosen) as env:
        assert {case.id for case in env.cases} == listed.keys()
        for case in env.cases:
            episode, own = env.reset(case), listed[case.id][1::2]
            earned = sum(episode.step(move).reward for move in own)
            assert (episode.done, earned) == (True, pytest.approx(len(own) + 2.5)), case.id


@pytest.mark.parametrize("every", [6, pytest.param(1, marks=pytest.mark.opt_in)])
def test_every_other_mate_is_accepted(tmp_path, every):
    with shared("data/lichess_puzzles_alt_mates.tsv").open(encoding="utf-8") as file:
        others = {
            row["id"]: row["other_mating_moves"] for row in csv.DictReader(file, delimiter="\t")
        }
    header, *rows = shared("data/lichess_puzzles.csv").read_text("utf-8").splitlines()
    kept = [row for row in rows if row.split(",")[0] in others][::every]
    (tmp_path / "rows.csv").write_text("\n".join([header, *kept]), "utf-8")
    with make_env(puzzle_config(), cases=drawn(tmp_path / "rows.csv").chosen) as env:
        assert len(env.cases) == len(range(0, 595, every))
        for case in env.cases:
            for mate in others[case.id].split():
                episode, own = env.reset(case), case.solution[::2]
                earned = sum(episode.step(move).reward for move in (*own[:-1], mate))
                assert earned == pytest.approx(len(own) + 2.5), case.id


def wins_within(board, moves):
    """The moves that force a win, by trying every line."""
    found = []
    for move in list(board.legal_moves()):
        board.push(move)
        if board.is_lost() or (moves > 1 and is_defenceless(board, moves - 1)):
            found.append(move)
        board.pop()
    return found


def is_defenceless(board, moves):
    replies = list(board.legal_moves())
    for reply in replies:
        board.push(reply)
        is_beaten = wins_within(board, moves)
        board.pop()
        if not is_beaten:
            return False
    return bool(replies)


@pytest.mark.parametrize("every", [50, pytest.param(1, marks=pytest.mark.opt_in)])
@pytest.mark.parametrize("name", ["chess", "xiangqi"])
def test_the_built_in_puzzles_end_in_a_win_and_have_no_second_way_there(name, every):
    game = load_game(name)
    for case in game.built_in_puzzles()[::every]:
        board = game.board(case.fen)
        for ply, move in enumerate(board.play_line(case.solution)):
            if len(case.solution) - ply == 3:
                assert wins_within(board, 2) == [move], case.id
        assert board.is_lost()


def test_the_solver_takes_a_quiet_mate_in_two_over_a_longer_run_of_checks():
    quiet = {"fen": "4R3/7k/8/2Q5/P1P5/8/2K5/8 w - - 3 1", "solution": "c5g1 h7h6 e8h8"}
    assert run_suite(puzzle_config(None, {"model": "solver"}), cases=[quiet]).passes == 1


def test_with_no_path_the_puzzles_are_labelled_as_not_lichess():
    flags = ["--model", "solver", "--limit", 3, "--trials", 1, "--set", "puzzles.seed=0"]
    done = arena("run", "--task", "puzzle", *flags)
    assert done.returncode == 0, done.stderr
    assert "--set puzzles.path=lichess" in done.stderr
    assert all(said in done.stdout for said in ("not Lichess", "non-standard", "4.500"))


def test_scores_by_rating_and_theme(tmp_path):
    path = save(
        tmp_path / "p.csv",
        BACK_RANK,
        TWO_MATES,
        TWO_MATES.replace("GKhUo", "gkhuo").replace(",500,", ",600,"),
    )
    run_suite(puzzle_config(path, themes=["MATE"]), agent=Scripted("g3g2"))
    [row] = score("runs", trials=1).to_dict()["rows"]
    assert (row["task"], row["setting"], row["standard_rules"]) == ("puzzle", "plain-sighted", True)
    assert (row["solved"], row["reward"]) == (2, pytest.approx(7 / 3))
    bands = {band: (own["rate"], own["puzzles"]) for band, own in row["by_rating"].items()}
    assert bands == {"400-599": (0.5, 2), "600-799": (1, 1)}
    assert {theme: rate["rate"] for theme, rate in row["by_theme"].items()} == pytest.approx(
        {"mate": 2 / 3, "mateIn1": 1, "mateIn2": 0}
    )
    assert str(tmp_path) not in json.dumps(records_in("runs"))


@pytest.mark.parametrize("protocol", ["plain", "repl"])
@pytest.mark.parametrize("show_legal_moves", [True, False])
def test_every_protocol_and_mode_plays_puzzles(tmp_path, protocol, show_legal_moves):
    modes = [mode for mode in MODES if protocol == "repl" or mode.name != "R-T"]
    overrides = {"protocol": protocol, "mode": [mode.name for mode in modes]}
    config = puzzle_config(
        save(tmp_path / "p.csv", BACK_RANK), overrides, show_legal_moves=show_legal_moves
    )
    report = run_suite(config, agent=Scripted(fenced("move d2d8"), fenced("move d1d8")))
    assert report.passes == len(modes)
    assert all(result.ok and not result.notes for result in replay("runs"))
    pushes = {mode.name: mode.pushes_state for mode in modes}
    for record in records_in("runs"):
        _, opening, _, answer, *_ = (message["content"] for message in record["messages"])
        assert ("FEN:" in opening, "FEN:" in answer) == (True, pushes[record["mode"]])
        for text in (opening, answer):
            assert ("Legal moves" in text) == (pushes[record["mode"]] and show_legal_moves)


def test_a_run_keeps_its_puzzles_and_seed_when_the_source_changes(tmp_path):
    def run(**puzzles):
        run_suite(puzzle_config(tmp_path / "p.csv", **puzzles), agent=Scripted("d2d8", "d1d8"))
        return {record["case"]["id"] for record in records_in("runs")}

    save(tmp_path / "p.csv", *numbered_rows(200))
    first = run(num_puzzles=5)
    (tmp_path / "p.csv").unlink()
    assert run(num_puzzles=5) == first
    save(tmp_path / "p.csv", *numbered_rows(300)[::-1])
    more = run(num_puzzles=8)
    assert (len(first), len(more), first < more) == (5, 8, True)
    assert [row.n_cases for row in score("runs").rows] == [8]
    for changed in ({"seed": 1}, {"max_rating": 700}, {"show_legal_moves": False}):
        with pytest.raises(UserError, match=rf"puzzles\.{next(iter(changed))}"):
            run(num_puzzles=8, **changed)


def test_stored_puzzles_follow_a_moved_file_but_never_stand_in_for_a_namesake(tmp_path):
    def config(folder):
        return puzzle_config(tmp_path / folder / "all.csv", num_puzzles=3, split="all")

    rows = numbered_rows(20)
    for folder, own in (("test", rows[:10]), ("train", rows[10:])):
        (tmp_path / folder).mkdir()
        save(tmp_path / folder / "all.csv", *own)
    run_suite(config("test"), agent=Scripted("d2d8", "d1d8"))
    with pytest.raises(UserError, match=r"another file named all\.csv"):
        make_env(config("train"))
    (tmp_path / "test").rename(tmp_path / "moved")
    for folder in ("test", "moved"):
        report = run_suite(config(folder), agent=Scripted("d2d8", "d1d8"))
        assert (report.finished, report.trials_played) == (True, 0)


def test_raising_num_puzzles_reads_the_source_once(tmp_path, monkeypatch):
    path, draws = save(tmp_path / "p.csv", *numbered_rows(20)), []
    draw = puzzle_files.draw_puzzles
    monkeypatch.setattr(puzzle_files, "draw_puzzles", lambda *a: draws.append(a) or draw(*a))
    for count in (2, 4):
        run_suite(puzzle_config(path, num_puzzles=count), agent=Scripted("d2d8", "d1d8"))
    assert (len(draws), len(records_in("runs"))) == (2, 4)


def test_the_archived_draw_is_still_found_and_read():
    archive = {"run.output_dir": ROOT / "records" / "unfinished"}
    cases = case_set(puzzle_config("gone.csv", archive, num_puzzles=1, seed=651656210, split="all"))
    [case] = cases.chosen
    assert (case.id, case.solution) == ("back", ("d2d8", "b8d8", "d1d8"))
    assert (cases.selection["seed"], cases.to_store) == (651656210, None)


def test_a_changed_reward_does_not_replay(mate_in_two):
    record = played(mate_in_two, "h2h3")
    record["result"]["rewards"]["reward"] = 4.5
    assert "result.rewards.reward" in replay(record)[0].mismatch


def test_two_models_are_compared_on_their_common_puzzles():
    run_suite(puzzle_config(None, {"models": ["solver", "random"]}, seed=0, num_puzzles=4))
    done = arena("compare", "runs", "--models", "solver", "random", "--format", "json")
    [pair] = json.loads(done.stdout)
    assert (pair["n_cases"], pair["difference"]) == (4, 1)
