"""Sutton and Barto, Example 6.7: the largest of many noisy values flatters a bad choice.

From A, right ends the episode for nothing. Left leads to B, whose ten actions each lose 0.1 on
average. Counting the lefts needs each step, so this one writes its own loop.
"""

import numpy as np
from book import BOOK, chart

import tabq

A, B, LEFT = 0, 1, 0
ALLOWED = [[True] * 2 + [False] * 8, [True] * 10]


def share_going_left(algorithm, runs=2000, episodes=300):
    went_left = np.zeros((runs, episodes))
    for seed in range(runs):
        noise = np.random.default_rng(seed)
        agent = tabq.Agent(
            2, 10, allowed=ALLOWED, algorithm=algorithm, alpha=0.1, gamma=1, seed=seed, **BOOK
        )
        for episode in range(episodes):
            action = agent.act(A)
            agent.update(A, action, 0, B, terminated=action != LEFT)
            if action == LEFT:
                went_left[seed, episode] = 1
                agent.update(B, agent.act(B), noise.normal(-0.1, 1), B, terminated=True)
    return went_left.mean(axis=0)


if __name__ == "__main__":
    with chart(
        "maximization_bias", "Maximization bias, 2,000 runs", "episodes", "% going left"
    ) as axes:
        for algorithm in ("q-learning", "double-q"):
            share = share_going_left(algorithm)
            print(
                f"{algorithm}: {share.max():.0%} at the peak, {share[-10:].mean():.0%} at the end"
            )
            axes.plot(range(1, len(share) + 1), 100 * share, label=algorithm)
        axes.axhline(5, color="grey", linestyle=":", label="the least that epsilon allows")
