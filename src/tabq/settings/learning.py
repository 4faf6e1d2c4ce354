"""The settings of learning, and the algorithms and ways of exploring by name.

A rule or an explorer owns the settings that it has a field for, and no other takes them.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypedDict

from tabq.settings.declaration import Setting, real, switch, whole
from tabq.settings.problems import Goal

# Only their names, so that help loads no NumPy. learning/tabular/choices.py has the classes.
RULES = (
    "q-learning",
    "sarsa",
    "expected-sarsa",
    "double-q",
    "n-step-sarsa",
    "sarsa-lambda",
    "q-lambda",
    "dyna-q",
)
NETWORKS = ("dqn", "rainbow")
EXPLORERS = ("epsilon-greedy", "softmax", "ucb", "optimism")
HELPS = ("restarts", "replay_counts")


class Seeded(TypedDict, total=False):
    seed: Annotated[int, Setting("N", "The seed for every random draw.", whole(0, 2**128), 0)]


class Budgeted(TypedDict, total=False):
    steps: Annotated[
        float,
        Setting(
            "N",
            "Learn for this many steps, such as 1e7. Default: until the policy is near-optimal, "
            "or the run reaches its cap.",
            whole(1),
        ),
    ]
    episodes: Annotated[float, Setting("N", "Learn for this many episodes.", whole(1))]


class LearningSettings(Goal, Seeded, total=False):
    """What tables and networks share."""

    algorithm: Annotated[
        Any,
        Setting(
            "NAME",
            f"One of {', '.join([*RULES, 'tiles', 'fitted-q', *NETWORKS])}; in Python, also an "
            "update rule of your own. A simulator with too many states for a table gets fitted-q "
            "instead of the default.",
            default="q-learning",
        ),
    ]
    epsilon: Annotated[
        float | str,
        Setting(
            "RATE", "The probability of exploring: a number, or a schedule such as poly:0.5:30."
        ),
    ]
    n_steps: Annotated[
        int,
        Setting("N", "For n-step-sarsa and networks: rewards in each target.", whole(1, 10_000)),
    ]
    episode_cap: Annotated[
        int, Setting("STEPS", "Truncate a training episode at this length.", whole(1))
    ]


class TabularSettings(LearningSettings, total=False):
    alpha: Annotated[
        float | str | Callable[[int], float],
        Setting(
            "RATE",
            "The step size: a number, or a schedule such as linear:100; in Python, also a "
            "function of the pair's earlier visits. Setting it gives the textbook's Q-learning.",
        ),
    ]
    exploration: Annotated[
        Any,
        Setting(
            "NAME",
            f"One of {', '.join(EXPLORERS)}; in Python, also an explorer of your own. "
            "Default: optimism where there is replay and no model, softmax for the SARSAs, and "
            "otherwise epsilon-greedy.",
        ),
    ]
    q_init: Annotated[
        Any,
        Setting("START", "Initial Q-values: a number, random or optimistic; or a table.", depth=2),
    ]
    temperature: Annotated[float | str, Setting("T", "For softmax: a number or a schedule.")]
    bonus: Annotated[
        float,
        Setting(
            "C",
            "The exploration bonus of ucb and optimism. Default: in proportion to the rewards.",
            real(0, 1e100),
        ),
    ]
    lam: Annotated[
        float,
        Setting(
            "0..1",
            "For sarsa-lambda, q-lambda and tiles: the decay of the eligibility traces.",
            real(0, 1),
            0.8,
            aliases=("--lambda",),
        ),
    ]
    planning_steps: Annotated[
        int, Setting("N", "For dyna-q: planning updates for each step.", whole(0, 10**6), 10)
    ]
    free_step_gamma: Annotated[
        float,
        Setting(
            "0..1", "At gamma 1, the discount used in learning for steps that pay 0.", real(0, 1)
        ),
    ]
    restarts: Annotated[
        bool,
        Setting(
            "on|off",
            "Exploring starts: try each action from each state that has been seen. Default: on "
            "for q-learning, unless you set alpha, q_init, the exploration or episodes.",
            switch,
        ),
    ]
    replay_counts: Annotated[
        bool,
        Setting(
            "on|off",
            "Model-based replay: count the outcomes of each state and action, and sweep over that "
            "empirical model until the table settles. Default: as for restarts.",
            switch,
        ),
    ]
