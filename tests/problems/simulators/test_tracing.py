"""Models built many states at a time, against the same ones built a plain call at a time."""

import builtins
import enum
import functools
import itertools
import math
import operator
import random
from collections import Counter, deque, namedtuple
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar
from unittest import mock

import numpy as np
import pytest
import step_functions
from scipy import stats
from step_functions import COSTS, MEANS, PRICES, STYLES, rounds

import tabq
from tabq import Simulator, TabqError
from tabq.problems.identity import is_same_model
from tabq.problems.simulators.building import model, pieces
from tabq.problems.simulators.building.model import exact_model
from tabq.problems.simulators.copies import Copies
from tabq.problems.simulators.reasons import NotExact
from tabq.problems.simulators.tracing.batches import Batch


def both_ways(simulator):
    """Whether it went many at a time. Either way, the model must be that of plain calls, with no
    help from the last check, which rests on samples."""
    with mock.patch.object(model, "verify"):
        many, plain = (exact_model(simulator, few_calls) for few_calls in (0, math.inf))
    assert sorted(map(repr, many.states)) == sorted(map(repr, plain.states))
    assert is_same_model(plain, many)
    return len(many.notes) == 1


@pytest.mark.parametrize("parts", STYLES)
def test_ordinary_code_goes_many_at_a_time(parts):
    names = dict(vars(step_functions)), dict(vars(builtins))
    assert both_ways(Simulator(*parts))
    for before, now in zip(names, (vars(step_functions), vars(builtins)), strict=True):
        assert before.keys() == now.keys() and all(map(operator.is_, before.values(), now.values()))


def compares_by_identity(s, a, rng):
    is_low = s < 2
    return (s + 1) % 5, 1 if is_low is True else 0


def beyond_a_float(s, a, rng):
    return (s + 1) % 5, (s * 2**26 * 2**27 + 1) % 3


def changes_a_copy(s, a, rng):
    costs = COSTS.copy()
    first = costs[s % 4, 1]
    costs[1:] = 0
    return (s + 1) % 5, first


class Wrapped:
    def __init__(self, n):
        self.n = n

    def __eq__(self, other):
        return self.n == other.n

    def __hash__(self):
        return hash(self.n)

    def __repr__(self):
        return f"<{self.n}>"

    def counted(self):
        return np.array([self.n > np.int64(2), self.n > np.int64(3)]).sum()


