"""Continuous draws that are only compared, rounded or added to the reward, against SciPy's laws."""

import math

import numpy as np
import pytest
from scipy import stats

import tabq
from tabq import Simulator
from tabq.problems.simulators.building.model import exact_model
from tabq.problems.simulators.draws.families import FAMILIES
from tabq.problems.simulators.reasons import NotExact

LAWS = {
    "normal": ((3, 2), stats.norm(3, 2)),
    "logistic": ((1, 0.5), stats.logistic(1, 0.5)),
    "laplace": ((-1, 0.7), stats.laplace(-1, 0.7)),
    "gumbel": ((2, 1.5), stats.gumbel_r(2, 1.5)),
    "exponential": ((2.5,), stats.expon(scale=2.5)),
    "rayleigh": ((2,), stats.rayleigh(scale=2)),
    "gamma": ((4, 0.5), stats.gamma(4, scale=0.5)),
    "wald": ((2, 5), stats.invgauss(2 / 5, scale=5)),
    "lognormal": ((1, 0.3), stats.lognorm(0.3, scale=math.e)),
    "beta": ((2, 5), stats.beta(2, 5)),
    "triangular": ((1, 2, 5), stats.triang(1 / 4, 1, 4)),
    "weibull": ((1.5,), stats.weibull_min(1.5)),
    "pareto": ((7,), stats.lomax(7)),
    "power": ((3,), stats.powerlaw(3)),
    "chisquare": ((3,), stats.chi2(3)),
    "f": ((5, 30), stats.f(5, 30)),
    "standard_t": ((12,), stats.t(12)),
    "standard_cauchy": ((), stats.cauchy()),
    "uniform": ((1, 3.5), stats.uniform(1, 2.5)),
}


def law(draw, few_calls=math.inf):
    """Every model is also held against NumPy's own draws before it is returned."""
    model = exact_model(Simulator("start", [0], lambda s, a, rng: (draw(rng), 0, True)), few_calls)
    found = {}
    for chance, value, _, _ in model.outcomes("start", 0):
        found[value] = found.get(value, 0) + chance
    return found


def test_every_family_is_tried():
    assert FAMILIES.keys() <= LAWS.keys()


@pytest.mark.parametrize("name", LAWS)
def test_a_scaled_clipped_and_rounded_draw_has_its_laws_chances(name):
    arguments, truth = LAWS[name]
    found = law(lambda rng: round(min(max(1 - 2 * getattr(rng, name)(*arguments), -6), 4)))
    at_least = [1, *truth.cdf((1 - (np.arange(-5, 5) - 0.5)) / 2), 0]
    expected = dict(zip(range(-6, 5), -np.diff(at_least), strict=True))
    assert found == pytest.approx({k: p for k, p in expected.items() if p}, rel=1e-9, abs=1e-15)


def compared_and_rounded(rng):
    x = rng.normal(0, 2)
    return x > 0.25, math.floor(x), round(x)


X = stats.norm(0, 2)


