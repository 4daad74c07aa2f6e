"""Where a model's calls go, and with which key."""

import os
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit, urlunsplit

from agentarena.config.schema import ModelConfig
from agentarena.core.errors import UserError


@dataclass(frozen=True)
class Vendor:
    key_variable: str
    url_variable: str
    url: str | None
    hosts: tuple[str, ...]
    """Its own hosts, or with a leading dot its domains."""

    def owns(self, url: str) -> bool:
        host = urlsplit(url).hostname or ""
        return any(host.endswith(own) if own[0] == "." else host == own for own in self.hosts)


OPENAI = Vendor(
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "https://api.openai.com/v1",
    ("api.openai.com", ".api.openai.com"),
)


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    key: str | None = field(repr=False)
    key_variable: str | None

    @property
    def base_url(self) -> str:
        return urlunsplit(urlsplit(self.url)._replace(query="", fragment=""))

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query))


def find_url(model: ModelConfig, vendor: Vendor) -> str:
    url = model.base_url or os.environ.get(vendor.url_variable) or vendor.url
    if not url:
        raise UserError(f"{model.name}: provider {model.provider} needs base_url")
    return url


def find_address(model: ModelConfig, vendor: Vendor) -> Address:
    """The vendor's default key is never sent to someone else's `base_url`."""
    url = find_url(model, vendor)
    variable = model.api_key_env
    if not variable and (not model.base_url or vendor.owns(url)):
        variable = vendor.key_variable
    key = os.environ.get(variable, "").strip() if variable else ""
    if not key and (model.api_key_env or (vendor.owns(url) and not model.headers)):
        # A key pasted in place of the variable's name must not be repeated.
        name = variable if variable and variable.isupper() else "that api_key_env names"
        raise UserError(
            f"{model.name}: the environment variable {name} holds no API key; set it, "
            "or give base_url for a server that needs none"
        )
    if not (key.isascii() and key.isprintable()):
        raise UserError(f"{model.name}: the key in {variable} has characters that no key has")
    return Address(url, key or None, variable if key else None)
