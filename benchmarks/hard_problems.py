"""The problems that the benchmarks use."""

from dataclasses import replace

import gymnasium as gym
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from tabq import MDP, Grid


def from_gymnasium(name: str, **arguments: object) -> MDP:
    return MDP.from_env(gym.make(name, **arguments))


def lake(size: int, holes: float, slippery: bool, seed: int) -> MDP:
    layout = generate_random_map(size, 1 - holes, seed)
    return from_gymnasium(
        "FrozenLake-v1", desc=layout, is_slippery=slippery, max_episode_steps=1000
    )


def river(length: int) -> MDP:
    """RiverSwim (Strehl and Littman, 2008): a sure crumb downstream, a feast upstream."""
    end = length - 1
    rows = [(s, 0, max(s - 1, 0), 1.0, 5 * (s == 0)) for s in range(length)]
    rows += [
        (0, 1, 0, 0.7, 0),
        (0, 1, 1, 0.3, 0),
        (end, 1, end, 0.3, 10_000),
        (end, 1, end - 1, 0.7, 0),
    ]
    rows += [
        (s, 1, s + move, p, 0) for s in range(1, end) for move, p in ((1, 0.3), (0, 0.6), (-1, 0.1))
    ]
    return _chain(length, rows)


def lock(length: int) -> MDP:
    """One wrong move sends the agent back to the start, and pays a crumb."""
    rows = [(s, 0, 0, 1.0, 0.001) for s in range(length)]
    rows += [(s, 1, min(s + 1, length - 1), 1.0, float(s == length - 1)) for s in range(length)]
    return _chain(length, rows)


def open_floor(size: int, slip: float = 0.2) -> Grid:
    """From one corner to the other."""
    floor = "." * (size - 1)
    return Grid(("S" + floor, *["." + floor] * (size - 2), floor + "G"), slip=slip)


def scaled(mdp: MDP, factor: float) -> MDP:
    return replace(mdp, reward=mdp.reward * factor)


def _chain(length: int, rows: list[tuple]) -> MDP:
    names = ("state", "action", "next_state", "probability", "reward")
    return MDP.from_outcomes(
        length, 2, **dict(zip(names, zip(*rows, strict=True), strict=True)), start=0
    )


# Each takes the seed, so that a random lake is a different lake for every run.
PROBLEMS = {
    "FrozenLake-v1": lambda seed: from_gymnasium("FrozenLake-v1"),
    "FrozenLake8x8-v1": lambda seed: from_gymnasium("FrozenLake8x8-v1"),
    "CliffWalking-v1": lambda seed: from_gymnasium("CliffWalking-v1"),
    "CliffWalkingSlippery-v1": lambda seed: from_gymnasium("CliffWalkingSlippery-v1"),
    "Taxi-v4": lambda seed: from_gymnasium("Taxi-v4"),
    "Taxi-v4, rainy": lambda seed: from_gymnasium("Taxi-v4", is_rainy=True),
    "slippery 16x16, 10% holes": lambda seed: lake(16, 0.1, True, seed),
    "firm 24x24, 20% holes": lambda seed: lake(24, 0.2, False, seed),
    "russell-norvig": lambda seed: "russell-norvig",
    "RiverSwim, 6 states": lambda seed: river(6),
    "RiverSwim, 20 states": lambda seed: river(20),
    "combination lock, 50 states": lambda seed: lock(50),
    "FrozenLake8x8-v1, rewards x0.001": lambda seed: scaled(
        from_gymnasium("FrozenLake8x8-v1"), 0.001
    ),
    "rainy Taxi, rewards x1000": lambda seed: scaled(
        from_gymnasium("Taxi-v4", is_rainy=True), 1000
    ),
    "slippery 24x24, 20% holes": lambda seed: lake(24, 0.2, True, seed),
}
