"""A run that learned a `QFunction`: its policy, its grade and, with a model, its table."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.evaluation.policy import Chances, surely
from tabq.evaluation.q_table import QTable
from tabq.files import StrPath
from tabq.learning.approximate.q_function import Approximator, QFunction
from tabq.learning.tabular.policy import greedy_policy
from tabq.problems.simulators.sampled import SampledSimulator
from tabq.problems.simulators.tracing.batches import Batch
from tabq.problems.spaces import MISFIT
from tabq.reports.report import Fact, Section, counted, figure
from tabq.results.modules.runtime import from_scores
from tabq.results.modules.writing import Deployed, within_allowed
from tabq.training.policy_run import PolicyRun

READ_OUT_NUMBERS = 4_000_000  # held at once while the Q-function is read out as a table


@dataclass(eq=False, repr=False, kw_only=True)
class ApproximateRun(PolicyRun):
    """Only with a model is there a `q`."""

    training: Approximator

    @cached_property
    def q_function(self) -> QFunction:
        """For a run that has stopped learning."""
        return self.training.q_function()

    def q_values(self, observation: Any) -> Floats:
        """Each action's value, for a raw observation or a state's label."""
        if self.problem.has_model:
            return np.array(self.q[self.state_index(observation)])
        return np.asarray(self.q_function.values(self.encoded(observation)[np.newaxis])[0])

    def encoded(self, observation: Any) -> NDArray[Any]:
        if self.problem.has_model:
            observation = self.state_index(observation)
        encoder = self.q_function.encoder
        try:
            return encoder.encode(observation)
        except MISFIT:
            name = self.problem.name
            raise TabqError(f"{observation!r} is not an observation of {name}.") from None

    def chances(self, state: Any, allowed: Bools | None) -> Chances:
        if self.q_table:
            return super().chances(state, allowed)
        encoded = self.encoded(state)
        if allowed is None and self._may_forbid:
            allowed = self.allowed_in(state, self._has_met_a_mask)
        is_over = allowed is not None and 1 not in allowed.tobytes()  # quicker than `any`
        return surely(None if is_over else self.q_function.greedy(encoded, allowed))

    def scores(self, states: Batch) -> NDArray[Any] | None:
        encoded = None if self.problem.has_model else self.q_function.encoder.encode_batch(states)
        return None if encoded is None else self.q_function.scores(encoded)

    def deployed(self) -> Deployed:
        if self.problem.has_model:
            return super().deployed()
        part = from_scores(self.q_function.encoder.encode, self.q_function.scores)
        whole = Deployed([part], "It answers for any state of the form that it learned from.")
        return within_allowed(self.live, self._has_met_a_mask, whole)

    def require_writable(self, path: StrPath) -> None:
        super().require_writable(path)
        if Path(path).suffix.lower() in (".csv", ".md") and not self.problem.has_model:
            _ = self.table

    @cached_property
    def _may_forbid(self) -> bool:
        return self._has_met_a_mask or isinstance(self.live, SampledSimulator)

    @cached_property
    def _has_met_a_mask(self) -> bool:
        return self.training.has_met_a_mask

    @cached_property
    def q_table(self) -> QTable | None:
        """It has a value for every state, visited or not."""
        if not self.problem.has_model:
            return None
        q = self.read_out()
        return QTable(self.problem, q, greedy_policy(q), self.problem.allowed, self.training.visits)

    @property
    def table(self) -> QTable:
        if self.q_table is None:
            raise TabqError(
                f"{self.problem.name} has no model, so what was learned cannot be read out as a "
                "table. Save the run as .npz, and ask it with run.q_values(observation)."
            )
        return self.q_table

    @property
    def visits(self) -> Ints | None:
        return self.training.visits

    def read_out(self) -> Floats:
        """The value, so far, of every state and action; -inf where one is not allowed."""
        function, states = self.training.q_function(), range(len(self.problem.states))
        count = max(1, READ_OUT_NUMBERS // function.numbers_per_input)
        chunks = (states[first : first + count] for first in states[::count])
        encoded = (np.stack([*map(function.encoder.encode, chunk)]) for chunk in chunks)
        q = np.concatenate([function.values(chunk) for chunk in encoded])
        return np.where(self.problem.allowed, q, -np.inf)

    @property
    def overestimation(self) -> float | None:
        """The mean of max Q - V* over reachable states: above 0, the values are too high."""
        if self.grader is None:
            return None
        values = self.grader.best.values
        compared = self.grader.mdp.reachable & np.isfinite(values)
        excess = self.q[compared].max(axis=1) - values[compared]
        return float(excess.mean()) if len(excess) else np.nan

    def summary(self) -> dict[str, Any]:
        facts = self.history() | {"overestimation": self.overestimation}
        return self.summarised(self.evaluation, *self.notes, **facts)

    @property
    def size(self) -> str:
        weights = counted(self.q_function.size, "weight")
        return f"{weights}, {counted(len(self.actions), 'action')}, {self.objective.title}"

    def graded_section(self) -> Section:
        graded = super().graded_section()  # it needs no model, so why there is none is a detail
        graded.notes = [it for it in graded.notes if not it.startswith(self.problem.handling)]
        return graded

    def detail_sections(self) -> list[Section]:
        remark = "max Q less V*, averaged over reachable states"
        excess = [Fact("Overestimation", figure(self.overestimation, 3), remark)]
        return [*super().detail_sections(), Section(facts=excess if self.grader else [])]


def kept_note(steps: int, n_trials: int, rank: str = "the best") -> str:
    return (
        f"The weights kept are those of step {steps:,}, {rank} in {counted(n_trials, 'trial')}. "
        "The trials' episodes are no part of the evaluation."
    )
