"""The files that a job writes. None of them may cost the user a file that was there before."""

import csv
import json
import os
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from tabq.errors import TabqError, tell
from tabq.files import PLOT_SUFFIXES, KeptElsewhere, StrPath, check_writable, replacing, sole_writer
from tabq.problems.labels import from_cell
from tabq.reports.policy_tables import RULES_HEADING

Paths = StrPath | Iterable[StrPath] | None

MODULE_HEADING = "# A policy, written by tabq."

RULES, MODULE = "a policy's rules", "a policy's module"
RUN, CURVES = "a saved run", "a comparison's curves"
TABLE, LOG, COMPARISON, SWEEP = "a Q-table", "a log", "a comparison", "a sweep"
CHECKS, GRADES, CANDIDATES = "a table of checks", "a table of grades", "a rule's candidates"
_KINDS = {".npz": RUN, ".md": RULES, ".py": MODULE}
# The columns by which each kind of CSV file that tabq writes is known.
_COLUMNS = {
    TABLE: {"state", "action", "q", "best", "visits"},
    LOG: {"episode", "state", "action", "next_state", "terminated", "truncated"},
    SWEEP: {"seed", "problem", "value", "first_value", "error", "key"},
    COMPARISON: {"seed", "problem", "value", "error", "key"},
    CHECKS: {"file", "passed", "mistakes", "error"},
    GRADES: {"file", "value", "regret", "error"},
    CANDIDATES: {"rank", "value", "episodes", "error"},
}


class Writable(Protocol):
    saved_in: str | None

    def require_writable(self, path: StrPath) -> None: ...

    def write(self, path: StrPath, suffix: str) -> None: ...

    def plot(self, path: StrPath) -> object: ...


class Outputs:
    """Checked before the job starts.

    A file of another kind is refused, and an earlier one of the same kind is kept beside the new
    one. `own` is the file that the job goes on from, which it replaces freely. A job that
    writes as it goes does so within `with`, which keeps any other such job off its files.
    `measures` are the further columns that this job's log has.
    """

    def __init__(
        self,
        suffixes: Collection[str],
        out: Paths,
        plot: StrPath | None,
        inputs: Iterable[object] = (),
        *,
        csv_kind: str = TABLE,
        own: object = None,
        measures: Collection[str] = (),
    ) -> None:
        self.files, self.plot = as_paths(out), plot
        self._own = {path: _stamp(path) for path in _existing([own])}
        sources = _existing(inputs)
        for path in self.files:
            check_writable(path, suffixes)
            target = _resolved(path)
            if target in sources:
                raise TabqError(f"Cannot write {path}: it is this command's own input.")
            if self._must_keep(target):
                kind = _KINDS.get(Path(path).suffix.lower(), csv_kind)
                check_kind(path, kind, measures)
                check_kind(_previous(target), kind, measures)
                if _previous(target) in sources:
                    raise TabqError(
                        f"Cannot write {path}: the earlier one would replace "
                        f"{_previous(target).name}, which is this command's own input."
                    )
        if plot is not None:
            check_writable(plot, PLOT_SUFFIXES)

    def __enter__(self) -> Self:
        with ExitStack() as locks:
            for path in {_resolved(path): path for path in self.files}.values():
                locks.enter_context(sole_writer(path))
            self._locks = locks.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._locks.close()

    @property
    def archives(self) -> list[StrPath]:
        return [path for path in self.files if Path(path).suffix.lower() == ".npz"]

    def keep(self, unfinished: Writable) -> None:
        """Save a checkpoint. A failure is reported and not raised, since the work is still good."""
        unfinished.saved_in = None
        for path in self.archives:
            try:
                self._save(unfinished, path, rescue=False)
            except TabqError as error:
                tell(f"A checkpoint was not saved. {error}")

    def write(self, result: Writable) -> None:
        """One file that cannot be written does not cost the others."""
        failures: list[str] = []
        for path in self.files:
            try:
                result.require_writable(path)
                self._save(result, path)
            except TabqError as error:
                failures += error.args
        try:
            if self.plot is not None:
                result.plot(self.plot)
        finally:
            if failures:
                raise TabqError(*failures)

    @contextmanager
    def replacing(self, path: StrPath, rescue: bool = True) -> Iterator[Path]:
        """Yield a scratch file. Nothing is moved until that is whole."""
        target = _resolved(path)
        previous = _previous(target) if self._must_keep(target) else None
        with replacing(path, previous, rescue) as scratch:
            yield scratch
        self._own[target] = _stamp(target)
        if previous:
            tell(f"The earlier {path} is kept as {previous.name}.")

    def _save(self, result: Writable, path: StrPath, rescue: bool = True) -> None:
        try:
            with self.replacing(path, rescue) as scratch:
                result.write(scratch, Path(path).suffix.lower())
        except KeptElsewhere as kept:
            if path in self.archives:
                result.saved_in = os.fspath(kept.path)
            raise
        if path in self.archives:
            result.saved_in = os.fspath(path)

    def _must_keep(self, target: Path) -> bool:
        """A file of its own that another job has replaced is no longer its own."""
        return _has_content(target) and self._own.get(target) != _stamp(target)


def as_paths(out: Paths) -> list[StrPath]:
    return [] if out is None else [out] if isinstance(out, str | os.PathLike) else [*out]


def is_module(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".py"


def check_kind(path: StrPath, kind: str, measures: Collection[str] = ()) -> None:
    """Refuse to replace a file that holds anything but `kind`."""
    if _has_content(_resolved(path)) and (found := _kind_of(_resolved(path), measures)) != kind:
        holds = f"{found}, not {kind}" if found else f"something other than {kind} from tabq"
        raise TabqError(
            f"Cannot write {path}: it holds {holds}. Choose another name, or delete the file."
        )


def _kind_of(path: Path, measures: Collection[str]) -> str | None:
    with suppress(Exception):  # a file that cannot be read is of no known kind
        if zipfile.is_zipfile(path):
            with np.load(path, allow_pickle=False) as stored:
                header = json.loads(stored["header"].tobytes())
            return None if "tabq" not in header else CURVES if header["kind"] == "curves" else RUN
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            first = file.readline(100_000)
        if first.startswith(RULES_HEADING):
            return RULES
        if first.rstrip() == MODULE_HEADING:
            return MODULE
        columns = set(map(from_cell, next(csv.reader([first]))))
        logged = {"reward", "cost", "duration", *measures}
        for kind, known in _COLUMNS.items():
            # A log with any column of the user's own is a real one.
            if known <= columns and (kind != LOG or columns - known <= logged):
                return kind
    return None


def _previous(target: Path) -> Path:
    return target.with_suffix(f".previous{target.suffix}")


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


def _has_content(path: Path) -> bool:
    """Python heeds even an empty file, such as __init__.py."""
    return path.exists() and (path.stat().st_size > 0 or is_module(path))


def _resolved(path: StrPath) -> Path:
    return Path(path).expanduser().resolve()


def _existing(given: Iterable[object]) -> set[Path]:
    paths = (os.path.expanduser(p) for p in given if isinstance(p, str | os.PathLike))  # noqa: PTH111
    return {_resolved(path) for path in paths if os.path.lexists(path)}
