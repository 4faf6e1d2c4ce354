"""`tabq.Simulator`: a problem as a step function. Every call of users' code is checked here."""

import copy
import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum
from functools import cached_property
from numbers import Number, Real
from typing import Any, cast

import numpy as np

from tabq.errors import TabqError
from tabq.problems.functions import distinct_actions, hashable_state
from tabq.problems.mdp import LARGEST_REWARD
from tabq.problems.parts import (
    MetLabels,
    NamedLabels,
    given_names,
    is_plain,
    numbers_in,
    own_names,
    parts_of,
    plain_label,
    unstarred,
)
from tabq.problems.simulators.draws.continuous import Continuous
from tabq.problems.simulators.source import failure, names_in, place_of, takes
from tabq.problems.simulators.timing import DURATION, SQUARE, WAIT, Timing
from tabq.problems.simulators.tracing.traced import looked_up
from tabq.settings.declaration import checked, split
from tabq.settings.problems import (
    MAX_BRANCHES,
    Goal,
    GymnasiumOptions,
    SimulatorOptions,
)

Named = tuple[tuple[str, float], ...]  # the duration and the measures
Outcome = tuple[Hashable, float, bool, Named]  # next state, reward, done

_UNCHANGING = (int, float, str, type(None), np.generic, bytes, Number, Enum, type)
_AMOUNTS = (float, int, np.bool_, Real)
_LEFT_OUT = {2: (False, None), 3: (None,), 4: ()}  # by the number of values that a step returns
REMEMBERED_OFFERS = 10_000
_NOT_NAMES = ("state", "action", "obs", "observation", "s", "a", "_")


