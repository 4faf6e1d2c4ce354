"""Whole commands, as a user meets them: start-up, large jobs, and growth at ten times the size."""

import tempfile
from functools import partial
from pathlib import Path

from hard_problems import open_floor
from measuring import Measured, header, medians, row, tabq

CLIFF = [f"--algorithm={name}" for name in ("q-learning", "sarsa", "expected-sarsa")]
CLIFF += ["--alpha=0.5", "--epsilon=0.1", "--q-init=0", "--episodes=500", "--seeds=1000"]


def command(*arguments: object) -> Measured:
    return medians(partial(tabq, *arguments), rounds=3)[0]


def first_use() -> Measured:
    with tempfile.TemporaryDirectory() as cache:
        return tabq("train", "FrozenLake-v1", NUMBA_CACHE_DIR=cache)


def compared(seeds: int) -> Measured:
    """Each round needs a new file, or it would resume the last one's."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "runs.csv")
        return tabq("compare", "gridworld", "--steps", 1000, "--seeds", seeds, "--out", out)


def timed(work: str, run: Measured) -> None:
    row(work, f"{run.wall:.2f} s")


def grown(work: str, small: Measured, large: Measured) -> None:
    times = f"{small.wall:.1f} s to {large.wall:.1f} s ({large.wall / small.wall:.1f}x)"
    sizes = f"{small.megabytes:,.0f} MB to {large.megabytes:,.0f} MB"
    row(work, times, f"{sizes} ({large.megabytes / small.megabytes:.1f}x)")


def main(folder: Path) -> None:
    header("command", "wall time")
    timed("`tabq --help`", command("--help"))
    timed("`tabq train FrozenLake-v1`", command("train", "FrozenLake-v1"))
    timed("the same, on first use", *medians(first_use, rounds=3))
    timed("the cliff: 3 algorithms, 1,000 seeds, 500 episodes", command("compare", "cliff", *CLIFF))

    for size in (40, 316, 1000):
        (folder / f"{size}.txt").write_text(open_floor(size).to_text())
    tabq("train", folder / "40.txt", "--steps", 1e6)  # compile
    tenth, million = (
        command("train", folder / f"{n}.txt", "--steps", 1e8, "--json") for n in (316, 1000)
    )
    assert million.json["exact"] and million.json["steps"] == 10**8
    work = "a million-state grid: build, solve, train 1e8 steps, grade"
    row(work, f"{million.wall:.1f} s, {million.megabytes:,.0f} MB")
    rate = million.json["steps"] / million.json["seconds"] / 1e6
    row("the learning in that", f"{rate:.0f}M steps a second")

    header("ten times the", "wall time", "peak memory")
    grown("states: 1e5 to 1e6, at 1e8 steps", tenth, million)
    grown(
        "steps: 1e8 to 1e9, on Taxi-v4",
        *(command("train", "Taxi-v4", "--steps", n) for n in (1e8, 1e9)),
    )
    seeds = (partial(compared, count) for count in (10_000, 100_000))
    grown("seeds: 1e4 to 1e5, of 1,000 steps", *medians(*seeds, rounds=3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
