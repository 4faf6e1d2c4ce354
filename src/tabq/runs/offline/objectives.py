"""A log's model under a deadline or the long-run average, as one that plain totals can value."""

from dataclasses import dataclass, replace

import numpy as np

from tabq.arrays import Bools, Floats, Ints, require_memory, require_table
from tabq.errors import TabqError
from tabq.problems.logs.reading import Log
from tabq.problems.logs.starts import Start
from tabq.problems.problem import episodes_end
from tabq.randomness import Stream
from tabq.runs.offline.empirical_model import EmpiricalModel, empirical_model

LONG_RUN = 10_000  # steps; the average is the limit of ever fainter discounts, and this is one
BYTES_PER_ROW = 100


@dataclass(frozen=True)
class Aim:
    discount: float
    horizon: int | None = None
    average: bool = False

    @property
    def gamma(self) -> float:
        """The discount to compute with."""
        return 1 - 1 / LONG_RUN if self.average else self.discount

    @property
    def steps(self) -> int:
        """What a total is divided by."""
        return LONG_RUN if self.average else 1

    def at_every_step(self, states: Ints, n_states: int) -> Ints:
        """The places of these states, out of `n_states`, in each of a horizon's copies."""
        return (states + n_states * np.arange(self.horizon or 1)[:, None]).ravel()

    def model_of(self, log: Log) -> tuple[EmpiricalModel, Start]:
        if self.horizon:
            chances = np.pad(log.start.chances, (0, (self.horizon - 1) * len(log.states)))
            return _unrolled(empirical_model(log), self.horizon), log.start._replace(
                chances=chances
            )
        if self.average:
            if log.terminated.any():
                raise episodes_end(log.name)
            model = empirical_model(_without_dead_ends(log))
            # From where the log spends its time, next to nothing of the first steps remains.
            return model, Start(model.visits.sum(axis=1) / len(model.rewards), 0)
        if self.discount == 1 and not log.terminated.any():
            raise TabqError(
                f"No episode ends in {log.name}, so totals never settle. Use a gamma below 1, or "
                "--average for the long-run reward a step."
            )
        return empirical_model(log), log.start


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
    return replace(log, **{name: getattr(log, name)[kept] for name in columns})


@dataclass(eq=False)
class _Unrolled(EmpiricalModel):
    """A copy of the states for each step, with the same rows. The last one ends the episode."""

    base: EmpiricalModel
    copies: int

    def horizon(self, gamma: float) -> float:
        return min(self.copies, 1 / (1 - gamma)) if gamma < 1 else self.copies

    def halves(self, rng: Stream) -> tuple[Bools, Bools]:
        one = np.tile(self.base.halves(rng)[0], self.copies)
        return one, ~one

    def pooled(self, amounts: Floats) -> Floats:
        return np.asarray(amounts.reshape(self.copies, -1, *amounts.shape[1:]).sum(axis=0))

    def target_range(self, values: Floats, gamma: float) -> tuple[Floats | float, Floats | float]:
        later = np.r_[values.reshape(self.copies, -1)[1:], np.zeros((1, self.base.shape[0]))]
        by_step = np.array([self.base.target_range(own, gamma) for own in later])
        worst, best = np.repeat(by_step, self.base.shape[0], axis=0).T
        return worst, best


def _unrolled(base: EmpiricalModel, horizon: int) -> EmpiricalModel:
    (n_states, n_actions), n_outcomes, n_rows = base.shape, len(base.next_state), len(base.rewards)
    require_table(horizon * n_states, n_actions, "Use a shorter horizon.")
    what = f"A copy of the log's {n_rows:,} rows for each of {horizon:,} steps"
    require_memory(horizon * n_rows * BYTES_PER_ROW, what, "Use a shorter horizon.")
    step = np.arange(horizon)[:, None]
    return _Unrolled(
        (horizon * n_states, n_actions),
        np.append(base.offsets[:-1] + n_outcomes * step, n_outcomes * horizon),
        (base.next_state + n_states * np.minimum(step + 1, horizon - 1)).astype(np.int32).ravel(),
        (base.terminated | (step == horizon - 1)).ravel(),
        np.append(base.firsts[:-1] + n_rows * step, n_rows * horizon),
        np.tile(base.rewards, horizon),
        base,
        horizon,
    )
