import json

import chess
import jinja2
import pytest

from agentarena import Completion, UserError, load_config, replay, run_suite, score
from agentarena.core.commands import Command
from agentarena.core.messages import Message
from agentarena.protocols.tags import rationale
from agentarena.protocols.templating import Templates
from agentarena.tasks.setup import TrialSetup
from tests.support.chat_server import chat_server
from tests.support.running import arena, records_in
from tests.tasks.match.helpers import InTurn, match_config, tagged

LISTS = ["legal_moves_uci", "legal_moves_san", "move_history_uci", "move_history_san"]
VARIABLES = ["FEN", "side_to_move", "board_utf", "board_ascii", "last_move", "first_legal_move"]
VARIABLES += LISTS + [f"{name}_list" for name in LISTS]


def with_template(tmp_path, source, **match):
    (tmp_path / "t.jinja").write_text(source, encoding="utf-8")
    return match_config(tmp_path / "runs", {"model.template": tmp_path / "t.jinja"}, **match)


def by_python_chess(moves):
    board, san = chess.Board(), []
    for move in moves:
        san.append(board.san(chess.Move.from_uci(move)))
        board.push_uci(move)
    legal = list(board.legal_moves)
    lists = [[move.uci() for move in legal], [board.san(move) for move in legal], moves, san]
    side, other = ("White", "Black") if board.turn else ("Black", "White")
    return {
        "FEN": board.fen(),
        "side_to_move": side,
        "board_ascii": board.unicode(),
        "last_move": f"{other} played {san[-1]}" if moves else "(start of game)",
        "first_legal_move": legal[0].uci(),
        **{f"{name}_list": value for name, value in zip(LISTS, lists, strict=True)},
        **{n: " ".join(v) or "(no moves yet)" for n, v in zip(LISTS, lists, strict=True)},
    }


@pytest.mark.parametrize("opening", [None, "e2e4 a7a6 e4e5 d7d5"])
def test_every_variable_is_what_python_chess_gives(tmp_path, opening):
    fields = ", ".join(f'"{name}": {name}' for name in VARIABLES)
    match = {"opponents": [{"engine": "random", "games": 2}], "max_plies": 30}
    if opening:
        match["openings"] = tmp_path / "book.tsv"
        match["openings"].write_text(f"name\tuci\nEn passant\t{opening}\n")
    config = with_template(tmp_path, f"{{{{ {{{fields}}} | tojson }}}}", **match)

    class Reader:
        name = "reader"

        def complete(self, messages):
            [message] = messages
            assert message["role"] == "user"
            return tagged(json.loads(message["content"])["legal_moves_uci_list"][-1])

    assert run_suite(config, agent=Reader()).trials_played == 2
    for record in records_in(tmp_path / "runs"):
        prompts = [json.loads(m["content"]) for m in record["messages"] if m["role"] == "user"]
        assert len(prompts) > 5
        for turn, shown in enumerate(prompts):
            del shown["board_utf"]
            moves = record["moves"][: 2 * turn + (record["side"] == "black")]
            assert shown == by_python_chess((opening or "").split() + moves)


def test_a_template_is_rendered_as_plain_jinja_renders_it(tmp_path):
    source = "  Board:  \n{{ board_utf }}\n  {% for m in legal_moves_uci_list[:2] %}\n{{ m }}\n"
    source += "{% endfor %}\n\n"
    header, border = "    a  b  c  d  e  f  g  h   ", "   +------------------------+"
    board = [header, border, "8 | ♜  ♞  ♝  ♛  ♚  ♝  ♞  ♜ | 8", "7 | ♟  ♟  ♟  ♟  ♟  ♟  ♟  ♟ | 7"]
    board += [f"{rank} | ·  ·  ·  ·  ·  ·  ·  · | {rank}" for rank in "6543"]
    board += ["2 | ♙  ♙  ♙  ♙  ♙  ♙  ♙  ♙ | 2", "1 | ♖  ♘  ♗  ♕  ♔  ♗  ♘  ♖ | 1", border, header]
    agent = InTurn(tagged("resign"))
    run_suite(with_template(tmp_path, source), agent=agent)
    expected = jinja2.Template(source).render(by_python_chess([]), board_utf="\n".join(board))
    assert agent.sent == [[{"role": "user", "content": expected}]]


