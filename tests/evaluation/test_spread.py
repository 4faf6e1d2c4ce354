"""The centiles of an episode's total."""

import pytest
from scipy import stats

import tabq
from tabq import Simulator


def tosses(**details):
    """Each of 10 steps costs a Poisson amount with a mean of 2, or with the dear action 3."""

    def step(done, mean, rng):
        return done + 1, rng.poisson(mean), done == 9

    return Simulator(0, [2, 3], step, costs=True, **details)


@pytest.mark.parametrize(
    ("exact", "options", "mean"),
    [(True, {}, 20), (False, {}, 20), (True, {"horizon": 4}, 8), (True, {"time_limit": 6}, 12)],
)
def test_centiles_of_a_sum_of_draws(exact, options, mean):
    graded = tabq.grade(tosses(exact=exact), 2, **options)
    centiles = graded.summary()["episode_centiles"]
    for centile, total in centiles.items():  # of the reward, so that the 5th is the dearest
        share = 1 - int(centile) / 100
        assert (
            stats.poisson.ppf(share - 0.01, mean) <= -total <= stats.poisson.ppf(share + 0.01, mean)
        )
    assert ", ".join(f"{-centiles[c]:g}" for c in ("95", "50", "5")) in graded.details()
    assert centiles == tabq.grade(tosses(exact=exact), 2, **options).summary()["episode_centiles"]


def test_a_policy_that_draws_and_rewards_with_noise():
    def step(state, prize, rng):
        return state, rng.normal(prize, 1), True

    graded = tabq.grade(Simulator(0, [0, 100], step), lambda _: {0: 0.25, 100: 0.75})
    expected = stats.norm.ppf([0.2, 1 / 3, 0.7 / 0.75], [0, 100, 100])
    assert [*graded.evaluation.centiles.values()] == pytest.approx(expected, abs=0.08)


def test_there_are_none_where_episodes_do_not_end():
    assert tabq.grade("cliff", "up").summary()["episode_centiles"] is None


def test_the_plot_shows_the_spread():
    panels = tabq.train(tosses(), steps=50_000).plot().axes
    (axes,) = (each for each in panels if each.get_title("left") == "Spread of an episode's cost")
    assert "50th centile: 20" in [text.get_text() for text in axes.get_legend().get_texts()]
