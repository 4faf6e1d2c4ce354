"""Learning on a simulated model, with no Python between the steps."""

from tabq.compiling import compiled, unsigned
from tabq.learning.episodes import Episodes
from tabq.learning.learner import NONE, Learner, Step
from tabq.problems.simulator import Simulator
from tabq.randomness import Stream


@compiled
def learn_until(
    learner: Learner,
    episodes: Episodes,
    simulator: Simulator,
    rng: Stream,
    step_limit: int,
    episode_limit: int,
) -> None:
    """Run until the learner's totals reach either limit. All state stays in the arguments."""
    state = episodes.current["state"]
    for _ in range(step_limit - learner.status["steps"]):
        if state == NONE:
            if learner.status["episodes"] >= episode_limit:
                break
            state = simulator.reset(rng)
        state = unsigned(state)
        action = unsigned(learner.act(state))
        next_state, reward, terminated = simulator.step(state, action, rng)
        step = Step(state, action, reward, next_state, terminated, episodes.is_last_step())
        learner.observe(step)
        state = episodes.record(learner, step)
    episodes.current["state"] = state
