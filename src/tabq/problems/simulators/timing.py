"""What a simulator has shown of the time that its steps take."""

import ast
import re
from typing import Any

import numpy as np

from tabq.arrays import Ints
from tabq.problems.simulators.draws.families import FAMILIES, quadrature
from tabq.problems.simulators.hidden import Reachable
from tabq.problems.simulators.source import place, tree_of
from tabq.problems.waits import Waits

DURATION = "duration"
WAIT = ""  # no measure's name: with it comes the number of a duration's continuous part
SQUARE = "\0"  # before a measure's name: its mean square, which a model's verification needs
_TIME = re.compile(
    r"(^|_)(dt|tau|time|wait|waiting|delay|duration|sojourn|elapsed|(second|minute|hour|day)s)(_|$)"
)

# The multiple of a draw, the ends that it lies between, and its family and shapes.
Term = tuple[Any, ...]


class Timing:
    def __init__(self) -> None:
        self.is_given: bool | None = None  # whether steps that go on have a duration, once one has
        self._numbers: dict[tuple[Term, ...], int] = {(): 0}

    def number(self, terms: tuple[Term, ...]) -> int:
        return self._numbers.setdefault(terms, len(self._numbers))

    def waits(self, numbers: Ints) -> Waits | None:
        """For a model whose outcomes have these numbers."""
        if not numbers.any():
            return None
        shape, laws = (len(self._numbers), max(map(len, self._numbers))), dict[Term, int]()
        scale, law = np.zeros(shape), np.zeros(shape, np.int64)
        for row, terms in enumerate(self._numbers):
            for draw, term in enumerate(terms):
                scale[row, draw], law[row, draw] = term[0], laws.setdefault(term[1:], len(laws))
        values, chances = map(np.array, zip(*(quadrature(*each) for each in laws), strict=True))
        values -= (values * chances).sum(axis=1, keepdims=True)
        return Waits(numbers, scale, law, values, chances)


def on_waiting_time(step: object, timing: Timing) -> tuple[str, ...]:
    """A note for a simulator with no durations, if a draw has the name or the form of a time."""
    for function in () if timing.is_given else Reachable(step).functions:
        for node in ast.walk(tree_of(function) or ast.Pass()):
            match node:
                case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(_, law))):
                    is_time = law in FAMILIES and bool(_TIME.search(name.lower()))
                case ast.Call(
                    ast.Attribute(_, "exponential"), [ast.BinOp(ast.Constant(1), ast.Div())]
                ):
                    is_time = True  # one over a rate
                case _:
                    continue
            if is_time:
                return (
                    "The simulator seems to draw a waiting time, at "
                    f"{place(function.__code__.co_filename, node.lineno)}, but gives no duration. "
                    "So every step counts alike, however long it takes. To go by the time, return "
                    '(next_state, reward, done, {"duration": time}).',
                )
    return ()
