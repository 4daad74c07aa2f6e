"""The keys of `provider: command`."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from agentarena.config.sections import FilePath, Section, Text, as_list, lower

NO_SANDBOX = "none"


class SandboxConfig(Section):
    enabled: bool = True
    readable: Annotated[list[FilePath], BeforeValidator(as_list)] = []

    @classmethod
    def _normalize(cls, data: dict[str, Any] | str) -> dict[str, Any] | str:
        if isinstance(data, str) and lower(data) != NO_SANDBOX:
            raise ValueError(f"this takes `{NO_SANDBOX}`, or `readable` with a list of paths")
        return {"enabled": False} if isinstance(data, str) else data


def _as_arguments(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError('no shell reads this, so give a list, such as [my-agent, "{prompt}"]')
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        raise ValueError('put quotes around an argument with braces or a colon, as in "{prompt}"')
    return value


def _without_zero_bytes(command: list[str]) -> list[str]:
    if any("\0" in argument for argument in command):
        raise ValueError("an argument cannot hold a zero byte")
    return command


Arguments = Annotated[
    list[Text], BeforeValidator(_as_arguments), AfterValidator(_without_zero_bytes)
]
