"""Every way that a function's draws can fall, found by calling it once for each."""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from tabq.problems.simulators.laws import (
    ALL_IN_THE_STATE,
    MOST_BRANCHES,
    TAIL,
    HiddenState,
    Law,
    NotExact,
    too_many_branches,
)

# A branch this unlikely is dropped if it draws again, which ends a loop that draws until it is
# lucky. All the dropped branches of a step then come to less than a float's precision.
NEGLIGIBLE = TAIL / 100
MOST_DRAWS = 2000  # in one call


class _Dropped(BaseException):
    pass


class Branches:
    """A walk through the tree of draws, depth first. Each call replays the path to its leaf."""

    def __init__(self) -> None:
        self.chance = 1.0  # of the draws so far in this call
        self.is_cut = False  # whether the latest tree lost a tail
        self._laws: list[Law] = []
        self._picks: list[int] = []
        self._depth, self._room = 0, MOST_DRAWS
        self._stop: BaseException | None = None  # kept, in case a bare `except` swallows it

    def follow(self, call: Callable[[], Any]) -> Iterator[tuple[float, Any]]:
        """The chance of each branch, and what `call` returns on it."""
        laws, picks = self._laws, self._picks = list[Law](), list[int]()
        self.is_cut = False
        for _ in range(MOST_BRANCHES):
            self.chance, self._depth, self._stop = 1.0, 0, None
            try:
                try:
                    result = call()
                finally:
                    if self._stop:
                        raise self._stop
            except _Dropped:
                self.is_cut = True
            else:
                if self._depth != len(laws):
                    raise _unrepeatable()
                yield self.chance, result
            while picks and picks[-1] == len(laws[-1].values) - 1:
                del laws[-1], picks[-1]
            if not picks:
                return
            picks[-1] += 1
        self._laws, self._depth, self._room = [], 0, 0
        call()  # its first draw gives up, and so names a line
        raise too_many_branches()

    def draw(self, law: Law) -> Any:
        depth = self._depth
        if depth == len(self._laws):
            self._extend(law)
        elif law is not self._laws[depth] and law != self._laws[depth]:
            self.stop(_unrepeatable())
        pick = self._picks[depth]
        self._depth += 1
        self.chance *= law.chances[pick]
        return law.values[pick]

    def stop(self, why: BaseException) -> NoReturn:
        self._stop = self._stop or why
        raise why

    def _extend(self, law: Law) -> None:
        if self._depth == self._room:
            self.stop(too_many_branches())
        if self.chance < NEGLIGIBLE and len(law.values) > 1:
            self.stop(_Dropped())
        self.is_cut |= law.is_cut
        self._laws.append(law)
        self._picks.append(0)


class UniformDraw:
    """A uniform number that is never fixed: each comparison narrows the interval that holds it."""

    __array_ufunc__ = None  # so that NumPy leaves a comparison with an array to this class

    def __init__(self, branches: Branches, low: float, high: float, is_numpy: bool) -> None:
        self._branches, self._low, self._high = branches, low, high
        self._is_numpy = is_numpy  # an array's entry, whose truths are NumPy's: their + is `or`

    def __lt__(self, other: object) -> Any:
        return other is not self and self._compare(other, True)

    def __gt__(self, other: object) -> Any:
        return other is not self and self._compare(other, False)

    def __le__(self, other: object) -> Any:
        return other is self or self._compare(other, True)  # a tie has no chance

    def __ge__(self, other: object) -> Any:
        return other is self or self._compare(other, False)

    def __repr__(self) -> str:
        self._refuse()

    def __getattr__(self, name: str) -> Any:
        if hasattr(0.0, name):
            self._refuse()
        raise AttributeError(f"UniformDraw has no attribute {name!r}")

    def _compare(self, other: object, wants_below: bool) -> Any:
        if isinstance(other, np.ndarray):
            answers = [self._compare(each, wants_below) for each in other.ravel().tolist()]
            return np.array(answers, dtype=bool).reshape(other.shape)[()]
        if not isinstance(other, float | int | Real):
            self._refuse()
        cut, low, high = float(other), self._low, self._high
        if low < cut < high:
            chances = ((high - cut) / (high - low), (cut - low) / (high - low))
            is_below = self._branches.draw(Law((False, True), chances))
            self._low, self._high = (low, cut) if is_below else (cut, high)
        answer = self._high <= cut if wants_below else self._low >= cut
        return np.bool_(answer) if self._is_numpy or isinstance(other, np.generic) else answer

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        self._branches.stop(
            NotExact(
                "a uniform draw is used as a number",
                "Only comparing it with a number, as in `rng.random() < p`, or drawing with "
                "rng.integers or rng.choice, would make it exact",
            )
        )


_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "divmod", "pow")
_OTHERS = ("neg", "pos", "abs", "bool", "int", "float", "round", "trunc", "floor", "ceil")
_USES = ("eq", "ne", "hash", "format", "reduce_ex")
for _name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHERS, *_USES):
    setattr(UniformDraw, f"__{_name}__", UniformDraw._refuse)


def _unrepeatable() -> NotExact:
    return HiddenState("the same state, action and draws led to different things", ALL_IN_THE_STATE)
