"""How near optimal the default settings get. See --help for a fixed budget or another rule."""

import argparse
import time

import numpy as np
from hard_problems import PROBLEMS
from measuring import header, row

import tabq


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--steps")
    parser.add_argument("--algorithm")
    parser.add_argument("--only", default="", help="the problems whose names hold this text")
    given = parser.parse_args()
    settings = {"algorithm": given.algorithm, "steps": given.steps}
    header(
        "problem", "within 1%", "within 0.1%", "median regret", "worst", "median time", "slowest"
    )
    for name, build in PROBLEMS.items():
        if given.only not in name:
            continue
        tabq.train(build(0), **settings | {"steps": 1000})  # compile
        regrets, seconds = np.zeros((2, given.seeds))
        for seed in range(given.seeds):
            mdp, began = build(seed), time.perf_counter()
            regrets[seed] = tabq.train(mdp, seed=seed, **settings).grade.relative_regret
            seconds[seed] = time.perf_counter() - began
        row(
            name,
            *(f"{(regrets <= bound).sum()}/{given.seeds}" for bound in (0.01, 0.001)),
            *(f"{regret:.2%}" for regret in (np.median(regrets), regrets.max())),
            *(f"{taken:.2f} s" for taken in (np.median(seconds), seconds.max())),
        )


if __name__ == "__main__":
    main()
