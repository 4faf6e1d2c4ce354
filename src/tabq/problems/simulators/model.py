"""A simulator's exact model, or the reason why it has none."""

import contextlib
import sys
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tabq.errors import TabqError
from tabq.problems.mdp import MDP
from tabq.problems.parts import MetLabels, NamedLabels, parts_of, plain_label
from tabq.problems.simulators.branches import Branches
from tabq.problems.simulators.generator import stand_in
from tabq.problems.simulators.growth import part_name, refuse_endless_growth
from tabq.problems.simulators.hidden import Reachable
from tabq.problems.simulators.laws import (
    ALL_IN_THE_STATE,
    FEWER_BRANCHES,
    TAIL,
    HiddenState,
    NotExact,
)
from tabq.problems.simulators.simulator import Outcome, Simulator
from tabq.problems.simulators.source import failing_place, place_of
from tabq.problems.simulators.verification import Mismatch, verify

GROWTH_CHECK = 200_000  # branches, after which it is worth asking whether the states ever end
NEVER_IN_PRACTICE = 1e-12


def exact_model(simulator: Simulator) -> MDP:
    """Raises NotExact, with the reason, unless the model is true."""
    with contextlib.redirect_stdout(sys.stderr):  # standard output may be JSON
        return _Enumeration(simulator).model()


