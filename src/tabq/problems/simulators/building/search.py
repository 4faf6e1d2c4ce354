"""Finding every state that a simulator can reach, breadth first.

Plain calls are quicker for a few states, and arrays for many. Which to use is decided by counting
work, so the same simulator always gives the same model.
"""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from tabq.arrays import Ints
from tabq.problems.simulators.building.labels import Numbered
from tabq.problems.simulators.building.limits import Limits
from tabq.problems.simulators.building.many import ManyAtOnce
from tabq.problems.simulators.building.one import Heavy, OneByOne
from tabq.problems.simulators.building.pieces import Piece, Pieces, Sizes
from tabq.problems.simulators.building.scouting import scout
from tabq.problems.simulators.draws.laws import Tails
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.tracing.numbering import chosen_runs

FEW_CALLS = 20_000  # these take no longer than it takes to load the compiled code for arrays
LEAST_EFFORT, MOST_EFFORT = 150, 500_000  # of a batch, as a number of plain calls
HEAVY = 1000  # branches of one pair
OUTCOMES_A_BATCH = 2_000_000
CHECKED_EVERY = 5000  # calls


class Search:
    def __init__(self, simulator: Simulator, few_calls: float, sizes: Sizes) -> None:
        self.simulator, self.states, self.actions = simulator, Numbered(), Numbered()
        self.found, self.tails = Pieces(sizes), Tails()
        self.one = OneByOne(simulator, self.states, self.actions, self.tails)
        self.slowed = ""  # why most states were taken one at a time, if arrays were tried
        self._many = ManyAtOnce(simulator, self.states, self.actions, self.found, self.tails)
        self._limits, self._few_calls = Limits(simulator, self.states.labels), few_calls
        self._waiting, self._is_queued = deque[int](), bytearray()
        self._n_single = self._n_batched = 0
        self._is_heavy = few_calls == 0  # one state alone is worth a batch
        self._spent, self._scout_at = 0, FEW_CALLS  # on batches, and in all, as plain calls
        self._worth: float = LEAST_EFFORT  # the plain calls that a batch has to save

    def run(self, starts: Iterable[Hashable]) -> None:
        self._queue(map(self.states.add, starts))
        while self._waiting:
            if not (self._is_worth_a_batch() and self._expand_many()):
                self._expand_one_by_one()
            self._scout()
            self.one.check_surroundings()
            self._check_limits()
        self._keep_single_outcomes()
        if self._n_batched >= self._n_single:
            self.slowed = ""

    @property
    def has_used_arrays(self) -> bool:
        return self._n_batched > 0

    @property
    def _has_given_up(self) -> bool:
        """On arrays: no batch could save as much as one would have to."""
        return self._worth > MOST_EFFORT or self._few_calls == np.inf

    def _calls_for(self, n_states: int) -> float:
        """An estimate, from the states so far."""
        return np.inf if self._is_heavy else n_states * self.one.calls / max(self._n_single, 1)

    def _is_worth_a_batch(self) -> bool:
        saved = min(self._calls_for(len(self._waiting)), MOST_EFFORT)
        return saved >= self._worth and self.one.calls + saved > self._few_calls

    def _expand_one_by_one(self) -> None:
        until = self.one.calls + CHECKED_EVERY
        most_branches = np.inf if self._has_given_up else HEAVY
        while self._waiting and self.one.calls < until:
            try:
                self._queue(self.one.expand(self._waiting[0], most_branches))
            except Heavy:
                self._is_heavy = True
                return
            self._waiting.popleft()
            self._n_single += 1
            if self._is_worth_a_batch():
                return

    def _expand_many(self) -> bool:
        """False if that cannot be done, or turns out to be slower."""
        self._keep_single_outcomes()
        n_expanded, kept = self._n_single + self._n_batched, len(self.found.pieces)
        size = OUTCOMES_A_BATCH * n_expanded // (self.found.n_outcomes + 1)
        rows = [self._waiting.popleft() for _ in range(min(len(self._waiting), size + 1))]
        budget = min(self._calls_for(len(rows)), MOST_EFFORT)
        try:
            # Paths are traced once, and may pay for themselves in later batches.
            for piece, after in self._many.follow(*self._pairs(rows), budget + FEW_CALLS):
                self.found.add(piece, after)
                self._queue_onward(piece, after)
        except OneAtATime as why:
            self.found.undo(kept)
            self._waiting.extendleft(reversed(rows))
            self.slowed, self._is_heavy = str(why), False
            self._worth = 4 * max(budget, self._worth, FEW_CALLS)
            return False
        self._n_batched += len(rows)
        self._spent += self._many.effort
        self._worth = min(self._many.effort, MOST_EFFORT)
        return True

    def _scout(self) -> None:
        """For a share of the work so far, and less often while it finds little."""
        spent = self.one.calls + self._spent
        if spent < self._scout_at or not self._waiting or self._has_given_up:
            return
        steps, known = spent // 4, len(self.states.labels)
        if len(self._waiting) < steps:
            self._queue(scout(self.simulator, self.states, self._waiting, steps))
        is_fruitful = len(self.states.labels) - known > steps // 10
        self._scout_at = spent * 3 // 2 if is_fruitful else spent * 4

    def _check_limits(self) -> None:
        n_expanded, n_waiting = self._n_single + self._n_batched, len(self._waiting)
        self._limits.check(n_expanded, n_waiting, self.found, len(self.actions.labels))
        to_come = self._calls_for(n_waiting) if self._has_given_up else 0
        self._limits.check_calls(self.one.calls + self._many.paths.effort, to_come, self.slowed)

    def _pairs(self, rows: list[int]) -> tuple[Ints, Ints]:
        """The state and the action of each pair. Most states share their offer of actions."""
        offers: dict[Sequence[Hashable], int] = {}
        labels, actions_in = self.states.labels, self.simulator.actions_in
        which = np.array([offers.setdefault(actions_in(labels[row]), len(offers)) for row in rows])
        known, add = self.actions.rows(), self.actions.add
        columns = [
            known[each] if each in known else add(each) for offer in offers for each in offer
        ]
        sizes = np.array([*map(len, offers)])
        chosen = chosen_runs(sizes, which)
        return np.array(rows, np.int32).repeat(sizes[which]), np.array(columns, np.int32)[chosen]

    def _keep_single_outcomes(self) -> None:
        for piece, after in self.one.piece():
            self.found.add(piece, after)

    def _queue_onward(self, piece: Piece, after: Ints) -> None:
        self._make_room()
        onward = after[~piece.by_outcome(piece.done)] if piece.done.any() else after
        is_new = ~np.frombuffer(self._is_queued, bool)[onward]
        new = np.sort(onward[is_new])  # `unique` hashes, which takes many times as long
        self._queue(new[np.diff(new, prepend=-1) > 0].tolist())

    def _queue(self, rows: Iterable[int]) -> None:
        rows, is_queued = list(rows), self._is_queued
        self._make_room()
        for row in rows:
            if not is_queued[row]:
                is_queued[row] = True
                self._waiting.append(row)

    def _make_room(self) -> None:
        self._is_queued.extend(bytes(len(self.states.labels) - len(self._is_queued)))
