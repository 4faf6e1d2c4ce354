"""What a learner has seen each pair do, and Dyna-Q, which practises on it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints, apart
from tabq.compiling import inlined_method
from tabq.instructions import unsigned
from tabq.learning.learner import NONE, Learner, Step, Update
from tabq.learning.parts import Rule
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
GUESSES = 1024


class Experience(NamedTuple):
    """For each tried pair, a linked list of its distinct outcomes."""

    first: Ints  # (states, actions): where each pair's list begins, or NONE
    outcomes: Any  # OUTCOME records
    tried: Ints  # for each tried pair, one of its outcomes
    used: Ints  # two numbers: the entries in use in `outcomes` and in `tried`
    last_to: Ints  # by next state, modulo GUESSES: the entry that last led there, which is a guess
    # What the means leave out: how the rewards of one outcome differ among themselves.
    scatter: Floats  # (states, actions): the sum of their squared deviations
    widest: Floats  # the furthest that any reward fell below its outcome's mean, and rose above

    @inlined_method
    def add(self, step: Step) -> None:
        next_state = NONE if step.terminated else step.next_state
        guess = unsigned(self.last_to[unsigned(next_state) % GUESSES])
        outcome = self.outcomes[guess]
        is_pair = (outcome["state"] == step.state) & (outcome["action"] == step.action)
        if not (is_pair & (outcome["next_state"] == next_state) & (outcome["count"] > 0)):
            entry = self.last_to[unsigned(next_state) % GUESSES] = self.entry_for(step, next_state)
            outcome = self.outcomes[unsigned(entry)]
        outcome["count"] += 1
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
    def entry_for(self, step: Step, next_state: int) -> int:
        head = entry = self.first[step.state, step.action]
        while entry != NONE and self.outcomes[entry]["next_state"] != next_state:
            entry = self.outcomes[entry]["another"]
        if entry == NONE:
            entry = self.first[step.state, step.action] = self.used[0]
            self.used[0] += 1
            new = self.outcomes[entry]
            new["state"], new["action"] = step.state, step.action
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
        next_state: Any = np.int64(outcome["next_state"])
        return Step(state, action, outcome["reward"], next_state, next_state == NONE, False)

    def doubled(self) -> "Experience":
        return self._replace(outcomes=np.concatenate([self.outcomes, np.zeros_like(self.outcomes)]))


def empty_experience(shape: tuple[int, ...], capacity: int) -> Experience:
    first, used, last_to = np.full(shape, NONE), np.zeros(2, np.int64), np.zeros(GUESSES, np.int64)
    tried = np.zeros(first.size, np.int64)
    spread = np.zeros(shape), apart(np.zeros(2))
    return Experience(
        first, np.zeros(capacity, OUTCOME), tried, apart(used), apart(last_to), *spread
    )


def upgraded(arrays: Mapping[str, Any]) -> Mapping[str, Any]:
    """A saved learner's arrays. Format 1 had wider outcomes, and no guesses or scatter."""
    outcomes, last_to = "learner.experience.outcomes", "learner.experience.last_to"
    if outcomes not in arrays or last_to in arrays:
        return arrays
    narrow = arrays[outcomes][list(OUTCOME.names or ())].astype(OUTCOME)
    blank = empty_experience(arrays["learner.experience.first"].shape, 1)._asdict()
    return {f"learner.experience.{name}": it for name, it in blank.items()} | {
        **arrays,
        outcomes: narrow,
    }


def with_room(learner: Learner) -> Learner:
    """For problems whose number of outcomes is not known beforehand."""
    experience = learner.experience
    if experience is None or experience.used[0] < len(experience.outcomes):
        return learner
    return learner._replace(experience=experience.doubled())


class DynaQ(Rule):
    """Q-learning, then the same update on remembered steps (Sutton, 1990; section 8.2)."""

    title, next_value_is, plans = "Dyna-Q", "best next value", True

    planning_steps: int

    def learn(self, learner: Learner, step: Step) -> Update:
        result = self.q_learn(learner, step)
        for _ in range(self.planning_steps):
            self.q_learn(learner, learner.experience.recall(learner))
        return result

    def q_learn(self, learner: Learner, step: Step) -> Update:
        next_value = 0.0 if step.terminated else learner.best_value(step.next_state)
        return learner.update(step, next_value)

    def cost(self, settings: Any) -> int:
        return int(1 + settings.planning_steps)
