"""tabq's DQN with its defaults, beside Stable-Baselines3's with RL-Zoo's tuned settings.

    python benchmarks/dqn.py --peer-python PEERS/bin/python
    python benchmarks/dqn.py --algorithm rainbow --env LunarLander-v3    # needs gymnasium[box2d]

Each run is a process of its own on one CPU thread, and the two take turns. tabq's time is the
whole command: start-up, trials and the final grading. The peer's stops before its grading.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

THRESHOLDS = {"CartPole-v1": 475, "Acrobot-v1": -100, "LunarLander-v3": 200}
PEER_EPISODES = 30

# From hyperparams/dqn.yml in DLR-RM/rl-baselines3-zoo.
ZOO = {
    "CartPole-v1": {
        "steps": 50_000,
        "learning_rate": 2.3e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1000,
        "gamma": 0.99,
        "target_update_interval": 10,
        "train_freq": 256,
        "gradient_steps": 128,
        "exploration_fraction": 0.16,
        "exploration_final_eps": 0.04,
    },
    "Acrobot-v1": {
        "steps": 100_000,
        "learning_rate": 6.3e-4,
        "batch_size": 128,
        "buffer_size": 50_000,
        "learning_starts": 0,
        "gamma": 0.99,
        "target_update_interval": 250,
        "train_freq": 4,
        "gradient_steps": -1,
        "exploration_fraction": 0.12,
        "exploration_final_eps": 0.1,
    },
}


class Score(NamedTuple):
    episode_return: float
    steps: int
    seconds: float
    learning: float  # of those seconds: without start-up or the final grading


def run_tabq(env: str, algorithm: str, seed: int, steps: int | None, source: str = "") -> Score:
    command = [sys.executable, "-m", "tabq", "train", env, "--algorithm", algorithm, "--json"]
    command += ["--device", "cpu", "--seed", str(seed), *(["--steps", str(steps)] if steps else [])]
    result, seconds = timed(command, **({"PYTHONPATH": source} if source else {}))
    return Score(result["episode_return"], result["steps"], seconds, result["seconds"])


def run_peer(python: str, env: str, seed: int, steps: int | None) -> Score:
    command = [python, __file__, "--env", env, "--as-peer", "--first-seed", str(seed)]
    result, seconds = timed(command + (["--steps", str(steps)] if steps else []))
    seconds -= result["grading_seconds"]
    return Score(result["episode_return"], result["steps"], seconds, seconds)


def be_peer(env: str, seed: int, steps: int | None) -> None:
    """Runs in the peer's interpreter, which need not have tabq."""
    import gymnasium as gym
    from stable_baselines3 import DQN
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor

    settings = dict(ZOO[env])
    zoo_steps = settings.pop("steps")
    layers = {"net_arch": [256, 256]}
    model = DQN("MlpPolicy", env, policy_kwargs=layers, seed=seed, device="cpu", **settings)
    model.learn(steps or zoo_steps)
    began, fresh = time.perf_counter(), Monitor(gym.make(env))
    fresh.reset(seed=10**6 + seed)
    mean, _ = evaluate_policy(model, fresh, PEER_EPISODES)
    result = {"episode_return": float(mean), "steps": model.num_timesteps}
    print(json.dumps(result | {"grading_seconds": time.perf_counter() - began}))


def timed(command: list[str], **variables: str) -> tuple[dict, float]:
    variables |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    began = time.perf_counter()
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return json.loads(done.stdout), time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", help="an interpreter that has stable-baselines3")
    parser.add_argument("--earlier", metavar="SRC", help="the src folder of another tabq to race")
    parser.add_argument("--env", choices=THRESHOLDS, default="CartPole-v1")
    parser.add_argument("--algorithm", choices=["dqn", "rainbow"], default="dqn")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peer-seeds", type=int, default=3, help="the peer's time varies little")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--steps", type=int, help="a small budget for both, to try the script")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.as_peer:
        be_peer(given.env, given.first_seed, given.steps)
        return

    scores: dict[str, list[Score]] = {"tabq": [], "earlier tabq": [], "Stable-Baselines3": []}

    def record(name: str, seed: int, score: Score) -> None:
        scores[name].append(score)
        work = f"{score.steps:9,} steps {score.seconds:7.1f} s"
        print(f"{name:18} seed {seed:<3} return {score.episode_return:7.1f} {work}", flush=True)

    for index, seed in enumerate(range(given.first_seed, given.first_seed + given.seeds)):
        record("tabq", seed, run_tabq(given.env, given.algorithm, seed, given.steps))
        if given.earlier:
            earlier = run_tabq(given.env, given.algorithm, seed, given.steps, given.earlier)
            record("earlier tabq", seed, earlier)
        if given.peer_python and given.env in ZOO and index < given.peer_seeds:
            peer = run_peer(given.peer_python, given.env, seed, given.steps)
            record("Stable-Baselines3", seed, peer)

    solved, medians = THRESHOLDS[given.env], {}
    for name, runs in scores.items():
        if runs:
            reached = sum(run.episode_return >= solved for run in runs)
            medians[name] = statistics.median(run.seconds for run in runs)
            times = f"median {medians[name]:.1f} s"
            pace = sum(run.learning for run in runs) / sum(run.steps for run in runs)
            times += f"; learning takes {pace * 1e6:.0f} microseconds a step"
            print(f"{name}: {reached} of {len(runs)} seeds reach {solved} on {given.env}; {times}")
    for name in [*medians][1:]:
        print(f"tabq takes {medians['tabq'] / medians[name]:.2f} of the wall time of {name}.")


if __name__ == "__main__":
    main()
