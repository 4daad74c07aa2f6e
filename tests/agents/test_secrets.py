"""No secret is stored or shown, even when the server echoes it."""

import base64
import html
import json
import logging
import traceback
from urllib.parse import quote, quote_plus

import pytest

from agentarena import UserError, replay
from agentarena.config.model_schema import ModelConfig
from agentarena.config.secrets import HIDDEN, Secrets
from tests.agents.bench import LOOK, RESIGN
from tests.agents.formats import Said
from tests.agents.server import Response, as_page

# Each has "hush" in it, which no escaping changes.
KEY, TOKEN, PASSWORD = "sk-hush/key+0123456789", "hush-t0k", "hush<p@ss>"
LOGIN = base64.b64encode(f"me:{PASSWORD}".encode()).decode()


@pytest.fixture
def secret_keys(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)

    def keys(bench):
        url = bench.server.url.replace("//", f"//me:{quote(PASSWORD)}@")
        return {
            "base_url": f"{url}?code=hush%2Fquery1",
            "api_key_env": "MY_KEY",
            "headers": {"X-Pass": f"Bearer {TOKEN}"},
            "extra_body": {"upstream": {"api_key": "hush-in-the-body"}},
        }

    return keys


def echo(request):
    upstream = request.body["upstream"]
    sent = [value for _, value in request.headers.items() if "hush" in value or LOGIN in value]
    return f"you sent {KEY} {TOKEN} {PASSWORD} {request.path} {upstream} {sent}"


def assert_no_secret(*texts):
    for text in texts:
        assert "hush" not in text
        assert LOGIN not in text


def stored(bench):
    return [path.read_text("utf-8") for path in bench.folder.rglob("*") if path.is_file()]


def test_nothing_stored_logged_or_raised_holds_a_secret(bench, secret_keys, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "agentarena")
    monkeypatch.setattr(logging.getLogger("agentarena"), "propagate", True)
    wire, keys = bench.format, secret_keys(bench)
    bench.script(
        lambda r: Said(f"{echo(r)}\n{LOOK}", echo(r), model=KEY, pieces=40),
        lambda r: wire.error(500, echo(r), x_echo=KEY),
        lambda r: as_page(html.escape(f"{KEY} {PASSWORD}")),
        lambda r: Response([], headers={"Bad Header": KEY}),
        lambda r: wire.error(400, echo(r)),
        lambda r: wire.error(401, echo(r)),
    )
    report = bench.run(**keys)
    assert f"you sent {HIDDEN}" in report.unscored[0].reason
    with pytest.raises(UserError, match="you sent") as caught:
        bench.run(**keys)
    assert "hush" not in repr(caught.value.__context__)
    assert HIDDEN in bench.journals()[0].read_text("utf-8")
    assert_no_secret(repr(report), *traceback.format_exception(caught.value), *stored(bench))

    assert bench.run({"model_aliases": [HIDDEN, "served-1"]}, **keys).finished
    assert "trying again" in caplog.text
    assert "HTTP Request" in caplog.text
    assert_no_secret(caplog.text, *stored(bench))
    assert [result.ok for result in replay(bench.folder)] == [True]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_the_verbose_command_shows_no_secret(bench_for, provider, secret_keys, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_LOG", "debug")
    bench = bench_for(provider)
    bench.script(
        echo,
        lambda r: bench.format.error(500, echo(r)),
        lambda r: bench.format.error(401, echo(r)),
    )
    done = bench.command("-v", "--limit", 1, "--trials", 1, **secret_keys(bench))
    assert done.returncode == 2
    assert done.stderr.count(f"you sent {HIDDEN}") >= 2
    assert_no_secret(done.stdout, done.stderr, *stored(bench))


def test_a_secret_is_hidden_however_it_is_escaped():
    secret = 'a/b+c "d" <e>\\f'
    secrets = Secrets(ModelConfig(name="m"), secret)
    in_json = json.dumps(secret)[1:-1]
    for form in (
        quote(secret),
        quote(secret, safe=""),
        quote_plus(secret),
        html.escape(secret),
        repr(secret)[1:-1],
        in_json,
        in_json.replace("/", "\\/"),
    ):
        assert secrets.hide(f"[{form}]") == f"[{HIDDEN}]"


def test_the_parts_of_a_header_are_hidden():
    headers = {"Cookie": "a=crumb-1; b=crumb-2", "Proxy-Authorization": f"Basic {LOGIN}"}
    secrets = Secrets(ModelConfig(name="m", headers=headers))
    assert secrets.hide(f"crumb-1 crumb-2 {PASSWORD}") == " ".join([HIDDEN] * 3)


def test_a_value_that_could_be_play_or_is_the_models_id_stays_in_a_reply():
    values = ["resign", "g5g9", "view_board", "get_legal_moves", "vendor/model-70b"]
    headers = {f"X-{n}": value for n, value in enumerate(values)}
    secrets = Secrets(ModelConfig(name="m", model="vendor/model-70b", headers=headers))
    assert secrets.hide_in_reply(" ".join(values)) == " ".join(values)


def test_only_credentials_are_removed_from_a_reply(bench):
    token, plain = "hush0123456789abcdef", "This chess endgame is hard, as in the-red-team's notes."
    headers = {"X-Title": "chess endgame", "X-Session-Name": "chess endgame", "X-Odd": token}
    headers |= {"X-Api-Key": "hush, in plain words", "X-Other": "Bearer hush-t0k"}
    [reply] = bench.play(
        f"{plain} {token} hush, in plain words hush-t0k hush-sig\n{RESIGN}",
        headers=headers,
        base_url=f"{bench.server.url}?team=the-red-team&sig=hush-sig",
    )
    assert reply["content"] == f"{plain} {' '.join([HIDDEN] * 4)}\n{RESIGN}"


def test_a_label_with_a_digit_is_no_credential_but_a_uuid_is():
    label, uuid = "mate-in-2-puzzles", "123e4567-e89b-12d3-a456-426614174000"
    secrets = Secrets(ModelConfig(name="m", headers={"X-Project-Code": label, "X-Odd": uuid}))
    assert secrets.hide_in_reply(f"{label} {uuid}") == f"{label} {HIDDEN}"


def test_stored_settings_hide_every_headers_value():
    secrets = Secrets(ModelConfig(name="m", headers={"X-Title": "chess endgame"}))
    assert secrets.hide_in_data({"user": "chess endgame"}) == {"user": HIDDEN}
