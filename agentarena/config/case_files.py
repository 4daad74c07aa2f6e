"""Reads a user's own positions: JSON Lines, or one FEN or EPD a line."""

import dataclasses
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from agentarena.config.text_files import read_text
from agentarena.core.cases import MAIN_SPLIT, Case
from agentarena.core.digest import digest
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.game import Board, Game

# As `xiangqibench cases --format jsonl` names them.
_OTHER_NAMES = {
    "name": "title",
    "win_in_plies": "mate_plies",
    "first_winning_move": "first_move",
    "defender_threat_in_plies": "threat_plies",
}
_TEXT_FIELDS = ("id", "title", "source", "category")
_EPD = re.compile(r"(?P<fen>(?:\S+\s+){4})(?P<counters>(?:\d+\s+){2})?(?P<operations>[A-Za-z].*)")
_EPD_OPERATION = re.compile(r'(\w+)((?:"[^"]*"|[^;"])*+)')


def read_cases(path: Path, game: Game) -> tuple[Case, ...]:
    cases: list[Case] = []
    first_seen: dict[str, int] = {}
    for number, raw in enumerate(read_text(path, max_mb=256, maybe_gbk=True).split("\n"), start=1):
        line = raw.strip()
        if not line or line.startswith("#"):
            continue
        try:
            case = case_from_fields(_line_fields(line), game)
        except UserError as error:
            raise UserError(f"{path}:{number}: {error}") from None
        if first_seen.setdefault(case.id, number) != number:
            raise UserError(
                f"{path}:{number}: duplicate case {case.id!r}, first on line {first_seen[case.id]}"
            )
        cases.append(case)
    if not cases:
        raise UserError(f"{path}: has no positions")
    return tuple(cases)


def given_cases(given: Iterable[object], game: Game) -> tuple[Case, ...]:
    """Cases passed in from Python: as cases, as mappings, or by a built-in case's id."""
    cases: dict[str, Case] = {}
    for item in [given] if isinstance(given, str | Case) else given:
        case = _given_case(item, game)
        if cases.setdefault(case.id, case) is not case:
            raise UserError(f"duplicate case {case.id!r}")
    if not cases:
        raise UserError("no cases were given")
    return tuple(cases.values())


def _given_case(item: object, game: Game) -> Case:
    if isinstance(item, str):
        benchmark = game.benchmark()
        known = {case.id: case for case in benchmark.split(MAIN_SPLIT)} if benchmark else {}
        if item not in known:
            raise UserError(unknown_name("case", item, known))
        return checked(known[item], game)
    if isinstance(item, Case):
        return checked(item, game)
    if isinstance(item, Mapping):
        return case_from_fields(item, game)
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return case_from_fields(dataclasses.asdict(item), game)
    raise UserError(f"a case is a Case, a mapping or an id, not {type(item)}")


def case_from_fields(given: Mapping[str, Any], game: Game) -> Case:
    """A checked case. Fields that a case has no name for are kept in its `extra`."""
    fields: dict[str, Any] = {"id": ""}
    extra: dict[str, Any] = {}
    for key, value in given.items():
        name = key.strip().lower()
        name = _OTHER_NAMES.get(name, name)
        if name in _TEXT_FIELDS and type(value) in (int, float):
            value = str(value)
        if isinstance(value, str):
            value = value.strip()
        if name in ("solution", "themes") and isinstance(value, str):
            value = value.split()
        if name not in Case.__struct_fields__:
            extra[key] = value
        elif value not in (None, ""):
            fields[name] = value
    if "fen" not in fields:
        raise UserError('the case has no "fen"')
    try:
        case = msgspec.convert(fields, Case, strict=False)
        case = replace(case, extra=case.extra | extra)
        msgspec.json.encode(case)
    except (msgspec.ValidationError, UnicodeEncodeError, TypeError) as error:
        raise UserError(str(error)) from None
    return checked(case, game)


def checked(case: Case, game: Game) -> Case:
    """The case in the forms that records store, if it can be played."""
    board = game.board(case.fen)
    if outcome := board.outcome():
        raise UserError(f"the game is already over in this position ({outcome.reason})")
    first_move = case.first_move and board.read_move(case.first_move)
    if case.first_move and not first_move:
        raise UserError(f"the first move {case.first_move!r} is not legal in this position")
    if case.mate_plies is not None and (case.mate_plies < 1 or case.mate_plies % 2 == 0):
        raise UserError(f"a mate takes an odd number of plies, not {case.mate_plies}")
    solution = playable_line(board, case.solution)
    if len(solution) % 2 == 0 and solution:
        raise UserError("a solution must begin and end with the agent's move")
    case_id = case.id or position_id(board)
    return replace(case, id=case_id, fen=board.fen(), first_move=first_move, solution=solution)


def position_id(board: Board) -> str:
    """Named after its position, a case keeps its id when lines are added above it."""
    return f"fen-{digest(board.fen())[:10]}"


def playable_line(board: Board, written: Iterable[str]) -> tuple[str, ...]:
    """The moves in the form that records store. The board is left as it was."""
    line: list[str] = []
    for text in written:
        move = board.read_move(text)
        if move is None:
            raise UserError(f"move {len(line) + 1}, {text[:20]!r}, is not legal in {board.fen()}")
        line.append(move)
        board.push(move)
    for _ in line:
        board.pop()
    return tuple(line)


def _line_fields(line: str) -> Mapping[str, Any]:
    if line.startswith("["):
        raise UserError("this is a JSON list or PGN; write one JSON object, FEN or EPD a line")
    if line.startswith("{"):
        return _json_fields(line)
    epd = _EPD.fullmatch(line)
    return _epd_fields(epd) if epd else {"fen": line.removesuffix(";")}


def _json_fields(line: str) -> Mapping[str, Any]:
    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for key, value in pairs:
            if key in fields:
                raise UserError(f"duplicate key {key!r}")
            fields[key] = value
        return fields

    try:
        fields: dict[str, Any] = json.loads(line, object_pairs_hook=without_duplicates)
    except json.JSONDecodeError as error:
        cause = f"{error.msg} at column {error.colno}"
        raise UserError(f"not a whole JSON object on one line: {cause}") from None
    except (ValueError, RecursionError):
        raise UserError("the JSON is nested too deeply, or has a number too long to read") from None
    return fields


def _epd_fields(epd: re.Match[str]) -> Mapping[str, Any]:
    operations = {
        code.lower(): operand.strip().strip('"')
        for code, operand in _EPD_OPERATION.findall(epd["operations"])
    }
    counters = epd["counters"] or f"{operations.pop('hmvc', 0)} {operations.pop('fmvn', 1)}"
    fields: dict[str, Any] = {**operations, "fen": epd["fen"] + counters}
    if best_moves := operations.get("bm", "").split():
        fields["first_move"] = best_moves[0]
    if moves_to_mate := fields.pop("dm", None):
        if not re.fullmatch("[0-9]{1,3}", moves_to_mate):
            raise UserError(f"dm is the number of moves to mate, not {moves_to_mate!r}")
        fields["mate_plies"] = 2 * int(moves_to_mate) - 1
    return fields
