"""A policy: the chance of each allowed action in a state. forms.py makes one from anything."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Choices, Floats
from tabq.errors import TabqError
from tabq.evaluation.q_table import QTable
from tabq.exact.evaluation import as_chances, states_reached
from tabq.problems.labels import listed
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.problems.simulators.tracing.batches import Batch
from tabq.randomness import derived_seed

Chances = Mapping[int, float]  # by the action's index
# For each of many states, a row that ranks its actions. None if they must go one at a time.
Scores = Callable[[Batch], NDArray[Any] | None]
ASKED_AGAIN = 1000  # times, to see that a rule draws no lots
FOLLOWED, SILENT, OVERRULED = range(3)  # how a step of a policy can go


class Tabulated(NamedTuple):
    """A policy's answers in all of a problem's states."""

    choices: Choices  # with the first allowed action wherever it gave no answer
    silent: Bools  # it has no action there
    faulty: Bools  # asking raised an error

    def chances(self, n_actions: int) -> Floats:
        return as_chances(self.choices, n_actions)


@dataclass(eq=False)
class Policy:
    problem: Problem
    name: str
    # From a state as the user knows it, and the actions allowed there. Empty if it has no answer.
    ask: Callable[[Any, Bools | None], Chances]
    choices: Choices | None = None  # all its answers at once; -1, or zeros, for none
    table: QTable | None = None  # the action values that it came from
    # A rule must answer wherever it leads. What was learned may not have been everywhere.
    may_be_silent: bool = False
    first_choice: Callable[[Any], int | None] | None = None  # of a table, were there no mask
    notes: tuple[str, ...] = ()  # how it was read, where that took a judgement
    warnings: tuple[str, ...] = ()
    as_given: Floats | None = None  # the user's own Q-values, before any were ruled out
    action: int | None = None  # if it is one action throughout
    # These let it be followed in many states at once. See crowd.py.
    rule: tuple[Any, Callable[[Any, Any], Any]] | None = None  # a function, and how it is called
    rows: Sequence[Hashable] | None = None  # a table's states, if it acts alike within each
    scores: Scores | None = None  # a network's

    def tabulated(self) -> Tabulated:
        allowed, choices = self.problem.allowed, self.choices
        acting, faulty = allowed.any(axis=1), np.zeros(len(allowed), dtype=bool)
        if choices is None:
            choices = np.zeros(allowed.shape)
            for row in np.flatnonzero(acting).tolist():
                try:
                    for action, chance in self._ask_row(row).items():
                        choices[row, action] = chance
                except TabqError:
                    faulty[row] = True
            if ((choices == 0) | (choices == 1)).all():
                choices = np.where(choices.any(axis=1), choices.argmax(axis=1), -1)
        lacking = acting & (choices < 0 if choices.ndim == 1 else ~choices.any(axis=1))
        if lacking.any():
            choices, first = choices.copy(), allowed[lacking].argmax(axis=1)
            choices[lacking] = first if choices.ndim == 1 else as_chances(first, allowed.shape[1])
        return Tabulated(choices, lacking & ~faulty, faulty)

    def followed(self, mdp: MDP) -> Tabulated:
        """Tabulated, once it is known to be sound in every state that it leads to."""
        found = self.tabulated()
        blocked = found.faulty | (found.silent & (not self.may_be_silent))
        self.require_sound(mdp, found.choices, blocked)
        if self.choices is None:
            chances = found.chances(mdp.n_actions)
            asked = states_reached(mdp, found.choices) & mdp.allowed.any(axis=1)
            for row in np.resize(np.flatnonzero(asked), ASKED_AGAIN).tolist():
                if any(chances[row, a] != p for a, p in self._ask_row(row).items()):
                    raise self._two_answers(row)
        return found

    def require_sound(self, mdp: MDP, choices: Choices, blocked: Bools) -> None:
        """Raises the fault of a `blocked` state, if `choices` lead to one."""
        if blocked.any():
            stopping = choices.copy()
            stopping[blocked] = -1 if choices.ndim == 1 else 0
            for row in np.flatnonzero(blocked & states_reached(mdp, stopping))[:1].tolist():
                self.raise_fault(row)

    def raise_fault(self, row: int) -> None:
        if self._ask_row(row):
            raise self._two_answers(row)
        raise self.no_action(self.problem.states[row], self.problem.allowed[row])

    def no_action(self, state: Any, allowed: Bools | None) -> TabqError:
        choices = "" if allowed is None else f" {_choices_in(self.problem, allowed)}"
        message = f"The policy ({self.name}) gives no action in state {state!r}.{choices}"
        return TabqError(" ".join([message, *self.notes]))

    def _ask_row(self, row: int) -> Chances:
        return self.ask(self.problem.states[row], self.problem.allowed[row])

    def _two_answers(self, row: int) -> TabqError:
        return TabqError(
            f"The rule gave two answers for state {self.problem.states[row]!r}. To act at random, "
            "have it return a dict of each action's chance."
        )


class Follower:
    """Follows a policy in a live problem, and counts the steps at which it could not."""

    def __init__(self, policy: Policy, seed: int) -> None:
        self.policy, self._rng = policy, np.random.default_rng(derived_seed(seed, "rule"))
        self.steps = [0, 0, 0]  # by how they went

    def __call__(self, observation: Any, mask: Bools | None) -> int:
        chances, lapse = self.answer(observation, mask)
        self.steps[lapse] += 1
        return drawn(chances, self._rng)

    def answer(self, observation: Any, mask: Bools | None) -> tuple[Chances, int]:
        policy = self.policy
        if mask is not None and policy.first_choice and 0 in mask.tobytes():  # quicker than `all`
            first = policy.first_choice(observation)
            if first is not None and not mask[first]:
                best = next(iter(policy.ask(observation, mask)), int(mask.argmax()))
                return surely(best), OVERRULED
        if chances := policy.ask(observation, mask):
            return chances, FOLLOWED
        if not policy.may_be_silent:
            raise policy.no_action(observation, mask)
        return surely(0 if mask is None else int(mask.argmax())), SILENT


class Acting:
    """A result that can be followed."""

    if TYPE_CHECKING:

        @property
        def problem(self) -> Problem: ...

    @property
    def q_table(self) -> QTable | None:
        """None for a network that cannot be read out."""
        raise NotImplementedError

    @property
    def has_fallback(self) -> bool:
        """Whether it acts in some states by something other than its table."""
        return False

    @property
    def function(self) -> Callable[..., Any] | None:
        """The user's own rule, if that is what it follows."""
        return None

    def chances(self, state: Any, allowed: Bools | None) -> Chances:
        """As `Policy.ask`, on its own problem."""
        raise NotImplementedError

    def scores(self, states: Batch) -> NDArray[Any] | None:
        """As `Policy.scores`."""
        return None


def surely(action: int | None) -> Chances:
    return {} if action is None else {action: 1.0}


def drawn(chances: Chances, rng: np.random.Generator) -> int:
    actions = [*chances]
    return actions[0] if len(actions) == 1 else int(rng.choice(actions, p=[*chances.values()]))


def if_allowed(chances: Chances, problem: Problem, state: object, allowed: Bools | None) -> Chances:
    for action in chances:
        if allowed is not None and not allowed[action]:
            raise TabqError(
                f"In state {state!r} the rule chooses {problem.actions[action]!r}, which is not "
                f"allowed there. {_choices_in(problem, allowed)}"
            )
    return chances


def _choices_in(problem: Problem, allowed: Bools) -> str:
    options = [problem.actions[place] for place in np.flatnonzero(allowed).tolist()]
    return f"The choices are {listed(options)}."
