"""The steps at which a run on a model is graded."""

import math
from functools import lru_cache

from tabq.exact.chains import SMALL

CHECKS_PER_DOUBLING = 4


def checks_ahead(steps: int, n_states: int, limit: int, pause_from: float) -> tuple[list[int], int]:
    """The checks up to `limit`, and where to stop: there, or at a check from `pause_from` on."""
    checks, check = [], steps
    while (check := next_check(check, n_states)) <= limit:
        checks.append(check)
        if check >= pause_from:
            return checks, check
    return checks, limit


@lru_cache(maxsize=1024)
def next_check(steps: int, n_states: int) -> int:
    """The first check after `steps`. They fall in the same places however a run is split."""
    # Grading a large problem costs as much as dozens, or hundreds, of steps for each state.
    unit = 64 if n_states <= SMALL else n_states * min(max(n_states // 500, 50), 200)
    steps = max(steps, 16 * n_states - 1)  # too soon for the table to mean anything
    index = int(CHECKS_PER_DOUBLING * math.log2(max(steps // unit, 1)))
    while (check := unit * round(2 ** (index / CHECKS_PER_DOUBLING))) <= steps:
        index += 1
    return check
