"""Notices when a server reports another model than the one that played a folder's trials."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from agentarena.agents.base import CallError
from agentarena.config.model_schema import used_name
from agentarena.core.errors import DamagedFileError
from agentarena.core.messages import Message
from agentarena.core.text import one_line
from agentarena.records.reading import read_record
from agentarena.records.record import SERVED_VIA, InnerCall, RecordHead, SeatHead, Totals
from agentarena.storage.folders import stored_under
from agentarena.storage.journal import Journal

_DATE = re.compile(r"[-@_]20\d\d-?\d\d-?\d\d")
# As in `openai/gpt-5`, and Bedrock's `us.anthropic.claude-opus-4-7-v1:0`.
_ROUTING = re.compile(r"^.*/|^(?:[a-z]+\.)+(?=[a-z])|-v\d+:\d+$")


class ModelChangedError(CallError):
    """A reply came from another model than the earlier ones. It is in `billed`."""


class ServedModels:
    def __init__(self, aliases: Iterable[str]) -> None:
        self._aliases = set(aliases)
        self._folders: set[Path] = set()
        self._seen: dict[tuple[Path, str], set[tuple[str, str]]] = defaultdict(set)
        """Each served model with its provider or an empty string, by folder and entrant."""

    def read(self, folders: Iterable[Path]) -> None:
        """Learn who served the replies in the records and journals of folders not yet read."""
        for folder in set(folders) - self._folders:
            self._folders.add(folder)
            for path, stored in stored_under(folder, {}):
                if isinstance(stored, Journal):
                    seats = [(name, Totals.of(own)) for name, own in stored.replies.items()]
                else:
                    seats = [(seat.model, seat.totals) for seat in stored.seats]
                    seats.append((stored.model, stored.totals))
                for call in self._inner_calls(folder, path, stored):
                    seats.append((used_name(call.model, call.uses), Totals.of([call.received])))
                for name, totals in seats:
                    self._seen[folder, name].update(
                        each.partition(SERVED_VIA)[::2] for each in totals.served_by
                    )

    def _inner_calls(
        self, folder: Path, path: Path, stored: RecordHead | Journal
    ) -> Sequence[InnerCall]:
        """Return a trial's inner calls. A record is read whole only for a model not yet seen."""
        if isinstance(stored, Journal):
            return stored.inner_calls
        seats: list[RecordHead | SeatHead] = [stored, *stored.seats]
        names = (
            used_name(s.model, role) for s in seats for role in s.settings.model.get("uses", ())
        )
        with suppress(DamagedFileError):  # It is reported when its trial comes up.
            if any((folder, name) not in self._seen for name in names):
                return read_record(path).inner_calls
        return ()

    def check(self, folder: Path, name: str, reply: Message) -> None:
        """Raise `ModelChangedError` if a reply may not join an entrant's others in a folder."""
        if not (model := reply.served_model):
            return
        seen, provider = self._seen[folder, name], reply.served_provider or ""
        # Each of a router's providers has its own name for a model.
        earlier = sorted(m for m, via in seen if via == provider or not (via and provider))
        if earlier and not any(self._are_one(model, each) for each in earlier):
            raise ModelChangedError(
                one_line(f"{name}: its server now reports {model}, and not {earlier[0]}")
                + f", which played in {folder}. Serve that again, give the new model another "
                "name, or use --redo. If they are one model, list both in run.model_aliases",
                billed=reply,
            )
        seen.add((model, provider))

    def _are_one(self, a: str, b: str) -> bool:
        if a == b or {a, b} <= self._aliases:
            return True
        if a.count("/") > 1 and b.count("/") > 1:  # Two runs' checkpoints may end alike.
            return False
        if not (_DATE.search(a) and _DATE.search(b)):  # An alias stands for its snapshot.
            a, b = _DATE.sub("", a), _DATE.sub("", b)
        return _words(a) == _words(b)


def _words(model: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", _ROUTING.sub("", model.lower().rstrip("/")))
