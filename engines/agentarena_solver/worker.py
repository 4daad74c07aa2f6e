"""The solver's process: one JSON request a line in, one JSON answer a line out."""

import sys

import msgspec

from agentarena.core.game import Position
from agentarena.core.plugins import load_game
from agentarena_solver.choice import choose


class MoveRequest(msgspec.Struct, frozen=True):
    position: Position
    depth: int
    nodes: int


def serve(game_name: str) -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr  # A game that prints must not be heard.
    game = load_game(game_name)
    for line in sys.stdin.buffer:
        request = msgspec.json.decode(line, type=MoveRequest)
        answer = choose(game, request.position.board(game), request.depth, request.nodes)
        answers.write(msgspec.json.encode(answer) + b"\n")
        answers.flush()
