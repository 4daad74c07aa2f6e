"""Puzzles as prompts and reward functions for TRL's `GRPOTrainer`, which takes one reply a row."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from agentarena.config.schema import Config
from agentarena.core.commands import Command, Verb
from agentarena.core.errors import UserError
from agentarena.integrations.trl.training import Reply, TrainingData, as_completion
from agentarena.running.env.environment import make_env
from agentarena.tasks.puzzle import Puzzle
from agentarena.tasks.scoring.puzzles import REWARD_WEIGHTS
from agentarena.tasks.setup import TrialSetup

_REMEMBERED_REPLIES = 4096


class PuzzleTraining(TrainingData):
    """One row for each move that the agent must find, with the line so far in its prompt.

    A reply earns what it would earn as that step of an episode.
    """

    def __init__(self, config: Config, *, cases: Iterable[object] | None = None) -> None:
        setup = TrialSetup.from_config(config, config.modes[0], None)
        protocol = setup.protocol
        if config.task != Puzzle.name or protocol.has_commands or not protocol.keeps_history:
            raise UserError(
                "PuzzleTraining scores one reply a prompt, so it takes task: puzzle with protocol: "
                f"plain, not {config.task} with {config.protocol}; use Training"
            )
        self._env = make_env(config, cases=cases)
        self._solving_replies = {
            case.id: [protocol.write(Command(Verb.MOVE, (move,))) for move in case.solution[::2]]
            for case in self._env.cases
        }
        self._remembered: dict[tuple[str, int, str], dict[str, float]] = {}
        self.reward = _RewardFunction(self, "reward")
        """The weighted total."""
        weights = setup.weights.by_part() if setup.weights else REWARD_WEIGHTS
        self.reward_parts = [_RewardFunction(self, name) for name in weights if weights[name]]
        self.reward_weights = [weight for weight in weights.values() if weight]
        """The weights of `reward_parts`, for `GRPOConfig`."""

    def rows(self) -> Iterator[dict[str, Any]]:
        for case in self._env.cases:
            episode = self._env.reset(case)
            for index, reply in enumerate(self._solving_replies[case.id]):
                if episode.done:
                    break
                yield {"prompt": episode.messages, "puzzle_id": case.id, "move_index": index}
                episode.step(reply)

    def _play(self, puzzle_id: str, move_index: int, reply: str) -> dict[str, float]:
        episode = self._env.reset(puzzle_id)
        solving = self._solving_replies[puzzle_id]
        if move_index not in range(len(solving)):
            raise UserError(f"the puzzle {puzzle_id} has no move_index {move_index}")
        for earlier in solving[:move_index]:
            episode.step(earlier)
        before = episode.rewards
        episode.step(as_completion(reply))
        return {name: value - before[name] for name, value in episode.rewards.items()}

    def _earned(self, puzzle_id: str, move_index: int, reply: str) -> dict[str, float]:
        """Return `_play`, remembered, since the trainer asks for each part of the same replies."""
        row = puzzle_id, move_index, reply
        if (earned := self._remembered.get(row)) is None:
            if len(self._remembered) >= _REMEMBERED_REPLIES:
                self._remembered.clear()
            earned = self._remembered[row] = self._play(*row)
        return earned


class _RewardFunction:
    """An object and not a closure, so that it pickles."""

    def __init__(self, puzzles: PuzzleTraining, name: str) -> None:
        self._puzzles = puzzles
        self.__name__ = name  # The trainer logs it under this name.

    def __call__(
        self,
        completions: Sequence[Reply],
        puzzle_id: Sequence[str],
        move_index: Sequence[int],
        **_: object,
    ) -> list[float]:
        texts = (as_completion(reply).text for reply in completions)
        rows = zip(puzzle_id, move_index, texts, strict=True)
        return [self._puzzles._earned(*row)[self.__name__] for row in rows]
