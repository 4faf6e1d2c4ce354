"""`tabq.tune`, against closed forms and against each candidate's own evaluation."""

import csv
import json
import math
import runpy
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from scipy import stats

import tabq
from tabq import TabqError
from tabq.evaluation.tuning.parameters import parameters_in

OPERATIONS = Path(__file__).parents[2] / "examples" / "operations.py"


def sell(_, order, rng):
    return 0, 5 * min(order, rng.poisson(6)) - 2 * order, True


NEWSVENDOR = tabq.Simulator(0, range(12), sell, gamma=1)
SAMPLED = replace(NEWSVENDOR, exact=False)
BEST_ORDER = int(stats.poisson.ppf(3 / 5, 6))  # the critical fractile
both = pytest.mark.parametrize("problem", [NEWSVENDOR, SAMPLED], ids=["model", "sampled"])
quick = partial(tabq.tune, steps=500_000)


@pytest.fixture(autouse=True)
def few_episodes(evaluation_steps):
    evaluation_steps(3000)


def profit(order):
    return 5 * sum(stats.poisson.sf(range(order), 6)) - 2 * order


def always(state, order):
    return order


def test_the_capped_base_stock_rule(tmp_path):
    own = runpy.run_path(OPERATIONS)
    shop, rule = own["LostSales"](2, 4), own["capped_base_stock"]
    tuned = tabq.tune(shop, rule, level=range(10, 19), cap=range(3, 8), average=True)
    assert tuned.best == {"level": 17, "cap": 5} and tuned.act((3, 11)) == 3
    assert tuned.value == pytest.approx(-4.405732, abs=1e-6)
    assert tuned.grade.regret == pytest.approx(4.405732 - 4.395295, abs=2e-6)
    assert "0.24% short of optimal" in str(tuned) and not tuned.warnings
    tuned.save(tmp_path / "rule.py")
    assert runpy.run_path(tmp_path / "rule.py")["act"]((3, 11)) == 3
    for each in tuned.tried[::11]:
        plainly = tabq.evaluate(shop, partial(rule, **each.arguments), average=True)
        assert each.value == pytest.approx(plainly.value)


