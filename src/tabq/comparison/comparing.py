"""`tabq.compare`, and what it returns."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np

from tabq.comparison.batches import Worker
from tabq.comparison.dispatch import run_all
from tabq.comparison.plan import BUDGETS, make_plan
from tabq.comparison.pools import Pool, pool_for
from tabq.comparison.ranking import Standing, Statistic, rank
from tabq.comparison.report import ranking_section, title_of
from tabq.comparison.results import ResultsFile, RunTable
from tabq.errors import TabqError, tell, tidy
from tabq.files import StrPath
from tabq.interruption import Interrupted, ending_gently, uninterrupted
from tabq.problems.copying import rebuilt_parts
from tabq.problems.gym_ids import closing_envs
from tabq.progress import Progress
from tabq.reports.report import Report, Section, counted, duration
from tabq.reports.runs import settings_note
from tabq.results.archive import plain
from tabq.results.outputs import COMPARISON, Outputs, as_paths
from tabq.results.result import Drawing, Result
from tabq.settings.commands import CompareSettings, ManySeeds
from tabq.settings.declaration import checked, defaults, documented, split

MOST_WARNINGS = 5

Kind = TypeVar("Kind", bound="Runs")


@dataclass(eq=False, repr=False)
class Runs(Result):
    """What came of a plan."""

    suffixes: ClassVar = (".csv",)
    worker: ClassVar = Worker

    results: RunTable
    resumed: int = 0  # runs that were read from the file, not run again
    seconds: float = 0.0  # wall time, without start-up

    def rows(self) -> Iterator[dict[str, Any]]:
        """One dict for each run, as in the CSV file. `pandas.DataFrame` takes it as it is."""
        return self.results.records()

    @property
    def name(self) -> str:
        return self.results.plan.problems[0].name

    @property
    def exact(self) -> bool:
        return bool(self.results.rows["exact"][self.results.done].all())

    def write_csv(self, path: StrPath) -> None:
        self.results.write(path)


class Comparison(Runs):
    csv_kind: ClassVar = COMPARISON

    @cached_property
    def ranking(self) -> list[Standing]:
        """Each combination's figures, the best first within each problem and gamma."""
        return rank(self.results)

    def __getitem__(self, label: str) -> Standing:
        """A combination by its label in the table, such as "sarsa, alpha 0.5"."""
        return {standing.label: standing for standing in self.ranking}[label]

    @property
    def steps(self) -> int:
        return int(self.results.rows["steps"].sum())

    @property
    def episodes(self) -> int:
        return int(self.results.rows["episodes"].sum())

    @property
    def settings(self) -> dict[str, Any]:
        """What every combination shares, and a list for what differs."""
        plan, names = self.results.plan, {column: name for name, column in BUDGETS.items()}
        values = {names.get(n, n): each if each[1:] else each[0] for n, each in plan.values.items()}
        return values | {"seeds": len(plan.seeds), "seed": plan.seeds.start}

    @property
    def warnings(self) -> list[str]:
        table, plan = self.results, self.results.plan
        by_error: dict[str, list[str]] = {}
        for (index, seed), error in sorted(table.errors.items()):
            label = plan.label(plan.combinations[index])
            by_error.setdefault(error, []).append(f"{label}, seed {seed}")
        found = [f"{len(runs):,} failed, such as {runs[0]}: {e}" for e, runs in by_error.items()]
        if len(found) > MOST_WARNINGS:
            found[MOST_WARNINGS:] = [f"{len(table.errors):,} runs failed in all."]
        if "settled" in table.figures and not (settled := table.rows["settled"][table.done]).all():
            found.append(
                f"{(~settled).sum():,} of the {len(settled):,} runs did not settle. They count as "
                "they stood at the end."
            )
        return found

    def summary(self) -> dict[str, Any]:
        facts = {
            "problem": self.name,
            "runs": self.results.done.sum(),
            "failed": len(self.results.errors),
            "resumed": self.resumed,
            "steps": self.steps,
            "episodes": self.episodes,
            "seconds": self.seconds,
            "exact": self.exact,
            "ranking": list(map(_entry, self.ranking)),
            "warnings": self.warnings,
            "settings": self.settings,
        }
        return dict(plain(facts))

    def report(self) -> Report:
        plan = self.results.plan
        unswept = {
            name: " or ".join(map(tidy, value)) if isinstance(value, list) else value
            for name, value in self.settings.items()
            if BUDGETS.get(name, name) not in plan.swept
        }
        notes = [f"{counted(self.resumed, 'run')} had been done before."] * bool(self.resumed)
        details = [Section(notes=[f"It took {duration(self.seconds)}.", settings_note(unswept)])]
        sections = [
            ranking_section(self.results, self.ranking),
            Section(warnings=self.warnings, notes=notes),
        ]
        seeds, steps = counted(len(plan.seeds), "seed"), counted(self.steps, "step")
        work = f"{seeds} each, {steps} in all"
        return Report(title_of(plan), work, sections, lambda: details)

    def draw(self) -> Drawing:
        from tabq.comparison.figure import comparison_figure

        return comparison_figure(self.results, self.ranking)


