"""Passes an agent's own requests on to a used model, and the responses back."""

from aiohttp import web

from agentarena.agents.loopback import error_response
from agentarena.agents.session import Session


async def relay(session: Session, role: str, request: web.Request) -> web.StreamResponse:
    return error_response(501, "the relay passes nothing on yet")
