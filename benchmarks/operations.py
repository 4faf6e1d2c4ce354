"""The problems of examples/operations.py, from the step function to the printed report, beside
the specialist tools: `operations.py --peer-python PYTHON [ROW ...]`. Times are CPU seconds."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import measuring
from measuring import HERE, Measured, header, row

ROOT = HERE.parent
RELEASE = "97eff70"  # the last whose models were built one call at a time

medians = partial(measuring.medians, rounds=3)

# Each problem's arguments, and its optimal value or cost from a solver written apart from tabq.
PROBLEMS = {
    "CarRental": ("CarRental", "574.94832"),
    "Bookings": ("Bookings", "13853.9536"),
    "Perishable(3)": ("Perishable --env-arg life=3", "1479.0589"),
    "Perishable(4)": ("Perishable --env-arg life=4", "1477.21263"),
    "Perishable(5)": ("Perishable --env-arg life=5", "1477.16493"),
    "LostSales(4)": ("LostSales --env-arg lead=4 --average", "6.83594"),
    "LostSales(5)": ("LostSales --env-arg lead=5 --average", "7.05802"),
    "LostSales(6)": ("LostSales --env-arg lead=6 --average", "7.22896"),
}
LOST_SALES_DISCOUNTED = "885.73216"  # LostSales(5) at gamma 0.99, where both solvers agree


def require_value(name: str, found: float, reference: str, slack: float = 0.0) -> None:
    """It must agree to one unit in the reference's last digit."""
    if abs(found - float(reference)) > 10.0 ** -len(reference.partition(".")[2]) + slack:
        sys.exit(f"{name} gave {found}, and the answer is {reference}.")


def solve(name: str) -> Measured:
    arguments, reference = PROBLEMS[name]
    problem, *options = arguments.split()
    run = measuring.tabq("solve", f"{ROOT / 'examples' / 'operations.py'}:{problem}", *options)
    require_value(
        name, float(re.search(r"Optimal (?:cost|value) +(\S+)", run.output)[1]), reference
    )
    return run


def shown(run: Measured) -> str:
    return f"{run.cpu:.2f} s" + (f", {run.megabytes:,.0f} MB" if run.megabytes else "")


def compared(work: str, peer: str, ours: Measured, theirs: Measured) -> None:
    row(work, shown(ours), peer, shown(theirs), f"{theirs.cpu / ours.cpu:.2f}x")


def values(_: str) -> None:
    """The problems that are in no race."""
    for name in ("CarRental", "Bookings", "Perishable(3)", "Perishable(5)", "LostSales(4)"):
        (ours,) = medians(partial(solve, name))
        row(name, shown(ours), "the reference", PROBLEMS[name][1], "")


def race(name: str, peer: str, given: str, python: str) -> None:
    def theirs() -> Measured:
        run = measuring.process(python, HERE / "peers.py", *given.split(), JAX_PLATFORMS="cpu")
        answer = run.json
        slack = 1e-3 * peer.startswith("mdpax")  # its own tolerance
        require_value(peer, answer["cost"], PROBLEMS[name][1], slack)
        return run._replace(cpu=run.cpu - answer.get("checking", 0))

    compared(name, peer, *medians(partial(solve, name), theirs))


def model_alone(python: str) -> None:
    import numpy as np

    import tabq

    problem = f"{ROOT / 'examples' / 'operations.py'}:LostSales"
    mdp = tabq.solve(problem, env_arg=["lead=5"], gamma=0.99).problem
    arrays = {name: getattr(mdp, name) for name in ("offsets", "probability", "next_state")}

    def ours(aim: dict, reference: str) -> Measured:
        began = time.process_time()
        solution = tabq.solve(mdp, **aim)
        seconds = time.process_time() - began
        require_value("tabq", -solution.value, reference)
        return Measured("", seconds, 0, seconds)

    def theirs(criterion: str, aim: dict, reference: str) -> Measured:
        run = measuring.process(python, HERE / "peers.py", "mdpsolver", given, criterion)
        policy = np.array(run.json["policy"])  # each state's allowed actions are the first few
        require_value("mdpsolver", -tabq.evaluate(mdp, policy, **aim).value, reference)
        return run._replace(cpu=run.json["cpu"], megabytes=0)

    with tempfile.TemporaryDirectory() as folder:
        np.savez(given := Path(folder, "model.npz"), reward=mdp.expected_reward, **arrays)
        for criterion, *case in (
            ("discounted", {"gamma": 0.99}, LOST_SALES_DISCOUNTED),
            ("average", {"average": True}, PROBLEMS["LostSales(5)"][1]),
        ):
            runs = medians(partial(ours, *case), partial(theirs, criterion, *case))
            compared(f"LostSales(5)'s model, {criterion}", "mdpsolver", *runs)


def shop(python: str) -> None:
    earlier = Path(python).absolute().parents[1] / f"tabq-{RELEASE}"
    if not earlier.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
        earlier.mkdir()
        subprocess.run(["tar", "-x"], input=archive, cwd=earlier, check=True)

    def train(root: Path) -> Measured:
        run = measuring.tabq("train", ROOT / "examples" / "shop.py", PYTHONPATH=str(root / "src"))
        require_value("shop", float(re.search(r"Optimal value +(\S+)", run.output)[1]), "908.515")
        return run

    for root in (ROOT, earlier):
        train(root)  # compile
    runs = medians(partial(train, ROOT), partial(train, earlier))
    compared("the README's shop", f"tabq at {RELEASE}", *runs)


ROWS = {
    "values": values,
    "dynaplex5": partial(race, "LostSales(5)", "DynaPlex", "dynaplex 5"),
    "dynaplex6": partial(race, "LostSales(6)", "DynaPlex", "dynaplex 6"),
    "mdpax": partial(race, "Perishable(4)", "mdpax, to the values", "mdpax 4 max_diff"),
    "mdpax-span": partial(race, "Perishable(4)", "mdpax, to the policy", "mdpax 4 span"),
    "shop": shop,
    "mdpsolver": model_alone,  # last, since a child's peak memory is at least its parent's
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--peer-python", required=True, help="an interpreter that has the peers")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    asked = parser.parse_args()
    if unknown := set(asked.rows) - ROWS.keys():
        parser.error(f"There is no row {min(unknown)}. Choose from: {', '.join(ROWS)}.")
    for name in ("LostSales(4)", "Perishable(4)"):
        solve(name)  # compile
    header("work", "tabq", "beside", "which takes", "ratio")
    for name, run in ROWS.items():
        if name in (asked.rows or ROWS):
            run(asked.peer_python)


if __name__ == "__main__":
    main()
