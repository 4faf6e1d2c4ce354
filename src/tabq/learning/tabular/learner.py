"""Everything that a learner knows, and the one update that every rule ends in."""

from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import compiled, inlined, inlined_method, passed_whole
from tabq.learning.schedules import Rate
from tabq.learning.transition import Discounting, Step, Transition
from tabq.randomness import Stream, below, uniform

NONE = -1  # in place of a state or an action

# A learner's changing numbers. They live in an array so that compiled code can write to them.
STATUS = np.dtype(
    [
        ("steps", np.int64),
        ("episodes", np.int64),
        ("next_action", np.int64),  # the action that a SARSA rule has committed to, or NONE
        ("explored", np.int64),  # whether the last choice was made in order to explore
    ]
)


class Update(NamedTuple):
    """The arithmetic of one update, to Q[state, action]."""

    state: int
    action: int
    next_value: float
    target: float
    td_error: float
    alpha: float
    old: float
    new: float


@passed_whole
class Learner(NamedTuple):
    rule: Any  # a Rule, frozen
    explorer: Any  # an Explorer, frozen
    q: Floats  # (states, actions)
    allowed: Bools | None  # (states, actions); None when every action always is
    actions: tuple[int, ...] | Ints  # 0, 1, 2...: a tuple when few, so that loops over them unroll
    visits: Ints  # (states, actions)
    state_visits: Ints
    last_greedy: Ints  # each state's last greedy action, or past the end after a tie: only a guess
    experience: Any  # from experience.py, or None when nothing needs it
    restarts: Any  # from restarts.py, or None
    alpha: Rate
    gamma: float  # for users' rules to read; an update takes its step's own discount
    discounting: Discounting
    gain: Floats | None  # under the average: the reward a step so far as known, and its step size
    rng: Stream
    status: np.void  # one STATUS record

    @inlined_method
    def act(self, state: int) -> int:
        committed: int = self.status["next_action"]
        if committed == NONE:
            return int(self.explorer.choose(self, state))
        self.status["next_action"] = NONE
        return committed

    @inlined_method
    def observe(self, step: Step) -> Update:
        """Learn from the next step of the episode."""
        self.tally(step)
        update: Update = self.rule.learn(self, step)
        self.status["steps"] += 1
        if step.terminated or step.truncated:
            self.status["episodes"] += 1
            self.status["next_action"] = NONE
        return update

    @inlined_method
    def tally(self, step: Step) -> None:
        self.visits[step.state, step.action] += 1
        self.state_visits[step.state] += 1
        _remember(self.experience, step)

    @inlined_method
    def update(self, step: Step, next_value: float) -> Update:
        return self.update_table(self.q, self.visits, step, next_value)

    @inlined_method
    def update_table(self, q: Floats, visits: Ints, step: Step, next_value: float) -> Update:
        """Q(s, a) <- Q(s, a) + alpha * (target - Q(s, a))

        `visits` counts the updates to `q`, this one included.
        """
        target = target_of(self, step, next_value)
        alpha = self.alpha.at(visits[step.state, step.action] - 1, self.status)
        old = q[step.state, step.action]
        td_error = target - old
        new = old + alpha * td_error
        q[step.state, step.action] = new
        _update_gain(self.gain, alpha * td_error)
        return Update(step.state, step.action, next_value, target, td_error, alpha, old, new)

    @inlined_method
    def best_value(self, state: int) -> float:
        return best_in(self, self.q, state)

    @inlined_method
    def allows(self, state: int, action: int) -> bool:
        return is_allowed(self.allowed, state, action)

    @inlined_method
    def next_action_value(self, next_state: int) -> float:
        """Choose the next action now, commit to taking it, and return its value."""
        action = self.act(next_state)
        self.status["next_action"] = action
        return float(self.q[next_state, action])

    @inlined_method
    def random(self) -> float:
        """From 0 up to 1, drawn from the run's own seeded stream."""
        return uniform(self.rng)

    @inlined_method
    def random_below(self, limit: int) -> int:
        return below(self.rng, limit)

    def abandon_episode(self) -> None:
        """The next step will not follow from the last one, so no credit may pass between them."""
        self.status["next_action"] = NONE
        if getattr(self.rule, "forget", None):
            self.rule.forget()


@compiled
def act_once(learner: Learner, state: int) -> int:
    return learner.act(state)


@compiled
def observe_once(learner: Learner, sample: tuple[int, int, float, int, bool, bool]) -> Update:
    return learner.observe(transition(learner, *sample))


@inlined
def check_widths(learner: Learner, n_actions: int) -> None:
    """Told this before any loop, the compiler works out a pair's place with a constant."""
    assert learner.q.shape[1] == len(learner.actions)
    assert learner.visits.shape[1] == len(learner.actions)
    assert n_actions == len(learner.actions)


@inlined
def transition(
    learner: Learner,
    state: int,
    action: int,
    reward: float,
    arrival: int,
    ends: bool,
    is_cut: bool,
    duration: float = 1.0,
) -> Step:
    time, kept = _over_time(learner.discounting.time_gamma, duration)
    discount = learner.discounting.for_reward(reward) * kept
    return Transition(state, action, reward, arrival, ends, is_cut, discount, None, time)


@inlined
def _over_time(gamma: float | None, duration: float) -> tuple[float, float]:
    """The time that counts, and its discount."""
    if gamma is None:
        return 1.0, 1.0
    return duration, gamma**duration


@inlined
def target_of(learner: Learner, step: Step, next_value: float) -> float:
    return step.reward - gain_in(learner.gain) * step.duration + step.discount * next_value


@inlined
def gain_in(gain: Floats | None) -> float:
    """Differential Q-learning counts only what a reward is above the average (Wan, Naik and
    Sutton, 2021), and learns that average from the same errors."""
    if gain is None:
        return 0.0
    return float(gain[0])


@inlined
def _update_gain(gain: Floats | None, change: float) -> None:
    if gain is not None:
        gain[0] += gain[1] * change


@inlined
def best_in(learner: Learner, q: Floats, state: int) -> float:
    """The largest Q(state, a) among the allowed actions."""
    best = value_if_allowed(learner, q, state, 0)
    for action in range(1, len(learner.actions)):
        value = value_if_allowed(learner, q, state, action)
        best = value if value > best else best  # `max` is slower
    return best


@inlined
def value_if_allowed(learner: Learner, q: Floats, state: int, action: int) -> float:
    return q[state, action] if is_allowed(learner.allowed, state, action) else -np.inf


@inlined
def is_allowed(allowed: Bools | None, state: int, action: int) -> bool:
    if allowed is None:
        return True
    return bool(allowed[state, action])


@inlined
def _remember(experience: Any, step: Step) -> None:
    if experience is not None:
        experience.add(step)
