"""A user's own rule, explorer or step size: naming it, compiling it, and checking what it does."""

import hashlib
import inspect
import linecache
import math
import re
import types
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numba
import numpy as np

from tabq.arrays import Floats, apart
from tabq.compiling import Function, inlined_method, interpreted, specialised, uncached
from tabq.errors import TabqError
from tabq.learning.schedules import Clock
from tabq.learning.tabular.learner import Learner, act_once, observe_once
from tabq.learning.tabular.parts import Part, members_of, methods_of, tuple_type
from tabq.learning.tabular.rules import OneStepRule
from tabq.learning.transition import Step

# Unlike a kernel, a user's function may allocate, and its indices are checked.
_USERS_OPTIONS = {"_nrt": True, "boundscheck": True, "error_model": "numpy", "forceinline": True}
_frozen_types: dict[tuple[str, tuple[str, ...]], Any] = {}  # by fingerprint and fields
_failures: dict[Any, str] = {}  # by a learner's type: why Numba cannot compile it


@dataclass(frozen=True)
class Own:
    """A setting's value that a file cannot hold. A saved run keeps all but the `value` itself."""

    name: str
    fingerprint: str  # changes when it is edited, or anything that it refers to is
    on_policy: bool = False
    plans: bool = False
    settings: tuple[str, ...] = ()
    value: Any = field(default=None, compare=False)

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def of(value: Any) -> "Own":
        """`value` is a Part, a function, or a table."""
        fingerprint = hashlib.sha256(repr(list(_contents(value, set()))).encode()).hexdigest()[:12]
        if not isinstance(value, Part):
            name = getattr(value, "__name__", "a table" if np.ndim(value) else type(value).__name__)
            return Own(name.strip("<>"), fingerprint, value=value)
        shown = ", ".join(f"{k}={v!r}" for k, v in vars(value).items() if k in value.settings())
        name = (value.title or type(value).__name__) + (f" ({shown})" if shown else "")
        on_policy, plans = (bool(getattr(value, trait, False)) for trait in ("on_policy", "plans"))
        return Own(name, fingerprint, on_policy, plans, tuple(value.settings()), value)


def pack_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: asdict(replace(it, value=None)) if isinstance(it, Own) else it
        for name, it in settings.items()
    }


def unpack_settings(packed: Mapping[str, Any]) -> dict[str, Any]:
    def own(traits: dict[str, Any]) -> Own:
        return replace(Own(**traits), settings=tuple(traits["settings"]), value=None)

    return {name: own(it) if isinstance(it, dict) else it for name, it in packed.items()}


class NextValueRule(OneStepRule):
    """`algorithm=function`: it gets the next state's allowed Q-values, and returns its worth."""

    worth: Any  # the function
    values: Floats  # a copy, so that a function that sorts them in place does no harm

    def start(self, q: Floats) -> None:
        self.values = apart(np.zeros(q.shape[1]))

    def worth_of(self, learner: Learner, state: int) -> float:
        count = 0
        for action in range(len(learner.actions)):
            if learner.allows(state, action):
                self.values[count] = learner.q[state, action]
                count += 1
        return float(self.worth(self.values[:count]))


class StepSizeFunction(Part):
    """`alpha=function`: it gets the number of earlier visits to the pair."""

    rate: Any  # the function

    def at(self, visits: int, status: Clock) -> float:
        return float(self.rate(int(visits)))


class Guarded(NamedTuple):
    """Compiled code trusts every index and value, so none from a user's part goes unchecked."""

    own: Any  # the part: frozen, or as it is where it has to run in Python

    @inlined_method
    def learn(self, learner: Learner, step: Step) -> Any:
        update = self.own.learn(learner, step)
        if not math.isfinite(learner.q[step.state, step.action]):
            raise TabqError("Your rule gave a Q-value that is not a finite number.")
        return update

    @inlined_method
    def worth_of(self, learner: Learner, state: int) -> float:
        worth = float(self.own.worth_of(learner, state))
        if not math.isfinite(worth):
            raise TabqError("Your rule gave a Q-value that is not a finite number.")
        return worth

    @inlined_method
    def choose(self, learner: Learner, state: int) -> int:
        action = int(self.own.choose(learner, state))
        if not (0 <= action < len(learner.actions) and learner.allows(state, action)):
            raise TabqError("Your explorer chose an action that the state does not allow.")
        learner.status["explored"] = learner.q[state, action] < learner.best_value(state)
        return action

    @inlined_method
    def expect(self, learner: Learner, state: int) -> float:
        return float(self.own.expect(learner, state))

    @inlined_method
    def at(self, visits: int, status: Clock) -> float:
        alpha: float = self.own.at(visits, status)
        if not 0 <= alpha <= 1:
            raise TabqError("Your alpha function gave a step size outside 0 to 1.")
        return alpha

    def forget(self) -> None:
        if getattr(self.own, "forget", None):
            self.own.forget()


