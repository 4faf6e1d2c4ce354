"""Outcomes from transition and reward arrays, dense or sparse, in the layouts of toolboxes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from tabq.arrays import Bools, Floats, Ints, require_table
from tabq.errors import TabqError, whole_number
from tabq.problems.probabilities import (
    UNIFORM_START,
    ending_note,
    normalised,
    normalised_start,
    start_chances,
)

LAYOUTS = {0: "P[a][s, s']", 1: "P[s, a, s']", 2: "P[s, s', a]"}


class ArrayLayout(NamedTuple):
    """How an array becomes a matrix with a row for each pair and a column for each state."""

    shape: tuple[int, ...]
    action_axis: int | None  # None for the state-action-pair form
    n_states: int
    n_actions: int
    pair_of_row: Ints

    def by_pair(self, array: Any) -> Any:
        """`array`, shaped like P, as a CSR matrix whose row `state * n_actions + action` is that
        pair's."""
        if isinstance(array, list):
            array = sparse.vstack([sparse.csr_array(part) for part in array], format="csr")
        elif array.ndim == 3:
            array = array.transpose((0, 2, 1)) if self.action_axis == 2 else array
            array = array.reshape((-1, self.n_states))
        rows = sparse.csr_array(array, dtype=float)[np.argsort(self.pair_of_row, kind="stable")]
        offsets = np.zeros(self.n_states * self.n_actions + 1, dtype=rows.indptr.dtype)
        offsets[np.sort(self.pair_of_row, kind="stable") + 1] = np.diff(rows.indptr)
        np.cumsum(offsets, out=offsets)
        shape = (len(offsets) - 1, self.n_states)
        return sparse.csr_array((rows.data, rows.indices, offsets), shape=shape)


def outcomes_in_arrays(
    transitions: object,
    rewards: object,
    action_axis: int | None,
    indices: tuple[ArrayLike | None, ArrayLike | None],
    allowed: ArrayLike | None,
    start: object,
    labels: tuple[Sequence[Hashable] | None, Sequence[Hashable] | None],
    costs: bool,
) -> dict[str, Any]:
    """The arguments of `MDP.from_outcomes`. `indices` and `labels` are of states and actions."""
    transitions, rewards = _numeric("P", transitions), _numeric("R", rewards)
    if all(index is None for index in indices):
        layout = _cube_layout(_shape(transitions), action_axis)
    else:
        layout = _pair_layout(_shape(transitions), *indices)
    n_states, n_actions = layout.n_states, layout.n_actions
    state_labels = _labels("states", labels[0], n_states)
    action_labels = _labels("actions", labels[1], n_actions)

    def place(pair: int) -> str:
        state, action = divmod(int(pair), n_actions)
        return f"In state {state_labels[state]!r}, action {action_labels[action]!r}"

    matrix = layout.by_pair(transitions)
    matrix.eliminate_zeros()
    counts = np.diff(matrix.indptr)
    pair, target, chance = np.repeat(np.arange(len(counts)), counts), matrix.indices, matrix.data
    reward, of_pair = _rewards(rewards, layout, pair, target)
    if costs:
        reward, of_pair = 0 - reward, 0 - of_pair

    offered = _offered(allowed, layout) & (of_pair != -np.inf)
    offered[pair[reward == -np.inf]] = False
    # Rows of zeros that pay nothing are how some people write the end of the episode.
    idle = ~(offered & ((counts > 0) | (of_pair != 0))).reshape(n_states, n_actions).any(axis=1)
    if len(empty := np.flatnonzero(offered & (counts == 0) & ~np.repeat(idle, n_actions))):
        raise TabqError(
            f"{place(empty[0])}: the probabilities add up to 0, not 1. "
            "To forbid an action, give it a reward of -inf, or pass allowed=."
        )
    if not offered.all():
        keep = offered[pair]
        pair, target, chance, reward = pair[keep], target[keep], chance[keep], reward[keep]
    axis = layout.action_axis
    advice = "" if axis is None else f"P was read as {LAYOUTS[axis]}."
    chance, notes = normalised(pair, chance, place, advice)
    notes += ending_note(state_labels, idle, "with no actions")
    notes += (UNIFORM_START,) if start is None else ()
    state, action = np.divmod(pair, n_actions)
    return {
        "states": state_labels,
        "actions": action_labels,
        "state": state,
        "action": action,
        "next_state": target,
        "probability": chance,
        "reward": reward,
        "start": _start(start, state_labels, ~idle),
        "notes": notes,
    }


def _numeric(name: str, given: Any) -> Any:
    """A dense array, a sparse array, or a list of matrices of one shape."""
    try:
        if sparse.issparse(given):
            return given
        if isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.object_:
            parts = list(given)
            if any(sparse.issparse(part) for part in parts):
                parts = [_numeric(name, part) for part in parts]
                if len({part.shape for part in parts}) > 1 or parts[0].ndim != 2:
                    raise ValueError
                return parts
            given = parts
        return np.asarray(given).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise TabqError(
            f"{name} must be an array of numbers, or a list of matrices of one shape."
        ) from None


def _shape(array: Any) -> tuple[int, ...]:
    return (len(array), *array[0].shape) if isinstance(array, list) else tuple(array.shape)


