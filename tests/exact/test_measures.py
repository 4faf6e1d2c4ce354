"""Measures are added up as the reward is."""

from dataclasses import replace

import numpy as np
import pytest

from tabq import MDP, TabqError
from tabq.exact.objectives import objective_of
from tabq.problems.aims import aimed
from tabq.problems.packing import pack_mdp, unpack_mdp

RUN = np.zeros(2, int)


def machine() -> MDP:
    """It breaks with chance 1/4 a step, and then stays broken, which pays nothing."""
    return MDP.from_outcomes(
        ["up", "down"],
        ["run"],
        state=[0, 0, 1],
        action=[0, 0, 0],
        next_state=[0, 1, 1],
        probability=[0.75, 0.25, 1],
        reward=[1, 1, 0],
        measures={"failures": [0, 1, 0], "idle": [0, 0, 1]},
        start=0,
    )


def test_a_discounted_measure_goes_on_in_a_state_that_pays_nothing():
    found = objective_of(mdp := machine(), 0.8).measures(mdp, RUN)
    assert found == pytest.approx({"failures": 0.25 / 0.4, "idle": 1 / 0.2 - 1 / 0.4})


def test_the_long_run_average_of_a_measure():
    mdp = aimed(machine(), average=True)
    assert objective_of(mdp, 1).measures(mdp, RUN) == pytest.approx({"failures": 0, "idle": 1})


def test_measures_are_kept_under_a_horizon_and_in_a_saved_model():
    mdp = unpack_mdp(*pack_mdp(aimed(machine(), horizon=2)))
    found = objective_of(mdp, 1).measures(mdp, np.zeros(4, int))
    assert found == pytest.approx({"failures": 1 - 0.75**2, "idle": 0.25})


@pytest.mark.parametrize("means", [np.zeros(3), np.full((2, 1), np.nan)])
def test_a_measure_must_be_a_number_for_each_pair(means):
    with pytest.raises(TabqError, match="measure"):
        replace(machine(), measures={"idle": means})
