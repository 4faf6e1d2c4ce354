"""Valuing a rule's candidates: exactly with a model, and otherwise in a race on shared draws."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Choices, Ints
from tabq.errors import TabqError
from tabq.evaluation.baselines import FEWEST_PAIRS
from tabq.evaluation.episodes import (
    MORE_EPISODES,
    MOST_EPISODES,
    NARROWEST_WAVE,
    STEP_BUDGET,
    Rollouts,
    play,
)
from tabq.evaluation.forms import policy_of
from tabq.evaluation.intervals import mean_interval
from tabq.evaluation.policy import Follower, Policy
from tabq.evaluation.tuning.parameters import Candidate, Parameter, search, spelled
from tabq.evaluation.waves import SPEED_UP
from tabq.exact.objectives import objective_of
from tabq.problems.labels import LabelIndex
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.problems.simulators.copies import Copies, TracedCalls
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.source import place_of
from tabq.problems.simulators.tracing.batches import Batch, Memo
from tabq.problems.simulators.tracing.shapes import Shapes
from tabq.progress import tell_progress
from tabq.randomness import derived_seed

# One candidate in so many goes on to the next round. Waves are cheap to widen, and dear to repeat.
THINNING, IN_WAVES = 4, 16
# The steps in a race's episodes under the average, if every candidate's reward settles in so few.
SHORT_RUN, UNLIMITED = 1000, 2**62


class Shortfall(NamedTuple):
    size: float  # of the winner's lead
    episodes: int  # that it was measured on
    is_close: bool


class Contest:
    """A candidate is left out if it raises an error, or picks an action that is not allowed, in a
    state that it leads to."""

    generations: int  # of a search

    def __init__(
        self, problem: Problem, rule: Callable[..., Any], parameters: Mapping[str, Parameter]
    ) -> None:
        self.problem, self.rule, self.parameters = problem, rule, parameters
        self.faults: dict[Candidate, str] = {}
        self.is_exhaustive = False
        self._calls, self._known, self._places = TracedCalls(rule), Shapes(), Memo()

    def run(self, seed: int) -> Candidate:
        """The winner."""
        each = [*self.parameters.values()]
        self.is_exhaustive = search(each, self._values_if_any, self.generations, seed)
        return self._winner()

    def arguments(self, candidate: Candidate) -> dict[str, Any]:
        named = zip(self.parameters.items(), candidate, strict=True)
        return {name: parameter.at(place) for (name, parameter), place in named}

    def policy(self, candidate: Candidate) -> Policy:
        return policy_of(self.problem, partial(self.rule, **self.arguments(candidate)))

    def shortfalls(self, winner: Candidate) -> dict[Candidate, Shortfall]:
        raise NotImplementedError

    def _values(self, candidates: list[Candidate]) -> Mapping[Candidate, float]:
        """Of these and perhaps of others, but for those with faults."""
        raise NotImplementedError

    def _winner(self) -> Candidate:
        raise NotImplementedError

    def _values_if_any(self, candidates: list[Candidate]) -> list[float]:
        values = self._values([each for each in candidates if each not in self.faults])
        self._require(values)
        return [_ordered(values.get(each, -math.inf)) for each in candidates]

    def _require(self, sound: object) -> None:
        if not sound:
            first, fault = next(iter(self.faults.items()))
            for name in [n for n, it in self.parameters.items() if it.choices is None][:1]:
                fault += f" {name} is a real interval: for whole numbers give a range."
            arguments = spelled(self.arguments(first))
            raise TabqError(f"Every candidate failed. With {arguments}: {fault}")

    @contextmanager
    def _blaming(self, candidate: Candidate) -> Iterator[None]:
        try:
            yield
        except TabqError as fault:
            self.faults[candidate] = str(fault)

    def _batch(self, candidates: list[Candidate]) -> Batch:
        try:
            return Batch.of([tuple(self.arguments(it).values()) for it in candidates], self._known)
        except TypeError:
            raise OneAtATime("a parameter's value is not hashable") from None

    def _actions(self, states: Batch, arguments: Batch, allowed: Bools) -> Ints:
        """The rule is traced with its parameters as columns, so that one trace serves them all.
        -1 where it has to be asked: it gives no allowed action, or it fails in some state."""
        try:
            choices, index = self._traced(states, arguments), self._action_index
        except OneAtATime:
            raise
        except Exception:
            return np.full(states.size, -1)

        def places(rows: Ints) -> Ints:
            found = map(index.find, choices.take(rows).labels())
            return np.array([-1 if place is None else place for place in found])

        actions = self._places.answers([choices.shapes, *choices.numbers], places)
        return np.where(allowed[np.arange(len(actions)), actions], actions, -1)

    @cached_property
    def _action_index(self) -> LabelIndex:
        return LabelIndex(self.problem.actions)

    @cached_property
    def _traced(self) -> Callable[..., Batch]:
        traceable = policy_of(self.problem, self.rule).rule
        assert traceable
        call = traceable[1]

        def with_arguments(rule: Callable[..., Any], state: Any, values: tuple[Any, ...]) -> Any:
            return call(partial(rule, **dict(zip(self.parameters, values, strict=True))), state)

        return self._calls.function(self.rule, with_arguments)


class ExactContest(Contest):
    generations = 100

    def __init__(self, gamma: float, mdp: MDP, *arguments: Any) -> None:
        super().__init__(mdp, *arguments)
        self.values: dict[Candidate, float] = {}
        self._mdp, self._objective = mdp, objective_of(mdp, gamma)
        self._acting = np.flatnonzero(self._mdp.allowed.any(axis=1))
        self._states: Batch | None = Batch.of(self._mdp.states, Shapes()).take(self._acting)

    def shortfalls(self, winner: Candidate) -> dict[Candidate, Shortfall]:
        best = self.values[winner]
        gaps = {it: 0 if math.isclose(best, own) else best - own for it, own in self.values.items()}
        return {it: Shortfall(gap, 0, gap <= 0) for it, gap in gaps.items()}

    def _values(self, candidates: list[Candidate]) -> Mapping[Candidate, float]:
        for done, each in enumerate(candidates):
            tell_progress(done, len(candidates), f"{len(self.values):,} candidates")
            if each not in self.values:
                with self._blaming(each):
                    self.values[each] = self._objective.value(self._mdp, self._choices(each))
        return self.values

    def _winner(self) -> Candidate:
        return max(self.values, key=lambda each: _ordered(self.values[each]))

    def _choices(self, candidate: Candidate) -> Choices:
        mdp, acting, policy = self._mdp, self._acting, self.policy(candidate)
        choices, is_blocked = np.full(mdp.n_states, -1), np.zeros(mdp.n_states, bool)
        try:
            if self._states:
                arguments = self._batch([candidate]).take(np.zeros_like(acting))
                choices[acting] = self._actions(self._states, arguments, mdp.allowed[acting])
        except OneAtATime:
            self._states = None
        if (choices < 0).all():
            return policy.followed(mdp).choices
        is_blocked[acting] = choices[acting] < 0
        policy.require_sound(mdp, choices, is_blocked)
        return np.where(is_blocked, mdp.allowed.argmax(axis=1), choices)


class Race(Contest):
    """Successive halving (Karnin and others, 2013): each round spends about `steps` on the best
    of the last. With `copies`, it raises OneAtATime unless all can play in the same waves."""

    generations = 10

    def __init__(
        self, gamma: float, seed: int, steps: int | None, copies: Copies | None, *arguments: Any
    ) -> None:
        super().__init__(*arguments)
        self._gamma, self._seed, self._copies = gamma, derived_seed(seed, "tuning"), copies
        self._budget = steps or STEP_BUDGET * (SPEED_UP if copies else 1)
        self._cap = SHORT_RUN if self.problem.average else UNLIMITED
        self._played: dict[Candidate, Rollouts] = {}
        self._steps = self._in_a_round = self._at_first = 0  # the last two count episodes

    def shortfalls(self, winner: Candidate) -> dict[Candidate, Shortfall]:
        best, found = self._played[winner].values, {}
        for each, own in self._played.items():
            gap = mean_interval(best[: len(own)] - own.values)
            # Gaps that are all alike get no interval, but enough of them still tell two apart.
            least = gap.low if gap.is_bounded or len(own) < FEWEST_PAIRS else gap.value
            found[each] = Shortfall(gap.value, len(own), least <= 0)
        return found

    def _values(self, candidates: list[Candidate]) -> Mapping[Candidate, float]:
        new = [*dict.fromkeys(each for each in candidates if each not in self._played)]
        for each in new:
            follower = Follower(self.policy(each), self._seed)
            self._played[each] = Rollouts(
                self.problem, follower, self._gamma, self._seed, False, False, copies=self._copies
            )
        if not self._in_a_round:  # a few episodes show how many a round can afford
            sure = max(self._budget // self._cap, NARROWEST_WAVE if self._copies else 0)
            self._play(new, pilot := max(2, sure // len(new)))
            self._require(self._played)
            is_settled = all(each.is_settled for each in self._played.values())
            if self._cap == SHORT_RUN and not is_settled:
                self._cap, self._played, self._steps = UNLIMITED, {}, 0
                return self._values([each for each in new if each not in self.faults])
            episodes = self._budget * pilot * len(new) // self._steps
            self._in_a_round = min(max(1, episodes), MOST_EPISODES * MORE_EPISODES)
            affordable = self._in_a_round // len(new)
            self._at_first = affordable if affordable >= 2 * pilot else pilot
        self._play(new, self._at_first)
        return {each: float(own.values.mean()) for each, own in self._played.items()}

    def _winner(self) -> Candidate:
        field = self._leaders(fewest=THINNING)
        while len(field) > 1:
            more = math.ceil(self._in_a_round / len(field))
            self._play(field, len(self._played[field[0]]) + more)
            field = self._leaders()
        return field[0]

    def _leaders(self, fewest: int = 1) -> list[Candidate]:
        """The best of those that have played most. One stands for any that earned the same."""
        self._require(self._played)
        most, by_value = max(map(len, self._played.values())), dict[float, Candidate]()
        for each, own in self._played.items():
            if len(own) == most:
                by_value.setdefault(_ordered(own.values.mean()), each)
        kept = max(fewest, math.ceil(len(by_value) / (IN_WAVES if self._copies else THINNING)))
        return [by_value[value] for value in sorted(by_value, reverse=True)[:kept]]

    def _play(self, field: list[Candidate], episodes: int) -> None:
        played = self._played
        while field := [it for it in field if it in played and len(played[it]) < episodes]:
            tell_progress(len(played[field[0]]), episodes, f"racing {len(field):,} candidates")
            with self.problem.without_time_limit():
                if self._copies:
                    is_sound = np.ones(len(field), bool)
                    together = partial(self._together, field, self._batch(field), is_sound)
                    play([played[it] for it in field], UNLIMITED, self._cap, episodes, together)
                for each in () if self._copies else field:
                    before = played[each].effort
                    with self._blaming(each):
                        play([played[each]], cap=self._cap)
                    self._steps += int(played[each].effort - before)
            for each in self.faults:
                played.pop(each, None)

    def _together(
        self,
        field: list[Candidate],
        arguments: Batch,
        is_sound: Bools,
        whose: Ints,
        seen: Batch,
        allowed: Bools,
    ) -> Ints:
        """One that has failed plays out its wave with the first allowed action."""
        self._steps += seen.size
        while len(places := np.flatnonzero(is_sound[whose])):
            rows = slice(None) if is_sound.all() else places
            chosen = self._actions(seen.take(rows), arguments.take(whose[rows]), allowed[rows])
            if (chosen >= 0).all():
                actions = chosen if is_sound.all() else allowed.argmax(axis=1)
                actions[rows] = chosen
                return actions
            known = len(self.faults)
            for row in places[chosen < 0].tolist():
                if (each := field[whose[row]]) not in self.faults:
                    with self._blaming(each):
                        self._played[each].choose(seen.label(row), allowed[row])
            if len(self.faults) == known:
                raise OneAtATime("the rule gives chances, or cannot be traced", place_of(self.rule))
            is_sound[:] = [each not in self.faults for each in field]
        return np.asarray(allowed.argmax(axis=1))


def _ordered(value: float) -> float:
    """A value that is undefined comes last."""
    return -math.inf if math.isnan(value) else value
