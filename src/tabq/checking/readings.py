"""Reading each write of a watched program as a step of learning, from all that it may have used."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from typing import Any

import numpy as np

from tabq.checking.attempts import Attempt
from tabq.checking.forms import ILLEGAL, Probe
from tabq.checking.marks import Keys, Row
from tabq.checking.watching import Watch, Write

FEWEST, FEWEST_ENDS = 8, 3  # writes that show something, for it to count; ends are rarer
STRAY, SELDOM, MOSTLY = 0.02, 0.3, 0.7  # shares of the writes


@dataclass
class Step(Write):
    following: Write
    soon: set[Keys]  # the states of the next two writes, since players may take turns
    is_twice: bool  # the write before or after it is to the same cell
    arrival: Keys = ()  # whose value it rightly took

    def __post_init__(self) -> None:
        self.old = self.row[self.action]
        self.has_future = bool(self.read.keys() - {self.old})
        # The other row whose value it took. Failing that, the likeliest other row, or else its own.
        likeliest = self.looked_at or (self.following.state, self.following.row)
        state, row = (self.other_rows or [likeliest])[0]
        self.other = (state, row) if row and state != self.state else (self.state, self.row)
        self.attempt: Attempt
        self.probe: Probe  # the numbers that make it right, if it is

    @property
    def is_followed(self) -> bool:
        """By a write to the state that it led to."""
        return self.following.state == self.arrival


class Readings:
    """The writes to one table that are steps of learning, and what is known of their world."""

    def __init__(self, writes: list[Write], watch: Watch, algorithm: str, is_guessed: bool) -> None:
        """`is_guessed` says that the world was a stand-in."""
        self.watch, self.algorithm, self.is_guessed = watch, algorithm, is_guessed
        self.steps: list[Step] = []
        self.tried: dict[Keys, set[Any]] = defaultdict(set)
        for at, (write, following) in enumerate(pairwise(writes)):
            # A new cell may have been made, and marked, after it or its own row was read.
            is_loop = len(write.read) > 1 and not write.other_rows
            is_new = is_loop or write.row.get(write.action) not in write.read
            is_new &= write.action not in self.tried[write.state]
            if write.is_sum and write.action in write.row and not is_new:
                soon = {each.state for each in writes[at + 1 : at + 3]}
                beside = [(each.state, each.action) for each in (writes[at - 1], following)]
                is_twice = (write.state, write.action) in beside
                self.steps.append(
                    Step(**vars(write), following=following, soon=soon, is_twice=is_twice)
                )
            self.tried[write.state].add(write.action)
        # The world's steps say something of the writes only if they come one for one.
        self.moves = watch.moves if all(move.writes < 2 for move in watch.moves) else []
        self.knows_world = bool(self.moves) and watch.has_world
        lasts = [w for w in writes if self.moves and w.move.is_last and not w.is_sum]
        self.stored = [w for w in lasts if w.row.get(w.action) not in w.read]  # over the old value
        self.right = [step for step in self.steps if self._is_right(step)]
        self.wrong = [step for step in self.steps if not step.attempt.right]
        self.going = [step for step in self.right if step.arrival]

    @cached_property
    def lags(self) -> bool:
        """Its actions may have names of its own, but each should stand for one of the world's."""
        pairs = Counter((step.action, step.move.action) for step in self.going)
        usual = {action: count for (action, _), count in reversed(pairs.most_common())}
        return self.knows_world and sum(usual.values()) < MOSTLY * len(self.going)

    def legal(self, state: Keys, row: Row, *used: float) -> Row:
        """A move may be forbidden in a state, unless the program makes it or reads its value."""
        return {a: value for a, value in row.items() if a in self.tried[state] or value in used}

    def _is_right(self, step: Step) -> bool:
        """Any of its numbers may be the reward, and any fraction its alpha or gamma."""
        numbers, alphas, gammas = step.numbers, step.named["alpha"], step.named["gamma"]
        # An alpha near 1 may be meant as the share that is kept.
        not_alphas = {1 - alpha for alpha in alphas & numbers if alpha < 0.5} | gammas
        not_gammas = {gamma * gamma for gamma in gammas & numbers} | alphas
        rates = _fractions(numbers - (not_alphas - alphas))
        discounts = _fractions(numbers - not_gammas | gammas)[::-1]
        may_replace = 1 in alphas or (not alphas and (len(step.read) < 2 or 1 in numbers))
        rates += [1.0] * (may_replace or not step.read)
        discounts += [1.0] * (not gammas or 1 in gammas or not step.has_future)
        paid = numbers - (gammas - {1, step.move.reward} if self.knows_world else set())
        step.attempt = self._attempt(step, rates, discounts, sorted(paid))
        if probe := step.attempt.right:
            arrival = step.other[0] if probe.next_state % 2 else step.state
            step.probe, step.arrival = probe, () if probe.terminated else arrival
        return bool(probe)

    def _attempt(self, step: Step, *numbers: list[float]) -> Attempt:
        """Its table has its own row and the other, then the legal part of each. An end is first."""
        there, ahead = step.other
        rows = [step.row, ahead, self.legal(step.state, step.row, *step.read)]
        rows.append(self.legal(there, ahead, *step.read))
        actions = list(ahead | step.row)
        q = np.array([[row.get(action, ILLEGAL) for action in actions] for row in rows])
        arrivals = [1] if step.other_rows else [0] if step.has_future else [1, 0]
        arrivals += [at + 2 for at in arrivals if rows[at + 2] not in ({}, rows[at])]
        action, probes = actions.index(step.action), []
        for at, epsilon in product(arrivals, step.named["epsilon"] or [0]):
            nexts = _nexts(step, rows[at])[: 1 if self.algorithm == "sarsa" else None]
            probes += [Probe(q, 0, action, 0, at, actions.index(n), epsilon=epsilon) for n in nexts]
        probes.insert(0, probes[0]._replace(terminated=True))
        labels = [state[1] if len(state) == 2 else state[1:] for state in (step.state, there) * 2]
        tolerance = 1e-6 * (10 + abs(step.value))  # allows single precision
        (alphas, gammas, rewards), facts = numbers, (labels, actions, self.algorithm, tolerance)
        return Attempt(probes, alphas, gammas, rewards, {(0, action): step.value}, *facts)

    def narrowed(self, step: Step, is_end: bool = False) -> Attempt:
        """For naming a mistake, which a number that the program has worked out may hide."""
        numbers, alphas, gammas = step.numbers, step.named["alpha"], step.named["gamma"]
        given = numbers - step.worked - alphas - gammas
        rates = sorted(alphas & numbers or alphas) or _fractions(given) or [0.25]
        discounts = sorted(gammas & numbers or gammas) or [*_fractions(given)[::-1], 1]
        paid = [step.move.reward] * bool(self.moves) + sorted(given)
        paid += [shaped for shaped in step.worked if step.has_future and round(shaped, 4) != shaped]
        paid += [-cost for cost in paid] + [0] * (is_end or not paid)
        probes = step.attempt.probes[:1] if is_end else step.attempt.probes[1:]
        return replace(step.attempt, probes=probes, alphas=rates, gammas=discounts, rewards=paid)


def share(truths: list[bool]) -> float:
    return sum(truths) / max(len(truths), 1)


def _nexts(step: Step, row: Row) -> list[Any]:
    """The action that was taken next, and one whose value was read."""
    is_next = step.following.state in (step.state, *dict(step.other_rows))
    taken = [step.following.action] if is_next and not step.move.is_last else []
    read = sorted((a for a in row if row[a] in step.read), key=lambda a: a == step.action)
    return [a for a in dict.fromkeys([*taken, *read[:1]]) if a in row] or list(row)[:1]


def _fractions(numbers: set[float]) -> list[float]:
    return sorted(number for number in numbers if 0 < number < 1)
