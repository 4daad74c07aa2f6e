"""The arena one step at a time, for training. It drives the same trial that a run does."""

import asyncio
import dataclasses
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Self

from agentarena.config.loading import require_config
from agentarena.config.schema import Config
from agentarena.core.cases import Case, LeadIn
from agentarena.core.errors import UserError, unknown_name
from agentarena.core.game import Game, Position
from agentarena.core.plugins import load_game
from agentarena.core.settings import Settings
from agentarena.running.case_choice import choose_cases
from agentarena.running.env.case_draws import CaseSampler, Range
from agentarena.running.env.episode import Episode
from agentarena.running.env.host import EpisodeHost
from agentarena.sources.case_files import given_cases
from agentarena.sources.written_moves import playable_line
from agentarena.tasks.base import CaseSet, task_of
from agentarena.tasks.schedule import suite_places
from agentarena.tasks.setup import require_single_model_task, training_config


class Environment:
    """Starts episodes, and owns the engines that they share. Close it, or use `with`.

    It may be pickled or forked: another process then starts its own engines when it needs them.
    """

    def __init__(self, config: Config, cases: Iterable[object] | None) -> None:
        if len(config.modes) > 1 or len(config.entrants) > 1:
            raise UserError("an environment has one mode and one model; make one for each")
        require_single_model_task(config, "an environment")
        config = training_config(config)
        chosen = choose_cases(config, cases)
        self._set_up(chosen, EpisodeHost(config.model_copy(deep=True), chosen))
        self._host.engines()  # So that a mistake in the config shows at once.

    def _set_up(self, chosen: CaseSet, host: EpisodeHost) -> None:
        self._chosen, self._host, self._game = chosen, host, load_game(host.config.game)
        self.cases: Sequence[Case] = chosen.chosen
        self._by_id = {case.id: case for case in self.cases}
        self._by_fen = {case.fen: case for case in reversed(self.cases)}
        self._places = suite_places(chosen)
        self._in_turn = itertools.cycle(self.cases)
        self._draws = CaseSampler(self._game, self.cases, host.config.run.seed)

    def reset(self, case: Case | str | None = None, *, seed: int | None = None) -> Episode:
        """Return a new episode of a case, an id or a FEN. Raises `UserError` for any other.

        With no case it takes the one that the seed draws, or else each of `cases` in turn.
        """
        episode = self._new_episode(case, seed)
        if pending := episode._open():
            episode._begin(pending.result())
        return episode

    async def areset(self, case: Case | str | None = None, *, seed: int | None = None) -> Episode:
        """Do as `reset` does, with the event loop free while the engines think."""
        episode = self._new_episode(case, seed)
        if pending := episode._open():
            episode._begin(await asyncio.wrap_future(pending))
        await episode._render_images_ahead()
        return episode

    def draw(
        self,
        *,
        rating: Range | None = None,
        mate_plies: Range | None = None,
        seed: int | None = None,
    ) -> Case:
        """Return a random one of the `cases` in both ranges, or raise `UserError` if none is."""
        return self._draws.draw(rating, mate_plies, _checked_seed(seed))

    def close(self) -> None:
        self._host.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def __getstate__(self) -> tuple[Config, CaseSet, Settings | None]:
        chosen = dataclasses.replace(self._chosen, to_store=None)
        return self._host.config, chosen, self._host.settings

    def __setstate__(self, state: tuple[Config, CaseSet, Settings | None]) -> None:
        self._set_up(state[1], EpisodeHost(*state))

    def _new_episode(self, wanted: Case | str | None, seed: int | None) -> Episode:
        if wanted is None:
            wanted = next(self._in_turn) if seed is None else self.draw(seed=seed)
        case = self._case(wanted)
        is_own = self._by_id.get(case.id) == case
        place = (self._places if is_own else suite_places(CaseSet((case,), (case,))))[case.id]
        return Episode(self._host, case, place, _checked_seed(seed))

    def _case(self, wanted: Case | str) -> Case:
        if not isinstance(wanted, Case | str):
            raise UserError(f"reset takes a Case, an id or a FEN, not {type(wanted).__name__}")
        config, task = self._host.config, task_of(self._host.config)
        if isinstance(wanted, Case):
            if self._by_id.get(wanted.id) == wanted:
                return wanted
        elif wanted in self._by_id:
            return self._by_id[wanted]
        elif task.is_diagnosed and (named := self._game.benchmark()) and wanted in named.cases:
            wanted = named.cases[wanted]
        elif self._game.find_position(wanted):
            wanted = Case("", self._game.read_position(wanted).fen())
            # A game's position is shared by both colours and all opponents, so it names no case.
            if wanted.fen in self._by_fen and not self._host.any_engines().runner.settings.match:
                return self._by_fen[wanted.fen]
        else:
            raise UserError(unknown_name("case", wanted, self._by_id))
        [case] = given_cases([wanted], self._game)
        _check_history(self._game, case)
        return task.given_alone(self._game, case, config)


def _check_history(game: Game, case: Case) -> None:
    """Raise `UserError` if the agent would be told of moves that lead to another position."""
    if history := LeadIn(game.start_fen, case.opening) if case.opening else case.lead_in:
        moves = playable_line(game.read_position(history.fen), history.moves)
        if moves != history.moves or Position(history.fen, moves).board(game).fen() != case.fen:
            field = "opening" if case.opening else "lead_in"
            raise UserError(f"{case.id}: its {field} does not lead to its fen; leave that out")


def _checked_seed(seed: int | None) -> int | None:
    try:
        return None if seed is None else operator.index(seed)
    except TypeError:
        raise UserError(f"a seed is a whole number, not {type(seed).__name__}") from None


def make_env(config: Config, *, cases: Iterable[object] | None = None) -> Environment:
    """The step-by-step environment of a config's task. It writes nothing to the output folder."""
    return Environment(require_config(config), cases)
