"""The keys of a config, with their types and defaults."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from agentarena.config.match_schema import MatchConfig, TournamentConfig
from agentarena.config.model_schema import ModelConfig
from agentarena.config.sections import (
    EngineKeys,
    FilePath,
    MistakeError,
    Name,
    Section,
    as_list,
    as_location,
    lower,
)
from agentarena.config.shards import Shard
from agentarena.core.budgets import Budgets
from agentarena.core.cases import MAIN_SPLIT
from agentarena.core.errors import UserError
from agentarena.core.modes import get_mode

PUZZLE_BUDGETS = {"max_invalid_actions_per_turn": 1, "max_no_command_per_turn": 1}
"""In a puzzle, the first illegal or missing move is the last."""

_STANDARD = Budgets()
_PROTOCOL_BY_TASK = {"puzzle": "plain", "match": "tags", "tournament": "tags"}
_SET_BY_MATCH = {
    "max_turns": "max_plies",
    "max_invalid_actions_per_turn": "retries",
    "max_no_command_per_turn": "retries",
}


def _as_words(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _shard_text(text: str | None) -> str | None:
    return text and str(Shard.parse(text))


def _mode_name(name: str) -> str:
    try:
        return get_mode(name).name
    except UserError as error:
        raise ValueError(str(error)) from None


class DefenderConfig(EngineKeys):
    backend: Name = "auto"
    fallback_depth: NonNegativeInt | None = None
    timeout: PositiveFloat = 600

    @classmethod
    def _respell(cls, data: dict[str, Any] | str) -> dict[str, Any]:
        return {"backend": data} if isinstance(data, str) else data

    @field_validator("backend")
    @classmethod
    def _rule_is_solver(cls, backend: str) -> str:
        return "solver" if backend == "rule" else backend


class CasesConfig(Section):
    split: Name = MAIN_SPLIT
    ids: Annotated[list[str], BeforeValidator(as_list)] = []
    path: FilePath | None = None
    limit: PositiveInt | None = None
    mirror: bool = False


class PuzzlesConfig(Section):
    path: Annotated[str | None, BeforeValidator(as_location), Field(repr=False)] = None
    """A file, a URL, or the name of a game's database."""
    num_puzzles: PositiveInt = 100
    seed: NonNegativeInt | None = None
    min_rating: int = 400
    max_rating: int = 600
    themes: Annotated[list[str], BeforeValidator(_as_words)] = ["mateIn2"]
    show_legal_moves: bool = True

    @model_validator(mode="after")
    def _range_is_not_empty(self) -> Self:
        if self.min_rating > self.max_rating:
            problem = f"min_rating is {self.min_rating}, above max_rating {self.max_rating}"
            raise MistakeError(problem, "min_rating")
        return self


class BudgetsConfig(Section):
    max_turns: PositiveInt = _STANDARD.max_turns
    max_actions_per_turn: PositiveInt = _STANDARD.max_actions_per_turn
    max_invalid_actions_per_turn: PositiveInt = _STANDARD.max_invalid_actions_per_turn
    max_simulate_per_turn: NonNegativeInt = _STANDARD.max_simulate_per_turn
    max_view_board_per_turn: NonNegativeInt = _STANDARD.max_view_board_per_turn
    max_simulate_steps: PositiveInt = _STANDARD.max_simulate_steps
    max_no_command_per_turn: PositiveInt = _STANDARD.max_no_command_per_turn


class RunConfig(Section):
    trials: PositiveInt = 3
    workers: PositiveInt = 16
    output_dir: FilePath = Path("runs")
    seed: int = 0
    max_cost: NonNegativeFloat | None = None
    max_extra_attempts: NonNegativeInt = 3
    api_attempts: PositiveInt = 4
    api_backoff_s: NonNegativeFloat = 2
    executor: Annotated[Literal["local", "ray"], BeforeValidator(lower)] = "local"
    shard: Annotated[str | None, AfterValidator(_shard_text)] = None
    verbose: bool = False


class Config(Section):
    task: Annotated[Literal["endgame", "puzzle", "match", "tournament"], BeforeValidator(lower)] = (
        "endgame"
    )
    game: Name = "xiangqi"
    protocol: Annotated[Literal["repl", "tags", "plain"], BeforeValidator(lower)] = "repl"
    mode: Annotated[
        list[Annotated[str, AfterValidator(_mode_name)]],
        BeforeValidator(as_list),
        Field(min_length=1),
    ] = ["sighted"]
    model: ModelConfig = Field(default_factory=ModelConfig)
    models: list[ModelConfig] = []
    defender: DefenderConfig = Field(default_factory=DefenderConfig)
    cases: CasesConfig = Field(default_factory=CasesConfig)
    puzzles: PuzzlesConfig = Field(default_factory=PuzzlesConfig)
    match: MatchConfig = Field(default_factory=MatchConfig)
    tournament: TournamentConfig = Field(default_factory=TournamentConfig)
    budgets: BudgetsConfig = Field(default_factory=BudgetsConfig)
    run: RunConfig = Field(default_factory=RunConfig)

    @classmethod
    def _respell(cls, data: dict[str, Any] | str) -> dict[str, Any] | str:
        if isinstance(data, str) or str(task := lower(data.get("task"))) not in _PROTOCOL_BY_TASK:
            return data
        budgets = data.get("budgets") or {}
        if task == "puzzle" and isinstance(budgets, dict):
            budgets = PUZZLE_BUDGETS | {key: n for key, n in budgets.items() if n is not None}
        game, protocol = (
            data.get("game") or "chess",
            data.get("protocol") or _PROTOCOL_BY_TASK[task],
        )
        return data | {"game": game, "protocol": protocol, "budgets": budgets}

    @property
    def plays_whole_games(self) -> bool:
        return self.task in ("match", "tournament")

    def resolved_budgets(self) -> Budgets:
        budgets = self.budgets.model_dump()
        if self.plays_whole_games:
            limits = {"max_plies": self.match.max_plies, "retries": self.match.retries + 1}
            for key, source in _SET_BY_MATCH.items():
                if key in self.budgets.model_fields_set and budgets[key] != limits[source]:
                    raise UserError(f"budgets.{key} is not for a {self.task}; set match.{source}")
                budgets[key] = limits[source]
        return Budgets(**budgets)

    @property
    def modes(self) -> list[str]:
        return list(dict.fromkeys(self.mode))

    @property
    def entrants(self) -> list[ModelConfig]:
        """The models to run, whether `model` or `models` names them."""
        return self.models or ([self.model] if self.model.name else [])

    @model_validator(mode="after")
    def _models_are_distinct(self) -> Self:
        if self.models and self.model.name:
            raise MistakeError("give either model or models, not both", "model")
        names = [model.name for model in self.models]
        for index, name in enumerate(names):
            if not name:
                raise MistakeError("each entry of models needs a name", "models", index)
            if name in names[:index]:
                raise MistakeError(f"two entries of models are named {name!r}", "models", index)
        return self
