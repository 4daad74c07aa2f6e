"""The keys of matches and tournaments."""

from typing import Annotated, Any, Literal, Self

from msgspec.structs import replace
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from agentarena.config.model_schema import ModelConfig
from agentarena.config.sections import (
    EngineKeys,
    FilePath,
    MistakeError,
    Name,
    Section,
    as_list,
    lower,
)
from agentarena.core.engine import EngineOptions

_SWITCH = {"true": True, "on": True, "false": False, "off": False, "no": False, "none": False}


class OpponentConfig(EngineKeys):
    """An engine, or with `model` another agent."""

    name: str | None = None
    engine: Name = "auto"
    hash_mb: PositiveInt = 16
    model: ModelConfig | None = None
    games: PositiveInt | None = None
    timeout: PositiveFloat = 600

    @classmethod
    def _respell(cls, data: dict[str, Any] | str) -> dict[str, Any]:
        given: dict[str, Any] = {"engine": data} if isinstance(data, str) else dict(data)
        if lower(given.get("engine")) == "random" and not given.get("model"):
            given["model"] = given.pop("engine")
        return given

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.model and not self.model.name:
            raise ValueError("its model needs a name")
        if self.model and (keys := sorted(self.model_fields_set - {"name", "model", "games"})):
            raise ValueError(f"{keys[0]} is for an engine, and this opponent is {self.model.name}")
        return self

    @property
    def label(self) -> str:
        if name := self.name or (self.model and self.model.name):
            return name
        limits = {"skill": self.skill, "depth": self.depth, "nodes": self.nodes}
        engine = "engine" if self.engine == "auto" else self.engine
        return "-".join([engine, *(f"{key}{n}" for key, n in limits.items() if n is not None)])

    def engine_options(self) -> EngineOptions:
        return replace(super().engine_options(), history=True)


class JudgeConfig(Section):
    """It has no `threads` or `options`: with either, its figures might not repeat."""

    enabled: bool = True
    engine: Name = "auto"
    engine_path: FilePath | None = None
    nnue: FilePath | None = None
    depth: PositiveInt = 20
    hash_mb: PositiveInt = 16
    timeout: PositiveFloat = 600

    def engine_options(self) -> EngineOptions:
        keys = self.model_dump(include={"engine_path", "nnue", "depth", "hash_mb"})
        return EngineKeys(**keys).engine_options()


def _as_switch(value: Any) -> Any:
    word = str(value).strip().lower()
    return {"enabled": _SWITCH[word]} if word in _SWITCH else value


class MatchConfig(Section):
    opponents: Annotated[list[OpponentConfig], BeforeValidator(as_list)] = []
    """None listed means the game's standard ones."""
    judge: Annotated[JudgeConfig, BeforeValidator(_as_switch)] = Field(default_factory=JudgeConfig)
    retries: NonNegativeInt = 3
    max_plies: PositiveInt = 200
    openings: FilePath | None = None

    @model_validator(mode="after")
    def _opponents_are_distinct(self) -> Self:
        labels = [opponent.label for opponent in self.opponents]
        for index, label in enumerate(labels):
            if label in labels[:index]:
                problem = f"two opponents are called {label!r}; give each a name"
                raise MistakeError(problem, "opponents", index)
        return self


def _as_system(value: Any) -> Any:
    return "-".join(lower(value).replace("_", " ").split()) if isinstance(value, str) else value


class TournamentConfig(Section):
    system: Annotated[Literal["swiss", "round-robin"], BeforeValidator(_as_system)] = "swiss"
    rounds: PositiveInt | None = None
    games_per_pairing: PositiveInt = 1
    baseline: str | None = None
