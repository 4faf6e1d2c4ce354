"""Holding a model against plain calls of its simulator, with a real generator.

Every start, next state, ending, reward, duration and set of actions must be one that the model has,
and must come as often as it says. A draw's rank is the model's chance of a lower one, with a tie
broken at random. If the model is true, ranks are independent and uniform, whatever is played
(Rosenblatt). An amount with only a mean and a variance, such as a measure, is held against those.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Mapping
from functools import cache

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.problems.mdp import MDP
from tabq.problems.parts import plain_label
from tabq.problems.simulators.simulator import Named, Simulator
from tabq.problems.simulators.timing import DURATION
from tabq.problems.simulators.tracing.numbering import runs

FALSE_ALARM = 1e-9  # the most that the chance of rejecting a true model can be
ROUND = (1000, 20_000)  # the fewest and the most pairs that a round tries
MOST_ROUNDS = 16
ROUNDING = 1e-9  # of a reward, whose sum may be taken in another order
_START = -1  # in place of a pair


class Mismatch(Exception):
    """What the simulator did that its model does not."""


def verify(simulator: Simulator, mdp: MDP, squares: Mapping[str, Floats] = {}) -> None:
    """Raises Mismatch. A suspicion that is too weak for that earns more rounds. `squares` has each
    measure's mean square, by pair."""
    trial = _Trial(simulator, mdp, squares)
    allowed = np.flatnonzero(mdp.allowed)
    pairs = trial.dice.choice(allowed, min(len(allowed), ROUND[1] * MOST_ROUNDS), False).tolist()
    count, in_turn = int(np.clip(len(pairs), *ROUND)), itertools.cycle(pairs)
    # Chernoff's bound, summed over the kinds of test, three groupings, two tails, and every
    # group, size and place that the draws could come to.
    kinds = 3 + 2 * (mdp.has_durations + len(squares))
    limit = math.log(6 * kinds * (3 * count * MOST_ROUNDS) ** 3 / FALSE_ALARM)
    for _ in range(MOST_ROUNDS):
        trial.play_episodes(max(ROUND[0], count // 4))
        for pair in itertools.islice(in_turn, count):  # random play may never get to them
            if callable(simulator.start):
                trial.start()
            trial.step(mdp.states[pair // mdp.n_actions], pair)
        surprise, pair = trial.worst()
        if surprise > limit:
            raise trial.mismatch(pair, "gave its outcomes with other chances")
        if surprise < math.log(200 * len(trial.draws)):  # luck does as much, now and then
            return


class _Trial:
    def __init__(self, simulator: Simulator, mdp: MDP, squares: Mapping[str, Floats]) -> None:
        self.simulator, self.mdp, self.squares = simulator, mdp, squares
        self.rng, self.dice = np.random.default_rng(0), np.random.default_rng(1)
        self.draws: list[tuple[int, int, float, bool]] = []  # pair, next state, reward, done
        self.named: list[dict[str, float]] = []  # each draw's duration and measures
        self._names = {DURATION, *squares}
        self._rows = dict(zip(mdp.states, itertools.count()))
        self._offers = cache(self._offers_in)

    def play_episodes(self, calls: int) -> None:
        """At random, from fresh starts. All but the last are played to their end."""
        pairs: list[int] = []
        state: Hashable = None
        for luck in self.dice.random(calls).tolist():
            state, done = self.step(state, pairs[int(luck * len(pairs))]) if pairs else self.start()
            pairs = [] if done else self._choices(state)

    def start(self) -> tuple[Hashable, bool]:
        return self._note(_START, self.simulator.first_state(self.rng), 0.0, False, ())

    def step(self, state: Hashable, pair: int) -> tuple[Hashable, bool]:
        action = self.mdp.actions[pair % self.mdp.n_actions]
        return self._note(pair, *self.simulator.stepper(state, action, self.rng)())

    def worst(self) -> tuple[float, int]:
        """The greatest surprise, and its pair. Each pair is judged alone, with the others of its
        action, and with all others, so that a fault shows whether it is narrow or wide."""
        mdp = self.mdp
        pairs, rows, rewards, done = map(np.array, zip(*self.draws, strict=True))
        ends = (done | mdp.resting[rows]) & (pairs != _START)
        outcomes = _outcomes(mdp, self.squares, np.unique(pairs[pairs != _START]))
        owners, chances, arrivals, paid, others = outcomes
        actions = np.where(pairs == _START, _START, pairs % mdp.n_actions)
        ties, firsts = np.random.default_rng(2).random(len(pairs)), owners.searchsorted(pairs)

        def ranks(listed: Floats | Ints, drawn: Floats, slack: Floats, among: Bools) -> Floats:
            keys = owners + 1j * listed  # complex numbers sort by pair, and then by value
            order = keys.argsort(kind="stable")
            keys, below = keys[order], np.r_[0, chances[order].cumsum()]
            first = keys.searchsorted(pairs + 1j * (drawn - slack))
            end = keys.searchsorted(pairs + 1j * (drawn + slack), "right")
            for pair in pairs[(first == end) & among]:
                raise self.mismatch(pair)
            rank: Floats = below[first] + ties * (below[end] - below[first]) - below[firsts]
            return rank[among]

        own = owners.searchsorted(owners)  # each outcome's pair, as the place of its first
        every: Bools = np.ones(len(pairs), bool)
        tests: list[tuple[Callable[..., Floats], Floats, Bools]] = []
        tests.append((_surprises, ranks(arrivals, 2 * rows + ends, 0 * ties, every), every))
        seen = (np.array([step.get(name, 0.0) for step in self.named]) for name in others)
        for drawn, (listed, noise) in zip([rewards, *seen], [paid, *others.values()], strict=True):
            slack = ROUNDING * (np.abs(drawn) + 1e-4 * np.abs(listed).max())
            means = np.bincount(own, chances * listed)
            variances = np.bincount(own, chances * (noise**2 + (listed - means[own]) ** 2))
            is_noisy = np.bincount(own, noise)[firsts] > 0
            scores = (drawn - means[firsts]) / (np.sqrt(variances[firsts]) + slack + 1e-300)
            tests.append((_surprises, ranks(listed, drawn, slack, ~is_noisy), ~is_noisy))
            tests.append((_surprises_in_mean, scores[is_noisy], is_noisy))
        highest = np.zeros(len(pairs))
        for surprises, numbers, among in tests:
            for groups in (pairs, actions, np.minimum(pairs, 0)):
                highest[among] = np.maximum(highest[among], surprises(groups[among], numbers))
        return float(highest.max()), int(pairs[highest.argmax()])

    def mismatch(self, pair: int, fault: str = "did what the model does not allow") -> Mismatch:
        if pair == _START:
            return Mismatch(f"a real start {fault}")
        return Mismatch(f"in {self.mdp.describe_pair(pair)}, a real step {fault}")

    def _note(
        self, pair: int, after: Hashable, reward: float, done: bool, named: Named
    ) -> tuple[Hashable, bool]:
        self.named.append(amounts := dict(named))
        if after not in self._rows or not self._names.issuperset(amounts):
            raise self.mismatch(pair)
        self.draws.append((pair, self._rows[after], -reward if self.mdp.costs else reward, done))
        return plain_label(after), done

    def _choices(self, state: Hashable) -> list[int]:
        offers = self._offers(row := self._rows[state])
        if offers.keys() != set(self.simulator.actions_in(state)):
            raise Mismatch(f"in state {state!r}, a real episode offered other actions")
        return [] if self.mdp.resting[row] else list(offers.values())

    def _offers_in(self, row: int) -> dict[Hashable, int]:
        mdp, columns = self.mdp, np.flatnonzero(self.mdp.allowed[row]).tolist()
        return {mdp.actions[column]: row * mdp.n_actions + column for column in columns}


def _outcomes(
    mdp: MDP, squares: Mapping[str, Floats], pairs: Ints
) -> tuple[Ints, Floats, Ints, Floats, dict[str, Floats]]:
    """The pair, chance, arrival, reward and named amounts of the starts and of these pairs'
    outcomes. An amount has a row of means, and one of the noise about them."""
    starts, counts = np.flatnonzero(mdp.start), mdp.offsets[pairs + 1] - mdp.offsets[pairs]
    own, owners = runs(mdp.offsets[pairs], counts), pairs.repeat(counts)

    def amount(means: Floats, noise: Floats | float) -> Floats:
        return np.pad([means, noise + 0 * means], [(0, 0), (len(starts), 0)])

    paying, named = own if mdp.reward.ndim == 1 else owners, {}
    if mdp.duration is not None:
        named[DURATION] = amount(mdp.duration[own], mdp.waits.deviations(own) if mdp.waits else 0)
    for name, square in squares.items():
        mean = mdp.measures[name].flat[owners]
        variance = square.flat[owners] * (1 + 1e-12) - mean**2  # never less, for all its rounding
        named[name] = amount(mean, np.sqrt(np.abs(variance)))
    return (
        np.r_[np.full(len(starts), _START), owners],
        np.r_[mdp.start[starts], mdp.probability[own]],
        np.r_[2 * starts, 2 * mdp.next_state[own] + mdp.terminated[own]],
        amount(mdp.reward.flat[paying], 0 if mdp.noise is None else mdp.noise.flat[paying]),
        named,
    )


def _surprises_in_mean(groups: Ints, scores: Floats) -> Floats:
    """The log of what a bet on each group's mean would have won. For scores of any law with mean 0
    and variance 1 the bet is fair (Catoni, 2012), so it bounds the chance as `_surprises` does."""
    _, own, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    stake = np.sqrt(100 / sizes)[own]  # the best for winning about as much as rejects a model
    gains = ((1 + (1 + side * stake * scores) ** 2) / (2 + stake**2) for side in (1, -1))
    return np.asarray(np.maximum(*(np.bincount(own, np.log(gain)) for gain in gains))[own])


def _surprises(groups: Ints, ranks: Floats) -> Floats:
    """For each rank, minus the log of a bound on the chance that so many of its group's ranks lie
    on one side of it (Berk and Jones). That weighs a rare outcome as it deserves."""
    order = np.lexsort((ranks, groups))
    groups, rank = groups[order], ranks[order].clip(1e-10, 1 - 1e-10)  # as sure as their sums are
    first = groups.searchsorted(groups)
    size, below = groups.searchsorted(groups, "right") - first, np.arange(len(groups)) - first
    share = ((below + (rank * size < below + 0.5)) / size).clip(1e-10, 1 - 1e-10)
    divergence = share * np.log(share / rank) + (1 - share) * np.log((1 - share) / (1 - rank))
    return np.asarray(size * divergence)[order.argsort()]
