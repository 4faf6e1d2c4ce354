"""A table of action values and the policy that goes with it, in the user's labels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.evaluation.policy_map import (
    UNKNOWN,
    DecisionRule,
    PolicyMap,
    action_text,
    policy_map,
    state_text,
)
from tabq.exact.evaluation import walk
from tabq.problems.mdp import MDP
from tabq.problems.parts import names_of
from tabq.problems.problem import Problem
from tabq.problems.spaces import States

FOLLOWED_STEPS, FOLLOWED_OUTCOMES = 500, 20_000_000  # the most, in finding where a policy goes
FEWEST_STEPS = 40  # any fewer would show only the way from the start


class Advice(NamedTuple):
    state: Any
    action: Hashable | None  # None if the state is unknown, or the episode is over there
    known: bool
    value: float | None  # by the table
    visits: int | None  # how often this action was tried here; None if it was not learned by trying
    state_visits: int | None


@dataclass(eq=False)
class QTable:
    problem: Problem
    q: Floats  # -inf where an action is not allowed, or has no value
    policy: Ints  # -1 where a state has no actions
    entries: Bools  # the pairs whose values mean something: in a learned table, those tried
    visits: Ints | None = None
    followed: Ints | None = None  # evaluation steps in each state, and lastly in any other

    @property
    def states(self) -> Sequence[Hashable]:
        return self.problem.states

    @property
    def actions(self) -> Sequence[Hashable]:
        return self.problem.actions

    @cached_property
    def known(self) -> Bools:
        """False for each state that has no entries."""
        return np.asarray(self.entries.any(axis=1))

    @property
    def allowed(self) -> Bools:
        """The pairs that it has a value for, tried or not."""
        return np.asarray(self.entries | (self.q > -np.inf))

    def best(self, state: Any, allowed: Bools | None = None) -> int | None:
        """The best of the allowed actions that have an entry, if any has."""
        row = self.problem.find_state(state)
        if row is None or not self.known[row]:
            return None
        if allowed is None or allowed[self.policy[row]]:
            return int(self.policy[row])
        options = np.flatnonzero(allowed & self.entries[row])
        return int(options[self.q[row, options].argmax()]) if len(options) else None

    def advice(self, state: Any, row: int | None) -> Advice:
        if row is None or not self.known[row]:
            return Advice(state, None, bool(row is not None and self.policy[row] < 0), None, 0, 0)
        action, tries = self.policy[row], None if self.visits is None else self.visits[row].tolist()
        counts = (tries[action], sum(tries)) if tries else (None, None)
        value = float(self.q[row, action])
        return Advice(self.states[row], self.actions[action], True, value, *counts)

    def rules(self) -> list[DecisionRule]:
        if self.policy_map is not None:
            return self.policy_map.rules(self.actions)
        chosen = np.where(self.known, self.policy, UNKNOWN).tolist()
        return [
            DecisionRule(
                state_text(self.states, state),
                action_text(self.actions, chosen[state]),
                self.actions[chosen[state]] if self.known[state] else None,
                [state],
            )
            for state in np.flatnonzero(self.policy >= 0).tolist()
        ]

    @cached_property
    def policy_map(self) -> PolicyMap | None:
        return policy_map(self.states, self.policy, self.known, not self.problem.is_growing)

    @property
    def has_ordered_states(self) -> bool:
        """False where states are only numbered, so that neighbours need have nothing in common."""
        states = self.states
        layout = states.layout if isinstance(states, States) else ()
        is_numbered = isinstance(states, range) or "range" in layout
        return not is_numbered or bool(names_of(states))

    def step_shares(self) -> tuple[Floats, str]:
        """The share of steps taken in each state, and which steps those are."""
        if isinstance(self.problem, MDP):
            return _occupancy(self.problem, self.policy), "the policy's steps"
        if self.followed is not None:
            return self.followed[:-1] / self.followed.sum(), "the policy's steps"
        if self.visits is None:
            return np.full(len(self.policy), 1 / len(self.policy)), "all states"
        counts = self.visits.sum(axis=1)
        return counts / max(counts.sum(), 1), "the steps learned from"


def _occupancy(mdp: MDP, policy: Ints) -> Floats:
    """Where an episode spends its first steps; under the average, the later half of those."""
    states, chain, now = walk(mdp, policy)
    widths, total = np.diff(chain.offsets), np.zeros(mdp.n_states)
    affordable = max(FOLLOWED_OUTCOMES // (len(chain.target) + len(states)), FEWEST_STEPS)
    steps = min(mdp.time_limit or FOLLOWED_STEPS, affordable, FOLLOWED_STEPS)
    for step in range(steps):
        if step >= mdp.average * steps // 2:
            total[states] += now
        flow = now.repeat(widths) * chain.probability
        before, now = now, np.bincount(chain.target, flow, len(states)).astype(float)
        if np.abs(now - before).sum() <= 1e-10 * now.sum():  # each later step is the same
            total[states] += now * (steps - max(step + 1, mdp.average * steps // 2))
            break
    return np.asarray(total / total.sum())
