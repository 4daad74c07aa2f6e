"""The `xiangqibench` record format, and its conversion to ours without replaying it."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import UNSET, Struct, json
from msgspec.structs import replace

from agentarena.core.cases import Case, SuitePlace
from agentarena.core.digest import digest
from agentarena.core.errors import UserError
from agentarena.core.messages import Message
from agentarena.core.modes import Budgets, get_mode
from agentarena.core.results import GIVING_UP, Reason, Result
from agentarena.core.settings import NEWEST_EDITION, Settings
from agentarena.records.record import FORMAT, EngineIdentity, Opponent, Record, RecordHead, Totals

GAME = "xiangqi"
TASK = "endgame"
PROTOCOL = "repl"

_NO_TOTALS = Totals()


class ReferenceCase(Struct, frozen=True):
    id: str
    fen: str
    first_winning_move: str | None = None
    win_in_plies: int | None = None


class ReferenceEndgame(Struct, frozen=True):
    model: str
    case: ReferenceCase | None = None
    case_id: str | None = None
    challenger: str = "red"
    setting: str | None = None
    outcome: str | None = None
    winner: str | None = None
    termination_reason: str | None = None
    plies: int | None = None
    final_fen: str | None = None
    started_at: float | None = None
    standard: bool | None = None
    xiangqibench_version: str | None = None
    defender: dict[str, Any] = {}
    finished_at: Any = UNSET

    @property
    def setting_or_default(self) -> str:
        return self.setting or "repl-sighted"

    @property
    def ending(self) -> str:
        return self.termination_reason or Reason.TURN_CAP

    @property
    def passed(self) -> bool | None:
        """Return the trial's verdict, or None if it was cut short and so has no score."""
        ending = f"{self.outcome} {self.termination_reason}"
        if "aborted" in ending or "api_error" in ending:
            return None
        if self.outcome == "turn_cap":
            return False
        if not self.winner:
            return None
        return self.winner == self.challenger


class ReferenceHead(Struct, frozen=True):
    """The fields that scoring reads. `config` lacks the no-command budget."""

    endgame: ReferenceEndgame
    config: Budgets = Budgets()
    game_id: str | None = None
    moves: list[str] = []


class ReferenceMessage(Struct, frozen=True):
    role: str
    content: str | None = None

    def converted(self) -> Message:
        if self.role == "assistant":
            return Message("assistant", self.content or "")
        return Message("system" if self.role == "system" else "user", self.content or "")


class ReferenceCall(Struct, frozen=True):
    name: str
    arguments: dict[str, Any] = {}


class Response(Struct, frozen=True):
    tool_call: ReferenceCall | None = None
    thinking: str | None = None


class Interaction(Struct, frozen=True):
    llm_response: Response = Response()


class ReferenceTurn(Struct, frozen=True):
    player: str
    interactions: list[Interaction] = []


class ReferenceRecord(ReferenceHead, frozen=True):
    per_player_messages: dict[str, list[ReferenceMessage]] = {}
    trajectory: list[ReferenceTurn] = []


class ConvertedHead(RecordHead, frozen=True, kw_only=True):
    original: ReferenceHead


class ConvertedRecord(Record, frozen=True, kw_only=True):
    """A `xiangqibench` record as one of ours. It has no `events` until it is replayed."""

    original: ReferenceRecord


def convert_head(original: ReferenceHead) -> ConvertedHead:
    return ConvertedHead(**_head_fields(original), original=original)


def convert_record(original: ReferenceRecord) -> ConvertedRecord:
    stored = original.per_player_messages.get(original.endgame.challenger, [])
    return ConvertedRecord(
        **_head_fields(original),
        arena_version="",
        config={},
        opponent=Opponent(_engine(original.endgame.defender), None, []),
        templates={},
        messages=[message.converted() for message in stored],
        digest="",
        events=[],
        original=original,
    )


def _head_fields(original: ReferenceHead) -> dict[str, Any]:
    endgame, moves = original.endgame, original.moves
    case, suite = _case_and_place(endgame.case, endgame.case_id)
    settings = _settings(endgame.setting_or_default, original.config, json.encode(endgame.defender))
    if endgame.ending in GIVING_UP and moves[-1:] == moves[-2:-1]:
        moves = moves[:-1]  # Early records repeat the last move after a forfeit.
    # A report's links are made of the id, so what it covers must not change.
    covered = replace(endgame, finished_at=UNSET), original.config, original.game_id, original.moves
    return {
        "format": FORMAT,
        "id": digest(ReferenceHead(*covered)),
        "task": TASK,
        "game": GAME,
        "mode": settings.mode,
        "model": endgame.model,
        "trial": 0,
        "standard": endgame.standard is not False,
        "departures": [],
        "case": case,
        "side": endgame.challenger,
        "moves": moves,
        "result": Result("pass" if endgame.passed else "fail", endgame.winner, endgame.ending),
        "totals": _NO_TOTALS,
        "settings": settings,
        "suite": suite,
        "started_at": endgame.started_at or 0.0,
        "finished_at": endgame.finished_at if isinstance(endgame.finished_at, int | float) else 0.0,
    }


# Many records have the same case and settings, and making them anew would slow `score`.
@lru_cache(maxsize=1024)
def _case_and_place(stored: ReferenceCase | None, case_id: str | None) -> tuple[Case, SuitePlace]:
    """Return a trial's case and its place. The FEN is empty if the record gives only an id."""
    case = Case(case_id or "", "")
    if stored:
        case = Case(
            stored.id,
            stored.fen,
            mate_plies=stored.win_in_plies,
            first_move=stored.first_winning_move,
        )
    return case, SuitePlace(None, 0, 0, case.fen)


@lru_cache(maxsize=64)
def _settings(mode: str, budgets: Budgets, defender_json: bytes) -> Settings:
    defender = json.decode(defender_json)
    with suppress(UserError):  # A mode that we lack is still scored.
        mode = get_mode(mode).name
    return Settings(
        task=TASK,
        game=GAME,
        protocol=PROTOCOL,
        mode=mode,
        budgets=budgets,
        wording="",
        own_templates=False,
        model={},
        # Where the engine was installed does not affect results.
        defender={key: each for key, each in defender.items() if "path" not in key},
        edition=NEWEST_EDITION,
    )


def _engine(defender: dict[str, Any]) -> EngineIdentity | None:
    if not (backend := defender.get("backend")):
        return None
    name, depth = defender.get("engine_id"), defender.get("depth") or defender.get("search_depth")
    files = {"network": str(defender.get("nnue_sha256"))}
    return EngineIdentity(
        str(backend), str(name or backend), files, {"depth": depth} if depth else {}
    )
