"""What the page asks for on the side: one pair's past, many seeds, and the size of a table."""

import math
import time
from typing import Any

import numpy as np

from tabq.errors import number, whole_number
from tabq.lab.frames import Json
from tabq.lab.scene import Setup
from tabq.lab.timeline import Moment, Timeline

HISTORY_STEPS = 1000  # how far back every single change of a value is found
LISTED_UPDATES = 5
BAND_SEEDS, BAND_EPISODES, BAND_WIDTH = 100, 500, 10
BAND_SECONDS = 1.5  # for each learner; on a slow map fewer seeds are run


def history(timeline: Timeline, step: int, state: int, action: int, deadline: float) -> Json:
    """One pair's value up to `step`: sampled at first, and then change by change."""
    moment = timeline.reach(max(step - HISTORY_STEPS, 0), deadline)
    early = sorted(at for at in timeline.samples if at < moment.steps)
    points = [(at, float(timeline.samples[at].q[state, action])) for at in early]
    updates = []

    def value() -> float:
        return float(moment.experiment.training.learner.q[state, action])

    points.append((moment.steps, value()))
    while moment.steps < step:
        update = timeline.step(moment).update
        if (update.state, update.action) == (state, action):
            updates.append({"step": moment.steps} | update._asdict())
        if value() != points[-1][1]:
            points += [(moment.steps, points[-1][1]), (moment.steps, value())]
    return {"points": [*points, (step, value())], "updates": updates[-LISTED_UPDATES:]}


def band(setup: Setup) -> Json:
    """Fresh learners on seeds 0, 1, 2...: their mean return, and the middle 80% of them."""
    deadline, runs = math.inf, []
    for seed in range(BAND_SEEDS):
        moment = Moment.first(setup | {"seed": seed})
        moment.experiment.run(steps=max(2 * moment.stride, 50_000), episodes=BAND_EPISODES)
        runs.append(moment.experiment.training.curve.returns)
        if seed == 0:  # which may have had to compile
            deadline = time.monotonic() + BAND_SECONDS
        elif time.monotonic() > deadline:
            break
    blocks = min(map(len, runs)) // BAND_WIDTH
    if blocks == 0:
        return {"seeds": len(runs), "points": [], "late_mean": None}
    returns = np.array([run[: blocks * BAND_WIDTH] for run in runs])
    means = returns.reshape(len(runs), blocks, BAND_WIDTH).mean(axis=2)
    episodes = BAND_WIDTH * np.arange(1, blocks + 1)
    columns = [episodes, means.mean(axis=0), *np.percentile(means, [10, 90], axis=0)]
    return {
        "seeds": len(runs),
        "points": np.column_stack(columns).tolist(),
        "late_mean": float(returns[:, -100:].mean()),
    }


def table_size(values: Any, variables: Any, actions: Any) -> Json:
    """Powers of ten, for a state made of `variables` that each take one of `values`."""
    states = whole_number("variables", variables, 1, 10**9) * math.log10(
        number("values", values, 1)
    )
    entries = states + math.log10(whole_number("actions", actions, 1, 10**9))
    return {
        "states": states,
        "entries": entries,
        "bytes": entries + math.log10(8),
        "seconds": entries - 9,  # to try each pair once, at a billion steps a second
    }
