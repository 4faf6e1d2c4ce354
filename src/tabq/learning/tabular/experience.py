"""What a learner has seen each pair do."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Floats, Ints, apart
from tabq.compiling import inlined, inlined_method
from tabq.instructions import unsigned
from tabq.learning.tabular.learner import NONE, Learner
from tabq.learning.transition import Discounting, Step, Transition
from tabq.randomness import below

OUTCOME = np.dtype(
    [
        ("count", np.int64),
        ("reward", np.float64),  # the mean, so that rewards of any kind take no more room
        ("next_state", np.int32),  # NONE when the episode terminated
        ("state", np.int32),
        ("action", np.int32),
        ("another", np.int32),  # the same pair's next entry, or NONE
    ]
)
# Where steps take time, an outcome has the means of these too.
TIMED_OUTCOME = np.dtype([*OUTCOME.descr, ("duration", np.float64), ("discount", np.float64)])
GUESSES = 1024  # few enough to stay in the processor's nearest cache


class Experience(NamedTuple):
    """For each tried pair, a linked list of its distinct outcomes."""

    first: Ints  # (states, actions): where each pair's list begins, or NONE
    outcomes: NDArray[np.void]  # OUTCOME records
    tried: Ints  # for each tried pair, one of its outcomes
    used: Ints  # two numbers: the entries in use in `outcomes` and in `tried`
    last_to: Ints  # by next state, modulo GUESSES: the entry that last led there, which is a guess
    # What the means leave out: how the rewards of one outcome differ among themselves.
    scatter: Floats  # (states, actions): the sum of their squared deviations
    widest: Floats  # the furthest that any reward fell below its outcome's mean, and rose above
    is_timed: bool | None = None  # True or None, which compiled code can tell apart by type

    @inlined_method
    def add(self, step: Step) -> None:
        next_state = NONE if step.terminated else step.next_state
        guess = unsigned(self.last_to[unsigned(next_state) % GUESSES])
        outcome = self.outcomes[guess]
        is_pair = (outcome["state"] == step.state) & (outcome["action"] == step.action)
        if not (is_pair & (outcome["next_state"] == next_state) & (outcome["count"] > 0)):
            entry = self.entry_for(step.state, step.action, next_state)
            self.last_to[unsigned(next_state) % GUESSES] = entry
            outcome = self.outcomes[unsigned(entry)]
        outcome["count"] += 1
        _add_time(outcome, step, self.is_timed)
        if step.reward != outcome["reward"]:
            surprise = step.reward - outcome["reward"]
            outcome["reward"] += surprise / outcome["count"]
            if outcome["count"] > 1:
                self.scatter[step.state, step.action] += surprise * (
                    step.reward - outcome["reward"]
                )
                self.widest[0] = min(self.widest[0], surprise)
                self.widest[1] = max(self.widest[1], surprise)

    @inlined_method
    def guess_pair(self, state: int, action: int) -> None:
        """Before many tries of one pair: `add` then finds each of its known outcomes at once."""
        entry = self.first[state, action]
        while entry != NONE:
            outcome = self.outcomes[unsigned(entry)]
            self.last_to[unsigned(outcome["next_state"]) % GUESSES] = entry
            entry = outcome["another"]

    @inlined_method
    def entry_for(self, state: int, action: int, next_state: int) -> int:
        head = entry = self.first[state, action]
        while entry != NONE and self.outcomes[entry]["next_state"] != next_state:
            entry = self.outcomes[entry]["another"]
        if entry == NONE:
            entry = self.first[state, action] = self.used[0]
            self.used[0] += 1
            new = self.outcomes[entry]
            new["state"], new["action"] = state, action
            new["next_state"], new["another"] = next_state, head
            if head == NONE:
                self.tried[self.used[1]] = entry
                self.used[1] += 1
        return int(entry)

    @inlined_method
    def recall(self, learner: Learner) -> Step:
        """A tried pair at random, with one of its outcomes as often as that happened."""
        pair = self.outcomes[self.tried[below(learner.rng, self.used[1])]]
        state, action = unsigned(pair["state"]), unsigned(pair["action"])
        visit = below(learner.rng, learner.visits[state, action])
        outcome = self.outcomes[self.first[state, action]]
        while visit >= outcome["count"] and outcome["another"] != NONE:
            visit -= outcome["count"]
            outcome = self.outcomes[outcome["another"]]
        arrival = int(np.int64(outcome["next_state"]))
        reward, (time, kept) = outcome["reward"], _time_of(outcome, self.is_timed)
        discount, ends = learner.discounting.for_reward(reward) * kept, arrival == NONE
        return Transition(state, action, reward, arrival, ends, False, discount, None, time)


@inlined
def _add_time(outcome: np.void, step: Step, is_timed: bool | None) -> None:
    if is_timed is not None:
        outcome["duration"] += (step.duration - outcome["duration"]) / outcome["count"]
        outcome["discount"] += (step.discount - outcome["discount"]) / outcome["count"]


@inlined
def _time_of(outcome: np.void, is_timed: bool | None) -> tuple[float, float]:
    if is_timed is None:
        return 1.0, 1.0
    return outcome["duration"], outcome["discount"]


@inlined
def sum_targets(
    seen: Experience,
    state: int,
    action: int,
    worths: Floats,
    by: Discounting,
    less: float,
    gain: float = 0.0,
) -> tuple[int, float, float]:
    """A pair's tries, and over them the sum of (target - `less`), and of its square."""
    tries, total, squares, entry = 0, 0.0, 0.0, seen.first[state, action]
    while entry != NONE:
        outcome = seen.outcomes[unsigned(entry)]
        time, kept = _time_of(outcome, seen.is_timed)
        target = outcome["reward"] - gain * time - less
        if outcome["next_state"] != NONE:
            discount = by.for_reward(outcome["reward"]) * kept
            target += discount * worths[unsigned(outcome["next_state"])]
        tries += outcome["count"]
        total += outcome["count"] * target
        squares += outcome["count"] * target**2
        entry = outcome["another"]
    return tries, total, squares


def empty_experience(shape: tuple[int, ...], capacity: int, is_timed: bool = False) -> Experience:
    first, used, last_to = np.full(shape, NONE), np.zeros(2, np.int64), np.zeros(GUESSES, np.int64)
    tried = np.zeros(first.size, np.int64)
    spread = np.zeros(shape), apart(np.zeros(2))
    room = np.zeros(capacity, TIMED_OUTCOME if is_timed else OUTCOME)
    return Experience(first, room, tried, apart(used), apart(last_to), *spread, is_timed or None)


def with_room(learner: Learner) -> Learner:
    """For problems whose number of outcomes is not known beforehand."""
    experience = learner.experience
    if experience is None or experience.used[0] < len(experience.outcomes):
        return learner
    outcomes = np.concatenate([experience.outcomes, np.zeros_like(experience.outcomes)])
    return learner._replace(experience=experience._replace(outcomes=outcomes))