UNUSUAL = [
    changes_a_copy,
    lambda s, a, rng: ((s + 1) % 5, Wrapped(s).counted()),
    lambda s, a, rng: ((s + 1) % 5, np.sum([np.int64(s) > 2, np.int64(s) > 3]) + np.mean([s, 1])),
    compares_by_identity,
    beyond_a_float,
    lambda s, a, rng: ((s + 1) % 5, (3 ** (30 * s) + 1) % 7),
    lambda s, a, rng: ((s + 1) % 5, len(f"{7**s}")),
    lambda s, a, rng: ((s + 1) % 5, stats.poisson.pmf(s, 2)),
    lambda s, a, rng: ((s + 1) % 5, float(np.float32(0.1) * s + np.int8(3))),
    lambda s, a, rng: ((s + 1) % 5, (np.int64(s) > 1) + (np.int64(s) > 2)),
    lambda s, a, rng: ((s + 1) % 5, [1, None, 2, None, 3][s] or 7),
    lambda s, a, rng: ((s + 1) % 5, {3: 2}.get(s, 0) + (s in MEANS) + (s == "2")),
    lambda s, a, rng: ((s + 1) % 5, math.log(s, 2) // 1 if s else math.inf > s),
]


@pytest.mark.parametrize("step", UNUSUAL)
def test_pythons_meaning_holds(step):
    both_ways(Simulator(0, [0], step))


def counting(reward, by=1):
    """It starts at the int 0, whatever it counts by."""
    return Simulator(0, [0], lambda s, a, rng: ((s + by) % 7, reward(s)))


def changed(change):
    def reward(s):
        change(array := np.array([s, 3]), s)
        return array.sum()

    return reward


THREE, STACK, SCRATCH = 3, [1, 2, 3], 0
NARROW, TEXTS = np.arange(7, dtype=np.uint8) % 2, dict(enumerate(".#..#.."))


def puts_a_list_back(s):
    STACK.insert(0, 1)
    found = STACK[s % 3]
    STACK.pop(0)
    return found


def scratch():
    return SCRATCH


def puts_a_global_back(s):
    global SCRATCH
    SCRATCH = s
    found, SCRATCH = scratch(), 0
    return found


@pytest.mark.parametrize(
    "reward",
    [
        lambda s: np.array([s, 1]).sum(),
        lambda s: np.maximum(s, 0).item(),
        lambda s: np.array([min(int(s), 2.5), 2 ** (3 - int(s))]).sum(),
        lambda s: isinstance(min(int(s), 2.5), int) + (type(max(int(s), 2.5)) is float),
    ],
)
def test_an_int_in_one_state_may_be_a_float_in_another(reward):
    assert both_ways(counting(reward, by=0.5))


@pytest.mark.parametrize(
    "reward",
    [
        changed(lambda array, s: operator.setitem(array, slice(None), array / 2)),
        changed(lambda array, s: operator.setitem(array, array > 4, 0)),
        changed(lambda array, s: operator.setitem(np.asarray(array), 1, s)),
        changed(lambda array, s: array.fill(s / 2)),
        lambda s: np.sum(np.array([s, 3]), where=[False, True]) + np.array([s / 2]).sum(dtype=int),
        lambda s: np.full_like(np.array([s]), s / 2)[0] + np.roll(np.append([s, 1], s), 1)[0],
        lambda s: np.array([s / 2]).astype(np.array([s]).dtype)[0],
        lambda s: np.where(s > 2, True, False) + np.where(s > 4, True, False),
        lambda s: np.sum(np.array([s] * 10) * 0.1) >= s,
        lambda s: np.array([s + 1, s + 2, 3, 7]) @ np.array([0.1, 0.7, 0.3, 1.1]),
        lambda s: np.mean(np.array([s, 2], np.int32) * 3),
        lambda s: NARROW[s] + (TEXTS[s] == "#"),
        puts_a_list_back,
        puts_a_global_back,
    ],
)
def test_arrays_and_tables_keep_their_meaning(reward):
    assert both_ways(counting(reward))


@dataclass(frozen=True)
class Level:
    n: int

    def is_high(self):
        return (self.n > 3) is True


@pytest.mark.parametrize(
    "simulator",
    [
        counting(lambda s: s is THREE),
        counting(lambda s: True is (s > 2)),
        Simulator(Level(0), [0], lambda s, a, rng: (Level((s.n + 1) % 7), s.is_high())),
        counting(lambda s: min(5, math.inf * (s - 6)) > 1),
        counting(lambda s: (np.array([s], np.int32) * np.int32(2**29))[0]),
    ],
)
def test_what_columns_cannot_do_is_left_to_plain_calls(simulator):
    with np.errstate(over="ignore"):
        both_ways(simulator)


def test_a_row_may_be_drawn_from_an_array():
    places = np.array([[0, 1], [2, 0], [1, 1]])
    assert both_ways(Simulator((0, 0), [0], lambda s, a, rng: (tuple(rng.choice(places)), s[0])))


def test_equal_states_are_one_state_and_classes_are_told_apart():
    idle, busy = namedtuple("Idle", "n"), namedtuple("Busy", "n")
    weather = enum.IntEnum("Weather", "WET FINE")

    def works(state, action, rng):
        return (busy(5), 1) if isinstance(state, idle) else (idle(0), 7)

    def changes(state, action, rng):
        return ((state[0] + 1) % 3, weather(rng.integers(1, 3))), sum(state)

    assert both_ways(Simulator(idle(0), [0], works))
    assert both_ways(Simulator((0, 1), [0], changes))


def test_a_trace_that_fails_the_last_check_is_not_blamed_on_the_user():
    def swallows(s):
        try:
            return np.add.at(array := np.array([s]), 0, s) or array[0]
        except TypeError:  # which only a traced array raises
            return 0

    mdp = exact_model(counting(swallows), few_calls=0)
    assert mdp.reward.tolist() == [0, 2, 4, 6, 8, 10, 12] and "traced" in mdp.notes[1]


def test_a_dealer_who_draws_until_17_is_exact():
    cards = [*range(1, 11), 10, 10, 10]

    def step(first, action, rng):
        hand = [first]
        while sum(hand) < 17:
            hand.append(int(rng.choice(cards)))
        return first, sum(hand) > 21, True

    @functools.cache
    def busts(total):
        return total > 21 if total >= 17 else sum(busts(total + card) for card in cards) / 13

    assert tabq.solve(Simulator(0, [0], step), gamma=1).value == pytest.approx(busts(0), 1e-12)


def test_an_option_that_cannot_be_followed_is_not_the_users_error():
    with pytest.raises(NotExact, match="standard_normal, with a dtype"):
        exact_model(Simulator(0, [0], lambda s, a, rng: (0, rng.standard_normal(dtype="f"))))


def test_a_state_may_hold_objects_of_the_users_own():
    def step(state, action, rng):
        return (Wrapped((state[0].n + state[1]) % 4), int(rng.integers(3))), state[1]

    assert both_ways(Simulator((Wrapped(0), 0), [0], step))


def test_a_large_map_goes_many_at_a_time():
    def step(place, move, rng):
        x, y = (min(max(a + b, 0), 199) for a, b in zip(place, move, strict=True))
        return (x, y), -1, x == y == 199

    best = tabq.solve(Simulator((0, 0), [(0, 1), (1, 0), (0, -1), (-1, 0)], step, gamma=1))
    assert (len(best.states), best.value, len(best.problem.notes)) == (200 * 200, -398, 1)


def test_the_report_names_the_line_that_slowed_it():
    def step(s, a, rng):
        bonus = len(str(s))
        return (s + a) % 4000, bonus

    mdp = exact_model(Simulator(0, [3**k for k in range(8)], step))
    assert mdp.n_states == 4000 and "`bonus = len(str(s))`" in mdp.notes[1]


class Ledger:
    """No twin can stand in for a class, nor for an object with a length."""

    log: ClassVar = []
    by_state: ClassVar = {}

    def __init__(self):
        self.latest, self.every = deque(maxlen=10**6), ()

    def __len__(self):
        return 1

    def step(self, s, a, rng, *, kept=[]):  # noqa: B006
        Ledger.log.append(s)
        type(self).by_state[s] = a
        self.latest.append(s)
        self.every += (s,)
        kept.append(s)
        return (s + 1) % 9, s if s > 4 else 0


def test_what_a_traced_call_writes_past_its_twin_is_undone():
    ledger = Ledger()
    simulator = Simulator(0, [0], ledger.step)
    assert both_ways(simulator)
    copies = Copies(simulator, [0])
    copies.step(Batch.of(range(9), copies.shapes), np.zeros(9, int), 0)
    logs = (Ledger.log, ledger.latest, ledger.every, ledger.step.__kwdefaults__["kept"])
    assert len({tuple(log) for log in logs}) == 1
    assert {*map(type, itertools.chain(*logs, Ledger.by_state, Ledger.by_state.values()))} == {int}


def test_undoing_a_write_splits_no_path():
    class Counted:
        latest: ClassVar = {"state": 0}

        def step(self, s, a, rng):
            type(self).latest["state"] = s
            return s + 1, 0

    copies = Copies(Simulator(0, [0], Counted().step), [0])
    copies.step(Batch.of(range(9), copies.shapes), np.zeros(9, int), 0)
    assert copies.n_paths == 1


def test_a_traced_number_is_never_left_in_the_users_things():
    class Shop:
        same = functools.cache(lambda self, n: n)

    seen, worth, shop = [], functools.cache(lambda n: 2 * n), Shop()
    visits, kept = Counter(), SimpleNamespace(log=[])

    def step(s, a, rng):
        seen.append(s)
        kept.log.append(s)
        visits[s] += 1
        return shop.same((s + 1) % 9), worth(s)

    assert both_ways(Simulator(0, [0], step))
    cached = [*map(worth, range(9)), *map(shop.same, range(9))]
    assert {*map(type, [*seen, *visits, *kept.log, *cached])} == {int}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            lambda s, a, rng: (s + 1, 1 / (s + int(rng.integers(2)) - 7)),
            "state 6 .*ZeroDivisionError",
        ),
        (lambda s, a, rng: (s + 1, PRICES[s]), "state 4 with action 0.*IndexError"),
        (lambda s, a, rng: (s + 1, 0 * math.sqrt(5 - s)), "state 6 .*domain"),
        (lambda s, a, rng: (s + 1, rng.binomial(2, s / 3)), "state 4 .*ValueError"),
        (lambda s, a, rng: (s + 1, rng.normal(0, 3 - s)), "state 4 .*scale"),
        (lambda s, a, rng: (s + 1, 0, 2 * (s // 2)), "state 2 .*as done"),
        (lambda s, a, rng: (s + 1, 1e60 ** (s > 2) * 1e60), "state 3 .*finite number"),
    ],
)
def test_an_error_shows_its_line_and_a_state_that_causes_it(step, message):
    with pytest.raises(TabqError, match=message) as error:
        exact_model(Simulator(0, [0], step), few_calls=0)
    assert "test_tracing.py, line" in str(error.value)


def test_draws_that_do_not_affect_each_other_are_not_multiplied_out():
    def twelve_shops(state, action, rng):
        return 0, sum(k * min(rng.poisson(2), 3) for k in range(12))

    def eighty_customers(state, action, rng):
        return (came := sum(rng.random() < 0.3 for _ in range(80))), came**2

    each = 3 - sum((3 - k) * stats.poisson.pmf(k, 2) for k in range(3))
    for step, mean in ((twelve_shops, 66 * each), (eighty_customers, 80 * 0.21 + 24**2)):
        assert tabq.solve(Simulator(0, [0], step), gamma=0.5).value == pytest.approx(
            2 * mean, 1e-12
        )


@pytest.mark.parametrize("outcomes", [0, 10**9])
def test_merged_rewards_keep_their_mean_and_variance(outcomes):
    simulator = Simulator(0, range(2), rounds)
    sizes = pieces.Sizes(every_reward=0, reward_by_outcome=outcomes)
    merged, whole = exact_model(simulator, 0, sizes), exact_model(simulator, math.inf)
    assert merged.n_outcomes < whole.n_outcomes and merged.reward.ndim == (1 if outcomes else 2)
    assert is_same_model(whole, merged)


def generated(seed):
    """A step function of two small numbers, with draws, branches, look-ups and endings."""
    dice, names = random.Random(seed), ["x", "y", "a"]

    def number(depth=2):
        if not depth or dice.random() < 0.2:
            return dice.choice([*names, *names, "1", "2", "-3"])
        one, two = number(depth - 1), number(depth - 1)
        forms = (
            "({} + {})|({} - {})|({} * {})|min({}, {})|max([{}, {}])|abs({} - {})|({} % 3 + {})"
            "|({} < {})|int({} / 2 + {})|round({} * 0.5 + {})|(TABLE[{} % 4] + {})|({} or {})"
            "|({0} // {1} if {1} else 5)|math.floor({} / 3 - {})|int(np.clip({}, -1, 2) + {})"
            "|int(2 * np.array([min({}, 1.5), {}]).sum())|int(np.where({0} > 0, {0}, {1} / 2) * 2)"
            "|sum(sorted([{}, {}, 1])[1:])|({} in [{}, 2])|int(np.mean([{}, {}]).item() * 2)"
        )
        return dice.choice(forms.split("|")).format(one, two)

    def draw():
        forms = (
            "int(rng.integers(-1, 2))|rng.binomial(abs({}) % 3, 0.3)|min(rng.poisson(0.1), 2)"
            "|(rng.random() < 1 / (2 + abs({})))|int(rng.choice([2, 0], p=[0.4, 0.6]))"
            "|round(rng.uniform({}, 9) / 9)|(rng.normal({}) > 1)|int(min(rng.exponential(), 2))"
        )
        return dice.choice(forms.split("|")).format(f"{number(1)} % 5")

    lines = ["def step(state, a, rng):", "x, y = state"]
    for name in "pqr":
        lines.append(f"{name} = {draw() if dice.random() < 0.7 else number()}")
        names.append(name)
        if dice.random() < 0.5:
            lines.append(f"if {number(1)} > {number(1)}: {dice.choice(names)} = {number()}")
    noise = dice.choice(["", f" + {number(1)} * rng.normal(1, 2)"])
    done = dice.choice(["False", f"{number(1)} == 2"])
    after = f"(int({number()}) % 3, int({number()}) % 2)"
    lines.append(f"return {after}, 0.5 * {number()} - {number()}{noise}, {done}")
    names = {"math": math, "np": np, "TABLE": (2, 0, -1, 5)}
    exec("\n    ".join(lines), names)
    return names["step"]


@pytest.mark.parametrize("seed", range(10))
def test_generated_step_functions(seed):
    assert both_ways(Simulator({(0, 0): 0.5, (2, 1): 0.5}, [0, 1, 2], generated(seed)))
