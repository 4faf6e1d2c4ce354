"""Why a watched program that shows no mistake is still not shown to be right."""

from collections.abc import Iterator
from itertools import pairwise

from tabq.checking.readings import FEWEST, FEWEST_ENDS, MOSTLY, SELDOM, Readings, share
from tabq.reports.report import figure

NOT_IN_STEP = "does not learn from the step that was just taken"


def doubts(run: Readings, is_right: bool) -> Iterator[str]:
    """All but the first two are more often a mistake than not, but may be meant."""
    if run.watch.error:
        yield f"was stopped by {run.watch.error}"
    if not is_right and run.going and not run.wrong:
        yield "made too few updates that show which next value it takes"
    elif not is_right:
        yield "changes its table in a way that tabq cannot match to the update or to a mistake"
    if len(set().union(*({s.probe.gamma} - s.named["gamma"] for s in run.going))) >= FEWEST:
        yield "changes its discount from step to step"
    if any(1 in s.numbers and s.probe.reward in s.named["gamma"] - {1} for s in run.right):
        yield "may discount its reward too"
    yield from _from_ends(run)
    if run.knows_world:
        yield from _from_world(run)
    elif len(run.moves) > 1:
        inner = [step for step in run.going if not step.move.is_last]
        if len(inner) > FEWEST and share([s.arrival in s.soon for s in inner]) < SELDOM:
            yield NOT_IN_STEP


def _from_ends(run: Readings) -> Iterator[str]:
    for write in run.stored:
        value, reward = figure(write.value), figure(write.move.reward)
        if value != reward:
            yield f"stores {value} at an end, and not a step toward its reward of {reward}"
    is_binned = run.watch.has_world and not run.watch.moves[-1].observed
    has_ended = run.moves and any(step.move.terminated for step in run.steps)
    if is_binned and not has_ended and len(run.going) == len(run.right):
        yield "never left out the next value, though a terminal state may share its row"


def _from_world(run: Readings) -> Iterator[str]:
    """Where the updates disagree with what the world paid, was asked to do, or showed."""
    steps, paid = run.going, [(s.probe.reward, s.move.reward) for s in run.right]
    if share([s.probe.reward == s.move.total != s.move.reward for s in steps]) > SELDOM:
        yield "learns from the episode's total, and not from the step's reward"
    if len({used for used, _ in paid}) == 1 < len({given for _, given in paid}):
        yield "learns from one reward, whatever its world pays"
    if share([used == -given for used, given in paid if used or given]) > MOSTLY:
        yield "subtracts the reward, which is right only if it is a cost"
    changes = [(used, last) for (_, last), (used, given) in pairwise(paid) if given != last]
    if share([used == last for used, last in changes]) > MOSTLY:
        yield "learns from the reward of the step before"
    if run.lags:
        yield "updates other actions than those that it took"
    # If each observation stands for one state later on, it should at the start too.
    later = {(step.move.observed, step.state) for step in steps if not step.move.is_first}
    if len(state_of := dict(later)) == len(later):
        firsts = [s for s in steps if s.move.is_first and s.move.observed in state_of]
        if sum(s.state != state_of[s.move.observed] for s in firsts) >= FEWEST_ENDS:
            yield "starts an episode from another state than the one that reset gave"
