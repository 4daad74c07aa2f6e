"""Serves a report on loopback. It only reads, and no request ever names a file."""

import asyncio
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

import msgspec
from aiohttp import web

from agentarena.core.errors import ArenaError, UserError
from agentarena.report.following import Follower
from agentarena.report.page import served_page
from agentarena.system.log import log

LOOPBACK = "127.0.0.1"

_OWN_NAMES = (LOOPBACK, "localhost", "::1")
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_LEAST_REST_SECONDS = 1

_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def listen(port: int) -> socket.socket:
    """Return a socket on this port of loopback, or with 0 on any. Raises `UserError`."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise UserError(
            f"port {port} cannot be used ({error.strerror}); pass another --port"
        ) from None


def serve(follower: Follower, listener: socket.socket) -> NoReturn:
    """Answer requests in another thread, and diagnose in this one, until Ctrl-C."""
    options = {"sock": listener, "print": None, "handle_signals": False, "access_log": None}
    threading.Thread(target=web.run_app, args=[_app(follower)], kwargs=options, daemon=True).start()
    while True:
        began = time.monotonic()
        try:
            follower.diagnose()
        except ArenaError as error:
            log.warning("the diagnosis failed, and will be tried again: {cause}", cause=str(error))
            time.sleep(60)
        time.sleep(max(_LEAST_REST_SECONDS, time.monotonic() - began))


def _app(follower: Follower) -> web.Application:
    page = served_page(follower.artwork)

    async def give_page(request: web.Request) -> web.Response:
        return web.Response(body=page, content_type="text/html", charset="utf-8", headers=_HEADERS)

    def as_json(read: Callable[..., object]) -> _Handler:
        def encoded(*key: str) -> bytes:
            return data if isinstance(data := read(*key), bytes) else msgspec.json.encode(data)

        async def give(request: web.Request) -> web.Response:
            try:
                body = await asyncio.to_thread(encoded, *request.match_info.values())
            except KeyError:
                raise web.HTTPNotFound(text="it is no longer in these folders") from None
            except ArenaError as error:
                raise web.HTTPInternalServerError(text=str(error), headers=_HEADERS) from None
            return web.Response(body=body, content_type="application/json", headers=_HEADERS)

        return give

    app = web.Application(middlewares=[_only_own_names])
    app.router.add_get("/", give_page)
    app.router.add_get("/index", as_json(follower.contents))
    app.router.add_get("/progress", as_json(follower.progress))
    app.router.add_get("/trial/{key}", as_json(follower.replay))
    return app


@web.middleware
async def _only_own_names(request: web.Request, handler: _Handler) -> web.StreamResponse:
    """Refuse other host names, which a site could point at this address to read transcripts."""
    name, _, port = request.host.lower().rpartition(":")
    if (name if port.isdecimal() else request.host.lower()).strip("[]") not in _OWN_NAMES:
        raise web.HTTPForbidden(text="Open this page at 127.0.0.1 or localhost.")
    return await handler(request)
