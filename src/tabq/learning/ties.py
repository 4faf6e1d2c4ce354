"""Finding the actions whose Q reaches a value, which is most of what a step costs.

Each function is a plain loop. For a few actions that are all allowed, it has a shortcut that
compares four at a time and gives the same answer.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.cgutils import get_item_pointer
from numba.extending import intrinsic, overload

from tabq.arrays import Floats
from tabq.compiling import HELPER_OPTIONS, inlined
from tabq.instructions import unsigned
from tabq.learning.learner import Learner, value_if_allowed

LANES, MOST_MARKED = 4, 32
# For each byte of marks, the actions in order, with the marked ones first.
_MARKED = np.array(
    [sorted(range(8), key=lambda bit: not byte >> bit & 1) for byte in range(256)], dtype=np.uint8
)


@inlined
def count_at_least(learner: Learner, q: Floats, state: int, value: float) -> int:
    if _has_shortcut(learner):
        return int(_count_bits(_marks(q, state, learner.actions, value)))
    count = 0
    for action in range(len(learner.actions)):
        count += value_if_allowed(learner, q, state, action) >= value
    return count


@inlined
def nth_at_least(learner: Learner, q: Floats, state: int, value: float, skip: int) -> int:
    """The action that comes after `skip` others whose Q is at least `value`."""
    if _has_shortcut(learner) and len(learner.actions) <= 8:
        return int(_MARKED[_marks(q, state, learner.actions, value), unsigned(skip)])
    chosen = 0
    for action in range(len(learner.actions) - 1):  # with no branch to mispredict
        skip -= value_if_allowed(learner, q, state, action) >= value
        chosen += skip >= 0
    return chosen


def _has_shortcut(learner: Learner) -> bool:
    """Not when this runs as Python, for a debugger or for a rule that cannot be compiled."""
    return False


@overload(_has_shortcut, jit_options=HELPER_OPTIONS, strict=False)  # type: ignore[untyped-decorator]
def _has_shortcut_when_compiled(learner: Any) -> Any:
    count = getattr(learner.types[learner.fields.index("actions")], "count", 0)  # of a tuple
    return lambda learner: learner.allowed is None and LANES <= count <= MOST_MARKED


@intrinsic  # type: ignore[untyped-decorator]
def _count_bits(_: Any, marks: Any) -> Any:
    return numba.int64(marks), lambda context, code, _, given: code.ctpop(given[0])


@intrinsic  # type: ignore[untyped-decorator]
def _marks(_: Any, q: Any, state: Any, actions: Any, value: Any) -> Any:
    """A number whose bit `a` says whether `q[state, a] >= value`, written as LLVM vector code."""
    n_actions, word = getattr(actions, "count", 0), ir.IntType(64)
    vector = ir.VectorType(ir.DoubleType(), LANES)

    def write(context: Any, code: Any, _: Any, given: Any) -> Any:
        table, values, marks = context.make_array(q)(context, code, given[0]), vector(None), word(0)
        for lane in range(LANES):
            values = code.insert_element(values, given[3], word(lane))
        last = n_actions - LANES
        for first in [*range(0, last, LANES), last] if last >= 0 else ():  # the last may overlap
            place = [given[1], word(first)]
            pointer = get_item_pointer(
                context, code, q, table, place, boundscheck=context.enable_boundscheck
            )
            row = code.load(code.bitcast(pointer, vector.as_pointer()), align=8)
            bits = code.bitcast(code.fcmp_ordered(">=", row, values), ir.IntType(LANES))
            marks = code.or_(marks, code.shl(code.zext(bits, word), word(first)))
        return marks

    return numba.uint64(q, numba.int64, actions, numba.float64), write
