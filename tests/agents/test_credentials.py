"""A credential goes where it is meant to, and nowhere else."""

import base64

import pytest

from agentarena import UserError
from agentarena.agents.base import provider_class
from agentarena.agents.http.address import Address
from agentarena.config.model_schema import ModelConfig
from tests.agents.bench import RESIGN
from tests.agents.server import Response, serve

KEY_HEADERS = ("Authorization", "api-key", "x-api-key")
AMBIENT = (
    "OPENAI_API_KEY",
    "OPENAI_ADMIN_KEY",
    "OPENAI_ORG_ID",
    "OPENAI_PROJECT_ID",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AZURE_OPENAI_AD_TOKEN",
)


@pytest.fixture
def ambient(monkeypatch):
    for name in AMBIENT:
        monkeypatch.setenv(name, f"ambient-{name}")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Team: ambient-team\nauthorization: ambient\nX-Api-Key: ambient")


def vendor_of(provider):
    return provider_class(ModelConfig(name="m", provider=provider)).vendor


def keys_in(request):
    return {name: values for name in KEY_HEADERS if (values := request.headers.get_all(name))}


def headers_for(provider, key):
    bearer = {"Authorization": [f"Bearer {key}"]}
    return {"azure": {"api-key": [key]}, "anthropic": bearer | {"x-api-key": [key]}}.get(
        provider, bearer
    )


def test_a_base_url_needs_no_key_and_is_sent_nothing_ambient(plain, ambient, monkeypatch):
    if plain.provider != "azure":
        monkeypatch.setenv("AZURE_OPENAI_API_KEY", "ambient-azure")
    plain.play()
    assert keys_in(plain.requests[0]) == {}
    assert "ambient" not in str(plain.requests[0].headers)


def test_the_named_key_alone_is_sent(plain, ambient, monkeypatch):
    monkeypatch.setenv("MY_KEY", " my-key\n")
    plain.play(api_key_env="MY_KEY")
    assert keys_in(plain.requests[0]) == headers_for(plain.provider, "my-key")
    assert "ambient" not in str(plain.requests[0].headers)


def test_azures_default_key_goes_to_its_base_url(bench_for, ambient, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    bench = bench_for("azure")
    bench.play()
    assert keys_in(bench.requests[0]) == {"api-key": ["azure-key"]}


def test_an_address_from_the_sdks_variable_gets_the_sdks_key(plain, monkeypatch):
    vendor = vendor_of(plain.provider)
    monkeypatch.setenv(vendor.url_variable, plain.server.url)
    monkeypatch.setenv(vendor.key_variable, "default-key")
    monkeypatch.setenv(vendor.headers_variable, "X-Team: blue")
    plain.play(base_url=None)
    [request] = plain.requests
    assert keys_in(request) == headers_for(plain.provider, "default-key")
    assert request.headers.get_all("X-Team") == (None if plain.provider == "azure" else ["blue"])


def test_the_users_headers_win_in_any_case(plain, monkeypatch):
    monkeypatch.setenv("MY_KEY", "my-key")
    plain.play(api_key_env="MY_KEY", headers={"AUTHORIZATION": "Token mine", "X-Title": "arena"})
    headers = plain.requests[0].headers
    assert (headers.get_all("Authorization"), headers["X-Title"]) == (["Token mine"], "arena")


def test_a_login_in_the_url_is_sent_as_basic_auth(plain):
    plain.play(base_url=plain.server.url.replace("//", "//me:p%40ss%2Fword@"))
    login = base64.b64encode(b"me:p@ss/word").decode()
    assert keys_in(plain.requests[0]) == {"Authorization": [f"Basic {login}"]}


@pytest.mark.parametrize(
    ("login", "keys", "source"),
    [
        ("", {}, "none was sent"),
        ("", {"api_key_env": "MY_KEY"}, "from MY_KEY"),
        ("me:word@", {"api_key_env": "MY_KEY"}, "the login in base_url"),
        ("", {"headers": {"authorization": "Token mine"}}, "headers.Authorization"),
    ],
)
def test_a_401_says_which_credential_was_sent(bench_for, monkeypatch, login, keys, source):
    monkeypatch.setenv("MY_KEY", "my-key")
    bench = bench_for("openai")
    bench.script(bench.format.error(401))
    with pytest.raises(UserError, match=source):
        bench.run(base_url=bench.server.url.replace("//", f"//{login}"), **keys)


def test_a_redirect_carries_credentials_only_within_the_same_origin(plain, monkeypatch):
    monkeypatch.setenv("MY_KEY", "my-key")
    with serve(lambda request: plain.format.answer(request, RESIGN)) as elsewhere:
        plain.play(
            Response([], 307, headers={"Location": "/moved"}),
            Response([], 307, headers={"Location": elsewhere.url}),
            api_key_env="MY_KEY",
            headers={"X-Pass": "my-pass"},
        )
    assert keys_in(plain.requests[1]) == headers_for(plain.provider, "my-key")
    assert "my-" not in str(elsewhere.requests[0].headers)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"api_key_env": "UNSET_KEY"}, "UNSET_KEY holds no API key"),
        ({"api_key_env": "hush_pasted_key"}, "holds no API key"),
        ({"api_key_env": "BROKEN_KEY"}, "BROKEN_KEY has characters"),
        ({"headers": {"X-Pass": "hush\nhush"}}, "headers.X-Pass must be one line"),
        ({"headers": {"X-Pass: hush": "x"}}, "a name in headers"),
        ({"base_url": None}, "OPENAI_BASE_URL is not an address"),
    ],
)
def test_an_unusable_credential_is_refused_unquoted(bench_for, monkeypatch, keys, complaint):
    bench = bench_for("openai")
    monkeypatch.setenv("BROKEN_KEY", "hush\nhush")
    monkeypatch.setenv("OPENAI_BASE_URL", "hush@127.0.0.1")
    with pytest.raises(UserError, match=complaint) as caught:
        bench.run(**keys)
    assert "hush" not in str(caught.value)
    assert not bench.requests


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_only_the_vendors_own_host_counts_as_the_vendor(provider, monkeypatch):
    """Addresses are only worked out here: nothing is sent."""
    vendor = vendor_of(provider)

    def key_for(url):
        return Address(ModelConfig(name="m", base_url=url), vendor).key

    with pytest.raises(UserError, match=vendor.key_variable):
        key_for(None)
    monkeypatch.setenv(vendor.key_variable, "default-key")
    host = vendor.hosts[0]
    assert key_for(None) == key_for(vendor.url) == "default-key"
    assert key_for(f"https://{host}.example") is key_for(f"https://{host}@example") is None
