import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xiangqibench.runner import parse_action

from agentarena import UserError, load_cases, load_config
from agentarena.core.commands import Command, Verb
from agentarena.core.game import Position
from agentarena.core.messages import Message
from agentarena.core.modes import MODES, Budgets
from agentarena.tasks.setup import TrialSetup, built_in_setup
from tests.support.erratic import play_erratically
from tests.support.running import fenced

CASES = load_cases()
FEN = re.compile(r"(\w+/){9}\w+")
BOARD_ROW = re.compile(r"(?:[A-Za-z.] ){8}[A-Za-z.]")
MOVE = re.compile(r"\b[a-i]\d[a-i]\d\b")
PIECE_LIST = re.compile(r"king [a-i]\d")


def setup(mode="sighted"):
    return built_in_setup("endgame", "xiangqi", "repl", mode, Budgets())


@pytest.mark.parametrize(
    ("text", "command"),
    [
        (fenced("move H2E2 please"), ("move", "h2e2")),
        (f"{fenced('resign')} or {fenced('view')}", ("view_board",)),
        (fenced("\n# note\n$ CHESS Sim H2E2 h9g7\nresign"), ("simulate", "H2E2", "h9g7")),
        ("so ```sh\r\nmoves\r\n``` it is", ("legal_moves",)),
        (fenced("draw") + "\n```\nresign", ("offer_draw",)),
        (fenced("Dance"), ("Dance",)),
        ("move h2e2", None),
        ("```move h2e2```", None),
        (fenced("move h2e2") + fenced(""), None),
    ],
)
def test_reading_a_reply(text, command):
    assert setup().protocol.parse(text) == (command and Command(command[0], command[1:]))


PIECES = ["```", "```\n", "`", "\n", "\r", " ", "$", "#", "chess", "move", "resign", "x", "\u2028"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join), st.booleans())
def test_any_text_is_read_as_xiangqibench_reads_it(text, is_fenced):
    text = fenced(text) if is_fenced else text
    ours = setup().protocol.parse(text)
    assert (ours and ours.verb.lower()) == parse_action(text).action


@given(st.sampled_from(Verb), st.lists(st.from_regex(MOVE, fullmatch=True), max_size=1))
def test_writing_is_the_inverse_of_parsing(verb, arguments):
    command, protocol = Command(verb, tuple(arguments)), setup().protocol
    assert protocol.parse(protocol.write(command)) == command


def read_command(protocol, reply):
    kept, command = protocol.read(reply, Position(CASES[0].fen))
    return command, kept.command_from_reasoning


def test_reasoning_is_read_only_when_the_reply_has_no_command():
    protocol, thought = setup().protocol, fenced("resign")
    assert read_command(protocol, Message("assistant", "Hm.", thought)) == (Command("resign"), True)
    both = Message("assistant", fenced("history"), thought)
    assert read_command(protocol, both) == (Command("history"), False)


def shows_state(text):
    text = text.replace("move b2e2", "").replace("like b2e2", "")  # The example of a move.
    in_one_line = any(len(MOVE.findall(line)) > 1 for line in text.splitlines())
    return (
        in_one_line or "Legal" in text or any(p.search(text) for p in (FEN, BOARD_ROW, PIECE_LIST))
    )


@settings(max_examples=100)
@given(st.sampled_from(MODES), st.sampled_from(CASES), st.integers(0, 10**6))
def test_state_is_shown_only_where_the_mode_pushes_it_or_an_enabled_tool_asks(mode, case, seed):
    trial, _ = play_erratically(setup(mode.name), case, seed)
    system, opening, *rest = trial.messages("red")
    assert not FEN.search(system.content)
    assert FEN.search(opening.content)
    assert BOARD_ROW.search(opening.content)
    assert ("Legal moves" in opening.content) == mode.pushes_state
    for reply, answer in zip(rest[::2], rest[1::2], strict=True):
        command, _ = read_command(trial.protocols["red"], reply)
        asked = command and command.verb in ("simulate", "view_board", "legal_moves")
        if not mode.pushes_state and not (mode.has_tools and asked):
            assert not shows_state(answer.content), answer.content
        elif "You played" in answer.content:
            assert shows_state(answer.content)


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode.name)
def test_prompts_promise_a_mate_except_when_restricted_and_give_nothing_away(mode):
    told = {setup(mode.name).start(case).messages("red")[0].content for case in CASES}
    [system] = told  # The same for every case, so it cannot hold a distance or a title.
    assert ("forced mate" in system) == (mode.name != "restricted")
    assert ("simulate" in system) == mode.has_tools
    opening = setup(mode.name).start(CASES[0]).messages("red")[1].content
    assert opening.isascii()
    assert "plies" not in opening


def with_template(path):
    config = load_config({"model": {"name": "m", "template": path}})
    return TrialSetup.from_config(config, "restricted", config.model)


def test_a_file_replaces_the_system_prompt_and_a_folder_any_template(tmp_path):
    (tmp_path / "opened.jinja").write_text("Go, {{ to }}!", encoding="utf-16")
    (tmp_path / "own.txt").write_text("{% if 1 %} \r\nWin at {{ game.name }}. \r\n{% endif %}")
    assert with_template(tmp_path).start(CASES[0]).messages("red")[1].content == "Go, red!"
    own = with_template(tmp_path / "own.txt")
    assert own.start(CASES[0]).messages("red")[0].content == "Win at xiangqi."
    assert own.protocol.wording != setup("restricted").protocol.wording


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("moved", "{% if false %}{{ fen }}{% endif %}", "unknown variable 'fen'"),
        ("opponent_moved", "{{ board_of(state.fen) }}", "opponent_moved template cannot"),
        ("game_over", "{{ outcome.victor }}", "victor"),
        ("system", "\n{% if %}", "line 2"),
        ("system", "{{ mode.__class__.__mro__ }}", "unsafe"),
        ("system", "{% include '../pyproject.toml' %}", "cannot read files"),
        ("system", " \n", "is empty"),
        ("sistem", "Win.", "did you mean 'system'"),
    ],
)
def test_a_broken_or_prying_template_is_refused_before_any_call(tmp_path, name, source, cause):
    (tmp_path / f"{name}.jinja").write_text(source, encoding="utf-8")
    with pytest.raises(UserError, match=cause):
        with_template(tmp_path)
