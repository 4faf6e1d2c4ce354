"""A run of independent learners on a repeated game."""

import csv
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.errors import whole_number
from tabq.files import StrPath
from tabq.games.best_replies import Outcome, forced_deviation, outcome_of, profit_gain
from tabq.games.independent import IndependentLearners
from tabq.games.repeated import RepeatedGame
from tabq.problems.labels import as_cell
from tabq.reports.games import NO_GUARANTEE, cycle_section, player_names, players_section
from tabq.reports.report import Report, Section, counted, duration, joined
from tabq.reports.runs import on_slow_code, settings_note, work_note
from tabq.results.archive import plain
from tabq.results.result import Drawing
from tabq.training.games.base import WORK, GameRun


@dataclass(eq=False, repr=False, kw_only=True)
class RepeatedRun(GameRun):
    """What `tabq.train` returns for a repeated game. Its lists have an entry for each player."""

    kind: ClassVar = "repeated"
    game_type: ClassVar = RepeatedGame
    training_type: ClassVar = IndependentLearners
    row: ClassVar = np.dtype(
        [
            *((name, float) for name in ("value", "payoff", "profit_gain", "largest_gap")),
            *((name, object) for name in ("values", "best_response_gaps", "one_round_gaps")),
            ("cycle_length", np.int64),
            ("settled", bool),
            *WORK,
        ]
    )

    training: IndependentLearners

    @property
    def game(self) -> RepeatedGame:
        return self.training.game

    @property
    def states(self) -> Sequence[Hashable]:
        return self.game.states

    @property
    def q(self) -> list[Floats]:
        """A fixed strategy's table holds 1 for what it plays."""
        return [player.learner.q.copy() for player in self.training.players]

    @property
    def policies(self) -> list[Ints]:
        return self.training.policies

    @property
    def settled(self) -> bool:
        return self.training.stable >= self.game.stable_for

    @cached_property
    def outcome(self) -> Outcome:
        gammas = [player.settings.gamma for player in self.training.players]
        state = int(self.training.play["state"])
        return outcome_of(self.game, self.training.chances(), gammas, state)

    @property
    def values(self) -> list[float]:
        return self.outcome.values

    @property
    def value(self) -> float:
        """The mean over the players."""
        return float(np.mean(self.values))

    @property
    def payoff(self) -> float:
        """A round, in the long run: the mean over the players."""
        return float(np.mean(self.outcome.payoffs))

    @property
    def cycle_length(self) -> int:
        return len(self.outcome.cycle)

    @property
    def best_response_gaps(self) -> list[float]:
        return self.outcome.gaps

    @property
    def one_round_gaps(self) -> list[float]:
        return self.outcome.one_round_gaps

    @property
    def profit_gain(self) -> float | None:
        return profit_gain(self.game, self.outcome.payoffs)

    @property
    def cycle(self) -> list[tuple[Hashable, ...]]:
        """The rounds that greedy play goes round, from where learning stopped."""
        own = list(zip(self.game.choices, self.policies, strict=True))
        return [tuple(names[policy[s]] for names, policy in own) for s in self.outcome.cycle]

    @property
    def deviation(self) -> Ints | None:
        """See `forced_deviation`. None where there is no cycle, or a player may act at random."""
        if self._is_random:
            return None
        return forced_deviation(self.game, self.policies, self.outcome.cycle[0])

    def paths(self) -> list[Floats]:
        """The first firm's price around a forced cut, and its rivals': means over the cycle."""
        game, policies = self.game, self.policies
        if not game.landmarks or self._is_random:
            return []
        cuts = [forced_deviation(game, policies, state) for state in self.outcome.cycle]
        if not (made := [actions for actions in cuts if actions is not None]):
            return []
        prices = np.array(game.choices)[np.arange(len(policies)), np.array(made)].mean(axis=0)
        return [prices[:, 0], prices[:, 1:].mean(axis=1)]

    @property
    def _is_random(self) -> bool:
        return any(
            seat.actions is not None and seat.chances.max(axis=1).min() < 1
            for seat in self.game.seats
        )

    def act(self, state: Any, player: int = 1) -> Hashable:
        """A player's greedy action after these rounds. Players count from 1."""
        index = whole_number("player", player, 1, len(self.game.sizes)) - 1
        return self.game.choices[index][int(self.policies[index][self.game.state_index(state)])]

    @property
    def warnings(self) -> list[str]:
        if self.settled:
            return []
        return [
            f"The policies did not settle: they had been unchanged for {self.training.stable:,} "
            f"rounds, of the {self.game.stable_for:,} that count as settled. The figures describe "
            f"them as they stood at the end. {NO_GUARANTEE}"
        ]

    def summary(self) -> dict[str, Any]:
        names = ("best_response_gaps", "one_round_gaps", "profit_gain", "cycle", "settled")
        facts = {"problem": self.game.name, "objective": "discounted", "exact": True}
        facts |= {"value": self.value, "payoffs": self.outcome.payoffs, "values": self.values}
        facts |= {name: getattr(self, name) for name in names}
        return dict(plain(facts | self.history() | {"notes": [NO_GUARANTEE]}))

    def write_csv(self, path: StrPath) -> None:
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            rows = csv.writer(file)
            rows.writerow(["player", "state", "action", "q", "best", "visits"])
            policies = self.policies
            for index, player in enumerate(self.training.players):
                if self.game.seats[index].actions is not None:
                    continue
                for (state, action), q in np.ndenumerate(player.learner.q):
                    labels = map(as_cell, (self.states[state], self.game.choices[index][action]))
                    is_best, visits = action == policies[index][state], player.visits[state, action]
                    rows.writerow([index + 1, *labels, float(q), int(is_best), visits])

    def report(self) -> Report:
        game, names = self.game, player_names(self.training)
        history = Section(warnings=self.warnings)
        if not self.settled:
            history.verdict, history.good = "The policies had NOT settled.", False
        for place, player in enumerate(self.training.players, 1):
            history.notes += on_slow_code(player.why_slow, f"Player {place}'s")
        sections = [history, players_section(game, self.outcome, names), cycle_section(self.cycle)]
        who = joined(names) if len(set(names)) > 1 else names[0]
        states, rounds = counted(game.n_states, "state"), counted(self.steps, "round")
        subtitle = f"{len(names)} players, {states}, {rounds}"
        return Report(f"{who} on {game.name}", subtitle, sections, self.detail_sections)

    def detail_sections(self) -> list[Section]:
        work = work_note(self.stopped, duration(self.seconds))
        return [Section(notes=[work, settings_note(self.settings | plain(self.options))])]

    def draw(self) -> Drawing:
        from tabq.reports.figures.games import repeated_figure

        unsettled = "" if self.settled else ", which did not settle"
        title = f"{self.game.name}, seed {self.settings['seed']}{unsettled}"
        return repeated_figure(title, self.training, self.outcome.cycle, self.deviation)
