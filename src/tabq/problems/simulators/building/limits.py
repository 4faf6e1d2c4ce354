"""Giving up on a model as soon as it is clear that it is too large, and saying what makes it so."""

import random
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from tabq.arrays import BYTES_PER_PAIR, byte_size
from tabq.memory import free_memory
from tabq.problems.parts import parts_of
from tabq.problems.simulators.building.growth import part_name, refuse_endless_growth
from tabq.problems.simulators.building.pieces import Pieces
from tabq.problems.simulators.reasons import FEWER_BRANCHES, NotExact
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.source import place_of
from tabq.progress import tell_progress
from tabq.settings.problems import MAX_STATES

FEW_STATES = 20_000  # until a model is about this large, nobody asks whether its states ever end
BYTES_PER_STATE = 200


class Limits:
    def __init__(self, simulator: Simulator, states: Sequence[Hashable]) -> None:
        self._simulator, self._states, self._is_bounded = simulator, states, False
        self._free, self._room = free_memory()

    def check(self, n_expanded: int, n_waiting: int, outcomes: Pieces, n_actions: int) -> None:
        found, most = len(self._states), self._simulator.max_states or MAX_STATES
        tell_progress(n_expanded, n_expanded + n_waiting, f"{found:,} states found")
        if found > min(most, FEW_STATES) or outcomes.n_outcomes > 100 * FEW_STATES:
            self._check_growth()
        if found > most:
            raise NotExact(
                f"it has more than {most:,} states, and {self._most_varied()}",
                "Fewer states, or a larger --max-states, would make it exact",
                "",
            )
        # The states that are waiting are taken to have half as many outcomes as the others.
        growth = 1 + n_waiting / max(2 * n_expanded, 1)
        per_state = BYTES_PER_STATE + n_actions * BYTES_PER_PAIR
        size = int(growth * outcomes.n_bytes) + found * per_state
        if size > self._free:
            raise NotExact(
                f"its model would not fit: the {found:,} states found so far, with about "
                f"{int(growth * outcomes.n_outcomes):,} outcomes, need {byte_size(size)}, and "
                f"{self._room.format(byte_size(self._free))}; {self._most_varied()}",
                "Fewer states, or more memory, would make it exact",
                "",
            )

    def check_calls(self, calls: int, to_come: float, slowed: str) -> None:
        most = self._simulator.max_branches
        if calls > min(most, 10 * FEW_STATES):
            self._check_growth()
        if calls > most or calls + to_come > 4 * most:
            why = f", one for each branch, because {slowed}" if slowed else ""
            raise NotExact(
                f"it has too many branches: following them would take over {most:,} calls{why}",
                f"{FEWER_BRANCHES}. So would fewer states, or a larger --max-branches",
                "" if slowed else place_of(self._simulator.step),
            )

    def _check_growth(self) -> None:
        if not self._is_bounded:
            refuse_endless_growth(self._simulator, self._states[0])
            self._is_bounded = True

    def _most_varied(self) -> str:
        some = random.Random(0).sample(range(len(self._states)), min(len(self._states), 200_000))
        rows = [parts_of(self._states[row]) for row in some]
        width = Counter(map(len, rows)).most_common(1)[0][0]
        columns = zip(*(row for row in rows if len(row) == width), strict=True)
        counts = [len(set(column)) for column in columns] or [len(rows)]
        names = self._simulator.names_for(self._states[0])
        name = part_name(names if len(names) == width else (), int(np.argmax(counts)), len(counts))
        product = " × ".join(f"{count:,}" for count in counts)
        among = f" (its {width} parts take {product} so far)" if 1 < width <= 20 else ""
        return f"{name} takes at least {max(counts):,} values{among}"
