# ruff: noqa: RUF001
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentarena import UserError, load_config
from agentarena.core.commands import Command
from agentarena.core.game import Position
from agentarena.core.messages import Message
from agentarena.core.modes import Budgets
from agentarena.core.plugins import load_game
from agentarena.tasks.setup import TrialSetup, built_in_setup

SMOTHERED = "5r1k/6pp/7N/3Q4/8/8/8/4K3 w - - 0 1"
"""1. Qg8+ Rxg8 2. Nf7# wins. Qd7, Qd6 and Nf7+ are legal too."""
CASTLES_OR_PROMOTES = "1k6/4P3/8/8/8/8/8/R3K2R w KQ - 0 1"


def protocol(game="chess", mode="sighted"):
    return built_in_setup("puzzle", game, "plain", mode, Budgets()).protocol


def read(text, fen=SMOTHERED, game="chess", **fields):
    """The move that is played, or else the word that is refused, and how it was found."""
    fen = fen or load_game(game).start_fen
    kept, command = protocol(game).read(Message("assistant", text, **fields), Position(fen))
    word = command and (command.arguments or [command.verb])[0]
    return word and (load_game(game).board(fen).read_move(word) or word), kept.move_found


@pytest.mark.parametrize(
    "label",
    [
        "Final Answer: ",
        "final answer:\n",
        "FINAL ANSWER:\r\n\r\n",
        "**Final Answer:** ",
        "**Final Answer**: ",
        "__Final answer__:\n> ",
        "### Final Answer\n\n",
        "### ✅ Final answer:\n- ",
        "**Final Answer**\n",
        "So here is my final answer: ",
        "The final answer is ",
        "The final answer is: ",
        "Final Answer: The final answer is ",
        "Final answer (SAN): ",
        "Final move - ",
        "final_answer = ",
        "Final answer: White wins with ",
        "Answer: ",
        "Solution:\n",
        "5. **Best move:** ",
        "That settles it. My move: ",
        "Therefore, the best move is:\n\n",
        "White's best move: ",
        "Best move for White: ",
        "Move in UCI notation: ",
        "best_move: ",
        "Next move: ",
        "最终答案：",
        "**最佳着法**：",
        "所以答案是：",
    ],
)
def test_a_line_after_a_label_starts_with_the_answer(label):
    for line in (
        "Qg8+",
        "**d5g8**",
        "1. Qg8+ Rxg8 2. Nf7#",
        "1.Qg8+!! Rxg8 2.Nf7#",
        "23. **Qg8+** Rxg8\n24. **Nf7#**",
        "1. Qg8+ (a sacrifice) 1... Rxg8 2. Nf7#",
        "d5g8, f8g8, h6f7",
        "Qg8+ → Rxg8 → Nf7#",
        "1. Qg8+ Kxg8 2. Nf7#",
        "Qg8+ (d5g8)",
        "$\\text{Qg8+}$",
    ):
        text = f"I looked at Qd7 first.\n\n{label}{line}\n\nThe slower Qd6 lets Black off."
        assert read(text) == ("d5g8", "marked"), line


