"""The Pikafish profile: against a scripted process, and the real one if PIKAFISH_PATH is set."""

import hashlib
import subprocess

import pytest

from agentarena import load_config, replay, run_suite
from agentarena.config.match_schema import DefenderConfig
from agentarena.core.errors import EngineError, UserError
from agentarena.core.game import Position
from agentarena.engine_pool.defender import Defender
from tests.engine_pool.helpers import ACCEPTED, CASES, REFUSED, START, XIANGQI, after, scripted_move
from tests.engine_pool.scripted_pikafish import NAME
from tests.support.chat_server import chat_server
from tests.support.needs import shared
from tests.support.running import Scripted, arena, fenced, records_in


def defender_of(pool, pikafish):
    return Defender.open(pool, XIANGQI, DefenderConfig(engine_path=pikafish.path))


def config_for(pikafish, output, ids, **more):
    run = {"trials": 1, "output_dir": output}
    defender = {"engine_path": pikafish.path}
    return load_config({"defender": defender, "cases": {"ids": ids}, "run": run, **more})


def first_move_of(case_id):
    return Scripted(fenced(f"move {CASES[case_id].first_move}"))


@pytest.mark.parametrize(
    "name",
    [
        *("handshake", "illegal_move", "mated", "stalemated", "net_missing", "net_invalid"),
        *("refused_084", "refused_327", "unknown_option"),
    ],
)
def test_the_scripted_process_says_what_the_real_one_said(pikafish, tmp_path, name):
    *lines, status = shared(f"engines/transcripts/pikafish_{name}.txt").read_text().splitlines()
    sent = "".join(f"{line[2:]}\n" for line in lines if line[0] == ">")
    folder = tmp_path if name == "net_missing" else pikafish.folder
    ran = subprocess.run([pikafish.path], input=sent, capture_output=True, text=True, cwd=folder)
    said = ran.stdout.splitlines()
    if name != "handshake":
        said = [line for line in said if not line.startswith("option ")]
    assert said == [line[2:] for line in lines if line[0] == "<"]
    assert status == f"exit {ran.returncode}"


async def test_each_search_is_a_new_game_from_the_bare_fen(pool, pikafish, monkeypatch):
    monkeypatch.chdir(pikafish.folder)
    engine = await pikafish.open(pool, nnue="pikafish.nnue")
    await engine.search(after("b0c2"))
    commands = pikafish.commands()
    assert commands[:5] == [
        "uci",
        f"setoption name EvalFile value {pikafish.network}",
        "setoption name Threads value 1",
        "setoption name Hash value 256",
        "isready",
    ]
    fen = "rnbakabnr/9/1c5c1/p1p1p1p1p/9/9/P1P1P1P1P/1CN4C1/9/R1BAKABNR b - - 0 1"
    assert commands[-5:] == [
        *("ucinewgame", "isready", f"position fen {fen}", "isready", "go depth 18")
    ]


def test_a_run_at_the_defaults_is_standard_and_names_its_engine(pikafish, tmp_path):
    case = ACCEPTED[0]
    run_suite(config_for(pikafish, tmp_path / "runs", [case]), agent=first_move_of(case))
    (record,) = records_in(tmp_path / "runs")
    assert record["departures"] == ["model.provider"]  # Only its scripted agent departs.
    behaviour = record["opponent"]["engine"].pop("behaviour")
    assert record["behaviours"] == {"defender.sha256.binary": behaviour}
    assert record["opponent"]["engine"] == {
        "backend": "pikafish",
        "name": NAME,
        "sha256": {
            "binary": hashlib.sha256(pikafish.path.read_bytes()).hexdigest(),
            "network": hashlib.sha256(pikafish.network.read_bytes()).hexdigest(),
        },
        "options": {"depth": 18, "threads": 1, "hash_mb": 256},
    }
    assert record["opponent"]["moves"] == [{"move": record["moves"][1], "backend": "pikafish"}]


def test_another_network_may_not_join_a_folder(pikafish, tmp_path):
    config = config_for(pikafish, tmp_path / "runs", ACCEPTED[:1])
    run_suite(config, agent=Scripted())
    pikafish.network.write_bytes(pikafish.network.read_bytes() + b" retrained")
    with pytest.raises(UserError, match=r"sha256\.network"):
        run_suite(config, agent=Scripted())


