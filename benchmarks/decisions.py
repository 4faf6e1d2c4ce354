"""Tuning the capped base-stock rule of examples/operations.py, as a user would from the command
line. Times are CPU seconds for the whole process."""

import runpy
import statistics
import sys
from functools import partial

import measuring
from measuring import HERE, ROUNDS, header, medians, row

import tabq

EXAMPLES = HERE.parent / "examples" / "operations.py"


def tuned(*options: str) -> tuple[dict, float]:
    """The result, and the median time."""
    command = ("tune", f"{EXAMPLES}:LostSales", f"{EXAMPLES}:capped_base_stock", "--average")
    (run,) = medians(partial(measuring.tabq, *command, "--json", *" ".join(options).split()))
    return run.json, run.cpu


def main() -> None:
    header("problem", "candidates", "best", "cost", "CPU time")
    found, seconds = tuned(
        "--env-arg lead=2 --env-arg penalty=4", "--param level=10..18 --param cap=3..7"
    )
    if found["best"] != {"level": 17, "cap": 5} or abs(found["cost"] - 4.405732) > 1e-6:
        sys.exit(f"LostSales(2, 4) gave {found['best']} and {found['cost']}.")
    cells = found["candidates"], found["best"], f"{found['cost']:.6f}, exact", f"{seconds:.1f} s"
    row("LostSales(2, 4)", *cells)

    found, seconds = tuned(
        "--env-arg lead=8 --env-arg penalty=4 --env-arg capped=false",
        "--param level=25..64 --param cap=3..8",
    )
    # One estimate's margin is as wide as the differences between good rules, so several are pooled.
    own = runpy.run_path(EXAMPLES)
    shop, rule = own["LostSales"](8, 4, False), partial(own["capped_base_stock"], **found["best"])
    seeds = range(1, 1 + ROUNDS)
    cost = statistics.mean(-tabq.evaluate(shop, rule, average=True, seed=s).value for s in seeds)
    cells = found["candidates"], found["best"], f"{cost:.3f}, sampled", f"{seconds:.1f} s"
    row("LostSales(8, 4), uncapped", *cells)


if __name__ == "__main__":
    main()
