"""A private copy of users' code, in which `min`, `int`, `math` and look-ups keep a number traced.

Without it each would make a guard, which is right but slow. Users' modules, their objects and the
builtins stay as they are: a twin reads through to them, and keeps what it writes to itself.
"""

import builtins
import dis
import functools
import math
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from copy import copy
from dataclasses import is_dataclass
from enum import Enum
from functools import partial, reduce
from numbers import Number
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from tabq.problems.simulators.draws.continuous import Continuous, as_float, whole_part
from tabq.problems.simulators.source import codes_in, is_users
from tabq.problems.simulators.tracing.arrays import TracedArray, each_entry, of_one_kind
from tabq.problems.simulators.tracing.identity import refuse_identity_tests
from tabq.problems.simulators.tracing.shapes import leaves
from tabq.problems.simulators.tracing.traced import (
    Traced,
    apply,
    choose,
    fixed,
    guard_wholeness,
    is_free,
    looked_up,
)

_CACHED, _NUMPY_FUNCTION = type(functools.cache(len)), type(np.sum)
# With any other special method, an object does things that its twin would not pass on.
_PLAIN_METHODS = {"__init__", "__post_init__", "__repr__", "__eq__", "__replace__", "__call__"}
_PLAIN_METHODS |= {"__str__", "__enter__", "__exit__", "__getstate__", "__setstate__"}


class Twins:
    def __init__(self, root: object) -> None:
        self._root = root
        self._made: dict[int, tuple[Any, Any]] = {}  # by id, with the original to keep that valid
        self._globals: dict[int, _Globals] = {}  # shared by the functions of a module
        self._swaps: dict[Any, Any] = {
            min: partial(_extreme, min),
            max: partial(_extreme, max),
            type: _TypeTwin(type, self._type_of),
            int: _TypeTwin(int, whole_part),
            float: _TypeTwin(float, as_float),
            np.float64: _TypeTwin(np.float64, lambda number: number.astype(float)),
            bool: _TypeTwin(bool, partial(apply, bool)),
            np.int64: _TypeTwin(np.int64, lambda number: apply(np.int64, whole_part(number))),
            np.array: partial(_array, np.array),
            np.asarray: partial(_array, np.asarray),
            np.where: _where,
        }

    def of(self, thing: object) -> Any:
        if thing is None or type(thing) in (int, float, str, bool, Traced):
            return thing
        if id(thing) not in self._made:
            self._made[id(thing)] = thing, thing  # for whatever leads back to it
            twin = self._twin(thing)
            self._made[id(thing)] = self._made[id(twin)] = thing, twin
        return self._made[id(thing)][1]

    def _type_of(self, thing: object) -> Any:
        guard_wholeness([thing])
        return self.of(thing.__class__)

    def _twin(self, thing: Any) -> Any:
        kind = type(thing)
        if isinstance(thing, type | BuiltinFunctionType) or kind is _NUMPY_FUNCTION:
            if getattr(thing, "__self__", None) is math:
                return partial(_of_numbers, thing)
            return self._swaps.get(thing, _OfArrays(thing) if kind is _NUMPY_FUNCTION else thing)
        if kind is FunctionType:
            return self._function(thing) if is_users(thing, self._root) else thing
        if kind is MethodType and is_users(thing.__func__, self._root):
            return MethodType(self.of(thing.__func__), self._owner(thing.__self__))
        if kind is MethodType and type(thing.__func__) is _CACHED:
            return partial(self.of(thing.__func__), thing.__self__)
        if kind is CellType:
            return self._cell(thing)
        if kind is partial:
            keywords = {name: self.of(value) for name, value in thing.keywords.items()}
            return partial(self.of(thing.func), *map(self.of, thing.args), **keywords)
        if kind is _CACHED:  # its cache must never hold a traced number
            return lambda *given, **named: looked_up(
                lambda given, values: thing(*given, **dict(zip(named, values, strict=True))),
                *(given, tuple(named.values())),
            )
        if kind is np.ufunc:
            return _OfArrays(thing)
        if kind is np.ndarray and thing.dtype.kind in "biufU":
            return np.broadcast_to(thing, thing.shape).view(TracedArray)  # read-only
        if kind in _TABLES:
            return self._table(thing)
        if kind in (defaultdict, deque, Counter, OrderedDict):
            return copy(thing)
        is_namespace = kind in (ModuleType, SimpleNamespace) or self._is_plain_object(thing)
        return _Lens(thing, self) if is_namespace else thing

    def _function(self, function: FunctionType) -> FunctionType:
        refuse_identity_tests(function)
        names = self._globals.setdefault(
            id(function.__globals__), _Globals(function.__globals__, self)
        )
        cells = tuple(map(self.of, function.__closure__ or ()))
        twin = FunctionType(function.__code__, names, closure=cells)
        self._made[id(function)] = function, twin  # its defaults may lead back to it
        twin.__defaults__ = tuple(map(self.of, function.__defaults__ or ()))
        twin.__kwdefaults__ = function.__kwdefaults__
        twin.__dict__.update(function.__dict__)
        return twin

    def _cell(self, cell: CellType) -> CellType:
        """A variable that closures share. It may hold the very function that it belongs to."""
        twin = CellType()
        self._made[id(cell)] = cell, twin
        if cell != CellType():  # it is not empty
            twin.cell_contents = self.of(cell.cell_contents)
        return twin

    def _table(self, table: Any) -> Any:
        if isinstance(table, dict):
            return _Dict({self.of(key): self.of(value) for key, value in table.items()})
        return _TABLES[type(table)](map(self.of, table))

    def _owner(self, owner: object) -> Any:
        """A method's `self`, which may well be a frozen dataclass of settings."""
        is_frozen = hasattr(owner, "__dataclass_fields__") and not isinstance(owner, type)
        return _Lens(owner, self) if is_frozen and self.of(owner) is owner else self.of(owner)

    def _is_plain_object(self, thing: object) -> bool:
        if isinstance(thing, Enum | tuple) or not is_users(type(thing), self._root):
            return False
        members = [each for base in type(thing).__mro__[:-1] for each in vars(base).items()]
        special = {name for name, member in members if name[:2] == "__" and callable(member)}
        return special <= _PLAIN_METHODS


