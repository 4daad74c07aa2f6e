"""The run's one HTTP server, on loopback, whose every route is behind a token."""

import secrets
import socket
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

if TYPE_CHECKING:  # aiohttp is slow to import, and most runs serve nothing.
    from aiohttp import web

Handler = Callable[["web.Request"], Awaitable["web.StreamResponse"]]
"""Answers a request. It is cancelled if its client hangs up."""

_MAX_REQUEST_BYTES = 64 * 2**20
_BACKLOG = 4096


class LoopbackServer:
    """Listens from its first use. A token is a path's first part, or else the request's API key."""

    def __init__(self) -> None:
        self._handlers: dict[str, Handler] = {}
        self._open = AsyncExitStack()
        self._starting = anyio.Lock()
        self._runner: web.AppRunner | None = None
        self._socket_path: Path | None = None

    @contextmanager
    def route(self, handler: Handler) -> Iterator[str]:
        """Yield a new token, whose requests go to the handler until the block ends."""
        self._handlers[token := secrets.token_hex(24)] = handler
        try:
            yield token
        finally:
            del self._handlers[token]

    async def origin(self) -> str:
        """Return `http://127.0.0.1:PORT`."""
        await self._started()
        return f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    async def socket_path(self) -> Path:
        """Return a Unix socket with the same routes, in a folder that holds nothing else."""
        from aiohttp import web

        runner = await self._started()
        async with self._starting:
            if self._socket_path is None:
                folder = self._open.enter_context(tempfile.TemporaryDirectory(prefix="arena-"))
                await web.UnixSite(runner, path := Path(folder, "socket"), backlog=_BACKLOG).start()
                self._socket_path = path
        return self._socket_path

    async def aclose(self) -> None:
        await self._open.aclose()

    @cached_property
    def _listener(self) -> socket.socket:
        return self._open.enter_context(socket.create_server(("127.0.0.1", 0)))

    async def _started(self) -> "web.AppRunner":
        from aiohttp import web

        async with self._starting:
            if self._runner is None:
                app = web.Application(client_max_size=_MAX_REQUEST_BYTES)
                app.router.add_route("*", "/{path:.*}", self._dispatch)
                runner = web.AppRunner(
                    app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1
                )
                await runner.setup()
                await web.SockSite(runner, self._listener, backlog=_BACKLOG).start()
                self._open.push_async_callback(runner.cleanup)
                self._runner = runner
        return self._runner

    async def _dispatch(self, request: "web.Request") -> "web.StreamResponse":
        bearer = request.headers.get("authorization", "").rpartition(" ")[2]
        for token in (request.path.split("/")[1], bearer, request.headers.get("x-api-key", "")):
            if handler := self._handlers.get(token):
                return await handler(request)
        return error_response(401, "this is not the token of a trial that is being played")


def error_response(status: int, message: str) -> "web.Response":
    """Return an error in a form that OpenAI's and Anthropic's clients read, and do not retry."""
    from aiohttp import web

    body = {"type": "error", "error": {"type": "arena_error", "message": message}}
    return web.json_response(body, status=status, headers={"x-should-retry": "false"})
