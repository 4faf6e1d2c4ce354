"""The stand-in generator, against SciPy's laws and against NumPy's own draws."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from tabq.problems.simulators.draws.branches import Branches
from tabq.problems.simulators.draws.generator import stand_in


def law(draw):
    branches, found = Branches(), Counter()
    rng = stand_in(branches, np.random.PCG64(0))
    for chance, value in branches.follow(lambda: draw(rng)):
        found[described(value)] += chance
    return found


def described(value):
    """Its type counts too: two NumPy truths add up to True, and two of Python's to 2."""
    return type(value).__name__, np.shape(value), *np.ravel(value).tolist()


@pytest.mark.parametrize(
    ("name", "arguments", "truth"),
    [
        ("poisson", (5,), stats.poisson(5)),
        ("poisson", (0,), stats.poisson(0)),
        ("poisson", (900.5,), stats.poisson(900.5)),
        ("binomial", (10, 0.06), stats.binom(10, 0.06)),
        ("binomial", (5000, 0.7), stats.binom(5000, 0.7)),
        ("binomial", (0, 0.5), stats.binom(0, 0.5)),
        ("binomial", (4, 1), stats.binom(4, 1)),
        ("geometric", (0.05,), stats.geom(0.05)),
        ("geometric", (1,), stats.geom(1)),
        ("negative_binomial", (6.5, 0.3), stats.nbinom(6.5, 0.3)),
        ("negative_binomial", (0.4, 0.2), stats.nbinom(0.4, 0.2)),
        ("hypergeometric", (7, 3, 5), stats.hypergeom(10, 7, 5)),
        ("hypergeometric", np.int8([20, 30, 10]), stats.hypergeom(50, 20, 10)),
        ("hypergeometric", np.int16([300, 700, 200]), stats.hypergeom(1000, 300, 200)),
        ("hypergeometric", np.uint32([4, 9, 3]), stats.hypergeom(13, 4, 3)),
        ("poisson", np.float32([27.3]), stats.poisson(float(np.float32(27.3)))),
        ("logseries", (0.8,), stats.logser(0.8)),
        ("zipf", (9,), stats.zipf(9)),
    ],
)
def test_a_law_has_scipys_chances_and_loses_no_tail_that_counts(name, arguments, truth):
    found = law(lambda rng: getattr(rng, name)(*arguments))
    values = [key[2] for key in found]
    assert list(found.values()) == pytest.approx(truth.pmf(values), rel=1e-9, abs=0)
    beyond = np.arange(1, 3000)
    assert truth.pmf(max(values) + beyond).sum() + truth.pmf(min(values) - beyond).sum() < 1e-19


def shuffled(rng):
    cards = [1, 2, 2]
    rng.shuffle(cards)
    return cards


def thirds(rng):
    u = rng.uniform(2, 5)
    return 0 if u < 3 else 1 if 2.5 < u <= 3.5 else 2


def tries(rng):
    count = 1
    while rng.random() >= 0.6:
        count += 1
    return count


DRAWS = [
    lambda rng: rng.integers(3),
    lambda rng: rng.integers(-1, 1, endpoint=True, dtype=np.int8),
    lambda rng: rng.integers([1, 3], 5, size=(1, 2)),
    lambda rng: rng.choice(3),
    lambda rng: rng.choice(["a", "b", "c"], p=[0.2, 0, 0.8]),
    lambda rng: rng.choice([(0, 1), (2, 3)]),
    lambda rng: rng.choice([[0, 1, 2], [3, 4, 5]], size=2, axis=1),
    lambda rng: rng.choice(3, size=2, replace=False, p=[0.6, 0.3, 0.1]),
    lambda rng: rng.choice([5, 6, 7], (1, 2), False),
    lambda rng: rng.poisson([0.2, 0.5]),
    lambda rng: rng.binomial(np.int64(2), 0.3, size=2),
    lambda rng: rng.multinomial(3, [0.1, 0.2, 0.7]),
    lambda rng: rng.multinomial(1, [0.3, 0.7, 0], size=2),
    lambda rng: rng.multivariate_hypergeometric([2, 1, 3], 3),
    lambda rng: rng.multivariate_hypergeometric(np.int8([2, 100, 100]), 1),
    lambda rng: (rng.random(2)[0] < 0.5) + (rng.uniform([0, 0], 1)[1] < 0.5),
    lambda rng: (rng.random() < 0.5) + (rng.uniform(0, 1) < 0.5),
    lambda rng: rng.permutation(3),
    lambda rng: rng.permuted([[1, 2], [3, 4]], axis=1),
    lambda rng: rng.random() < 0.3,
    lambda rng: np.float64(0.3) > rng.random(),
    lambda rng: rng.random(3) < [0.1, 0.5, 1],
    lambda rng: rng.random() > np.array([0.2, 0.7]),
    lambda rng: int(np.searchsorted([0.2, 0.7, 1], rng.random())),
    lambda rng: int(stats.binom.rvs(2, 0.3, random_state=rng)),
    shuffled,
    thirds,
    tries,
]


@pytest.mark.parametrize("draw", DRAWS)
def test_the_branches_are_what_numpy_draws(draw):
    found, rng, n = law(draw), np.random.default_rng(0), 2000
    seen = Counter(described(draw(rng)) for _ in range(n))
    assert sum(found.values()) == pytest.approx(1, abs=1e-14)
    assert set(seen) <= set(found)
    for value, chance in found.items():
        low, high = stats.binom.interval(1 - 1e-6, n, min(chance, 1)) if chance > 1e-4 else (0, 6)
        assert low <= seen[value] <= high
