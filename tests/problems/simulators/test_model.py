import functools
import itertools
import random
import time
from collections import defaultdict, namedtuple
from dataclasses import dataclass
from pathlib import Path
from random import randrange

import numba
import numpy as np
import pytest
from scipy import stats

import tabq
from tabq import Simulator, TabqError
from tabq.problems.simulators.building import limits
from tabq.problems.simulators.building.model import exact_model
from tabq.problems.simulators.reasons import NotExact
from tabq.progress import watching

EXAMPLES = Path(__file__).parents[3] / "examples" / "simulators.py"
RARE = 1e-7  # no sample of real steps would show it


@pytest.mark.parametrize(
    ("name", "arguments", "states", "value"),
    [
        ("Inventory", {}, 325, -469.073910),
        ("Inventory", {"penalty": 9, "most": 28}, 435, -684.170140),
        ("Seats", {}, 31, 2255.939400),
        ("Battery", {}, 1320, 937.681996),
        ("Servers", {}, 44, 283.805754),
    ],
)
def test_the_examples_have_their_known_optima(name, arguments, states, value):
    best = tabq.solve(f"{EXAMPLES}:{name}", env_arg=arguments)
    assert (len(best.states), best.value) == (states, pytest.approx(value, abs=2e-6))


def test_the_stated_error_covers_the_tail():
    cubes = Simulator(0, ["go"], lambda s, a, rng: (0, rng.geometric(0.5) ** 3))
    best = tabq.solve(cubes, gamma=0.75)
    assert abs(best.value - 26 * 4) <= best.bound < 1e-8
    assert "Tails" in best.summary()["notes"][0]


@pytest.mark.parametrize("start", [{1: 0.25, 2: 0.75}, lambda rng: 1 + (rng.random() < 0.75)])
def test_a_start_may_be_random(start):
    once = Simulator(start, [1, 2], lambda s, a, rng: (None, s * a, True), costs=True)
    assert tabq.solve(once).summary()["cost"] == pytest.approx(1.75)


def test_parts_take_their_names_from_the_code_and_keep_them(tmp_path):
    def step(state, order, rng):
        stock, day = state
        return (min(stock + order, 1), rng.integers(2)), day

    tabq.solve(Simulator((0, 0), [0, 1], step), out=tmp_path / "run.npz")
    best = tabq.load(tmp_path / "run.npz")
    assert (best.states.names, best.actions.names) == (("stock", "day"), ("order",))
    point = namedtuple("point", "x y")
    model = exact_model(
        Simulator(point(0, 0), [0], lambda s, a, rng: (point(rng.integers(2), s.x), 1))
    )
    assert model.states.names == ("x", "y")
    assert "np." not in repr(list(model.states))


def test_a_dataclass_is_found_again_in_a_saved_run(tmp_path):
    def step(tank, flow, rng):
        return Tank(np.int64(tank.level + flow) % 3), tank.level == 0

    best = tabq.solve(Simulator(Tank(0), [1, 2], step), out=tmp_path / "run.npz")
    loaded = tabq.load(tmp_path / "run.npz")
    assert [loaded.act(Tank(level)) for level in (1, 2)] == [2, 1]
    assert loaded.rules() == best.rules() and "np." not in repr(list(best.states))


class Keeper:
    def __init__(self):
        self.own, self.python = np.random.default_rng(0), random.Random(0)
        self.calls, self.log, self.flag, self.wear = 0, [], False, [np.zeros(2)]
        self.demands = itertools.count()

    def counts(self, s, a, rng):
        self.calls += 1
        return 0, self.calls > 1e9

    def logs(self, s, a, rng):
        self.log.append(s)
        return 0, len(self.log) > 1e9

    def toggles(self, s, a, rng):
        self.flag = not self.flag
        return 0, (rng.random() < 0.5) + self.flag

    def redraws(self, s, a, rng):
        reward, self.flag = self.flag, rng.random() > 1 - RARE  # the last branch puts it back
        return 0, reward

    def draws_a_trait(self, rng):
        self.flag = rng.random() > 1 - RARE
        return 0

    def wears(self, s, a, rng):
        self.wear[0][1] += 1
        return 0, self.wear[0][1] > 1e9

    def only_tallies(self, s, a, rng):
        self.calls += 1
        self.log.append(s)
        return 0, rng.integers(3)


def closure():
    day = 0

    def step(s, a, rng):
        nonlocal day
        day += 1
        return 0, day > 1e9

    return step


def swallows(s, a, rng):
    try:
        return 0, rng.normal() ** 2
    except:  # noqa: E722
        return 0, 0


def helper():
    return random.random() < RARE


@numba.njit
def compiled():
    return np.random.random() < RARE


