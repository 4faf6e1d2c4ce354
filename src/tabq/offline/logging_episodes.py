"""`tabq.write_log`: follow a policy on any problem, and write down every step."""

import csv
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import compiled
from tabq.errors import TabqError
from tabq.evaluation.forms import policy_of
from tabq.evaluation.policy import Policy
from tabq.exact.evaluation import uniform_over
from tabq.files import StrPath
from tabq.learning.tabular.loop import FOREVER
from tabq.problems.gym_ids import closing_envs, with_seeded_map
from tabq.problems.labels import as_cell
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem, rollout
from tabq.problems.sampling import Sampler
from tabq.problems.sources import open_problem, split_options
from tabq.randomness import Stream, derived_seed, stream, uniform
from tabq.results.outputs import LOG, Outputs
from tabq.results.solving import solve
from tabq.settings.commands import LogSettings
from tabq.settings.declaration import checked, defaults, documented

DEFAULT_STEPS = 10_000
LONGEST_EPISODE = 1000  # with an episode budget, where the problem has no time limit
_ROWS_AT_ONCE = 50_000


class Written(NamedTuple):
    steps: int
    episodes: int


class LogBudget(NamedTuple):
    steps: int
    episodes: int
    time_limit: int


class Rows(NamedTuple):
    episode: Ints
    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    terminated: Bools
    truncated: Bools
    duration: Floats


Measured = tuple[Rows, dict[str, Floats]]  # with their measures


@closing_envs()
@documented(LogSettings)
def write_log(problem: object, out: StrPath, **settings: Unpack[LogSettings]) -> Written:
    """Write a CSV log that `tabq.fit` reads.

    `policy` is "random", "optimal" (at `gamma`), or a policy in any form that `evaluate` takes.
    With chance `epsilon`, and in a state that it leaves out, a random allowed action is taken.
    """
    options, asked = split_options(settings)
    asked = defaults(LogSettings) | checked(LogSettings, asked)
    policy, epsilon, seed = asked["policy"], asked["epsilon"], asked["seed"]
    steps, episodes, gamma = map(asked.get, ("steps", "episodes", "gamma"))
    opened = open_problem(problem, **with_seeded_map(problem, options, seed))
    inputs, measures = [problem, policy], opened.measure_names
    outputs = Outputs([".csv"], out, None, inputs, csv_kind=LOG, measures=measures)
    if steps is None and episodes is None:
        steps = DEFAULT_STEPS
    budget = LogBudget(
        steps or FOREVER,
        episodes or FOREVER,
        opened.time_limit or (FOREVER if episodes is None else LONGEST_EPISODE),
    )
    policy = _solved_if_asked(opened, policy, gamma)
    model = opened.base if isinstance(opened, MDP) else None
    if model and (model.noise is not None or model.measures) and not options.get("reward_noise"):
        # The model has only the means of some amounts. A simulator has them all.
        options.pop("reward_noise", None)
        with suppress(TabqError):  # it is none, or an option such as `start` needs its model
            opened = open_problem(problem, **options | {"exact": False})
    followed = _policy_for(opened, policy)
    with outputs.replacing(out) as scratch:
        if isinstance(mdp := opened, MDP):
            chances = _chances(followed, mdp, epsilon)
            batches = (_with_means(mdp, it) for it in simulated_rows(mdp, chances, budget, seed))
            return _write(scratch, opened, batches)
        names = [*model.measures] if model else [*opened.measure_names]
        return _write(scratch, opened, _live_rows(followed, epsilon, budget, seed, names))


def _with_means(mdp: MDP, rows: Rows) -> Measured:
    return rows, {name: means[rows.state, rows.action] for name, means in mdp.measures.items()}


def _solved_if_asked(problem: Problem, given: object, gamma: Any) -> object:
    if not (isinstance(given, str) and given.lower() == "optimal"):
        return given
    if not problem.has_model:
        raise TabqError(f"{problem.name} has no model to solve. Train it, and pass the run.")
    return solve(problem, gamma=gamma)


def _policy_for(problem: Problem, given: object) -> Policy:
    if given is None or (isinstance(given, str) and given.lower() == "random"):
        silence = np.full(len(problem.states), -1) if problem.has_model else None
        return Policy(problem, "random", lambda *_: {}, silence)
    return policy_of(problem, given)


def _chances(policy: Policy, mdp: MDP, epsilon: float) -> Floats:
    found, random = policy.tabulated(), uniform_over(mdp.allowed)
    chances = np.where(found.silent[:, None], random, found.chances(mdp.n_actions))
    chances += epsilon * (random - chances)
    policy.require_sound(mdp, chances, found.faulty)
    return chances


