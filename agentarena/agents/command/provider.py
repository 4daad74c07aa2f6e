"""`provider: command`, whose reply is the next tool call of the program that plays a trial."""

import asyncio
import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import anyio
import anyio.to_thread

from agentarena.agents.base import CallError, ForfeitError, Prepared, Prompt, Provider
from agentarena.agents.command.fence import Fence
from agentarena.agents.command.program import Launch, Program, unfenced
from agentarena.agents.mcp.sitting import Sitting
from agentarena.agents.session import Session
from agentarena.config.command_schema import NO_SANDBOX
from agentarena.config.model_schema import ModelConfig
from agentarena.config.publishing import public_command
from agentarena.config.schema import Config
from agentarena.config.secrets import Secrets
from agentarena.core.engine import refuse_unused_keys
from agentarena.core.errors import UserError
from agentarena.core.messages import Message
from agentarena.core.results import Reason
from agentarena.system.extras import require
from agentarena.system.log import log

_PROMPT = (
    "You are to play one game of {game} with the tools of the arena's MCP server, and win it if "
    "you can. Call start_game for the rules and the position, then play with the other tools, one "
    "call at a time, until you are told that the game is over. You lose if you stop before then, "
    "or if you {limits}."
)
_RESUMED = (
    " You were stopped during this game through no fault of yours, and it goes on from where it "
    "stood. start_game tells you what has happened so far."
)
_TICK_SECONDS = 0.1
_LAST_WORDS_SECONDS = 1
_HALT_SECONDS = 0.5
_KILLED = (128 + 9, 128 + 15)
_MOST_STARTS = 3
_LONGEST_SCRIPT = 1 << 24


class CommandProvider(Provider):
    is_paid = True
    files_held = 5  # The process, its two pipes, and its connections to the MCP server.

    def __init__(
        self, model: ModelConfig, command: list[str], fence: Fence | None, scripts: dict[Path, str]
    ) -> None:
        self.model, self.command, self.fence, self.scripts = model, command, fence, scripts
        self._players: dict[Session, _Player] = {}

    @classmethod
    async def prepare(cls, model: ModelConfig, config: Config) -> Prepared:
        from agentarena.agents.http.relay import refuse_ignored_keys

        for used in model.used_models().values():
            refuse_ignored_keys(used)
        if not model.command:
            raise UserError(f'{model.name}: set command, as in command: [my-agent, "{{prompt}}"]')
        if model.price and (model.price.input or model.price.output):
            raise UserError(
                f"{model.name}: a command reports no tokens; list its models under uses"
            )
        if config.run.max_cost is not None and not (model.uses or model.price):
            raise UserError(f"{model.name}: a cap needs its cost; list its models under uses")
        if not model.uses:
            refuse_unused_keys(f"{model.name}: a command without uses", model.given(["max_calls"]))
        if model.uses and model.api_key_env:
            raise UserError(f"{model.name}: give api_key_env under uses, where the key stays ours")
        if not (program := shutil.which(model.command[0])):
            raise UserError(f"{model.name}: cannot find the program {model.command[0]}")
        require("mcp", "mcp")
        command, fence = [str(Path(program).absolute()), *model.command[1:]], None
        paths = [Path(os.path.normpath(each)) for each in command if os.path.isabs(each)]  # noqa: PTH117
        files = list(filter(os.path.isfile, paths))
        if model.sandbox.enabled:
            fence = await anyio.to_thread.run_sync(Fence, model.sandbox.readable, config)
            for path in (each for file in files for each in (file, file.resolve())):
                if not fence.shows(path):
                    raise UserError(
                        f"{model.name}: {path} is outside the fence; add it, or the folder that "
                        "it needs, to sandbox.readable"
                    )
        scripts = _script_hashes([*files, *filter(os.path.isfile, model.sandbox.readable)])
        hashes: dict[str, str] = {}
        for file, digest in scripts.items():  # Files in two folders may share a name.
            hashes[file.name] = hashes.get(file.name, "") + digest
        settings = {
            "command": public_command(model),
            "scripts": hashes,
            "sandbox": "bubblewrap" if fence else NO_SANDBOX,
            "max_seconds": model.max_seconds,
        }
        if model.uses:
            settings["max_calls"] = model.max_calls
        return settings, partial(cls, model, command, fence, scripts)

    async def reply(self, prompt: Prompt, accepted: Callable[[], None]) -> Message:
        session = prompt.session
        if not (session and session.server):
            raise UserError("a command can play only in a run")
        if session not in self._players:
            self._players[session] = _Player(self, session, prompt)
            session.cleanup.callback(self._players.pop, session)
        return await self._players[session].reply(prompt, accepted)


