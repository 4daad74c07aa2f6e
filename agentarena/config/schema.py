"""The keys of a config, with their types and defaults."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from agentarena.core.budgets import Budgets
from agentarena.core.cases import MAIN_SPLIT
from agentarena.core.engine import EngineOptions
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.modes import get_mode

BASELINES = ("random", "solver")
ENDPOINT_PROVIDERS = ("openai", "azure", "openai-responses", "anthropic")
Provider = Literal[
    "openai", "azure", "openai-responses", "anthropic", "random", "solver", "engine", "python"
]

PUZZLE_BUDGETS = {"max_invalid_actions_per_turn": 1, "max_no_command_per_turn": 1}
"""In a puzzle, the first illegal or missing move is the last."""

_STANDARD = Budgets()
_KEY_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(:-[^}]*)?\}")


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_words(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _as_location(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _mode_name(name: str) -> str:
    try:
        return get_mode(name).name
    except UserError as error:
        raise ValueError(str(error)) from None


Name = Annotated[str, BeforeValidator(_lower)]
Text = Annotated[str, BeforeValidator(_as_text)]
FilePath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]  # noqa: PTH111 (Path's raises for an unknown user)


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        super().__init__(unknown_name("key", key, known))
        self.key = key


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        validate_assignment=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict | str):
            return data
        given = cls._respell(data)
        if isinstance(given, str):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise UnknownKeyError(str(key), list(cls.model_fields))
        # An empty value means "not set".
        return {key: value for key, value in given.items() if value is not None and value != ""}

    @classmethod
    def _respell(cls, data: dict[str, Any] | str) -> dict[str, Any] | str:
        """Rewrite the other spellings that this section accepts."""
        return data


class EngineKeys(_Section):
    engine_path: FilePath | None = None
    nnue: FilePath | None = None
    depth: PositiveInt | None = None
    nodes: PositiveInt | None = None
    threads: PositiveInt = 1
    hash_mb: PositiveInt = 256
    options: dict[str, Text] = {}

    def engine_options(self) -> EngineOptions:
        return EngineOptions(
            engine_path=str(self.engine_path) if self.engine_path else None,
            nnue=str(self.nnue) if self.nnue else None,
            depth=self.depth,
            nodes=self.nodes,
            threads=self.threads,
            hash_mb=self.hash_mb,
            options=self.options,
        )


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


class Price(_Section):
    """Dollars a million tokens. Cached and cache-write tokens default to the input's price."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ModelConfig(EngineKeys):
    name: str = ""
    provider: Annotated[Provider, BeforeValidator(_lower)] = "openai"
    model: str | None = None
    base_url: str | None = Field(default=None, repr=False)
    api_key_env: str | None = None
    api_version: str | None = None
    max_tokens: PositiveInt | None = None
    temperature: NonNegativeFloat | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    reasoning_effort: Name | None = None
    extra_body: dict[str, JsonValue] = {}
    headers: dict[str, Text] = Field(default={}, repr=False)
    timeout: PositiveFloat = 600
    max_retries: NonNegativeInt | None = None
    stream: bool | None = None
    prompt_cache: bool = False
    template: FilePath | None = None
    price: Price | None = None

    @property
    def model_id(self) -> str:
        return self.model or self.name

    @classmethod
    def _respell(cls, data: dict[str, Any] | str) -> dict[str, Any]:
        given: dict[str, Any] = {"name": data} if isinstance(data, str) else dict(data)
        if key := given.pop("api_key", None):
            variable = _KEY_VARIABLE.fullmatch(str(key))
            if not variable:
                raise ValueError(
                    "a literal api_key is refused; put the key in an environment variable, "
                    "and name that with api_key_env"
                )
            if not variable[2] or os.environ.get(variable[1]):
                given["api_key_env"] = variable[1]
        if not given.get("provider") and not given.get("base_url"):
            name = _lower(given.get("model") or given.get("name"))
            given["provider"] = name if name in BASELINES else None
        if not given.get("name"):
            provider = _lower(given.get("provider"))
            unnamed = "engine" if provider == "engine" else None
            given["name"] = provider if provider in BASELINES else given.get("model") or unnamed
        return given

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable_name(cls, name: str | None) -> str | None:
        if name and not re.fullmatch(r"[A-Za-z_]\w{0,63}", name, re.ASCII):
            raise ValueError("this takes the name of an environment variable, not the key itself")
        return name

    @field_validator("base_url")
    @classmethod
    def _is_a_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise ValueError("this is not an address such as http://localhost:8000/v1")
        return url


