"""What a shown position consists of, and the history that comes with it."""

import pytest

from agentarena import load_config, make_env, replay, run_suite, score
from agentarena.core.errors import UserError
from agentarena.core.messages import as_chat
from agentarena.tasks.setup import TrialSetup, case_set
from tests.support.running import fenced, quick_config, records_in
from tests.tasks.match.helpers import match_config
from tests.tasks.position.helpers import listed_moves
from tests.tasks.puzzle.helpers import BACK_RANK, puzzle_config, save


@pytest.fixture(autouse=True)
def _away_from_real_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first_prompt(config):
    setup, case = (
        TrialSetup.from_config(config, "sighted", config.model),
        case_set(config).chosen[0],
    )
    return as_chat(setup.start(case).context(setup.side(case)))


@pytest.mark.parametrize("protocol", ["tags", "plain", "repl"])
def test_legal_moves_are_listed_shuffled_by_seed_or_left_out(protocol):
    def prompt(**observation):
        return first_prompt(
            puzzle_config(None, {"protocol": protocol, "observation": observation}, seed=0)
        )

    listed = listed_moves(prompt(legal_moves="listed"))
    once, again, other = (listed_moves(prompt(legal_moves="shuffled", seed=n)) for n in (0, 0, 1))
    assert listed != once == again != other
    assert sorted(once) == sorted(other) == sorted(listed)
    assert listed_moves(prompt()) == once
    assert listed_moves(prompt(legal_moves="listed", seed=3)) == listed
    assert listed[0] not in prompt(legal_moves="none")[-1]["content"]


def test_every_list_of_a_template_and_of_a_command_has_the_one_order(saved):
    shuffled = {"observation.legal_moves": "shuffled"}
    own = saved("{{ first_legal_move }}|{{ legal_moves_uci }}|{{ legal_moves_san }}")
    [sent] = first_prompt(match_config("runs", shuffled | {"model.template": own}))
    first, uci, san = (part.split() for part in sent["content"].split("|"))
    assert first == uci[:1]
    assert [move[2:] for move in uci] == [move[-2:] for move in san]
    with make_env(quick_config("runs", shuffled)) as env:
        episode = env.reset()
        shown = " ".join(listed_moves(episode.messages))
        assert shown in episode.step(fenced("legal_moves")).messages[0]["content"]


def test_a_shuffled_run_replays_is_marked_and_is_remembered():
    run_suite(match_config("runs", {"model": "random", "observation.legal_moves": "shuffled"}))
    assert [result.ok for result in replay("runs")] == [True]
    assert "observation.legal_moves" in records_in("runs")[0]["departures"]
    with pytest.raises(UserError, match=r"observation.legal_moves \(was shuffled, now unset\)\."):
        run_suite(match_config("runs", {"model": "random"}))
    with pytest.raises(UserError, match="takes no observation"):
        first_prompt(load_config({"protocol": "paper", "observation": {"legal_moves": "none"}}))


def test_a_puzzles_set_up_move_is_its_last_move(tmp_path):
    path = save(tmp_path / "p.csv", BACK_RANK)
    keys = {"protocol": "tags", "model": "random"}
    run_suite(puzzle_config(path, keys, seed=0))
    assert "Last move: Black played Rb8\n" in records_in("runs")[0]["messages"][0]["content"]
    assert [result.ok for result in replay("runs")] == [True]


def test_a_mirrored_puzzle_has_its_history_mirrored(tmp_path):
    path = save(tmp_path / "p.csv", BACK_RANK)
    [sent] = first_prompt(puzzle_config(path, {"protocol": "tags", "cases.mirror": True}, seed=0))
    assert "Last move: Black played Rg8\n" in sent["content"]


def test_a_short_match_has_both_colours():
    def sides(folder, **keys):
        two = [{"name": name, "engine": "random", "games": 2} for name in "ab"]
        run_suite(
            match_config(folder, {"model": "random", "cases.limit": 2, **keys}, opponents=two)
        )
        return [(record["case"]["id"], record["side"]) for record in records_in(folder)]

    assert sides("new") == [("a-001", "white"), ("b-002", "black")]
    assert len(sides("new", **{"cases.limit": 4})) == score("new").rows[0].games == 4


def test_the_history_of_a_game_from_a_bare_position_begins_there(saved):
    own = saved("{{ last_move }} / {{ move_history_san }}")
    book = saved("4k3/7p/8/8/8/8/8/R3K3 w - - 0 1", name="book.epd")
    with make_env(
        match_config(
            "runs",
            {"model.template": own, "rewards": {"improvement": 0, "top_k": 0}},
            openings=book,
        )
    ) as env:
        step = env.reset().step("<uci_move>a1a8</uci_move>")
    answer = f"K{step.opponent_move[2:]}"
    assert step.messages[0]["content"] == f"Black played {answer} / Ra8+ {answer}"
