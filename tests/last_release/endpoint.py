"""An endpoint on loopback whose reply depends on the request alone, and which keeps each one."""

import json
import math
import random
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import chess

from tests.agents.formats import FORMATS, Said
from tests.last_release.scenarios import built_in_puzzles
from tests.support.running import MATE_IN_TWO_LINE, fenced

_PROVIDERS = {"completions": "openai", "responses": "openai-responses", "messages": "anthropic"}
_CHESS_FEN = re.compile(r"FEN: ((?:\w+/){7}\w+ .*)")
_LEGAL_MOVES = re.compile(r"Legal moves[^:\n]*: (.*)")
_TOOLS = ("view_board", "legal_moves", "history", "think hm", "offer_draw", "dance")


def reply_to(body):
    """Return a reply that is mostly sound, and otherwise goes wrong as models' replies do."""
    texts, whole = _texts(body), asked_in(body)
    dice = random.Random(whole)
    move, draft = _moves(texts, dice)
    if "<uci_move>" in whole:
        # A failed reply is sent the same prompt again, so one slip loses the game.
        write, slips = "<rationale>It is best.</rationale><uci_move>{}</uci_move>".format, 0.08
    elif "fenced block" in whole:
        write, slips = lambda move: fenced(f"move {move}"), 0.25
        if dice.random() < 0.3:
            return Said(fenced(dice.choice([*_TOOLS, f"simulate {move} {draft}"])))
    else:
        write, slips = (
            dice.choice(["<answer>{}</answer>", "Move: **{}**", "I play {}."]).format,
            0.2,
        )
    good, drafted = write(move), write(draft)
    sound = [
        Said(good),
        Said(f"Le roi est perdu, 将死.\n{good}", reasoning=f"Perhaps {draft}."),
        Said(f"<think>{drafted}</think>\n{good}"),
        Said(f"{drafted}</think>\n{good}"),
        Said(write(move.upper())),
        Said(f"<thought>{drafted}</thought>\n{good}"),
        Said(f"<|channel|>analysis<|message|>{drafted}<|end|><|channel|>final<|message|>{good}"),
    ]
    unsound = [
        Said(write("a1a1")),
        Said(write("the rook")),
        Said("I am not sure."),
        Said(f"<think>{drafted}", end="cut"),
        Said(good[:-3], end="cut"),
        Said("", reasoning=good, end="cut"),
        Said("I will not play.", end="refused"),
    ]
    return dice.choice(unsound if dice.random() < slips else sound)


def asked_in(body):
    """Return who is asked what, without how the reply is to be sent or cached."""
    return json.dumps([body["model"], body.get("temperature"), _texts(body)])


def _texts(body):
    system = [{"content": body["system"]}] if "system" in body else []
    return [_text(message) for message in (*system, *(body.get("messages") or body["input"]))]


def _text(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _moves(texts, dice):
    """Return a move that wins now and then, and another that is only thought of."""
    if (fens := _CHESS_FEN.findall(texts[-1])) and not chess.Board(fens[-1]).is_game_over():
        board = chess.Board(fens[-1])
        legal = sorted(move.uci() for move in board.legal_moves)
        names = {move: board.san(chess.Move.from_uci(move)) for move in legal}
        best = [move for sign in "#+" for move in legal if names[move].endswith(sign)]
        best = [row["first_move"] for row in built_in_puzzles() if row["fen"] == fens[-1]] or best
    else:
        listed = _LEGAL_MOVES.findall("\n".join(texts))
        legal = sorted(listed[-1].split() if listed else ()) or ["h5h6", "i5i6", "e2e4", "g1f3"]
        best = MATE_IN_TWO_LINE[2 * sum("You played" in text for text in texts) :]
        best = [move for move in best if move in legal or not listed]
    return best[0] if best else dice.choice(legal), dice.choice(legal)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, sent = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        # A trial with a reply behind it has a journal. Under `tags`, a request does not show that.
        may_be_held = b'"assistant"' in sent or b"<uci_move>" in sent
        with server.lock:
            is_held = may_be_held and len(server.answered) >= server.limit
            (server.held if is_held else server.answered).append(asked_in(json.loads(sent)))
        if is_held:
            server.closing.wait()
            return
        body, wire = json.loads(sent), FORMATS[_PROVIDERS[self.path.rpartition("/")[2]]]()
        response = wire.answer(SimpleNamespace(body=body), reply_to(body))
        with suppress(OSError):
            self.send_response(response.status)
            self.send_header("Content-Type", response.content_type)
            self.end_headers()
            self.wfile.write(b"".join(response.chunks))

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def endpoint(limit=math.inf):
    """Serve requests, whose questions go to `answered`. Past `limit`, trials hang in `held`."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.limit, server.answered, server.held = limit, [], []
        server.lock, server.closing = threading.Lock(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
