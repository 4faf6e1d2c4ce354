"""Many copies of a simulator that cannot be traced, stepped by one plain call each."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from tabq.arrays import Bools, Ints
from tabq.errors import TabqError
from tabq.problems.parts import plain_label
from tabq.problems.simulators.copies import Copies, Stepped
from tabq.problems.simulators.reasons import HiddenState, NotExact
from tabq.problems.simulators.sampled import SampledSimulator, SimulatorEnv
from tabq.problems.simulators.timing import DURATION
from tabq.problems.simulators.tracing.batches import Batch


class PlainCopies(Copies):
    """It never raises OneAtATime, and gives no measures."""

    def __init__(self, live: SampledSimulator) -> None:
        self._env = cast(SimulatorEnv, live.env.unwrapped)
        super().__init__(self._env.simulator, live.actions)

    def starts(self, seed: int, lanes: Ints) -> Batch:
        firsts = map(self.simulator.first_state, _generators(seed, lanes))
        return Batch.of([*firsts], self.shapes)

    def step(self, states: Batch, actions: Ints, seed: int, lanes: Ints | None = None) -> Stepped:
        lanes = np.arange(states.size) if lanes is None else lanes
        calls = states.labels(), self._actions.take(actions).labels(), _generators(seed, lanes)
        after, reward, done, named = zip(
            *(play() for play in map(self.simulator.stepper, *calls)), strict=True
        )
        try:
            self._surroundings.check()
        except HiddenState as why:
            raise TabqError(f"A step cannot be tried from any state, because {why}.") from None
        except NotExact:
            pass  # draws of its own are not shared, and are as true a sample
        arrivals, times = Batch.of([*map(plain_label, after)], self.shapes), None
        if self.simulator.timing.is_given:
            times = np.array([dict(each).get(DURATION, 0.0) for each in named])
        return Stepped(arrivals, np.array(reward), np.array(done), times)

    def _offered(self, states: Batch) -> Bools:
        """The environment cautions about an action that its search missed, and goes on."""
        masks = np.array([*map(self._env.mask_in, states.labels())])
        self._has_idle_states |= not masks.any(axis=1).all()
        return masks


def _generators(seed: int, lanes: Ints) -> Iterator[np.random.Generator]:
    """One generator, put at each lane's own place in turn. A new one would take far longer."""
    rng = np.random.default_rng(seed)
    places, state = rng.bytes(16 * (int(lanes.max(initial=0)) + 1)), rng.bit_generator.state
    for lane in lanes.tolist():
        state["state"]["state"] = int.from_bytes(places[16 * lane : 16 * lane + 16])
        rng.bit_generator.state = state
        yield rng
