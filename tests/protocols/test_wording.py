"""What the built-in prompts say is true of the game, the budgets and the moment."""

import re

import pytest

from agentarena.core.cases import Case
from agentarena.core.commands import Command
from agentarena.core.messages import Message
from agentarena.core.modes import MODES, Budgets
from agentarena.core.plugins import load_game
from agentarena.core.results import OpponentMove
from agentarena.tasks.setup import built_in_setup
from tests.engine_pool.test_third_game import EXAMPLE, register

OF_CHESS = re.compile(r"check|captur|\bmate\b|material|occurred|second time|start and end")
WRONG_WORDS = ["think x", "history", "view_board", "view_board", "legal_moves", "move ?", "fly"]


@pytest.fixture
def tictactoe(tmp_path, monkeypatch):
    register(tmp_path, {"tictactoe": "arena_tictactoe:TicTacToe"})
    for folder in (tmp_path, EXAMPLE):
        monkeypatch.syspath_prepend(folder)
    yield "tictactoe"
    load_game.cache_clear()


def told(game, *inputs, task="endgame", protocol="repl", mode="sighted", case=None, **budgets):
    """The arena's messages, given the agent's commands and the opponent's moves in turn."""
    match = {"retries": 3, "max_plies": 40} if task == "match" else {}
    setup = built_in_setup(task, game, protocol, mode, Budgets(**budgets), match=match)
    case = case or Case("c", setup.game.start_fen, solution=setup.game.example_line)
    trial = setup.start(case)
    for given in inputs:
        verb, *arguments = given.split()
        if trial.agent_to_reply:
            trial.take(Message("assistant", setup.protocol.write(Command(verb, tuple(arguments)))))
        else:
            trial.take(OpponentMove(given, "test"))
    return [m.content for m in trial.messages(setup.side(case)) if m.role != "assistant"]


@pytest.mark.parametrize("task", ["endgame", "puzzle", "match"])
def test_a_game_without_checks_or_captures_never_hears_of_them(tictactoe, task):
    moves = ["move b2"] if task == "puzzle" else ["move b2", "a1"]
    for mode in MODES:
        commands = [*WRONG_WORDS, "simulate b2 a1 a1", *moves]
        texts = told(tictactoe, *commands, task=task, mode=mode.name)
        assert "You played b2: x mark." in texts[-1]
        assert not OF_CHESS.findall("\n".join(texts))
    texts = told(tictactoe, "move ?", *moves, task=task, protocol="plain")
    assert not OF_CHESS.findall("\n".join(texts))


@pytest.mark.parametrize("game", ["chess", "xiangqi"])
def test_a_game_with_them_does(game):
    first, second, _ = load_game(game).example_line
    system, _, news = told(game, f"move {first}", second)
    assert {"check", "captur", "mate", "material", "second time"} == set(OF_CHESS.findall(system))
    assert ("no capture, no check" in news, "material" in news) == (True, True)


def test_a_tools_allowance_is_a_sentence_and_a_tool_with_none_is_not_offered():
    system, *_ = told("chess", max_view_board_per_turn=3)
    assert re.findall(r"You may use it (.*?) in each turn", system) == ["once", "3 times"]
    system, _, refusal, unknown = told("chess", "simulate e2e4", "fly", max_simulate_per_turn=0)
    assert "simulate" not in system + unknown
    assert refusal == "`simulate` is not available in this game."


@pytest.mark.parametrize("protocol", ["repl", "plain"])
def test_the_second_side_is_not_offered_the_first_sides_moves(protocol):
    case = Case("c", load_game("chess").start_fen, side="black")
    _, news = told("chess", "e2e4", task="match", protocol=protocol, case=case)
    opening, _, rest = news.partition("The opponent played")
    assert opening.endswith("The opponent moves first.\n\n")
    assert ("g1f3" in news, "g8f6" in rest) == (False, True)


@pytest.mark.parametrize("protocol", ["repl", "plain"])
@pytest.mark.parametrize(
    "inputs", [["move e2e5"], ["move ?"], ["move e2e4", "e7e5"], ["move d2d4"]], ids=str
)
def test_nobody_is_asked_to_move_once_the_game_is_over(protocol, inputs):
    budgets = {"max_invalid_actions_per_turn": 1, "max_turns": len(inputs)}
    last = told("chess", *inputs, protocol=protocol, **budgets)[-1]
    assert "The game is over" in last
    assert "your turn" not in last
    assert last.count("is to move") == (protocol == "repl" and len(inputs) == 2)
