"""What the rows of every task share."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from agentarena.analysis.scores.defenders import DefenderName
from agentarena.analysis.scores.grouping import Group
from agentarena.analysis.scores.namesakes import Subject, label
from agentarena.records.record import Totals
from agentarena.records.summary import GameFacts, TrialSummary
from agentarena.storage.judgements import Judgements


class _ReplyFields(Struct, frozen=True, kw_only=True):
    """A row's calls. A figure is null where it is not known for every reply."""

    truncated_rate: float | None = None
    refused_rate: float | None = None
    guessed_rate: float | None = None
    """The share of the moves in replies that were not marked, but taken from prose."""
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None
    served_by: tuple[str, ...] = ()
    mixed_serving: bool = False
    """More than one model or provider served the replies."""
    failed_calls_cost: float = 0.0
    """Beside `cost`: tries that gave no reply, but were or may have been billed."""
    unfinished_trials: int = 0
    """Trials with a journal and no record. Only an overflow puts one in the other figures."""
    unfinished_losses: int = 0
    """Unfinished trials that outgrew the context. Each counts as a loss until it is finished."""
    unfinished_cost: float | None = 0.0
    unfinished_reasons: dict[str, int] = {}
    rewards: dict[str, float] = {}
    """Under weights: the mean of `reward` and of each part, as far as every trial is judged."""


class _SettingsFields(_ReplyFields, frozen=True, kw_only=True):
    """What a row was measured under. The leaderboard fills it in, for every task."""

    settings: dict[str, Any] = {}
    """The values that tell it from the other rows of its model's name."""
    model_settings: dict[str, Any] = {}
    """The model's provider and id, and the sampling settings that were given."""
    defender: DefenderName | None = None


class BaseRow(_SettingsFields, frozen=True):
    task: str
    game: str
    model: str
    setting: str
    standard: bool
    partial: bool
    """Some of its cases or games have no scored trial."""
    settings_digest: str
    """Tells apart the rows of a model whose settings differ. A tournament's rows share one."""
    edition: int | None
    """Null for records in the `xiangqibench` format."""

    @property
    def label(self) -> str:
        """Return the model's name, with any `settings` in brackets."""
        return label(self.model, self.settings)


@dataclass(frozen=True)
class ScoredRow:
    """A row, and the trials that it was made of."""

    row: BaseRow
    by_case: list[list[TrialSummary]]
    """Each case's trials, from the earliest. A game is a case of its own."""
    order: tuple[Any, ...]
    """The row's sort key among the rows of its task and setting."""
    group: Group | None = None
    """The pooled trials, if the row's figures are pass rates."""
    shared_trial: TrialSummary | None = None
    """A trial with the row's shared settings, for an entrant that has had only a bye."""
    uncounted: frozenset[str] = frozenset()
    """The paths of games that the row's figures leave out."""

    @property
    def trials(self) -> list[TrialSummary]:
        return [trial for trials in self.by_case for trial in trials]

    @property
    def subject(self) -> Subject:
        return Subject(self.row.model, self.shared_trial or self.trials[0])


@dataclass(frozen=True)
class Scoring:
    """What a scorer is asked for."""

    trials_per_case: int
    split: str | None
    judgements: Judgements


Scorer = Callable[[Sequence[TrialSummary], Scoring], Iterable[ScoredRow]]
"""A function that makes the rows of one task's trials."""


def identity_fields(first: TrialSummary) -> dict[str, Any]:
    """Return the fields that name a row, given any one of its trials."""
    return {
        "task": first.task,
        "game": first.game,
        "model": first.model,
        "setting": first.setting,
        "settings_digest": first.settings_digest[:12],
        "edition": first.edition,
    }


def count_endings(trials: Iterable[TrialSummary]) -> dict[str, int]:
    return dict(sorted(Counter(trial.reason for trial in trials).items()))


def first_try_legal_rate(games: Sequence[GameFacts]) -> float | None:
    turns = sum(game.conduct.turns for game in games)
    return sum(game.conduct.legal_at_first_try for game in games) / turns if turns else None


def reply_fields(parts: Sequence[Totals | None]) -> dict[str, Any]:
    """Return the fields that sum up a row's replies, or none if some were not counted."""
    totals = Totals.sum(part for part in parts if part)
    if None in parts or not totals.replies:
        return {}
    tokens = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens")
    marked, guessed = totals.marked_moves or 0, totals.guessed_moves or 0
    return {
        "truncated_rate": totals.truncated / totals.replies,
        "refused_rate": totals.refused / totals.replies,
        "guessed_rate": guessed / (marked + guessed) if marked + guessed else None,
        **{name: getattr(totals.usage, name) for name in tokens if not totals.without_usage},
        "cost": None if totals.without_cost else totals.cost,
        "served_by": totals.served_by,
        "mixed_serving": len(totals.served_by) > 1,
    }