keeper = Keeper()
NOT_EXACT = [
    (lambda s, a, rng: (0, rng.normal() ** 2), r"rng.normal, is used as a.*line \d+ .*rng.normal"),
    (lambda s, a, rng: (0, 1 / rng.gamma(3) if rng.random() < RARE else 0), "rng.gamma"),
    (swallows, "rng.normal"),
    (lambda s, a, rng: (0, max(rng.normal(), 0)), "in the reward, and is also compared"),
    (lambda s, a, rng: (0, rng.pareto(1.5)), "no finite variance"),
    (lambda s, a, rng: (0, round(rng.pareto(2))), "more than 100,000 ways"),
    (lambda s, a, rng: (0, rng.vonmises(0, 1) > 0), "rng.vonmises cannot be followed"),
    (lambda s, a, rng: (rng.random(), 0), "used as a number"),
    (lambda s, a, rng: (0, np.log(rng.random())), "used as a number"),
    (lambda s, a, rng: (0, rng.random(2).sum() < 1), "compared with another"),
    (lambda s, a, rng: (0, rng.random() < rng.random()), "compared with another"),
    (lambda s, a, rng: (0, isinstance(rng.random(), float)), "a real step"),
    (lambda s, a, rng: (0, rng.spawn(1)[0].random() < RARE), "rng.spawn"),
    (lambda s, a, rng: (0, np.random.Generator.random(rng) < RARE), "cannot be followed"),
    (lambda s, a, rng: (0, helper()), r"from `random`.*return random.random"),
    (lambda s, a, rng: (0, randrange(10**9) == 0), r"from `random`, at .*randrange"),
    (lambda s, a, rng: (0, np.random.rand() < RARE), r"from `np.random`.*np.random.rand"),
    (lambda s, a, rng: (0, stats.bernoulli.rvs(RARE)), r"from `np.random`.*bernoulli"),
    (lambda s, a, rng: (0, keeper.own.random() < RARE), "`own`, a generator"),
    (lambda s, a, rng: (0, keeper.python.random() < RARE), "`python`, a generator"),
    (lambda s, a, rng: (0, np.random.default_rng().random() < RARE), "numbers of its own"),
    (lambda s, a, rng: (0, compiled()), "compiled code|`np.random`"),
    (lambda s, a, rng: (0, time.time() < 0), "the clock"),
    (lambda s, a, rng: (0, next(keeper.demands) > 1e9), "hidden state: `demands`"),
    (Keeper().counts, r"hidden state: `calls`.*self.calls \+= 1"),
    (Keeper().logs, "hidden state: `log`"),
    (Keeper().toggles, "hidden state"),
    (Keeper().redraws, "hidden state: `flag`"),
    (Keeper().wears, "hidden state: `wear`"),
    (closure(), "hidden state: `day`"),
    (lambda s, a, rng: (0, rng.integers(10**9)), "more than 100,000 ways"),
    (lambda s, a, rng: (0, rng.integers(4000) * rng.integers(400)), "000 ways, at .* line"),
    (lambda s, a, rng: (0, 1.9 ** rng.geometric(0.5)), "in the tail"),
    (lambda s, a, rng: (0, range(25)[rng.poisson(2)]), "chance of .*IndexError"),
]


@pytest.mark.parametrize(("step", "reason"), NOT_EXACT)
def test_it_is_never_falsely_exact(step, reason):
    with pytest.raises(NotExact, match=f"(?:{reason}).*would make it exact"):
        exact_model(Simulator(0, ["go"], step))


def test_what_start_sets_is_hidden_state():
    patient = Keeper()
    with pytest.raises(NotExact, match="hidden state: `flag`"):
        exact_model(Simulator(patient.draws_a_trait, [0], lambda s, a, rng: (0, patient.flag)))


def test_a_change_in_one_of_many_objects_is_seen():
    shelves = [Tank(level) for level in range(5000)]

    def step(s, a, rng):
        shelves[-1].level += a
        return 0, shelves[0].level

    assert exact_model(Simulator(0, [0], step)).n_states == 1
    with pytest.raises(NotExact, match="hidden state: `level`"):
        exact_model(Simulator(0, [1], step))


def test_too_large_a_model_is_not_built():
    ring = functools.partial(Simulator, (0, 0), [1], lambda s, a, rng: ((0, rng.integers(90)), 1))
    with pytest.raises(NotExact, match=r"50 states, and state\[1\] takes at least 90"):
        exact_model(ring(max_states=50))
    with pytest.raises(NotExact, match="too many branches"):
        exact_model(ring(max_branches=1000))


def test_a_far_limit_is_not_taken_for_endless_growth():
    def step(queue, action, rng):
        return min(queue + 1, 2500), 1

    with pytest.raises(NotExact, match="more than 2,000 states"):
        exact_model(Simulator(0, [0], step, max_states=2000))


