"""Sutton and Barto, Example 6.5: SARSA learns to cross a windy grid."""

import numpy as np
from book import BOOK, chart

import tabq


def experiment(seeds=1000):
    return tabq.compare("windy", algorithm="sarsa", alpha=0.5, episodes=170, seeds=seeds, **BOOK)


if __name__ == "__main__":
    lengths = experiment().ranking[0].curves.lengths
    print(f"Shortest path: {-tabq.solve('windy').value:.0f} steps")
    print(f"170 episodes take {lengths.mean.sum():,.0f} steps")
    print(f"The last 10 average {lengths.mean[-10:].mean():.1f} steps")
    with chart("windy", "Windy gridworld", "time steps", "episodes") as axes:
        axes.plot(np.cumsum(lengths.mean), lengths.x, label="SARSA, mean of 1,000 runs")