class _Player:
    """The program of one trial, with the game that it is served and the time that it has used."""

    def __init__(self, provider: CommandProvider, session: Session, prompt: Prompt) -> None:
        from agentarena.agents.mcp.server import answer_over_http, mcp_server

        assert session.server
        assert session.record
        self._provider, self._session, self._server = provider, session, session.server
        self._model = model = provider.model
        limits = f"take over {model.max_seconds:g} seconds of your own time"
        if model.uses:
            limits += f" or make over {model.max_calls} calls to a model"
        self._words = _PROMPT.format(game=prompt.game.name, limits=limits)
        self._sitting = Sitting(session.halt)
        server = mcp_server(self._sitting, self._words, prompt.protocol.queries)
        route = self._server.route(partial(answer_over_http, server))
        self._token = session.cleanup.enter_context(route)
        self._program = Program(session.record.with_suffix(".log"), Secrets(model).hide)
        self._running: asyncio.Task[int] | None = None
        self._starts, self._calls_before = 0, session.calls
        self._seconds = session.state.get("seconds", 0.0)
        session.most_calls = model.max_calls
        session.cleanup.push_async_callback(self._end)

    async def reply(self, prompt: Prompt, accepted: Callable[[], None]) -> Message:
        session, waited_from = self._session, time.monotonic()
        session.halt.check()
        answer = asyncio.create_task(self._sitting.reply(prompt, accepted))
        answer.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            while not answer.done():
                running = self._running = self._running or await self._start(prompt)
                await asyncio.wait(
                    [answer, running], timeout=_TICK_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                before, waited_from = waited_from, time.monotonic()
                # A slow or failing server must not use up the program's time.
                self._seconds += 0 if session.is_calling else waited_from - before
                if self._seconds > self._model.max_seconds:
                    raise self._loss(Reason.FORFEIT_TIME, "ran out of time (max_seconds)")
                if running.done() and not answer.done():
                    await self._note_exit(running.result())
        finally:
            answer.cancel()
        session.state = {"seconds": round(self._seconds, 2)}
        return answer.result()

    async def _start(self, prompt: Prompt) -> asyncio.Task[int]:
        scripts = self._provider.scripts
        for file, _ in scripts.items() - _script_hashes(scripts).items():
            raise UserError(f"{self._model.name}: {file} has changed since this run began")
        origin, fence = await self._server.origin(), self._provider.fence
        words = self._words + ("" if prompt.is_first and not self._starts else _RESUMED)
        url = f"{origin}/{self._token}/mcp"
        variables = {"ARENA_MCP_URL": url, "ARENA_PROMPT": words}
        if name := self._model.api_key_env:
            variables[name] = os.environ.get(name, "")
        for role, used in self._model.uses.items():
            endpoint = await self._session.endpoint(role)
            own = f"ARENA_{re.sub('[^A-Z0-9]', '_', role.upper())}"
            variables[f"{own}_MODEL"] = endpoint.model
            for prefix in (own, used.traits.sdk_prefix) if role == "main" else (own,):
                variables[f"{prefix}_BASE_URL"] = endpoint.base_url
                variables[f"{prefix}_API_KEY"] = endpoint.api_key
        command = self._provider.command
        filled = {"mcp_url": url, "base_url": variables.get("ARENA_MAIN_BASE_URL"), "prompt": words}
        for name, value in filled.items():
            command = [each.replace(f"{{{name}}}", value) if value else each for each in command]
        launch: Launch = unfenced
        if fence:
            launch = partial(fence.launch, await self._server.socket_path(), urlsplit(origin).port)
        self._starts += 1
        self._sitting.shown, self._calls_before = None, self._session.calls
        return asyncio.create_task(self._program.run(command, variables, launch))

    async def _note_exit(self, status: int) -> None:
        """Raise what the program's exit means, or else have it started again."""
        has_given_up_waiting = status and self._session.is_calling
        # A signal that stops the run may reach the program first.
        await self._session.halt.sleep(_HALT_SECONDS)
        if (has_given_up_waiting or status in _KILLED) and self._starts < _MOST_STARTS:
            self._running = None
        elif has_given_up_waiting:
            raise CallError(self._explain("gave up waiting for its model"))
        else:
            raise self._loss(Reason.FORFEIT_LEFT, f"exited with status {status}")

    def _loss(self, reason: Reason, what: str) -> Exception:
        if not (self._sitting.shown or self._session.calls > self._calls_before):
            return CallError(self._explain(f"{what} before it called start_game or a model"))
        log.info("{model}: {problem}", model=self._model.name, problem=self._explain(what))
        return ForfeitError(reason)

    def _explain(self, what: str) -> str:
        if not (line := self._program.last_line):
            return f"the program {what}, and wrote nothing"
        return f"the program {what}; its output, in {self._program.log.name}, ends {line!r}"

    async def _end(self) -> None:
        self._sitting.has_ended = True
        if ending := self._session.ending:
            self._sitting.note_ending(1, ending)
        if running := self._running:
            await asyncio.wait([running], timeout=_LAST_WORDS_SECONDS if ending else 0)
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)


def _script_hashes(files: Iterable[Path]) -> dict[Path, str]:
    """Return the hash of each text file. A binary's would differ from machine to machine."""
    hashes = {}
    for file in files:
        with suppress(OSError), file.open("rb") as opened:
            if b"\0" not in (data := opened.read(_LONGEST_SCRIPT)):
                hashes[file] = hashlib.sha256(data).hexdigest()
    return hashes
