"""How an episode's total varies, from seeded episodes."""

import numpy as np

from tabq.arrays import Choices, Floats, Ints
from tabq.problems.mdp import MDP

SHARES = np.arange(1, 200) / 200  # the quantiles that are kept
CENTILES = (5, 50, 95)
FIRST_EPISODES, MOST_EPISODES = 1000, 20_000
STEP_BUDGET = 500_000  # for the episodes after the first: a few hundredths of a second
LONGEST_EPISODE, MOST_OUTCOMES = 5000, 20_000_000


def quantiles(totals: Floats | None) -> list[float]:
    """Each is a total that some episode had."""
    return [] if totals is None else np.quantile(totals, SHARES, method="inverted_cdf").tolist()


def totals_on_model(mdp: MDP, policy: Choices) -> Floats | None:
    """Undiscounted, within the time limit. None if episodes are too long, or the model is huge."""
    if mdp.base.n_outcomes > MOST_OUTCOMES:
        return None
    rng, below = np.random.default_rng(0), _passed(mdp.base, policy)
    choices = policy if policy.ndim == 1 else policy.cumsum(axis=1)
    first, steps = _played(mdp, choices, below, FIRST_EPISODES, rng)
    more = min(FIRST_EPISODES * STEP_BUDGET // max(steps, 1), MOST_EPISODES - FIRST_EPISODES)
    if first is None or more < FIRST_EPISODES or np.ptp(first) == 0:
        return first
    rest, _ = _played(mdp, choices, below, more, rng)
    return first if rest is None else np.r_[first, rest]


def _passed(base: MDP, policy: Choices) -> tuple[Floats, Ints]:
    """The running sum of the chances of the outcomes that the policy can meet, and where each
    pair's begin in that."""
    rows, actions = (np.arange(len(policy)), policy) if policy.ndim == 1 else policy.nonzero()
    is_used = np.zeros(base.allowed.shape, bool)
    is_used[rows % base.n_states, actions.astype(int)] = True
    sizes = np.diff(base.offsets)
    chances, used = base.probability[is_used.ravel().repeat(sizes)], sizes * is_used.ravel()
    return np.r_[0, chances.cumsum(out=chances)], used.cumsum() - used


def _played(
    mdp: MDP, choices: Choices, below: tuple[Floats, Ints], count: int, rng: np.random.Generator
) -> tuple[Floats | None, int]:
    """The totals of episodes that are played side by side, and the steps that they took."""
    base, totals, steps, (passed, places) = mdp.base, np.zeros(count), 0, below
    states: Ints = rng.choice(base.n_states, count, p=base.start / base.start.sum())
    going = np.flatnonzero(base.allowed[states].any(axis=1))
    states = states[going]
    for age in range(LONGEST_EPISODE + 1):
        if age == mdp.time_limit or not len(going):
            return totals, steps
        actions = choices[states + age * base.n_states if mdp.horizon else states]
        if actions.ndim == 2:
            actions = (actions < (1 - rng.random((len(going), 1))) * actions[:, -1:]).sum(axis=1)
        pairs = states.astype(np.int64) * base.n_actions + actions
        first, end = base.offsets[pairs], base.offsets[pairs + 1]
        drawn = passed.searchsorted(passed[places[pairs]] + rng.random(len(going)), "right") - 1
        outcomes = np.minimum(first + drawn - places[pairs], end - 1)
        paid = outcomes if base.reward.ndim == 1 else pairs
        totals[going] += base.reward.ravel()[paid]
        if base.noise is not None:
            totals[going] += base.noise.ravel()[paid] * rng.normal(size=len(going))
        goes_on, steps = ~base.terminated[outcomes], steps + len(going)
        going, states = going[goes_on], base.next_state[outcomes[goes_on]]
    return None, steps