@both
@pytest.mark.parametrize(
    ("rule", "values", "steps"),
    [
        (always, range(12), 1e6),
        (lambda s, order: math.floor(order), (0, 11.9), 3e5),
        (lambda s, order: len(order), ["x" * n for n in range(12)], 1e6),
        (lambda s, order: order[0], [[3], [6], [9]], 1000),
        (lambda s, order: {order: 1.0}, range(3, 10, 3), 1000),
        (lambda s, order: order // 1000, range(12_000), 3e5),
    ],
    ids=["whole", "real", "text", "unhashable", "chances", "too many to list"],
)
def test_each_kind_of_parameter_finds_the_critical_fractile(problem, rule, values, steps):
    tuned = tabq.tune(problem, rule, order=values, steps=steps)
    assert tuned.act(0) == BEST_ORDER
    if tuned.grade.exact:
        assert tuned.value == pytest.approx(profit(BEST_ORDER))
    else:
        assert tuned.value == pytest.approx(
            profit(BEST_ORDER), abs=tuned.grade.high - tuned.grade.low
        )


def test_a_real_parameter_reaches_a_smooth_peak():
    # A change of state pays 1, so a toss earns 2p(1 - p) a step.
    lamp = tabq.Simulator(0, [0, 1], lambda s, a, rng: (a, float(a != s)))
    tuned = tabq.tune(lamp, lambda s, p: {0: p, 1: 1 - p}, p=(0.1, 0.8), average=True)
    assert tuned.best["p"] == pytest.approx(0.5, abs=1e-3)
    assert tuned.value == pytest.approx(
        0.5, abs=1e-6
    ) and tuned.grade.optimal_value == pytest.approx(1)


def test_the_winner_is_valued_on_draws_that_did_not_choose_it():
    """All are worth 0, so the best of 200 in the race would look far better than it is."""

    def lottery(_, ticket, rng):
        return 0, math.sin((ticket + 1) * 2 * math.pi * rng.random()), True

    problem = tabq.Simulator(0, range(200), lottery, exact=False)
    tuned = tabq.tune(problem, always, order=range(200), steps=1000)
    assert abs(tuned.value) < tuned.grade.high - tuned.grade.low < 0.02
    assert tuned.value == tabq.evaluate(problem, tuned).value


def test_shared_draws_show_a_difference_far_below_the_noise():
    def noisy(_, order, rng):
        return 0, rng.normal(0, 1000) - abs(order - 7) / 1000, True

    tuned = quick(tabq.Simulator(0, range(12), noisy, exact=False), always, order=range(12))
    assert tuned.best == {"order": 7} and not any(each.is_close for each in tuned.tried[1:])


def test_a_problem_that_settles_slowly_is_raced_for_longer(monkeypatch):
    monkeypatch.setattr("tabq.evaluation.tuning.contests.SHORT_RUN", 100)
    monkeypatch.setattr("tabq.evaluation.episodes.LONGEST_EPISODE", 500)

    def invest(age, is_building, rng):
        return min(age + 1, 99) * is_building, 1 + is_building * (age - 70) / 70

    problem = tabq.Simulator(0, [0, 1], invest, exact=False)
    assert quick(problem, always, order=[0, 1], average=True).best == {"order": 1}


def test_an_environment_is_raced_one_step_at_a_time():
    def push(observation, gain):
        return int(observation[2] + gain * observation[3] > 0)

    assert tabq.tune("CartPole-v1", push, gain=[-1, 0, 0.5], steps=500).best == {"gain": 0.5}


@both
def test_candidates_that_fail_take_no_part(problem):
    tuned = quick(problem, lambda s, parts: 12 // parts, parts=range(-1, 5))
    assert tuned.best == {"parts": 2} and tuned.summary()["failed"] == 3
    errors = {each.arguments["parts"]: each.error for each in tuned.tried}
    assert "ZeroDivisionError" in errors[0] and "not one of the actions" in errors[1]
    assert "3 failed" in tuned.warnings[0]
    with pytest.raises(TabqError, match=r"Every candidate failed.*for whole numbers give a range"):
        quick(problem, always, order=(1, 9))


@pytest.mark.parametrize("exact", [True, False])
def test_a_forbidden_action_counts_only_where_the_rule_leads(exact):
    def climb(rung, rise, rng):
        return rung + rise, rung

    ladder = tabq.Simulator(0, lambda rung: [0, 1][: 1 + (rung < 4)], climb, gamma=0.9, exact=exact)
    tuned = quick(ladder, lambda rung, stop: int(rung != stop), stop=range(7))
    assert tuned.best == {"stop": 4}
    assert [each.arguments["stop"] for each in tuned.tried if each.error] == [5, 6]


@pytest.mark.parametrize("exact", [True, False])
def test_a_rule_may_count_the_steps_left(exact):
    def save(pot, spend, rng):
        return (1, pot) if spend else (2 * pot, 0)

    problem = tabq.Simulator(1, [0, 1], save, exact=exact, max_states=99)
    problem = replace(problem, step=lambda pot, spend, rng: save(min(pot, 8), spend, rng))
    tuned = quick(
        problem, lambda pot, at, steps_left: int(steps_left == at), at=range(5), horizon=4
    )
    assert (tuned.best, tuned.value, tuned.act(8, steps_left=1)) == ({"at": 1}, 8, 1)


def test_a_best_at_the_end_of_its_range_is_pointed_out():
    assert "end of its range" in tabq.tune(NEWSVENDOR, always, order=range(4)).warnings[0]


@both
def test_saved_and_loaded(problem, tmp_path):
    files = [tmp_path / "tuned.npz", tmp_path / "tuned.csv"]
    tuned = quick(problem, always, order=range(13), out=files, plot=tmp_path / "tuned.png")
    loaded = tabq.load(files[0])
    assert loaded.summary() == tuned.summary() and str(loaded) == str(tuned)
    if not tuned.grade.exact:
        with pytest.raises(TabqError, match="Give it again"):
            loaded.act(0)
        loaded.rule = always
    assert loaded.act(0) == BEST_ORDER
    first, *_, last = csv.DictReader(files[1].read_text("utf-8").splitlines())
    assert (first["order"], float(first["value"])) == (str(BEST_ORDER), tuned.value)
    assert (last["order"], last["value"]) == ("12", "") and last["error"]


def test_the_command(command):
    arguments = ["--env-arg", "lead=2", "--env-arg", "penalty=4", "--average", "--json"]
    arguments += ["--param", "level=16..18", "--param", "cap=4,5"]
    done = command("tune", f"{OPERATIONS}:LostSales", f"{OPERATIONS}:capped_base_stock", *arguments)
    assert json.loads(done.stdout)["best"] == {"level": 17, "cap": 5}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("10..12", range(10, 13)),
        ("-10..10..5", range(-10, 11, 5)),
        ("0:1", (0, 1)),
        ("0.5..2.5", (0.5, 2.5)),
        ("3, 5", [3, 5]),
        ("fifo,true,1e3", ["fifo", True, 1000.0]),
        ("(1,2),(3,4)", [(1, 2), (3, 4)]),
        ("7", [7]),
    ],
)
def test_values_on_the_command_line(text, values):
    assert parameters_in(f"x={text}") == {"x": values}


@pytest.mark.parametrize(
    ("rule", "given", "message"),
    [
        (always, {}, "values to try for order"),
        (always, {"ordr": [1]}, "Did you mean order"),
        (always, {"order": range(0)}, "no values"),
        (always, {"order": (2, 1)}, "must be below"),
        (always, {"param": "order=0:9:3"}, "Only whole numbers take a step"),
        (always, {"param": ["order=1", "order=2"]}, "each parameter once"),
        (lambda s, gamma=1: 1, {"gamma": [1]}, "a setting of tabq too"),
        (3, {"order": [1]}, "A rule is a function"),
    ],
)
def test_bad_input(rule, given, message):
    with pytest.raises(TabqError, match=message):
        tabq.tune(NEWSVENDOR, rule, **given)


def test_a_parameter_may_share_a_settings_name():
    assert tabq.tune(NEWSVENDOR, lambda s, start: start, start=range(9)).best == {
        "start": BEST_ORDER
    }


def test_a_candidate_that_always_loses_by_the_same_amount_is_told_from_the_winner():
    def step(day, action, rng):
        return day + 1, action + rng.random(), day == 2

    noisy = tabq.Simulator(0, [0, 1], step, gamma=1, exact=False)
    tuned = tabq.tune(noisy, lambda day, level: int(day < level), level=range(5), steps=600)
    assert 8 <= tuned.tried[-1].episodes < 300
    assert {each.arguments["level"] for each in tuned.tried if each.is_close} == {3, 4}
