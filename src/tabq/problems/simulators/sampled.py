"""A simulator with no exact model, which is stepped as a live environment is."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from statistics import fmean
from typing import Any, Self, cast

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from tabq.arrays import Bools
from tabq.errors import TabqError, tell
from tabq.problems.growing import GrowingStates, saved_form
from tabq.problems.live import LiveEnv
from tabq.problems.parts import NamedLabels, is_number, is_plain, parts_of, plain_label
from tabq.problems.problem import Expected, Problem
from tabq.problems.simulators.building.growth import EndlessGrowth, refuse_endless_growth
from tabq.problems.simulators.building.model import exact_model
from tabq.problems.simulators.copies import Copies
from tabq.problems.simulators.draws.branches import Branches
from tabq.problems.simulators.draws.generator import stand_in
from tabq.problems.simulators.reasons import HiddenState, NotExact
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.timing import DURATION, on_waiting_time
from tabq.problems.simulators.tracing.shapes import is_record, shape_of, with_parts

# The search for actions ends after this many steps with no new one, or after the most.
QUIET_STEPS, MOST_STEPS = 3000, 50_000
REMEMBERED_MASKS = 100_000


def open_simulator(simulator: Simulator, reason: str = "") -> Problem:
    """Its exact model, or else the simulator itself with the `reason` to sample it."""
    is_markov, no_table = True, ""
    if not simulator.exact:
        reason = Expected.ASKED
    elif not reason:
        try:
            try:
                return exact_model(simulator)
            except NotExact as why:
                reason, is_markov = str(why), not isinstance(why, HiddenState)
            if is_markov:
                refuse_endless_growth(simulator, simulator.first_state(np.random.default_rng(0)))
        except EndlessGrowth as error:
            reason, no_table = reason or "its states seem to grow without end", str(error)
    inner = SimulatorEnv(simulator, is_markov)
    names = simulator.names_for(inner.samples[0])
    env = gym.wrappers.TimeLimit(inner, simulator.time_limit) if simulator.time_limit else inner
    notes, goal = on_waiting_time(simulator.step, simulator.timing), simulator.goal
    return SampledSimulator(env, reason, notes, state_names=names, no_table=no_table, **goal)


class SimulatorEnv(gym.Env[Any, Any]):
    """Its observations are the simulator's own states, and its actions are places in `labels`."""

    def __init__(self, simulator: Simulator, is_markov: bool) -> None:
        self.simulator, self.is_markov = simulator, is_markov
        self.samples, steps, actions = _survey(simulator, is_markov)
        self.measure_names = sorted(set().union(*steps) - {DURATION})
        durations = [named.get(DURATION, 0.0) for named in steps]
        self.typical_duration = (fmean(durations) or 1.0) if simulator.timing.is_given else None
        self.duration, self.measures = 1.0, dict[str, float]()  # of the latest step
        self.number(actions)
        self.action_space = spaces.Discrete(len(actions))
        rows = [parts_of(state) for state in self.samples]
        self.observation_space = spaces.Space()
        if all(len(row) == len(rows[0]) and all(map(is_number, row)) for row in rows):
            self.observation_space = spaces.Box(-np.inf, np.inf, (len(rows[0]),), np.float64)
        self.cautions: list[str] = []

    def number(self, actions: NamedLabels) -> None:
        self.labels = actions
        self._masks: dict[Hashable, Bools] = {}
        self._places = {action: place for place, action in enumerate(actions)}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        for _ in range(1000):  # a start with no actions is an episode of no steps
            self.state = options["state"] if options else self.simulator.first_state(self.np_random)
            if (mask := self.mask_in(self.state)).any():
                break
        return self.state, {"action_mask": mask}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        play = self.simulator.stepper(self.state, self.labels[action], self.np_random)
        after, reward, done, named = play()
        self.measures = dict(named)
        duration = self.measures.pop(DURATION, 0.0)
        self.duration = 1.0 if self.typical_duration is None else duration
        self.state, reward = plain_label(after), -reward if self.simulator.costs else reward
        if done or not (mask := self.mask_in(self.state)).any():
            return self.state, reward, True, False, {}
        return self.state, reward, False, False, {"action_mask": mask}

    def mask_in(self, state: Hashable) -> Bools:
        key = state if callable(self.simulator.actions) else None
        if (mask := self._masks.get(key)) is None:
            offered = self.simulator.actions_in(state)
            mask = np.zeros(len(self.labels), dtype=bool)
            mask[[self._places[action] for action in offered if action in self._places]] = True
            if missed := [action for action in offered if action not in self._places]:
                self._report(state, missed, mask)
            if (self.is_markov or key is None) and len(self._masks) < REMEMBERED_MASKS:
                self._masks[key] = mask
        return mask

    def _report(self, state: Hashable, missed: list[Hashable], mask: Bools) -> None:
        message = (
            f"actions({state!r}) offers {missed[0]!r}, which a search before learning did not "
            "find, so the table has no place for it. List every action in all_actions."
        )
        if not mask.any():
            raise TabqError(message)
        if not self.cautions:
            self.cautions.append(message)
            tell(message)