@pytest.mark.parametrize("case", REFUSED)
def test_a_refused_position_falls_back_and_is_recorded(pikafish, tmp_path, case):
    run_suite(config_for(pikafish, tmp_path / "runs", [case]), agent=first_move_of(case))
    (record,) = records_in(tmp_path / "runs")
    assert record["opponent"]["moves"] == [{"move": record["moves"][1], "backend": "solver"}]
    assert record["opponent"]["fallback"]["options"]["depth"] == 5
    assert record["departures"] == ["model.provider"]  # Only its scripted agent departs.
    assert [result.ok for result in replay(tmp_path / "runs")] == [True]


async def test_the_fallback_is_for_that_move_only(pool, pikafish):
    defender, refused = await defender_of(pool, pikafish), Position(CASES[REFUSED[0]].fen)
    backends = [(await defender.move(at, XIANGQI)).backend for at in (refused, START, refused)]
    assert backends == ["solver", "pikafish", "solver"]
    assert pikafish.commands().count(f"position fen {refused.fen}") == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("illegal", "answered a0i9, which is not a legal move"),
        ("none", "answered no move"),
        ("reject", "rejected what it was sent: Illegal move: h9h5"),
    ],
)
async def test_a_wrong_answer_is_an_error_and_is_not_kept(pool, pikafish, fault, cause):
    pikafish.will(fault)
    defender = await defender_of(pool, pikafish)
    with pytest.raises(EngineError, match=cause):
        await defender.move(START, XIANGQI)
    assert len(pikafish.searches()) == 1
    assert (await defender.move(START, XIANGQI)).move == scripted_move(START)


async def test_an_illegal_move_of_ours_is_an_error(pool, pikafish):
    defender = await defender_of(pool, pikafish)
    with pytest.raises(EngineError, match="'h9h5', is illegal"):
        await defender.move(after("h2e2", "h9h5"), XIANGQI)
    assert pikafish.searches() == []


def test_a_trial_that_the_engine_failed_is_not_scored_and_resumes(pikafish, tmp_path):
    pikafish.will("illegal")
    case = ACCEPTED[0]
    config = config_for(pikafish, tmp_path / "runs", [case])
    (left,) = run_suite(config, agent=first_move_of(case)).unscored
    assert "not a legal move" in left.reason
    assert records_in(tmp_path / "runs") == []
    run_suite(config, agent=Scripted())
    assert records_in(tmp_path / "runs")[0]["moves"][0] == CASES[case].first_move


@pytest.mark.parametrize(
    ("network", "cause"), [(None, "no pikafish.nnue beside"), (b"junk", "cannot load its network")]
)
def test_a_bad_network_stops_the_run_before_any_call(
    pikafish, tmp_path, monkeypatch, network, cause
):
    monkeypatch.setenv("PIKAFISH_PATH", str(pikafish.path))
    pikafish.network.unlink()
    if network:
        pikafish.network.write_bytes(network)
    with chat_server(lambda request: fenced("resign")) as server:
        ran = arena("run", "--model", "m", "--base-url", server.url, "-o", tmp_path / "runs")
    assert (ran.returncode, server.requests) == (2, [])
    assert cause in ran.stderr
    assert "Traceback" not in ran.stderr


def test_as_the_agent_it_falls_back_too_and_says_so(pikafish, tmp_path):
    model = {"name": "pikafish", "engine_path": pikafish.path}
    config = config_for(pikafish, tmp_path / "runs", REFUSED[:1], model=model)
    assert run_suite(config).passes == 1
    (record,) = records_in(tmp_path / "runs")
    replies = [message for message in record["messages"] if message["role"] == "assistant"]
    assert replies[0]["served_provider"] == "solver"


async def test_the_real_pikafish(pool, real_pikafish):
    path, network = real_pikafish.values()
    if not path:
        pytest.skip("PIKAFISH_PATH is not set")
    config = DefenderConfig(backend="pikafish", engine_path=path, nnue=network)
    defender = await Defender.open(pool, XIANGQI, config)
    for case_id in [*ACCEPTED[:3], *REFUSED]:
        position = Position(CASES[case_id].fen, (CASES[case_id].first_move,))
        reply = await defender.move(position, XIANGQI)
        assert reply.move in position.board(XIANGQI).legal_moves()
        # Builds from before March 2026 refuse nothing.
        assert reply.backend == "pikafish" or case_id in REFUSED
        if reply.backend == "pikafish":
            assert (await defender.main.search(position, cached=False)).move == reply.move
    case = CASES[ACCEPTED[0]]
    assert (await defender.main.search(Position(case.fen))).score.mate > 0
    other = config.model_copy(update={"depth": 3, "threads": 2, "hash_mb": 1})
    behaviour = (await Defender.open(pool, XIANGQI, other)).main.identity.behaviour
    assert behaviour == defender.main.identity.behaviour is not None
