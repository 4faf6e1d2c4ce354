"""Finding the part of a state that grows without end, by pushing each part as far as it goes."""

from collections.abc import Hashable, Sequence, Sized
from functools import lru_cache

import numpy as np

from tabq.errors import TabqError, rounded
from tabq.problems.parts import parts_of, plain_label
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.tracing.shapes import is_record, with_parts
from tabq.settings.problems import MAX_STATES

PATIENCE = 1000  # steps without a new record, after which a part counts as bounded
FARTHEST = 200_000  # steps of the walk, unless `max_states` is given
DETOUR = 50  # steps that the walk may spend below the record, when staying at it has failed
LONGEST, LARGEST = 2000, 1e30  # beyond these, a part has plainly run away


class EndlessGrowth(TabqError):
    """No model or table can hold the states, though a policy can still be played."""


def refuse_endless_growth(simulator: Simulator, start: Hashable) -> None:
    names, count = simulator.names_for(start), len(parts_of(start))
    for part in (*range(count), None):
        far = _runaway(simulator, start, part)
        if far is not None and not _is_capped(simulator, far, part):
            what = "its length" if part is None else part_name(names, part, count)
            shown = rounded(repr(plain_label(far)))
            raise EndlessGrowth(
                f"The states of {simulator.name} seem to grow without end: {what} was still "
                f"growing at {shown if len(shown) < 80 else shown[:76] + '…'}."
            )


def part_name(names: Sequence[str], part: int, count: int) -> str:
    if count == 1:
        return f"`{names[0]}`" if names else "the state"
    return (f"`{names[part]}`, " if names else "") + f"state[{part}]" + "," * bool(names)


def _runaway(simulator: Simulator, start: Hashable, part: int | None) -> Hashable | None:
    """A state far out, if the part keeps setting records for `max_states` steps."""
    rng, actions_in = np.random.default_rng(0), lru_cache(16)(simulator.actions_in)
    state = best = start
    record, stalled, action = _size(start, part), 0, None
    for _ in range(max(simulator.max_states or FARTHEST, 2 * PATIENCE)):
        offered = actions_in(state)
        if stalled or action not in offered:  # what has just set a record is tried again
            action = offered[int(rng.random() * len(offered))] if offered else None
        done = not offered
        if offered:
            state, _, done, _ = simulator.stepper(state, action, rng)()
        stalled, size = stalled + 1, _size(state, part)
        if size > record and not done:
            best, record, stalled = state, size, 0
            if size[0] > LONGEST or size[1] > LARGEST:
                return best
        elif stalled >= PATIENCE:
            return None
        elif done or (size < record and (stalled % DETOUR == 0 or stalled < DETOUR)):
            state = best
    return best


def _is_capped(simulator: Simulator, far: Hashable, part: int | None) -> bool:
    """Whether a limit lies further out than the walk went: a step from beyond it falls back."""
    parts, beyond = [*parts_of(far)], 4 * (simulator.max_states or MAX_STATES)
    if part is None or part >= len(parts) or type(parts[part]) is not int:
        return False
    parts[part] = beyond if parts[part] > 0 else -beyond
    state, rng = with_parts(far, parts) if is_record(far) else parts[0], np.random.default_rng(0)
    try:
        steps = [simulator.stepper(state, action, rng)() for action in simulator.actions_in(state)]
    except TabqError:  # no real episode gets there
        return True
    return all(done or _size(after, part)[1] < beyond / 2 for after, _, done, _ in steps)


def _size(state: Hashable, part: int | None) -> tuple[int, float]:
    parts = parts_of(state)
    if part is None:
        return len(parts), 0
    return _extent(parts[part] if part < len(parts) else None)


def _extent(value: object) -> tuple[int, float]:
    """A length, and then a magnitude."""
    if isinstance(value, int | float | np.integer | np.floating):
        return 0, abs(value)  # type: ignore[return-value]
    if isinstance(value, tuple):
        return len(value), sum(_extent(each)[1] for each in value[:20])
    return len(value) if isinstance(value, Sized) else 0, 0
