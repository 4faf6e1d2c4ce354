"""Reading one write of a watched program as a step of learning: right, or with a known slip."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from tabq.checking.explaining import TOLERANCE, Attempt, example
from tabq.checking.findings import Finding
from tabq.checking.marks import Keys, Row
from tabq.checking.slips import ILLEGAL, WORTH, Probe
from tabq.checking.watching import Watch, Write

_EXACT = 1e-12  # errors under this are all rounding, so the first such reading is kept


class Reading(NamedTuple):
    """The numbers that make a write right. With no `arrival`, it took no future value."""

    write: Write
    alpha: float
    gamma: float
    reward: float
    arrival: Keys
    row: Row  # of the arrival


class WatchedSteps:
    """The writes to one table that are steps of learning, and what is known of their world."""

    def __init__(self, writes: list[Write], watch: Watch, algorithm: str) -> None:
        self.algorithm, self.writes = algorithm, list[Write]()
        self.tried: dict[Keys, set[Any]] = defaultdict(set)
        for write, following in pairwise(writes):
            write.following = following
            # A new cell may have been made, and marked, after its own row was searched.
            is_loop = len(write.read) > 1 and not write.other_rows
            is_new = is_loop and write.action not in self.tried[write.state]
            if write.is_sum and write.action in write.row and not is_new:
                self.writes.append(write)
            self.tried[write.state].add(write.action)
        # The world's steps say something of the writes only if they come one for one.
        self.moves = watch.moves if all(move.writes < 2 for move in watch.moves) else []
        self.knows_world = bool(self.moves) and watch.has_world

    def legal(self, state: Keys, row: Row, *used: float) -> Row:
        """A move may be forbidden in a state, unless the program makes it or reads its value."""
        return {a: value for a, value in row.items() if a in self.tried[state] or value in used}

    def reading(self, write: Write) -> Reading | None:
        """For each alpha and future, the write implies a reward. It must be one of its numbers."""
        old, alphas, gammas = write.row[write.action], write.named["alpha"], write.named["gamma"]
        # An alpha near 1 may be meant as the share that is kept.
        misplaced = {1 - alpha for alpha in alphas & write.numbers if alpha < 0.5}
        fractions = _fractions(write.numbers - (misplaced - alphas))
        may_replace = 1 in alphas or (not alphas and (len(write.read) < 2 or 1 in write.numbers))
        best, least = None, TOLERANCE / 10  # the closest, since a wrong one may come near by chance
        for gamma, worth, arrival, row in self._futures(write):
            for alpha in [*fractions, 1.0] if may_replace or not arrival else fractions:
                if alpha in gammas - alphas and gamma in alphas:
                    continue  # they have changed places
                implied = (write.value - old) / alpha + old - gamma * worth
                for reward in write.numbers:
                    error = abs(reward - implied) * alpha / (1 + abs(reward) / 10)
                    if error < least:
                        best = Reading(write, alpha, gamma, reward, arrival, row)
                        least = error if error > _EXACT else 0
        return best

    def _futures(self, write: Write) -> Iterator[tuple[float, float, Keys, Row]]:
        """Each gamma and next state's worth that it may have used. The last is an end's."""
        named = write.named
        misplaced = {gamma * gamma for gamma in named["gamma"] & write.numbers}
        gammas = _fractions(write.numbers - (misplaced - named["gamma"]))[::-1]
        if not named["gamma"] or 1 in named["gamma"]:
            gammas.append(1.0)
        for arrival, whole in arrivals(write):
            rows = filter(None, (whole, self.legal(arrival, whole, *write.read)))
            for row, epsilon in product(rows, named["epsilon"] or [0]):
                probe = Probe(np.empty(0), 0, next_action=_nexts(write, row)[0], epsilon=epsilon)
                worth = WORTH[self.algorithm](probe, [*row.values()])
                yield from ((gamma, worth, arrival, row) for gamma in gammas)
        yield 0.0, 0.0, (), {}

    def attempt(self, write: Write, is_loop: bool = False, is_end: bool = False) -> Attempt:
        """The write as a table of two rows, with each step that it may have been learning from."""
        arrival, row = arrivals(write)[-1 if is_loop or len(write.read) > 1 else 0]
        if is_end:
            arrival, row = (), {}
        actions = list({**row, **write.row})
        before = np.array([[each.get(a, ILLEGAL) for a in actions] for each in (write.row, row)])
        after, action = before.copy(), actions.index(write.action)
        after[0, action] = write.value

        given, named = write.numbers - write.worked, write.named
        fractions = _fractions(given)
        alphas = sorted(named["alpha"] & write.numbers or named["alpha"]) or [*fractions, 0.25]
        gammas = sorted(named["gamma"] & write.numbers or named["gamma"])
        gammas = gammas or [*_fractions(given - named["alpha"])[::-1], 1]
        rewards = [write.move.reward] if self.moves else []
        rewards += sorted(given - named["alpha"] - named["gamma"]) or [0.0]
        nexts = _nexts(write, row)[: 1 if self.algorithm == "sarsa" else None]
        steps = product(rewards, [int(arrival != write.state)], nexts, alphas, gammas)
        probes = [Probe(before, 0, action, *step, terminated=is_end) for step in steps]
        states = [state[1] if len(state) == 2 else state[1:] for state in (write.state, arrival)]
        return Attempt(probes, after, states, actions)

    def example(self, name: str, reading: Reading, **changes: Any) -> Finding:
        """For a write that is a right sum, but not the one that its step calls for."""
        attempt = self.attempt(reading.write, is_loop=reading.arrival == reading.write.state)
        probe = attempt.probes[0]._replace(reward=reading.reward, alpha=reading.alpha)
        probe = probe._replace(gamma=reading.gamma)._replace(**changes)
        return example(name, attempt, probe, self.algorithm)


def arrivals(write: Write) -> list[tuple[Keys, Row]]:
    """The other row whose value it took. Failing that, the likeliest other row, and its own."""
    if write.other_rows:
        return write.other_rows[:1]
    state, row = write.looked_at or (write.following.state, write.following.row)
    own = (write.state, write.row)
    return [(state, row), own] if row and state != write.state else [own]


def followed(readings: list[Reading]) -> float:
    """How often the next write is to the state that this one led to."""
    return share([each.write.following.state == each.arrival for each in readings])


def share(truths: list[bool]) -> float:
    return sum(truths) / max(len(truths), 1)


def _nexts(write: Write, row: Row) -> list[int]:
    """The places in the row of the action that was taken next, and of one whose value was read."""
    is_next = write.following.state in (write.state, *dict(write.other_rows))
    taken = [write.following.action] if is_next and not write.move.is_last else []
    read = sorted((a for a in row if row[a] in write.read), key=lambda a: a == write.action)
    return [list(row).index(a) for a in dict.fromkeys([*taken, *read[:1]]) if a in row] or [0]


def _fractions(numbers: set[float]) -> list[float]:
    return sorted(number for number in numbers if 0 < number < 1)
