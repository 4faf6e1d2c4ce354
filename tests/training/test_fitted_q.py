import dataclasses
import math
from typing import NamedTuple

import numpy as np
import pytest

import tabq
from tabq import Simulator, TabqError
from tabq.learning.approximate.fitted.networks import Standardised
from tabq.learning.approximate.fitted.training import FittedTraining
from tabq.problems.simulators.tracing.batches import Batch
from tabq.problems.simulators.tracing.shapes import Shapes

pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("brief_evaluation")
FITTED = {"algorithm": "fitted-q"}
TRAINING = "tabq.learning.approximate.fitted.training"


@pytest.fixture(autouse=True)
def short_stages(monkeypatch):
    """A hundredth of a default run's work."""
    sizes = {"ROUNDS": 8, "FIRST_STATES": 1024, "ROAMERS": 256, "SHORT_LOOKS": (20,)}
    for name, size in sizes.items():
        monkeypatch.setattr(f"{TRAINING}.{name}", size)
    monkeypatch.setattr("tabq.training.fitted_job.MOST_STAGES", 2)
    monkeypatch.setattr("tabq.learning.approximate.fitted.stage.FIRST_FIT", 3)
    monkeypatch.setattr("tabq.evaluation.episodes.LONGEST_EPISODE", 200)
    for module in ("training.choosing", "learning.approximate.fitted.stage"):
        monkeypatch.setattr(f"tabq.{module}.USUAL_HORIZON", 12)
    monkeypatch.setattr("tabq.training.choosing.MOST_STEPS", 24)
    monkeypatch.setattr("tabq.evaluation.evaluation.gain_by_search", lambda *_: None)


@pytest.fixture
def shortest_stages(monkeypatch):
    """For tests that are not about how well it learns."""
    for name, size in {"ROUNDS": 3, "FIRST_STATES": 256, "ROAMERS": 128}.items():
        monkeypatch.setattr(f"{TRAINING}.{name}", size)
    monkeypatch.setattr("tabq.learning.approximate.fitted.stage.FIRST_FIT", 1)


def bets(after=lambda rng: rng.random(), actions=(0, 1), start=0.5):
    """A bet pays if the state is above a half."""

    def step(state, bets, rng):
        return after(rng), bets * ((state or 0) - 0.5)

    return Simulator(start, actions, step, gamma=0.5)


def offers(count=3, **more):
    """Take an offer from 0 to 1, or see another. With n left, the values are 1/2, 5/8, 89/128."""

    def step(state, action, rng):
        left, offer = state
        if action == "take" or left == 1:
            return state, offer, True
        return (left - 1, rng.random()), 0.0

    return Simulator(lambda rng: (count, rng.random()), ["take", "wait"], step, gamma=1, **more)


def test_it_is_chosen_for_real_numbers_and_finds_the_worked_thresholds(
    monkeypatch, evaluation_steps
):
    evaluation_steps(10_000)  # the trials must tell close policies apart
    monkeypatch.setattr("tabq.training.fitted_job.MOST_STAGES", 8)
    monkeypatch.setattr("tabq.training.fitted_job.DOUBLINGS", 1)
    run = tabq.train(offers())
    assert isinstance(run, tabq.FittedRun) and run.stopped == "no-gain"
    assert "still met a new state" in str(run)
    for left, threshold in ((2, 1 / 2), (3, 5 / 8)):
        assert run.act((left, threshold - 0.03)) == "wait"
        assert run.act((left, threshold + 0.03)) == "take"
        assert run.q_values((left, 0.4)) == pytest.approx([0.4, threshold], abs=0.03)


def test_a_table_stays_where_states_repeat_or_a_setting_asks_for_one():
    few = Simulator(0, [0, 1], lambda s, a, rng: (int(rng.integers(9)), a), exact=False)
    assert isinstance(tabq.train(few, steps=100), tabq.Run)
    for asked in ({"algorithm": "q-learning"}, {"alpha": 0.1}, {"bins": 3}, {"fallback": "take"}):
        assert isinstance(tabq.train(offers(), steps=100, **asked), tabq.Run)


def test_without_pytorch_it_says_what_to_install(monkeypatch):
    for module in ("training.choosing", "learning.approximate.inference"):
        monkeypatch.setattr(f"tabq.{module}.find_spec", lambda name: None)
    for asked in ({}, FITTED):
        with pytest.raises(TabqError, match=r"pip install 'tabq\[deep\]'"):
            tabq.train(offers(), **asked)


