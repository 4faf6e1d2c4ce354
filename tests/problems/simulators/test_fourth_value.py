"""Durations and measures from a step function."""

import math

import numpy as np
import pytest
from scipy import integrate, stats
from timed_problems import Admission, queue

import tabq
from tabq import Simulator, TabqError
from tabq.problems.identity import is_same_model
from tabq.problems.simulators.building.model import exact_model
from tabq.problems.simulators.building.verification import Mismatch, verify
from tabq.problems.simulators.copies import Copies
from tabq.problems.simulators.reasons import NotExact
from tabq.problems.sources import open_problem


def shop(stock, order, rng):
    demand, late = rng.poisson(2), rng.binomial(2, 0.3)
    more = {"lost": max(demand - stock, 0) + late, "orders": order > 0, "duration": 1 + late}
    if demand > stock + 3:
        more["angry"] = 2 * rng.random()
    return min(max(stock - demand, 0) + order, 5), -stock, False, more


def replacement(age, action, rng):
    life = 3 * rng.weibull(2)
    if life < action:
        return (age + 1) % 3, -5, False, {"duration": life + rng.exponential(age + 1)}
    return 0, -1, False, {"duration": action}


@pytest.mark.parametrize(
    "simulator", [Simulator(0, range(3), shop), Simulator(0, [1, 2], replacement), queue()]
)
def test_many_at_a_time_gives_the_model_of_plain_calls(simulator):
    many, plain = (exact_model(simulator, few_calls) for few_calls in (0, math.inf))
    assert len(many.notes) == 1 and is_same_model(plain, many)
    assert many.measures.keys() == plain.measures.keys()
    for name, means in plain.measures.items():
        assert many.measures[name] == pytest.approx(means)
    kept = (each.sum_by_pair(each.probability * each.discounts(0.7)) for each in (many, plain))
    assert next(kept) == pytest.approx(next(kept))


@pytest.mark.parametrize("name", ["duration", "wear"])
@pytest.mark.parametrize(
    "amount", [lambda rng: 2, lambda rng: 2 * rng.integers(3), lambda rng: rng.exponential(2)]
)
def test_a_model_is_held_against_real_durations_and_measures(name, amount):
    def scaled(factor):
        return Simulator(0, [0], lambda s, a, rng: (0, 1, False, {name: factor * amount(rng)}))

    mdp = exact_model(scaled(1))
    squares = dict.fromkeys(mdp.measures, np.array([[8.0]]))  # at most
    verify(scaled(1), mdp, squares)
    with pytest.raises(Mismatch):
        verify(scaled(1.25), mdp, squares)


@pytest.mark.parametrize("few_calls", [0, math.inf])
def test_a_rare_large_measure_is_no_mismatch_but_one_from_outside_is(few_calls):
    def step(state, action, rng):
        loss = 1e7 * (rng.random() < 1e-7) + rng.binomial(1, 1e-6) * rng.lognormal(9, 2)
        return (state + 1) % 5, 1, False, {"loss": loss}

    assert exact_model(Simulator(0, [0], step), few_calls).measures["loss"].min() > 1

    def cheats(state, action, rng):
        return 0, 1, False, {"loss": int(isinstance(rng.normal(), float))}

    with pytest.raises(NotExact, match="a real step"):
        exact_model(Simulator(0, [0], cheats), few_calls)


def test_another_law_with_the_same_mean_duration_is_another_model():
    fixed, drawn = (
        exact_model(
            Simulator(0, [0], lambda s, a, rng, it=it: (0, 1, False, {"duration": it(rng)}))
        )
        for it in (lambda rng: 2, lambda rng: rng.exponential(2))
    )
    assert not is_same_model(fixed, drawn)


def test_a_measure_is_its_mean_for_each_pair():
    measures = exact_model(Simulator(0, range(3), shop), 0).measures
    assert measures["lost"][1, 2] == pytest.approx(1 + math.exp(-2) + 0.6)
    assert measures["angry"][1, 2] == pytest.approx(stats.poisson.sf(4, 2))
    assert measures["orders"][1].tolist() == pytest.approx([0, 1, 1])


