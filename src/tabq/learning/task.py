"""All that a learner is told of a problem."""

import math
from typing import NamedTuple

from tabq.arrays import Bools
from tabq.problems.mdp import MDP, RewardRange
from tabq.problems.problem import DEFAULT_GAMMA
from tabq.settings.learning import HELPS

# In steps. Where no discount says how far ahead counts, the default one does.
USUAL_HORIZON = round(1 / (1 - DEFAULT_GAMMA))
# Optimism, and a value that confirms itself, take about a horizon's updates to wear off. So
# learning allows for none longer than this, whatever the objective is.
LONGEST_HORIZON = 10 * USUAL_HORIZON
LARGEST_GAMMA = 1 - 1 / LONGEST_HORIZON
SHORT_STEP = 1 / 4  # of the typical duration. To allow for too long a horizon does less harm.


class Task(NamedTuple):
    """It holds no probability and no value."""

    n_states: int
    n_actions: int
    allowed: Bools | None  # None when every action always is
    rewards: RewardRange | None  # None when unknown
    n_outcomes: int = 16  # room to leave for remembering distinct outcomes
    time_limit: int | None = None
    gamma: float | str = DEFAULT_GAMMA  # or what to ask, if no gamma is given
    episode_length: float = math.inf  # the longest seen, if every episode is very short
    helps: tuple[str, ...] = ()  # the settings for help that its loop can honour
    horizon: int | None = None  # every episode ends by then, and its states count the steps left
    average: bool = False  # the aim is the long-run reward a step
    is_live: bool = False  # its steps are dear, and no model will grade the result
    is_counted: bool = False  # the outcomes are wanted for a bound, whatever the rule needs
    seems_endless: bool = False  # a random walk met rewards of many sizes, and no end
    duration: float | None = None  # a scale for the time that a step takes, if steps take time

    @staticmethod
    def of(mdp: MDP) -> "Task":
        choices = mdp.allowed.sum(axis=1)
        restricted = ((choices > 0) & (choices < mdp.n_actions)).any()
        allowed = mdp.allowed if restricted else None
        facts = (mdp.reward_range, mdp.n_outcomes + 1, mdp.time_limit, mdp.default_discount)
        aim = (mdp.horizon, mdp.average)
        task = Task(mdp.n_states, mdp.n_actions, allowed, *facts, math.inf, HELPS, *aim)
        return task._replace(duration=mdp.typical_duration)

    def is_timed(self, gamma: float) -> bool:
        """Whether the time that a step takes changes what it is worth."""
        return self.duration is not None and not self.is_total(gamma)

    def step_gamma(self, gamma: float) -> float:
        """A step's discount. A policy may favour short steps, and then more of them count."""
        return float(gamma ** (self.duration * SHORT_STEP if self.duration else 1))

    def is_total(self, gamma: float) -> bool:
        """Whether rewards add up for ever with no discount, so that a loop can be free."""
        return gamma == 1 and not (self.horizon or self.average)

    @property
    def has_free_steps(self) -> bool:
        return self.rewards is None or self.rewards.lowest <= 0 <= self.rewards.highest
