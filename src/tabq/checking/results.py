"""What checking gives: one student's `Check`, and a row for each file of a class."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from tabq.checking.findings import Checked, Finding
from tabq.files import StrPath
from tabq.problems.labels import as_cell
from tabq.reports.report import Fact, Listing, Report, Section, counted, figure, percent
from tabq.results.outputs import CHECKS, GRADES
from tabq.results.result import Result
from tabq.settings.commands import ALGORITHMS

GRADE_COLUMNS: tuple[str, ...] = ("value", "optimal_value", "regret", "gap", "relative_regret")
GRADE_COLUMNS += ("optimal_share", "q_error")
RIGHT, WRONG, UNCHECKED = "right", "wrong", "could not be checked"


class _Rows(Result):
    suffixes: ClassVar = (".csv",)
    csv_kind: ClassVar = CHECKS

    def rows(self) -> list[dict[str, Any]]:
        """What `--out` writes."""
        raise NotImplementedError

    def write_csv(self, path: StrPath) -> None:
        rows = self.rows()
        with Path(path).open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
            writer = csv.writer(file)
            writer.writerow(rows[0])
            writer.writerows(["" if v is None else as_cell(v) for v in r.values()] for r in rows)

    @property
    def can_draw(self) -> bool:
        return False


@dataclass(eq=False, repr=False)
class Check(_Rows):
    """What `tabq.check` returns for a function, an agent or one file."""

    algorithm: str
    functions: list[Checked]
    file: str | None = None
    error: str | None = None  # why it could not be checked

    @property
    def findings(self) -> list[Finding]:
        return [finding for function in self.functions for finding in function.findings]

    @property
    def mistakes(self) -> list[str]:
        """Short names, such as `missing-gamma`."""
        return list(dict.fromkeys(finding.name for finding in self.findings))

    @property
    def verdict(self) -> str:
        return WRONG if self.findings else UNCHECKED if self.error else RIGHT

    @property
    def passed(self) -> bool:
        return self.verdict == RIGHT

    def __bool__(self) -> bool:
        return self.passed

    def summary(self) -> dict[str, Any]:
        functions = [
            function._asdict()
            | {"findings": [f._asdict() | {"advice": f.advice} for f in function.findings]}
            for function in self.functions
        ]
        keys = ("file", "algorithm", "verdict", "passed", "mistakes", "error")
        return {key: getattr(self, key) for key in keys} | {"functions": functions}

    def rows(self) -> list[dict[str, Any]]:
        cases = ("{}: given {}; expected {}; got {}.".format(*each) for each in self.findings)
        row = {"file": self.file, "passed": self.passed, "mistakes": " ".join(self.mistakes)}
        names = " ".join(dict.fromkeys(function.function for function in self.functions))
        notes = " ".join(note for function in self.functions for note in function.notes)
        row |= {"error": self.error, "functions": names, "examples": " ".join(cases)}
        return [row | {"notes": notes, "verdict": self.verdict}]

    def report(self) -> Report:
        jobs = {"update": ALGORITHMS[self.algorithm], "choice": "epsilon-greedy"}
        meant = " and ".join(dict.fromkeys(jobs[function.job] for function in self.functions))
        page = Section("Right: every test gave what was expected.", self.passed)
        if self.verdict == UNCHECKED:
            page = Section(f"Could not be checked. {self.error}")
        elif self.verdict == WRONG:
            count = counted(len(self.mistakes), "mistake")
            page.verdict = f"Wrong, with {count}: {', '.join(self.mistakes)}."
        for function in self.functions:
            page.facts.append(Fact(function.job.capitalize(), "", function.called))
            page.notes += function.notes
            for finding in function.findings:
                name, parts = finding.name, (finding.advice, *finding[1:])
                rows = zip(("Why", "Given", "Expected", "Got"), parts, strict=True)
                page.tables.append(Listing(f"{name}, in {function.function}", (), [*rows]))
        names = ", ".join(function.function for function in self.functions) or "your code"
        return Report(f"Check of {self.file or names}", meant and f"as {meant}", [page])


@dataclass(eq=False, repr=False)
class Checks(_Rows):
    """What `tabq.check` returns for several files: a `Check` for each, in their order."""

    files: Sequence[Check]

    @property
    def passed(self) -> bool:
        return all(self.files)

    @property
    def mistakes(self) -> list[str]:
        return list(dict.fromkeys(name for check in self.files for name in check.mistakes))

    def __bool__(self) -> bool:
        return self.passed

    def __iter__(self) -> Iterator[Check]:
        return iter(self.files)

    def __getitem__(self, index: int) -> Check:
        return self.files[index]

    def summary(self) -> dict[str, Any]:
        files = [check.summary() for check in self.files]
        return {"passed": self.passed, "mistakes": self.mistakes, "files": files}

    def rows(self) -> list[dict[str, Any]]:
        return [row for check in self.files for row in check.rows()]

    def report(self) -> Report:
        files = self.files
        verdicts = Counter(check.verdict for check in files)
        totals = ", ".join(f"{verdicts[each]:,} {each}" for each in (RIGHT, WRONG, UNCHECKED))
        page = Section(f"{totals}.", self.passed)
        rows = ((str(c.file), c.verdict, ", ".join(c.mistakes) or c.error or "") for c in files)
        page.tables.append(Listing("Files", ("file", "verdict", "why"), [*rows]))
        counts = Counter(name for check in files for name in check.mistakes).most_common()
        if shared := [(name, str(count)) for name, count in counts if count > 1]:
            page.tables.append(Listing("Common mistakes", ("mistake", "files"), [*shared]))
        page.notes += ["With --details, each mistake has a worked example."] * bool(counts)
        said = (f"{r['file']}: {r[k]}" for r in self.rows() for k in ("examples", "notes") if r[k])
        title, details = f"Check of {counted(len(files), 'file')}", [Section(notes=[*said])]
        return Report(title, f"as {ALGORITHMS[files[0].algorithm]}", [page], lambda: details)


@dataclass(eq=False, repr=False)
class Grades(_Rows):
    """Several Q-tables on one problem."""

    csv_kind: ClassVar = GRADES

    problem: str
    gamma: float
    files: list[dict[str, Any]]  # `file`, `error`, and what `tabq grade --json` gives for it

    def summary(self) -> dict[str, Any]:
        return {"problem": self.problem, "files": self.files}

    def rows(self) -> list[dict[str, Any]]:
        limited = ["keeps_limits"] * any("limits" in file for file in self.files)
        names = ("file", *GRADE_COLUMNS, *limited, "low", "high", "error")
        rows = [{name: file.get(name) for name in names} for file in self.files]
        for row, file in zip(rows, self.files, strict=True):
            # JSON has no infinity, so the words for it stand in.
            row["value"] = file.get("value_is") if row["value"] is None else row["value"]
            row["warnings"] = " ".join(file.get("warnings", ()))
        return rows

    def report(self) -> Report:
        files = self.files
        failed = [file for file in files if file["error"]]
        page = Section()
        if failed:
            page.verdict, page.good = f"{len(failed):,} could not be graded.", False
        noun = "cost" if any("cost" in file for file in files) else "value"
        columns: dict[str, tuple[str, Callable[[float], str]]] = {
            noun: (noun, figure),
            "95% low": ("low", figure),
            "95% high": ("high", figure),
            "limits": ("keeps_limits", lambda kept: "kept" if kept else "broken"),
            "regret": ("regret", lambda value: figure(value, 3)),
            "gap": ("gap", percent),
            "optimal actions": ("optimal_share", percent),
            "Q error": ("q_error", lambda value: figure(value, 3)),
        }
        known = {key for file in files for key in file if file[key] is not None} | {noun}
        columns = {title: column for title, column in columns.items() if column[0] in known}

        def cell(file: dict[str, Any], key: str, shown: Callable[[float], str]) -> str:
            if file.get(key) is not None:
                return shown(file[key])
            if key != noun:
                return ""
            words = str(file.get("value_is", "not graded"))
            return "infinite" if (noun, words) == ("cost", "minus infinity") else words

        rows = [(file["file"], *(cell(file, *c) for c in columns.values())) for file in files]
        page.tables.append(Listing("Files", ("file", *columns), rows))
        for name, error in ((file["file"], file["error"]) for file in failed):
            page.warnings.append(error if name in error else f"{name}: {error}")
        if warned := sum(bool(file.get("warnings")) for file in files):
            tables = counted(warned, "table")
            page.notes.append(f"{tables} drew a warning, which --out and --json give in full.")
        title = f"{counted(len(files), 'table')} on {self.problem}"
        return Report(title, f"gamma {self.gamma:g}", [page])
