import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from deep_envs import QUICK, Sign, Spot, drift

import tabq
from tabq import Simulator, TabqError
from tabq.learning.approximate.online import Trial
from tabq.learning.approximate.tiles import Tiles

pytestmark = pytest.mark.usefixtures("brief_evaluation")
TILES = {"algorithm": "tiles"}


@pytest.fixture(autouse=True)
def brief_surveys(monkeypatch):
    monkeypatch.setattr("tabq.problems.live.WALK_STEPS", 200)
    monkeypatch.setattr("tabq.problems.scouting.ROUND_STEPS", 100)


def chain(*outcomes, **more):
    """From place 0.0 to 1.0 and on. Each outcome is a reward, and perhaps a duration."""

    def step(place, action, rng):
        reward, *duration = outcomes[int(place)]
        extra = [{"duration": time} for time in duration]
        return place + 1, reward, place + 1 == len(outcomes), *extra

    return Simulator(0.0, ["go"], step, exact=False, gamma=0.5, **more)


def test_one_episode_by_hand():
    """The prize's error of 8 moves each earlier state by alpha * (gamma * lambda) ** age."""
    problem = chain([0], [0], [8])
    run = tabq.train(problem, **TILES, episodes=1, alpha=0.5, lam=0.5, q_init=0)
    assert [run.q_values(x)[0] for x in (0.0, 1.0, 2.0)] == pytest.approx([0.25, 1, 4])


@pytest.mark.parametrize("settings", [TILES, QUICK | {"n_steps": 2, "average_over": 1}])
def test_what_follows_a_step_is_discounted_by_its_duration(settings):
    if settings is not TILES:
        pytest.importorskip("torch")
    run = tabq.train(chain([1, 2], [4, 0], [8, 1], [16, 5]), **settings, steps=700)
    expected = [1 + (4 + 8 + 16 / 2) / 4, 4 + 8 + 16 / 2, 8 + 16 / 2, 16]
    assert [run.q_values(x)[0] for x in (0.0, 1.0, 2.0, 3.0)] == pytest.approx(expected, rel=0.05)


def test_the_share_of_tiles_in_common_falls_with_the_distance():
    function = tabq.train(drift(), **TILES, steps=1).q_function
    encoder, tilings, width = function.encoder, function.tilings, 1 / function.tilings.scales[0]
    each = Tiles(encoder, tilings, np.eye(len(function.weights)))
    offsets = np.array([0, 0.25, 0.5, 1.01])
    states = np.array([[[0.01 + offset * width, 0.3]] for offset in offsets], np.float32)
    tiles = each.values(states)
    assert tiles @ tiles[0] == pytest.approx([16, 12, 8, 0])


def test_a_time_limit_bootstraps():
    run = tabq.train(
        drift(limit=1), **TILES, gamma=0.5, q_init=0, ranges="1:1000", epsilon=1, steps=300
    )
    assert run.q_values([0.5, 0.5]) == pytest.approx([2, 2], abs=0.05)


@dataclasses.dataclass(frozen=True)
class Offer:
    kind: str
    price: float


def offer(rng):
    return Offer(["buy", "sell"][rng.integers(2)], rng.uniform(-1, 1))


def trade(state, action, rng):
    assert action != "cheat" or state.price > 0.9
    sign = {"take": 1 if state.kind == "sell" else -1, "leave": 0, "cheat": 5}[action]
    return None, sign * state.price, True


def market(**more):
    def actions(state):
        return ["take", "leave", "cheat"] if state.price > 0.9 else ["take", "leave"]

    return Simulator(offer, actions, trade, exact=False, **more)


def test_text_beside_a_number_and_an_action_that_is_mostly_forbidden(tmp_path):
    run = tabq.train(market(), **TILES, steps=3000, epsilon=0.5, out=tmp_path / "run.npz")
    states = [Offer(kind, price) for kind in ("buy", "sell") for price in (-0.5, 0.88, 0.97)]
    expected = ["take", "leave", "cheat", "leave", "take", "cheat"]
    assert [*map(run.act, states)] == expected
    loaded = tabq.load(tmp_path / "run.npz")
    assert np.array_equal(loaded.q_values(states[0]), run.q_values(states[0]))
    with pytest.raises(TabqError, match="Pass a mask"):
        loaded.act(states[0])