@pytest.mark.parametrize("few_calls", [0, math.inf])
@pytest.mark.parametrize(
    ("draw", "value", "chance"),
    [
        (lambda rng: int(rng.normal(0, 2)), 0, X.cdf(1) - X.cdf(-1)),
        (lambda rng: math.ceil(rng.normal(0, 2)), -12, X.cdf(-12) - X.cdf(-13)),
        (lambda rng: round(rng.normal(scale=2)), 15, X.sf(14.5) - X.sf(15.5)),
        (lambda rng: round(rng.normal(0, 2), 1), 0.3, X.cdf(0.35) - X.cdf(0.25)),
        (lambda rng: rng.normal(0, 2) // 3, 1, X.cdf(6) - X.cdf(3)),
        (lambda rng: abs(rng.normal(0, 2)) < 1, True, X.cdf(1) - X.cdf(-1)),
        (lambda rng: int(np.round(np.clip(rng.normal(0, 2), 0, 3))), 3, X.sf(2.5)),
        (lambda rng: np.floor(np.maximum(0, 2 * rng.standard_normal())), 0, X.cdf(1)),
        (lambda rng: rng.normal([0, 9], [2, 0]).round().astype(int).sum(), 9, 2 * X.cdf(0.5) - 1),
        (lambda rng: (rng.normal(0, 2, size=2) > 1).sum(), 2, X.sf(1) ** 2),
        (lambda rng: int(10 * rng.uniform(0.1, 0.7)), 6, 1 / 6),
        (compared_and_rounded, (True, 0, 0), X.cdf(0.5) - X.cdf(0.25)),
    ],
)
def test_the_ways_to_make_a_whole_number(draw, value, chance, few_calls):
    assert law(draw, few_calls)[value] == pytest.approx(chance, rel=1e-9, abs=0)


def test_noise_in_the_reward_counts_by_its_mean_and_is_still_sampled():
    def step(state, action, rng):
        return 0, 3 * rng.exponential(2) - rng.uniform(0, 6) / 2 + 1, True

    best = tabq.solve(Simulator(0, [0], step))
    assert best.value == pytest.approx(6 - 1.5 + 1)
    world = best.problem.world()
    world.reset(0)
    rewards = [world.step(0)[1] for _ in range(4000)]
    assert np.std(rewards) == pytest.approx(math.sqrt(36 + 9 / 12), rel=0.1)


def takings(rng, mean):
    return float(rng.normal(mean, 3))


class Stall:
    def __init__(self):
        self.days, self.mean = 0, 2

    def takings(self, rng):
        return float(rng.normal(self.mean, 3, size=1)[0])

    def step(self, s, a, rng):
        self.days += 1
        return (s + 1) % 2, s + self.takings(rng)

    def ages(self, s, a, rng):
        if rng.random() < 1e-9:
            self.mean += 1
        return s, self.takings(rng)


@pytest.mark.parametrize("few_calls", [0, math.inf])
@pytest.mark.parametrize(
    "step",
    [
        lambda s, a, rng: ((s + 1) % 2, float(s + rng.normal(2, 3))),
        lambda s, a, rng: ((s + 1) % 2, s + takings(rng, 2)),
        lambda s, a, rng: ((s + 1) % 2, s + np.float64(rng.normal(2, 3))),
        lambda s, a, rng: ((s + 1) % 2, s + rng.normal(2, 3, 1)[0].item()),
        Stall().step,
    ],
)
def test_float_leaves_a_draw_exact(step, few_calls):
    model = exact_model(Simulator(0, [0], step), few_calls)
    assert model.expected_reward.ravel() == pytest.approx([2, 3])
    assert model.noise == pytest.approx([3, 3]) and len(model.notes) == 1


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (lambda s, a, rng: (0, math.exp(takings(rng, 0))), "used as a number.*math.exp"),
        (lambda s, a, rng: (0, max(takings(rng, 0), 0)), "is also compared"),
        (lambda s, a, rng: (takings(rng, 0), 0), r"used as a number.*return float\("),
        (Stall().ages, "hidden state: `mean`"),
    ],
)
def test_float_hides_no_other_reason_to_sample(step, reason):
    with pytest.raises(NotExact, match=reason):
        exact_model(Simulator(0, [0], step))


@pytest.mark.parametrize("policy", ["random", "optimal"])
def test_a_log_has_the_simulators_own_noise(policy, tmp_path):
    waits = Simulator(0, [1, 2], lambda s, a, rng: (0, a * rng.exponential(), True))
    tabq.write_log(waits, tmp_path / "log.csv", policy=policy, epsilon=0, steps=500)
    log = np.genfromtxt(tmp_path / "log.csv", delimiter=",", names=True)
    assert log["reward"].min() > 0 and (log["action"] == 2).all() == (policy == "optimal")


def test_a_rare_loss_beside_noise_is_found():
    def step(state, action, rng):
        sales = rng.normal(100, 5)
        return 0, sales - (5 if action == "insure" else 4e6 * (rng.random() < 5e-6)), True

    best = tabq.solve(Simulator(0, ["insure", "go bare"], step))
    assert best.q[0] == pytest.approx([95, 80])


def test_a_false_mean_is_seen_through_the_noise():
    def step(state, action, rng):
        noise = rng.exponential()
        return 0, noise + 0.3 * isinstance(noise, float)  # as a stand-in for a draw is not

    with pytest.raises(tabq.TabqError, match="other chances"):
        tabq.solve(Simulator(0, [0], step))