@dataclass(frozen=True, eq=False, repr=False)
class Simulator:
    """A problem, from a function that plays one step of it.

    `start` is a state, a dict of states' chances, or a function of `rng` that draws one. Any
    hashable value is a state. `actions` is a list, or a function of the state that gives one; an
    empty list ends the episode. `step(state, action, rng)` returns `(next_state, reward)` or
    `(next_state, reward, done)`, and takes its randomness from `rng`, a NumPy Generator. A fourth
    value is a dict of numbers: "duration" is how long the step took, and any other is a measure.

    Where every way that the draws can fall can be followed, the problem has an exact model.
    Otherwise, or with `exact=False`, it is sampled.
    """

    start: Any
    actions: Callable[[Any], Iterable[Hashable]] | Iterable[Hashable]
    step: Callable[[Any, Any, np.random.Generator], Any]
    _: KW_ONLY
    state_names: Sequence[str] | None = None  # by default, what `step` calls the parts
    name: str = "simulator"
    gamma: float | None = None
    time_limit: int | None = None
    costs: bool = False  # `step` returns a cost in place of a reward
    exact: bool = True
    all_actions: Iterable[Hashable] | None = None  # by default, a search finds them
    max_states: int | None = None  # by default, MAX_STATES
    max_branches: int = MAX_BRANCHES  # calls of `step` for a model
    # For each keyword whose value in a file is unclear, what to ask unless an option settles it.
    questions: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        own = vars(self)  # it is frozen
        if not takes(self.step, 0, 0, 0):
            raise self._fault("step must be a function of (state, action, rng).")
        for name in ("actions", "all_actions"):
            if not (callable(own[name]) or (name == "all_actions" and own[name] is None)):
                own[name] = tuple(map(plain_label, distinct_actions(own[name])))
        if isinstance(self.start, Mapping):
            _check_chances(self.start)
        elif not callable(self.start):
            hashable_state("start", self.start)
        for group in (Goal, GymnasiumOptions, SimulatorOptions):
            own |= checked(group, split(group, own)[0])

    def __repr__(self) -> str:
        return f"<Simulator {self.name}>"

    def first_state(self, rng: np.random.Generator) -> Any:
        if isinstance(self.start, Mapping):
            chances = np.array(list(self.start.values()), dtype=float)
            return plain_label(
                list(self.start)[rng.choice(len(chances), p=chances / chances.sum())]
            )
        if not callable(self.start):
            return plain_label(self.start)
        try:
            state = self.start(rng) if self.start_takes_rng else self.start()
        except Exception as error:
            raise failure("start", error) from error
        return plain_label(hashable_state("What start returns", state))

    def actions_in(self, state: Hashable) -> Sequence[Hashable]:
        """A tuple or a range, so that states with the same actions can be told quickly."""
        if not callable(self.actions):
            return cast(tuple[Hashable, ...], self.actions)
        try:
            if type(offered := self.actions(state)) is range:
                return offered
            offered = list(offered) if inspect.isgenerator(offered) else offered
        except Exception as error:
            raise failure(f"actions({state!r})", error) from error
        key = tuple(offered) if type(offered) in (list, tuple) else None
        with suppress(KeyError, TypeError):
            return self._offers[key]
        actions = tuple(map(plain_label, distinct_actions(offered, state)))
        if key is not None and len(self._offers) < REMEMBERED_OFFERS:
            self._offers[key] = actions
        return actions

    def stepper(
        self, state: Hashable, action: Hashable, rng: np.random.Generator
    ) -> Callable[[], Outcome]:
        """A function that plays this step, each time that it is called."""
        step, before = self._called, None if _is_unchanging(state) else _contents(state)
        shown, timing = None if before is None else repr(state), self.timing

        def where() -> str:
            return f"step, in state {shown or repr(state)} with action {action!r},"

        def play() -> Outcome:
            try:
                result = step(state, action, rng)
            except Exception as error:
                raise failure(where(), error) from error
            if before is not None and _contents(state) != before:
                raise self._fault(
                    f"{where()} changed its state in place. Return a new state instead: a tuple, "
                    "or a frozen dataclass."
                )
            try:
                after, reward, done, more = four_values(result)
                hash(after)
                reward = reward.as_reward() if type(reward) is Continuous else reward
                if abs(reward) <= LARGEST_REWARD and done in (True, False):
                    named = () if more is None else self._checked(more, where)
                    if not done and timing.is_given is not (bool(named) and DURATION in more):
                        self._note_timing(bool(named) and DURATION in more, where)
                    return after, float(reward), bool(done), named
            except TabqError:
                raise
            except (KeyError, TypeError, ValueError):
                pass
            raise self._fault(f"{where()} {_misfit(result)}")

        return play

    def calling(self, twin: Callable[..., object]) -> "Simulator":
        """The same simulator, whose steps are played by a twin of `step`."""
        other = copy.copy(self)
        vars(other).update(_called=twin, timing=self.timing)
        return other

    def ordered_actions(self, met: Sequence[Hashable], first: Hashable) -> NamedLabels:
        """Every action, in the one order that an array has with a model and without: that of the
        `first` state if it offers them all, or else rising numbers, or else that of all_actions."""
        lists = [self.actions_in(first), self.all_actions or ()]
        if all(map(numbers_in, met)):
            lists[1] = sorted(met, key=numbers_in)
        for listed in lists:
            if set(listed) == set(met):
                return NamedLabels(listed, self._action_names)
        return MetLabels(met, self._action_names)

    def amounts_in(self, more: Mapping[str, object]) -> Iterator[tuple[str, Any]]:
        """Of a step's fourth value, with a continuous draw as its mean. They may be traced."""
        for name, number in more.items():
            yield name, number.mean() if type(number) is Continuous else number
            if name == DURATION and type(number) is Continuous:
                yield WAIT, looked_up(self.timing.number, number.terms)
            elif type(number) is Continuous:  # what the square of its mean leaves out
                yield SQUARE + name, number.variance()

    @cached_property
    def timing(self) -> Timing:
        return Timing()

    def names_for(self, state: Hashable) -> tuple[str, ...]:
        """What the parts of a state like this one are called, or nothing."""
        count = len(parts_of(state))
        if self.state_names is None:
            names = own_names(state) or unstarred(self._names[0], count)
            return names if len(names) == count and not set(names) <= set(_NOT_NAMES) else ()
        return given_names(self.state_names, state)

    @property
    def goal(self) -> dict[str, Any]:
        """The fields that its problem takes from it, whether that is exact or sampled."""
        question = self.questions.get("gamma", "")
        return {"gamma": self.gamma, "gamma_question": question, "costs": self.costs}

    @property
    def _action_names(self) -> tuple[str, ...]:
        name = self._names[1]
        return (name,) if name and name not in _NOT_NAMES else ()

    @cached_property
    def _called(self) -> Callable[..., Any]:
        return self.step

    @cached_property
    def _offers(self) -> dict[Hashable, tuple[Hashable, ...]]:
        return {}

    @cached_property
    def _names(self) -> tuple[tuple[str, ...], str]:
        return names_in(self.step)

    @cached_property
    def start_takes_rng(self) -> bool:
        return takes(self.start, 0)

    def _checked(self, more: object, where: Callable[[], str]) -> Named:
        if not (isinstance(more, Mapping) and all(isinstance(it, str) and it for it in more)):
            wanted = 'a dict from names to numbers, such as {"duration": 2.5}'
            raise self._fault(f"{where()} returned a fourth value that is not {wanted}.")
        named = tuple(self.amounts_in(more))
        for name, number in named:
            least = 0 if name == DURATION else -LARGEST_REWARD
            if not (isinstance(number, _AMOUNTS) and least <= float(number) <= LARGEST_REWARD):
                wanted = "one finite number" + ", and at least 0" * (name == DURATION)
                raise self._fault(f"{where()} gave {number!r} as {name!r}, which must be {wanted}.")
        return tuple((name, float(number)) for name, number in named)

    def _note_timing(self, is_given: bool, where: Callable[[], str]) -> None:
        if self.timing.is_given is not None:
            raise self._fault(
                f"{where()} gave {'a' if is_given else 'no'} duration, unlike earlier steps. Every "
                "step that does not end the episode needs one, or else none. It may be 0."
            )
        self.timing.is_given = is_given

    def _fault(self, message: str) -> TabqError:
        return TabqError(message + (f" See {place}." if (place := place_of(self.step)) else ""))


