"""What checking gives: one student's `Check`, and a row for each file of a class."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from tabq.checking.findings import Checked, Finding
from tabq.errors import TabqError
from tabq.files import StrPath
from tabq.problems.labels import as_cell
from tabq.runs.outputs import CHECKS, GRADES
from tabq.runs.result import Result

GRADE_COLUMNS: tuple[str, ...] = ("value", "optimal_value", "regret", "gap", "relative_regret")
GRADE_COLUMNS += ("optimal_share", "q_error")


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

    def plot(self, path: StrPath | None = None) -> NoReturn:
        raise TabqError("This result has no plot.")


@dataclass(eq=False, repr=False)
class Check(_Rows):
    """What `tabq.check` returns for a function, an agent or one file."""

    kind: ClassVar = "check"

    algorithm: str
    functions: list[Checked]
    file: str | None = None
    error: str | None = None  # why the file could not be checked

    @property
    def findings(self) -> list[Finding]:
        return [finding for function in self.functions for finding in function.findings]

    @property
    def mistakes(self) -> list[str]:
        """Short names, such as `missing-gamma`."""
        return list(dict.fromkeys(finding.name for finding in self.findings))

    @property
    def passed(self) -> bool:
        return self.error is None and not self.findings

    def __bool__(self) -> bool:
        return self.passed

    def summary(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "algorithm": self.algorithm,
            "passed": self.passed,
            "mistakes": self.mistakes,
            "error": self.error,
            "functions": [
                function._asdict()
                | {"findings": [f._asdict() | {"advice": f.advice} for f in function.findings]}
                for function in self.functions
            ],
        }

    def rows(self) -> list[dict[str, Any]]:
        examples = (
            f"{f.name}: given {f.given}; expected {f.expected}; got {f.got}." for f in self.findings
        )
        return [
            {
                "file": self.file,
                "passed": self.passed,
                "mistakes": " ".join(self.mistakes),
                "error": self.error,
                "functions": " ".join(function.function for function in self.functions),
                "examples": " ".join(examples),
                "notes": " ".join(note for function in self.functions for note in function.notes),
            }
        ]


@dataclass(eq=False, repr=False)
class Checks(_Rows):
    """What `tabq.check` returns for several files: a `Check` for each, in their order."""

    kind: ClassVar = "checks"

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


@dataclass(eq=False, repr=False)
class Grades(_Rows):
    """Several Q-tables on one problem."""

    kind: ClassVar = "grades"
    csv_kind: ClassVar = GRADES

    problem: str
    gamma: float
    files: list[dict[str, Any]]  # `file`, `error`, and what `tabq grade --json` gives for it

    def summary(self) -> dict[str, Any]:
        return {"problem": self.problem, "files": self.files}

    def rows(self) -> list[dict[str, Any]]:
        return [
            {name: file.get(name) for name in ("file", *GRADE_COLUMNS, "low", "high", "error")}
            | {"value": _value(file), "warnings": " ".join(file.get("warnings", ()))}
            for file in self.files
        ]


def _value(file: dict[str, Any]) -> Any:
    """JSON has no infinity, so the words for it stand in."""
    return file.get("value_is") if file.get("value") is None else file["value"]
