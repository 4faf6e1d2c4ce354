"""Inputs of any size for verbs.py. No default of tabq was chosen on them.

`sized_problems.py FILE SIZE` writes the input that the file's name stands for.
"""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

import tabq


class Reservoir:
    """Release water to sell, at a price that wanders. A full lake spills, which does damage."""

    actions, gamma = range(5), 0.98

    def __init__(self, states=50, damage=3):
        self.full, self.damage, self.start = states // 5 - 1, damage, (0, 2)

    def step(self, state, release, rng):
        level, price = state
        sold = min(level, release)
        level = level - sold + rng.binomial(5, 0.4)
        spilled = max(level - self.full, 0)
        after = min(max(price + rng.integers(-1, 2), 0), 4)
        return (level - spilled, after), (1 + price) * sold - self.damage * spilled


def hedging(state, reserve=10, dear=3):
    level, price = state
    return 4 if price >= dear else 2 if level > reserve else 0


class Lift(gym.Env):
    """A lift that is called to random floors. It declares no model."""

    def __init__(self, floors=12):
        self.observation_space = gym.spaces.MultiDiscrete([floors, floors])
        self.action_space, self.floors = gym.spaces.Discrete(3), floors

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.call = self.np_random.integers(self.floors, size=2).tolist()
        self.patience = 5 * self.floors
        return np.array([self.at, self.call]), {}

    def step(self, action):
        is_served = action == 1 and self.at == self.call
        if self.np_random.random() < 0.9:
            self.at = min(max(self.at + int(action) - 1, 0), self.floors - 1)
        self.patience -= 1
        return np.array([self.at, self.call]), 10 * is_served - 1, is_served, not self.patience, {}


def race(size=200):
    """Two players take 1, 3 or 4 from a heap, and a coin may take one more. The last one wins."""

    def outcome(position, move):
        player, heap = position
        left = (heap - move, heap - move - 1)
        return [(0.5, (1 - player, max(n, 0)), int(n <= 0), n <= 0) for n in left]

    start = (0, size // 2)
    return tabq.Game.from_functions(start, lambda at: at[0], lambda _: [1, 3, 4], outcome)


def roads(towns: int) -> str:
    """A transition table. Roads join near towns, a few go far, and one town in 50 is a depot."""
    rng, lines = np.random.default_rng(0), ["state,action,next_state,probability,reward,done"]
    for town in range(towns):
        for road, reach in (("lane", 3), ("street", 10), ("highway", 100), ("ferry", 1000)):
            ends = (town + rng.integers(-reach, reach + 1, 2)) % towns
            toll = round(np.log(reach) * rng.random(), 2) + 1
            for chance, end in zip((0.75, 0.25), ends.tolist(), strict=True):
                lines.append(f"town {town},{road},town {end},{chance},{-toll},{end % 50 == 49}")
    return "\n".join(lines)


def guesses(towns: int) -> str:
    """A Q-table for `roads`."""
    rng, names = np.random.default_rng(1), ("lane", "street", "highway", "ferry")
    rows = (f"town {n},{road},{-9 * rng.random():.3f}" for n in range(towns) for road in names)
    return "\n".join(["state,action,q", *rows])


def cave(cells: int) -> str:
    """A grid with scattered walls and holes, and a clear rim."""
    side = round(cells**0.5)
    rows = np.random.default_rng(0).choice([*".#H"], (side, side), p=[0.8, 0.18, 0.02])
    rows[[0, -1]] = rows[:, [0, -1]] = "."
    rows[0, 0], rows[side // 2, -1] = "S", "G"
    return "slip: 0.1\n\n" + "\n".join(map("".join, rows))


def history(rows: int) -> str:
    """A log of a machine that wears, with a state for each 200 rows."""
    rng, lines = np.random.default_rng(0), ["episode,state,action,reward,next_state"]
    grades, wear = max(rows // 200, 5), 0
    for index, (choice, luck, pay) in enumerate(rng.random((rows, 3)).tolist()):
        wear = wear if index % 50 else int(luck * grades)
        action, change = ("mend", -int(9 * luck)) if choice < 0.3 else ("run", int(4 * luck))
        after = min(max(wear + change, 0), grades - 1)
        reward = -1 if action == "mend" else round(pay + 2 * (1 - wear / grades), 2)
        lines.append(f"{index // 50},{wear},{action},{reward},{after}")
        wear = after
    return "\n".join(lines)


def homework(episodes: int) -> str:
    return f"""
import gymnasium as gym
import numpy as np

env = gym.make("FrozenLake-v1")
Q = np.zeros((16, 4))
for episode in range({episodes}):
    state, over = env.reset()[0], False
    while not over:
        explores = np.random.random() < 0.3
        best = np.flatnonzero(Q[state] == Q[state].max())
        action = env.action_space.sample() if explores else np.random.choice(best)
        after, reward, ended, cut, _ = env.step(action)
        Q[state, action] += 0.1 * (reward + 0.95 * Q[after].max() * (not ended) - Q[state, action])
        state, over = after, ended or cut
"""


if __name__ == "__main__":
    file, size = Path(sys.argv[1]), int(sys.argv[2])
    if file.suffix == ".npz":
        tabq.train(Reservoir(size), steps=20 * size, out=file)
    else:
        writers = {it.__name__: it for it in (roads, guesses, cave, history, homework)}
        file.write_text(writers[file.stem](size))
