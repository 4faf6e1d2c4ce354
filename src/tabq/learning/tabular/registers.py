"""Keeping a loop's counters and generators in the processor's registers.

For all the compiler knows, a write to the table might change them, so it would store and load
them at every step. A copy on the stack is plainly its own. In Python neither function does a thing.
"""

from collections.abc import Iterator
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core.cgutils import alloca_once, raw_memcpy
from numba.extending import lower_builtin, type_callable

from tabq.learning.tabular.learner import Learner
from tabq.learning.tabular.own_code import Guarded

Held = TypeVar("Held")
STREAM_BYTES = 16
_WORD = ir.IntType(64)


def borrow(held: Held) -> Held:
    """(learner, record, stream), with private copies of the records and streams in them."""
    return held


def give_back(held: Held, borrowed: Held) -> None:
    """Write the copies' changes to the originals."""


type_callable(borrow)(lambda _: lambda held: held)
type_callable(give_back)(lambda _: lambda held, borrowed: numba.none)


@lower_builtin(borrow, numba.types.Any)  # type: ignore[untyped-decorator]
def _borrow(context: Any, code: Any, signature: Any, given: Any) -> Any:
    (held,) = given
    for place, size in _addresses(context, signature.args[0]):
        original = code.extract_value(held, place)
        copy = code.bitcast(alloca_once(code, _WORD, size // 8), original.type)
        raw_memcpy(code, copy, original, _WORD(size), 1)
        held = code.insert_value(held, copy, place)
    return held


@lower_builtin(give_back, numba.types.Any, numba.types.Any)  # type: ignore[untyped-decorator]
def _give_back(context: Any, code: Any, signature: Any, given: Any) -> Any:
    for place, size in _addresses(context, signature.args[0]):
        raw_memcpy(code, *(code.extract_value(each, place) for each in given), _WORD(size), 1)
    return context.get_dummy_value()


def _addresses(context: Any, held: Any) -> Iterator[tuple[list[int], int]]:
    """Where the address of each part to copy lies within `held`, and that part's size."""
    if any(getattr(part, "instance_class", None) is Guarded for part in held[0]):
        return  # users' code may raise an error, and the copies would then be lost
    data = context.data_model_manager[held[2]].get_field_position("data")
    yield [0, Learner._fields.index("rng"), data], STREAM_BYTES
    yield [2, data], STREAM_BYTES
    for which in (0, 1):
        for index, field in enumerate(held[which]):
            if isinstance(field, numba.types.Record):
                yield [which, index], field.size
