"""A log under a deadline or the long-run average, as one that plain totals can value."""

from dataclasses import dataclass, replace

import numpy as np

from tabq.arrays import Ints
from tabq.errors import TabqError
from tabq.offline.rows import LoggedRows
from tabq.problems.logs.reading import Log
from tabq.problems.logs.starts import Start
from tabq.problems.problem import episodes_end, horizon_with_durations

LONG_RUN = 10_000  # steps; the average is the limit of ever fainter discounts, and this is one


@dataclass(frozen=True)
class FitObjective:
    discount: float
    horizon: int | None = None
    average: bool = False
    unit: float | None = None  # the mean duration, if steps take time and that counts

    @property
    def gamma(self) -> float:
        """The discount to compute with, which is for a typical step."""
        if self.average:
            return 1 - 1 / LONG_RUN
        return self.discount if self.unit is None else max(self.discount**self.unit, 1e-12)

    @property
    def steps(self) -> float:
        """What a total is divided by."""
        return LONG_RUN * (self.unit or 1) if self.average else 1

    def for_log(self, log: Log) -> "FitObjective":
        if log.duration is None or (self.discount == 1 and not (self.average or self.horizon)):
            return self
        if self.horizon:
            raise horizon_with_durations(log.name)
        return replace(self, unit=float(log.duration.mean()) or 1.0)

    def at_every_step(self, states: Ints, n_states: int) -> Ints:
        """The places of these states, out of `n_states`, in each of a horizon's copies."""
        return (states + n_states * np.arange(self.horizon or 1)[:, None]).ravel()

    def rows_of(self, log: Log) -> tuple[LoggedRows, Start]:
        if self.horizon:
            chances = np.pad(log.start.chances, (0, (self.horizon - 1) * len(log.states)))
            return LoggedRows(log, self.horizon), log.start._replace(chances=chances)
        if self.average:
            if log.terminated.any():
                raise episodes_end(log.name)
            rows = self._rows(_without_dead_ends(log))
            # From where the log spends its time, next to nothing of the first steps remains.
            return rows, Start(rows.visits.sum(axis=1) / rows.n_rows, 0)
        if self.discount == 1 and not log.terminated.any():
            raise TabqError(
                f"No episode ends in {log.name}, so totals never settle. Use a gamma below 1, or "
                "--average for the long-run reward a step."
            )
        return self._rows(log), log.start

    def _rows(self, log: Log) -> LoggedRows:
        if log.duration is None or self.unit is None:
            return LoggedRows(log)
        gamma, unit = (self.gamma, self.unit) if self.average else (self.discount, 1)
        return LoggedRows(log, None, gamma ** (log.duration / unit), self.gamma)


def _without_dead_ends(log: Log) -> Log:
    """In the long run, one row into a state that the log never acts in would outweigh all else."""
    kept = np.ones(len(log.state), dtype=np.bool_)
    for _ in range(100):
        is_open = (np.bincount(log.state[kept], minlength=len(log.states)) > 0)[log.next_state]
        if not (kept & ~is_open).any():
            break
        kept &= is_open
    if 2 * kept.sum() < len(kept) or (kept & ~is_open).any():
        raise TabqError(
            f"{log.name} too seldom comes back to a state to show a long-run average. Use a gamma "
            "below 1, or fewer states."
        )
    columns = ("state", "action", "reward", "next_state", "terminated")
    duration = None if log.duration is None else log.duration[kept]
    return replace(log, duration=duration, **{name: getattr(log, name)[kept] for name in columns})
