"""Exploring by what the counts leave unsure, for where steps are dear and updates are free."""

import math

import numpy as np

from tabq.arrays import Floats, Ints, apart
from tabq.compiling import inlined
from tabq.learning.tabular.experience import sum_targets
from tabq.learning.tabular.learner import NONE, Learner, best_in, gain_in
from tabq.learning.tabular.parts import Explorer
from tabq.learning.tabular.replay import novelty, replay
from tabq.learning.task import LARGEST_GAMMA
from tabq.learning.transition import Discounting
from tabq.problems.problem import DEFAULT_GAMMA
from tabq.randomness import below

DOUBT = 3.0  # standard errors: an action that may be so much better than it looks is tried
FAIR_SHARE = 0.25  # of the mean pair's tries


class Optimism(Explorer):
    """Plans on the counts as if each pair paid `bonus * novelty(tries)` more, in a table of its own
    (after Strehl and Littman, 2008). So it goes a long way to reach what it has seldom tried.

    Untried actions come first. Among the rest, each gets the benefit of its standard error, which
    settles near ties. In every other episode a pair that is far behind in tries is taken whatever
    it seems worth, since it may hold a rare prize.
    """

    title, plans = "optimism", True

    bonus: float
    hopes: Floats  # the table with the bonus
    worths: Floats  # each state's best hope
    spreads: Floats  # the standard deviation of each pair's targets
    last_state: Ints  # one number each, for the last choice; NONE before the first
    last_action: Ints

    def start(self, q: Floats) -> None:
        # What is untried must look better than the best yet seen, even from a horizon away.
        self.hopes = q + 2 * np.abs(q)
        self.worths, self.spreads = self.hopes.max(axis=1), np.zeros(q.shape)
        self.last_state, self.last_action = apart(np.full(1, NONE)), apart(np.zeros(1, np.int64))

    def choose(self, learner: Learner, state: int) -> int:
        last_state, last_action = self.last_state[0], self.last_action[0]
        if last_state != NONE and learner.visits[last_state, last_action] > 0:
            self.reconsider(learner, last_state, last_action)
        fair = 1.0
        if learner.status["episodes"] % 2:
            pairs = max(1, learner.experience.used[1])
            fair = max(fair, FAIR_SHARE * learner.status["steps"] / pairs)
        chosen, best, is_owed, ties = 0, -np.inf, False, 0
        for action in range(len(learner.actions)):
            tries = learner.visits[state, action]
            if not learner.allows(state, action) or (is_owed and tries >= fair):
                continue
            if tries < fair:
                score, best, is_owed = -float(tries), best if is_owed else -np.inf, True
            else:
                error = self.spreads[state, action] / math.sqrt(tries)
                score = self.hopes[state, action] + DOUBT * error
            if score >= best:
                ties = ties + 1 if score == best else 1
                if ties == 1 or below(learner.rng, ties) == 0:
                    chosen, best = action, score
        learner.status["explored"] = learner.q[state, chosen] < learner.best_value(state)
        self.last_state[0], self.last_action[0] = state, chosen
        return chosen

    def expect(self, learner: Learner, state: int) -> float:
        return learner.best_value(state)

    def reconsider(self, learner: Learner, state: int, action: int) -> None:
        """Replay one pair's outcomes, so that a hope fades as soon as it is tried."""
        seen, before = learner.experience, self.hopes[state, action]
        by = _discounting(learner.discounting.gamma, learner.gain)
        gain = 0.0 if seen.is_timed is None else gain_in(learner.gain)
        tries, total, squares = sum_targets(seen, state, action, self.worths, by, before, gain)
        scatter = max(0.0, squares - total**2 / tries) + seen.scatter[state, action]
        self.spreads[state, action] = math.sqrt(scatter / tries)
        self.hopes[state, action] = before + total / tries + self.bonus * novelty(tries)
        self.worths[state] = best_in(learner, self.hopes, state)


def plan(learner: Learner, work: int) -> None:
    """Replay all the counts on the hopes of the learner's `Optimism`."""
    hopes, tried = learner.explorer.hopes, learner.visits > 0
    np.maximum(hopes, hopes.max(initial=-np.inf, where=tried), out=hopes, where=~tried)
    discounting, seen = _discounting(learner.discounting.gamma, learner.gain), learner.experience
    if seen.is_timed and learner.gain is not None:  # time costs what it could have earned
        seen = seen._replace(outcomes=seen.outcomes.copy())
        seen.outcomes["reward"] -= learner.gain[0] * seen.outcomes["duration"]
    hopeful = learner._replace(q=hopes, discounting=discounting, gain=None, experience=seen)
    replay(hopeful, work, bonus=learner.explorer.bonus)
    allowed = True if learner.allowed is None else learner.allowed
    hopes.max(axis=1, initial=-np.inf, where=allowed, out=learner.explorer.worths)


@inlined
def _discounting(gamma: float, gain: Floats | None) -> Discounting:
    """A bonus on every step adds up without end, unless there is a discount."""
    gamma = min(gamma, LARGEST_GAMMA) if gain is None else DEFAULT_GAMMA
    return Discounting(gamma, gamma, False, None)
