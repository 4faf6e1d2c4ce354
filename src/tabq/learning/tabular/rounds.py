"""When a learner gets its help. A round is episodes, then any restarts, then any replay."""

import bisect
from typing import NamedTuple

LONGEST = 2**24  # steps, so that no replay keeps Ctrl-C waiting
EPISODES_SHARE = 16  # with restarts, one step in this many belongs to an episode from the start
REPLAYS_PER_STEP = 2  # of an outcome, at most: replay then costs less than the steps did

# Each round adds about a fifth to all that came before. Small problems are graded at these steps.
_ENDS = [0, *(64 * round(2 ** (index / 4)) for index in range(16, 81))]


class Round(NamedTuple):
    """In steps since the run began."""

    start: int
    end: int

    @property
    def restarts_from(self) -> int:
        return self.start + (self.end - self.start) // EPISODES_SHARE

    @property
    def replay_work(self) -> int:
        return REPLAYS_PER_STEP * (self.end - self.start)


def round_after(steps: int) -> Round:
    """The one that the next step belongs to. Rounds fall alike however a run is split."""
    if steps >= _ENDS[-1]:
        return Round(steps // LONGEST * LONGEST, (steps // LONGEST + 1) * LONGEST)
    index = bisect.bisect_right(_ENDS, steps)
    return Round(_ENDS[index - 1], _ENDS[index])
