"""One provider, its server and an output folder, joined as a user's config would join them."""

import json

import anyio

from agentarena import run_suite
from agentarena.agents.base import Prompt, endpoint_provider
from agentarena.config.model_schema import ModelConfig
from agentarena.core.messages import Message
from tests.agents.formats import FORMATS, Said
from tests.agents.server import Response, as_json, as_stream
from tests.support.running import arena, fenced, quick_config, records_in

RESIGN = fenced("resign")
LOOK = fenced("history")
PROMPT = Prompt([Message("system", "the rules"), Message("user", "go")], None, None, None, "")


class Bench:
    def __init__(self, provider, streams, server, folder):
        self.provider, self.streams, self.server, self.folder = provider, streams, server, folder
        self.format = FORMATS[provider]()
        self.requests = server.requests
        self.script()

    def on_request(self, respond):
        """`respond` returns a `Response`, or what the model says."""

        def respond_in_format(request):
            answer = respond(request)
            return answer if isinstance(answer, Response) else self.format.answer(request, answer)

        self.server.respond = respond_in_format

    def script(self, *answers):
        """An answer, or a function that makes one, for each request. After them it resigns."""
        first = len(self.requests)

        def respond(request):
            at = request.number - first
            answer = answers[at] if at < len(answers) else RESIGN
            return answer(request) if callable(answer) else answer

        self.on_request(respond)

    def changed(self, change, said=None):
        """An answer in the API's form, after `change` has had each object in it."""
        said = said or Said(RESIGN, pieces=1)

        def walk(data):
            if isinstance(data, list):
                return [walk(item) for item in data]
            if isinstance(data, dict):
                return change({key: walk(value) for key, value in data.items()})
            return data

        def respond(request):
            if request.body.get("stream"):
                return as_stream(self.format.encode(walk(self.format.events(said, request))))
            return as_json(walk(self.format.body(said)))

        return respond

    def model(self, **keys):
        return {
            "name": "m",
            "provider": self.provider,
            "base_url": self.server.url,
            "stream": self.streams,
            "max_tokens": 4096,
        } | keys

    def config(self, run=None, limit=1, **keys):
        overrides = {f"run.{key}": value for key, value in (run or {}).items()}
        overrides |= {"model": self.model(**keys), "cases.limit": limit}
        return quick_config(self.folder, overrides)

    def command(self, *flags, **keys):
        """`arena run`, in a process of its own."""
        file = self.folder.with_name("run.yaml")
        config = {
            "model": self.model(**keys),
            "defender": {"backend": "solver", "fallback_depth": 0},
            "run": {"api_backoff_s": 0},
        }
        file.write_text(json.dumps(config), encoding="utf-8")
        return arena("run", "-c", file, "-o", self.folder, *flags)

    def run(self, run=None, limit=1, **keys):
        return run_suite(self.config(run, limit, **keys))

    def ask(self, *answers, prompt=PROMPT, accepted=lambda: None, **keys):
        """What one try returns or raises, with no run around it."""

        async def once():
            provider = endpoint_provider(ModelConfig(**self.model(**keys)))
            try:
                return await provider.reply(prompt, accepted)
            except Exception as error:
                return error
            finally:
                await provider.aclose()

        self.script(*answers)
        return anyio.run(once)

    def play(self, *answers, run=None, **keys):
        """The replies in the record of one trial."""
        self.script(*answers)
        report = self.run(run, **keys)
        assert report.finished, report.unscored
        return self.replies()

    def records(self):
        return records_in(self.folder)

    def record(self):
        [record] = self.records()
        return record

    def replies(self):
        return [message for message in self.record()["messages"] if message["role"] == "assistant"]

    def journals(self):
        return sorted(self.folder.rglob("*.journal"))

    def replies_before(self, request):
        return sum(turn["role"] == "assistant" for turn in self.format.turns(request))
