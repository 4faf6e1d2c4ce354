"""Tiles on MountainCar with the default settings, seed by seed.

    python benchmarks/tiles.py

Each policy is played in an environment of its own, apart from the run's estimate.
"""

import argparse
import statistics
import time

import gymnasium as gym

import tabq

EPISODES = 100


def mean_return(run: tabq.TileRun, name: str) -> float:
    env, returns = gym.make(name), []
    for seed in range(10**6, 10**6 + EPISODES):
        (observation, _), total, is_over = env.reset(seed=seed), 0.0, False
        while not is_over:
            observation, reward, terminated, truncated, _ = env.step(run.act(observation))
            total, is_over = total + reward, terminated or truncated
        returns.append(total)
    return statistics.mean(returns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="MountainCar-v0")
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()

    threshold, returns = gym.spec(given.env).reward_threshold, []
    for seed in range(given.first_seed, given.first_seed + given.seeds):
        began = time.process_time()
        run = tabq.train(given.env, algorithm="tiles", steps=given.steps, seed=seed)
        seconds = time.process_time() - began
        returns.append(mean_return(run, given.env))
        print(f"seed {seed:<3} return {returns[-1]:7.1f} {seconds:6.1f} CPU s", flush=True)
    reached = sum(mean >= threshold for mean in returns)
    print(f"{reached} of {len(returns)} seeds reach {threshold:g} on {given.env}.")


if __name__ == "__main__":
    main()
