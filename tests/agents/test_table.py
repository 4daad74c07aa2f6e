"""A provider is one class and one entry in the table."""

import subprocess
import sys

import pytest

from agentarena import UserError, load_config, replay, run_suite
from agentarena.agents.base import Provider
from agentarena.agents.replies import make_reply
from agentarena.config.providers import PROVIDERS, ProviderEntry
from agentarena.core.messages import Usage
from tests.agents.bench import RESIGN
from tests.support.running import quick_config, records_in


class Quitter(Provider):
    def __init__(self, model):
        self.model = model

    async def reply(self, prompt, accepted):
        return make_reply(f"{self.model.model_id} gives up\n{RESIGN}", usage=Usage(5, 5))


def test_a_new_provider_runs_and_is_priced_by_its_entry(tmp_path, monkeypatch):
    entry = ProviderEntry(f"{__name__}:Quitter", keys=("temperature",), is_free=True)
    monkeypatch.setitem(PROVIDERS, "quitter", entry)
    model = {"name": "q", "provider": "Quitter", "temperature": 0.5}
    assert run_suite(quick_config(tmp_path, {"model": model, "cases.limit": 1})).finished
    [record] = records_in(tmp_path)
    assert record["settings"]["model"] == {"provider": "quitter", "model": "q", "temperature": 0.5}
    reply = next(message for message in record["messages"] if message["role"] == "assistant")
    assert (reply["content"], reply["cost"]) == (f"q gives up\n{RESIGN}", 0)
    assert [result.ok for result in replay(tmp_path)] == [True]


@pytest.mark.parametrize("name", ["opnai", "mcp", 7])
def test_a_config_names_only_the_providers_that_can_be_made(name):
    with pytest.raises(UserError, match=f"should be 'openai', .* or 'command', not '?{name}"):
        load_config({"model": {"name": "m", "provider": name}})


def test_reading_a_config_imports_no_sdk():
    code = (
        "import sys, agentarena.running.entrants; from agentarena import load_config;"
        "assert load_config({'model': 'm'}).model.calls_endpoint;"
        "print(sorted({'openai', 'anthropic'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
