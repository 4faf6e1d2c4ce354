"""What a watched program does at the ends of its episodes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

from tabq.checking.findings import NO_END, Finding, Unchecked
from tabq.checking.readings import FEWEST, FEWEST_ENDS, MOSTLY, SELDOM, Readings, Step, share
from tabq.reports.report import figure

_CHANCE = 1e-5  # that steps of one kind would all stop their episodes by accident


def at_ends(run: Readings, notes: list[str]) -> Iterator[Finding]:
    return chain(_past_ends(run, notes), _skipped(run), _time_limits(run))


def _past_ends(run: Readings, notes: list[str]) -> Iterator[Finding]:
    ends, learned = _ends_with_a_future(run), {step.state for step in run.steps}
    own = run.watch.marks.own
    filled = {state for state, row in own.items() if any(row.values())}
    # If only the ends were filled by the program, they hold its rewards.
    not_zero = (filled if filled & learned else set()) | (set() if run.is_guessed else learned)
    wrong = [step for step in ends if step.arrival in not_zero]
    may_end = run.watch.may_end and not run.knows_world
    may_end &= all(step.arrival and step.following.is_sum for step in run.steps)
    if len(wrong) >= FEWEST_ENDS:
        yield wrong[0].attempt.example("bootstraps-past-end", terminated=True)
    elif len(ends) >= FEWEST_ENDS and all(step.arrival == step.state for step in ends):
        raise Unchecked("adds, at an end, the value of the state that it has just left")
    elif any(0 != step.probe.reward in own[step.arrival].values() for step in ends):
        raise Unchecked("may count the last reward twice, since a terminal state holds it too")
    elif may_end and not ends and len(filled & learned) > len(learned) / 2:
        raise Unchecked("met no end, and its table does not start at 0")
    elif wrong or (may_end and not ends and any(s.arrival in not_zero for s in _likely_ends(run))):
        raise Unchecked("may add the value of a terminal state whose row is not 0")
    elif ends or may_end:
        notes.append(NO_END)


def _ends_with_a_future(run: Readings) -> list[Step]:
    """In a world of its own, an episode stops where it says so, or goes on from another state."""
    if run.knows_world or any(step.paid_by for step in run.going):
        last = (step for step in run.going if (step.paid_by or step.move).terminated)
        return [step for step in last if step.paid_by or (run.knows_world and not run.lags)]
    steps = run.going
    # An exit cell may be learned from once the episode is said to be over.
    overs = [s.is_over and not (s.is_followed and s.following.is_over) for s in steps]
    said = _true_ends(steps, overs, MOSTLY)
    # Two players, or a replay, often go on from another state too.
    ends = said or _true_ends(steps, [not step.is_followed for step in steps], SELDOM)
    is_in_order = share([s.is_followed for s in steps if s.arrival != s.state]) > SELDOM
    return ends or _stands(steps) * is_in_order


def _true_ends(steps: list[Step], stops: list[bool], most: float) -> list[Step]:
    """A time limit stops an episode too, but only an end does so after every step of one kind."""
    if not 0 < (usual := share(stops)) < most:
        return []
    kinds: dict[Any, list[int]] = defaultdict(list)
    for at, step in enumerate(steps):
        kinds[step.probe.reward].append(at)
        kinds[step.arrival].append(at)
    lengths = {at: at - last for last, at in pairwise([-1, *(i for i, s in enumerate(stops) if s)])}
    ends, learned = set[int](), {step.state for step in steps}
    for alike in kinds.values():
        goes_on = share([not stops[at] for at in alike])
        # A reward or an ordinary state that comes after one number of steps may be a time limit's.
        is_timed = max(Counter(map(lengths.get, alike)).values()) > len(alike) / 2
        is_timed &= any(steps[at].arrival in learned for at in alike)
        if goes_on < SELDOM * (1 - usual) and usual ** len(alike) < _CHANCE and not is_timed:
            ends.update(alike)
    return [steps[at] for at in sorted(ends)]


def _stands(steps: list[Step]) -> list[Step]:
    """As in blackjack: an action that never changes the state, yet another state comes next."""
    moving = {step.action for step in steps if step.arrival != step.state}
    stands = [step for step in steps if step.action not in moving]
    is_usual = len(stands) >= FEWEST and len({step.state for step in stands}) >= FEWEST_ENDS
    return stands * (is_usual and share([step.arrival in step.soon for step in stands]) < SELDOM)


def _likely_ends(run: Readings) -> list[Step]:
    """Too few to be sure of, or among steps that do not follow each other."""
    best = max(step.probe.reward for step in run.going)
    prizes = [step for step in run.going if step.probe.reward == best]
    return prizes * all(step.is_over for step in prizes) + _stands(run.going)


def _skipped(run: Readings) -> Iterator[Finding]:
    learned = {move.reward for move in run.moves if move.writes}
    last = [move for before, move in pairwise(run.moves) if before.writes and move.is_last]
    # A last step that was only cut short, and paid nothing new, may be skipped.
    ends = [move for move in last if move.terminated or move.reward not in learned]
    # A learner that lags a step behind writes at the end too, but about the step before.
    is_behind = run.lags and all(s.paid_by and not s.paid_by.is_last for s in run.steps)
    if len(ends) > 1 and ((is_behind and not run.stored) or not any(move.writes for move in ends)):
        given = f"a step that ends an episode, with reward {figure(ends[0].reward)}"
        yield Finding("no-update-at-end", given, "a move toward that reward", "no update")


def _time_limits(run: Readings) -> Iterator[Finding]:
    cut = [step for step in run.right if run.moves and step.move.truncated]
    # Where new states keep coming, a write may take no future because there is none yet.
    is_dense = all(s.arrival or s.move.is_last or s.move.truncated for s in run.right[100:])
    if cut and is_dense and not run.lags and not any(step.arrival for step in cut):
        given, target = "a step that is truncated", f"a target of {figure(cut[0].probe.reward)}"
        yield Finding("time-limit-as-end", given, f"{target} + gamma × the next value", target)