class FloatTwins(Twins):
    """For plain calls. Only `float` differs, which leaves a continuous draw as it is. All that the
    code writes goes to the user's own things, where hidden state is looked for."""

    def _twin(self, thing: object) -> Any:
        if thing is float or thing is np.float64:
            return self._swaps[thing]
        if type(thing) is ModuleType:
            return _OpenLens(thing, self)
        content = thing.cell_contents if type(thing) is CellType and thing != CellType() else thing
        is_code = type(content) in (FunctionType, MethodType, partial, ModuleType)
        return super()._twin(thing) if is_code else thing

    def _function(self, function: FunctionType) -> FunctionType:
        """The function itself, if it rebinds a shared name or could tell a twin by its type."""
        for step in (s for code in codes_in(function.__code__) for s in dis.Bytecode(code)):
            is_shared = (
                step.opname == "STORE_DEREF" and step.argval in function.__code__.co_freevars
            )
            if is_shared or step.opname in ("STORE_GLOBAL", "IS_OP") or step.argval == "type":
                return function
        return super()._function(function)

    def _owner(self, owner: object) -> Any:
        is_plain = self._is_plain_object(owner) or is_dataclass(owner)
        return _OpenLens(owner, self) if is_plain and not isinstance(owner, type) else owner


class _Globals(dict[str, Any]):
    """A module's variables, and the builtins, each as its twin."""

    def __init__(self, real: dict[str, Any], twins: Twins) -> None:
        super().__init__(__builtins__=builtins, __name__=real.get("__name__"))
        self._real, self._twins = real, twins

    def __missing__(self, name: str) -> Any:
        names = self._real if name in self._real else vars(builtins)
        return self.setdefault(name, self._twins.of(names[name]))


class _Lens:
    """A module or an object, whose attributes come out as their twins."""

    def __init__(self, real: object, twins: Twins) -> None:
        vars(self).update(_Lens__real=real, _Lens__twins=twins)  # past any __setattr__

    def __getattr__(self, name: str) -> Any:
        member = getattr(type(self.__real), name, None)
        if type(member) is property:
            return self.__twins.of(member.fget)(self)
        return vars(self).setdefault(name, self.__twins.of(getattr(self.__real, name)))

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self.__real)

    def __call__(self, *given: object, **named: object) -> Any:
        return self.__getattr__("__call__")(*given, **named)

    def __eq__(self, other: object) -> bool:
        return other is self or self.__real == other

    def __hash__(self) -> int:
        return hash(self.__real)

    def __repr__(self) -> str:
        return repr(self.__real)

    def __str__(self) -> str:
        return str(self.__real)


