"""A live run's estimate, with a bound on its regret where the counts can support one."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tabq.evaluation.episodes import HEAVY_TAIL
from tabq.evaluation.evaluation import Evaluation
from tabq.evaluation.intervals import UNSEEN, has_heavy_tail
from tabq.evaluation.regret_bound import CountedModel, NoBound
from tabq.learning.tabular.live_loop import LiveTraining
from tabq.problems.problem import Problem


def with_bound(played: Evaluation, problem: Problem, training: LiveTraining) -> Evaluation:
    trails, played = played.trails, replace(played, trails=[])
    try:
        if training.states.intervals:
            raise NoBound("a bin leaves out part of the state")
        if not training.task.is_counted:
            raise NoBound("the run kept no counts")
        if training.live and training.live.cautions:
            raise NoBound("the table lacks some of the actions")
        counted, policy, own = CountedModel(problem, training), training.policy, trails[0]
        if played.no_interval or _has_heavy_rewards(np.concatenate(trails), len(problem.actions)):
            raise NoBound(played.no_interval or HEAVY_TAIL)
        counted.check_against(trails)
        if (policy[own["state"]] != own["action"]).any():
            raise NoBound("a state's mask differs between visits, so it leaves something out")
        regret_high = max(counted.regrets(policy))
    except NoBound as why:
        return replace(played, no_bound=str(why))
    grade = replace(played.grade, regret_high=regret_high, yardstick=counted.grader.yardstick)
    # A loss could hide best in the state that was tried least for its share of the policy's steps.
    states, steps = np.unique(own["state"], return_counts=True)
    rarest = (training.visits[states, policy[states]] * len(own) / steps).min() / UNSEEN
    return replace(played, grade=grade, rarest=int(float(f"{rarest:.2g}")))


def _has_heavy_rewards(trail: NDArray[np.void], n_actions: int) -> bool:
    """Only how one pair's rewards differ among themselves is left to chance."""
    pair = np.unique(trail["state"] * n_actions + trail["action"], return_inverse=True)[1]
    means = np.bincount(pair, trail["reward"]) / np.bincount(pair)
    deviations = trail["reward"] - means[pair]
    return has_heavy_tail(deviations[np.abs(deviations) > 1e-9 * np.abs(means[pair])])
