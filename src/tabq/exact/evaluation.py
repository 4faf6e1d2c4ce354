"""What a given policy is worth, exactly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tabq.arrays import Bools, Choices, Floats, Ints
from tabq.compiling import compiled_later
from tabq.errors import TabqError
from tabq.exact.chains import (
    MOST_FACTORED,
    SMALL,
    chain_of,
    chain_values,
    mixed_values,
    return_within,
    value_near_start,
)
from tabq.exact.elimination import eliminated
from tabq.exact.markov_chain import Chain
from tabq.exact.mixing import is_well_mixed
from tabq.problems.mdp import MDP
from tabq.problems.outcomes import SUM_TOLERANCE, reached_from
from tabq.problems.problem import Problem

UNREACHED = -2


class Walk(NamedTuple):
    """A policy's chain, on just the states that it reaches from the start."""

    states: Ints
    chain: Chain
    start: Floats

    def value(self, gamma: float) -> float:
        if gamma < 1 and len(self.states) > SMALL:
            if (values := mixed_values(self.chain, gamma)) is not None:
                return mean_over(self.start, values)
            value = value_near_start(self.chain, self.start, gamma)
            if value is not None:
                return value
        return mean_over(self.start, chain_values(self.chain, gamma))

    def value_if_cheap(self, gamma: float) -> float:
        """NaN where it would take factoring a huge matrix."""
        if self._is_cheap_to_solve():
            return self.value(gamma)
        value = value_near_start(self.chain, self.start, gamma)
        return np.nan if value is None else value

    def episode_return(self, time_limit: int | None) -> float:
        if time_limit is not None:
            return return_within(self.chain, self.start, time_limit)
        return self.value_if_cheap(1.0)

    def ending_chance(self) -> float:
        """The chance that an episode ever ends, with no time limit."""
        if not self.chain.ending.any():
            return 0.0
        if len(self.states) > SMALL:
            from tabq.exact.large_chains import leading_to, matrix_of

            if leading_to(self.chain.ending > 0, matrix_of(self.chain)).all():
                return 1.0
        paid_at_the_end = self._replace(chain=self.chain._replace(reward=self.chain.ending))
        chance = paid_at_the_end.value_if_cheap(1.0)
        return 1.0 if chance > 1 - 1e-9 else chance

    def gain(self, if_cheap: bool = False) -> float:
        """The long-run reward a step."""
        if if_cheap and not self._is_cheap_to_solve():
            return np.nan
        return mean_over(self.start, gains_of(self.chain))

    def _is_cheap_to_solve(self) -> bool:
        return len(self.states) <= MOST_FACTORED or is_well_mixed(*self.chain[:2])


def walk(mdp: MDP, policy: Choices, reward: Floats | None = None) -> Walk:
    states = np.flatnonzero(states_reached(mdp, policy))
    paid = mdp.expected_reward if reward is None else reward
    return Walk(states, chain_of(mdp, policy, states, paid), mdp.start[states])


def values_together(mdp: MDP, policies: Ints, gamma: float) -> Floats:
    """From the start of a small model, for rows from `where_it_leads`, as `Walk.value` gives them.

    One call for each policy would take far longer than its arithmetic does.
    """
    is_reached, possible = policies != UNREACHED, mdp.start > 0
    chain = chain_of(mdp, policies.ravel(), np.flatnonzero(is_reached), mdp.expected_reward)
    starts = eliminated(chain, gamma)[np.broadcast_to(possible, policies.shape)[is_reached]]
    with np.errstate(invalid="ignore"):
        return np.asarray((mdp.start[possible] * starts.reshape(len(policies), -1)).sum(axis=1))


def gains_of(chain: Chain) -> Floats:
    if (gains := mixed_values(chain, 1.0)) is not None:
        return gains
    from tabq.exact.gains import LongRun  # SciPy is slow to import

    return LongRun(chain).gains(chain.reward)