def part_around(function: Callable[..., Any], kind: type[Part]) -> Part:
    """A NextValueRule or a StepSizeFunction that calls `function`."""
    name = next(iter(inspect.get_annotations(kind)))
    call = function if _is_users(function) else lambda value: function(value)  # such as np.max
    part: Part = type(kind.__name__, (kind,), {name: staticmethod(call)})()
    return part


def made_ready(learner: Learner) -> tuple[Learner, str]:
    """The learner with its own parts frozen; or as it is, and why Numba cannot compile them."""
    own = {name: part.own for name, part in learner._asdict().items() if isinstance(part, Guarded)}
    if not own or numba.config.DISABLE_JIT:
        return learner, ""
    kind = None
    try:
        parts: dict[str, Any] = {name: Guarded(_frozen(part)) for name, part in own.items()}
        frozen = learner._replace(**parts)
        if (kind := numba.typeof(frozen)) in _failures:
            return learner, _failures[kind]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            specialised(uncached(act_once), frozen, 0)
            specialised(uncached(observe_once), frozen, (0, 0, 0.0, 0, False, False))
    except Exception as error:  # Numba has many ways to say no
        return learner, _failures.setdefault(kind, _cause(error)) if kind else _cause(error)
    return frozen, ""


def unsaved_memory(learner: Learner) -> list[str]:
    """What a part that runs in Python remembers outside its arrays."""
    parts = (part.own for part in (learner.rule, learner.explorer) if isinstance(part, Guarded))
    return [
        name
        for part in parts
        if isinstance(part, Part)
        for name, value in vars(part).items()
        if not (isinstance(value, np.ndarray) or hasattr(type(part), name))
    ]


def kernel_for(learner: Learner, kernel: Function, *others: Learner) -> Function:
    """The form of `kernel` that can run this learner, and any others beside it."""
    parts = (part for each in (learner, *others) for part in (each.rule, each.explorer, each.alpha))
    own = [part.own for part in parts if isinstance(part, Guarded)]
    if not own:
        return kernel
    return interpreted(kernel) if any(isinstance(it, Part) for it in own) else uncached(kernel)


def _frozen(part: Part) -> Any:
    key = (Own.of(type(part)).fingerprint, tuple(vars(part)))
    if key not in _frozen_types:
        # Numba tells named tuples apart by name, and would run an earlier namesake's code.
        frozen = tuple_type(f"Own_{key[0]}", [*vars(part)], _compiled_methods(type(part)))
        frozen.forget = getattr(type(part), "forget", None)
        _frozen_types[key] = frozen
    return _frozen_types[key](**vars(part))


def _compiled_methods(part: type[Part]) -> dict[str, Any]:
    """Numba knows a method by its name alone, so a user's helpers get names of their own."""
    methods, compiled_methods = methods_of(part), {}
    is_wrapper = issubclass(part, NextValueRule | StepSizeFunction)
    helpers = methods.keys() - _CALLS.keys()
    for name in helpers & {*dir(Learner)}:
        raise TabqError(f"the learner has a {name} too, so that method needs another name")
    renamed = {} if is_wrapper else {name: f"own_{name}" for name in helpers}
    for name, method in methods.items():
        is_static = isinstance(inspect.getattr_static(part, name), staticmethod)
        call = _CALLS.get(name, _call_static if is_static else _call_helper)
        is_ours = is_wrapper and not is_static
        compiled_methods[renamed.get(name, name)] = (
            method if is_ours else call(_jitted(method, {}, renamed))
        )
    return compiled_methods