class _OpenLens(_Lens):
    def __setattr__(self, name: str, value: object) -> None:
        setattr(vars(self)["_Lens__real"], name, value)
        vars(self).pop(name, None)


class _TypeTwin:
    """Stands for a type such as `int`: to convert, to test, and as a dtype."""

    def __init__(self, real: type, convert: Callable[[Any], object]) -> None:
        self._real, self._convert, self.dtype = real, convert, np.dtype(real)

    def __call__(self, *given: object, **named: object) -> Any:
        is_own = len(given) == 1 and (type(given[0]) in (Traced, Continuous) or self._real is type)
        return self._convert(*given) if is_own else self._real(*given, **named)

    def __instancecheck__(self, thing: object) -> bool:
        guard_wholeness([thing])
        return isinstance(thing, self._real)

    def __or__(self, other: object) -> Any:
        return self._real | getattr(other, "_real", other)

    __ror__ = __or__

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class _OfArrays:
    """A function of NumPy's, which would take a list of traced numbers for unknown objects."""

    def __init__(self, real: Callable[..., object]) -> None:
        self._real = real

    def __call__(self, *given: object, **named: object) -> Any:
        inputs = [
            _array(np.asarray, each)
            if isinstance(each, list | tuple) and any(map(is_free, each))
            else each
            for each in given
        ]
        return self._real(*inputs, **named)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class _Table:
    """A list, tuple, set or dict, in which a traced key is looked up for a whole column."""

    _contents: Any = None

    def __getitem__(self, key: object) -> Any:
        return self._look_up("__getitem__", key)

    def __contains__(self, key: object) -> Any:
        return self._look_up("__contains__", key)

    def _look_up(self, method: str, *keys: object) -> Any:
        if not any(map(is_free, leaves(keys))):
            return getattr(super(), method)(*keys)
        if self._contents != self:  # the look-up is done again later, when it may have changed
            self._contents = type(self).__bases__[1](self)
        return looked_up(getattr(self._contents, method), *keys)


class _Dict(_Table, dict[Any, Any]):
    def get(self, key: object, default: object = None) -> Any:
        return self._look_up("get", key, default)


_TABLES: dict[type, type] = {dict: _Dict} | {
    kind: type(kind.__name__, (_Table, kind), {}) for kind in (list, tuple, set, frozenset)
}


def _extreme(pick: Callable[..., object], *given: Any, **named: object) -> Any:
    if named or not given:
        return pick(*given, **named)
    numbers = list(given[0]) if len(given) == 1 else given
    if numbers and all(isinstance(number, Number) for number in numbers):
        return reduce(partial(apply, pick), numbers)
    return pick(numbers)


def _of_numbers(function: Callable[..., object], *given: object, **named: object) -> Any:
    is_plain = not named and all(isinstance(each, Number) for each in given)
    return apply(function, *given) if is_plain else function(*given, **named)


def _where(*given: Any) -> Any:
    def one(condition: object, *choices: object) -> Any:
        are_numbers = all(isinstance(each, Number | np.bool_) for each in choices)
        return choose(condition, *(_array(np.array, choices) if are_numbers else choices))

    is_traced = given[1:] and any(np.asarray(each).dtype == object for each in given)
    return each_entry(one, *given) if is_traced else np.where(*given)


def _array(make: Callable[..., Any], given: Any, dtype: Any = None, **named: Any) -> Any:
    if make is np.asarray and type(given) is TracedArray and dtype is None:
        return given  # the same array, and not a copy
    entries = np.array(given, dtype=object)
    if Traced not in map(type, entries.flat):
        return make(given, dtype, **named)
    if named or dtype is object or not any(map(is_free, entries.flat)):
        return make(each_entry(fixed, entries), dtype, **named)
    if dtype is None:
        return of_one_kind(entries)
    return each_entry(partial(apply, np.dtype(dtype).type), entries)
