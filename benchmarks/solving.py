"""Solving to 1e-6 at gamma 0.99, against QuantEcon's modified policy iteration."""

import tempfile
from functools import partial
from pathlib import Path

import measuring
import numpy as np
from hard_problems import open_floor
from measuring import HERE, header, medians, row
from scipy import sparse

import tabq

Arrays = tuple[sparse.csr_array, np.ndarray]  # a row of P for each pair, and R[state, action]


def shortest_path(slip: float) -> tabq.Grid:
    """Every step costs 1, and the goal is in the middle of an edge."""
    rows = ("S" + "." * 299, *["." * 300] * 298, "." * 150 + "G" + "." * 149)
    return tabq.Grid.parse(f"step_reward: -1\nslip: {slip}\nlegend: G=-1\n\n" + "\n".join(rows))


def grid(layout: tabq.Grid, shuffled: bool) -> Arrays:
    mdp = layout.to_mdp()
    moves = sparse.csr_array((mdp.probability, mdp.next_state, mdp.offsets), copy=True)
    moves.sum_duplicates()
    if not shuffled:
        return moves, mdp.expected_reward
    order = np.random.default_rng(0).permutation(mdp.n_states)
    return moves[(4 * order[:, None] + np.arange(4)).ravel()][:, order], mdp.expected_reward[order]


def random_problem(n_states: int = 100_000) -> Arrays:
    rng, n_pairs = np.random.default_rng(0), 4 * n_states
    chances, targets = rng.dirichlet(np.ones(5), n_pairs), rng.integers(n_states, size=5 * n_pairs)
    moves = sparse.csr_array(
        (chances.ravel(), targets, 5 * np.arange(n_pairs + 1)), (n_pairs, n_states)
    )
    return moves, rng.random((n_states, 4))


def main() -> None:
    python = measuring.peer_python()
    header("problem", "tabq", "QuantEcon", "ratio")
    for name, build in (
        ("300x300 grid, slip 0.2", partial(grid, open_floor(300), False)),
        ("the same, states shuffled", partial(grid, open_floor(300), True)),
        ("300x300 grid, slip 2/3, shuffled", partial(grid, open_floor(300, 2 / 3), True)),
        (
            "-1 a step, goal mid-edge, slip 0.2, shuffled",
            partial(grid, shortest_path(0.2), True),
        ),
        ("100,000 random states", random_problem),
    ):
        ours, theirs = _race(python, *build())
        row(name, f"{ours:.3f} s", f"{theirs:.3f} s", f"{theirs / ours:.2f}x")


def _race(python: str, moves: sparse.csr_array, reward: np.ndarray) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "problem.npz"), Path(folder, "values.npy")
        np.savez(given, data=moves.data, indices=moves.indices, indptr=moves.indptr, reward=reward)

        def theirs() -> float:
            return float(
                measuring.process(python, HERE / "peers.py", "quantecon", given, answer).output
            )

        def ours() -> float:
            by_action = [moves[action::4] for action in range(4)]
            best = tabq.solve(tabq.MDP.from_arrays(by_action, reward, action_axis=0), gamma=0.99)
            assert np.abs(best.values - np.load(answer)).max() < 2e-6 and best.bound <= 1e-6
            return best.seconds

        return medians(theirs, ours)[::-1]


if __name__ == "__main__":
    main()