def test_stock_that_only_a_foolish_policy_piles_up_is_no_error():
    """The newsvendor's level is 7, for a demand of 0 to 9 and these costs."""

    def step(stock, order, rng):
        demand = int(rng.integers(10))
        left = stock + order - demand
        return max(left, 0), max(left, -3 * left)

    run = tabq.train(Simulator(0, range(12), step, costs=True), average=True)
    assert all(abs(run.act(stock) + stock - 7) <= 1 for stock in range(5))
    assert -run.grade.value == pytest.approx(3.7, rel=0.06)


def test_the_average_is_not_a_discount_in_disguise():
    """Building costs 400 once, and then pays 1 a step until it falls, after 1,000 on average. No
    discount below 0.998 would build."""

    def step(is_built, builds, rng):
        if is_built:
            return int(rng.random() > 0.001), 1.0
        return builds, -400.0 * builds

    problem = Simulator(lambda rng: int(rng.integers(2)), [0, 1], step)
    assert tabq.solve(problem, gamma=0.99).act(0) == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"{TRAINING}.ROUNDS", 30)
        patch.setattr("tabq.training.fitted_job.trial_values", lambda each, *_: [0.0] * len(each))
        run = tabq.train(problem, **FITTED, average=True)
    assert run.q_values(1)[0] - run.q_values(0)[0] > 1 / (1 - 0.98) + 5


def test_the_average_and_the_discount_go_by_time():
    """Jobs pay 3 for an hour's work, or 5 for two hours'."""

    def step(noise, job, rng):
        return rng.random(), (3, 5)[job], False, {"duration": 1 + job}

    problem = Simulator(0.5, [0, 1], step)
    assert tabq.train(problem, average=True).act(0.3) == 0
    q = tabq.train(problem, gamma=0.5).q_values(0.3)
    assert q == pytest.approx([3 + 0.5 * 5 / 0.75, 5 / 0.75], rel=0.02)


def test_a_horizon_counts_down():
    """Planting costs 1, and pays 0.4 in every later step: it is worth it with 4 or more left."""

    def step(trees, plants, rng):
        return trees + plants, 0.4 * trees - plants

    run = tabq.train(Simulator(0, [0, 1], step), **FITTED, horizon=6)
    assert run.grade.value == pytest.approx(1.0 + 0.6 + 0.2)


class Stall(NamedTuple):
    sky: str
    warmth: float
    is_holiday: bool


def test_text_truths_and_forbidden_actions():
    def start(rng):
        return Stall(["sun", "rain"][rng.integers(2)], rng.random(), rng.random() < 0.5)

    def actions(stall):
        return ["ice", "hats"] + ["tickets"] * stall.is_holiday

    def step(stall, goods, rng):
        takings = {"ice": 2 * stall.warmth, "hats": 3 * (stall.sky == "rain"), "tickets": 2.5}
        return start(rng), takings[goods]

    run = tabq.train(Simulator(start, actions, step, gamma=0.5))
    best = {("sun", False): "ice", ("sun", True): "tickets", ("rain", True): "hats"}
    assert {key: run.act(Stall(key[0], 0.7, key[1])) for key in best} == best
    assert run.act(("sun", 0.7, True)) == "tickets"


def test_a_rare_prize_counts_in_full():
    def step(noise, plays, rng):
        return noise, 400.0 * (rng.random() < 0.01) if plays else 1.0, True

    run = tabq.train(Simulator(lambda rng: rng.random(), [False, True], step))
    assert run.q_values(0.5) == pytest.approx([1, 4], abs=0.8)


def test_many_actions():
    def step(aim, guess, rng):
        return aim, -abs(guess - aim) + 20 * rng.normal(), True

    run = tabq.train(Simulator(lambda rng: 120 * rng.random(), range(121), step))
    assert all(abs(run.act(aim) - aim) <= 6 for aim in np.linspace(10, 110, 11))


def test_code_that_cannot_be_traced_is_called_plainly():
    def step(state, action, rng):
        left, offer = state
        if action == "take" or left == 1:
            return state, offer, True
        return (left - 1, float(rng.dirichlet([1, 1])[0])), 0.0

    run = tabq.train(dataclasses.replace(offers(2), step=step), **FITTED)
    assert "one at a time" in str(run)
    assert [run.act((2, offer)) for offer in (0.3, 0.7)] == ["wait", "take"]


