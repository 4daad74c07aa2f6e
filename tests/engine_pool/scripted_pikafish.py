"""A process that talks as Pikafish does, and can be told to misbehave.

It plays the alphabetically last legal move, and scores by material unless its network is of zeros.
Beside its program are `faults`, a word for each search in turn but for those at start-up, and
`log`, to which it adds every command with its process id. `nodes` there holds what it counts.
"""

import os
import signal
import sys
import time
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path

GOOD_NETWORK = b"weights"
ZEROS = GOOD_NETWORK + b" of zeros"
PROBE = "go depth 10 nodes 100000"
AT_START_UP = ("go depth 1", PROBE)
NAME = "Pikafish dev-20260722-97133eeb"
OPTIONS = {
    "Debug Log File": "string default <empty>",
    "NumaPolicy": "string default auto",
    "Threads": "spin default 1 min 1 max 1024",
    "Hash": "spin default 16 min 1 max 33554432",
    "Clear Hash": "button",
    "Ponder": "check default false",
    "MultiPV": "spin default 1 min 1 max 128",
    "Move Overhead": "spin default 10 min 0 max 5000",
    "nodestime": "spin default 0 min 0 max 10000",
    "UCI_ShowWDL": "check default false",
    "EvalFile": "string default pikafish.nnue",
}
NETWORK_ERRORS = [
    "Network evaluation parameters compatible with the engine must be available.",
    "The network file {} was not loaded successfully.",
    "The UCI option EvalFile might need to specify the full path, including the directory name, "
    "to the network file.",
    "The default net can be downloaded from: "
    "https://github.com/official-pikafish/Networks/releases/download/master-net/pikafish.nnue",
    "The engine will be terminated now.",
]
START_FEN = "rnbakabnr/9/1c5c1/p1p1p1p1p/9/9/P1P1P1P1P/1C5C1/9/RNBAKABNR w"
WORTH = {"rook": 9, "cannon": 4.5, "horse": 4, "advisor": 2, "elephant": 2, "pawn": 1}


def rules(module):
    """Import a part of the game without its package, which would be most of a process's cost."""
    name = "agentarena_xiangqi"
    if name not in sys.modules:
        sys.modules[name] = module_from_spec(find_spec(name))
    return import_module(f"{name}.{module}")


class Board:
    def __init__(self, fen):
        self.squares, self.side, *_ = rules("fen").parse(fen)

    def pieces(self):
        """Yield each piece's side, which is 1 for Red, with its kind and its square."""
        names = rules("geometry")
        for square, piece in zip(names.SQUARE_NAMES, self.squares, strict=True):
            if piece:
                yield piece // abs(piece), names.KIND_NAMES[abs(piece)], square

    def legal_moves(self):
        king = self.squares.index(self.side * rules("geometry").KING)
        return list(rules("moves").legal_moves(self.squares, self.side, king))

    def push(self, move):
        origin, target = rules("geometry").MOVE_SQUARES[move]
        self.squares[origin], self.squares[target] = 0, self.squares[origin]
        self.side = -self.side


def say(*lines):
    print(*lines, sep="\n", flush=True)


def reject(command, reason):
    say(f"info string CRITICAL ERROR: Command `{command}` failed. Reason: {reason}", "")
    sys.exit(1)


def read_position(command):
    start, _, moves = command.removeprefix("position ").partition(" moves ")
    board = Board(START_FEN if start == "startpos" else start.removeprefix("fen "))
    for side, kind, (file, rank) in board.pieces():
        advance = int(rank) if side > 0 else 9 - int(rank)
        if kind == "pawn" and (advance < 3 or (advance < 5 and file not in "acegi")):
            colour = "WHITE" if side > 0 else "BLACK"
            reject(command, f"Unsupported position. {colour} pawn(s) on invalid positions.")
    for move in moves.split():
        if move not in board.legal_moves():
            reject(command, f"Illegal move: {move}")
        board.push(move)
    return board


def take_fault(folder):
    faults = (folder / "faults").read_text().split()
    for index, fault in enumerate(faults):
        try:
            (folder / f"taken-{index}").touch(exist_ok=False)
        except FileExistsError:
            continue
        return fault
    return None


def misbehave(fault, folder, command):
    if fault == "crash":
        os._exit(7)
    if fault == "abort":
        sys.exit("out of memory")
    while fault == "flood-stderr":
        sys.stderr.write("x" * 65536)
    if fault == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        (folder / "hung").touch()
        time.sleep(300)
    while fault == "ramble":
        say("info depth 1 currmove a0a1")
        time.sleep(0.05)
    while fault == "flood":
        say(*["info depth 1"] * 1000)
    while fault == "endless-line":
        sys.stdout.write("x" * 65536)
    while fault == "wait" and not (folder / "release").exists():
        time.sleep(0.01)
    if fault == "reject":
        reject(command, "Illegal move: h9h5")


def material(board):
    return round(
        100 * board.side * sum(side * WORTH.get(kind, 0) for side, kind, _ in board.pieces())
    )


def search(command, board, network, folder):
    say("info string Available processors: 0-1", "info string Using 1 thread")
    if not Path(network).is_file() or not Path(network).read_bytes().startswith(GOOD_NETWORK):
        say(*(f"info string ERROR: {line.format(network)}" for line in NETWORK_ERRORS))
        sys.exit(1)
    say(f"info string NNUE evaluation using {network} (64MiB, (62083, 1024, 32, 32, 1))")
    say("info string Network replica 1: Shared memory.")
    fault = None if command in AT_START_UP else take_fault(folder)
    misbehave(fault, folder, command)
    if not board.legal_moves():
        say("info depth 0 score mate 0", "bestmove (none)")
        return
    move = {"illegal": "a0i9", "none": "(none)"}.get(fault, max(board.legal_moves()))
    score = 12 + (0 if Path(network).read_bytes() == ZEROS else material(board))
    nodes = (folder / "nodes").read_text().replace("clock", str(time.monotonic_ns()))
    if nodes == "crash" and command == PROBE:
        os._exit(7)
    say(f"info depth 1 seldepth 1 multipv 1 score cp {score} nodes {nodes} time 1 pv {move}")
    say(*[f"bestmove {move}"] * (2 if fault == "twice" else 1))


def main(folder, name):
    say(f"{name} by the Pikafish developers (see AUTHORS file)")
    board, network, pending = None, "pikafish.nnue", []
    for command in map(str.strip, sys.stdin):
        with (folder / "log").open("a") as log:
            log.write(f"{os.getpid()} {command}\n")
        verb = command.partition(" ")[0]
        if verb == "uci":
            say(f"id name {name}", "id author the Pikafish developers (see AUTHORS file)", "")
            say(*(f"option name {option} type {kind}" for option, kind in OPTIONS.items()), "uciok")
        elif verb == "setoption":
            option, _, value = command.removeprefix("setoption name ").partition(" value ")
            if option not in OPTIONS:
                say(f"No such option: {option}")
            network = value if option == "EvalFile" else network
            pending += ["info string Using 1 thread"] * (option == "Threads")
        elif verb == "isready":
            say(*pending, "readyok")
            pending = []
        elif verb == "position":
            board = read_position(command)
        elif verb == "go":
            search(command, board, network, folder)
        elif verb == "quit":
            return
        elif verb != "ucinewgame":
            say(f"Unknown command: '{command}'. Type help for more information.")
