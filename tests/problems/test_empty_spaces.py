import numpy as np
import pytest
from gymnasium import spaces

from tabq.problems.spaces import states_of


@pytest.mark.parametrize("space", [spaces.Tuple(()), spaces.Box(0, 1, (0,), np.int64)])
def test_an_observation_with_no_numbers_is_one_state(space):
    assert len(states_of(space, 2, "bandit", list)) == 1