def simulated_rows(mdp: MDP, chances: Floats, budget: LogBudget, seed: int) -> Iterator[Rows]:
    sampler, rng, cumulative = mdp.sampler, stream(seed, "log"), chances.cumsum(axis=1)
    position = np.zeros(4, dtype=np.int64)
    types = (np.int64, np.int64, np.int64, np.float64, np.int64, np.bool_, np.bool_, np.float64)
    while True:
        rows = Rows(*(np.empty(_ROWS_AT_ONCE, dtype) for dtype in types))  # type: ignore[arg-type]
        if not (filled := _simulate(sampler, cumulative, budget, position, rng, rows)):
            return
        yield Rows(*(column[:filled] for column in rows))  # type: ignore[arg-type]


@compiled
def _simulate(
    sampler: Sampler, cumulative: Floats, budget: LogBudget, position: Ints, rng: Stream, out: Rows
) -> int:
    steps, episode, age, state = position[0], position[1], position[2], position[3]
    row = 0
    while row < len(out.state) and steps < budget.steps and episode < budget.episodes:
        if age == 0:
            state = sampler.reset(rng)
        draw, action = uniform(rng) * cumulative[state, -1], 0
        while cumulative[state, action] <= draw:
            action += 1
        after, reward, ended, out.duration[row] = sampler.timed_step(state, action, rng)
        steps, age = steps + 1, age + 1
        cut = not ended and (age == budget.time_limit or steps == budget.steps)
        out.episode[row], out.state[row], out.action[row] = episode, state, action
        out.reward[row], out.next_state[row] = reward, after
        out.terminated[row], out.truncated[row] = ended, cut
        state, row = after, row + 1
        if ended or cut:
            episode, age = episode + 1, 0
    position[0], position[1], position[2], position[3] = steps, episode, age, state
    return row


def _live_rows(
    policy: Policy, epsilon: float, budget: LogBudget, seed: int, names: list[str]
) -> Iterator[Measured]:
    """The measures are those with these `names`, and any more that the first batch shows."""
    live, rng = policy.problem, np.random.default_rng(derived_seed(seed, "log"))
    every = np.ones(len(live.actions), dtype=bool)

    def choose(observation: Any, mask: Bools | None) -> int:
        allowed, chances = every if mask is None else mask, policy.ask(observation, mask)
        weights = allowed * (epsilon if chances else 1) / allowed.sum()
        for action, chance in chances.items():
            weights[action] += (1 - epsilon) * chance
        cumulative = np.cumsum(weights)
        return int(cumulative.searchsorted(rng.random() * cumulative[-1], "right"))

    def rows() -> Iterator[tuple[Any, ...]]:
        steps, episode, world = 0, 0, live.world()
        while steps < budget.steps and episode < budget.episodes:
            first_seed = None if episode else derived_seed(seed, "log env")
            cap = min(budget.time_limit, budget.steps - steps)
            for seen, action, reward, after, *ending in rollout(world, choose, first_seed, cap):
                steps += 1
                step = (live.state(seen), action, reward, live.state(after), *ending)
                yield episode, *step, world.last_duration, world.last_measures
            episode += 1

    remaining, is_first = rows(), True
    while batch := list(islice(remaining, _ROWS_AT_ONCE)):
        *columns, measured = zip(*batch, strict=True)
        if is_first:
            names, is_first = sorted(set(names).union(*measured)), False
        measures = {name: np.array([step.get(name, 0.0) for step in measured]) for name in names}
        yield Rows(*map(np.array, columns)), measures


def _write(path: Path, problem: Problem, batches: Iterator[Measured]) -> Written:
    def cells(labels: Sequence[Hashable], column: Ints) -> list[str]:
        used, places = np.unique(column, return_inverse=True)
        texts = np.array([as_cell(labels[index]) for index in used.tolist()], dtype=object)
        return list(texts[places])

    costs, steps, episodes = problem.costs, 0, 0
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        header = ["cost" if costs and name == "reward" else name for name in Rows._fields[:-1]]
        for rows, measures in batches:
            more = {"duration": rows.duration} | measures if problem.has_durations else measures
            if not steps:
                writer.writerow([*header, *map(as_cell, more)])
            columns = (
                rows.episode.tolist(),
                cells(problem.states, rows.state),
                cells(problem.actions, rows.action),
                (0 - rows.reward if costs else rows.reward).tolist(),
                cells(problem.states, rows.next_state),
                rows.terminated.astype(int).tolist(),
                rows.truncated.astype(int).tolist(),
                *(amounts.tolist() for amounts in more.values()),
            )
            writer.writerows(zip(*columns, strict=True))
            steps, episodes = steps + len(rows.state), int(rows.episode[-1]) + 1
    return Written(steps, episodes)
