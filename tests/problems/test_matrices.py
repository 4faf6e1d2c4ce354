import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import tabq
from tabq import MDP, TabqError

# The forest: wait (0) or cut (1), with a fire one year in ten.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0], [1, 0, 0], [1, 0, 0]]])
R = np.array([[0.0, 0], [0, 1], [4, 2]])
FOREST_VALUES = [26.244, 29.484, 33.484]
PER_TRANSITION = np.repeat(R.T[:, :, None], 3, axis=2)
SHUFFLED = {"s_indices": [2, 0, 1, 0, 2, 1], "a_indices": [1, 0, 1, 1, 0, 0]}
ROWS = P[SHUFFLED["a_indices"], SHUFFLED["s_indices"]]
ROW_REWARDS = R[SHUFFLED["s_indices"], SHUFFLED["a_indices"]]


def matrices(cube):
    return [sparse.csr_matrix(part) for part in cube]


@pytest.mark.parametrize(
    ("transitions", "rewards", "options"),
    [
        (P, R, {}),
        (P.tolist(), R.tolist(), {}),
        (P.astype(np.float32), R.T, {}),
        (P, PER_TRANSITION, {"action_axis": 0}),
        (matrices(P), sparse.csr_array(R), {}),
        (matrices(P), matrices(PER_TRANSITION), {}),
        (np.array(matrices(P), dtype=object), PER_TRANSITION, {}),
        (P.transpose(1, 0, 2), R, {}),
        (P.transpose(1, 0, 2), PER_TRANSITION.transpose(1, 0, 2), {"action_axis": 1}),
        (P.transpose(1, 2, 0), PER_TRANSITION.transpose(1, 2, 0), {}),
        (ROWS, ROW_REWARDS, SHUFFLED),
        (sparse.coo_array(ROWS), ROW_REWARDS, SHUFFLED),
    ],
)
def test_every_layout_gives_the_forest(transitions, rewards, options):
    best = tabq.solve(MDP.from_arrays(transitions, rewards, **options), gamma=0.9)
    assert best.values == pytest.approx(FOREST_VALUES, abs=1e-4)


def test_a_reward_per_state_is_paid_on_leaving_it():
    assert MDP.from_arrays(P, [1, 2, 3]).expected_reward.tolist() == [[1, 1], [2, 2], [3, 3]]


def test_as_many_actions_as_states_is_never_guessed():
    cube = np.array([[[1, 0], [1, 0]], [[0, 1], [0, 1]]])
    with pytest.raises(TabqError, match=r"ambiguous.*action_axis"):
        MDP.from_arrays(cube, [1, 2])
    assert MDP.from_arrays(cube, [1, 2], action_axis=0).outcomes(0, 1)[0][1] == 1
    assert MDP.from_arrays(cube, [1, 2], action_axis=1).outcomes(0, 1)[0][1] == 0


def test_minus_infinity_and_a_mask_forbid_alike_whatever_the_row_holds():
    mask = np.array([[1, 1], [1, 1], [0, 1]], dtype=bool)
    junk = np.where(mask.T[:, :, None], P, np.nan)
    by_reward = MDP.from_arrays(junk, np.where(mask, R, -np.inf))
    by_transition = MDP.from_arrays(
        P * mask.T[:, :, None], np.where(mask.T[:, :, None], PER_TRANSITION, -np.inf)
    )
    by_mask = MDP.from_arrays(junk, R, allowed=mask)
    assert (by_mask.allowed == mask).all()
    assert by_reward.fingerprint == by_transition.fingerprint == by_mask.fingerprint


def test_costs_are_minimised_and_an_infinite_one_forbids():
    mdp = MDP.from_arrays(P, np.where(R == 2, np.inf, -R), costs=True)
    assert mdp.costs and not mdp.allowed[2, 1]
    assert tabq.solve(mdp, gamma=0.9).values == pytest.approx(FOREST_VALUES, abs=1e-4)