@pytest.mark.parametrize(
    "text",
    [
        "<uci_move> d5g8 </uci_move> and not d5d7",
        "<ANSWER>1. Qg8</ANSWER>\n```\nd5d7\n```",
        "<answer>d5d7</answer> No: <answer>d5g8</answer>",
        "<answer>d5g8 f8g8 h6f7</answer>",
        "<answer>Qg8+ and after Rxg8 comes Nf7#</answer>",
        "<answer>Qg8+ / d5g8</answer>",
        "<answer>not Qd7 but Qg8+</answer>",
        "<answer>Qd7 is slow.\nFinal answer: Qg8+</answer>",
        "<answer>Qd7 is slow, so \\boxed{Qg8+}</answer>",
        "<answer>The best move is Qg8+, as Qd7 is slow.</answer>",
        "<move>D5G8</move> beats Qd7",
        "<|begin_of_box|>Qg8+<|end_of_box|> Rxg8",
        *(f"<answer>{move}</answer>" for move in ("♕g8+", "♛g8", "♕\ufe0f g8", "♕d5–g8", "qg8")),
        *(f"<answer>d5{to}g8</answer>" for to in ("-", " to ", " → ", "->", "‑")),
        "<answer>Queen from d5 to g8</answer>",
        "<answer>**Q**g8+</answer>",
        "<answer>ｄ５ｇ８</answer>",
        r"\boxed{\text{Qg8+}} since Rxg8 follows",
        r"\boxed{\text{Q}g8^{+}} Rxg8",
        r"\boxed{\mathbf{\text{1. Qg8+}}\ \text{Rxg8}\quad 2.\,\text{Nf7}\#}",
        r"\\boxed{\\text{Qg8+}} Rxg8",
        r"\boxed{Q \times g_8} Rxg8",
        r"\boxed{d5 \to g8} Rxg8",
        r"\boxed {\mathrm{Q}_{g8}} Rxg8",
        "\\boxed{\\begin{aligned}&1.\\ Qg8+\\ Rxg8\\\\&2.\\ Nf7\\#\\end{aligned}}",
        r"1. $\boxed{Qg8+ Rxg8}$ 2. $\boxed{Nf7\#}$",
        '{"why": "Best move: Qd7 is wrong", "move": "d5g8", "then": "Nf7#"}',
        '```json\n{\n  "line": "Qd7",\n  "bestMove": "Qg8+"\n}\n```',
        "{'move': 'Qg8+', 'not': 'Qd7'}",
        '{"move": "d5g8", "rejected": [{"move": "d5d7"}]}',
        '{"tried": [{"move": "d5d7"}], "move": "d5g8", "answer": "mate in two"}',
        '{"move": {"from": "d5", "to": "g8"}, "not": "Qd7"}',
        '{"move": "\\u2655g8+", "not": "Qd7"}',
        '{"answer": ["Qg8+", "Rxg8", "Nf7#"]}',
        "```\nmove d5g8\n```\nrather than d5d7",
        "```pgn\n1. Qg8+ Rxg8 2. Nf7#\n```",
        "Final answer:\n```text\nQg8+\n```\nQd7 loses time.",
        "**Best move:** Qg8+\nQd7 fails.",
        "Move:\n\nd5g8 (d5d7 is also fine)",
        "Final answer: Qg8+. Rxg8 is forced.",
        "Final answer: Qg8+\n\nThe rest:\n```\n1... Rxg8 2. Nf7#\n```",
        "First move: Qg8+\nBlack's move: Rxg8\nNext move: Nf7#",
        "Best move: Qg8+\nSecond best move: Qd7\nOpponent's best move: Rxg8",
        "Move: Qg8+\n\nWhy I like this move: Rxg8 is forced.",
        "Final answer: Qd7\nNo, that is slow.\nCorrected answer: Qg8+",
        "\\boxed{Qd7} is slow.\nFinal answer: Qg8+",
        "**Final Answer:** Qg8+\n\nMove: Nf7# comes next",
        "Final answer:\nThe mate is a smothered one.\n1. Qg8+ Rxg8\nQd7 is slow.",
        "Final answer: Qg8+ Kxg8 Nf7#",
        "<answer>Qg8+ (Qd7 is slower)</answer>",
        "<answer>Qd5 to g8</answer>",
        r"\boxed{\large\symqueen g8\checkmark}",
        '{"why": "Final answer: Qd7? No ]]", "move": "d5g8", "moves": ["d5d7"]}',
        '"move": "d5g8", "why": "Qd7 is slow"',
        "Answer: Qd7\nNo, that is slow.\nAnswer: Qg8+",
    ],
)
def test_a_marked_move_is_read_as_it_is_meant(text):
    assert read(text) == ("d5g8", "marked")


