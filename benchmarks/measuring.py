"""What the benchmarks share: running tabq as a user does, running a peer, and the table."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

HERE = Path(__file__).parent
RSS_UNITS = 1e6 if sys.platform == "darwin" else 1e3  # in a megabyte
ROUNDS = 5
PATIENCE = 60  # a contestant has no further turn once it has had this many seconds


class Measured(NamedTuple):
    output: str
    wall: float  # seconds for the whole process
    megabytes: float  # its peak resident memory
    cpu: float  # seconds, on all cores

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def process(*command: object, **variables: str) -> Measured:
    began = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, env=os.environ | variables
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    wall, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return Measured(output, wall, usage.ru_maxrss / RSS_UNITS, cpu)


def tabq(*arguments: object, **variables: str) -> Measured:
    return process(sys.executable, "-m", "tabq", *arguments, **variables)


def peer_python() -> str:
    parser = argparse.ArgumentParser()
    parser.add_argument("--peer-python", required=True, help="an interpreter that has the peers")
    return parser.parse_args().peer_python


Figure = TypeVar("Figure", float, Measured)


def medians(*contestants: Callable[[], Figure], rounds: int = ROUNDS) -> list[Figure]:
    """Each one's median figure. They take turns, so that a busy moment hits them alike."""
    figures, spent = [[] for _ in contestants], [0.0] * len(contestants)
    for _ in range(rounds):
        for index, contestant in enumerate(contestants):
            if spent[index] < PATIENCE:
                began = time.perf_counter()
                figures[index].append(contestant())
                spent[index] += time.perf_counter() - began
    return [median(own) for own in figures]


def median(figures: list[Figure]) -> Figure:
    if not isinstance(figures[0], Measured):
        return statistics.median(figures)
    outputs, *columns = zip(*figures, strict=True)
    return Measured(outputs[0], *map(statistics.median, columns))


def header(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
