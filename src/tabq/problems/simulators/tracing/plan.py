"""In what order, and for how many rows, to do the operations of a step's path.

Most of a step's work is on draws, and depends on little of the state. So pairs of a state and an
action are sorted into kinds by the numbers that meet a draw, and draws are followed for each kind.
"""

import operator
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from tabq.problems.simulators.timing import DURATION, WAIT
from tabq.problems.simulators.tracing.columns import ON_COLUMNS
from tabq.problems.simulators.tracing.paths import Path, StepParts
from tabq.problems.simulators.tracing.traced import Role, widened


class PathPlan:
    """For a path of `step_paths`."""

    def __init__(self, path: Path) -> None:
        self.operations = operations = path.operations
        self.parts, reward, self.variance, self.done, named = StepParts.of(
            path.result, path.outputs
        )
        self.times = {name: named.pop(name) for name in (DURATION, WAIT) if name in named}
        self.is_random: list[bool] = []
        for each in operations:
            self.is_random.append(
                each.role is Role.DRAW or any(self.is_random[at] for at in each.arguments)
            )
        self.terms = self._terms(reward)
        self.measures = {name: self._terms(at) for name, at in named.items()}
        self._schedule()

    def _schedule(self) -> None:
        operations, outputs = self.operations, [*self.parts, *self.terms]
        outputs += [at for terms in self.measures.values() for at in terms]
        # What can fail is done even if nothing uses it, since Python would have raised its error.
        checks = [
            at
            for at, each in enumerate(operations)
            if each.role not in (Role.INPUT, Role.CONSTANT) and each.function not in ON_COLUMNS
        ]
        guards = [at for at in checks if operations[at].role is Role.GUARD and self.is_random[at]]
        first_guard = min(guards, default=len(operations))

        def is_early(at: int) -> bool:
            return not self.is_random[at] and (at < first_guard or not operations[at].arguments)

        kept = [self.variance, self.done, *self.times.values()]
        kept += [at for at in outputs if self.is_random[at]]
        by_kind = self._needed_for([*kept, *checks])
        by_pair = self._needed_for(at for at in outputs if not self.is_random[at])
        self.early = sorted(filter(is_early, by_kind | by_pair))  # done for each pair
        self.by_kind = sorted(at for at in by_kind if not is_early(at))  # then for each kind
        self.late = sorted(at for at in by_pair if not is_early(at))  # for the pairs that are left
        self.last_use = {used: at for at in self.by_kind for used in operations[at].arguments}
        self.last_use |= dict.fromkeys(kept, len(operations))
        self.kind_by = [at for at in self.early if at in self.last_use]  # what makes a kind

    def _needed_for(self, places: Iterable[int]) -> set[int]:
        needed = set(places)
        for at in reversed(range(len(self.operations))):
            needed.update(self.operations[at].arguments if at in needed else ())
        return needed

    def _terms(self, reward: int) -> dict[int, float]:
        """An amount as a sum of multiples, so that a sum does not tie its draws together."""
        multiples, terms = defaultdict(float, {reward: 1.0}), {}
        for at in range(reward, -1, -1):
            if at not in multiples:
                continue
            if (parts := self._linear(at)) is None:
                terms[at] = multiples[at]
            for part, factor in parts or ():
                multiples[part] += factor * multiples[at]
        return terms

    def _linear(self, at: int) -> list[tuple[int, float]] | None:
        """An operation as its arguments' places and their factors, if it is such a sum."""
        role, function, arguments, _ = self.operations[at]
        if role is not Role.COMPUTE or not self.is_random[at]:
            return None
        ufunc, first, last = ON_COLUMNS.get(function), arguments[0], arguments[-1]
        if ufunc in (np.add, np.subtract):
            return [(first, 1), (last, 1 if ufunc is np.add else -1)]
        if function in (float, np.float64, widened, operator.neg):
            return [(first, -1 if function is operator.neg else 1)]
        left, right = self.operations[first], self.operations[last]
        if ufunc is np.multiply and left.role is Role.CONSTANT:
            return [(last, left.value)]
        if ufunc in (np.multiply, np.true_divide) and right.role is Role.CONSTANT:
            return [(first, right.value if ufunc is np.multiply else 1 / right.value)]
        return None
