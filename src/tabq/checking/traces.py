"""Judging the writes of a watched program, each against the update that was meant."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from tabq.checking.choices import judged
from tabq.checking.explaining import TOLERANCE, Attempt, example, examples, simplest
from tabq.checking.findings import STYLE, Checked, Finding, Unchecked, shown
from tabq.checking.marks import Keys, Row
from tabq.checking.slips import ILLEGAL, WORTH, Probe
from tabq.checking.watching import Watch, Write

FEWEST = 8  # writes that show something, for it to count
SAMPLE = 24  # writes that a slip must account for
NO_STEP_SIZE = "It has no step size, which suits only a world with no chance in it."
# Costs and two-player games make these right, and a reward may hide a sum.
_NEEDS_WORLD = {"min-for-max", "wrong-sign", "missing-future"}


class Reading(NamedTuple):
    """The numbers that make a write right. With no `arrival`, it took no future value."""

    write: Write
    alpha: float
    gamma: float
    reward: float
    arrival: Keys
    row: Row
    key: tuple[Keys, Any, bool]  # the cell, and whether the episode went on


class Judge:
    def __init__(self, writes: list[Write], watch: Watch, algorithm: str) -> None:
        self.watch, self.algorithm, self.name = watch, algorithm, writes[0].callers[0]
        self.tried: dict[Keys, set[Any]] = defaultdict(set)
        self.writes: list[Write] = []
        for write, following in pairwise(writes):
            # A new cell may have been made, and marked, after its own row was searched.
            is_loop = len(write.read) > 1 and dict(write.read.values()).keys() == {write.state}
            is_new = is_loop and write.action not in self.tried[write.state]
            self.writes += [write] * (write.is_sum and write.action in write.row and not is_new)
            self.tried[write.state].add(write.action)
            write.following = following
        # The world's steps say something of the writes only if they come one for one.
        self.moves = watch.moves if all(move.writes < 2 for move in watch.moves) else []
        self.knows_world, self.notes = bool(self.moves) and watch.has_world, list[str]()

    def checks(self, is_guessed: bool) -> list[Checked]:
        """`is_guessed` says that the number of actions was a stand-in's."""
        if any(state[0] != w.state[0] for w in self.writes for state, _ in w.read.values()):
            raise Unchecked(f"{self.name} learns from a second table, which tabq does not check.")
        right = [reading for write in self.writes if (reading := self._reading(write))]
        going = [reading for reading in right if reading.arrival]
        contested = sum(len({*reading.row.values()}) > 1 for reading in going)
        is_right = len(right) == len(self.writes) and contested >= FEWEST
        findings = [*self._in_context(right, going)] if is_right else self._slips()
        if self.watch.error and not findings:
            raise Unchecked(f"Its training stopped with {self.watch.error}.")
        if not (is_right or findings):
            raise Unchecked(f"The writes of {self.name} show no one-step update that tabq knows.")
        watched = f"{self.name} was watched for {len(self.writes):,} updates."
        update = Checked(self.name, "update", watched, findings, self.notes)
        # An action may be chosen before the last write, which renews the marks of its own row.
        moved = [w.following for w in self.writes if w.following.state != w.state]
        picks = [(self._legal(write.state, write.row), write.action) for write in moved]
        picks = [(row, action) for row, action in picks if len(row) > 1 and action in row]
        if self.watch.sets_epsilon and len(picks) > 200 and _followed(going) > 0.5:
            # Other findings may come of rules for exploring that the watch does not see.
            sure = {*STYLE, "min-for-max", *["uneven-exploration"] * (not is_guessed)}
            found = list(judged(picks, True))
            if {finding.name for finding in found} <= sure:
                return [update, Checked(self.name, "choice", "It was watched too.", found, [])]
        self.notes.append("How it chooses its actions was not checked.")
        return [update]

    def _legal(self, state: Keys, row: Row, *used: float) -> Row:
        """A move may be forbidden in a state, unless the program makes it or reads its value."""
        return {a: value for a, value in row.items() if a in self.tried[state] or value in used}

    def _reading(self, write: Write) -> Reading | None:
        old, (alphas, gammas, epsilons) = write.row[write.action], write.settings.values()
        fractions = sorted(number for number in write.numbers if 0 < number < 1)
        futures = [
            (gamma, WORTH[self.algorithm](probe, [*row.values()]), arrival, row)
            for arrival, whole in _arrivals(write)
            for row in filter(None, (whole, self._legal(arrival, whole, *write.read)))
            for epsilon in epsilons or [0]
            for probe in [Probe(np.empty(0), 0, next_action=_next(write, row), epsilon=epsilon)]
            for gamma in fractions[::-1] + [1.0] * (not gammas or 1 in gammas)
        ]
        may_replace = 1 in alphas or (not alphas and (len(write.read) < 2 or 1 in write.numbers))
        best, least = None, TOLERANCE / 10  # the closest, since a wrong one may come near by chance
        for gamma, worth, arrival, row in [*futures, (0.0, 0.0, (), {})]:
            for alpha in fractions + [1.0] * (may_replace or not row):
                reward = (write.value - old) / alpha + old - gamma * worth
                is_swapped = alpha in gammas - alphas and gamma in alphas
                for number in () if is_swapped else write.numbers:
                    if (error := abs(number - reward) * alpha / (1 + abs(number) / 10)) < least:
                        key, least = (write.state, write.action, bool(row)), error * (error > 1e-12)
                        best = Reading(write, alpha, gamma, number, arrival, row, key)
        return best

    def _slips(self) -> list[Finding]:
        """Only a slip that accounts for the numbers is proof: the rest may be another method."""
        going = [write for write in self.writes if not (self.moves and write.move.is_last)]
        going = [write for write in going if any(0 < number < 1 for number in write.numbers)]
        traced = [write for write in going if write.read.keys() - {write.row[write.action]}]
        chosen = traced if (is_traced := len(traced) > len(going) / 3) else going
        wrong = [write for write in chosen if not self._reading(write)]
        chosen = wrong[:SAMPLE] + chosen[:: len(chosen) // SAMPLE + 1]
        attempts = [self._attempt(write) for write in chosen]
        misses = 0 if is_traced else len(chosen) // 4  # the state after an episode's last is unseen
        for count in (1, 2) if len(attempts) >= FEWEST else ():
            if slips := simplest(attempts, self.algorithm, count, misses):
                is_sure = self.knows_world or _NEEDS_WORLD.isdisjoint(dict(slips))
                is_sure &= not is_traced or len(wrong) > len(traced) / 50  # no stray few
                return examples(attempts, self.algorithm, slips) if is_sure else []
        return []

    def _attempt(self, write: Write, is_loop: bool = False) -> Attempt:
        arrival, row = _arrivals(write)[-(is_loop or len(write.read) > 1)]
        actions = list({**row, **write.row})
        q = np.array([[each.get(a, ILLEGAL) for a in actions] for each in (write.row, row)])
        table, action, named = q.copy(), actions.index(write.action), write.settings
        table[0, action] = write.value
        fractions = sorted(number for number in write.numbers - write.worked if 0 < number < 1)
        alphas = sorted(named["alpha"] & write.numbers or named["alpha"]) or [*fractions, 0.25]
        gammas = sorted(named["gamma"] & write.numbers or named["gamma"]) or [*fractions[::-1], 1]
        rewards = [write.move.reward] * bool(self.moves)
        rewards += sorted(write.numbers - write.worked - named["alpha"] - named["gamma"]) or [0.0]
        each = product(rewards, [int(arrival != write.state)], [_next(write, row)], alphas, gammas)
        states = [state[1] if len(state) == 2 else state[1:] for state in (write.state, arrival)]
        return Attempt([Probe(q, 0, action, *rest) for rest in each], table, states, actions)

    def _example(self, name: str, right: Reading, **changes: Any) -> Finding:
        attempt = self._attempt(right.write, right.arrival == right.write.state)
        probe = attempt.probes[0]._replace(reward=right.reward, alpha=right.alpha)
        probe = probe._replace(gamma=right.gamma or probe.gamma, **changes)
        return example(name, attempt, probe, self.algorithm)

    def _in_context(self, right: list[Reading], going: list[Reading]) -> Iterator[Finding]:
        """Each write is a right sum. These are the mistakes that only several together show."""
        moved = [reading for reading in going if reading.arrival != reading.write.state]
        given, inner = f"{len(going):,} steps", [r for r in moved if not r.write.move.is_last]
        if len(moved) < len(going) / 50 and len(self.tried) > 1:
            yield Finding("this-state-for-next", given, "the next state's row", "the row written")
        elif self.knows_world and len(inner) > FEWEST and _followed(inner) < 0.3:
            yield Finding("wrong-cell", given, "a write to the state reached before", "another's")
        elif len(self.tried) < 2 or not any(self.tried.get(reading.arrival) for reading in moved):
            raise Unchecked(f"{self.name} never learns about the states that it reads.")
        else:
            yield from self._ends(right, going)
        # With no step size, only a world where each move has one outcome can be learned.
        whole = [r for r in right if r.alpha == 1 and 1 not in r.write.settings["alpha"]]
        real = [reading for reading in whole if reading.write.move.is_real]
        outcomes = {reading.key: (reading.reward, reading.arrival) for reading in real}
        if reading := next((r for r in real if outcomes[r.key] != (r.reward, r.arrival)), None):
            yield self._example("missing-alpha", reading, alpha=0.25)
        self.notes += [NO_STEP_SIZE] * (len(whole) == len(right) and not reading)
        # Where values can be negative, some best next value must have been.
        if self.watch.marks.may_be_negative and all(max(r.row.values()) > 0 for r in going):
            width = max(len(write.row) for write in self.writes)
            rows = [(r, _arrivals(r.write)[0][1].values()) for r in right if not r.arrival]
            lost = [reading for reading, row in rows if len(row) == width and max(row) < 0]
            if len(lost) >= FEWEST and _followed(going) > 0.7:
                yield self._example("max-from-zero", lost[len(lost) // 2])
            elif len(going) < 0.9 * len(right):
                raise Unchecked(f"{self.name} never took a negative value for the best one.")

    def _ends(self, right: list[Reading], going: list[Reading]) -> Iterator[Finding]:
        ends = [reading for reading in going if self.moves and reading.write.move.terminated]
        alike, stops = defaultdict[Any, list[Reading]](list), 1 - _followed(going)
        for r in going if stops < 0.3 and not self.knows_world else ():
            alike[r.reward].append(r)
            alike[r.arrival].append(r)
        for each in alike.values():  # a reward or a state after which episodes stop, past chance
            ends += each if stops ** len(each) < 1e-5 and _followed(each) < 0.3 else []
        filled = {state for state, row in self.watch.marks.own.items() if any(row.values())}
        live = {write.state for write in self.writes}
        live |= filled if filled & live else set()  # if only ends are filled, they hold rewards
        if len(wrong := [reading for reading in ends if reading.arrival in live]) > 2:
            yield self._example("bootstraps-past-end", wrong[0], terminated=True)
        elif ends:
            self.notes.append("A terminal state's value is added, which is right while it stays 0.")
        learned = {move.reward for move in self.moves if move.writes}
        last = [move for before, move in pairwise(self.moves) if before.writes and move.is_last]
        lost = [move for move in last if move.terminated or move.reward not in learned]
        if len(lost) > 1 and not any(move.writes for move in lost):
            given = f"a step that ends an episode, with reward {shown(lost[0].reward)}"
            yield Finding("no-update-at-end", given, "a move toward that reward", "no write")
        cut = [reading for reading in right if self.moves and reading.write.move.truncated]
        is_dense = all(reading.arrival or reading.write.move.is_last for reading in right[100:])
        if cut and is_dense and not any(reading.arrival for reading in cut):
            given, target = "a step that is truncated", f"a target of {shown(cut[0].reward)}"
            yield Finding("time-limit-as-end", given, f"{target} + gamma × the next value", target)


def _arrivals(write: Write) -> list[tuple[Keys, Row]]:
    """The row that it read; or else the one that the program acts from next, or its own."""
    others = [found for found in write.read.values() if found[0] != write.state]
    following, own = (write.following.state, write.following.row), (write.state, write.row)
    return others[:1] or ([following, own] if following[0] != own[0] and following[1] else [own])


def _next(write: Write, row: Row) -> int:
    """The place in the row of the action that was taken next, or else of one that was read."""
    is_next = write.following.state in (write.state, *dict(write.read.values()))
    taken = [write.following.action] * (is_next and not write.move.is_last)
    read = sorted((a for a in row if row[a] in write.read), key=lambda a: a == write.action)
    return next((list(row).index(action) for action in (*taken, *read) if action in row), 0)


def _followed(going: list[Reading]) -> float:
    """How often the next write is to the state that this one led to."""
    return sum(r.write.following.state == r.arrival for r in going) / max(len(going), 1)