@pytest.mark.parametrize(
    "text",
    [
        "d5g8",
        "Not d5d7, but **D5G8**!",
        "I play 23...♕g8+.",
        "Qg8+ wins, as the king on h8 cannot go to h7.",
        "Qd7 is slow, so Qg8+",
        "Qg8+ is quicker than Qd7.",
        "Candidate move: Qd7. It fails, so Qg8+",
        "Let me think about each move: Qd7 is slow. That leaves Qg8+.",
        "**Choosing a move:**\nBlack has just played ...Kh8. Now Qg8+ wins.",
        "## Solution\nBlack threatens Rf1+. Yet Qg8+ comes first.",
        "It is mate in two: 1. Qg8+ Rxg8 2. Nf7#.",
        "1. Qg8+ (forcing) Rxg8\n\n2. Nf7#",
        "1. Qd7 is slow.\n2. Qg8+ wins.",
        "The best move is Qg8+. After Rxg8 comes Nf7#.",
        "**Qg8+**\n\nAfter Rxg8 comes Nf7#.",
        "I will play Qd7. Wait, Qg8+ is mate in two.",
        "Black's last move: Kh8\nQg8+ wins",
        "Consider Qd7, the first move: Rf1+ follows. So Qg8+",
        "Qg8+ wins. This is my final answer\n",
        "Move the queen from d5 to g8.",
        "Qg8+ in 5r1k/6pp/7N/3Q4/8/8/8/4K3 w - e6 0 1",
    ],
)
def test_a_move_in_prose_is_a_guess(text):
    assert read(text) == ("d5g8", "guessed")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "0000 or --",
        "The FEN is 8/8/b3/8 w",
        "The king on h8 is stuck.",
        "Knight to f7.",
        "Not Qd7.",
        "<answer>d5g8 d5d7 d5d6</answer>",
        "<answer>d5g8 a2a4</answer>",
        "<answer>a2a4 d5g8</answer>",
        "<answer>Qg8+ (or Qd7)</answer>",
        "<answer>1. Qg8+ Qd7</answer>",
        "<answer>1. Qg8+\n2. Qd7</answer>",
        "<answer>Qg8+</answer> or <answer>Qd7</answer>",
        "Qg8+ <answer></answer>",
        r"\boxed{Qg8+, Qd7}",
        "Final answer: Qg8+ or Qd7 would do",
        "Final answer: either Qg8+ or Qd7",
        "Final answer:\n- Qg8+\n- Qd7",
        "Qd7 fails.\nFinal answer: there is no mate.",
        "```\nd5g8\nd5d7\n```",
        '{"move": ["d5g8", "d5d7"]}',
        '[{"move": "d5g8"}, {"move": "d5d7"}]',
        '{"move": null, "why": "Qd7 fails"}',
        "d5g8 d5d7 d5d6",
        "I could try Qg8+ or Qd7.",
        "The best move is Qd7, but then Qg8+ comes too late.",
        "1. Qg8+ forces the reply Rxg8, and so we get\n2. Nf7#",
    ],
)
def test_no_move_or_several_are_no_answer(text):
    assert read(text) == (None, None)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("Qg8+ seems good. <answer>pass</answer>", "pass"),
        ("<answer>Knight to f7</answer>", "Knight to f7"),
        ("Qg8+ is legal.\nFinal answer: 1. Qb8+ Kg8", "Qb8"),
        ("<answer>RESIGN</answer>", "resign"),
        ("Qd7 loses.\nFinal answer: I resign.", "resign"),
    ],
)
def test_an_answer_stands_although_it_is_no_legal_move(text, word):
    assert read(text)[0] == word


@pytest.mark.parametrize(
    ("text", "move"),
    [
        ("`e7e8=Q+`", "e7e8q"),
        ("e8=♘", "e7e8n"),
        ("♙e8(Q)", "e7e8q"),
        ("e7-e8=R", "e7e8r"),
        ("E7E8Q", "e7e8q"),
        ("__O-O-O__", "e1c1"),
        ("O‑O‑O", "e1c1"),
        ("o-o", "e1g1"),
        ("0–0", "e1g1"),
        (r"\boxed{O\text{-}O\text{-}O}", "e1c1"),
    ],
)
def test_castling_and_promotion(text, move):
    assert read(text, CASTLES_OR_PROMOTES)[0] == move


@pytest.mark.parametrize(
    ("text", "move"),
    [
        ("Final answer: 1. h2e2 h9g7 2. h0g2", "h2e2"),
        ("最终答案：炮二平五，马８进７", "h2e2"),
        ("先看马八进七。\n**着法**：H2-E2\n黑方可走h9g7。", "h2e2"),
        ("我走炮二平五，黑方会马8进7。", "h2e2"),
        ("Move: C2=5 H8+7", "h2e2"),
        ("Move: 炮二平六 (h2e2)", "h2e2"),
        ("<answer>h2e2（炮二平六）</answer>", "h2e2"),
        (r"\boxed{\text{Ch2-e2}}", "h2e2"),
        ("最终答案：h2e2 或 b2e2", None),
        ("<answer>h2e2 b2e2</answer>", None),
    ],
)
def test_xiangqi(text, move):
    assert read(text, None, "xiangqi")[0] == move


