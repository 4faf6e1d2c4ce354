"""Every verb on a small input, a large one, and ten times that: `verbs.py [NAME ...]`.

A name picks each job that begins with it. Figures are medians of CPU time and of peak memory. A
command is a whole process. A call from Python is timed with its report, once imports are done.
"""

import argparse
import json
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import measuring
from measuring import HERE, Measured, header, medians, process, row

import tabq

PROBLEMS = HERE.absolute() / "sized_problems.py"
RESERVOIR, HEDGING, LIFT, RACE = (
    f"{PROBLEMS}:{name}" for name in ("Reservoir", "hedging", "Lift", "race")
)
ROUNDS = 3
FILES = ["out.npz", "out.csv", "out.py"]


class Call(NamedTuple):
    verb: str
    arguments: tuple[str, ...]
    settings: dict[str, Any]  # a list repeats its option

    def command(self) -> Iterator[object]:
        yield from ({"write_log": "log", "load": "show"}.get(self.verb, self.verb), *self.arguments)
        for name, value in self.settings.items():
            for each in value if isinstance(value, list) else [value]:
                yield from (f"--{name.replace('_', '-')}", each)


def call(verb: str, *arguments: str, **settings: Any) -> Call:
    return Call(verb, arguments, settings)


class Job(NamedTuple):
    unit: str
    small: int
    large: int
    of_size: Callable[[int], Call]


def lake(verb: str, states: int, *arguments: str, **settings: Any) -> Call:
    return call(verb, RESERVOIR, *arguments, env_arg=f"states={states}", **settings)


def swept(values: int) -> Call:
    return call("sweep", RESERVOIR, env_arg=[f"damage={damage}" for damage in range(values)])


def tuned(candidates: int) -> Call:
    return lake("tune", 500, HEDGING, param=[f"reserve=1..{candidates // 5}", "dear=0..4"])


JOBS = {
    "train-grid": Job("cells", 100, 5000, lambda n: call("train", "cave.txt", steps=300 * n)),
    "train-live": Job("steps", 1000, 10**4, lambda n: call("train", LIFT, steps=n)),
    "solve-table": Job("states", 100, 2000, lambda _: call("solve", "roads.csv")),
    "solve-simulator": Job("states", 100, 2000, partial(lake, "solve")),
    "solve-game": Job("positions", 100, 3000, lambda n: call("solve", RACE, env_arg=f"size={n}")),
    "grade": Job("states", 100, 2000, lambda _: call("grade", "roads.csv", "guesses.csv")),
    "evaluate": Job("states", 100, 2000, lambda n: lake("evaluate", n, HEDGING)),
    "fit": Job("rows", 1000, 50_000, lambda _: call("fit", "history.csv")),
    "log": Job("rows", 1000, 10**5, lambda n: lake("write_log", 100, out="out.csv", steps=n)),
    "compare": Job("seeds", 2, 10, lambda n: lake("compare", 100, seeds=n, steps=10**5)),
    "sweep": Job("values", 2, 3, swept),
    "tune": Job("candidates", 10, 100, tuned),
    "check": Job("episodes", 100, 1000, lambda _: call("check", "homework.py")),
    "load": Job("states", 100, 1000, lambda _: call("load", "run.npz")),
    "save": Job("states", 100, 2000, lambda _: call("solve", "roads.csv", out=FILES)),
}


def sizes_of(job: Job, scale: float) -> list[int]:
    return [job.small, round(scale * job.large), round(10 * scale * job.large)]


def measured(run: Callable[[], Measured], size: int) -> Measured:
    """In the folder that holds the inputs of that size."""
    with chdir(str(size)):
        for earlier in Path().glob("out.*"):
            earlier.unlink()
        return run()


def called(it: Call) -> Measured:
    def usage() -> list[Any]:
        return [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]

    began = sum(part.ru_utime + part.ru_stime for part in usage())
    str(getattr(tabq, it.verb)(*it.arguments, **it.settings))
    seconds = sum(part.ru_utime + part.ru_stime for part in usage()) - began
    return Measured(
        "", seconds, max(part.ru_maxrss for part in usage()) / measuring.RSS_UNITS, seconds
    )


def from_python(job: Job, sizes: list[int]) -> list[Measured]:
    """The sizes rise, so the peak so far is the last one's."""
    calls = (partial(measured, partial(called, job.of_size(size)), size) for size in sizes)
    return [medians(each, rounds=ROUNDS)[0] for each in calls]


def from_the_shell(job: Job, sizes: list[int]) -> list[Measured]:
    commands = (partial(measuring.tabq, *job.of_size(size).command()) for size in sizes)
    return medians(*map(partial(partial, measured), commands, sizes), rounds=ROUNDS)


def report(name: str, job: Job, scale: float) -> None:
    """This process stays small, since a child's peak memory is at least its parent's."""
    for size in (sizes := sizes_of(job, scale)):
        Path(str(size)).mkdir()
        for file in job.of_size(size).arguments:
            if ":" not in file:
                process(sys.executable, PROBLEMS, Path(str(size), file), size)
    ways = {} if name == "evaluate" else {"command": from_the_shell(job, sizes)}  # it has none
    inside = process(sys.executable, __file__, name, "--scale", scale, "--inside").json
    ways["Python"] = [Measured(*figures) for figures in inside]
    for way, runs in ways.items():
        cells = (f"{run.cpu:.2f} s, {run.megabytes:,.0f} MB" for run in runs)
        counts = f"{sizes[0]:,} and {sizes[1]:,} {job.unit}"
        row(name, counts, way, *cells, f"{runs[2].cpu / runs[1].cpu:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(JOBS)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the large sizes")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    chosen = {
        name: job for name, job in JOBS.items() if name.startswith(tuple(given.names or JOBS))
    }
    if not chosen:
        parser.error(f"Choose from: {', '.join(JOBS)}.")
    if given.inside:
        (job,) = chosen.values()
        print(json.dumps(from_python(job, sizes_of(job, given.scale))))
        return
    header("job", "small and large", "from", "small", "large", "ten times that", "growth in time")
    for name, job in chosen.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            report(name, job, given.scale)


if __name__ == "__main__":
    main()
