import pytest

import tabq
from tabq import MDP, TabqError


@pytest.mark.parametrize(("rewards", "average"), [((3, 0), 1.5), ((1, -1), 0)])
def test_a_problem_that_never_ends_is_pointed_to_the_average(rewards, average):
    ring = MDP.from_function(0, ["on"], lambda s, a: [(1, 1 - s, rewards[s])])
    with pytest.raises(TabqError, match="--average"):
        tabq.solve(ring, gamma=1)
    assert tabq.solve(ring, average=True).value == pytest.approx(average, abs=1e-6)