def four_values(result: Any) -> tuple[Any, ...]:
    return *result, *_LEFT_OUT[len(result)]


def _misfit(result: object) -> str:
    if not (isinstance(result, tuple | list) and len(result) in _LEFT_OUT):
        return f"must return (next_state, reward) or (next_state, reward, done), not {result!r}."
    if len(result) == 3 and isinstance(result[2], Mapping):
        return "returned a dict as done. It comes fourth: (next_state, reward, False, {...})."
    after, reward, *done = plain_label(tuple(result[:3]))
    try:
        hash(after)
    except TypeError:
        return f"returned the state {after!r}, which is not hashable. Use a tuple."
    if not (isinstance(reward, int | float) and abs(reward) <= LARGEST_REWARD):
        return f"returned the reward {reward!r}. A reward must be one finite number."
    return f"returned {done[0]!r} as done, which must be True or False."


def _check_chances(start: Mapping[Any, Any]) -> None:
    chances = list(start.values())
    are_chances = all(isinstance(each, Number) and 0 <= float(each) <= 1 for each in chances)  # type: ignore[arg-type]
    if not (are_chances and abs(sum(chances) - 1) <= 1e-6):
        raise TabqError(
            f"A dict as start gives each state's chance, and those of {start!r} do not add up to "
            "1. A state itself cannot be a dict, which step could change in place: use a named "
            "tuple, or a frozen dataclass."
        )


def _is_unchanging(state: object) -> bool:
    if is_plain(state):
        return True
    if isinstance(state, tuple | frozenset):
        return all(map(_is_unchanging, state))
    return isinstance(state, _UNCHANGING)


def _contents(value: object, depth: int = 6) -> object:
    """A copy that can be compared, of a state that could be changed in place."""
    if isinstance(value, _UNCHANGING) or not depth:
        return value if depth else id(value)
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, tuple | list | set | frozenset | dict):
        inside = value.items() if isinstance(value, dict) else value
    else:
        slots = [getattr(value, name, None) for name in getattr(value, "__slots__", ())]
        inside = [*getattr(value, "__dict__", {}).values(), *slots]
    return [_contents(each, depth - 1) for each in inside]