@dataclass(frozen=True, eq=False)
class SampledSimulator(LiveEnv):
    gamma: float | None = None
    gamma_question: str = ""
    costs: bool = False
    no_table: str = ""
    handling = "The simulator was sampled"

    @cached_property
    def name(self) -> str:
        return self._env.simulator.name

    @cached_property
    def actions(self) -> NamedLabels:
        return self._env.labels

    @property
    def typical_duration(self) -> float | None:
        return self._env.typical_duration

    @property
    def measure_names(self) -> Sequence[str]:
        return self._env.measure_names

    @property
    def last_duration(self) -> float:
        return self._env.duration

    @property
    def last_measures(self) -> Mapping[str, float]:
        return self._env.measures

    @property
    def cautions(self) -> list[str]:
        return list(self._env.cautions)

    @property
    def can_restart(self) -> bool:
        """Only where a row of the table is the whole of the simulator's state."""
        return self._env.is_markov and self.bins is None and self.state_function is None

    @property
    def can_learn_many(self) -> bool:
        """Whether its copies have no hidden state, and could be resumed from a file."""
        return (
            self._env.is_markov
            if self.bins is not None
            else self.can_restart and self._survives_saving
        )

    def state_at(self, row: int) -> Any:
        """The table's label, or the simulator's own state if that is what a file kept of one."""
        state: Any = self.states[row]
        return (state[0], self._revived(state[1])) if self.horizon else self._revived(state)

    def restart(self, row: int, seed: int | None = None) -> tuple[Any, Bools | None] | None:
        state = self.state_at(row) if self._survives_saving else self.states[row]
        if not self._survives_saving and saved_form(state) == state:
            return None  # it may be only what a file kept of a state
        observation, info = self.env.reset(seed=seed, options={"state": state})
        return observation, info["action_mask"]

    def allowed_in(self, observation: Any) -> Bools | None:
        state = observation[1] if self.horizon else observation
        return self._env.mask_in(self._revived(state))

    def copies(self) -> Copies | None:
        """To step many at once, unless it has hidden state."""
        return Copies(self._env.simulator, self.actions) if self._env.is_markov else None

    def with_order_of(self, saved: Sequence[Hashable]) -> Self:
        """With its actions in the order of a saved run's, if they are the same ones."""
        own, wanted = list(map(saved_form, self.actions)), list(map(saved_form, saved))
        if own == wanted or set(own) != set(wanted):
            return self
        twin = self.twin()
        ordered = [self.actions[own.index(action)] for action in wanted]
        twin._env.number(type(self.actions)(ordered, self.actions.names))
        return twin

    def _own_states(self) -> GrowingStates:
        return GrowingStates()

    @cached_property
    def _env(self) -> SimulatorEnv:
        return cast(SimulatorEnv, self.env.unwrapped)

    @cached_property
    def _own_actions(self) -> list[int]:
        return list(range(len(self.actions)))

    @cached_property
    def _survives_saving(self) -> bool:
        samples = self._env.samples
        return all(_like(saved_form(state), samples[0]) == state for state in samples)

    @cached_property
    def _examples(self) -> dict[Hashable, Hashable]:
        """States that a file would not keep as they are, by the shape that it would give them."""
        return {shape_of(saved_form(it)): it for it in self._env.samples if not is_plain(it)}

    def _revived(self, saved: Any) -> Any:
        if not (self._examples and type(saved) in (tuple, int, str)):
            return saved
        return _like(saved, self._examples.get(shape_of(saved_form(saved)), self._env.samples[0]))


def _like(saved: Any, example: object) -> Any:
    """With the records and the members of enumerations that `example` has, at any depth."""
    if isinstance(example, Enum):
        return next((member for member in type(example) if member == saved), saved)
    if is_record(example) and type(saved) is tuple and len(saved) == len(parts_of(example)):
        return with_parts(example, [*map(_like, saved, parts_of(example))])
    return saved


def _survey(
    simulator: Simulator, is_markov: bool
) -> tuple[list[Hashable], list[dict[str, float]], NamedLabels]:
    """Some states and fourth values, and every action. New states are searched from first."""
    rng, fourths = np.random.default_rng(0), []
    offers: dict[Hashable, Sequence[Hashable]] = {}
    acting: list[Hashable] = []
    actions = dict.fromkeys(simulator.all_actions or ())
    is_listed = bool(actions) or not callable(simulator.actions)
    state, done, last_news = simulator.first_state(rng), False, 0
    for steps in range(MOST_STEPS):
        if is_new := not done and state not in offers:
            offers[state] = simulator.actions_in(state)
            acting += [state] if offers[state] else []
            last_news = steps if set(offers[state]) - actions.keys() else last_news
            actions |= dict.fromkeys(offers[state])
        if steps > last_news + (100 if is_listed else QUIET_STEPS):
            break
        if is_markov and acting and not is_new and (draw := rng.random()) < 0.5:
            state, done = acting[int(len(acting) * (2 * draw) ** 0.2)], False  # mostly the latest
        if done or not offers[state] or rng.random() < 0.002:
            state, done = simulator.first_state(rng), False
            continue
        offered = offers[state] if is_markov else simulator.actions_in(state)
        action = offered[int(rng.integers(len(offered)))]
        after, _, done, named = simulator.stepper(state, action, rng)()
        fourths.append(dict(named))
        state = plain_label(after)
    if not acting:
        raise TabqError(f"The start {state!r} has no actions, so there is nothing to do.")
    first = _models_first(simulator, acting[0])
    return acting[:1000], fourths, simulator.ordered_actions([*actions], first)


def _models_first(simulator: Simulator, start: Hashable) -> Hashable:
    """The first state with actions that a model would meet, which need not be a likely one."""
    if callable(simulator.actions):
        branches = Branches()
        draw = partial(simulator.first_state, stand_in(branches, np.random.PCG64(0)))
        with suppress(NotExact, TabqError):  # a start that only sampling can draw
            firsts = (state for _, state in branches.follow(draw))
            return next(filter(simulator.actions_in, firsts), start)
    return start
