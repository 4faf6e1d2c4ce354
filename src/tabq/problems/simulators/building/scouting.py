"""Finding far-off states by walking to them.

On a large map or a long chain, each round of a breadth-first search finds only a few states, and
arrays gain nothing. With states from all over to go on from, it takes a few large rounds instead.
"""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from tabq.problems.parts import parts_of, plain_label
from tabq.problems.simulators.building.labels import Numbered
from tabq.problems.simulators.simulator import Simulator

PATIENCE = 20  # steps without a new state, after which the walk goes back to one that it found
TURNING = 0.01  # the chance of leaving an action that is still finding new states


def scout(
    simulator: Simulator, states: Numbered, start: Sequence[int], steps: int
) -> Iterator[int]:
    """Adds the new states that real steps lead to from some `start`, and gives their rows."""
    rng, known = np.random.default_rng(len(states.labels)), states.rows()
    found, stalled = list(start), PATIENCE
    state: Hashable = None
    action: Hashable = None
    for luck, pick in rng.random((steps, 2)).tolist():
        if stalled >= PATIENCE:  # most likely to one of the latest
            state, stalled = states.labels[found[-int(len(found) ** pick)]], 1
        if not (offered := simulator.actions_in(state)):
            stalled = PATIENCE
            continue
        if action not in offered or luck < TURNING or (stalled and luck < 0.5):
            action = offered[int(pick * len(offered))]
        after, _, done, _ = simulator.stepper(state, action, rng)()
        state, stalled = plain_label(after), PATIENCE if done else stalled + 1
        if not (done or state in known or any(part != part for part in parts_of(state))):
            found.append(states.add(state))
            stalled = 0
            yield found[-1]
