"""Checking an epsilon-greedy choice, by how often it picks each action."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tabq.checking.calling import Call, Subject
from tabq.checking.findings import Checked, Finding, error_words, shown_row
from tabq.checking.forms import Probe
from tabq.checking.layouts import N_STATES, as_number

EPSILON, DRAWS = 0.2, 1500
SPREAD = 5  # standard errors, so that chance alone fails a right function under once in 10,000
SLACK = 0.02  # allows an epsilon that has a floor, or that decays before it is used

Pick = tuple[dict[Any, float], Any]  # each action's value, and what was chosen


def check_choice(subject: Subject) -> tuple[Call, Checked]:
    """By the way of calling it that fits best. One is tried in full for each set of actions."""
    tries: dict[int, tuple[Call, Checked]] = {}
    for call in (call for call in subject.ways("choice") if len(call.layout.actions) not in tries):
        try:
            findings, key = [*judged(_picks(call), call.takes("epsilon"))], len(call.layout.actions)
        except (Exception, SystemExit) as error:
            key, findings = 0, [Finding("crashes", "a state", "an action", error_words(error))]
        tries.setdefault(key, (call, Checked(subject.name, "choice", call.words(), findings, [])))
        if key and not {"not-an-action", "uneven-exploration"} & {f.name for f in findings}:
            return tries[key]
    return tries[min(tries, key=lambda key: not key)]


def judged(picks: Sequence[Pick], is_set: bool) -> Iterator[Finding]:
    """`is_set` says that the choice was given `EPSILON`. If not, it may explore with any chance."""
    for row, action in (pick for pick in picks if pick[1] not in pick[0]):
        name = {max(row.values()): "max-for-argmax", len(row): "uneven-exploration"}.get(action)
        given = f"values {shown_row(row.values())}"
        yield Finding(name or "not-an-action", given, "an action", f"{action!s:.60}")
        return
    plain = [(row, action) for row, action in picks if len({*row.values()}) == len(row)]
    positive = [(row, action) for row, action in plain if max(row.values()) > 0] or plain
    others = Counter(action for row, action in positive if row[action] < max(row.values()))
    (share, chance, margin), name = _exploring(positive), None
    given = f"epsilon {EPSILON}, " * is_set + f"{len(positive):,} choices with one best action"
    if np.mean([row[action] == min(row.values()) for row, action in positive]) > 0.75:
        name = "min-for-max"
    elif not others or (abs(chance - 1) < margin / 2 and chance - 0.6 * margin > 1 - EPSILON):
        name = "always-explores" if others else "never-explores"
    elif is_set and min(abs(chance - EPSILON), abs(share - EPSILON)) > margin:
        is_inverted = min(abs(1 - chance - EPSILON), abs(1 - share - EPSILON)) < margin
        name = "inverted-epsilon" if is_inverted else "wrong-epsilon"
    elif _exploring(plain)[1] > chance + margin:
        name, share, given = "max-from-zero", _exploring(plain)[0], "some rows all negative"
    if name:
        expected = f"a random action at {f'{EPSILON:.0%}' if is_set else 'some'} of them"
        yield Finding(name, given, expected, f"another than the best at {share:.0%}")
    for action, count in Counter(action for _, action in positive).items():
        if others.total() > 15 * len(others) > 0 == others[action] and count > len(positive) / 10:
            got = f"action {action!r} only where it was the best"
            yield Finding("uneven-exploration", given, "each action as often as another", got)
            break
    tied = [list(row).index(action) for row, action in picks if len({*row.values()}) == 1]
    for place, count in Counter(tied).items():
        if len(tied) > 30 and count > 0.75 * len(tied) and name != "min-for-max":
            name, got = "uneven-ties" if place else "ties-to-first", f"the same at {count} of them"
            if is_set and others and count == len(tied) > 100:  # even when it explores
                name = "uneven-exploration"
            yield Finding(name, f"{len(tied)} choices among equal values", "any action", got)


def _exploring(picks: Sequence[Pick]) -> tuple[float, float, float]:
    """The share that missed the best action; the chance of exploring; and a margin for both."""
    share = float(np.mean([row[action] < max(row.values()) for row, action in picks]))
    missing = float(np.mean([1 - 1 / len(row) for row, _ in picks]))  # of the random actions
    error = np.sqrt(share * (1 - share) / len(picks)) / missing
    return share, share / missing, SPREAD * error + SLACK


def _picks(call: Call) -> list[Pick]:
    """In rows of which a tenth are tied, and a fifth negative."""
    actions, rng, picks = list(call.layout.actions), np.random.default_rng(0), []
    with call.prepared(0) as run:
        for draw in range(DRAWS):
            q = rng.random((N_STATES, len(actions))).argsort() + 10.5 - 100 * (draw % 5 == 1)
            q[2] = q[2] if draw % 10 else 1.5
            action = run(Probe(q, 2, epsilon=EPSILON))[0]
            action = action(call.layout.states[2]) if callable(action) else action  # a policy
            if isinstance(action, list | np.ndarray) and np.size(action) == len(actions):
                action = rng.choice(len(actions), p=action)
            if (number := as_number(action)) is not None:  # an action's own number, or its place
                is_place = number not in actions and number in range(len(actions))
                action = actions[int(number)] if is_place else number
            picks.append((dict(zip(actions, q[2].tolist(), strict=True)), action))
    return picks
