"""The compiled calls of the live loop, made cheap enough for every step of an environment."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox

from tabq.arrays import Bools
from tabq.compiling import compiled, specialised
from tabq.learning.episodes import Episodes
from tabq.learning.tabular.learner import NONE, Learner, transition
from tabq.learning.tabular.own_code import kernel_for

NO_MASK = np.zeros(0, bool)


class LiveCalls:
    """`begin` and `observe` return the next action, or NONE if the episode is over."""

    def __init__(self, learner: Learner, record: Episodes) -> None:
        self._held = _Held(learner, record, _Unboxed())
        self.begin = self._bound(_begin, 0)
        any_mask = np.zeros(4, bool)[::2]  # typed so as to allow any stride
        self.observe = self._bound(_observe, 0, 0.0, 0, False, False, 1.0, any_mask)

    @cached_property
    def retry(self) -> Callable[..., int]:
        """For a restart, which is no episode's step."""
        return self._bound(_retry, 0, 0, 0.0, 0, False, 1.0)

    def _bound(self, kernel: Callable[..., Any], *example: Any) -> Callable[..., int]:
        held = self._held
        return partial(specialised(kernel_for(held.learner, kernel), held, *example), held)


class _Unboxed(list[bytes]):
    """The machine's form of a `_Held`, once a call has made it."""

    def __reduce__(self) -> Any:
        return _Unboxed, ()  # a copy has its arrays at other addresses


class _Held(NamedTuple):
    """Numba would read its thirty arrays at every call, which takes longer than the update."""

    learner: Learner
    record: Episodes
    unboxed: _Unboxed  # compiled code does not see it


class _HeldType(numba.types.NamedTuple):  # type: ignore[misc]
    pass


register_model(_HeldType)(models.TupleModel)
typeof_impl.register(_Held, lambda held, _: _HeldType([*map(numba.typeof, held[:2])], _Held))


@unbox(_HeldType)  # type: ignore[untyped-decorator]
def _unbox_once(kind: Any, held: Any, c: Any) -> Any:
    python, code, form = c.pyapi, c.builder, c.context.get_value_type(kind)
    unboxed, first = python.tuple_getitem(held, 2), python.py_ssize_t(0)
    with cgutils.if_unlikely(code, code.icmp_signed("==", python.list_size(unboxed), first)):
        parts = [c.unbox(part, python.tuple_getitem(held, at)) for at, part in enumerate(kind)]
        whole = c.context.make_tuple(code, kind, [part.value for part in parts])
        address = code.bitcast(cgutils.alloca_once_value(code, whole), python.cstring)
        size = python.py_ssize_t(c.context.get_abi_sizeof(form))
        python.list_append(unboxed, image := python.bytes_from_string_and_size(address, size))
        python.decref(image)
        for part in parts:
            if part.cleanup:
                part.cleanup()
    address = python.bytes_as_string(python.list_getitem(unboxed, first))
    return NativeValue(code.load(code.bitcast(address, form.as_pointer())))


@compiled
def _begin(held: _Held, state: int) -> int:
    held.record.current["state"] = state
    return held.learner.act(state)


@compiled
def _observe(
    held: _Held,
    action: int,
    reward: float,
    arrival: int,
    ended: bool,
    is_cut: bool,
    time: float,
    mask: Bools,
) -> int:
    learner, record = held.learner, held.record
    for other in range(len(mask)):
        learner.allowed[arrival, other] = mask[other]  # type: ignore[index]
    is_cut = is_cut or record.is_last_step()
    state = record.current["state"]
    step = transition(learner, state, action, reward, arrival, ended, is_cut, time)
    learner.observe(step)
    record.current["state"] = record.note(learner, step)
    return NONE if ended or is_cut else learner.act(arrival)


@compiled
def _retry(
    held: _Held, state: int, action: int, reward: float, arrival: int, ended: bool, time: float
) -> None:
    learner = held.learner
    step = transition(learner, state, action, reward, arrival, ended, False, time)
    learner.tally(step)
    learner.rule.learn(learner, step)
    learner.restarts.tour["steps"] += 1
