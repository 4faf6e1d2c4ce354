"""Games from their id, with default settings, beside random play.

    python benchmarks/games.py --peer-python PEERS/bin/python
    python benchmarks/games.py --algorithms rainbow dqn --games MinAtar/Asterix-v1
    python benchmarks/games.py --games ALE/Pong-v5 --seeds 1 --threads 2 --keep pong.npz

Each run is a process of its own. The peer is Stable-Baselines3's DQN, with the network and the
settings of Young and Tian (2019), but for Adam; its interpreter needs minatar too. Its time stops
before its grading, and tabq's is the whole command's.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from measuring import header, process, row, tabq

EPISODES = 100  # for random play, and for the peer
MINATAR = {
    "learning_rate": 2.5e-4,
    "batch_size": 32,
    "buffer_size": 100_000,
    "learning_starts": 5000,
    "target_update_interval": 1000,
    "train_freq": 1,
    "exploration_final_eps": 0.1,
}


def mean_score(env, choose, episodes: int = EPISODES) -> float:
    total = 0.0
    for seed in range(episodes):
        observation, is_over = env.reset(seed=10**6 + seed)[0], False
        while not is_over:
            observation, reward, terminated, truncated, _ = env.step(choose(observation))
            total, is_over = total + reward, terminated or truncated
    return total / episodes


def random_score(game: str) -> float:
    from tabq.problems.gym_ids import make_env

    env = make_env(game)
    env.action_space.seed(0)
    return mean_score(env, lambda _: env.action_space.sample(), 10 if "ALE" in game else EPISODES)


def be_peer(game: str, seed: int, steps: int) -> None:
    """Runs in the peer's interpreter, which need not have tabq."""
    import gymnasium as gym
    from minatar.gym import register_envs
    from stable_baselines3 import DQN
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from torch import nn

    class Convolution(BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, 16 * 8 * 8)
            self.layers = nn.Sequential(nn.Conv2d(space.shape[2], 16, 3), nn.ReLU(), nn.Flatten())

        def forward(self, planes):
            return self.layers(planes.permute(0, 3, 1, 2))

    register_envs()
    network = {"features_extractor_class": Convolution, "net_arch": [128]}
    settings = MINATAR | {"exploration_fraction": min(100_000 / steps, 1), "device": "cpu"}
    model = DQN("MlpPolicy", game, policy_kwargs=network, seed=seed, **settings).learn(steps)
    times = {"cpu": time.process_time()}
    began, fresh = time.perf_counter(), gym.make(game, max_episode_steps=27_000)
    score = mean_score(fresh, lambda seen: int(model.predict(seen, deterministic=True)[0]))
    print(json.dumps(times | {"score": score, "grading": time.perf_counter() - began}))


def cpu_of_children() -> float:
    return os.times().children_user + os.times().children_system


def run_tabq(game: str, algorithm: str, seed: int, given: argparse.Namespace) -> tuple:
    """Its score, its wall time, and each trial's steps and score."""
    from tabq import load

    with tempfile.TemporaryDirectory() as folder:
        path, before = given.keep or Path(folder, "run.npz"), cpu_of_children()
        options = ["--algorithm", algorithm, "--seed", seed, "--device", "cpu", "--out", path]
        options += ["--steps", given.steps] if given.steps else []
        done = tabq("train", game, *options, "--json", OMP_NUM_THREADS=given.threads)
        trials = [(trial.steps, trial.episode_return) for trial in load(path).trials]
    score, cpu = done.json["episode_return"], cpu_of_children() - before
    curve = " ".join(f"{mean:.1f}" for _, mean in trials)
    work = (f"{done.json['steps']:,}", f"{cpu:.0f}", f"{done.wall:.0f}", f"{done.megabytes:.0f}")
    row(game, algorithm, seed, f"{score:.1f}", *work, curve)
    return score, done.wall, trials


def run_peer(game: str, steps: int, given: argparse.Namespace) -> dict:
    options = ["--as-peer", "--games", game, "--steps", steps, "--first-seed", given.first_seed]
    done = process(given.peer_python, __file__, *options, OMP_NUM_THREADS=given.threads)
    peer = done.json | {"wall": done.wall - done.json["grading"]}
    work = (f"{peer['cpu']:.0f}", f"{peer['wall']:.0f}", f"{done.megabytes:.0f}")
    row(game, "peer", given.first_seed, f"{peer['score']:.1f}", f"{steps:,}", *work, "")
    return peer


def share_of_time(wall: float, trials: list, peer: dict) -> float:
    """tabq has reached a score once two trials in a row match it."""
    for (_, first), (steps, second) in pairwise(trials):
        if min(first, second) >= peer["score"]:
            return wall * steps / trials[-1][0] / peer["wall"]
    return float("inf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--games", nargs="+", default=["MinAtar/Breakout-v1"])
    parser.add_argument("--algorithms", nargs="+", default=["rainbow"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--steps", type=int, help="by default, tabq's own budget")
    parser.add_argument("--threads", default="1")
    parser.add_argument("--keep", help="save the run here, with checkpoints")
    parser.add_argument("--peer-python", help="an interpreter that has stable-baselines3")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.as_peer:
        be_peer(given.games[0], given.first_seed, given.steps)
        return

    header("game", "player", "seed", "score", "steps", "CPU s", "wall s", "MB", "trials")
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    for game in given.games:
        row(game, "random", "", f"{random_score(game):.1f}", *[""] * 5)
        for algorithm in given.algorithms:
            runs = [run_tabq(game, algorithm, seed, given) for seed in seeds]
            row(game, algorithm, "mean", f"{statistics.mean(r[0] for r in runs):.1f}", *[""] * 5)
        if given.peer_python:
            peer = run_peer(game, runs[0][2][-1][0], given)
            shares = ", ".join(f"{share_of_time(*run[1:], peer):.2f}" for run in runs)
            print(f"\n{algorithm} reaches the peer's score in {shares} of its wall time.")


if __name__ == "__main__":
    main()
