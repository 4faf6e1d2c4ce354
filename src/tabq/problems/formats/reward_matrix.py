"""A square matrix of the rewards for moving from each place to each other, as in the tutorials
about finding the way out of a house. An action is the place to go to."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.problems.labels import labels_from, listed
from tabq.problems.mdp import MDP
from tabq.problems.probabilities import UNIFORM_START, ending_note
from tabq.problems.tables.matrix_rows import MatrixRows, Texts
from tabq.problems.tables.records import NUMBER

MOST_PLACES = 2000
_MARK = re.compile(r"|[-\u2212\u2013\u2014_.x]+|n/?a|nan|none|null|[-+]?(inf(inity)?|∞)", re.I)


def is_matrix(rows: Texts) -> bool:
    """Whether the rows hold numbers and marks, apart from any titles and labels."""
    cells = [cell for row in rows[-20:][len(rows) > 1 :] for cell in row[1:200]]
    is_list = all(len(row) < 3 and not NUMBER.fullmatch(row[0]) for row in rows[-2:])
    has_number = any(map(NUMBER.fullmatch, cells))
    return has_number and not is_list and sum(map(_is_word, cells)) <= 0.3 * len(cells)


def mdp_from_cells(matrix: MatrixRows, name: str, no_link: object) -> MDP:
    _require_few(len(matrix.rows) - 1)
    labels, rows, order = _unlabelled(matrix.rows)
    given = "" if no_link is None else str(no_link).strip()
    texts = {cell for row in rows for cell in row[-len(rows) :]}
    marks = {t for t in texts if _MARK.fullmatch(t) or (t == given and not NUMBER.fullmatch(t))}
    cleared = [["0" if cell in marks else cell for cell in row] for row in rows]
    # A number that overflows is too large, and no mark.
    rewards = np.nan_to_num(matrix.numbers(cleared, len(rows[-1]) - len(rows)))
    rewards[np.array([[cell in marks for cell in row[-len(rows) :]] for row in rows])] = np.nan
    return _mdp(rewards[:, order], sorted(marks), labels, name, no_link)


def mdp_from_matrix(matrix: object, name: str, no_link: object) -> MDP:
    try:
        rewards = np.asarray(matrix, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise TabqError("a matrix of rewards holds only numbers, in rows of one length.") from None
    if rewards.ndim != 2 or len(rewards) != rewards.shape[1]:
        raise _not_square(f"an array of shape {rewards.shape}")
    _require_few(len(rewards))
    marks = [str(mark) for mark in np.unique(rewards[~np.isfinite(rewards)])]
    return _mdp(rewards, marks, range(len(rewards)), name, no_link)


def _require_few(places: int) -> None:
    if places > MOST_PLACES:
        raise TabqError(
            f"a matrix of rewards may have {MOST_PLACES:,} rows, and this has more. A larger "
            "problem can be a table, with a row for each link."
        )


def _mdp(
    rewards: Floats, marks: list[str], labels: Sequence[Hashable], name: str, no_link: object
) -> MDP:
    """`rewards` is not finite in the cells that held one of the `marks`."""
    absent = ~np.isfinite(rewards)
    if no_link is None and not marks:
        no_link = _usual_mark(rewards)
    elif no_link is None and _has_tutorials_mark(rewards[~absent]):
        raise TabqError(
            f"both -1 and {marks[0] or 'an empty cell'} could mean no link. Add --no-link=-1 if "
            "both do, or --no-link=none if -1 is a reward."
        )
    if no_link is not None and NUMBER.fullmatch(text := str(no_link).strip()):
        mark = float(text.replace("\u2212", "-").replace(",", "."))
        absent, marks = absent | (rewards == mark), [*marks, f"{mark:g}"]
    elif no_link is not None and text.lower() != "none" and text not in marks:
        raise TabqError(f"no cell holds {text!r}, which was given as the mark for no link.")
    costs = any(mark.lstrip("+").lower() in ("inf", "infinity", "∞") for mark in marks)
    words = " or ".join(mark or "an empty cell" for mark in dict.fromkeys(marks))
    note = (
        f"Read as the {'cost' if costs else 'reward'} of moving from each row's state to each "
        f"column's, with {words or 'nothing'} for no link. --no-link changes the mark."
    )
    state, action = np.nonzero(~absent)
    acting = np.bincount(state, minlength=len(labels)) > 0
    return MDP.from_outcomes(
        labels,
        labels,
        state=state,
        action=action,
        next_state=action,
        probability=1,
        reward=0 - rewards[~absent] if costs else rewards[~absent],
        start=acting / max(1, acting.sum()),
        name=name,
        costs=costs,
        notes=(note, *ending_note(labels, ~acting, "with no links"), UNIFORM_START),
    )


def _has_tutorials_mark(rewards: Floats) -> bool:
    return set(np.unique(rewards[rewards < 0]).tolist()) == {-1}


def _usual_mark(rewards: Floats) -> int:
    if _has_tutorials_mark(rewards):
        return -1
    if (rewards >= 0).all() and (rewards % 1).any() and np.allclose(rewards.sum(1), 1, atol=0.02):
        raise TabqError(
            "it seems to be the transition matrix of a Markov chain, with no actions or rewards. "
            "Give such matrices, one for each action, to tabq.MDP.from_arrays."
        )
    raise TabqError(
        "it seems to be a square matrix of rewards, but it does not show which number means no "
        f"link. Say which, as in --no-link={rewards.min():g}, or --no-link=none. If it is a map, "
        "give its digits a meaning, as in --legend 0=floor,1=wall,2=start,3=goal."
    )


def _unlabelled(rows: Texts) -> tuple[Sequence[Hashable], Texts, list[int]]:
    """The places' labels, the rows below any header, and the column of each row's place."""
    while len(rows) > 2 and _is_title(rows):
        rows = rows[1:]
    while len(rows[-1]) > len(rows) and not any(row[-1] for row in rows if row):
        rows = [row[:-1] for row in rows]
    top, side, width = rows[0], [row[0] for row in rows if row], len(rows[-1])
    is_corner = width == len(rows) > 2 and not NUMBER.fullmatch(top[0])
    is_framed = is_corner and all(side[1:]) and sorted(set(top[1:])) == sorted(side[1:])
    is_worded = any(map(_is_word, top[1:]))
    is_counted = top == [str(place) for place in range(width)] and len(rows) == width + 1
    if is_framed or is_worded or is_counted or len(top) == width - 1 == len(rows) - 1:
        rows, side = rows[1:], side[1:]
        top = top[-len(rows) :]
    else:
        top = []
    has_side = width == len(rows) + 1 and (top or not any(map(NUMBER.fullmatch, side)))
    if width != len(rows) + bool(has_side) or not rows:
        raise _not_square(f"{len(rows):,} rows of {width:,} numbers")
    names = side if has_side else top
    spelling = {name.casefold(): name for name in names}
    top = [name if name in names else spelling.get(name.casefold(), name) for name in top]
    if not names:
        return range(width), rows, list(range(width))
    if len(set(names)) < len(rows) or set(top or names) != set(names):
        raise TabqError(
            f"the rows and the columns of a matrix of rewards must name the same places once "
            f"each, and here they name {listed(names)} and {listed(top or names)}."
        )
    label_of, column_of = labels_from([names]), {text: n for n, text in enumerate(top or names)}
    return [label_of[text] for text in names], rows, [column_of[text] for text in names]


def _is_title(rows: Texts) -> bool:
    first, *others = rows[0]
    is_surplus = len(rows) > len(rows[-1]) + 1
    return first.startswith("#") or (_is_word(first) and (is_surplus or not any(others)))


def _is_word(cell: str) -> bool:
    return not (NUMBER.fullmatch(cell) or _MARK.fullmatch(cell))


def _not_square(what: str) -> TabqError:
    return TabqError(
        f"it seems to be {what}, but a matrix of rewards is square. If it is a Q-table, use "
        "`tabq grade PROBLEM TABLE`. If it is a table of transitions, name its columns by "
        "position, as in --columns state=1,action=2,next_state=3,probability=4,reward=5."
    )
