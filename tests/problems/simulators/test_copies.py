"""Many copies stepped at once, against the exact models of the same simulators."""

import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from step_functions import STYLES

from tabq import Simulator
from tabq.problems.simulators.building.model import exact_model
from tabq.problems.simulators.copies import Copies
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.tracing.batches import Batch

N = 20_000


@pytest.mark.parametrize("parts", STYLES)
def test_copies_follow_the_model(parts):
    model = exact_model(simulator := Simulator(*parts))
    copies, dice = Copies(simulator, model.actions), np.random.default_rng(0)
    starts = Counter(copies.starts(1, np.arange(N)).labels())
    assert [starts[state] / N for state in model.states] == pytest.approx(model.start, abs=0.02)

    acting = np.flatnonzero(model.allowed.any(axis=1))
    every = Batch.of([model.states[row] for row in acting], copies.shapes)
    assert np.array_equal(copies.allowed(every), model.allowed[acting])
    places = dice.integers(len(acting), size=N)
    actions = (dice.random((N, model.n_actions)) * model.allowed[acting[places]]).argmax(axis=1)
    after, reward, *_ = copies.step(every.take(places), actions, seed=2)

    errors = reward - model.expected_reward[acting[places], actions]
    assert abs(errors.mean()) <= 5 * errors.std() / N**0.5 + 1e-9
    tries = np.bincount(acting[places] * model.n_actions + actions, minlength=model.allowed.size)
    expected = np.bincount(
        model.next_state, tries.repeat(np.diff(model.offsets)) * model.probability
    )
    seen = np.bincount([*map(model.state_index, after.labels())], minlength=len(expected))
    low, high = stats.poisson.interval(1 - 1e-7, expected + 1e-9)
    assert (low <= seen).all() and (seen <= high).all()


def test_copies_in_one_lane_share_their_draws_whatever_they_do():
    def step(miles, action, rng):
        if action == "replace":
            return rng.exponential(2.0), rng.poisson(3)
        return miles + rng.exponential(6.0), rng.poisson(3)

    copies = Copies(Simulator(1.0, ["keep", "replace"], step), ["keep", "replace"])
    lanes = np.tile(np.arange(500), 2)
    after, reward, *_ = copies.step(copies.starts(0, lanes), np.repeat([0, 1], 500), 7, lanes)
    kept, replaced = after.numbers.reshape(2, 500)
    assert kept - 1 == pytest.approx(3 * replaced) and len(set(kept)) == 500
    assert np.array_equal(reward[:500], reward[500:])


@pytest.mark.parametrize("rounded", [round, np.round])
def test_rounding_to_cents_is_pythons_own_and_needs_no_call_for_each_copy(rounded):
    copies = Copies(Simulator(0.0, [0], lambda s, a, rng: (s, 0)), [0])
    cents = copies.function(lambda price: rounded(price, 2))
    for prices in (np.random.default_rng(0).normal(0, 50, 999), np.arange(999) / 200):  # with ties
        assert copies.row_calls == 0
        given = cents(Batch.of(prices := prices.tolist(), copies.shapes)).labels()
        assert given == [rounded(price, 2) for price in prices]
    assert copies.row_calls == 999


def test_a_rule_goes_many_at_a_time():
    copies = Copies(Simulator((0, 0), [0], lambda s, a, rng: (s, 0)), [0])
    states = [(stock, due) for stock in range(9) for due in range(4)]

    def rule(state):
        return "wait" if state[1] == 3 else max(0, 6 - sum(state))

    assert copies.function(rule)(Batch.of(states, copies.shapes)).labels() == [*map(rule, states)]


@pytest.mark.parametrize(
    "step",
    [
        lambda s, a, rng: (0, random.random() < 1e-9),
        lambda s, a, rng, log=[]: (0, log.append(s) or len(log) > 1e9),
        lambda s, a, rng: (0, len(str(rng.normal()))),
    ],
)
def test_what_a_trace_would_get_wrong_is_left_to_plain_calls(step):
    copies = Copies(Simulator(0, [0], step), [0])
    with pytest.raises(OneAtATime, match=r"test_copies.py, line"):
        copies.step(copies.starts(0, np.arange(1000)), np.zeros(1000, int), 0)
