"""The policy that a learned table recommends."""

import heapq
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import inlined
from tabq.learning.tabular.experience import Experience
from tabq.learning.tabular.learner import NONE, Learner, value_if_allowed
from tabq.problems.outcomes import reached_from

Way = tuple[float, bool, int, int]  # what it gives up, whether it is a change, state, action


def recommend(learner: Learner, q: Floats) -> Ints:
    """`q` is the learner's table, with -inf for each action that is not allowed."""
    q = tried_only(learner, q)
    if may_circle(learner):
        return _leave_free_loops(q, greedy_policy(q), learner.experience)
    return greedy_policy(q)


def tried_only(learner: Learner, q: Floats) -> Floats:
    """An untried action's value is only where it started, so it never wins over a tried one."""
    tried = learner.visits[: len(q)] > 0
    return np.where(tried | ~(tried & (q > -np.inf)).any(axis=1, keepdims=True), q, -np.inf)


def may_circle(learner: Learner) -> bool:
    """Whether the recommended policy can differ from the greedy one."""
    return learner.discounting.is_total and learner.experience is not None


@inlined
def first_best_action(learner: Learner, state: int) -> int:
    best, chosen = -np.inf, NONE
    for action in range(len(learner.actions)):
        counts = learner.visits[state, action] > 0 or learner.state_visits[state] == 0
        if counts and value_if_allowed(learner, learner.q, state, action) > best:
            best, chosen = learner.q[state, action], action
    return chosen


def greedy_policy(q: Floats) -> Ints:
    """The first best action, or -1 where every entry is -inf."""
    policy: Ints = q.argmax(axis=1)
    policy[q[np.arange(len(q)), policy] == -np.inf] = NONE
    return policy


def _leave_free_loops(q: Floats, policy: Ints, experience: Experience) -> Ints:
    """At gamma 1, circling for nothing looks as good as the way out, but it earns nothing.

    Where the steps seen in training show that `policy` would circle for ever, this takes the way
    out that gives up least by the table, provided that the table values it above nothing.
    """
    seen = experience.outcomes[: experience.used[0]]
    is_out = _gets_out(seen[seen["action"] == policy[seen["state"]]], len(q))
    if is_out.all():
        return policy
    seen = seen[~is_out[seen["state"]]]
    state, action, target = seen["state"], seen["action"], seen["next_state"]
    chosen = action == policy[state]
    counts = (q[state, action] > 0) | chosen
    with np.errstate(invalid="ignore"):
        sacrifice = np.where(chosen, 0, q[state, policy[state]] - q[state, action])
    is_exit = (target == NONE) | (seen["reward"] != 0) | is_out[target]

    # Grow the set of states that get out, cheapest change first. The policy's own action, which
    # costs nothing, sorts ahead of one that ties with it.
    ways = list(
        zip(*(c[counts].tolist() for c in (sacrifice, ~chosen, state, action)), strict=True)
    )
    frontier: list[Way] = []
    leading_to: defaultdict[int, list[Way]] = defaultdict(list)
    for way, exits, arrival in zip(
        ways, is_exit[counts].tolist(), target[counts].tolist(), strict=True
    ):
        (frontier if exits else leading_to[arrival]).append(way)
    heapq.heapify(frontier)
    mended, gets_out = policy.copy(), set()
    while frontier:
        _, _, here, move = heapq.heappop(frontier)
        if here not in gets_out:
            gets_out.add(here)
            mended[here] = move
            for way in leading_to.pop(here, ()):
                heapq.heappush(frontier, way)
    return mended


def _gets_out(taken: NDArray[np.void], n_states: int) -> Bools:
    """The states from which these outcomes lead to an ending, a reward, or a state with none."""
    is_exit = (taken["next_state"] == NONE) | (taken["reward"] != 0)
    exits = np.bincount(taken["state"], minlength=n_states) == 0
    exits[taken["state"][is_exit]] = True
    backwards = taken[np.argsort(taken["next_state"])]
    offsets = np.searchsorted(backwards["next_state"], np.arange(n_states + 1))
    return reached_from(exits, offsets, backwards["state"].copy(), np.ones(len(taken), bool))
