from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import NamedTuple

import numpy as np
import pytest

import tabq
from tabq import Simulator, TabqError
from tabq.problems.sources import open_problem

SHOP = """
start = 0
def actions(stock):
    return range(0, 5 - stock)
def step(stock, order, rng):
    sold = min(stock + order, int(rng.integers(3)))
    left = stock + order - sold
    return left, 4 * sold - order - 2 * (order > 0) - 0.5 * left + NOISE
"""


@pytest.fixture
def shops(tmp_path):
    """With noise that has to be sampled, and without."""
    for name, noise in (("noisy.py", "rng.normal(0, 0.2) * rng.normal()"), ("plain.py", "0")):
        (tmp_path / name).write_text(SHOP.replace("NOISE", noise))
    return tmp_path / "noisy.py", tmp_path / "plain.py"


def test_it_is_learned_in_its_own_labels_and_says_why(shops):
    run = tabq.train(shops[0], gamma=0.9, steps=20_000)
    graded = tabq.grade(shops[1], run, gamma=0.9)
    assert graded.relative_regret < 0.05
    assert run.grade.value == pytest.approx(graded.value, abs=run.grade.high - run.grade.low)
    assert all(stock + order <= 4 for stock, order in zip(*_tried(run), strict=True))
    assert "from rng.normal, is used as a number, at noisy.py, line 8" in str(
        run.summary()["notes"]
    )
    assert "to 4: order 0" in str(run)
    with pytest.raises(TabqError, match=r"no model.*line 8.*would make it exact"):
        tabq.solve(shops[0])


def _tried(run):
    rows, columns = np.nonzero(run.visits)
    return [run.states[row] for row in rows], [run.actions[column] for column in columns]


def test_workers_give_what_one_process_gives(shops):
    run = tabq.train(shops[0], gamma=0.5, steps=300, seed=1)
    swept = tabq.compare(shops[0], gamma=0.5, steps=300, seeds=2, workers=2)
    assert [row["value"] for row in swept.rows() if row["seed"] == 1] == [run.grade.value]


@dataclass(frozen=True)
class Tank:
    level: int
    is_open: bool


def tank(**details):
    def step(tank, flow, rng):
        return Tank((tank.level + flow) % 6, rng.normal() > 0), tank.level, tank.level == 5

    def actions(tank):
        return [1, 2][: 1 + tank.is_open]

    return Simulator(Tank(0, False), actions, step, exact=False, **details)


def test_it_restarts_in_any_state_that_it_has_seen_even_from_a_file(tmp_path):
    first = tabq.train(tank(costs=True, gamma=0.5), steps=400, out=tmp_path / "run.npz")
    assert first.summary()["cost"] > 0 and first.settings["gamma"] == 0.5
    live = tabq.train(tank(costs=True), steps=1, resume=tmp_path / "run.npz").training.live
    assert live.can_restart and len(first.states) == 12
    for row, state in enumerate(first.states):
        observation, mask = live.restart(row)
        assert (observation, mask.tolist()) == (state, [True, state.is_open])
        assert live.step(0)[1] == -state.level


class Job(NamedTuple):
    size: int


class Shift(IntEnum):
    DAY, NIGHT = 0, 1


@dataclass(frozen=True, kw_only=True)
class Desk:
    job: Job


@pytest.mark.parametrize(
    "state_of",
    [
        lambda n: Desk(job=Job(n)),
        lambda n: (0, Job(n)),
        lambda n: (Job(1),) * n,
        lambda n: (n, Shift(n % 2)),
    ],
)
def test_a_state_from_a_file_has_its_own_types_at_any_depth(state_of, tmp_path, brief_evaluation):
    def step(state, action, rng):
        return state_of(int(rng.integers(3))), 0, rng.random() < 0.5

    desk = Simulator(state_of(0), [0, 1], step, exact=False)
    first = tabq.train(desk, steps=100, out=tmp_path / "run.npz")
    live = tabq.train(desk, steps=1, resume=tmp_path / "run.npz").training.live
    restarted = {repr(live.restart(row)[0]) for row in range(len(first.states))}
    assert restarted == {repr(state_of(n)) for n in range(3)}


def test_its_table_is_graded_from_a_file_that_names_states_by_their_text(tmp_path):
    run = tabq.train(tank(gamma=0.5), steps=1000, out=tmp_path / "q.csv")
    graded = tabq.grade(tank(gamma=0.5), tmp_path / "q.csv")
    chosen = [run.act(state) for state in run.states]
    assert 2 in chosen and [graded.act(state) for state in run.states] == chosen


Fare = Enum("Fare", {"LOW": 10, "USUAL": 20, "HIGH": 30})


@pytest.mark.parametrize("fares", [[10, 20, 30], list(Fare)])
def test_a_run_resumes_in_its_own_order_of_actions(fares, tmp_path):
    def step(state, fare, rng):
        return 1 - state, getattr(fare, "value", fare) + rng.normal(), state == 1

    def train(actions, steps, **more):
        return tabq.train(
            Simulator(0, actions, step, time_limit=9, exact=False), steps=steps, **more
        )

    train(fares, 100, out=tmp_path / "run.npz")
    for _ in range(2):
        run = train(fares[::-1], 100, resume=tmp_path / "run.npz", out=tmp_path / "run.npz")
    assert np.array_equal(run.q, train(fares, 300).q) and run.act(0) == fares[2]


def test_hidden_state_forbids_restarts():
    days = []

    def step(state, action, rng):
        days.append(state)
        return 0, len(days) % 7

    assert not open_problem(Simulator(0, [0], step)).can_restart


def test_an_action_far_from_the_start_is_found():
    def step(place, action, rng):
        return (place + 1 if action == "on" else 0), rng.normal()

    far = Simulator(0, lambda place: ["on", "back"] if place < 40 else ["jump"], step)
    assert open_problem(far).actions == ["on", "back", "jump"]


def test_measured_states_can_be_binned():
    def step(heat, power, rng):
        return 0.5 * heat + power + rng.normal(0, 0.2), -abs(heat + 2 * power)

    run = tabq.train(
        Simulator(0.0, [-1, 0, 1], step), bins=5, ranges="-2.5:2.5", gamma=0.1, steps=3000
    )
    assert [run.act(heat) for heat in (-2.0, 0.1, 2.0)] == [1, 0, -1]
    assert "heat under -1.5" in str(run)


def test_endless_growth_is_refused_here_too():
    grows = Simulator((0, 0), [0], lambda s, a, rng: ((0, s[1] + 1), rng.normal()), max_states=3000)
    with pytest.raises(TabqError, match=r"without end: state\[1\]"):
        tabq.train(grows, algorithm="q-learning")


def test_endless_growth_stops_a_table_but_not_the_playing_of_a_rule():
    def step(miles, action, rng):
        return (0, 3) if action == "replace" else (miles + 1, miles)

    engine = Simulator(0, ["keep", "replace"], step, gamma=0.5, max_states=2000)
    # From 0 miles it earns 0 and then 3, again and again.
    assert tabq.evaluate(engine, lambda miles: ["keep", "replace"][miles]).value == pytest.approx(
        2, 1e-4
    )
    with pytest.raises(TabqError, match=r"grow without end.*Cap it.*`tabq train` can still"):
        tabq.solve(engine)
    with pytest.raises(TabqError, match=r"grow without end.*Cap it.*fitted-q"):
        tabq.train(engine, algorithm="q-learning")
