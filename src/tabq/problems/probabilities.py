"""What models typed by people have in common: rounded probabilities, and a start given by label."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError, number
from tabq.problems.labels import LabelIndex, listed
from tabq.problems.outcomes import SUM_TOLERANCE

ALWAYS_ROUNDING = 0.0021  # a sum this close to 1 is accepted
NEVER_ROUNDING = 0.0201  # and one further off than this is refused
UNIFORM_START = "No start was given, so it is uniform over the states that have actions."

_STATE_AND_CHANCE = re.compile(r"([^=]+)=([^=,]+),?")
_MIXTURE = re.compile(r"[^=]+=[^=,]+(,[^=]+=[^=,]+)*")


def normalised(
    pair: Ints, probability: Floats, place: Callable[[int], str], advice: str = ""
) -> tuple[Floats, tuple[str, ...]]:
    """Each pair's probabilities scaled to add up to 1, and a note if rounding made that needed.

    `place` names a pair in an error.
    """
    if len(pair) and not probability.min() >= 0:
        first = int((probability >= 0).argmin())
        raise TabqError(f"{place(pair[first])}: {probability[first]:g} is not a probability.")
    sums = np.bincount(pair, probability)
    counts = np.bincount(pair)
    gap = np.abs(sums - 1) * (counts > 0)
    if (gap <= SUM_TOLERANCE).all():
        return probability, ()
    # Each number may be off by half of its last digit: the second if none has more, or the third.
    hundredths = np.minimum(probability, 2) * 100
    finer = np.bincount(pair, np.abs(hundredths - np.round(hundredths)) > 1e-4) > 0
    slack = np.clip(counts * np.where(finer, 0.000499, 0.00499), ALWAYS_ROUNDING, NEVER_ROUNDING)
    if len(wrong := np.flatnonzero(gap > slack)):
        total = sums[wrong[0]]
        message = f"{place(wrong[0])}: the probabilities add up to {total:.6g}, not 1."
        if len(wrong) > 1:
            message += f" {len(wrong):,} of the {np.count_nonzero(counts):,} pairs are off."
        if total > 1.5 and np.allclose(sums[counts > 0], total, rtol=NEVER_ROUNDING):
            message += " Are they percentages, or several models in one?"
        raise TabqError(f"{message} {advice}".strip())
    note = f"Rounded probabilities (adding up to {sums[gap.argmax()]:.6g}) were scaled to 1."
    return probability / sums[pair], (note,)


def start_chances(start: object, states: Sequence[Hashable]) -> Floats:
    """`start` is a state, a mapping from states to probabilities, or text such as "a=0.2,b=0.8"."""
    index = LabelIndex(states)
    if isinstance(start, Mapping):
        given = list(start.items())
    elif isinstance(start, str) and index.find(start) is None:
        given = _STATE_AND_CHANCE.findall(start) if _MIXTURE.fullmatch(start) else [(start, 1)]
    else:
        given = [(start, 1)]
    chances = np.zeros(len(states))
    for label, chance in given:
        if (state := index.find(label)) is None:
            raise TabqError(f"The start {label!r} is not one of the states: {listed(states)}.")
        chances[state] += number(f"The chance of starting in {label!r}", chance, 0, 1)
    return normalised_start(chances)


def normalised_start(chances: Floats) -> Floats:
    possible = chances != 0 if chances.any() else np.ones(len(chances), dtype=np.bool_)
    same = np.zeros(np.count_nonzero(possible), dtype=np.int64)
    chances[possible], _ = normalised(same, chances[possible], lambda _: "In start")
    return chances


def ending_note(states: Sequence[Hashable], ending: Bools, why: str) -> tuple[str, ...]:
    """Lists the states that end the episode, so that a mistyped one shows."""
    labels = [states[state] for state in np.flatnonzero(ending).tolist()]
    shown = listed(labels, 20 if len(labels) <= 20 else 8)
    return (f"States {why} end the episode: {shown}.",) if labels else ()
