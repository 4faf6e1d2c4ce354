"""Returns over many seeds, for comparing two learners."""

import math
import time

import numpy as np

from tabq.laboratory.scene import Json, Setup
from tabq.laboratory.timeline import Moment

BAND_SEEDS, BAND_EPISODES, BAND_WIDTH = 100, 500, 10
BAND_SECONDS = 1.5  # for each learner; on a slow map fewer seeds are run


def band(setup: Setup) -> Json:
    """Fresh learners on seeds 0, 1, 2...: their mean return, and the middle 80% of them."""
    deadline, runs = math.inf, []
    for seed in range(BAND_SEEDS):
        moment = Moment.first(setup | {"seed": seed})
        most_steps = max(2 * moment.stride, 50_000)
        moment.experiment.run(steps=most_steps, episodes=BAND_EPISODES)
        runs.append(moment.training.curve.returns)
        if seed == 0:  # which may have had to compile
            deadline = time.monotonic() + BAND_SECONDS
        elif time.monotonic() > deadline:
            break
    blocks = min(map(len, runs)) // BAND_WIDTH
    if blocks == 0:
        why = f"a run ended under {BAND_WIDTH} episodes in {most_steps:,} steps"
        return {"seeds": len(runs), "points": [], "late_mean": None, "why": why}
    returns = np.array([run[: blocks * BAND_WIDTH] for run in runs])
    means = returns.reshape(len(runs), blocks, BAND_WIDTH).mean(axis=2)
    episodes = BAND_WIDTH * np.arange(1, blocks + 1)
    columns = [episodes, means.mean(axis=0), *np.percentile(means, [10, 90], axis=0)]
    return {
        "seeds": len(runs),
        "points": np.column_stack(columns).tolist(),
        "late_mean": float(returns[:, -100:].mean()),
    }
