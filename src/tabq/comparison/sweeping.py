"""`tabq.sweep`: a problem's answer for each value of one or two of its parameters."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from tabq.comparison.batches import Finished
from tabq.comparison.comparing import Runs, carried_out
from tabq.comparison.plan import EachOf, Plan, env_arg_axes, make_plan
from tabq.comparison.results import RunTable
from tabq.comparison.scenarios import SCENARIO, ScenarioWorker
from tabq.errors import TabqError
from tabq.evaluation.tuning.parameters import short_text, spelled
from tabq.files import StrPath
from tabq.problems.gym_ids import closing_envs
from tabq.problems.labels import as_number
from tabq.progress import Progress
from tabq.reports.report import Listing, Report, Section, counted, figure, own_terms, percent
from tabq.reports.runs import settings_note
from tabq.results.archive import plain
from tabq.results.outputs import SWEEP
from tabq.results.result import Drawing
from tabq.settings.commands import ManyRuns, SweepSettings
from tabq.settings.declaration import checked, declared, defaults, documented, refuse_unknown, split
from tabq.settings.problems import ProblemOptions

FEW = 6  # among more scenarios, each has room for one change


class ScenarioTable(RunTable):
    """Each argument that varies has a column of its own, and so has each measure."""

    has_curves = False

    def __init__(self, plan: Plan) -> None:
        self.points = _points(plan)
        # A row is about the first scenario too, so one that was saved beside another is not kept.
        first = plan.combinations[0]
        for place, each in enumerate(plan.combinations):
            each.settings["first_scenario"] = spelled(self.points[0])
            plan.combinations[place] = each._replace(key=each.key + first.key)
        super().__init__(plan, SCENARIO)
        self._places = {each.key: place for place, each in enumerate(plan.combinations)}
        self._own, self._taken = self.columns, {*self.columns, "cost"} - {*plan.swept}
        self.columns = [*dict.fromkeys([*self._cells(0), "value", *self._own])]

    def add(self, finished: Finished) -> None:
        super().add(finished)
        self._widen([(finished.batch.combination, self.plan.seeds.start)])

    def write(self, path: StrPath, added: Iterable[tuple[int, int]] | None = None) -> None:
        self._widen(added)  # for the rows that were resumed
        super().write(path, added)

    def records(self, runs: Iterable[tuple[int, int]] | None = None) -> Iterator[dict[str, Any]]:
        for record in super().records(runs):
            record = self._cells(self._places[record["key"]]) | record
            if "value" in record and self.plan.problems[0].costs:
                record["cost"] = -record["value"]
            measures = record.get("details", {}).get("measures", {}).items()
            yield record | {name + "_measure" * (name in record): x for name, x in measures}

    def _widen(self, runs: Iterable[tuple[int, int]] | None) -> None:
        names = [*self.columns, *(name for record in self.records(runs) for name in record)]
        new = [name for name in names if name not in self._own]
        self.columns = [*dict.fromkeys([*self._cells(0), "value", *new, *self._own])]

    def _cells(self, place: int) -> dict[str, Any]:
        point = self.points[place].items()
        return {name + "_argument" * (name in self._taken): value for name, value in point}


class Sweep(Runs):
    csv_kind: ClassVar = SWEEP
    worker: ClassVar = ScenarioWorker
    results: ScenarioTable

    @property
    def scenarios(self) -> list[dict[str, Any]]:
        """For each that was answered: its `settings`, `value`, `measures`, `changes` and so on."""
        table = self.results
        each = zip(table.points, table.rows[:, 0].tolist(), table.done[:, 0], strict=True)
        return [
            {"settings": point} | dict(zip(table.figures[:-1], figures, strict=True)) | details
            for point, (*figures, details), is_done in each
            if is_done
        ]

    @property
    def warnings(self) -> list[str]:
        table = self.results
        found = [(table.points[n], why) for (n, _), why in sorted(table.errors.items())]
        found += [(each["settings"], why) for each in self.scenarios for why in each["warnings"]]
        return [f"With {spelled(point)}: {why}" for point, why in found]

    def summary(self) -> dict[str, Any]:
        facts = {"problem": self.name, "exact": self.exact, "scenarios": self.scenarios}
        more = {"resumed": self.resumed, "seconds": self.seconds, "warnings": self.warnings}
        return dict(plain(facts | more))

    def report(self) -> Report:
        (sign, noun), scenarios = own_terms(self.results.plan.problems[0]), self.scenarios
        first, digits = self.results.points[0], 6 if self.exact else 4
        measures = [*dict.fromkeys(name for each in scenarios for name in each["measures"])]
        rows = [
            (
                *map(short_text, each["settings"].values()),
                figure(sign * each["value"], digits) + _margin(each["low"], each["high"]),
                *(figure(each["measures"].get(name), 4) for name in measures),
                *(_beside_first(each, sign, digits) if each["changed"] >= 0 else "---"),
            )
            for each in scenarios
        ]
        header = (*first, noun, *measures, "first policy", "loss", "changed")
        tables = [Listing("Scenarios", header, rows)]
        changes: list[tuple[str, ...]] = [
            (spelled(each["settings"]) * (place == 0), change)
            for each in scenarios
            for place, change in enumerate(each["changes"][: 1 if scenarios[FEW:] else None])
        ]
        if changes:
            tables += [Listing("Where the policy changes", ("with", "state: its action"), changes)]
        notes = [
            f"The first policy is the one for {spelled(first)}, and the loss is what keeping to it "
            "would give up. Changed is the share of steps in which it would take another action."
        ]
        if not self.exact:
            notes.append(
                "A figure with a 95% margin is for a policy that was learned, which may not be the "
                "best. Its loss can be negative, and some changes are only noise."
            )
        notes += [f"{counted(self.resumed, 'scenario')} had been done before."] * bool(self.resumed)
        section = Section(_verdict(first, scenarios), None, [], [], tables, self.warnings, notes)
        shared = {name: each[0] for name, each in self.results.plan.values.items() if not each[1:]}
        size, details = counted(len(rows), "scenario"), [Section(notes=[settings_note(shared)])]
        return Report(f"What if, on {self.name}", size, [section], lambda: details)

    def draw(self) -> Drawing:
        from tabq.comparison.sweep_figure import sweep_figure

        return sweep_figure(self.report().title, self.results.plan.problems[0], self.scenarios)


@closing_envs()
@documented(SweepSettings)
def sweep(
    problem: Any, *, client: Any = None, progress: Progress | None = None, **settings: Any
) -> Sweep:
    """Answer a problem for each value of one or two of its parameters, or of gamma.

    Give a list for each: `gamma=[0.9, 0.99]`, `env_arg={"penalty": [4, 9]}` or, where `problem` is
    a class, `penalty=[4, 9]`. A model is solved, and any other problem is learned with the
    settings given. It runs, and resumes, as `compare` does.
    """
    given = settings.pop("env_arg", {})
    arguments = dict(given) if isinstance(given, Mapping) else env_arg_axes(given)
    own = inspect.signature(problem).parameters if inspect.isclass(problem) else ()
    known = declared(SweepSettings)
    for name in sorted({*own} & {*known} & settings.keys() - {"gamma", *arguments}):
        raise TabqError(
            f"{name} is an argument of {problem.__name__}, and a setting of tabq too. Give the "
            f"argument as env_arg={{{name!r}: ...}}. Beside that, {name}= is the setting."
        )
    arguments |= {name: settings.pop(name) for name in own if name in settings.keys() - known}
    refuse_unknown(settings, [*known, *own])
    asked, settings = split(ManyRuns, settings)
    asked = defaults(ManyRuns) | checked(ManyRuns, asked)
    if arguments:
        listed = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in arguments.items()}
        axes = {k: [*v] if isinstance(v, list | range) else [v] for k, v in listed.items()}
        settings["env_arg"] = EachOf(axes)

    def planned(is_saved: bool) -> ScenarioTable:
        return ScenarioTable(make_plan(problem, 1, asked["seed"], settings, is_saved, solves=True))

    return carried_out(Sweep, planned, problem, asked, client, progress)


def _points(plan: Plan) -> list[dict[str, Any]]:
    """For each scenario, the values of what varies."""
    if plan.is_game:
        raise TabqError("A sweep of a game needs an --opponent.")
    for name in set(plan.swept) - {"gamma", *declared(ProblemOptions)}:
        raise TabqError(f"A sweep varies the problem, and {name} is no part of it. Use compare.")
    points = [
        {name: _as_meant(each.settings[name]) for name in plan.swept if name != "env_arg"}
        | each.settings.get("env_arg", {})
        for each in plan.combinations
    ]
    varied = [name for name in points[0] if len({repr(point[name]) for point in points}) > 1]
    if not 1 <= len(varied) <= 2:
        raise TabqError(
            f"A sweep varies one or two things, not {len(varied)}. Give several values, as in "
            "--env-arg penalty=4 --env-arg penalty=9, or --gamma 0.9 --gamma 0.99."
        )
    return [{name: point[name] for name in varied} for point in points]


def _as_meant(value: Any) -> Any:
    """A command's options are text."""
    return number if isinstance(value, str) and (number := as_number(value)) is not None else value


def _verdict(first: dict[str, Any], scenarios: list[dict[str, Any]]) -> str:
    whose = f"The policy for {spelled(first)}"
    if not any(each["changed"] >= 0 for each in scenarios if each["settings"] != first):
        return ""
    if not (losing := [each for each in scenarios if each["loss_low"] > 0]):
        is_open = any(each["loss_high"] > 0 for each in scenarios)
        fares = "is not clearly beaten" if is_open else "loses nothing"
        return f"{whose} {fares} in any scenario that it can be applied to."
    worst = max(losing, key=lambda each: each["loss"] / (abs(each["value"]) or 1))
    loss, size = worst["loss"], abs(worst["value"])
    share = f"{percent(loss / size)}, or " if size and loss < np.inf else ""
    return f"{whose} loses most with {spelled(worst['settings'])}: {share}{figure(loss, 3)}."


def _beside_first(each: dict[str, Any], sign: int, digits: int) -> tuple[str, ...]:
    loss = figure(each["loss"], 3) + _margin(each["loss_low"], each["loss_high"])
    return figure(sign * each["first_value"], digits), loss, percent(each["changed"])


def _margin(low: float, high: float) -> str:
    return f" ± {figure((high - low) / 2, 2)}" if 0 < high - low < np.inf else ""
