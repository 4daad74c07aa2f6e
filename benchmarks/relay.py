"""The arena's CPU for a call that an agent sends through the relay, from socket to journal."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from benchmarks.figures import Figure, cost
from benchmarks.games import NO_SEARCH
from benchmarks.measuring import ROOT, Bench, check
from benchmarks.model_server import model_server

_CALLS = 2000
_GOAL_MS = 5
_WAYS = ((False, 1, None), (True, 1, None), (True, 1, 1000), (True, 16, 1000))


def measure(bench: Bench) -> list[Figure]:
    figures = []
    with model_server(0, reasoning=2000) as server:
        for stream, clients, cap in _WAYS:
            calls, folder = bench.scaled(_CALLS), bench.folder / str(len(figures))
            done = bench.ours(relayed, server.model, folder, calls, stream, clients, cap)
            answered = server.take_calls()
            check(len(answered) == done["metered"] == calls + 1, "calls were not metered")
            work = f"A relayed call, {'streamed' if stream else 'whole'}, {clients} at once"
            work += ", under a cap" if cap else ""
            note = f"{calls:,} calls of {answered[-1]['bytes'] / 1000:.0f} kB"
            figures.append(cost(work, "CPU ms", 1000 * done["cpu"] / calls, None, note))
    return [figure.at_most(_GOAL_MS) for figure in figures]


def relayed(
    model: dict[str, Any], folder: str, calls: int, stream: bool, clients: int, cap: int | None
) -> Any:
    """Return this process's CPU time while a client in another process calls."""
    from agentarena import load_config, run_suite, table

    done = {}

    class Client:
        name = "client"

        def complete(self, messages: list[Any], trial: Any) -> str:
            trial.call(messages)  # The first call loads what the others need.
            endpoint, filler = trial.endpoint(), {"role": "system", "content": "word " * 100}
            body = {"model": endpoint.model, "stream": stream, "max_tokens": 100}
            body["messages"] = [*[filler] * 60, *messages]
            job = json.dumps([endpoint.base_url, endpoint.api_key, body, calls, clients])
            start = time.process_time()
            subprocess.run([sys.executable, "-m", __name__], input=job, text=True, cwd=ROOT)
            done["cpu"] = time.process_time() - start
            return "```\nresign\n```"

    uses = {"main": model | {"price": {"input": 1, "output": 1}}}
    run = {"trials": 1, "output_dir": folder, "max_cost": cap}
    keys = {"model": {"name": "client", "uses": uses}, "defender": NO_SEARCH, "run": run}
    run_suite(load_config(keys | {"cases": {"limit": 1}}), agent=Client())
    [reply] = table(folder, per="call")
    return done | {"metered": sum(call["cost"] > 0 for call in json.loads(reply["inner_calls"]))}


def _call(url: str, key: str, body: object, calls: int, clients: int) -> None:
    data, headers = json.dumps(body).encode(), {"Authorization": f"Bearer {key}"}

    def client(number: int) -> None:
        connection = HTTPConnection(urlsplit(url).netloc)
        for _ in range(number, calls, clients):
            connection.request("POST", "/v1/chat/completions", data, headers)
            connection.getresponse().read()

    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(client, range(clients)))


if __name__ == "__main__":
    _call(*json.load(sys.stdin))
