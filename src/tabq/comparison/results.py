"""The results so far, and the CSV file that keeps them as they come."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tabq.comparison.batches import ROW, Finished, Rows
from tabq.comparison.curves import Curves
from tabq.comparison.plan import BUDGETS, Combination, Plan
from tabq.errors import TabqError, reading, tell
from tabq.exact.objectives import objective_of
from tabq.files import KeptElsewhere, StrPath, read_text, replacing
from tabq.loading.migrations import migrated_curves, migrated_row
from tabq.problems.labels import as_cell
from tabq.progress import NowAndThen
from tabq.results.archive import Archive, read_archive, write_archive
from tabq.results.outputs import CURVES, check_kind
from tabq.settings.commands import CompareSettings
from tabq.settings.declaration import declared
from tabq.training.games.jobs import kind_of_game_run

CURVES_SECONDS = 2.0
_FIRST, _LAST = ("seed", "problem", "objective"), ("error", "behaviour", "key")  # columns


class RunTable:
    """`rows[combination, seed - first seed]` holds a run's figures where `done` is set."""

    has_curves = True

    def __init__(self, plan: Plan, row: np.dtype[Any] = ROW) -> None:
        self.plan = plan
        shape = (len(plan.combinations), len(plan.seeds))
        row = kind_of_game_run(plan.problems[0]).row if plan.is_game else row
        self.rows: Rows = np.zeros(shape, row)
        self.figures: tuple[str, ...] = row.names or ()
        self.done, self.in_curves = np.zeros((2, *shape), bool)
        self.errors: dict[tuple[int, int], str] = {}  # by combination and seed
        self.curves = [Curves() for _ in plan.combinations]
        settings = {name: None for c in plan.combinations for name in self.described(c)}
        self.columns = [*dict.fromkeys([*_FIRST, *settings]), *self.figures, *_LAST]

    def described(self, combination: Combination) -> dict[str, Any]:
        """Its problem and its settings. One that shares a column's name, as `exact` does, is
        called `exact_setting`."""
        taken, settings = (*_FIRST, *self.figures, *_LAST), combination.settings
        cells = {f"{name}_setting" if name in taken else name: it for name, it in settings.items()}
        return {"problem": self.plan.problems[combination.problem].name} | cells

    def add(self, finished: Finished) -> None:
        index = finished.batch.combination
        places = index, np.array([*finished.rows], int) - self.plan.seeds.start
        self.rows[places] = np.array([*finished.rows.values()], self.rows.dtype)
        self.done[places] = self.in_curves[places] = True
        self.errors |= {(index, seed): error for seed, error in finished.errors.items()}
        self.curves[index].merge(finished.curves)

    def records(self, runs: Iterable[tuple[int, int]] | None = None) -> Iterator[dict[str, Any]]:
        """One dict for each finished or failed (combination, seed); by default, all in order."""
        every = ((c, seed) for c in range(len(self.rows)) for seed in self.plan.seeds)
        for index, seed in every if runs is None else runs:
            combination, place = self.plan.combinations[index], seed - self.plan.seeds.start
            problem = self.plan.problems[combination.problem]
            objective = objective_of(problem, combination.settings["gamma"]).name
            record = dict(zip(_FIRST, (seed, problem.name, objective), strict=True))
            record |= self.described(combination)
            record |= {"key": combination.key, "behaviour": combination.behaviour}
            if self.done[index, place]:
                yield record | dict(zip(self.figures, self.rows[index, place].item(), strict=True))
            elif (index, seed) in self.errors:
                yield record | {"error": self.errors[index, seed]}

    def write(self, path: StrPath, added: Iterable[tuple[int, int]] | None = None) -> None:
        """The whole file, or else only the runs that are `added` to it."""
        with Path(path).open("w" if added is None else "a", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            if added is None:
                writer.writerow(map(_cell, self.columns))
            writer.writerows([_cell(r.get(n)) for n in self.columns] for r in self.records(added))


class ResultsFile:
    """Appends each finished batch to the CSV file. The curves go in a second file beside it."""

    def __init__(self, table: RunTable, path: StrPath) -> None:
        self.table, self.path = table, Path(path).expanduser()
        self.moved: KeptElsewhere | None = None
        self._curve_saves = NowAndThen(CURVES_SECONDS)
        check_kind(self.curves_path, CURVES)
        if self.path.exists():
            keys = self._read_rows()
            if table.has_curves and self.curves_path.exists() and self.curves_path.stat().st_size:
                self._read_curves(keys)
        self.tidy()

    @property
    def curves_path(self) -> Path:
        return self.path.with_suffix(".curves.npz")

    def append(self, finished: Finished) -> None:
        combination, seeds = finished.batch
        if self.table.columns != self._columns:
            return self.tidy()
        try:
            self.table.write(self.path, [(combination, seed) for seed in seeds])
        except OSError:
            self.tidy()
        self._curve_saves.maybe(self.save_curves)

    def tidy(self) -> None:
        """Write both files afresh, with the rows in order."""
        try:
            with replacing(self.path) as scratch:
                self.table.write(scratch)
        except KeptElsewhere as kept:
            tell(f"The runs go on in {kept.path}, since {self.path} cannot be replaced.")
            self.moved, self.path = kept, kept.path
            check_kind(self.curves_path, CURVES)
        self._columns = list(self.table.columns)
        self.save_curves()

    def save_curves(self) -> None:
        table = self.table
        if not table.has_curves:
            return
        arrays: dict[str, object] = {}
        for index, curves in enumerate(table.curves):
            seeds = np.flatnonzero(table.in_curves[index]) + table.plan.seeds.start
            parts = enumerate([*curves.sums, np.array(curves.most_steps), seeds])
            arrays |= {f"{table.plan.combinations[index].key}.{n}": part for n, part in parts}
        try:
            with replacing(self.curves_path, rescue=False) as scratch:
                write_archive(scratch, Archive("curves", {}, arrays))
        except TabqError as error:
            tell(f"The curves were not saved. {error}")

    def _read_rows(self) -> dict[int, str]:
        """Returns the key that each combination has in the file."""
        table, text = self.table, read_text(self.path)
        keys: dict[int, str] = {}
        rows, plan = csv.DictReader(io.StringIO(text)), table.plan
        refusal = f"{self.path} already holds other results. Choose another name, or delete it"
        columns = set(rows.fieldnames or ())
        is_alike = ("first_value" in columns) == ("first_value" in table.figures)  # a sweep's
        if text.strip() and not (is_alike and {"seed", "key", "value"} <= columns):
            raise TabqError(f"{refusal}.")
        by_key = {c.key: index for index, c in enumerate(plan.combinations)}

        @cache
        def place_of(key: str, behaviour: str) -> int:
            """An edit to the user's code changes the key, perhaps without changing any run."""
            alike = (i for i in by_key.values() if self._has_settings(row, i))
            found = [by_key[key]] if key in by_key else [*alike]
            if not (same := [i for i in found if plan.would_repeat(i, key, behaviour)]) and found:
                raise TabqError(f"{refusal}: the problem or your own code has changed since.")
            keys[same[0]] = key
            return same[0]

        last_line = text.count("\n") + 1
        try:
            for line in rows:
                if rows.line_num == last_line and line["key"] not in by_key:
                    break  # a kill cut this line short
                row = migrated_row(line)
                index = place_of(row["key"], row["behaviour"])
                place = plan.seeds.index(int(row["seed"]))
                if not row.get("error"):
                    table.rows[index, place] = tuple(_figure(row.get(n, "")) for n in table.figures)
                    table.done[index, place] = True
        except TabqError:
            raise
        except (LookupError, ValueError, TypeError, OverflowError, csv.Error):
            raise TabqError(
                f"{refusal}: line {rows.line_num} is not a run of this comparison."
            ) from None
        return keys

    def _has_settings(self, row: dict[str, str], index: int) -> bool:
        """A state function is left to the problem's record, which knows it by what it does."""
        table = self.table
        unset = {*BUDGETS.values(), *declared(CompareSettings)} - {*_FIRST, *table.figures}
        cells = dict.fromkeys(unset) | table.described(table.plan.combinations[index])
        return all(row.get(n, "") == str(_cell(it)) for n, it in cells.items() if n != "state")

    def _read_curves(self, keys: dict[int, str]) -> None:
        table, (_, header, arrays) = self.table, read_archive(self.curves_path)
        with reading(self.curves_path):
            for index, key in keys.items():
                if f"{key}.0" not in arrays:
                    continue
                *sums, most_steps, seeds = (arrays[f"{key}.{n}"] for n in range(5))
                rows, places = table.rows[index][table.done[index]], seeds - table.plan.seeds.start
                sums = migrated_curves(header, sums, rows)
                if np.isin(places, np.flatnonzero(table.done[index])).all():  # or else count twice
                    table.curves[index] = Curves(sums, int(most_steps))
                    table.in_curves[index, places] = True


def _cell(value: object) -> object:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, dict | list):
        return json.dumps(value)
    return as_cell(" ".join(value.splitlines())) if isinstance(value, str) else value


def _figure(cell: str) -> float | list[float] | dict[str, Any]:
    if cell.startswith("{"):
        return dict(json.loads(cell))
    if cell.startswith("["):  # a number for each player
        return list(map(float, json.loads(cell)))
    words = {"": math.nan, "true": 1.0, "false": 0.0}
    return words[cell.lower()] if cell.lower() in words else float(cell)
