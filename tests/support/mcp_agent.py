"""A command for the tests. It needs only the standard library, and does what its arguments say.

Each argument is a line of Python, which may use the functions below.
"""

import json
import os
import re
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

URL = os.environ["ARENA_MCP_URL"]
A_MOVE = re.compile(r"\b[a-i]\d[a-i]\d[qrbn]?\b")


def post(url, body, method="POST", **headers):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=120)
    usual = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    data = body if isinstance(body, bytes) else json.dumps(body)
    connection.request(method, parts.path, data, usual | headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def rpc(method, url=URL, **params):
    return json.loads(post(url, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})[1])


def call(tool, **arguments):
    text = rpc("tools/call", name=tool, arguments=arguments)["result"]["content"][0]["text"]
    print(text, flush=True)
    return text


def ask(text):
    """Return what the model answers, through the relay. Exit if it does not."""
    url, key = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]
    body = {
        "model": os.environ["ARENA_MAIN_MODEL"],
        "messages": [{"role": "user", "content": text}],
    }
    status, answer = post(f"{url}/chat/completions", body, authorization=f"Bearer {key}")
    if status != 200:
        sys.exit(answer)
    return json.loads(answer)["choices"][0]["message"]["content"]


def play(choose):
    """Play to the end. `choose` is given the latest list of legal moves, as it was written."""
    told = call("start_game")
    while "No game is left" not in told:
        moves = choose(told.rpartition("Legal moves")[2].split("\n\n")[0].strip())
        told = call("move", move=moves[0]) if moves else call("resign")


if __name__ == "__main__":
    for line in sys.argv[1:]:
        exec(line)