class CasesConfig(_Section):
    split: Name = MAIN_SPLIT
    ids: Annotated[list[str], BeforeValidator(_as_list)] = []
    path: FilePath | None = None
    limit: PositiveInt | None = None
    mirror: bool = False


class PuzzlesConfig(_Section):
    path: Annotated[str | None, BeforeValidator(_as_location), Field(repr=False)] = None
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
            raise ValueError(f"min_rating is {self.min_rating}, above max_rating {self.max_rating}")
        return self


class BudgetsConfig(_Section):
    max_turns: PositiveInt = _STANDARD.max_turns
    max_actions_per_turn: PositiveInt = _STANDARD.max_actions_per_turn
    max_invalid_actions_per_turn: PositiveInt = _STANDARD.max_invalid_actions_per_turn
    max_simulate_per_turn: NonNegativeInt = _STANDARD.max_simulate_per_turn
    max_view_board_per_turn: NonNegativeInt = _STANDARD.max_view_board_per_turn
    max_simulate_steps: PositiveInt = _STANDARD.max_simulate_steps
    max_no_command_per_turn: PositiveInt = _STANDARD.max_no_command_per_turn

    def resolved(self) -> Budgets:
        return Budgets(**self.model_dump())


class RunConfig(_Section):
    trials: PositiveInt = 3
    workers: PositiveInt = 16
    output_dir: FilePath = Path("runs")
    seed: int = 0
    max_cost: NonNegativeFloat | None = None
    max_extra_attempts: NonNegativeInt = 3
    api_attempts: PositiveInt = 4
    api_backoff_s: NonNegativeFloat = 2
    executor: Annotated[Literal["local", "ray"], BeforeValidator(_lower)] = "local"
    verbose: bool = False


class Config(_Section):
    task: Annotated[Literal["endgame", "puzzle"], BeforeValidator(_lower)] = "endgame"
    game: Name = "xiangqi"
    protocol: Annotated[Literal["repl", "plain"], BeforeValidator(_lower)] = "repl"
    mode: Annotated[
        list[Annotated[str, AfterValidator(_mode_name)]],
        BeforeValidator(_as_list),
        Field(min_length=1),
    ] = ["sighted"]
    model: ModelConfig = Field(default_factory=ModelConfig)
    models: list[ModelConfig] = []
    defender: DefenderConfig = Field(default_factory=DefenderConfig)
    cases: CasesConfig = Field(default_factory=CasesConfig)
    puzzles: PuzzlesConfig = Field(default_factory=PuzzlesConfig)
    budgets: BudgetsConfig = Field(default_factory=BudgetsConfig)
    run: RunConfig = Field(default_factory=RunConfig)

    @classmethod
    def _respell(cls, data: dict[str, Any] | str) -> dict[str, Any] | str:
        if isinstance(data, str) or _lower(data.get("task")) != "puzzle":
            return data
        budgets = data.get("budgets") or {}
        if isinstance(budgets, dict):
            budgets = PUZZLE_BUDGETS | {key: n for key, n in budgets.items() if n is not None}
        game, protocol = data.get("game") or "chess", data.get("protocol") or "plain"
        return data | {"game": game, "protocol": protocol, "budgets": budgets}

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
            raise ValueError("give either model or models, not both")
        names = [model.name for model in self.models]
        for name in names:
            if not name:
                raise ValueError("each entry of models needs a name")
            if names.count(name) > 1:
                raise ValueError(f"two entries of models are named {name!r}")
        return self
