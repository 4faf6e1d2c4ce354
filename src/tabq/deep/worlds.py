"""What a DQN steps: a model or a live environment, behind the same two calls."""

from typing import Any

from tabq.arrays import Bools
from tabq.problems.live import LiveEnv, Outcome
from tabq.problems.mdp import MDP
from tabq.problems.simulator import draw_start, draw_step, simulator_of
from tabq.randomness import stream


class ModelWorld:
    """Samples an MDP as if it were a LiveEnv. Its observations are the states' indices."""

    def __init__(self, mdp: MDP) -> None:
        self._allowed, self._simulator = mdp.allowed, simulator_of(mdp)
        self.state, self._rng = 0, stream(0, "world")

    def reset(self, seed: int) -> tuple[Any, Bools]:
        self._rng = stream(seed, "world")
        self.state = draw_start(self._simulator, self._rng)
        return self.state, self._allowed[self.state]

    def step(self, action: int) -> Outcome:
        self.state, reward, terminated = draw_step(self._simulator, self.state, action, self._rng)
        mask = None if terminated else self._allowed[self.state]
        return self.state, reward, terminated, False, mask


World = ModelWorld | LiveEnv
