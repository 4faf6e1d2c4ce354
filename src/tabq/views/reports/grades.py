"""The report on a class's Q-tables: a row for each file."""

from collections.abc import Callable
from typing import Any

from tabq.checking.results import Grades
from tabq.views.report import Report, Table, counted, figure, percent


def describe(grades: Grades) -> Report:
    files = grades.files
    failed = [file for file in files if file["error"]]
    report = Report(
        f"{counted(len(files), 'table')} on {grades.problem}", f"gamma {grades.gamma:g}"
    )
    if failed:
        report.verdict, report.good = f"{len(failed):,} could not be graded.", False
    noun = "cost" if any("cost" in file for file in files) else "value"
    columns: dict[str, tuple[str, Callable[[float], str]]] = {
        noun: (noun, figure),
        "95% low": ("low", figure),
        "95% high": ("high", figure),
        "regret": ("regret", lambda value: figure(value, 3)),
        "gap": ("gap", percent),
        "optimal actions": ("optimal_share", percent),
        "Q error": ("q_error", lambda value: figure(value, 3)),
    }
    columns = {
        title: column
        for title, column in columns.items()
        if title == noun or any(file.get(column[0]) is not None for file in files)
    }

    def cell(file: dict[str, Any], key: str, shown: Callable[[float], str]) -> str:
        if file.get(key) is not None:
            return shown(file[key])
        if key != noun:
            return ""
        words = str(file.get("value_is", "not graded"))
        return "infinite" if (noun, words) == ("cost", "minus infinity") else words

    rows = [(file["file"], *(cell(file, *c) for c in columns.values())) for file in files]
    report.tables.append(Table("Files", ("file", *columns), rows))
    report.warnings += [
        file["error"] if file["file"] in file["error"] else f"{file['file']}: {file['error']}"
        for file in failed
    ]
    if warned := sum(bool(file.get("warnings")) for file in files):
        report.notes.append(
            f"{counted(warned, 'table')} drew a warning, which --out and --json give in full."
        )
    return report
