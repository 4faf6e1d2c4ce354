"""Sutton and Barto, Example 8.1: planning on remembered steps saves real ones."""

from book import BOOK, chart

import tabq
from tabq.reports.figures.plots import COLOURS, draw_band

PLANNING = [0, 5, 50]
NEAR_OPTIMAL = 25  # steps in an episode: the shortest path has 14, and exploring adds a few


def experiment(seeds=1000):
    comparison = tabq.compare(
        "maze",
        algorithm="dyna-q",
        planning_steps=PLANNING,
        alpha=0.1,
        episodes=50,
        seeds=seeds,
        **BOOK,
    )
    return {steps: comparison[f"planning_steps {steps}"].curves.lengths for steps in PLANNING}


def episodes_needed(lengths):
    return lengths.x[lengths.mean < NEAR_OPTIMAL][0]


if __name__ == "__main__":
    with chart(
        "dyna_maze", "The Dyna maze, 1,000 runs", "episodes", "steps in the episode"
    ) as axes:
        for (steps, lengths), colour in zip(experiment().items(), COLOURS, strict=False):
            print(f"{steps} planning steps: near optimal after {episodes_needed(lengths)} episodes")
            draw_band(axes, lengths, colour, f"{steps} planning steps")
