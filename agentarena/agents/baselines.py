"""The random agent. Its replies pass through the protocol like any model's."""

import random
from collections.abc import Callable

from msgspec.structs import replace

from agentarena.agents.base import Prepared, Prompt, Provider
from agentarena.config.model_schema import ModelConfig
from agentarena.config.schema import Config
from agentarena.core.commands import Command, Verb
from agentarena.core.messages import Message, Usage


class RandomProvider(Provider):
    @classmethod
    async def prepare(cls, model: ModelConfig, config: Config) -> Prepared:
        return {"seed": config.run.seed}, cls

    async def reply(self, prompt: Prompt, accepted: Callable[[], None]) -> Message:
        moves = sorted(prompt.position.board(prompt.game).legal_moves())
        # Python keeps only random() the same from version to version, not choice().
        return move_reply(prompt, moves[int(random.Random(prompt.seed).random() * len(moves))])


def move_reply(prompt: Prompt, move: str) -> Message:
    """Return the free reply in which a built-in agent plays a move."""
    reply = prompt.protocol.reply_with(Command(Verb.MOVE, (move,)))
    return replace(reply, usage=Usage(0, 0), cost=0.0)