@closing_envs()
@documented(CompareSettings)
def compare(
    problem: Any, *, client: Any = None, progress: Progress | None = None, **settings: Any
) -> Comparison:
    """Run `tabq.train` for each combination of `settings`, with `seeds` seeds from `seed` on.

    A setting may be a list. Runs go to every core, or to the Dask cluster that `scheduler` (an
    address) or `client` stands for. With `out`, the same call goes on from where it was stopped.
    """
    asked, settings = split(ManySeeds, settings)
    asked = defaults(ManySeeds) | checked(ManySeeds, asked)

    def planned(is_saved: bool) -> RunTable:
        return RunTable(make_plan(problem, asked["seeds"], asked["seed"], settings, is_saved))

    return carried_out(Comparison, planned, problem, asked, client, progress)


def carried_out(
    kind: type[Kind],
    planned: Callable[[bool], RunTable],
    problem: Any,
    asked: dict[str, Any],
    client: Any,
    progress: Progress | None,
) -> Kind:
    """`planned` is told whether the runs are to be saved. `asked` says where they run and go."""
    workers, scheduler, out, plot = map(asked.get, ("workers", "scheduler", "out", "plot"))
    files = as_paths(out)
    kept_in = files[0] if files else None  # the results file checks for itself what this one holds
    outputs = Outputs(kind.suffixes, files, plot, [problem], csv_kind=kind.csv_kind, own=kept_in)
    table = planned(bool(kept_in))
    if parts := rebuilt_parts(getattr(problem, "unwrapped", None)):
        tell(f"Each run builds its own {', '.join(parts)}, which cannot be copied.")
    pooled = pool_for(table.plan, kind.worker, workers, client or scheduler)
    with ending_gently(), outputs, pooled as pool:
        file = ResultsFile(table, outputs.files.pop(0)) if kept_in else None
        comparison = kind(table, int(table.done.sum()))
        try:
            _carry_out(comparison, pool, file, progress)
        except KeyboardInterrupt:
            if file:
                file.save_curves()
            raise Interrupted(comparison) from None
        if file:
            file.tidy()
    if not table.done.any():
        raise TabqError(f"Every run failed. {next(iter(table.errors.values()))}")
    outputs.write(comparison)
    if file and file.moved:
        raise file.moved
    return comparison


def _carry_out(
    comparison: Runs, pool: Pool, file: ResultsFile | None, progress: Progress | None
) -> None:
    table, count, began = comparison.results, comparison.resumed, math.inf

    def report(n_workers: int) -> None:
        if progress:
            waiting = "" if n_workers else ", waiting for workers"
            progress(count, table.done.size, f"{count:,} of {table.done.size:,} runs{waiting}")

    to_do = [np.flatnonzero(~done) + table.plan.seeds.start for done in table.done]
    for finished in run_all(pool, to_do, report):
        began = min(began, time.perf_counter() - finished.seconds)
        with uninterrupted():
            table.add(finished)
            if file:
                file.append(finished)
        count += len(finished.batch.seeds)
        comparison.seconds = time.perf_counter() - began


def _entry(standing: Standing) -> dict[str, object]:
    entry: dict[str, object] = {"label": standing.label, "group": standing.group}
    entry["settings"] = standing.settings
    for name, figure in standing.figures.items():
        if isinstance(figure, Statistic):
            entry |= dict(zip((name, f"{name}_low", f"{name}_high"), figure, strict=True))
        else:
            entry[name] = figure
    return entry
