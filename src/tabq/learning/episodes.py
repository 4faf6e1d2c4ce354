"""The episode under way, and the returns of those before it, in bounded memory."""

from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints, apart
from tabq.compiling import inlined_method
from tabq.instructions import unsigned
from tabq.learning.tabular.learner import NONE, Learner
from tabq.learning.transition import Step

CURRENT = np.dtype(
    [
        ("state", np.int64),
        ("steps", np.int64),
        ("reward", np.float64),
        ("bin", np.int64),
        ("endings", np.int64),  # how many episodes so far terminated, rather than ran out of time
    ]
)


def _bin_ends() -> Ints:
    """Each of the first 1,024 episodes has a bin to itself. Later bins grow by a 64th."""
    ends = list(range(1, 1025))
    while ends[-1] < 2**44:
        ends.append(ends[-1] + ends[-1] // 64)
    return np.array([*ends, 2**63 - 1])


BIN_ENDS = _bin_ends()


class Curve(NamedTuple):
    """One point for each bin of episodes."""

    episodes: Ints  # finished so far
    steps: Ints  # taken so far
    returns: Floats  # the bin's mean undiscounted return

    @property
    def sizes(self) -> Ints:
        """The episodes in each bin."""
        return _increases(self.episodes)

    @property
    def lengths(self) -> Floats:
        """Each bin's mean number of steps in an episode."""
        return _increases(self.steps) / self.sizes


def _increases(totals: Ints) -> Ints:
    increases = totals.copy()
    increases[1:] -= totals[:-1]
    return increases


class Episodes(NamedTuple):
    cap: int  # an episode is truncated after this many steps
    bin_ends: Ints
    bin_rewards: Floats
    bin_steps: Ints
    current: np.void  # a CURRENT record, with state NONE between episodes

    @inlined_method
    def is_last_step(self) -> bool:
        return bool(self.current["steps"] + 1 >= self.cap)

    @inlined_method
    def note(self, learner: Learner, step: Step) -> int:
        """Call after the learner has observed `step`. Returns the state to act in, or NONE."""
        current = self.current
        current["steps"] += 1
        current["reward"] += step.reward
        if not (step.terminated or step.truncated):
            return step.next_state
        self.add_episode(learner.status["episodes"], learner.status["steps"], current["reward"])
        current["endings"] += step.terminated
        current["steps"], current["reward"] = 0, 0.0
        return NONE

    @inlined_method
    def add_episode(self, number: int, steps_so_far: int, reward: float) -> None:
        if number > self.bin_ends[unsigned(self.current["bin"])]:
            self.current["bin"] += 1
        latest = unsigned(self.current["bin"])
        self.bin_rewards[latest] += reward
        self.bin_steps[latest] = steps_so_far

    def add_episodes(self, before: int, steps_so_far: int, rewards: Floats) -> None:
        """That finished together, after so many others."""
        bins = self.bin_ends.searchsorted(before + 1 + np.arange(len(rewards)))
        np.add.at(self.bin_rewards, bins, rewards)
        self.bin_steps[bins] = steps_so_far
        self.resume_after(before + len(rewards))

    def resume_after(self, finished: int) -> None:
        self.current["bin"] = self.bin_ends.searchsorted(finished)

    def abandon(self) -> None:
        self.current["state"], self.current["steps"], self.current["reward"] = NONE, 0, 0.0

    def curve(self, finished: int) -> Curve:
        n_bins = self.current["bin"] + 1 if finished else 0
        episodes = np.minimum(self.bin_ends[:n_bins], finished)
        sizes = _increases(episodes)
        return Curve(episodes, self.bin_steps[:n_bins].copy(), self.bin_rewards[:n_bins] / sizes)


def no_episodes(cap: int) -> Episodes:
    current = apart(np.zeros(1, CURRENT))[0]
    current["state"] = NONE
    n_bins = len(BIN_ENDS)
    return Episodes(cap, BIN_ENDS, np.zeros(n_bins), np.zeros(n_bins, np.int64), current)
