import math

import pytest

import tabq
from tabq import TabqError
from tabq.learning.approximate.settings import approximate_name, settle

pytestmark = pytest.mark.usefixtures("brief_evaluation")


def test_text_from_the_command_line_is_read():
    settings = settle({"double": "False", "hidden": "64, 32", "buffer_size": "1e4", "seed": None})
    assert (settings.double, settings.widths, settings.buffer_size) == (False, [64, 32], 10_000)
    assert settle(settings.as_dict()) == settings


def test_an_algorithm_is_spelled_as_any_other_choice_is():
    names = [*map(approximate_name, (" Fitted_Q", "DQN", "sarsa", None))]
    assert names == ["fitted-q", "dqn", "", ""]


@pytest.mark.parametrize("exact", [True, False])
def test_a_network_learns_with_the_problems_own_gamma(exact):
    pytest.importorskip("torch")

    def step(waited, action, rng):  # 1 now, or 3 after two steps, which is worth 0.75
        if waited == 0 and action == "now":
            return waited, 1, True
        return (waited, 3, True) if waited == 2 else (waited + 1, 0)

    offer = tabq.Simulator(0, ["now", "wait"], step, gamma=0.5, exact=exact)
    run = tabq.train(offer, algorithm="dqn", steps=1200, warm_up=100, update_every=2)
    assert run.settings["gamma"] == 0.5 and run.act(0) == "now"
    assert run.q_values(0) == pytest.approx([1, 0.75], abs=0.1)


@pytest.mark.parametrize(
    ("epsilon", "expected"),
    [
        ("0.3", 0.3),
        ("anneal:1:0.2:100", 0.8),
        ("anneal:1:0.2:10", 0.2),
        ("decay:1:0.1:0.5", 0.25),
        ("steps:0.6:50", 0.4),
        ("exp:1:0.04", 1 / math.e),
    ],
)
def test_epsilon_after_25_steps_and_2_episodes(epsilon, expected):
    schedule = settle({"epsilon": epsilon}).epsilon_schedule
    assert schedule.at(0, {"steps": 25, "episodes": 2}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"alpha": 0.1}, "step size is learning_rate"),
        ({"lam": 0.5}, "only to the tabular"),
        ({"batchsize": 1}, "Did you mean batch_size"),
        ({"double": "maybe"}, "true or false"),
        ({"hidden": "64x0"}, "at least 1"),
        ({"hidden": []}, "from 1 to 16"),
        ({"learning_rate": 0}, "above 0"),
        ({"epsilon": "poly:0.5"}, "anneal:START:END:STEPS"),
        ({"epsilon": "anneal:2:0:5"}, "from 0 to 1"),
        ({"gamma": "nan"}, "finite"),
    ],
)
def test_bad_settings_are_named(given, message):
    with pytest.raises(TabqError, match=message):
        settle(given)