def test_hidden_state_is_refused():
    class Till:
        start, actions, total = 0.5, (0, 1), 0

        def step(self, state, action, rng):
            self.total += action
            return rng.random(), self.total

    with pytest.raises(TabqError, match="total"):
        tabq.train(Till(), **FITTED)


@pytest.mark.parametrize(
    ("problem", "asked", "words"),
    [
        ("gridworld", {}, "not a step function"),
        (offers(), {"alpha": 0.1}, "alpha does not apply"),
        (offers(), {"bins": 4}, "bins does not apply"),
        (offers(), {"average": True, "gamma": 1}, "episodes end"),
    ],
)
def test_refusals(problem, asked, words):
    with pytest.raises(TabqError, match=words):
        tabq.train(problem, **FITTED, **asked)


def test_a_saved_run_goes_on_exactly_from_the_middle_of_a_stage(tmp_path, shortest_stages):
    whole = tabq.train(offers(), **FITTED, steps=35_000)
    first = tabq.train(offers(), **FITTED, steps=15_000, out=tmp_path / "run.npz")
    assert first.training.rounds and first.training.stages
    loaded = tabq.load(tmp_path / "run.npz")
    assert str(loaded).replace("run.npz", "").split()[:40] == str(first).split()[:40]
    assert (loaded.q_values((2, 0.3)) == first.q_values((2, 0.3))).all()
    rest = tabq.train(offers(), resume=tmp_path / "run.npz", steps=35_000 - first.steps)
    assert (rest.steps, rest.episodes) == (whole.steps, whole.episodes)
    ours, theirs = (run.training.functions["latest"].arrays("") for run in (rest, whole))
    assert all((ours[name] == theirs[name]).all() for name in theirs)


def test_ctrl_c_keeps_the_run(tmp_path, shortest_stages):
    def interrupt(done, *_):
        if done > 12_000:
            raise KeyboardInterrupt

    with pytest.raises(tabq.Interrupted) as stopped:
        tabq.train(offers(), **FITTED, out=tmp_path / "run.npz", progress=interrupt)
    assert tabq.load(tmp_path / "run.npz").act((3, 0.99)) == stopped.value.run.act((3, 0.99))


def test_a_run_is_held_against_the_users_rule_and_drawn(tmp_path):
    files = {"out": tmp_path / "run.npz", "plot": tmp_path / "run.png"}
    run = tabq.train(offers(), **FITTED, steps=50_000, baseline="take", **files)
    gain = tabq.load(files["out"]).baseline.gain
    assert gain == run.baseline.gain and files["plot"].stat().st_size
    assert math.isclose(gain.value, 89 / 128 - 1 / 2, abs_tol=2 * (gain.high - gain.low))


def test_compare_gives_the_run_that_train_does(monkeypatch):
    monkeypatch.undo()  # the workers are processes
    asked = FITTED | {"steps": 1}
    sure = Simulator(0, [0, 1], lambda state, action, rng: (state, action, True), gamma=1)
    compared = next(tabq.compare(sure, seeds=1, workers=1, **asked).rows())
    assert compared["steps"] == tabq.train(sure, **asked).steps > 1


def test_starts_with_no_actions_are_drawn_again():
    problem = bets(actions=lambda state: [0, 1] * (state > 0.3), start=lambda rng: rng.random())
    run = tabq.train(problem, **FITTED, steps=1)
    assert (run.act(0.35), run.act(0.9)) == (0, 1)


def test_an_action_that_the_search_missed_is_a_caution(monkeypatch, shortest_stages):
    monkeypatch.setattr("tabq.problems.simulators.sampled.QUIET_STEPS", 3)
    problem = bets(actions=lambda state: [0, 1] + [2] * (state > 0.99))
    run = tabq.train(problem, **FITTED, steps=1)
    assert any("offers 2" in note for note in run.notes) and run.act(0.995) == 1


@pytest.mark.parametrize(
    ("state_for", "number_in"),
    [
        (lambda x: 1e-200 * x, lambda state: 1e200 * state),
        (lambda x: (x, 1 + 2.3e-16 * (x > 0.99)), lambda state: state[0]),  # by rounding alone
    ],
)
def test_numbers_that_hardly_vary(state_for, number_in):
    def step(state, bets, rng):
        return state_for(rng.random()), bets * (number_in(state) - 0.5)

    run = tabq.train(Simulator(state_for(0.5), [0, 1], step, gamma=0.5), **FITTED, steps=1)
    assert [run.act(state_for(x)) for x in (0.2, 0.8)] == [0, 1]