def _cube_layout(shape: tuple[int, ...], action_axis: int | None) -> ArrayLayout:
    if len(shape) != 3 or 0 in shape:
        raise TabqError(
            f"P has shape {shape}. It must be {' or '.join(LAYOUTS.values())}; "
            "a matrix with a row for each pair needs s_indices and a_indices."
        )
    fitting = [axis for axis in LAYOUTS if len({*shape[:axis], *shape[axis + 1 :]}) == 1]
    if action_axis is not None:
        axis = whole_number("action_axis", action_axis, 0, 2)
        if axis not in fitting:
            raise TabqError(f"action_axis={axis} means {LAYOUTS[axis]}, but P has shape {shape}.")
    elif not fitting:
        raise TabqError(f"P has shape {shape}, but two of its axes must be the number of states.")
    elif len(fitting) > 1 and shape[0] > 1:
        raise TabqError(
            f"P has shape {shape}, so its layout is ambiguous. Pass action_axis=0 for "
            f"{LAYOUTS[0]} (pymdptoolbox), or action_axis=1 for {LAYOUTS[1]} (QuantEcon)."
        )
    else:
        axis = fitting[0]
    n_states, n_actions = shape[axis - 1], shape[axis]
    require_table(n_states, n_actions)
    pairs = np.arange(n_states * n_actions).reshape(n_states, n_actions)
    return ArrayLayout(shape, axis, n_states, n_actions, (pairs.T if axis == 0 else pairs).ravel())


def _pair_layout(shape: tuple[int, ...], s_indices: object, a_indices: object) -> ArrayLayout:
    if len(shape) != 2 or 0 in shape:
        raise TabqError(f"With s_indices, P must be a matrix of pairs by states, not {shape}.")
    state, action = np.asarray(s_indices), np.asarray(a_indices)
    for name, index in (("s_indices", state), ("a_indices", action)):
        if index.shape != shape[:1] or index.dtype.kind not in "iu" or index.min() < 0:
            raise TabqError(f"{name} must be {shape[0]:,} whole numbers from 0, one per row of P.")
    if state.max() >= shape[1]:
        raise TabqError(f"s_indices holds {state.max()}, but P has only {shape[1]:,} states.")
    n_actions = int(action.max()) + 1
    require_table(shape[1], n_actions)
    pair = state.astype(np.int64) * n_actions + action.astype(np.int64)
    if (counts := np.bincount(pair)).max() > 1:
        twice = divmod(int(counts.argmax()), n_actions)
        raise TabqError(f"s_indices and a_indices give state {twice[0]}, action {twice[1]} twice.")
    return ArrayLayout(shape, None, shape[1], n_actions, pair)


def _rewards(given: Any, layout: ArrayLayout, pair: Ints, target: Ints) -> tuple[Floats, Floats]:
    """The reward of each outcome, and of each pair. The second is 0 if given per transition."""
    shape, table = _shape(given), (layout.n_states, layout.n_actions)
    of_pair = np.zeros(table)
    if shape == layout.shape:
        matrix = layout.by_pair(given)
        rows, _ = (matrix == -np.inf).nonzero()
        of_pair.ravel()[rows[~np.isin(rows, pair)]] = -np.inf
        return np.ravel(matrix[pair, target]) if len(pair) else np.zeros(0), of_pair.ravel()
    by_row = layout.action_axis is None and shape == layout.shape[:1]
    if not by_row and shape not in (table, table[::-1], table[:1], (table[0], 1), ()):
        raise TabqError(
            f"R has shape {shape}. It must be {table[:1]} for each state, {table} for each state "
            f"and action, or {layout.shape}, like P, for each transition."
        )
    given = given.toarray() if hasattr(given, "toarray") else given
    if by_row:
        of_pair.ravel()[layout.pair_of_row] = given
    else:
        of_pair[:] = given if shape == table else given.T if shape == table[::-1] else np.c_[given]
    return of_pair.ravel()[pair], of_pair.ravel()


def _offered(allowed: ArrayLike | None, layout: ArrayLayout) -> Bools:
    table = (layout.n_states, layout.n_actions)
    offered = np.zeros(table[0] * table[1], dtype=np.bool_)
    offered[layout.pair_of_row] = True
    if allowed is not None:
        mask = np.asarray(allowed)
        if mask.shape != table or not np.isin(mask, (0, 1)).all():
            raise TabqError(f"allowed must be True or False for each state and action: {table}.")
        offered &= mask.ravel() != 0
    return offered


def _labels(name: str, given: Sequence[Hashable] | None, count: int) -> Sequence[Hashable]:
    if given is None:
        return range(count)
    try:
        labels = given.tolist() if hasattr(given, "tolist") else list(given)
        if len(labels) == len(set(labels)) == count:
            return labels
    except TypeError:
        pass
    raise TabqError(f"{name} must be {count:,} different labels.")


def _start(start: Any, states: Sequence[Hashable], acting: Bools) -> Floats:
    if start is None:
        return acting / np.float64(max(1, acting.sum()))
    if isinstance(start, Mapping) or (isinstance(start, Hashable) and start in states):
        return start_chances(start, states)
    if np.shape(start) != (len(states),):
        raise TabqError(f"start must be one of the states, or {len(states):,} probabilities.")
    return normalised_start(np.array(_numeric("start", start)))
