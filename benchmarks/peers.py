"""Runs in the peers' own environment.

`peers.py NAME PROBLEM.npz ANSWER.npy` prints seconds, for mdplib and QuantEcon. For the others,
`peers.py NAME ARGUMENT ...` prints JSON, with the optimal cost or policy.
"""

import json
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
    began = time.perf_counter()
    result = program.solve("modified_policy_iteration", epsilon=1e-6, max_iter=10**6)
    return time.perf_counter() - began, result.v


def dynaplex(lead: str) -> dict:
    """On its own lost-sales model, which has the same states as `LostSales`."""
    from dynaplex import ExactSolver
    from dynaplex.models.lost_sales import DiscreteDist, LostSalesMDP

    model = LostSalesMDP(p=9.0, h=1.0, leadtime=int(lead), demand_dist=DiscreteDist.poisson(5.0))
    return {"cost": ExactSolver(model).solve().cost}


def mdpax(life: str, test: str) -> dict:
    """On its own model of De Moor's problem, at its default tolerance. Its default `test`, "span",
    leaves the values right only up to a constant, which one more iteration gives. With "max_diff"
    it goes on until the values themselves are right."""
    import jax
    from mdpax.problems import DeMoorSingleProductPerishable
    from mdpax.solvers import ValueIteration

    jax.config.update("jax_enable_x64", True)
    problem = DeMoorSingleProductPerishable(max_useful_life=int(life), issue_policy="fifo")
    solver = ValueIteration(problem, gamma=0.99, convergence_test=test, verbose=0)
    before = float(solver.solve().values[0])
    began = time.process_time()
    after = float(solver.solve(max_iterations=1).values[0])
    return {"cost": -(before + (after - before) / 0.01), "checking": time.process_time() - began}


def mdpsolver(given: str, criterion: str) -> dict:
    """Only `solve` is timed. It runs on one thread, which takes it the least CPU time."""
    from mdpsolver import model

    problem = dict(np.load(given))
    offsets, reward = problem["offsets"], problem["reward"]
    pairs = np.arange(reward.size).reshape(reward.shape)
    allowed = [row[offsets[row + 1] > offsets[row]].tolist() for row in pairs]

    def by_pair(column: np.ndarray) -> list:
        return [[column[offsets[p] : offsets[p + 1]].tolist() for p in row] for row in allowed]

    solver = model()
    solver.mdp(
        discount=0.99,
        rewards=[reward.ravel()[row].tolist() for row in allowed],
        tranMatProbs=by_pair(problem["probability"]),
        tranMatColumns=by_pair(problem["next_state"]),
    )
    began = time.process_time()
    solver.solve(tolerance=1e-6, criterion=criterion, parallel=False)
    seconds = time.process_time() - began
    return {"cpu": seconds, "policy": solver.getPolicy()}


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    if peer := {"dynaplex": dynaplex, "mdpax": mdpax, "mdpsolver": mdpsolver}.get(name):
        print(json.dumps(peer(*arguments)))
    else:
        given, answer = arguments
        seconds, result = {"mdplib": mdplib, "quantecon": quantecon}[name](dict(np.load(given)))
        np.save(answer, result)
        print(seconds)
