"""Everything but the case that is needed to start a trial. Every driver starts its trials here."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from agentarena.config.schema import Config, ModelConfig
from agentarena.config.template_files import read_templates
from agentarena.core.budgets import Budgets
from agentarena.core.cases import Case
from agentarena.core.commands import Command, Verb
from agentarena.core.errors import UserError
from agentarena.core.messages import Message
from agentarena.core.modes import get_mode
from agentarena.core.plugins import load_game
from agentarena.core.referee import Referee, Seat
from agentarena.protocols import protocol_class
from agentarena.protocols.templating import SUFFIX
from agentarena.tasks import get_task
from agentarena.tasks.settings import Settings
from agentarena.tasks.trial import OpponentMove, Trial


class Terms:
    def __init__(
        self, task: str, game: str, protocol: str, seat: Seat, templates: Mapping[str, str]
    ) -> None:
        self.task = get_task(task)
        self.game = load_game(game)
        self.seat = seat
        self.templates = dict(templates)
        self.protocol = protocol_class(protocol)(task, self.game, seat, templates)

    @classmethod
    def from_config(cls, config: Config, mode: str, model: ModelConfig | None) -> "Terms":
        path = model.template if model else None
        main = protocol_class(config.protocol).main_template
        templates = read_templates(path, main, SUFFIX) if path else {}
        names = (config.task, config.game, config.protocol)
        show_legal_moves = config.task != "puzzle" or config.puzzles.show_legal_moves
        terms = plain_terms(*names, mode, config.budgets.resolved(), show_legal_moves)
        if templates:
            try:
                terms = cls(*names, terms.seat, templates)
                terms._rehearse()
            except UserError as error:
                raise UserError(f"{path}: {error}") from None
        return terms

    def side(self, case: Case) -> str:
        return self.game.board(case.fen).turn

    def start(self, case: Case) -> Trial:
        side, script = self.side(case), () if self.task.has_defender else case.solution
        stop_rule = self.task.stop_rule(self.game, case, self.seat.budgets)
        referee = Referee(self.game, case.fen, {side: self.seat}, stop_rule)
        return Trial(referee, {side: self.protocol}, script)

    def settings(
        self,
        model: dict[str, Any],
        defender: dict[str, Any],
        mirror: bool,
        puzzles: dict[str, Any],
    ) -> Settings:
        return Settings(
            task=self.task.name,
            game=self.game.name,
            protocol=self.protocol.name,
            mode=self.seat.mode.name,
            budgets=self.seat.budgets,
            wording=self.protocol.wording,
            own_templates=bool(self.templates),
            model=model,
            defender=defender,
            mirror=mirror,
            puzzles=puzzles,
        )

    def _rehearse(self) -> None:
        """Render each kind of event once, so that a broken template fails before any paid call."""
        line = self.game.example_line
        case = Case("rehearsal", self.game.start_fen, solution=line if len(line) % 2 else line[:-1])
        commands = [Command(verb) for verb in (*Verb, "unknown")]
        commands += [Command(Verb.MOVE, line[:1]), Command(Verb.SIMULATE, line)]
        commands += [Command(Verb.SIMULATE, ("?",))]
        for text in ["", *map(self.protocol.write, commands)]:
            trial = self.start(case)
            trial.take(Message("assistant", text))
            if not trial.is_over and not trial.agent_to_reply:
                trial.take(OpponentMove(line[1], "rehearsal"))
            trial.messages(self.side(case))


@lru_cache(maxsize=64)
def plain_terms(
    task: str, game: str, protocol: str, mode: str, budgets: Budgets, show_legal_moves: bool = True
) -> Terms:
    """Terms with the built-in templates, which are compiled once for any number of trials."""
    return Terms(task, game, protocol, Seat(get_mode(mode), budgets, show_legal_moves), {})


def stored_terms(settings: Settings, templates: Mapping[str, str]) -> Terms:
    """The terms under which a stored trial was played."""
    names = (settings.task, settings.game, settings.protocol)
    show_legal_moves = bool(settings.puzzles.get("show_legal_moves", True))
    terms = plain_terms(*names, settings.mode, settings.budgets, show_legal_moves)
    return Terms(*names, terms.seat, templates) if templates else terms
