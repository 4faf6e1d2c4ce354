"""What every result can do: summarise, save and show itself."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.evaluation.evaluation import Evaluation
from tabq.evaluation.forms import policy_of
from tabq.evaluation.policy import Acting, Chances, drawn, surely
from tabq.evaluation.policy_map import DecisionRule
from tabq.evaluation.q_table import QTable
from tabq.exact.grading import Grade
from tabq.exact.objectives import Objective, objective_of
from tabq.files import StrPath, check_writable
from tabq.problems.gym_model import Env
from tabq.problems.horizon import timed
from tabq.reports.estimates import notes_on
from tabq.reports.grades import grade_details
from tabq.reports.policy_tables import as_markdown
from tabq.reports.report import Report, Section
from tabq.reports.runs import settings_note
from tabq.results.archive import Archivable, plain, write_archive
from tabq.results.modules.writing import Deployed, module_text, of_model, of_table
from tabq.results.outputs import TABLE, Outputs
from tabq.results.table_file import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Drawing: TypeAlias = "Figure"  # for annotations, which need not import Matplotlib


class Result(Archivable):
    """Matplotlib and Rich are slow to import, so what needs them is imported when it is used."""

    suffixes: ClassVar[tuple[str, ...]] = (".npz", ".csv")  # what `save` can write
    csv_kind: ClassVar[str] = TABLE
    saved_in: str | None = None  # the .npz file that it was last saved in

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        raise NotImplementedError

    def report(self) -> Report:
        raise NotImplementedError

    def details(self) -> str:
        """The report, with the settings, the method and further figures: `--details`."""
        from tabq.reports.terminal import as_text

        return as_text(self.report().in_full())

    @property
    def can_draw(self) -> bool:
        return True

    def draw(self) -> Figure:
        raise NotImplementedError

    def write(self, path: StrPath, suffix: str) -> None:
        """`path` is a scratch file, and `suffix` is one of `suffixes`."""
        if suffix == ".npz":
            write_archive(path, self.to_archive())
        else:
            self.write_csv(path)

    def write_csv(self, path: StrPath) -> None:
        raise NotImplementedError

    def require_writable(self, path: StrPath) -> None:
        """A run is asked before it learns, so that no refusal comes when the work is done."""
        check_writable(path, self.suffixes)

    def save(self, path: StrPath) -> None:
        """`.npz` holds the whole result, which `tabq.load` reads back; `.csv` holds its table,
        `.md` its policy as decision rules, and `.py` its policy as a module that needs no tabq."""
        Outputs(self.suffixes, path, None, csv_kind=self.csv_kind).write(self)

    def plot(self, path: StrPath | None = None) -> Figure:
        """The result's figure, also written to `path` if one is given."""
        from tabq.reports.figures.plots import plot

        if not self.can_draw:
            raise TabqError("This result has no plot.")
        return plot(self.draw, path)

    def replay(self, path: StrPath, *, seed: int = 0, env: Env | None = None) -> None:
        raise TabqError("This result has no episode to film.")

    def __repr__(self) -> str:
        from tabq.reports.terminal import as_text

        return as_text(self.report())

    def _repr_html_(self) -> str:
        from tabq.reports.figures.plots import as_png
        from tabq.reports.notebook import as_html

        return as_html(self.report(), as_png(self.plot()) if self.can_draw else None)


