"""How long, and how much memory, do a large log and a large transition table take?

    python benchmarks/tables.py              10,000,000 log rows and 1,000,000 table rows
    python benchmarks/tables.py --scale 0.1

Each job is a whole `tabq` command in a fresh process, after a small one has compiled what it
needs. The yardstick is `pandas.read_csv` on the same file, which only reads it. In the scattered
log nearly every row is a different outcome, which is the worst case.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
from measuring import header, medians, process, row, tabq

ACTIONS, SUCCESSORS = 4, 5


def write_log(path, rows, successors):
    """100 rows for each pair. Action 0 is best, by 0.5 a step, so a fit can be checked."""
    states = rows // 100 // ACTIONS
    duckdb.sql(f"""
        COPY (
            SELECT i // 100 AS episode, state, action,
                round(hash(4 * i) % 1000 / 1000 + 0.5 * (action = 0)::INT, 3) AS reward,
                hash((state * {ACTIONS} + action) * {successors} + hash(4 * i + 3) % {successors})
                    % {states} AS next_state,
                (i % 100 = 99)::INT AS done
            FROM (
                SELECT i, hash(4 * i + 1) % {states} AS state,
                    hash(4 * i + 2) % {ACTIONS} AS action
                FROM range({rows}) AS numbers(i)
            )
        ) TO '{path}'
    """)


def write_table(path, rows):
    """Action 0 pays 1 and the others less, so every state is worth 1 / (1 - gamma)."""
    per_state = ACTIONS * SUCCESSORS
    duckdb.sql(f"""
        COPY (
            SELECT 's' || i // {per_state} AS state, i // {SUCCESSORS} % {ACTIONS} AS action,
                's' || hash(4 * i + 1) % {rows // per_state} AS next_state,
                {1 / SUCCESSORS} AS probability,
                if(action = 0, 1, hash(4 * i) % 1000 / 1000) AS reward
            FROM range({rows}) AS numbers(i)
        ) TO '{path}'
    """)


def is_right(command, summary):
    if command == "solve":
        return abs(summary["value"] - 100) < 1e-5
    # One step in a hundred ends the episode. That noise hides the best action in some states, so
    # the policy is only known to lie between the logged behaviour and the optimum.
    usual, best = (reward / (1 - 0.99 * 0.99) for reward in (0.6245, 0.9995))
    is_near = abs(summary["behaviour_value"] / usual - 1) < 0.02
    return is_near and summary["improves"] and usual < summary["value"] < best


def main(scale, folder):
    jobs = {
        "log": ("fit", 10**7, lambda path, rows: write_log(path, rows, SUCCESSORS)),
        "scattered log": ("fit", 10**7, lambda path, rows: write_log(path, rows, 10**9)),
        "table": ("solve", 10**6, write_table),
    }
    path = folder / "rows.csv"
    header("input", "whole command", "against pandas.read_csv")
    for name, (command, rows, write) in jobs.items():
        rows = round(rows * scale)
        write(path, rows // 20)
        tabq(command, path, "--json")
        write(path, rows)
        script = "import pandas, sys; pandas.read_csv(sys.argv[1])"
        reading = partial(process, sys.executable, "-c", script, path)
        ours, theirs = medians(partial(tabq, command, path, "--json"), reading, rounds=3)
        assert is_right(command, ours.json), f"The answer for the {name} is wrong."
        row(
            f"{name}, {rows:,} rows",
            f"{ours.wall:.1f} s, {ours.megabytes:,.0f} MB",
            f"{ours.wall / theirs.wall:.1f}x time, {ours.megabytes / theirs.megabytes:.1f}x memory",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    duckdb.sql("SET enable_progress_bar = false")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().scale, Path(scratch))
