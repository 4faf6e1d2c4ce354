"""Knowing a problem again by what it does on fixed seeds, whatever its text.

A record is one line: a digest of the outline, a digest of all the steps so far each time that
their number doubles, and the mean reward with its standard error. A crash only cuts the record
short, so that mending it changes nothing that was recorded.
"""

import hashlib
import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.problems.growing import label_of, saved_form
from tabq.problems.labels import LabelIndex
from tabq.problems.mdp import MDP
from tabq.problems.problem import World
from tabq.randomness import derived_seed

STEPS, LONGEST = 2048, 512  # of a walk, and of an episode in it
NUMBERS = 4_000_000  # a large observation is slow to make and tells more, so fewer are taken
BLOCKS = 16  # neighbouring rewards are alike, so the error is taken from the means of blocks
FAR_APART = 6  # standard errors, which chance all but never gives
ROUNDING = 1e-12  # of a chance, or as a share of a reward


def record_of(outline: object, steps: Iterable[tuple[Hashable, float]] = ()) -> str:
    """`steps` gives what was seen at each step, and the reward."""
    digest, rewards = hashlib.sha256(repr(outline).encode()), []
    marks = [digest.hexdigest()[:8]]
    with suppress(Exception):  # a run that meets the same fault reports it
        for seen, reward in steps:
            digest.update(f"{seen} {reward + 0.0:.9g}".encode())
            rewards.append(reward)
            if len(rewards).bit_count() == 1:
                marks.append(digest.hexdigest()[:8])
    mean, error = 0.0, math.inf
    if len(rewards) >= BLOCKS:
        means = np.array([block.mean() for block in np.array_split(np.array(rewards), BLOCKS)])
        mean, error = means.mean(), means.std(ddof=1) / math.sqrt(BLOCKS)
    return f"{'-'.join(marks)} {mean:.9g} {error:.3g}"


def agree(one: str, other: str) -> bool:
    """Whether two records are the same, as far as both go."""
    marks = (record.split()[0].split("-") for record in (one, other))
    return all(own == theirs for own, theirs in zip(*marks, strict=False))


def is_unchanged(saved: str, records: Iterator[str]) -> bool:
    """`records` come from one walk after another. Where even those differ, the problem does not
    repeat itself from a seed, and only a plain change in its mean reward can be seen."""
    if agree(saved, now := next(records)):
        return True
    if saved[:8] != now[:8] or agree(now, next(records)):
        return False
    (was, old_error), (mean, error) = (map(float, each.split()[1:]) for each in (saved, now))
    return abs(mean - was) <= FAR_APART * math.hypot(error, old_error) + 1e-8 * abs(mean)


def is_same_model(saved: MDP, now: MDP) -> bool:
    """To rounding, however each orders its states, actions and outcomes, or merges outcomes. It
    may have gained measures."""
    if saved.fingerprint == now.fingerprint and not saved.measure_names:
        return True
    aims = [(each.horizon, each.average, each.time_limit) for each in (saved, now)]
    saved, now = saved.base, now.base
    rows: Any = [now.state_indices.find(state) for state in saved.states]
    columns: Any = list(map(LabelIndex(now.actions).find, saved.actions))
    if aims[0] != aims[1] or saved.allowed.shape != now.allowed.shape or None in rows + columns:
        return False
    same = np.ix_(rows, columns)
    if (saved.allowed != now.allowed[same]).any():
        return False
    was = _chances(saved, np.array(rows), np.array(columns))
    chances = _chances(now, np.arange(now.n_states), np.arange(now.n_actions))
    mean, variance = saved.expected_reward, _variance(saved)
    size = np.sqrt(mean**2 + variance)
    size += np.median(size[saved.allowed])  # a reward may be no more than the far tail of a draw
    return bool(
        abs(was - chances).max() <= ROUNDING
        and np.abs(saved.start - now.start[rows]).max() <= ROUNDING
        and (np.abs(mean - now.expected_reward[same]) <= 100 * ROUNDING * size).all()
        and all(
            name in now.measures and np.allclose(it, now.measures[name][same], 1e-9, ROUNDING)
            for name, it in saved.measures.items()
        )
        and np.allclose(_timing(saved), _timing(now)[same], 100 * ROUNDING, 0)
        and (np.abs(variance - _variance(now)[same]) <= 100 * ROUNDING * size**2).all()
    )


def _chances(mdp: MDP, rows: Ints, columns: Ints) -> Any:
    """From each pair to each next state, and to an ending, with states and actions renumbered."""
    from scipy import sparse  # which is slow to import

    pairs = np.add.outer(rows * mdp.n_actions, columns).ravel().repeat(np.diff(mdp.offsets))
    arrivals = np.where(mdp.terminated, mdp.n_states, rows[mdp.next_state])
    shape = (mdp.allowed.size, mdp.n_states + 1)
    return sparse.csr_array((mdp.probability, (pairs, arrivals)), shape)


def _timing(mdp: MDP) -> Floats:
    """Each pair's mean duration, and a mean discount, which shows how that duration varies."""
    kept = mdp.sum_by_pair(mdp.probability * mdp.discounts(0.99)) if mdp.has_durations else 0.99
    return np.dstack([mdp.expected_duration, kept * mdp.allowed])


def _variance(mdp: MDP) -> Floats:
    """Of each pair's reward."""
    reward, noise = mdp.outcome_rewards
    squares = (reward - mdp.expected_reward.ravel().repeat(np.diff(mdp.offsets))) ** 2
    return mdp.sum_by_pair(mdp.probability * (squares if noise is None else squares + noise**2))


def walk(
    world: World, n_actions: int, state_of: Callable[[Any], object]
) -> Iterator[tuple[Hashable, float]]:
    """It heads for the nearest action that it has not tried, as LRTA* does (Korf, 1990), and so
    reaches prizes that random play would not."""
    rng, numbers = np.random.default_rng(0), 0
    distances: dict[str, Floats] = {}

    def arrive(observation: Any) -> str:
        nonlocal numbers
        numbers += observation.size if isinstance(observation, np.ndarray) else 1
        state = _text(saved_form(label_of(state_of(observation))))
        if state not in distances:
            distances[state] = rng.random(n_actions)  # fractions break ties
        return state

    age = 0
    for steps in range(STEPS):
        if age == 0:
            observation, mask = world.reset(None if steps else derived_seed(0, "identity"))
            state = arrive(observation)
        own = distances[state]
        if mask is not None:
            own[~mask] = np.inf
        action = int(own.argmin() if own.min() < np.inf or mask is None else mask.argmax())
        observation, reward, terminated, truncated, mask = world.step(action)
        after = arrive(observation)
        own[action] = 1 + max(own[action], distances[after].min()) + terminated * age
        time = () if world.last_duration == 1 else (_text(world.last_duration),)
        measures = (f"{name} {_text(amount)}" for name, amount in world.last_measures.items())
        yield (state, action, after, terminated, truncated, *time, *measures), reward
        state, age = after, 0 if terminated or truncated else (age + 1) % LONGEST
        if numbers > NUMBERS:
            return


def _text(label: object) -> str:
    """The same in every process, and under any order of rounding."""
    if isinstance(label, tuple):
        return f"({','.join(map(_text, label))})"
    if isinstance(label, str):
        return re.sub(r" at 0x\w+", "", label)
    return f"{label + 0.0:.9g}" if isinstance(label, float) else str(label)
