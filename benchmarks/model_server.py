"""A Chat Completions server on loopback, in a process whose time is not counted."""

import asyncio
import json
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any

from benchmarks import games
from benchmarks.measuring import ROOT

_HOST = "127.0.0.1"
_ABOUT = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": "loopback"}


@dataclass(frozen=True)
class ModelServer:
    port: int

    @property
    def model(self) -> dict[str, str]:
        """Either side's `model` section."""
        url = f"http://{_HOST}:{self.port}/v1"
        return {"name": "loopback", "base_url": url, "api_key_env": "LOOPBACK_KEY"}

    def take_calls(self) -> list[dict[str, Any]]:
        """The calls answered since it was last asked, in the order of their replies."""
        connection = HTTPConnection(_HOST, self.port)
        try:
            connection.request("GET", "/calls")
            return json.load(connection.getresponse())
        finally:
            connection.close()


@contextmanager
def model_server(delay: float, calls: int = 0, reasoning: int = 0) -> Iterator[ModelServer]:
    """With `calls`, the agent is the careful one."""
    command = [sys.executable, "-m", __name__, *map(str, (delay, calls, reasoning))]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        try:
            yield ModelServer(int(process.stdout.readline()))
        finally:
            process.kill()


def _serve(delay: float, calls_a_trial: int, reasoning: int) -> None:
    import msgspec
    from aiohttp import web

    calls: list[dict[str, Any]] = []
    in_flight = 0

    def event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
        choices = [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}]
        chunk = _ABOUT | {"object": "chat.completion.chunk", "choices": choices}
        return b"data: %b\n\n" % msgspec.json.encode(chunk)

    async def stream(request: web.Request, text: str, usage: object) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        thought = event({"reasoning_content": "x" * reasoning})
        counts = b"data: %b\n\n" % msgspec.json.encode(_ABOUT | {"choices": [], "usage": usage})
        for data in [thought, event({"content": text}, "stop"), counts, b"data: [DONE]\n\n"]:
            await response.write(data)
        return response

    async def complete(request: web.Request) -> web.StreamResponse:
        nonlocal in_flight
        try:
            body = await request.read()
        except ConnectionResetError:  # The peer is stopped in the middle of its run.
            return web.Response()
        came, asked = time.monotonic(), msgspec.json.decode(body)
        due, messages = came + delay, asked["messages"]
        text = (
            games.careful_reply(messages, calls_a_trial) if calls_a_trial else games.reply(messages)
        )
        message = {"role": "assistant", "content": text}
        message |= {"reasoning_content": "x" * reasoning} if reasoning else {}
        in_flight += 1
        await asyncio.sleep(due - time.monotonic())
        calls.append(
            {"came": came, "at": time.monotonic(), "bytes": len(body), "in_flight": in_flight}
        )
        in_flight -= 1
        tokens = {"prompt_tokens": len(body) // 3, "completion_tokens": 100}
        if asked.get("stream"):
            return await stream(request, text, tokens)
        return web.json_response(
            {
                **_ABOUT,
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": tokens | {"total_tokens": sum(tokens.values())},
            }
        )

    async def take_calls(_: web.Request) -> web.Response:
        response = web.json_response(calls)
        calls.clear()
        return response

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4096, most_files % 2**63), most_files))
    app = web.Application(client_max_size=2**24)
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/calls", take_calls)])
    listener = socket.create_server((_HOST, 0))
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, backlog=2048, print=None, access_log=None)


if __name__ == "__main__":
    _serve(float(sys.argv[1]), *map(int, sys.argv[2:]))