class PolicyResult(Result, Acting):
    """A problem, and a policy for it. Most have the Q-table that the policy came from."""

    suffixes: ClassVar[tuple[str, ...]] = (".npz", ".csv", ".md", ".py")

    if TYPE_CHECKING:  # a field in some kinds, and worked out on demand in others

        @property
        def settings(self) -> dict[str, Any]: ...
        @property
        def evaluation(self) -> Evaluation: ...

    @property
    def grade(self) -> Grade:
        return self.evaluation.grade

    @property
    def measures(self) -> dict[str, float]:
        """Each measure under the policy, added up as the objective adds up the reward."""
        return {name: each.value for name, each in self.evaluation.measures.items()}

    @property
    def table(self) -> QTable:
        if self.q_table is None:
            raise TabqError("This policy has no Q-table.")
        return self.q_table

    @property
    def shown(self) -> QTable:
        """The table as it is printed."""
        return self.table

    @property
    def states(self) -> Sequence[Hashable]:
        return self.table.states

    @property
    def actions(self) -> Sequence[Hashable]:
        return self.problem.actions

    @property
    def q(self) -> Floats:
        """Shape (states, actions), with -inf for each action that is not allowed."""
        return self.table.q

    @property
    def policy(self) -> Ints:
        """The index of each state's recommended action; -1 where there is none."""
        return self.table.policy

    @property
    def visits(self) -> Ints | None:
        return self.table.visits

    @property
    def allowed(self) -> Bools:
        return self.table.allowed

    @property
    def known(self) -> Bools:
        """False for each state in which nothing was ever tried."""
        return self.table.known

    @property
    def objective(self) -> Objective:
        return objective_of(self.problem, self.settings["gamma"])

    def chances(self, state: Any, allowed: Bools | None) -> Chances:
        return surely(self.table.best(state, allowed))

    def act(
        self, state: Any, mask: ArrayLike | None = None, *, steps_left: int | None = None
    ) -> Hashable:
        """The recommended action in a state, both in the problem's own labels.

        With a `mask`, it is the best of the actions that the mask allows. Under a horizon it
        depends on `steps_left`, which counts this step too.
        """
        allowed = None if mask is None else np.asarray(mask, dtype=bool)
        if allowed is not None and (allowed.shape != (len(self.actions),) or not allowed.any()):
            count = len(self.actions)
            raise TabqError(f"A mask needs {count} entries, and must allow at least one action.")
        label = timed(self.problem, state, steps_left)
        if chances := self.chances(label, allowed):
            return self.actions[drawn(chances, self._lots)]
        first = int(self.policy[row := self.state_index(label)])  # in a state that has no entries
        if first < 0 or (allowed is not None and not allowed[first]):
            raise self.no_action(state, row)
        return self.actions[first]

    def no_action(self, state: Any, row: int) -> TabqError:
        if self.policy[row] >= 0:
            return TabqError(f"In state {state!r} the table has none of the mask's actions.")
        return TabqError(f"State {state!r} has no actions: the episode is over there.")

    def advice(self, state: Any, *, steps_left: int | None = None) -> Any:
        """The recommendation for a state and what stands behind it. No action if it is unknown."""
        row = self.table.problem.find_state(timed(self.problem, state, steps_left))
        return self.table.advice(state, row)

    def rules(self) -> list[DecisionRule]:
        """The policy, with runs of states merged: "stock 0 to 3: order 8"."""
        return self.shown.rules()

    def state_index(self, state: Any) -> int:
        return self.table.problem.state_index(state)

    def write_csv(self, path: StrPath) -> None:
        write_table(path, self.table)

    def write(self, path: StrPath, suffix: str) -> None:
        if suffix == ".md":
            Path(path).write_text(as_markdown(self.shown, self.report()), encoding="utf-8")
        elif suffix == ".py":
            text = module_text(self.problem, self.deployed(), self.report())
            Path(path).write_text(text, encoding="utf-8")
        else:
            super().write(path, suffix)

    def deployed(self) -> Deployed:
        """What its module is made of."""
        if self.problem.has_model:
            return Deployed(of_model(policy_of(self.problem, self)))
        return Deployed([of_table(self.table)])

    def replay(self, path: StrPath, *, seed: int = 0, env: Env | None = None) -> None:
        """Write one episode of the policy as a GIF. Pass `env` if the problem has no id."""
        from tabq.reports.figures.replay import replay

        replay(self, path, seed, env, self.settings.get("env_arg", ()))

    def detail_sections(self) -> list[Section]:
        notes = [*self.method_notes(), settings_note(self.settings)]
        return [grade_details(self.problem, self.evaluation), Section(notes=notes)]

    def method_notes(self) -> list[str]:
        """How the policy was found, for the report's details."""
        return []

    def summarised(self, evaluation: Evaluation, *notes: str, **more: object) -> dict[str, Any]:
        problem = self.problem
        facts = {"problem": problem.name, "objective": self.objective.name, **evaluation.summary()}
        if problem.costs:
            facts["cost"] = -evaluation.grade.value
        facts["notes"] = [*notes_on(problem), *notes, *evaluation.reasons]
        return dict(plain(facts | more | {"settings": self.settings}))

    @cached_property
    def _lots(self) -> np.random.Generator:
        """For a policy that acts at random."""
        return np.random.default_rng(self.settings.get("seed", 0))