def as_chances(policy: Choices, n_actions: int) -> Floats:
    chances = policy if policy.ndim == 2 else policy[:, None] == np.arange(n_actions)
    return np.ascontiguousarray(chances, dtype=float)


def uniform_over(actions: Bools) -> Floats:
    return np.asarray(actions / np.maximum(1, actions.sum(axis=1, keepdims=True)))


def states_reached(mdp: MDP, policy: Choices) -> Bools:
    if policy.ndim == 1:
        (kept,) = where_it_leads(mdp, np.asarray(policy, np.int64)[np.newaxis])
        return np.asarray(kept != UNREACHED)
    taken = np.repeat(policy.ravel() > 0, np.diff(mdp.offsets)) & ~mdp.terminated
    return reached_from(mdp.start > 0, mdp.offsets[:: mdp.n_actions], mdp.next_state, taken)


def where_it_leads(mdp: MDP, policies: Ints) -> Ints:
    """Each row of `policies`, with UNREACHED in the states that it never comes to."""
    kept, stack = np.full(policies.shape, UNREACHED), np.empty(mdp.n_states, np.int64)
    _follow(policies, kept, stack, mdp.start, mdp.offsets, mdp.next_state, mdp.terminated)
    return kept


def mean_over(distribution: Floats, values: Floats) -> float:
    """The expected value, in which an infinity with no chance counts for nothing."""
    possible = distribution > 0
    with np.errstate(invalid="ignore"):
        return float((distribution[possible] * values[possible]).sum())  # @ would wake threads


def epsilon_greedy(mdp: MDP, policy: Ints, epsilon: float) -> Floats:
    """Each action's probability when `policy` is overruled at random with chance `epsilon`."""
    chances = epsilon * uniform_over(mdp.allowed)
    acting = np.flatnonzero(policy >= 0)
    chances[acting, policy[acting]] += 1 - epsilon
    return np.asarray(chances)


def checked_policy(problem: Problem, allowed: Bools, given: ArrayLike) -> Choices:
    """A user's action, or row of chances, for each state, checked against what is allowed."""
    policy, acting = np.array(given, dtype=float), np.any(allowed, axis=1)
    if policy.ndim == 2:
        policy[~acting] = 0
        good = (np.abs(policy.sum(axis=1) - 1) <= SUM_TOLERANCE) & (policy.min(axis=1) >= 0)
        good &= ((policy == 0) | allowed).all(axis=1)
        fault = "its probabilities must add up to 1 over the allowed actions"
    else:
        good = ((policy[:, None] == np.arange(allowed.shape[1])) & allowed).any(axis=1)
        fault = "that is not the index of an allowed action"
    for state in np.flatnonzero(acting & ~good)[:1]:
        raise TabqError(
            f"In state {problem.states[state]!r} the policy has {policy[state]}: {fault}."
        )
    if policy.ndim == 1:
        return np.where(acting, policy, -1).astype(np.int64)
    policy[acting] /= policy[acting].sum(axis=1, keepdims=True)
    return policy


@compiled_later
def _follow(
    policies: Ints,
    kept: Ints,
    stack: Ints,
    start: Floats,
    offsets: Ints,
    next_state: Ints,
    terminated: Bools,
) -> None:
    n_actions = len(offsets[1:]) // len(start)
    for row in range(len(policies)):
        waiting = 0
        for state in range(len(start)):
            if start[state] > 0:
                kept[row, state], stack[waiting] = policies[row, state], state
                waiting += 1
        while waiting:
            waiting -= 1
            state = stack[waiting]
            if policies[row, state] < 0:
                continue
            pair = state * n_actions + policies[row, state]
            for outcome in range(offsets[pair], offsets[pair + 1]):
                arrival = next_state[outcome]
                if not terminated[outcome] and kept[row, arrival] == UNREACHED:
                    kept[row, arrival], stack[waiting] = policies[row, arrival], arrival
                    waiting += 1
