"""A constant step size stalls at a level of noise. One that decays slowly enough goes on."""

import numpy as np
from book import chart

import tabq
from tabq.reports.figures.plots import log_axis

ALPHAS = (0.1, 0.01, "linear:10", "poly:0.7")
STEPS = np.logspace(3, 7, 9).round()


def q_errors(alpha, seeds=20, steps=STEPS):
    """The largest Q error after each number of steps, as a mean over seeds."""
    settings = {"alpha": alpha, "epsilon": 1, "q_init": 0, "gamma": 0.9}
    errors = [
        [tabq.train("russell-norvig", steps=n, seed=seed, **settings).grade.q_error for n in steps]
        for seed in range(seeds)
    ]
    return np.mean(errors, axis=0)


if __name__ == "__main__":
    with chart(
        "robbins_monro", "Step sizes on a slippery floor", "steps", "largest Q error"
    ) as axes:
        for alpha in ALPHAS:
            errors = q_errors(alpha)
            print(
                f"alpha {alpha}: {errors[-3]:.3f} after a million steps, {errors[-1]:.3f} after ten"
            )
            axes.plot(STEPS, errors, "o-", label=f"alpha {alpha}")
        log_axis(axes.xaxis)
        log_axis(axes.yaxis)