def test_a_state_with_no_parts(shortest_stages):
    bandit = Simulator((), [0, 1], lambda state, arm, rng: (state, arm), gamma=0.5)
    assert tabq.train(bandit, **FITTED, steps=1).act(()) == 1


def test_values_look_the_whole_way_though_the_first_stage_is_kept(monkeypatch):
    """That stage discounts by 0.95, and so would say 20."""
    monkeypatch.setattr(
        "tabq.training.fitted_job.trial_values", lambda each, *_: [*range(len(each))]
    )
    problem = Simulator(0, [0, 1], lambda state, works, rng: (state, works), gamma=0.99)
    run = tabq.train(problem, **FITTED)
    idle, working = run.q_values(0)
    assert run.best_trial == run.trials[0] and working - idle == pytest.approx(1, abs=0.05)
    assert 30 < working <= 100  # two short stages do not get all the way


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    "during", [f"{TRAINING}.require_torch", "tabq.training.fitted_job.trial_values"]
)
def test_ctrl_c_at_the_start_or_in_a_trial_loses_nothing(during, tmp_path, shortest_stages):
    whole, path = tabq.train(bets(), **FITTED, steps=12_000), tmp_path / "run.npz"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(tabq.Interrupted):
        patch.setattr(during, interrupt)
        tabq.train(bets(), **FITTED, out=path)
    if not (saved := tabq.load(path)).steps:
        for use in (saved.report, lambda: saved.act(0.5)):
            with pytest.raises(TabqError, match="no policy"):
                use()
    assert tabq.train(bets(), resume=path, steps=12_000 - saved.steps).trials == whole.trials


def test_a_run_that_diverges_keeps_its_earlier_stage(tmp_path, monkeypatch, shortest_stages):
    first, path = tabq.train(bets(), **FITTED, steps=8000), tmp_path / "run.npz"
    assert (first.training.stages, first.training.rounds) == (1, 0)
    monkeypatch.setattr(type(first.training.settings), "learning_rate", 1e30, raising=False)
    with pytest.raises(TabqError, match="diverged"):
        tabq.train(bets(), resume=first, out=path)
    assert (tabq.load(path).q_values(0.9) == first.q_values(0.9)).all()


def test_slowing_down_in_a_stage_does_not_end_it(monkeypatch, shortest_stages):
    def then_slow(training, *limits):
        advance(training, *limits)
        if training.rounds and not training.slowed:
            training._slow_down("of a rare branch")

    advance = FittedTraining.advance
    monkeypatch.setattr(FittedTraining, "advance", then_slow)
    run = tabq.train(bets(), **FITTED, steps=5500)
    assert run.training.stages == 1 and len(run.trials) == 1 + bool(run.training.rounds)


def test_a_rare_form_of_state_that_was_met_keeps_its_place():
    states = Batch.of([0.1, 0.9, None], Shapes())
    encoder = Standardised.around(states.take(slice(2)))
    assert (encoder.encode_batch(states)[2] == encoder.encode(None)).all()
    assert (encoder.encode(None) != encoder.encode(0.0)).any()


def test_rounding_error_in_a_reward_sets_no_unit(monkeypatch):
    """A purchase changes today's wealth only by rounding, and pays tomorrow if above a half."""

    def step(state, bought, rng):
        gain, price = state
        return (bought * (price - 0.5), rng.random()), gain - 0.7 * bought + 0.7 * bought

    monkeypatch.setattr("tabq.training.fitted_job.MOST_STAGES", 1)
    market = Simulator((0.0, 0.5), [0, 1], step, gamma=0.5)
    run = tabq.train(market, **FITTED)
    for price in (0.1, 0.9):
        passing, buying = run.q_values((0.0, price))
        assert buying - passing == pytest.approx(0.5 * (price - 0.5), abs=0.05)


def test_the_kept_stage_never_looks_worse_than_the_one_that_it_beat(monkeypatch, shortest_stages):
    """The first trial is lucky. In the second, on other episodes, the first policy gets only 7."""
    trials = iter([[9.0], [8.0, 7.0]])
    monkeypatch.setattr("tabq.training.fitted_job.trial_values", lambda *_: next(trials))
    run = tabq.train(offers(), **FITTED)
    assert [trial.value for trial in run.trials] == [7, 8] and run.best_trial is run.trials[1]
