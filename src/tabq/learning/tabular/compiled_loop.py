"""Learning on a simulated model, with no Python between the steps."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Ints
from tabq.compiling import compiled, inlined
from tabq.errors import TabqError, whole_number
from tabq.instructions import unsigned
from tabq.learning.episodes import Episodes
from tabq.learning.tabular.checkpoints import arrays_in, filled
from tabq.learning.tabular.choices import LearnerSettings
from tabq.learning.tabular.learner import NONE, Learner, Update, check_widths, transition
from tabq.learning.tabular.loop import FOREVER, Training
from tabq.learning.tabular.own_code import kernel_for
from tabq.learning.tabular.policy import first_best_action, greedy_policy, tried_only
from tabq.learning.tabular.registers import borrow, give_back
from tabq.learning.tabular.replay import replay, replay_backward
from tabq.learning.tabular.restarts import plan_tour, try_pairs
from tabq.learning.tabular.rounds import Round, round_after
from tabq.learning.task import Task
from tabq.learning.transition import Step
from tabq.problems.mdp import MDP
from tabq.problems.sampling import Sampler, draw_start
from tabq.randomness import Stream, stream


class Snapshots(NamedTuple):
    episodes: Ints
    policies: Ints  # a row for each; in a state with no actions, the entry means nothing


@inlined
def _sample(learner: Learner, record: Episodes, world: Sampler, rng: Stream, state: int) -> Step:
    action = unsigned(learner.act(state))
    arrival, reward, ends, time = world.timed_step(state, action, rng)
    return transition(learner, state, action, reward, arrival, ends, record.is_last_step(), time)


@inlined
def _play_until(
    learner: Learner, record: Episodes, world: Sampler, rng: Stream, steps: int, episodes: int
) -> None:
    state = record.current["state"]
    while learner.status["steps"] < steps:
        if state == NONE:
            if learner.status["episodes"] >= episodes:
                break
            state = world.reset(rng)
        while True:  # an episode in a loop of its own compiles to quicker code
            step = _sample(learner, record, world, rng, unsigned(state))
            learner.observe(step)
            state = record.note(learner, step)
            if state == NONE or learner.status["steps"] >= steps:
                break
    record.current["state"] = state


@compiled
def _play_past(
    learner: Learner,
    record: Episodes,
    world: Sampler,
    rng: Stream,
    stops: Ints,
    episode_limit: int,
    seen: Snapshots,
) -> int:
    """Play to each stop in turn, with a snapshot at all but the last. Returns how many it took.

    Going back to Python at each one would cost a short run more than its learning does.
    """
    check_widths(learner, world.n_actions)
    for index in range(len(stops)):
        own = borrow((learner, record, rng))
        _play_until(own[0], own[1], world, own[2], stops[index], episode_limit)
        give_back((learner, record, rng), own)
        if index == len(stops) - 1 or learner.status["steps"] < stops[index]:
            break
        seen.episodes[index] = learner.status["episodes"]
        for state in range(len(learner.q)):
            seen.policies[index, state] = first_best_action(learner, state)
    return index


@compiled
def _play_once(
    learner: Learner, record: Episodes, world: Sampler, rng: Stream
) -> tuple[Step, Update]:
    step = _sample(learner, record, world, rng, record.current["state"])
    update = learner.observe(step)
    record.current["state"] = record.note(learner, step)
    return step, update


class CompiledTraining(Training):
    """The learner sees only the samples that the sampler draws."""

    def __init__(self, mdp: MDP, settings: LearnerSettings, task: Task | None = None) -> None:
        super().__init__(task or Task.of(mdp), settings)
        self.mdp = mdp
        self.rng = stream(settings.seed, "world")

    @property
    def allowed(self) -> Bools:
        return self.mdp.allowed

    @property
    def state(self) -> int:
        """Where the episode's next step will be taken from. Asking changes nothing."""
        state = int(self.record.current["state"])
        return draw_start(self.mdp.sampler, self.rng.copy()) if state == NONE else state

    @property
    def is_restarting(self) -> bool:
        """Whether the next step is a restart's, and so no part of an episode."""
        return bool(self.settings.restarts) and self.steps >= round_after(self.steps).restarts_from

    def compile(self) -> None:
        """Call each kernel that learning will need, with nothing to do."""
        self._play_episodes([], self.steps, FOREVER)
        if self.settings.restarts:
            self._restart(0)
        if self.settings.replay_counts:
            self._replay(0, np.empty(0, np.int64))

    def advance(self, step_limit: int, episode_limit: int = FOREVER) -> None:
        if not self.settings.is_helped:
            self._play_episodes([], step_limit, episode_limit)
        while self.steps < step_limit and self.episodes < episode_limit:
            current = round_after(self.steps)
            if self.is_restarting:
                self._restart(min(step_limit, current.end) - self.steps)
            else:
                end = current.restarts_from if self.settings.restarts else current.end
                self._play_episodes([], min(step_limit, end), episode_limit)
            self._follow_up(current)

    def advance_past(self, checks: list[int], step_limit: int, episode_limit: int) -> Snapshots:
        """`advance`, noting the greedy policy at each of the `checks` that it reaches."""
        if not self.settings.is_helped:
            return self._play_episodes(checks, step_limit, episode_limit)
        episodes, policies = [], []
        for stop in checks:
            self.advance(stop, episode_limit)
            if self.steps == stop:
                episodes.append(self.episodes)
                policies.append(greedy_policy(tried_only(self.learner, self.q)))
        self.advance(step_limit, episode_limit)
        return Snapshots(np.array(episodes), np.array(policies))

    def step(self, action: int | None = None) -> tuple[Step, Update]:
        """One step, with its arithmetic. Given an `action`, the learner does not choose."""
        current = round_after(self.steps)
        if not self.is_restarting:
            result = self._step_episode(action)
        elif action is None:
            result = self._restart(1)
        else:
            raise TabqError("A restart is due, and it chooses its own action.")
        self._follow_up(current)
        return result

    def _step_episode(self, action: int | None) -> tuple[Step, Update]:
        world = self.mdp.sampler
        if action is not None:
            action = whole_number("action", action, 0, self.mdp.n_actions - 1)
            if not self.allowed[self.state, action]:
                pair = self.mdp.describe_pair(self.state * self.mdp.n_actions + action)
                raise TabqError(f"The pair {pair} is not allowed.")
            self.learner.status["next_action"] = action
        if self.record.current["state"] == NONE:
            self.record.current["state"] = draw_start(world, self.rng)
        return kernel_for(self.learner, _play_once)(self.learner, self.record, world, self.rng)

    def _restart(self, steps: int) -> tuple[Step, Update]:
        # A replay will redo the updates, so they are made only before the first.
        learns = not self.settings.replay_counts or round_after(self.steps).start == 0
        kernel = kernel_for(self.learner, try_pairs)
        return kernel(self.learner, self.mdp.sampler, self.rng, steps, learns)

    def _play_episodes(self, checks: list[int], step_limit: int, episode_limit: int) -> Snapshots:
        play, world = kernel_for(self.learner, _play_past), self.mdp.sampler
        stops = np.array([*checks, step_limit], np.int64) - self.restart_steps
        shape = (len(checks), self.mdp.n_states)
        seen = Snapshots(np.empty(len(checks), np.int64), np.empty(shape, np.int64))
        taken = play(self.learner, self.record, world, self.rng, stops, episode_limit, seen)
        return Snapshots(seen.episodes[:taken], seen.policies[:taken])

    def _follow_up(self, current: Round) -> None:
        """Do what is due after the step that was just taken."""
        restarts = self.learner.restarts
        if restarts and self.steps == current.restarts_from:
            plan_tour(self.learner)
        if self.settings.replay_counts and self.steps == current.end:
            self._replay(current.replay_work, restarts and restarts.in_order())

    def _replay(self, work: int, states: Ints | None) -> None:
        if not self.task.horizon:
            replay(self.learner, work, states)
        elif work or not self.steps:  # with no work asked for, the table must stay as it is
            replay_backward(self.learner, self.task.horizon)

    def arrays(self) -> dict[str, Any]:
        return super().arrays() | dict(arrays_in(self.rng, "world.rng"))

    def restore(self, arrays: Mapping[str, Any]) -> None:
        super().restore(arrays)
        self.rng = filled(self.rng, "world.rng", arrays)
        state, action = self.record.current["state"], self.learner.status["next_action"]
        choices = self.allowed[state] if action == NONE else self.allowed[state, action]
        if state != NONE and not choices.any():
            raise TabqError("the episode under way is in an impossible state")
        if restarts := self.learner.restarts:
            known, tour = restarts.in_order(), restarts.tour
            is_sound = self.mdp.reachable[known].all() and (len(known) or not self.is_restarting)
            pair = restarts.known[tour["place"]], tour["turn"]
            if not is_sound or (tour["tries"] and (pair[1] == NONE or not self.allowed[pair])):
                raise TabqError("the restarts are in an impossible state")
