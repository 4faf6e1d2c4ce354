"""The help that a learner gets between rounds in a live environment."""

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.learning.tabular.learner import NONE, Learner
from tabq.learning.tabular.optimism import plan
from tabq.learning.tabular.replay import replay
from tabq.learning.tabular.rounds import REPLAYS_PER_STEP, Round
from tabq.learning.task import USUAL_HORIZON

# Of an outcome, for each step taken. Even a light environment's step costs far more.
LIVE_REPLAYS_PER_STEP = 100
# Steps that go many at a time are cheap, so beyond this much they get only what a model's would.
MOST_AMONG_MANY = 4_000_000
FINAL_REPLAYS = 20_000_000  # at least, so that a small table settles
RESTARTS_SHARE = 8  # one step in this many: the value is from the start, so most go to episodes


def after_round(
    learner: Learner, finished: Round, is_optimistic: bool, cost: int, is_many: bool
) -> None:
    """`cost` is that of an update, which is more than 1 for a rule that runs in Python."""
    work = LIVE_REPLAYS_PER_STEP * (finished.end - finished.start) // cost
    work = min(work, max(MOST_AMONG_MANY, finished.replay_work)) if is_many else work
    if is_optimistic:
        plan(learner, 2 * work)
        _assume_the_worst(learner)  # the explorer has its own table to be hopeful in
    replay(learner, work)


def settled(learner: Learner, steps: int, cost: int, is_many: bool) -> Floats:
    """The table that all the counts so far give. The learner's own stays as it is, so that asking
    changes nothing that comes after."""
    gain = None if learner.gain is None else learner.gain.copy()
    learner = learner._replace(q=learner.q.copy(), gain=gain)
    if not (tried := learner.visits > 0).any():
        return learner.q
    _assume_the_worst(learner)
    # Many at a time, steps are too cheap for each to earn so much.
    work = LIVE_REPLAYS_PER_STEP * steps
    work = min(work, max(5 * FINAL_REPLAYS, REPLAYS_PER_STEP * steps)) if is_many else work
    replay(learner, max(FINAL_REPLAYS, work) // cost)
    return np.where(tried, learner.q, learner.q[tried].min())


def states_met(learner: Learner) -> Bools:
    """Those where it has acted, or where an episode could have gone on."""
    is_met: Bools = learner.state_visits > 0
    arrivals = learner.experience.outcomes["next_state"][: learner.experience.used[0]]
    is_met[arrivals[arrivals != NONE]] = True
    return is_met


def least_tried(learner: Learner, finished: Round) -> Ints:
    """The pairs for restarts to try, last first. They raise the fewest tries as far as they can."""
    pairs = np.flatnonzero(states_met(learner)[:, None] & np.asarray(learner.allowed))
    tries, budget = learner.visits.ravel()[pairs], (finished.end - finished.start) // RESTARTS_SHARE
    order = np.argsort(tries, kind="stable")[:budget]
    pairs, tries = pairs[order], tries[order]
    # What it would take to bring all before each pair up to its tries.
    raised = int((tries * np.arange(1, len(tries) + 1) - tries.cumsum() <= budget).sum())
    level = -(-(budget + tries[:raised].sum()) // max(raised, 1))
    return np.repeat(pairs[:raised], level - tries[:raised])[:budget][::-1]


def _assume_the_worst(learner: Learner) -> None:
    """Of what was never tried, so that no recommendation leans on it."""
    seen = learner.experience.outcomes[: learner.experience.used[0]]
    gamma = seen["discount"].mean() if learner.experience.is_timed else learner.gamma
    lowest, steps = seen["reward"].min(initial=0), 1 / (1 - gamma) if gamma < 1 else USUAL_HORIZON
    tried = learner.visits > 0
    learner.q[~tried] = lowest * steps if learner.gain is None else learner.q[tried].min()
