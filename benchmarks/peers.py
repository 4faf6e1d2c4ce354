"""Runs in the peers' own environment: `peers.py NAME PROBLEM.npz ANSWER.npy`. Prints seconds."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

STEPS = 50_000_000


def mdplib(problem: dict) -> tuple[float, np.ndarray]:
    from mdp import MDP

    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        formats = ["%d", "%d", "%d", "%.17g", "%.17g"]
        np.savetxt(table, problem["rows"], formats, ",", header="sn,a,sn1,prob,reward", comments="")
        states, actions = (list(range(count)) for count in problem["shape"])
        model = MDP(states, actions, None, None, build_transition_file=False, transition_file=table)
    began = time.perf_counter()
    model.QLearning(0.99, 0.1, 0.1, int(problem["start"]), max_iter=STEPS, verbose=False)
    return (time.perf_counter() - began) / STEPS, np.array(model.policy)


def quantecon(problem: dict) -> tuple[float, np.ndarray]:
    from quantecon.markov import DiscreteDP
    from scipy import sparse

    n_states, n_actions = problem["reward"].shape
    moves = sparse.csr_matrix(
        (problem["data"], problem["indices"], problem["indptr"]), (n_states * n_actions, n_states)
    )
    pairs = np.divmod(np.arange(n_states * n_actions), n_actions)
    program = DiscreteDP(problem["reward"].ravel(), moves, 0.99, *pairs)
    program.solve("modified_policy_iteration", max_iter=1)  # compile
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        result = program.solve("modified_policy_iteration", epsilon=1e-6, max_iter=10**6)
        seconds.append(time.perf_counter() - began)
    return min(seconds), result.v


if __name__ == "__main__":
    name, given, answer = sys.argv[1:]
    seconds, result = {"mdplib": mdplib, "quantecon": quantecon}[name](dict(np.load(given)))
    np.save(answer, result)
    print(seconds)
