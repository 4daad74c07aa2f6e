import pytest

from agentarena.engine_pool.searcher import PooledEngine, check_process
from tests.agents.bench import Bench
from tests.agents.formats import FORMATS
from tests.agents.server import serve

_EVERY_WAY = [(provider, streams) for provider in FORMATS for streams in (False, True)]


def _name(way):
    return f"{way[0]}-{'streamed' if way[1] else 'whole'}"


@pytest.fixture(autouse=True)
def _quick_start(monkeypatch):
    """Most of these trials make no move, and the defender's self-check would be most of a run."""
    ask = PooledEngine._ask_process

    async def ask_unless_a_check(self, question):
        return None if question is check_process else await ask(self, question)

    monkeypatch.setattr(PooledEngine, "_ask_process", ask_unless_a_check)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)  # Read for each client, and never used.


@pytest.fixture
def bench_for(tmp_path):
    with serve() as server:
        yield lambda provider, streams=None: Bench(provider, streams, server, tmp_path / "runs")


@pytest.fixture(params=_EVERY_WAY, ids=_name)
def bench(request, bench_for):
    """Every provider, streamed and not."""
    return bench_for(*request.param)


@pytest.fixture(params=FORMATS)
def streamed(request, bench_for):
    return bench_for(request.param, True)


@pytest.fixture(params=FORMATS)
def plain(request, bench_for):
    """Every provider, with `stream` left at its default."""
    return bench_for(request.param)


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def chat(request, bench_for):
    return bench_for("openai", request.param)