def _call_static(function: Any) -> Any:
    return lambda self, *args: function(*args)


def _call_helper(method: Any) -> Any:
    return lambda self, *args: method(self, *args)


_CALLS: dict[str, Any] = {
    "learn": lambda method: lambda self, learner, step: method(self, learner, step),
    "worth_of": lambda method: lambda self, learner, state: method(self, learner, state),
    "choose": lambda method: lambda self, learner, state: method(self, learner, state),
    "expect": lambda method: lambda self, learner, state: method(self, learner, state),
    "at": lambda method: lambda self, visits, status: method(self, visits, status),
}


def _jitted(value: Any, done: dict[Any, Any], renamed: dict[str, str]) -> Any:
    """A function and the helpers that it calls, compiled as they stand now."""
    function = getattr(value, "py_func", value)
    if done and not _is_users(function):
        return value
    if function not in done:
        code, scope, cells = function.__code__, function.__globals__, function.__closure__ or ()
        code = code.replace(co_names=tuple(renamed.get(name, name) for name in code.co_names))
        names, closure = dict(scope), tuple(types.CellType() for _ in cells)
        twin = types.FunctionType(code, names, None, function.__defaults__, closure)
        done[function] = numba.njit(**_USERS_OPTIONS)(twin)
        for name in scope.keys() & _names(function):
            names[renamed.get(name, name)] = _jitted(scope[name], done, {})
        for cell, original in zip(closure, cells, strict=True):
            cell.cell_contents = _jitted(original.cell_contents, done, {})
    return done[function]


def _is_users(function: Any) -> bool:
    module = str(getattr(function, "__module__", "")).partition(".")[0]
    return inspect.isfunction(function) and module not in ("tabq", "numpy", "numba", "random")


def _names(function: Any) -> list[str]:
    """All that a function, or the code of one, looks up."""
    code = getattr(function, "__code__", function)
    inner = (name for part in code.co_consts if inspect.iscode(part) for name in _names(part))
    return [*code.co_names, *inner]


def _contents(value: Any, seen: set[int]) -> Iterator[Any]:
    """What decides how `value` behaves: its code, and the numbers and helpers that it reads."""
    value, parts = getattr(value, "py_func", value), []
    if inspect.isfunction(value) or inspect.isclass(value):
        if id(value) in seen:
            return
        seen.add(id(value))
    if isinstance(value, Part):
        parts = [type(value), *vars(value).values()]
    elif inspect.isclass(value) and issubclass(value, Part):
        parts = list(members_of(value).items())
    elif _is_users(value) or getattr(value, "__name__", "") == "<lambda>":
        names, scope = _names(value), value.__globals__
        parts = [value.__code__, value.__defaults__, *(scope[n] for n in names if n in scope)]
        parts += [cell.cell_contents for cell in value.__closure__ or ()]
        modules = [*filter(inspect.ismodule, parts)]
        for module in modules:  # the list grows, to reach such as `package.params.CAUTION`
            found = [vars(module)[name] for name in names if name in vars(module)]
            modules += [it for it in found if inspect.ismodule(it) and it not in modules]
            parts += found
    elif inspect.iscode(value):
        parts = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, tuple):
        parts = list(value)
    elif isinstance(value, np.ndarray):
        yield value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    else:
        yield re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
    for part in parts:
        yield from _contents(part, seen)


def _cause(error: Exception) -> str:
    """Numba's complaint runs to pages. The user's own line in it says more."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    places = [m.groups() for m in re.finditer(r'File "([^"]*)", line (\d+)', text)]
    places += re.findall(r" at (\S+) \((\d+)\)", text)
    for file, line in places:
        code = linecache.getline(file, int(line)).strip()
        if code and not re.search(r"(tabq[\\/]learning|numba)[\\/]", file):
            return f"line {line}, `{code}`"
    if attribute := re.search(r"lowering .*\.(\w+) = ", text):
        return f"it assigns to self.{attribute[1]}, and only arrays can change, in place"
    lines = (line for line in text.splitlines() if line and not line.startswith("Failed in"))
    return next(lines, type(error).__name__)[:160].rstrip(".:")
