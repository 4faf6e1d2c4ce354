"""Returns over many seeds, for comparing two learners."""

from functools import lru_cache

import numpy as np

from tabq.arrays import Floats
from tabq.laboratory.scene import Json
from tabq.laboratory.timeline import Moment

BAND_SEEDS, BAND_EPISODES, BAND_WIDTH = 100, 500, 10
LONGEST_RUN = 400_000  # steps
# A one-step rule gets every seed on any map. One that does more in a step may get fewer.
BAND_UPDATES = BAND_SEEDS * LONGEST_RUN


@lru_cache(maxsize=16)
def band(**setup: object) -> Json:
    """Fresh learners on seeds 0, 1, 2...: their mean return, and the middle 80% of them."""
    runs, updates = list[Floats](), 0
    while len(runs) < BAND_SEEDS and updates < BAND_UPDATES:
        moment = Moment.first(setup | {"seed": len(runs)})
        moment.experiment.run(steps=LONGEST_RUN, episodes=BAND_EPISODES)
        runs.append(moment.training.curve.returns)
        updates += moment.steps * moment.training.step_cost
    blocks = min(map(len, runs)) // BAND_WIDTH
    if blocks == 0:
        why = f"a run ended under {BAND_WIDTH} episodes in {LONGEST_RUN:,} steps"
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
