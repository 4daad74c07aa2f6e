"""Where a model's calls go, and with which credentials."""

import os
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from agentarena.config.model_schema import AN_ADDRESS, ModelConfig, is_address
from agentarena.config.secrets import Secrets, basic_login, public_url
from agentarena.core.errors import UserError

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")


@dataclass(frozen=True)
class Vendor:
    key_variable: str
    url_variable: str
    url: str | None
    """The default address, or None where each customer has an address of their own."""
    hosts: tuple[str, ...]
    """The vendor's own hosts, or with a leading dot its domains."""
    headers_variable: str
    """The variable in which the SDK looks for headers to add to every request."""

    def owns(self, url: str) -> bool:
        host = urlsplit(url).hostname or ""
        return any(host.endswith(own) if own[0] == "." else host == own for own in self.hosts)


class Address:
    """Worked out from a model's keys and the environment. Raises `UserError` where it cannot be."""

    def __init__(self, model: ModelConfig, vendor: Vendor) -> None:
        url = model.base_url or os.environ.get(vendor.url_variable, "").strip() or vendor.url
        if not url:
            raise UserError(f"{model.name}: provider {model.provider} needs base_url")
        if not is_address(url):
            raise UserError(f"{vendor.url_variable} is not {AN_ADDRESS}")
        self.base_url = public_url(url).rstrip("/")
        self.query = dict(parse_qsl(urlsplit(url).query, keep_blank_values=True))
        self.is_vendors = vendor.owns(url)
        # What the SDK's own variables hold is never sent to someone else's `base_url`.
        is_default = vendor.url is not None and (not model.base_url or self.is_vendors)
        default_variable = vendor.key_variable if is_default or vendor.url is None else None
        variable = model.api_key_env or default_variable
        self.key = _key(model, variable, is_needed=self.is_vendors and not model.headers)
        lines = (line.partition(":") for line in os.getenv(vendor.headers_variable, "").split("\n"))
        ambient = {name.strip(): value.strip() for name, colon, value in lines if colon}
        self.secrets = Secrets(model, self.key, url, ambient.items())
        self._ambient = ambient if is_default else dict.fromkeys([*ambient, *_ACCOUNT_HEADERS])
        self._own = _own_headers(model)

        self.key_source = (
            f"from {variable}" if self.key else "none was sent: name it with api_key_env"
        )
        if "authorization" in self._own:
            self.key_source = "headers.Authorization is sent in place of a bearer key"
        elif login := basic_login(url):
            self._own["authorization"] = f"Basic {login}"
            self.key_source = "the login in base_url is sent in place of a bearer key"

    def headers(self, for_key: dict[str, str]) -> dict[str, str | None]:
        """Return the headers that say who is calling, with None for those that must not be sent."""
        layers = ({"authorization": None}, self._ambient, for_key, self._own)
        return {name.lower(): value for layer in layers for name, value in layer.items()}


def _key(model: ModelConfig, variable: str | None, *, is_needed: bool) -> str | None:
    key = os.environ.get(variable, "").strip() if variable else ""
    if not key and (model.api_key_env or is_needed):
        # A key pasted in place of the variable's name must not be repeated.
        name = variable if variable and variable.isupper() else "that api_key_env names"
        other_way = "drop api_key_env" if model.api_key_env else "give base_url"
        raise UserError(
            f"{model.name}: the environment variable {name} holds no API key; set it, "
            f"or {other_way} for a server that needs none"
        )
    if not (key.isascii() and key.isprintable()):
        raise UserError(f"{model.name}: the key in {variable} has characters that no key has")
    return key or None


def _own_headers(model: ModelConfig) -> dict[str, str]:
    """Return `model.headers`, checked here since the transport's complaint would quote a value."""
    for name, value in model.headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise UserError(f"{model.name}: a name in headers is not one that HTTP allows")
        if not (value.strip().isascii() and value.strip().isprintable()):
            raise UserError(f"{model.name}: headers.{name} must be one line of ASCII text")
    return {name.lower(): value.strip() for name, value in model.headers.items()}
