"""Sutton and Barto, Example 6.6: Q-learning walks the edge, and SARSA keeps away from it."""

from book import BOOK, chart

import tabq
from tabq.reports.figures.plots import COLOURS, draw_band

ALGORITHMS = ["q-learning", "sarsa", "expected-sarsa"]


def experiment(seeds=1000):
    return tabq.compare("cliff", algorithm=ALGORITHMS, alpha=0.5, episodes=500, seeds=seeds, **BOOK)


if __name__ == "__main__":
    comparison = experiment()
    print(comparison)
    with chart(
        "cliff", "Cliff walking, 1,000 runs", "episodes", "return during the episode"
    ) as axes:
        for algorithm, colour in zip(ALGORITHMS, COLOURS, strict=False):
            returns, values = (
                comparison[algorithm].curves.returns,
                comparison[algorithm].rows["value"],
            )
            paths = {
                steps: f"{(values == -steps).mean():.0%}" for steps in (13, 15, 17, float("inf"))
            }
            print(f"{algorithm}: late return {returns.mean[400:].mean():.1f}; greedy paths {paths}")
            draw_band(axes, returns, colour, algorithm)
        axes.set_ylim(-100, -10)
