import numpy as np
import pytest

import tabq
from tabq.problems.counts import Counts


def counts_of(*outcomes):
    """Each is (pair, count, next state, reward, terminated), in order of pair."""
    pair, count, after, reward, ended = map(np.array, zip(*outcomes, strict=True))
    offsets = pair.searchsorted(range(7))
    columns = (1.0 * count, after.astype(np.int32), 1.0 * reward, ended > 0)
    return Counts(["shop", "yard", "fog"], ["stay", "go"], offsets, *columns)


SEEN = counts_of((0, 3, 0, 1, 0), (0, 1, 2, 5, 0), (1, 2, 1, 0, 0), (2, 4, 1, 0, 0))
STARTS = np.array([7, 0, 0])


def test_outcomes_are_as_likely_as_they_were_frequent():
    """Nothing was tried in the fog, so it ends an episode. The yard only leads to itself."""
    mdp = SEEN.mdp(STARTS)
    assert mdp.outcomes("shop", "stay") == [(0.75, "shop", 1, False), (0.25, "fog", 5, True)]
    assert mdp.outcomes("yard", "stay") == [(1, "yard", 0, False)]
    assert tabq.solve(mdp, gamma=0.8).value == pytest.approx(2 / (1 - 0.8 * 0.75))


def test_added_counts_pool_their_tries():
    both = SEEN + counts_of((0, 4, 0, 3, 0), (5, 1, 0, -2, 1))
    assert both.tries.tolist() == [[8, 2], [4, 0], [0, 1]]
    assert both.mean(both.reward).tolist() == [[2.5, 0], [0, 0], [0, -2]]
    assert not both.is_lost.any()


@pytest.mark.parametrize("spread", [1, 2])
def test_resampled_shares_follow_the_dirichlet_law(spread):
    rng = np.random.default_rng(0)
    shares = [SEEN.resampled(rng, spread).mdp(STARTS).probability[0] for _ in range(2000)]
    assert np.mean(shares) == pytest.approx(0.75, abs=0.02)
    assert np.var(shares) == pytest.approx(0.75 * 0.25 / (4 / spread + 1), rel=0.12)
