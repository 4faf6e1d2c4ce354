"""The defaults under a horizon and under the average, on the example simulators' models."""

import argparse
import statistics

from measuring import HERE, header, row

import tabq
from tabq.problems.sources import open_model

CASES = [
    ("Seats", {}, {"horizon": 50}),
    *(
        (name, arguments, aim)
        for aim in ({"horizon": 24}, {"average": True})
        for name, arguments in (
            ("Inventory", {}),
            ("Inventory", {"penalty": 9, "most": 28}),
            ("Battery", {}),
            ("Servers", {}),
        )
    ),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(100, 100 + parser.parse_args().seeds)
    header("simulator", "objective", "within 1%", "worst", "median steps", "seconds")
    for name, arguments, aim in CASES:
        model = open_model(f"{HERE.parent}/examples/simulators.py:{name}", env_arg=arguments, **aim)
        runs = (tabq.train(model, seed=seed) for seed in seeds)
        figures = [(run.grade.relative_regret, run.steps, run.seconds) for run in runs]
        shares, steps, seconds = zip(*figures, strict=True)
        good = sum(share <= 0.01 for share in shares)
        row(
            ", ".join([name, *(f"{key} {value}" for key, value in arguments.items())]),
            f"horizon {model.horizon}" if model.horizon else "average",
            f"{good} of {len(seeds)}",
            f"{max(shares):.2%}",
            f"{statistics.median(steps) / 1e6:.0f} million",
            f"{statistics.median(seconds):.1f}",
        )


if __name__ == "__main__":
    main()
