"""Finding tests with `is` that may be about a number. A traced number is never the number itself,
and nothing tells it that it was asked, so such code cannot be traced."""

import builtins
import dis
from collections import ChainMap
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.source import closure_of, codes_in, place
from tabq.problems.simulators.tracing.shapes import numbers_of


def refuse_identity_tests(function: FunctionType) -> None:
    variables = ChainMap(dict(closure_of(function)), function.__globals__, vars(builtins))
    for code in codes_in(function.__code__):
        steps = list(dis.get_instructions(code))
        for at, each in enumerate(steps):
            if each.opname == "IS_OP" and _may_hold_numbers(steps[:at], variables):
                line = each.positions and each.positions.lineno
                where = place(code.co_filename, line or code.co_firstlineno)
                raise OneAtATime("it tests with `is` what may be a number", where)


def _may_hold_numbers(steps: Sequence[dis.Instruction], variables: Mapping[str, object]) -> bool:
    """What these instructions load last. `None`, `int` and `Season.HIGH` plainly do not."""
    try:
        return bool(numbers_of(_loaded(steps, variables)))
    except (KeyError, AttributeError):
        return True


def _loaded(steps: Sequence[dis.Instruction], variables: Mapping[str, object]) -> Any:
    *before, last = steps
    if last.opname == "LOAD_ATTR":
        return getattr(_loaded(before, variables), last.argval)
    if last.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
        return variables[last.argval]
    if last.opname == "LOAD_CONST":
        return last.argval
    raise KeyError(last.opname)