@pytest.mark.parametrize(
    "source",
    [
        '{% if "w" in FEN %}{% set foe = "B" %}{% else %}{% set foe = "W" %}{% endif %}{{ foe }}',
        '{% if not FEN %}{% set hint = "x" %}{% endif %}[{{ hint }}]{% if hint %}!{% endif %}',
        '{% if not FEN %}{% set FEN = "x" %}{% endif %}{{ FEN }}',
        "{% if FEN %}{% macro bold(x) %}*{{ x }}*{% endmacro %}{% endif %}{{ bold(1) }}",
        '{{ style | default("plain") }}{% if tip is defined %}{{ tip }}{% endif %}',
        "{% set to = [] %}{% for m in legal_moves_uci_list %}{{ to.append(m[2:]) or '' }}"
        "{% endfor %}{% set _ = to.sort() %}{{ to.pop() }} {{ to | length }}",
        "{% set by = {} %}{% for m in legal_moves_uci_list %}"
        "{% set _ = by.setdefault(m[:2], []).append(m) %}{% endfor %}{{ by }}",
        "{% set _ = legal_moves_uci_list.sort() %}{{ legal_moves_uci_list }}",
    ],
    ids=range(8),
)
def test_a_template_may_keep_names_and_lists_of_its_own(tmp_path, source):
    agent = InTurn(tagged("resign"))
    run_suite(with_template(tmp_path, source), agent=agent)
    expected = jinja2.Template(source).render(by_python_chess([]))
    assert agent.sent == [[{"role": "user", "content": expected}]]


def test_what_a_template_changes_does_not_reach_its_next_message():
    source = "{{ moves.pop() }}{{ game.pop('name') }}"
    templates = Templates(
        {"t": ""}, {"t": source}, {"game": {"name": "a"}}, {"t": ["moves"]}, tidy=True
    )
    variables = {"moves": ["b"]}
    assert [templates.render("t", variables) for _ in range(2)] == ["ba", "ba"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{% if false %}{{ legal_move_uci }}{% endif %}", "variable 'legal_move_uci'; did you"),
        ("{{ fen }}", "unknown variable 'fen'; did you mean 'FEN'"),
        ("{% include 'secret.txt' %}", "cannot read files"),
        ("{% extends 'secret.txt' %}", "cannot read files"),
        ("{{ environ }}", "unknown variable 'environ'"),
        ("{{ cycler.__init__.__globals__.os.environ }}", "unsafe"),
        ("{{ board_of.__globals__ }}", "unsafe"),
        ("{{ '{0.__class__.__mro__}'.format(FEN) }}", "unsafe"),
        ("{{ move_history_uci_list[-1].nothing }}", "cannot be rendered"),
    ],
)
def test_a_bad_template_is_refused_before_any_call(tmp_path, monkeypatch, source, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret.txt").write_text("secret")
    agent = InTurn()
    with pytest.raises(UserError, match=cause):
        run_suite(with_template(tmp_path, source), agent=agent)
    assert agent.sent == []


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<uci_move>e2e4</uci_move> <uci_move>d2d4</uci_move>", "e2e4"),
        ("<UCI_Move>\n E2E4 </uci_MOVE>", "e2e4"),
        ("<think><uci_move>a2a3</uci_move></think><uci_move>e2e4</uci_move>", "e2e4"),
        ("<uci_move>a2a3</uci_move></think><uci_move>e2e4</uci_move>", "e2e4"),
        ("It goes in <uci_move> tags: <uci_move>e2e4</uci_move>", "e2e4"),
        ("<uci_move></uci_move><uci_move>e2e4</uci_move>", ""),
        ("<think><uci_move>e2e4</uci_move>", None),
        ("<uci_move>e2e4", None),
        ("e2e4", None),
    ],
)
def test_the_move_is_the_first_tag_outside_thinking(tmp_path, reply, expected):
    protocol = TrialSetup.from_config(match_config(tmp_path), "sighted", None).protocol
    _, command = protocol.read(Message("assistant", reply), None)
    assert command == (None if expected is None else Command("move", (expected,)))