@pytest.mark.parametrize(
    ("text", "move"),
    [
        ("<answer>Qg8+</answer> Let me check it: Rxg8", "d5g8"),
        ("Final answer: Qg8+", "d5g8"),
        ("Move: d5g8\nTo be sure, Qd7", "d5g8"),
        ("The best move is Qd7, or so I", None),
        ("Move: Qd7? Let me see whether", None),
        ("Qd7 is slow. <answer>Qg8", None),
        ("Qd7 is slow. \\boxed{Qg8", None),
        ("Final answer: d5", None),
        ("Final answer: O-O", None),
        ("Qg8+", None),
    ],
)
def test_a_cut_reply_has_a_move_only_if_it_marked_one(text, move):
    assert read(text, finish_reason="length")[0] == move
    assert read(text, clipped=True)[0] == move


AMONG_COMMENTS = [
    "### Final Decision:\n\nOf these, **Qg8+** is best, and Qd7 is slow.\n\n```\nd5g8\n```",
    "## Final answer\nBlack threatens Rf1+, so there is no time.\n\n```\nd5g8\n```",
    "**Final move**\nSince Qd7 is slow, it must be a check.\n\nMove: Qg8+",
    "Final answer: having weighed Qd7 against Qg8+, it is this one.\n\n**Qg8+**",
    f"### Final answer\nBoth Qd7 and Qd6 are slow. {'It is so. ' * 60}\n```\nQg8+\n```",
    "The best move is **Qg8+**.\n\nThe others:\n\n* **Qd7** is safe, but allows Rf1+.\n* Qd6 too.",
    "I play Qg8+. Qd7 fails to Rf1+.",
    "The best move is Qg8+.\n\n### Qd7\nIt is safe. However, it allows Rf1+.",
    "The best move is Qg8+.\n\n- Qb8 looks good, but Rxb8 wins it.",
]


@pytest.mark.parametrize("text", AMONG_COMMENTS, ids=range(len(AMONG_COMMENTS)))
def test_from_edition_3_a_comment_on_other_moves_hides_no_answer(text):
    assert read(text)[0] == "d5g8"
    config = load_config({"task": "puzzle", "game": "chess", "protocol": "plain", "edition": 2})
    second = TrialSetup.from_config(config, "sighted", None).protocol
    _, command = second.read(Message("assistant", text), Position(SMOTHERED))
    assert not command or command.arguments[0] not in ("Qg8", "d5g8")


@pytest.mark.parametrize(
    ("text", "move"),
    [
        ("### Final answer\nWhite wins with Qg8+. The rest:\n```\n1... Rxg8 2. Nf7#\n```", "d5g8"),
        ("### Final answer\nWhite wins with 1. Qg8+ Rxg8\n2. Nf7#", "d5g8"),
        ("### Final answer\nSo I play Qg8+.\nThe slow way:\n```\nQd7\n```", "d5g8"),
        ("### Final answer\nI like Qg8+ as much as Qd7.\nQg8+\nQd7", None),
        ("The best move is Qd7, with Nf7+ to come, but it is slow. Qg8+ then.", None),
        ("The best move is Qd7. After Rf1+, however, it fails. That leaves Qg8+.", None),
        ("The best move is Qd7.\n\nHowever, Qg8+ is quicker.", None),
    ],
)
def test_a_doubt_of_the_answer_itself_and_the_rest_of_its_line_are_no_comments(text, move):
    assert read(text)[0] == move


def test_reasoning_is_never_read():
    assert read("Hm.", reasoning="<answer>d5g8</answer>") == (None, None)


@given(st.from_regex(r"([a-i][0-9]){2}", fullmatch=True), st.text(max_size=30))
def test_writing_is_the_inverse_of_parsing_whatever_comes_first(move, before):
    plain = protocol("xiangqi")
    assert plain.parse(before + plain.write(Command("move", (move,)))).arguments == (move,)
    assert plain.parse(plain.write(Command("resign"))) == Command("resign")


@pytest.mark.parametrize(
    "piece",
    ["`", "<answer>", "\\boxed{", "move:\n", "move  ", "on e4 ", "*", " ", "\n", '{"move":[', "("],
)
def test_a_huge_reply_is_read_in_one_pass(piece):
    # Anything quadratic would take many minutes here.
    assert read(piece * 30_000 + "\n<answer>d5g8</answer>")[0] == "d5g8"
    assert read(piece * 30_000 + "\n\nd5g8")[0] == "d5g8"


def test_a_mode_that_needs_commands_is_refused():
    with pytest.raises(UserError, match="protocol: repl"):
        protocol(mode="R-T")
