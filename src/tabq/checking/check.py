"""`tabq.check`, and grading the tables of a whole class."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from tabq.checking.findings import Checked, Finding, Unchecked
from tabq.checking.functions import check_object
from tabq.checking.processes import answers
from tabq.checking.results import Check, Checks, Grades
from tabq.errors import TabqError
from tabq.files import StrPath, read_bytes
from tabq.problems.gym_ids import closing_envs
from tabq.progress import Progress
from tabq.results.outputs import Outputs
from tabq.settings.commands import CheckSettings, GradesSettings
from tabq.settings.declaration import checked, defaults, documented, split
from tabq.settings.problems import ProblemOptions


@documented(CheckSettings)
def check(
    *given: Any, progress: Progress | None = None, **settings: Unpack[CheckSettings]
) -> Check | Checks:
    """Test a hand-written update or epsilon-greedy choice, and name its mistakes.

    `given` is functions, an agent, or Python files. A file's code is run, in a process of its own.
    """
    chosen = defaults(CheckSettings) | checked(CheckSettings, settings)
    algorithm, function, q = chosen["algorithm"], chosen.get("function"), chosen.get("q")
    is_list = len(given) == 1 and isinstance(given[0], list | tuple | set | Iterator)
    things = list(given[0] if is_list else given)
    if not things:
        raise TabqError("Give check a function, an agent or Python files.")
    outputs = Outputs(Check.suffixes, chosen.get("out"), None, things, csv_kind=Check.csv_kind)
    if are_files := all(isinstance(thing, str | os.PathLike) for thing in things):
        if q is not None:
            raise TabqError("q applies to a function. A file's own table is found in the file.")
        checks = _check_files(things, algorithm, function, chosen["timeout"], progress)
    elif function is not None:
        raise TabqError("function names what to check in a file, and no file was given.")
    else:
        checks = [Check(algorithm, [])]
        for thing in things:
            try:
                checks[0].functions += check_object(thing, algorithm, q)
            except Unchecked as error:
                checks[0].error = str(error)
    for each in () if chosen.get("strict") else checks:
        each.functions = [function.lenient() for function in each.functions]
    result = Checks(checks) if are_files and (is_list or len(checks) > 1) else checks[0]
    outputs.write(result)
    return result


@closing_envs()
def grade_files(
    problem: str, tables: Sequence[str], *, progress: Progress | None = None, **options: Any
) -> Grades:
    """`tabq.grade` on each file, in a process of its own. `options` are the command's, as text."""
    from tabq.problems.sources import open_problem_or_game
    from tabq.results.grading import grade

    seconds = (defaults(GradesSettings) | checked(GradesSettings, options))["timeout"]
    options.pop("timeout", None)
    if "plot" in options:
        raise TabqError("A plot shows one table. Grade that table alone to draw it.")
    inputs, out = [problem, *tables], options.pop("out", None)
    outputs = Outputs(Grades.suffixes, out, None, inputs, csv_kind=Grades.csv_kind)
    opened = open_problem_or_game(problem, **split(ProblemOptions, options)[0])
    gamma = opened.discount(options.get("gamma"))
    if opened.is_game or opened.has_model:
        with suppress(TabqError):  # so that no file's time goes on compiling
            grade(opened, np.zeros((len(opened.states), len(opened.actions))), gamma=gamma)
    jobs = [{"do": "grade", "path": t, "problem": problem, "options": options} for t in tables]
    each = zip(tables, answers(jobs, seconds, progress), strict=True)
    files = [{"file": t, "error": got.get("error")} | got.get("result", {}) for t, got in each]
    result = Grades(opened.name, _shared_gamma(files, gamma), files)
    outputs.write(result)
    return result


def _shared_gamma(files: list[dict[str, Any]], asked: float) -> float:
    """A saved result brings its own objective, and rows of one table must be in the same units."""
    aims = {
        (own["gamma"], own.get("horizon"), own.get("average")): file["file"]
        for file in files
        if (own := file.get("settings"))
    }
    if len(aims) > 1:
        first, second, *_ = aims.values()
        raise TabqError(
            f"{first} and {second} would be graded for different objectives, since a saved result "
            "brings its own. Choose one for all with --gamma, --horizon or --average."
        )
    return next((gamma for gamma, *_ in aims), asked)


def _check_files(
    paths: list[StrPath],
    algorithm: str,
    function: str | None,
    timeout: float,
    progress: Progress | None,
) -> list[Check]:
    names = [os.fspath(path) for path in paths]
    if len(names) == 1:  # among several, a file that cannot be read costs only its row
        read_bytes(Path(names[0]).expanduser(), 1)
    jobs = [{"do": "check", "path": n, "algorithm": algorithm, "function": function} for n in names]
    checks = []
    for name, answer in zip(names, answers(jobs, timeout, progress), strict=True):
        found = [Checked(*fields) for fields in answer.get("result", ())]
        found = [each._replace(findings=[Finding(*f) for f in each.findings]) for each in found]
        checks.append(Check(algorithm, found, name, answer.get("error")))
    return checks
