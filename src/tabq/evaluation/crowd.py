"""Following a policy in many copies of a simulator at once."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.evaluation.forms import chances_in
from tabq.evaluation.policy import ASKED_AGAIN, FOLLOWED, Chances, Follower, Policy
from tabq.problems.binning import rows_in
from tabq.problems.growing import GrowingStates
from tabq.problems.labels import LabelIndex
from tabq.problems.simulators.copies import Copies, watching
from tabq.problems.simulators.hidden import Reachable
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.source import place_of
from tabq.problems.simulators.tracing.batches import Batch, Memo
from tabq.problems.spaces import States

# Asking once for each state stops paying beyond so many, and one more in so many steps.
FEW_ASKED, STEPS_FOR_EACH = 10_000, 20


class Crowd(Follower):
    """A network is run on all the states, and a rule is traced if it can be. Any other policy is
    asked once for each state that it can tell apart. Its different answers are numbered."""

    def __init__(self, policy: Policy, seed: int, copies: Copies) -> None:
        super().__init__(policy, seed)
        self._copies, self._by_state, self._by_choice, self._asked = copies, Memo(), Memo(), 0
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._function: object
        self._function, call = policy.rule or (None, None)
        self._rule = call and copies.function(self._function, partial(_as_label, call))
        group = policy.rows.function if isinstance(policy.rows, GrowingStates) else None
        self._group = group and copies.function(group)
        self._surroundings = Reachable(self._function)
        self._why = OneAtATime("the policy is asked about one state at a time, and few come again")

    def many(self, seen: Batch, allowed: Bools, luck: Callable[[], Floats]) -> Ints:
        if self.policy.scores and (scores := self.policy.scores(seen)) is not None:
            self.steps[FOLLOWED] += seen.size
            return np.asarray(np.where(allowed, scores, -np.inf).argmax(axis=1))
        if self._rule and self._by_state.is_full:
            which = self._found(seen, allowed)
        else:
            key = self._key(seen, allowed)
            which = self._by_state.answers(key, lambda at: self._found(seen.take(at), allowed[at]))
        self.steps = (np.bincount(self._lapses[which], minlength=3) + self.steps).tolist()
        if self._actions.shape[1] == 1:
            return self._actions[:, 0].take(which)
        places: Ints = (luck()[:, None] >= self._passed[which]).sum(axis=1)
        return self._actions[which, places]

    def _key(self, seen: Batch, allowed: Bools) -> list[Any]:
        """Columns that hold all that the answer depends on."""
        rows = self.policy.rows
        if self.policy.action is not None:
            return [allowed[:, self.policy.action]]
        if isinstance(rows, States) and rows.intervals and len(rows.cuts) == len(seen.numbers):
            return [rows_in(rows, seen.numbers), *np.packbits(allowed, axis=1).T]
        if self._group:
            if groups := self._traced(self._group, seen):
                return [groups.shapes, *groups.numbers, *np.packbits(allowed, axis=1).T]
            self._group, self._by_state = None, Memo()
        return [seen.shapes, *seen.numbers]

    def _traced(self, function: Callable[[Batch], Batch], seen: Batch) -> Batch | None:
        try:
            return function(seen)
        except OneAtATime as why:
            self._why = why
        except Exception:  # asking will show the error, with its line
            pass
        return None

    def _found(self, seen: Batch, allowed: Bools) -> Ints:
        if self._rule and (choices := self._traced(self._rule, seen)):
            with suppress(Exception):  # asking will show what is wrong with a choice, and where
                key = [choices.shapes, *choices.numbers]
                which = self._by_choice.answers(key, lambda at: self._read(choices.take(at)))
                rows = np.arange(0, allowed.size, allowed.shape[1])[:, None]
                if allowed.take(rows + self._actions.take(which, axis=0)).all():
                    return which
        self._rule, labels = None, seen.labels()
        with watching(self._surroundings):
            answers = [*map(self.answer, labels, allowed)]
            for row in np.resize(np.arange(seen.size), ASKED_AGAIN * (not self._asked)).tolist():
                if self.answer(labels[row], allowed[row]) != answers[row]:
                    raise OneAtATime("the rule draws lots of its own", place_of(self._function))
            self._surroundings.check()
        return self._numbered(answers)

    def _read(self, choices: Batch) -> Ints:
        actions = LabelIndex(self.policy.problem.actions)
        given = [dict(choice) if form == "dict" else choice for form, choice in choices.labels()]
        return self._numbered([(chances_in(choice, actions, None), FOLLOWED) for choice in given])

    def _numbered(self, answers: list[tuple[Chances, int]]) -> Ints:
        self._asked += len(answers)
        self._copies.effort += len(answers)
        if self._asked > FEW_ASKED + len(self.policy.rows or ()) + sum(self.steps) / STEPS_FOR_EACH:
            raise self._why
        numbers, known = self._numbers, len(self._numbers)
        which = [numbers.setdefault((lapse, *it.items()), len(numbers)) for it, lapse in answers]
        if len(numbers) > known:  # each answer's last action fills its row
            width = max(map(len, numbers)) - 1
            rows = np.array([[*it, *[(it[-1][0], 0)] * (width - len(it))] for _, *it in numbers])
            self._lapses: Ints = np.array([lapse for lapse, *_ in numbers])
            self._actions: Ints = rows[..., 0].astype(int)
            self._passed: Floats = rows[:, :-1, 1].cumsum(axis=1)
        return np.array(which)


def _as_label(call: Callable[[Any, Any], Any], function: Any, state: Any) -> tuple[str, Any]:
    choice = call(function, state)
    return ("dict", tuple(choice.items())) if isinstance(choice, Mapping) else ("action", choice)
