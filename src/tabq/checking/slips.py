"""Naming the mistake in a watched program's writes, where some are no right sum."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from tabq.checking.attempts import explained
from tabq.checking.findings import Finding
from tabq.checking.layouts import N_STATES
from tabq.checking.readings import FEWEST, FEWEST_ENDS, MOSTLY, SELDOM, STRAY, Readings, Step, share
from tabq.checking.stand_ins import TYPED

SAMPLE = 16  # writes that a form must account for
_LENT = {TYPED, N_STATES}  # numbers that may be the check's own answer, or a stand-in
# Costs, two players and games that pay only at the end make these right. A reward may hide a sum.
_NEEDS_WORLD = {"min-for-max", "missing-future", "missing-reward"}
# A table with a column for each state makes these right.
_NEEDS_ROWS = {"sarsa-for-q-learning", "wrong-max", "wrong-cell", "this-state-for-next"}


def slips(run: Readings) -> list[Finding]:
    """Some write is no right sum. Since that may be another method, a mistake needs more proof:
    a known form that accounts for the numbers, or weights under which no value can settle."""
    steps = [step for step in run.steps if not (run.moves and step.move.is_last)]
    # An argmax leaves no mark to trace, nor does a mean or a cell that is not there yet.
    traced = [step for step in steps if step.has_future and len({*step.other[1].values()}) > 1]
    is_traced = len(traced) >= min(len(steps) / 3, FEWEST)
    steps = traced if is_traced else [s for s in steps if any(0 < n < 1 for n in s.numbers)]
    wrong = [step for step in steps if not step.attempt.right]
    if share([step.is_twice for step in wrong or run.wrong]) > MOSTLY:
        return []  # each may be a part of one update
    is_discounted = any(s.worked or sum(0 < n < 1 for n in s.numbers) > 1 for s in steps)
    if not (run.wrong or run.knows_world or is_discounted):
        return []  # each may be the last of its episode
    if is_traced and len(wrong) <= STRAY * len(steps):
        return _at_last_steps(run)
    return _at_most_steps(run, steps, wrong, is_traced) or _redrawn(run)


def _at_last_steps(run: Readings) -> list[Finding]:
    """The last step may have a line of its own, or be the only one that pays."""
    rare = [s for s in run.wrong if s.move.is_last or not run.moves]
    rare = [s for s in rare if not s.has_future or max(s.other[1].values()) in s.read]
    ends = [run.narrowed(step, is_end=not step.has_future) for step in rare[:SAMPLE]]
    is_shown = max(FEWEST_ENDS, MOSTLY * len(run.wrong)) <= len(rare) < len(run.going) / 2
    found = (is_shown and explained(ends, 1)) or []
    return [each for each in found if each.name not in _NEEDS_ROWS]  # a policy may start uniform


def _at_most_steps(
    run: Readings, steps: list[Step], wrong: list[Step], is_traced: bool
) -> list[Finding]:
    sample = [step for each in (wrong, steps) for step in each[:: len(each) // SAMPLE + 1]]
    misses = len(sample) // (10 if is_traced else 4)  # the next state is then a guess
    attempts = [*map(run.narrowed, sample)]
    found = explained(attempts, 2, misses) if len(sample) >= FEWEST else []
    if found is None:
        return [run.narrowed(step).example("unknown") for step in _unsettled(wrong)[:1]]
    names = {finding.name for finding in found}
    if "argmax-for-max" not in names and not any(step.read for step in sample):
        return []  # it takes nothing from its table, as with an average of returns
    if names == {"misplaced-alpha"} and not any(step.old in step.read for step in wrong):
        return [found[0]._replace(name="overwrites-q")]  # the same sum, but with no bracket
    turns = [replace(each, gammas=[-gamma for gamma in each.gammas]) for each in attempts]
    takes_turns = "wrong-sign" in names and explained(turns, len(names) - 1, misses) is not None
    if _may_be_meant(run, names | ({"min-for-max"} if takes_turns else set()), wrong):
        return []
    if "sarsa-for-q-learning" in names and not _takes_next_action(wrong):
        renamed = [f._replace(name="wrong-max") if "sarsa" in f.name else f for f in found]
        return renamed if _takes_worst_too(wrong) else []
    return found


def _may_be_meant(run: Readings, names: set[str], wrong: list[Step]) -> bool:
    is_wide = len(set().union(*run.tried.values())) > len(run.watch.marks.rows)
    shifts = [any(round(n, 4) != round(n, 9) for n in step.worked) for step in wrong]
    return bool(
        (names & _NEEDS_WORLD and not (run.knows_world or _unsettled(wrong)))
        or (names & _NEEDS_ROWS and (is_wide or run.watch.marks.is_crossed))
        or (names == {"missing-gamma"} and share(shifts) > SELDOM)  # by an average reward
    )


def _redrawn(run: Readings) -> list[Finding]:
    """SARSA's update, but for some other next action than the one that is then taken."""
    wrong = run.wrong
    is_often = len(wrong) > max(FEWEST, 4 * STRAY * len(run.steps))
    is_often &= len({step.following.state for step in wrong}) > 2  # and not only at a new start
    is_in_order = share([step.following.state == step.other[0] for step in run.steps]) > MOSTLY
    if run.algorithm == "sarsa" and is_often and is_in_order and all(map(_is_sarsa, wrong)):
        found = run.narrowed(wrong[-1]).example("next-action-not-taken")
        return [found._replace(got=f"{found.got}, from another action's value")]
    return []


def _unsettled(wrong: list[Step]) -> list[Step]:
    """Many steps that weigh the old value and one next value as no alpha and gamma could."""
    alike = defaultdict(list)
    for step in (each for each in wrong if len(each.read) == 2 and each.old in each.read):
        is_moving = step.following.state == step.other[0] != step.state  # so no sweep of a model
        if is_moving and not step.numbers & _LENT:
            alike[frozenset(step.numbers)].append(step)
    if len(steps := max(alike.values(), key=len, default=[])) < FEWEST:
        return []
    cells = [(step.old, *step.read.keys() - {step.old}, 1) for step in steps]
    (keep, future, _), misfit, *_ = np.linalg.lstsq(cells, [s.value for s in steps], rcond=None)
    may_settle = -1e-4 < keep < 1 - 1e-6 and abs(future) < 1 - keep + 1e-4
    return [] if may_settle or misfit.sum() > 1e-6 else steps


def _is_sarsa(step: Step) -> bool:
    """For any next action."""
    probes = step.attempt.probes
    others = [p._replace(next_action=action) for p in probes for action in range(p.q.shape[1])]
    return bool(replace(step.attempt, probes=others).right)


def _takes_next_action(wrong: list[Step]) -> bool:
    steps = [(step, *step.other) for step in wrong if step.other_rows]
    nexts = [
        s.following.state == at and row.get(s.following.action) in s.read for s, at, row in steps
    ]
    return share(nexts) > MOSTLY


def _takes_worst_too(wrong: list[Step]) -> bool:
    """The best of the moves that are on offer may look like any one action, but is seldom last."""
    wide = [(step, step.other[1]) for step in wrong if step.other_rows and len(step.other[1]) > 2]
    worsts = sum(min(row.values()) in step.read for step, row in wide)
    return worsts > sum(1 / (len(row) - 1) for _, row in wide) / 2
