"""Sutton and Barto, Figure 6.3: the first 100 episodes on the cliff, as the step size grows."""

from book import BOOK, chart
from cliff import ALGORITHMS

import tabq

ALPHAS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


def experiment(seeds=1000, alphas=ALPHAS):
    return tabq.compare(
        "cliff", algorithm=ALGORITHMS, alpha=alphas, episodes=100, seeds=seeds, **BOOK
    )


if __name__ == "__main__":
    comparison = experiment()
    with chart(
        "step_size_sweep", "The first 100 episodes on the cliff", "alpha", "mean return"
    ) as axes:
        for algorithm in ALGORITHMS:
            means = [comparison[f"{algorithm}, alpha {a}"].learning_return.estimate for a in ALPHAS]
            print(algorithm, [round(mean) for mean in means])
            axes.plot(ALPHAS, means, "o-", label=algorithm)
