"""One table that plays both sides of a turn-taking game.

What the next position is worth to the other side is lost to the mover. That is the usual update
with the sign of gamma turned round, so the rules need know nothing of games.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tabq.arrays import Bools, Ints, apart
from tabq.compiling import compiled
from tabq.errors import TabqError
from tabq.games.turns import TurnGame
from tabq.instructions import unsigned
from tabq.learning.tabular.checkpoints import arrays_in, filled
from tabq.learning.tabular.choices import chosen
from tabq.learning.tabular.defaults import settle
from tabq.learning.tabular.learner import NONE, Learner, transition
from tabq.learning.tabular.loop import FOREVER, Training
from tabq.learning.tabular.own_code import kernel_for
from tabq.learning.task import Task
from tabq.learning.transition import Discounting
from tabq.problems.sampling import Sampler
from tabq.randomness import Stream, stream

DEFAULTS = {"alpha": "linear:10", "q_init": 0}
# A perfect opponent goes wherever the table is weakest, so exploring must not fade with practice.
DEFAULT_EPSILON = 0.5


@compiled
def _play(
    learner: Learner,
    turned: Learner,
    world: Sampler,
    mover: Ints,
    rng: Stream,
    position: Ints,
    limits: tuple[int, int],
) -> None:
    state = position[0]
    while learner.status["steps"] < limits[0] and learner.status["episodes"] < limits[1]:
        state = unsigned(world.reset(rng) if state == NONE else state)
        action = unsigned(learner.act(state))
        next_state, reward, terminated = world.step(state, action, rng)
        sample = (state, action, reward, next_state, terminated, False)
        if terminated or mover[next_state] != mover[state]:
            turned.observe(transition(turned, *sample))
        else:
            learner.observe(transition(learner, *sample))
        state = NONE if terminated else next_state
    position[0] = state


class SelfPlay(Training):
    def __init__(self, game: TurnGame, given: Mapping[str, object]) -> None:
        given = {name: value for name, value in given.items() if value is not None}
        if "episode_cap" in given:
            raise TabqError("A game is played to its end, so episode_cap does not apply.")
        # Every game ends, as under a horizon, so there are no free loops to allow for.
        task = Task.of(game.rules)._replace(gamma=game.gamma, helps=(), horizon=len(game.states))
        if "epsilon" in (asked := chosen(given)).owned and not asked.rule.on_policy:
            given.setdefault("epsilon", DEFAULT_EPSILON)
        settings = settle(task, DEFAULTS | given)
        if settings.rule.plans or hasattr(settings.rule, "forget"):
            raise TabqError(
                f"{settings.title} passes credit between moves, and cannot tell whose they were. "
                "For self-play use a one-step rule, or else give it an --opponent."
            )
        super().__init__(task, settings.changed(episode_cap=FOREVER))
        self.settings, self.game = settings.changed(episode_cap=None), game
        self.rng, self.position = stream(settings.seed, "world"), apart(np.array([NONE]))

    @property
    def allowed(self) -> Bools:
        return self.game.allowed

    @property
    def absent(self) -> list[str]:
        return self.settings.absent

    def advance(self, step_limit: int, episode_limit: int = FOREVER) -> None:
        learner, game = self.learner, self.game
        gamma = -learner.gamma
        turned = learner._replace(gamma=gamma, discounting=Discounting(gamma, gamma, False))
        world = (game.rules.sampler, game.mover, self.rng, self.position)
        kernel_for(learner, _play)(learner, turned, *world, (step_limit, episode_limit))

    def arrays(self) -> dict[str, Any]:
        own = {"world.position": self.position} | dict(arrays_in(self.rng, "world.rng"))
        return super().arrays() | own

    def restore(self, arrays: Mapping[str, Any]) -> None:
        super().restore(arrays)
        self.rng = filled(self.rng, "world.rng", arrays)
        self.position[:] = position = int(arrays["world.position"][0])
        action = self.learner.status["next_action"]
        is_legal = position >= 0 and self.allowed[position, ... if action == NONE else action].any()
        if not (is_legal or position == action == NONE):
            raise TabqError("the game under way is in an impossible position")
