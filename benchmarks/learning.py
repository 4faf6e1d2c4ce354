"""Steps a second, against mdplib and against the loop that tutorials teach."""

import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import measuring
import numpy as np
from measuring import HERE, header, medians, row
from peers import STEPS

import tabq

PROBLEMS = ("Taxi-v4", "FrozenLake8x8-v1")
LESSON = ("--alpha", 0.1, "--epsilon", 0.1, "--q-init", 0)
SEEDS = ("--seeds", 64, "--workers", 2)
LIVE_STEPS = 200_000
BLACKJACK_HALFWAY = -0.11  # from always sticking, at -0.18, to the optimum of -0.043


def wrapped(name: str) -> gym.Env:
    """A wrapper forces tabq's live loop, so both sides get it."""
    return gym.wrappers.TransformReward(gym.make(name), float)


def plain_loop(name: str) -> float:
    """Seconds a step."""
    env, rng = wrapped(name), np.random.default_rng(0)
    sizes = getattr(env.observation_space, "spaces", [env.observation_space])
    q = np.zeros((*(space.n for space in sizes), env.action_space.n))
    state, _ = env.reset(seed=0)
    began = time.perf_counter()
    for _ in range(LIVE_STEPS):
        action = rng.integers(env.action_space.n) if rng.random() < 0.1 else np.argmax(q[state])
        arrival, reward, terminated, truncated, _ = env.step(action)
        target = reward + 0.99 * np.max(q[arrival]) * (not terminated)
        q[state][action] += 0.1 * (target - q[state][action])
        state = env.reset()[0] if terminated or truncated else arrival
    seconds = time.perf_counter() - began
    if "Lake" not in name:  # there argmax breaks every tie to the left, and never finds the goal
        assert_learned(name, tabq.grade(name, q).value)
    return seconds / LIVE_STEPS


def live(name: str) -> float:
    run = tabq.train(wrapped(name), alpha=0.1, epsilon=0.1, q_init=0, steps=LIVE_STEPS)
    assert not run.grade.exact
    assert_learned(name, tabq.grade(name, run.q).value)
    return run.seconds / run.steps


def compiled(command: str, name: str, *options: object) -> float:
    result = measuring.tabq(command, name, *options, "--json").json
    value = result.get("ranking", [result])[0]["value"]
    assert_learned(name, value)
    return result["seconds"] / result["steps"]


def mdplib(python: str, name: str, folder: Path) -> float:
    """It has no episodes, so each ending is sent back to the start."""
    mdp = tabq.MDP.from_env(gym.make(name))
    starts = [(state, mdp.start[state]) for state in np.flatnonzero(mdp.start)]
    rows = [
        (state, action, arrival, chance * share, reward)
        for state, action in np.argwhere(mdp.allowed)
        for chance, target, reward, terminated in mdp.outcomes(state, action)
        for arrival, share in (starts if terminated else [(target, 1)])
    ]
    np.savez(folder / "problem.npz", rows=rows, shape=mdp.allowed.shape, start=starts[0][0])
    files = (folder / "problem.npz", folder / "policy.npy")
    seconds = float(measuring.process(python, HERE / "peers.py", "mdplib", *files).output)
    assert_learned(name, tabq.evaluate(mdp, np.load(files[1])).value)
    return seconds


def assert_learned(name: str, value: float) -> None:
    """A constant step size stays noisy, so this asks only for half of the optimum."""
    enough = BLACKJACK_HALFWAY if name == "Blackjack-v1" else tabq.solve(name).value / 2
    assert value > enough, f"{name} was not learned: {value}"


def main() -> None:
    python = measuring.peer_python()
    header("work", "tabq, steps/s", "peer, steps/s", "ratio")

    def report(work: str, ours: float, theirs: float, peer: str) -> None:
        rates = (
            f"{1 / s / 1e6:.1f}M" if s < 1e-6 else f"{1 / s / 1e3:.0f}k" for s in (ours, theirs)
        )
        row(work, next(rates), f"{peer} {next(rates)}", f"{theirs / ours:,.2f}x")

    for name in PROBLEMS:
        with tempfile.TemporaryDirectory() as folder:
            peer, lesson, defaults, seeds, short_seeds = medians(
                partial(mdplib, python, name, Path(folder)),
                partial(compiled, "train", name, *LESSON, "--steps", STEPS),
                partial(compiled, "train", name, "--steps", STEPS),
                partial(compiled, "compare", name, *LESSON, *SEEDS, "--steps", 10**7),
                partial(compiled, "compare", name, *LESSON, *SEEDS, "--steps", 3 * 10**6),
            )
        plain, stepped = medians(partial(plain_loop, name), partial(live, name))
        report(f"{name}, alpha 0.1, epsilon 0.1", lesson, peer, "mdplib")
        report(f"{name}, defaults", defaults, peer, "mdplib")
        report(f"{name}, 64 seeds of 1e7 steps on two cores", seeds, peer, "mdplib")
        report(f"{name}, the same, of 3e6 steps", short_seeds, peer, "mdplib")
        report(f"{name}, compiled", lesson, plain, "NumPy loop")
        report(f"{name}, live", stepped, plain, "NumPy loop")
    plain, stepped = medians(*(partial(loop, "Blackjack-v1") for loop in (plain_loop, live)))
    report("Blackjack-v1, live", stepped, plain, "NumPy loop")


if __name__ == "__main__":
    main()