def test_a_model_that_would_not_fit_is_refused_early(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: (30_000_000, "this machine has {} free"))
    with pytest.raises(TabqError, match=r"would not fit: the \d+,\d+ states.*6 parts.*tabq train"):
        tabq.solve(EXAMPLES.with_name("operations.py:LostSales"), env_arg={"lead": 6}, average=True)


def test_a_long_build_tells_its_progress_and_can_be_stopped():
    def stop(done, planned, words):
        if done > 1000:
            raise KeyboardInterrupt(words)

    with watching(stop), pytest.raises(KeyboardInterrupt, match="states found"):
        tabq.solve(EXAMPLES.with_name("operations.py:LostSales"), env_arg={"lead": 6}, average=True)


@pytest.mark.parametrize(
    ("name", "settings", "value"),
    [
        ("CarRental", {}, 574.94832),
        ("Bookings", {}, 13853.9536),
        ("Perishable", {"env_arg": {"life": 3}}, -1479.0589),
        ("LostSales", {"average": True}, -6.83594),
    ],
)
def test_standard_problems_of_real_size(name, settings, value):
    best = tabq.solve(EXAMPLES.with_name(f"operations.py:{name}"), **settings)
    assert best.value == pytest.approx(value, rel=1e-6) and len(best.problem.notes) == 1


def test_the_clock_has_no_say_in_whether_a_model_is_built(monkeypatch):
    hours = itertools.count(0, 3600)
    for clock in ("monotonic", "perf_counter", "process_time", "time"):
        monkeypatch.setattr(time, clock, lambda: next(hours))
    assert exact_model(Simulator(0, [0], lambda s, a, rng: (rng.integers(9), s))).n_states == 9
    with pytest.raises(TabqError, match="without end"):
        exact_model(Simulator((0, 0), [0], counts_days, max_states=3000))


def test_tallies_caches_and_unused_generators_do_no_harm():
    prices, worth = defaultdict(int, {1: 3}), functools.cache(lambda n: n)

    def step(s, a, rng=None):
        rng = np.random.default_rng() if rng is None else rng
        return 0, worth(prices[rng.integers(3)])

    for each in (step, Keeper().only_tallies):
        assert tabq.solve(Simulator(0, ["go"], each), gamma=0.5).value == pytest.approx(2)


@dataclass(unsafe_hash=True)
class Tank:
    level: int


def fills(tank, action, rng):
    tank.level += 1
    return tank, 0


def divides(stock, order, rng):
    return min(stock + 1, 5), 1 / (3 - stock)


def counts_days(state, action, rng):
    stock, day = state
    return (rng.integers(9), day + 1), stock


@pytest.mark.parametrize(
    ("start", "actions", "step", "message"),
    [
        (0, [7], divides, r"state 3 with action 7.*model.py, line \d+ .*3 - stock.*ZeroDivision"),
        (0, lambda s: [][s], divides, r"actions\(0\) failed at test_model.py.*IndexError"),
        (lambda rng: 1 / 0, [0], divides, "start failed at test_model.py"),
        (0, [0], lambda s, a, rng: (0, rng.poisson(-1)), r"line \d+ .*ValueError: lam"),
        (0, [0], lambda s, a, rng: (0, rng.choice(2, p=[0.5, 0.6])), "do not sum to 1"),
        (Tank(0), [0], fills, r"Tank\(level=0\).*changed its state in place"),
        ([0], [0], divides, "not hashable.*in place"),
        ({"stock": 5}, [0], divides, "cannot be a dict"),
        (0, [0], lambda s, a, rng: ([s], 0), r"\[0\], which is not hashable"),
        (0, [4], lambda s, a, rng: (s, np.nan), "state 0 with action 4, returned the reward nan"),
        (0, [0], lambda s, a, rng: (s, None), "the reward None"),
        (0, [0], lambda s, a, rng: ((1, float("nan")), 0), "NaN equals nothing"),
        (0, [0], lambda s, a, rng: (s, 0, False, False, {}), "must return"),
        (0, [0], lambda s, a, rng: (s, 0, {}), "as done"),
        (0, [0], lambda s, a: (s, 0), r"function of \(state, action, rng\)"),
        (0, 3, divides, "actions must give a list"),
        (0, [], divides, "no actions"),
        ((0, 0), [0], counts_days, r"without end: `day`, state\[1\], was still growing"),
        ((0, ""), ["ab"], lambda s, a, rng: ((0, s[1] + a), 0), r"end: state\[1\]"),
    ],
)
def test_a_faulty_simulator_gets_a_clear_error(start, actions, step, message):
    with pytest.raises(TabqError, match=message):
        tabq.solve(Simulator(start, actions, step, max_states=3000))
