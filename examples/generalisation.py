"""A table knows nothing of the states that it has not visited. A network can guess.

    python examples/generalisation.py [PICTURE.png] [--seeds N]

Three learners get the same short episodes near the middle of a room, and never see its edges.
The exact solution then says, for each cell that a learner never stood in, whether its action
there is optimal. The table's guess is no better than always going the same way.
"""

import argparse

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

import tabq

SIDE = 13
STEPS = 1500
NETWORK = {"algorithm": "dqn", "warm_up": 200, "update_every": 1, "epsilon": 0.3}
LEARNERS = {
    "Table": {},
    "Network, given coordinates": NETWORK | {"observe": "coordinates"},
    "Network, given pixels": NETWORK | {"observe": "pixels"},
}
KINDS = {"visited": "#e4e7eb", "never visited: right": "#56B4E9", "never visited: wrong": "#D55E00"}


def room(side: int = SIDE) -> tabq.Grid:
    """The goal is in the middle, so no one direction is right everywhere."""
    cells = np.full((side, side), ".")
    middle, reach = side // 2, 2
    cells[middle - reach : middle + reach + 1, middle - reach : middle + reach + 1] = "S"
    cells[middle, middle] = "G"
    return tabq.Grid(tuple(map("".join, cells)), gamma=0.9, time_limit=5)


def judged(run, best) -> np.ndarray:
    """For each cell, the index of its entry in KINDS."""
    chosen = best.q[np.arange(len(run.policy)), run.policy]
    is_right = np.isclose(chosen, best.values, rtol=0, atol=1e-5)
    return np.where(run.visits.any(axis=1) | run.problem.grid.exits, 0, np.where(is_right, 1, 2))


def draw(axes, run, kinds: np.ndarray, title: str) -> None:
    grid = run.problem.grid
    colours = ListedColormap(list(KINDS.values()))
    axes.imshow(kinds.reshape(grid.height, grid.width), cmap=colours, vmin=0, vmax=2)
    arrows = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
    for state, cell in enumerate(grid.cells):
        mark = "G" if cell == "G" else arrows[run.act(state)]
        axes.text(state % grid.width, state // grid.width, mark, ha="center", va="center")
    axes.set_title(title, loc="left")
    axes.set_axis_off()


def main(picture: str | None = None, seeds: int = 1, steps: int = STEPS) -> dict[str, list[float]]:
    """Each learner's share of optimal actions in the cells that it never visited, by seed."""
    grid = room()
    best = tabq.solve(grid)
    figure = Figure(figsize=(12, 4.9), layout="constrained")
    shares: dict[str, list[float]] = {name: [] for name in LEARNERS}
    for axes, (name, settings) in zip(figure.subplots(1, 3), LEARNERS.items(), strict=True):
        for seed in range(seeds):
            run = tabq.train(grid, steps=steps, seed=seed, **settings)
            kinds = judged(run, best)
            shares[name].append(float(np.mean(kinds[kinds > 0] == 1)))
            verdict = f"optimal in {shares[name][-1]:.0%} of {np.sum(kinds > 0)} unvisited cells"
            print(f"{name}, seed {seed}: {verdict}; regret {run.grade.regret:.2g}")
            if seed == 0:
                draw(axes, run, kinds, f"{name}\n{verdict}")
    if picture:
        patches = [Patch(color=colour, label=label) for label, colour in KINDS.items()]
        figure.legend(handles=patches, loc="outside lower center", ncols=3, frameon=False)
        figure.savefig(picture, dpi=100, bbox_inches="tight")
    return shares


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", nargs="?", help="draw the first seed's policies here")
    parser.add_argument("--seeds", type=int, default=1)
    main(**vars(parser.parse_args()))
