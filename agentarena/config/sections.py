"""What the sections of a config share."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ModelWrapValidatorHandler,
    PositiveInt,
    model_validator,
)

from agentarena.core.engine import EngineOptions
from agentarena.core.errors import unknown_name


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


Name = Annotated[str, BeforeValidator(lower)]
Text = Annotated[str, BeforeValidator(_as_text)]
FilePath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]  # noqa: PTH111 (Path's raises for an unknown user)


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        super().__init__(unknown_name("key", key, known))
        self.key = key


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        validate_assignment=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    # On assignment, a "before" validator would be given the fields, and would drop those unset.
    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        return validate(cls._read_keys(data))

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


class EngineKeys(Section):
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
