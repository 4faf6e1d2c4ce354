"""`tabq.sweep`, on a newsvendor, whose answers have a closed form."""

import csv
import json

import numpy as np
import pytest
from scipy import stats

import tabq
from tabq import TabqError

SHOP = """
class Shop:
    start, actions, gamma = 0, range(14), 1

    def __init__(self, price=5, demand=6):
        self.price, self.demand = price, demand

    def step(self, state, order, rng):
        sold = min(order, rng.poisson(self.demand))
        return 0, self.price * sold - 2 * order, True, {"left": order - sold}
"""
exec(SHOP, names := {})
Shop = names["Shop"]


def best_order(price=5, demand=6):
    return int(stats.poisson.ppf(1 - 2 / price, demand))


def profit(order, price=5, demand=6):
    return price * sum(stats.poisson.sf(range(order), demand)) - 2 * order


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_each_value_beside_what_the_first_policy_earns(tmp_path):
    found = tabq.sweep(Shop, price=[5, 20, 5.01], demand=np.array([6, 3]), plot=tmp_path / "a.png")
    points = [{"price": p, "demand": d} for p in (5, 20, 5.01) for d in (6, 3)]
    assert [each["settings"] for each in found.scenarios] == points
    for each, point in zip(found.scenarios, points, strict=True):
        order = best_order(**point)
        assert each["value"] == pytest.approx(profit(order, **point))
        assert each["first_value"] == pytest.approx(profit(best_order(), **point))
        left = sum(stats.poisson.cdf(range(order), point["demand"]))
        assert each["measures"] == {"left": pytest.approx(left)}
        assert each["changed"] == (order != best_order())
        assert each["changes"] == [f"0: order {order}, not 6"] * (order != 6)
    assert "loses most with price 5, demand 3" in str(found)


def test_gamma_and_ties():
    """Waiting pays 2 a step later, which ties with 1 now at gamma 0.5."""
    steps = {(0, "now"): (0, 1, True), (0, "wait"): (1, 0, False)}
    problem = tabq.Simulator(0, ["now", "wait"], lambda s, a, rng: steps.get((s, a), (1, 2, True)))
    scenarios = tabq.sweep(problem, gamma=[0.9, 0.5, 0.2]).scenarios
    assert [each["loss"] for each in scenarios] == pytest.approx([0, 0, 1 - 0.4])
    assert [each["changed"] for each in scenarios] == [0, 0, 1]


def test_with_no_model_it_learns(command, tmp_path):
    (tmp_path / "shop.py").write_text(SHOP, "utf-8")
    arguments = ["--env-arg", "demand=6", "--env-arg", "demand=2", "--exact", "false"]
    arguments += ["--steps", 50_000, "--workers", 1, "--out", "what.csv", "--json"]
    done = command("sweep", "shop.py", *arguments)
    _, other = json.loads(done.stdout)["scenarios"]
    best = profit(best_order(demand=2), demand=2)
    assert other["value"] == pytest.approx(best, abs=other["high"] - other["low"])
    assert other["loss"] == pytest.approx(best - profit(6, demand=2), abs=0.1)
    assert other["changed"] == 1 and not other["exact"]
    assert json.loads(command("sweep", "shop.py", *arguments).stdout)["resumed"] == 2
    (tmp_path / "shop.py").write_text(SHOP.replace("- sold}", "- 2 * sold}"), "utf-8")
    assert "has changed since" in command("sweep", "shop.py", *arguments, status=2).stderr


def test_the_file_is_in_order_and_resumes(command, tmp_path):
    (tmp_path / "shop.py").write_text(SHOP, "utf-8")

    def sweep(*prices, verb="sweep", status=0):
        arguments = [word for price in prices for word in ("--env-arg", f"price={price}")]
        return command(verb, "shop.py", *arguments, "--out", "what.csv", "--json", status=status)

    sweep(9, 4)
    resumed = json.loads(sweep(9, 6, 4).stdout)
    assert resumed["resumed"] == 2 and resumed["scenarios"][2]["changes"]
    rows = rows_of(tmp_path / "what.csv")
    assert [row["price"] for row in rows] == ["9", "6", "4"]
    expected = [profit(best_order(price), price) for price in (9, 6, 4)]
    assert [float(row["value"]) for row in rows] == pytest.approx(expected)
    assert all(float(row["left"]) > 0 for row in rows)
    assert json.loads(sweep(9, 6, 4).stdout)["resumed"] == 3  # which must leave every column
    for other in ({}, {"verb": "compare"}):  # another first policy, and another kind of file
        assert "already holds other results" in sweep(4, 6, 9, status=2, **other).stderr
    assert rows_of(tmp_path / "what.csv") == rows
    assert {path.name for path in tmp_path.glob("what*")} == {"what.csv"}


