"""Every way that a function's draws can fall, found by calling it once for each."""

from collections.abc import Callable, Iterator
from typing import Any

from tabq.problems.simulators.draws.laws import MOST_DRAWS, NEGLIGIBLE, Draws, Law, law_of
from tabq.problems.simulators.reasons import (
    ALL_IN_THE_STATE,
    HiddenState,
    NotExact,
    too_many_branches,
)

MOST_BRANCHES = 100_000  # of one step


class _Dropped(BaseException):
    pass


class Branches(Draws):
    """A walk through the tree of draws, depth first. Each call replays the way to its leaf."""

    def __init__(self) -> None:
        self.is_cut = False  # whether the latest tree lost a tail
        self._laws: list[Law] = []
        self._picks: list[int] = []
        self._depth, self._room = 0, MOST_DRAWS

    def follow(self, call: Callable[[], object]) -> Iterator[tuple[float, Any]]:
        """The chance of each branch, and what `call` returns on it."""
        laws, picks = self._laws, self._picks = list[Law](), list[int]()
        self.is_cut = False
        for _ in range(MOST_BRANCHES):
            self.chance, self.variance, self._depth, self.stopped = 1.0, 0.0, 0, None
            try:
                try:
                    result = call()
                finally:
                    if self.stopped:
                        raise self.stopped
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
        raise too_many_branches(MOST_BRANCHES)

    def draw(self, name: str, *parameters: object) -> int:
        try:
            law, depth = law_of(name, *parameters), self._depth
        except NotExact as why:
            self.stop(why)
        if depth == len(self._laws):
            self._extend(law)
        elif law is not self._laws[depth] and law != self._laws[depth]:
            self.stop(_unrepeatable())
        pick = self._picks[depth]
        self._depth += 1
        self.chance *= law.chances[pick]
        return law.values[pick]

    def _extend(self, law: Law) -> None:
        if self._depth == self._room:
            self.stop(too_many_branches(MOST_BRANCHES))
        if self.chance < NEGLIGIBLE and len(law.values) > 1:
            self.stop(_Dropped())
        self.is_cut |= law.is_cut
        self._laws.append(law)
        self._picks.append(0)


def _unrepeatable() -> NotExact:
    return HiddenState("the same state, action and draws led to different things", ALL_IN_THE_STATE)