def test_costs_and_a_horizon():
    """A repair costs 3, and saves 1 on each later step."""

    def step(wear, action, rng):
        return (rng.uniform(0, 0.1), 3.0) if action == "repair" else (wear, float(wear > 1))

    problem = Simulator(2.0, ["run", "repair"], step, costs=True, exact=False)
    run = tabq.train(problem, **TILES, horizon=6, steps=6000)
    assert [run.act(2.0, steps_left=left) for left in (6, 2)] == ["repair", "run"]
    assert run.summary()["cost"] == pytest.approx(3)


def test_a_grid_is_tiled_by_its_coordinates_and_graded_exactly():
    assert tabq.train("gridworld", **TILES, steps=10_000).grade.gap < 0.02


def test_a_resumed_run_matches_an_unbroken_one(tmp_path):
    settings = TILES | {"seed": 3, "gamma": 0.5, "q_init": 0, "epsilon": 0.2}
    whole = tabq.train(drift(10), **settings, steps=700)
    tabq.train(drift(10), **settings, steps=333, out=tmp_path / "half.npz")
    again = tabq.train(drift(10), resume=tmp_path / "half.npz", steps=367)
    np.testing.assert_equal(again.training.weights["online"], whole.training.weights["online"])
    np.testing.assert_equal(again.curve, whole.curve)
    for change in ({"lam": 0}, {"algorithm": "dqn"}, {"algorithm": "sarsa"}, {"ranges": "0:1"}):
        with pytest.raises(TabqError, match=r"keeps its settings|cannot go on"):
            tabq.train(drift(10), resume=again, **change)


def test_a_damaged_trace_is_refused(tmp_path):
    tabq.train(Sign(), **TILES, steps=10, out=(path := tmp_path / "run.npz"))
    arrays = dict(np.load(path))
    arrays["learner.tiles"][1, 0] = 10**9
    np.savez(path, **arrays)
    with pytest.raises(TabqError, match="impossible"):
        tabq.load(path)


def wide(numbers):
    space = gym.spaces.Box(0, 1, (numbers,))
    return gym.wrappers.TransformObservation(drift(), lambda x: np.resize(x, numbers), space)


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (lambda: wide(9), {}, "has 9 numbers.*fitted-q.*dqn"),
        (Spot, {}, "has 144 numbers.*fitted-q.*dqn"),
        (lambda: "Taxi-v4", {}, "Use a table"),
        (drift, {"average": True}, "not the average"),
        (drift, {"hidden": 8}, "hidden does not apply to tiles"),
        (drift, {"bins": 8}, "bins is for a table"),
        (drift, {"epsilon": "poly:0.5"}, "counts the visits"),
    ],
)
def test_refusals(make, settings, message):
    with pytest.raises(TabqError, match=message):
        tabq.train(make(), **TILES, **settings)


def test_a_lucky_trial_does_not_hold_on_to_early_weights():
    training = tabq.train(Sign(), **TILES, steps=1).training
    bounds = [(0, 2), (4, 8), (3, 5), (1, 3.9)]
    training.trials = [Trial(at, 5, sum(it) / 2, False, it) for at, it in enumerate(bounds)]
    assert training.best_trial.steps == 2


def test_compare_gives_tiles_only_their_own_settings():
    shared = {"steps": 300, "seeds": 2, "workers": 1, "alpha": 0.5}
    result = tabq.compare("corridor", algorithm=["tiles", "q-learning"], tilings=[2, 4], **shared)
    assert len(list(result.rows())) == (2 + 1) * 2


def test_a_model_gives_the_numbers_of_its_states_and_the_rest_as_categories():
    def step(state, action, rng):
        return ("over", 0, True) if state[1] == 4 else (("ab"[action], state[1] + 2), 1.0)

    run = tabq.train(Simulator(("a", 0), [0, 1], step), **TILES, steps=10)
    rows = np.array([run.encoded(state)[0] for state in [("a", 0), ("b", 2), ("a", 4)]])
    assert np.sinh(rows[:, 0]) == pytest.approx([-3, 0, 3], abs=1e-6)
    assert rows[0, 1] == rows[2, 1] != rows[1, 1]
