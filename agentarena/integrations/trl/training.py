"""Whole episodes of any one-agent task, as the three things that `GRPOTrainer` is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, Self

from agentarena.agents.scaffold import Completion
from agentarena.config.schema import Config
from agentarena.core.errors import UserError
from agentarena.integrations.trainer_config import trainer_config
from agentarena.integrations.trl.rollouts import Policy, play_out
from agentarena.protocols.plain import ENDING_UNKNOWN
from agentarena.running.env.environment import Environment, make_env
from agentarena.running.env.episode import Episode, step_together
from agentarena.system.extras import require

Reply = str | Sequence[Mapping[str, Any]]


class TrainingData(ABC):
    """Rows to train on, and the environment that scores them. Close this, or use `with`."""

    _env: Environment

    @abstractmethod
    def rows(self) -> Iterator[dict[str, Any]]: ...

    def dataset(self) -> Any:
        """Return `rows` as a `datasets.Dataset`."""
        return require("datasets", "trl").Dataset.from_list(list(self.rows()))

    def close(self) -> None:
        self._env.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Training(TrainingData):
    """One row for each case. A row's reward is that of its episode."""

    def __init__(
        self,
        config: Config,
        *,
        cases: Iterable[object] | None = None,
        max_tokens: int | None = None,
        max_replies: int | None = None,
    ) -> None:
        """A rollout stops after `max_replies`, or where its sequence could pass `max_tokens`."""
        if any(limit is not None and limit < 1 for limit in (max_tokens, max_replies)):
            raise UserError("max_tokens and max_replies must be at least 1")
        self._env = make_env(trainer_config(config), cases=cases)
        self._max_tokens, self._max_replies = max_tokens, max_replies

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield each case's `case_id` and first `prompt`."""
        for case in self._env.cases:
            if not (episode := self._env.reset(case)).done:
                # `rollout_func` is given prompts alone, and two cases may have the same words.
                prompt = [message | {"case_id": case.id} for message in episode.messages]
                yield {"prompt": prompt, "case_id": case.id}

    def rollout_func(self, prompts: Sequence[Reply], trainer: Any) -> dict[str, Any]:
        """Have the trainer's model play an episode from each prompt, and return its tokens."""
        episodes = [self._env.reset(_case_id(prompt)) for prompt in prompts]
        policy = Policy(trainer)
        sequences = play_out(episodes, policy, self._max_tokens, self._max_replies)
        return {
            "prompt_ids": [each.prompt_ids for each in sequences],
            "completion_ids": [each.completion_ids for each in sequences],
            "env_mask": [each.env_mask for each in sequences],
            "logprobs": [each.logprobs for each in sequences] if policy.gives_logprobs else None,
            "episode_rewards": list(map(_earned, episodes)),
        }

    def reward(
        self,
        completions: Sequence[Reply],
        case_id: Sequence[str],
        episode_rewards: Sequence[Mapping[str, float]] | None = None,
        log_metric: Callable[[str, float], None] | None = None,
        **_: object,
    ) -> list[float]:
        """Return each episode's reward, and log the mean of each of its parts.

        Without `rollout_func`, a completion must be the whole of its episode.
        """
        if episode_rewards is None:
            episodes = list(map(self._env.reset, case_id))
            step_together(episodes, list(map(as_completion, completions)))
            if self._max_replies != 1 and not all(episode.done for episode in episodes):
                raise UserError(
                    "these episodes take more than one reply; give the trainer rollout_func too"
                )
            episode_rewards = list(map(_earned, episodes))
        if log_metric and episode_rewards:
            for part in sorted(episode_rewards[0].keys() - {"reward"}):
                log_metric(f"arena/{part}", fmean(each[part] for each in episode_rewards))
        return [each["reward"] for each in episode_rewards]


def as_completion(reply: Reply) -> Completion:
    """Return a trainer's completion, which is text or a chat, as an episode takes it.

    TRL does not tell a reward function which completions it cut at the token limit.
    """
    last = {"content": reply} if isinstance(reply, str) else reply[-1]
    text, reasoning = last.get("content") or "", last.get("reasoning_content")
    return Completion(text, reasoning, finish_reason=ENDING_UNKNOWN)


def _case_id(prompt: Reply) -> str:
    if isinstance(prompt, str) or not prompt[-1].get("case_id"):
        raise UserError("rollout_func takes the prompts of Training.dataset(), unchanged")
    return str(prompt[-1]["case_id"])


def _earned(episode: Episode) -> dict[str, float]:
    return episode.rewards | {"finished": float(episode.done)}
