"""A network's episodes in copies of an environment, with one pass through it for a step of each."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from tabq.evaluation.policy import FOLLOWED, Follower
from tabq.problems.copying import copies
from tabq.problems.gym_model import is_patched
from tabq.problems.live import LiveEnv
from tabq.problems.problem import Problem, World
from tabq.problems.simulators.tracing.batches import Batch
from tabq.problems.simulators.tracing.shapes import Shapes

ABREAST = 30  # as many as the fewest episodes of an evaluation
# One episode's rewards, measures by step, and durations, and whether it came to an end.
Steps = tuple[list[float], dict[int, Mapping[str, float]], list[float], bool]


def abreast(follower: Follower, seeds: Iterator[int], steps: int) -> Iterator[Steps]:
    """One for each seed, or none at all if they must go alone. Draw them `without_time_limit`."""
    live, scores = follower.policy.problem, follower.policy.scores
    if not (scores and _is_classic(live)):
        return
    example = Batch.of([tuple(live.world().reset(0)[0].tolist())], Shapes())
    if scores(example) is None:
        return
    worlds: Sequence[World] = copies(live, ABREAST)
    while True:
        seen = {at: worlds[at].reset(seed)[0] for at, seed in enumerate(islice(seeds, ABREAST))}
        rewards: list[list[float]] = [[] for _ in worlds]
        for _ in range(steps):
            numbers = np.array([*seen.values()], float).T
            ranks = np.asarray(scores(Batch(example.known, np.zeros(len(seen), int), numbers)))
            follower.steps[FOLLOWED] += len(seen)
            for at, action in zip([*seen], ranks.argmax(axis=1).tolist(), strict=True):
                seen[at], reward, has_ended, _, _ = worlds[at].step(action)
                rewards[at].append(reward)
                if has_ended:
                    del seen[at]
            if not seen:
                break
        yield from ((own, {}, [1.0] * len(own), at not in seen) for at, own in enumerate(rewards))


def _is_classic(live: Problem) -> bool:
    """One of Gymnasium's own, just as it is registered. Copies of any other environment might
    share something, or repeat each other."""
    if not isinstance(live, LiveEnv) or live.reward_threshold is None or live.env.render_mode:
        return False
    inner = live.env.unwrapped
    is_changed = any(it in vars(inner) or is_patched(type(inner), it) for it in ("step", "reset"))
    return type(inner).__module__.startswith("gymnasium.envs.classic_control") and not is_changed
