"""How long, and how much memory, do a large log and a large transition table take?

    python benchmarks/tables.py              10,000,000 log rows and 1,000,000 table rows
    python benchmarks/tables.py --scale 0.1

Each job is a whole `tabq` command in a fresh process, after a small one has compiled what it
needs. The yardstick is `pandas.read_csv` on the same file, which only reads it. In the scattered
log nearly every row is a different outcome, which is the worst case.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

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


def measured(*arguments):
    """Seconds, peak gigabytes and the output of one Python process."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - began, usage.ru_maxrss * unit / 1e9, printed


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
    for name, (command, rows, write) in jobs.items():
        rows = round(rows * scale)
        for size in (rows // 20, rows):
            write(path, size)
            seconds, peak, printed = measured("-m", "tabq", command, path, "--json")
        reading, room, _ = measured("-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", path)
        summary = json.loads(printed)
        print(
            f"{name:14}{rows:>11,} rows {seconds:6.1f} s {peak:5.2f} GB   "
            f"{seconds / reading:4.1f} times pandas' time to read it, {peak / room:.1f} times its "
            f"memory   answer {'right' if is_right(command, summary) else 'WRONG'}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    duckdb.sql("SET enable_progress_bar = false")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().scale, Path(scratch))