def test_labels_and_a_start_by_label():
    mdp = MDP.from_arrays(P, R, states=["young", "grown", "old"], actions="wc", start="old")
    assert mdp.start.tolist() == [0, 0, 1]
    assert MDP.from_arrays(P, R, start=[0.333] * 3).start == pytest.approx([1 / 3] * 3)
    assert MDP.from_arrays(P, R, start={0: 0.25, 2: 0.75}).start.tolist() == [0.25, 0, 0.75]


def test_a_state_of_zero_rows_ends_the_episode():
    mdp = MDP.from_arrays([[[0, 1], [0, 0]]], [[5], [0]])
    assert mdp.outcomes(0, 0) == [(1, 1, 5, True)]
    assert "end the episode: 1" in mdp.notes[0]


@pytest.mark.parametrize("row", [[0.333] * 3, [0.33] * 3, [0.666, 0.333, 0], [0.167, 0.167, 0.667]])
def test_rounded_probabilities_are_normalised(row):
    mdp = MDP.from_arrays([[row] * 3], [1, 2, 3])
    assert mdp.outcomes(0, 0)[0][0] == pytest.approx(row[0] / sum(row))
    assert "Rounded" in mdp.notes[0]


@pytest.mark.parametrize("row", [[0.3] * 3, [0.5, 0.49, 0], [0.333, 0.333, 0.324], [0.6, 0.6, 0]])
def test_a_sum_that_rounding_cannot_explain_is_refused(row):
    with pytest.raises(TabqError, match=f"state 1, action 0.*add up to {sum(row):g}"):
        MDP.from_arrays([[[1, 0, 0], row, [1, 0, 0]]], [1, 2, 3])


@pytest.mark.parametrize(
    ("transitions", "rewards", "options", "message"),
    [
        (P[0], R, {}, "s_indices"),
        (P[:, :, :1], R, {}, "two of its axes"),
        (P, R, {"action_axis": 1}, "action_axis=1 means"),
        (P, R[:2], {}, r"R has shape \(2, 2\)"),
        (P, R * np.nan, {}, "reward nan"),
        (-P, R, {}, "-0.1 is not a probability"),
        (P * [[[1]], [[0]]], R, {}, "state 0, action 1.*add up to 0"),
        ([[[1], [1, 0]]], R, {}, "array of numbers"),
        ([sparse.eye(2), sparse.eye(3)], R, {}, "of one shape"),
        (P, "R", {}, "array of numbers"),
        (P, R, {"allowed": [True]}, "allowed must"),
        (P, R, {"states": "aab"}, "3 different labels"),
        (P, R, {"start": 7}, "start must"),
        (P, R, {"start": [0, 0, 0]}, "add up to 0"),
        (P, R - np.inf, {}, "no transitions"),
        (ROWS, ROW_REWARDS, SHUFFLED | {"a_indices": [0] * 6}, "twice"),
        (ROWS, ROW_REWARDS, {"s_indices": [0] * 6}, "a_indices must"),
    ],
)
def test_bad_arrays_get_a_clear_error(transitions, rewards, options, message):
    with pytest.raises(TabqError, match=message):
        MDP.from_arrays(transitions, rewards, **options)


def test_sparse_input_is_never_made_dense_or_changed():
    n = 200_000  # 320 GB if dense
    ring = sparse.csr_array((np.ones(n), (np.arange(n), (np.arange(n) + 1) % n)))
    mdp = MDP.from_arrays([ring, ring.T], [ring, 2 * ring.T])
    assert mdp.outcomes(0, 1) == [(1, n - 1, 2, False)]
    assert ring.nnz == ring.sum() == n


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 5), st.integers(1, 4), st.integers(0, 2), st.integers(0, 999))
def test_values_satisfy_the_bellman_equation_of_the_arrays(n_states, n_actions, axis, seed):
    rng = np.random.default_rng(seed)
    cube = rng.dirichlet(np.ones(n_states), (n_actions, n_states))
    pay = rng.normal(size=cube.shape)
    mdp = MDP.from_arrays(np.moveaxis(cube, 0, axis), np.moveaxis(pay, 0, axis), action_axis=axis)
    values = tabq.solve(mdp, gamma=0.8).values
    assert (cube * (pay + 0.8 * values)).sum(axis=2).max(axis=0) == pytest.approx(values, abs=1e-5)