def test_a_first_policy_that_does_not_fit_costs_no_value():
    class Queue:
        actions, gamma = (0, 1), 0.5

        def __init__(self, lead):
            self.start = (0,) * lead

        def step(self, state, order, rng):
            return (*state[1:], order), state[0]

    found = tabq.sweep(Queue, lead=[1, 2])
    assert [each["value"] for each in found.scenarios] == pytest.approx([1, 0.5])
    assert np.isnan(found.scenarios[1]["loss"]) and "does not fit" in str(found)


@pytest.mark.parametrize(
    ("problem", "given", "message"),
    [
        (Shop, {"price": 4}, "one or two things, not 0"),
        (Shop, {"price": [3, 4], "demand": [1, 2], "gamma": [0, 1]}, "not 3"),
        (Shop, {"prise": [3, 4]}, "Did you mean price"),
        (Shop, {"price": []}, "empty"),
        (Shop, {"alpha": [0.1, 0.2]}, "Use compare"),
        ("nim", {"gamma": [0.9, 1]}, "--opponent"),
    ],
)
def test_bad_input(problem, given, message):
    with pytest.raises(TabqError, match=message):
        tabq.sweep(problem, **given)


def test_an_argument_or_a_measure_never_takes_a_figures_column(tmp_path):
    class Toll:
        start, actions, costs = 0, (0,), True

        def __init__(self, cost):
            self.fee = cost

        def step(self, state, action, rng):
            return 0, 2 * self.fee, True, {"value": 7, "=1+1": 0}

    row = next(tabq.sweep(Toll, cost=[1, 2], out=tmp_path / "toll.csv").rows())
    assert "'=1+1" in rows_of(tmp_path / "toll.csv")[0]
    assert [row[n] for n in ("cost_argument", "cost", "value", "value_measure")] == [1, 2, -2, 7]


def test_rows_are_not_kept_once_a_setting_is_left_out(tmp_path):
    tabq.compare("gridworld", steps=50, seeds=1, out=tmp_path / "runs.csv")
    with pytest.raises(TabqError, match="already holds other results"):
        tabq.compare("gridworld", seeds=1, out=tmp_path / "runs.csv")


def test_a_sweep_does_not_keep_a_measure_that_has_changed(tmp_path):
    (shop := tmp_path / "shop.py").write_text(SHOP)
    asked = {"env_arg": {"price": [5, 9]}, "out": tmp_path / "s.csv", "workers": 1}
    tabq.sweep(shop, **asked)
    shop.write_text(SHOP.replace("order - sold}", "100 * (order - sold)}"))
    with pytest.raises(TabqError, match="has changed since"):
        tabq.sweep(shop, **asked)


class Desk:
    """Its arguments are named like settings of tabq."""

    start, actions = 0, (0,)

    def __init__(self, fee=1, bonus=0, workers=1):
        self.pay = workers * (fee + bonus)

    def step(self, state, action, rng):
        return 0, self.pay, True


@pytest.mark.parametrize("name", ["bonus", "workers"])
def test_an_argument_is_never_taken_for_the_setting_of_that_name(name):
    with pytest.raises(TabqError, match=f"{name} is an argument of Desk.*env_arg"):
        tabq.sweep(Desk, fee=[1, 2], **{name: 2})
    found = tabq.sweep(Desk, fee=[1, 2], env_arg={name: 2}, **{name: 1})
    assert [each["value"] for each in found.scenarios] == {"bonus": [3, 4], "workers": [2, 4]}[name]


def test_an_argument_keeps_its_column_beside_the_setting_of_that_name(brief_evaluation):
    found = tabq.sweep(Desk, env_arg={"bonus": [3, 4]}, bonus=1, exact=False, steps=10)
    assert [(row["bonus_argument"], row["bonus"]) for row in found.rows()] == [(3, 1), (4, 1)]


def test_an_endless_loss_is_no_percentage():
    class Doors:
        start, actions, gamma = 0, ("left", "right"), 1

        def __init__(self, way):
            self.way = way

        def step(self, state, action, rng):
            return 0, -1, action == self.way

    verdict = tabq.sweep(Doors, way=["left", "right"]).report().page.verdict
    assert "infinite" in verdict and "%" not in verdict