def test_a_duration_that_also_decides_the_next_state():
    mdp, life = exact_model(Simulator(0, [2], replacement)), stats.weibull_min(2, scale=3)
    failed = integrate.quad(lambda t: 0.5**t * life.pdf(t), 0, 2)[0] / (1 + math.log(2))
    kept = np.bincount(mdp.next_state[:2], (mdp.probability * mdp.discounts(0.5))[:2])
    assert kept == pytest.approx([life.sf(2) / 4, failed], rel=1e-12)
    hours = integrate.quad(life.sf, 0, 2)[0] + life.cdf(2)
    assert mdp.expected_duration[0, 0] == pytest.approx(hours, rel=1e-12)


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda rng: rng.uniform(1, 4), stats.uniform(1, 3)),
        (lambda rng: rng.triangular(1, 2, 6), stats.triang(0.2, 1, 5)),
        (lambda rng: rng.lognormal(0, 1.5), stats.lognorm(1.5)),
        (lambda rng: rng.gamma(2, 3) + rng.gamma(1.5, 3), stats.gamma(3.5, scale=3)),
        (lambda rng: max(rng.exponential(2), 0), stats.expon(scale=2)),
    ],
)
def test_the_mean_discount_under_a_continuous_law(draw, law):
    mdp = exact_model(Simulator(0, [0], lambda s, a, rng: (0, 1, False, {"duration": draw(rng)})))
    expected = law.expect(lambda t: 0.8**t, epsabs=1e-13, epsrel=1e-13, limit=200)
    assert mdp.discounts(0.8) == pytest.approx([expected], rel=1e-10)


def test_copies_and_worlds_give_each_steps_own_numbers():
    live = open_problem(simulator := Simulator(0, range(3), shop, exact=False))
    copies, lanes = Copies(simulator, live.actions), np.arange(20_000)
    stepped = copies.step(copies.starts(0, lanes), lanes % 3, 1)
    assert set(stepped.duration) == {1, 2, 3}
    assert stepped.measures["lost"].mean() == pytest.approx(2.6, abs=0.05)
    assert stepped.measures["angry"].mean() == pytest.approx(stats.poisson.sf(3, 2), abs=0.015)
    assert (stepped.measures["orders"] == (lanes % 3 > 0)).all()
    live.reset(0)
    live.step(1)
    assert live.last_duration in (1, 2, 3) and live.last_measures["orders"] == 1


def test_a_models_world_draws_its_durations():
    world = exact_model(queue()).world()
    hours = [(world.reset(seed), world.step(0), world.last_duration)[2] for seed in range(2000)]
    assert stats.kstest(hours, stats.expon(scale=0.5).cdf).statistic < 0.06


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    ("more", "words"),
    [
        (lambda s: (False, {"duration": -1}), "-1 as 'duration', which must be one finite number"),
        (lambda s: (False, {"lost": "many"}), "'many' as 'lost'"),
        (lambda s: (False, {"lost": math.nan}), "nan as 'lost'"),
        (lambda s: (False, 2.5), "a fourth value that is not a dict"),
        (lambda s: ({"duration": 1},), "a dict as done"),
        (lambda s: (False, {"duration": 1} if s else {}), "gave a duration, unlike earlier steps"),
    ],
)
def test_a_bad_fourth_value(more, words, exact):
    with pytest.raises(TabqError, match=words):
        open_problem(Simulator(0, [0], lambda s, a, rng: (1 - s, 1, *more(s)), exact=exact))


def test_a_step_that_ends_needs_no_duration():
    def step(state, action, rng):
        return (1, 8, True) if state else (1, 0, False, {"duration": 3})

    assert tabq.solve(Simulator(0, [0], step), gamma=0.5).value == pytest.approx(1)


class ByEvents(Admission):
    def step(self, state, action, rng):
        return super().step(state, action, rng)[:2]


@pytest.mark.parametrize("exact", [True, False])
def test_a_waiting_time_with_no_duration_is_pointed_to(exact):
    def notes(problem):
        return " ".join(open_problem(problem, exact=exact).notes)

    def wear(miles, action, rng):
        driven = rng.exponential(3.5)
        return 0, -driven

    assert "waiting time, at timed_problems.py" in notes(ByEvents())
    assert "waiting time" not in notes(Admission()) + notes(Simulator(0, [0], wear))
