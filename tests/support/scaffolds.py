"""A scaffold that does all that one can: it keeps a state, calls in parallel and uses an SDK."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, Request, build_opener


class Deliberator:
    """Its reply rests on its state and on every call, and it hides every failure."""

    def complete(self, messages, trial):
        turn = trial.state["turn"] = trial.state.get("turn", 0) + 1
        try:
            with ThreadPoolExecutor(2) as threads:
                drafts = list(threads.map(lambda _: trial.call(messages).text, range(2)))
            endpoint = trial.endpoint("relayed")
            asked = [{"role": "user", "content": f"{turn} {trial.seed} {drafts}"}, *messages]
            body = json.dumps({"model": endpoint.model, "messages": asked}).encode()
            headers = {"Authorization": f"Bearer {endpoint.api_key}"}
            request = Request(f"{endpoint.base_url}/chat/completions", body, headers)
            with build_opener(ProxyHandler({})).open(request) as response:
                return json.load(response)["choices"][0]["message"]["content"]
        except Exception as error:
            raise RuntimeError("something went wrong") from error