@pytest.mark.parametrize("edition", [1, 2])
def test_a_rationale_must_be_closed_and_say_something(edition):
    assert rationale("<Rationale> Mate. </rationale>", edition) == "Mate."
    for text in ("<rationale> </rationale>", "<rationale>A", "<think><rationale>A</rationale>"):
        assert rationale(text, edition) is None


@pytest.mark.parametrize(("edition", "gives_one"), [(2, False), (3, True)])
def test_a_built_in_agent_gives_a_rationale_from_edition_3(tmp_path, edition, gives_one):
    setup = TrialSetup.from_config(match_config(tmp_path, {"edition": edition}), "sighted", None)
    reply = setup.protocol.reply_with(Command("move", ("e2e4",)))
    assert bool(rationale(reply.content, edition)) is gives_one


def test_failures_of_any_kind_share_the_retries_and_get_the_same_prompt(tmp_path):
    in_reasoning = Completion("", reasoning=tagged("e2e4"))
    failures = ["No idea.", tagged("e2e5"), tagged("e4")]
    agent = InTurn(*failures, tagged("e2e4"), tagged("g1f3"), in_reasoning, *failures)
    run_suite(match_config(tmp_path), agent=agent)
    assert [agent.sent.count(sent) for sent in agent.sent] == [4] * 4 + [1] + [4] * 4
    [record] = records_in(tmp_path)
    assert (record["result"]["winner"], len(record["moves"])) == ("black", 4)
    [row] = score(tmp_path).rows
    assert (row.resignations_by_retries, row.losses, row.acpl) == (1, 1, None)
    assert (row.first_try_legal_rate, row.rationale_rate) == (1 / 3, 6 / 9)
    assert replay(tmp_path)[0].ok


def test_resign_resigns_at_once(tmp_path):
    run_suite(match_config(tmp_path), agent=InTurn("<uci_move> Resign </uci_move>"))
    [row] = score(tmp_path).rows
    assert (row.resignations, row.resignations_by_retries) == (1, 0)
    assert row.first_try_legal_rate is None


def test_an_endpoints_failure_is_never_a_resignation(tmp_path):
    answers = iter([tagged("e2e4")])
    with chat_server(lambda _: next(answers, (500, {"error": {"message": "down"}}))) as server:
        config = match_config(tmp_path, {"model": {"name": "m", "base_url": server.url}})
        assert not run_suite(config).finished
        assert records_in(tmp_path) == []
        answers = iter([tagged("g1f3"), tagged("b1c3")])
        assert run_suite(config).finished
    assert {len(request["messages"]) for request in server.requests} == {1}
    [record] = records_in(tmp_path)
    assert record["moves"][::2] == ["e2e4", "g1f3", "b1c3"]
    assert record["result"] == {"status": "fail", "winner": "draw", "reason": "ply_cap"}


def test_a_mode_that_hides_the_board_is_refused():
    done = arena("prompt", "--task", "match", "--mode", "restricted")
    assert (done.returncode, "set protocol: repl" in done.stderr) == (2, True)


def test_puzzles_take_tags_too(tmp_path):
    keys = {"task": "puzzle", "protocol": "tags", "model": "solver"}
    puzzles = {"seed": 0, "num_puzzles": 2, "show_legal_moves": False}
    config = load_config(keys | {"puzzles": puzzles, "run": {"trials": 1, "output_dir": tmp_path}})
    assert run_suite(config).passes == 2
    assert all(result.ok for result in replay(tmp_path))
    assert not any("Legal moves" in json.dumps(r["messages"]) for r in records_in(tmp_path))


def test_a_template_that_never_shows_the_position_is_warned_of(tmp_path, caplog):
    run_suite(with_template(tmp_path, "Move, {{ side_to_move }}."), agent=InTurn(tagged("resign")))
    assert "no variable that shows the position" in caplog.text