class _Enumeration:
    def __init__(self, simulator: Simulator) -> None:
        self.simulator, self.branches, self.bits = simulator, Branches(), np.random.PCG64(0)
        self.rng, self.bits_at_first = stand_in(self.branches, self.bits), self.bits.state
        self.surroundings = Reachable(simulator.step, simulator.actions, simulator.start)
        self.states: dict[Hashable, Hashable] = {}  # each as it is shown
        self.calls = self.expanded = self.next_check = 0
        self.is_cut = self.is_bounded = False
        self.stake = self.tail_stake = 0.0  # the largest expected |reward|, and of a tail's end

    def model(self) -> MDP:
        simulator = self.simulator
        with self.surroundings.listening():
            start: dict[Hashable, float] = {}
            for chance, state in self._follow(partial(simulator.first_state, self.rng)):
                start[state] = start.get(state, 0) + chance
                self.states[state] = state
            names = simulator.names_for(next(iter(start)))
            mdp = MDP.from_function(
                start,
                self._actions,
                self._outcomes,
                max_states=2**31 - 1,
                name=simulator.name,
                time_limit=simulator.time_limit,
                **simulator.goal,
            )
            self._check_surroundings()
            self._check_tails()
        self._verify(mdp)
        return replace(
            mdp,
            states=MetLabels(mdp.states, names),
            actions=NamedLabels(mdp.actions, simulator.action_names),
            notes=(self._note(),),
        )

    def _actions(self, state: Hashable) -> list[Hashable]:
        self.expanded += 1
        return self.simulator.actions_in(state)

    def _outcomes(
        self, state: Hashable, action: Hashable
    ) -> list[tuple[float, Hashable, float, bool]]:
        merged: dict[Outcome, float] = {}
        tail_stake = 0.0
        for chance, outcome in self._follow(self.simulator.stepper(state, action, self.rng)):
            merged[outcome] = merged.get(outcome, 0.0) + chance
            if chance < 10 * TAIL:
                tail_stake += chance * abs(outcome[1])
        self.stake = max(self.stake, sum(p * abs(outcome[1]) for outcome, p in merged.items()))
        self.tail_stake = max(self.tail_stake, tail_stake * self.branches.is_cut)
        states = self.states
        for after, _, _ in merged:
            if after not in states:
                states[after] = plain_label(after)
                if any(part != part for part in parts_of(after)):
                    raise TabqError(
                        f"step, in state {state!r} with action {action!r}, returned the state "
                        f"{states[after]!r}. NaN equals nothing, so it cannot be part of a state."
                    )
        self._check_size()
        return [(p, states[after], reward, done) for (after, reward, done), p in merged.items()]

    def _follow(self, call: Callable[[], Any]) -> list[tuple[float, Any]]:
        found = []
        try:
            for branch in self.branches.follow(call):
                found.append(branch)
                # Between branches, since a later one may put back what an earlier one changed.
                if self.calls + len(found) >= self.next_check:
                    self._check_surroundings()
        except TabqError as error:
            raise self._blame(error) from error.__cause__
        except NotExact:
            self._check_surroundings()  # which may know the cause by name
            raise
        self.calls += len(found)
        self.is_cut |= self.branches.is_cut
        return found

    def _blame(self, error: TabqError) -> BaseException:
        """An error is the user's, unless following the branches brought it about."""
        cause, chance = error.__cause__, self.branches.chance
        if cause is not None and "UniformDraw" in str(cause):
            remedy = "Only comparing it with a number would make it exact"
            return NotExact("a uniform draw is used as a number", remedy, failing_place(cause))
        self._check_surroundings()
        if chance < NEVER_IN_PRACTICE:
            return NotExact(
                f"on draws with a chance of {chance:.1g}, {str(error).rstrip('.')}",
                "Capping the draw with min() would make it exact",
                "",
            )
        return error

    def _check_surroundings(self) -> None:
        self.surroundings.check()
        if self.bits.state != self.bits_at_first:
            raise NotExact(
                "it draws from rng in a way that cannot be followed",
                "Calling only rng's own methods would make it exact",
                place_of(self.simulator.step),
            )
        # After every call at first. Then checking takes a fixed, small share of the time.
        size, done = self.surroundings.size, self.next_check
        self.next_check += 1 + min(done * (1 + size // 100) // 32, 200 + 2 * size)

    def _check_size(self) -> None:
        simulator, found = self.simulator, len(self.states)
        is_crowded = found > simulator.max_states
        if (self.calls > GROWTH_CHECK or is_crowded) and not self.is_bounded:
            self._check_surroundings()
            refuse_endless_growth(simulator, next(iter(self.states)))
            self.is_bounded = True
        if is_crowded:
            raise NotExact(
                f"it has more than {simulator.max_states:,} states, and {self._most_varied()}",
                "Fewer states, or a larger --max-states, would make it exact",
                "",
            )
        most = simulator.max_branches
        is_hopeless = self.is_bounded and self.calls * found / self.expanded > 4 * most
        if self.calls > most or is_hopeless:
            raise NotExact(
                f"it has too many branches: following them all would take over {most:,} calls",
                f"{FEWER_BRANCHES}. So would fewer states, or a larger --max-branches",
                place_of(simulator.step),
            )

    def _most_varied(self) -> str:
        rows = [parts_of(state) for state in self.states]
        counts = [len(set(column)) for column in zip(*rows, strict=False)] or [len(rows)]
        names = self.simulator.names_for(next(iter(self.states)))
        name = part_name(names, int(np.argmax(counts)), len(counts))
        return f"{name} takes at least {max(counts):,} values"

    def _check_tails(self) -> None:
        """What lies beyond a cut is negligible only if what lies just before it is."""
        if self.tail_stake > 1e-14 * self.stake:
            raise NotExact(
                "its rewards grow so fast in the tail of a draw that no part can be left out",
                "Capping the draw or the reward would make it exact",
                place_of(self.simulator.step),
            )

    def _verify(self, mdp: MDP) -> None:
        """Whatever else is amiss, the model must agree with plain calls."""
        try:
            verify(self.simulator, mdp)
        except Mismatch as mismatch:
            raise HiddenState(
                f"{mismatch}, so it has hidden state or randomness of its own",
                ALL_IN_THE_STATE,
                place_of(self.simulator.step),
            ) from None
        finally:
            self._check_surroundings()  # which may know the cause by name

    def _note(self) -> str:
        note = f"The model is exact: it follows all {self.calls:,} branches of the simulator."
        tails = (
            f" Tails with a chance under {TAIL:g} were cut. That moves a value by less than "
            "rounding does, which the stated error allows for."
        )
        return note + tails * self.is_cut
