"""The games that both sides play: a sighted agent simulates a line, then plays its first move."""

import random
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

NO_SEARCH = {"backend": "rule", "fallback_depth": 0}
"""On either side, the built-in defender with nothing to think about."""

_SHOWN = re.compile(r"FEN: (\S+)")
_SIMULATED_PLIES = 4
_PROSE = "The rooks hold the open files, and the king has few squares left. " * 5


def reply(messages: Sequence[Mapping[str, str]]) -> str:
    """Follows from the position shown and the turn, so it is the same in either side's wording."""
    turn, has_simulated = divmod(sum(m["role"] == "assistant" for m in messages), 2)
    placement = _SHOWN.findall(messages[-3 if has_simulated else -1]["content"])[-1]
    line = _line(placement, turn)
    command = f"move {line[0]}" if has_simulated else f"simulate {' '.join(line)}"
    return f"{_PROSE}\n\n```bash\n{command}\n```"


def careful_reply(messages: Sequence[Mapping[str, str]], calls: int) -> str:
    """Ask for the legal moves, simulate one and play it, and resign in the last of `calls`."""
    made = sum(message["role"] == "assistant" for message in messages)
    turn, step = divmod(made, 3)
    move = _line(_SHOWN.findall(messages[-1 - 2 * step]["content"])[-1], turn)[0]
    command = ("legal_moves", f"simulate {move}", f"move {move}")[step]
    return f"{_PROSE}\n\n```bash\n{'resign' if made + 1 >= calls else command}\n```"


@cache
def _line(placement: str, turn: int) -> tuple[str, ...]:
    from agentarena.core.plugins import load_game

    board, rng = load_game("xiangqi").board(f"{placement} w"), random.Random(f"{placement}{turn}")
    line: list[str] = []
    while len(line) < _SIMULATED_PLIES and (moves := board.legal_moves()):
        line.append(rng.choice(moves))
        board.push(line[-1])
    return tuple(line)


def rehearse(count: int, plies: int) -> list[dict[str, Any]]:
    """The first cases whose game lasts `plies`, played out before any timing."""
    from agentarena import load_config, make_env

    games = []
    keys = {"defender": NO_SEARCH, "budgets": {"max_turns": plies}, "cases": {"split": "main"}}
    with make_env(load_config(keys)) as env:
        for case in env.cases:
            episode, replies = env.reset(case), []
            while not episode.done:
                replies.append(reply(episode.messages))
                episode.step(replies[-1])
            if len(moves := episode.record["moves"]) == plies:
                games.append({"case": case.id, "replies": replies, "moves": moves})
            if len(games) == count:
                return games
    raise ValueError(f"only {len(games)} cases last {plies} plies")
