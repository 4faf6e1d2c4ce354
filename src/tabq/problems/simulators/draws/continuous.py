"""A continuous draw that is never given a value.

Comparing it or rounding it makes a discrete draw, and narrows the interval that holds it. In a
reward or a measure it stands for its mean. Any number here may be a traced one.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from tabq.problems.simulators.draws.families import mean_between, moment, variance_between
from tabq.problems.simulators.draws.laws import Draws
from tabq.problems.simulators.reasons import NeedsValue
from tabq.problems.simulators.tracing.arrays import Valueless, each_entry
from tabq.problems.simulators.tracing.traced import Traced, apply, as_python, choose

_NUMBERS = (float, int, np.bool_, Real)
_REMEDY = (
    "Only comparing it with a number, rounding it to a whole number, or adding a multiple of it "
    "to the reward would make it exact"
)


class Variable:
    """A draw from a law with a `loc` of 0 and a `scale` of 1, and where it is known to lie."""

    __slots__ = ("_ends", "law", "shown")

    def __init__(self, family: str, *shapes: Any) -> None:
        self.law = (family, *shapes)
        self._ends: tuple[Any, Any] = (0.0, 1.0) if family == "random" else (-math.inf, math.inf)
        # Gives what its latest use showed of its ends. Most draws are used once, so this waits.
        self.shown: Callable[[], tuple[Any, Any]] | None = None

    def ends(self) -> tuple[Any, Any]:
        if self.shown:
            low, high = self.shown()
            self._ends = apply(max, self._ends[0], low), apply(min, self._ends[1], high)
        return self._ends


class Continuous(Valueless):
    """`shift` plus a multiple of each of some variables."""

    __slots__ = ("_draws", "_is_numpy", "_scales", "_shift")

    def __init__(
        self, draws: Draws, scales: dict[Variable, Any], shift: Any = 0.0, is_numpy: bool = False
    ) -> None:
        self._draws, self._scales, self._shift = draws, scales, shift
        self._is_numpy = is_numpy  # an array's entry, whose truths are NumPy's: their + is `or`

    def as_reward(self) -> Any:
        """Its mean. Its variance is left with the draws."""
        mean, variance = self._shift, 0.0
        for variable, scale in self._scales.items():
            if variable.shown:
                self._refuse_because("is in the reward, and is also compared or rounded")
            mean = mean + scale * apply(moment, 0, *variable.law)
            variance = variance + scale * scale * apply(moment, 1, *variable.law)
        self._draws.variance = variance
        return mean

    @property
    def terms(self) -> tuple[tuple[Any, ...], ...]:
        """Each variable's multiple, its ends and its law."""
        return tuple((scale, *each.ends(), *each.law) for each, scale in self._scales.items())

    def mean(self) -> Any:
        """Given what comparing it and rounding it have shown."""
        return self._shift + sum(term[0] * apply(mean_between, *term[1:]) for term in self.terms)

    def variance(self) -> Any:
        return sum(term[0] * term[0] * apply(variance_between, *term[1:]) for term in self.terms)

    def __add__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return each_entry(operator.add, self, other)
        if not isinstance(other, Continuous):
            return self._with(self._scales, self._shift + self._number(other), other)
        scales = dict(self._scales)
        for variable, scale in other._scales.items():
            scales[variable] = scales.get(variable, 0) + scale
        return self._with(scales, self._shift + other._shift, other)

    def __mul__(self, other: Any) -> Any:
        return self._scaled(operator.mul, other)

    def __truediv__(self, other: Any) -> Any:
        return self._scaled(operator.truediv, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __sub__(self, other: Any) -> Any:
        return self + -1 * other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __lt__(self, other: Any) -> Any:
        return self._compare(operator.lt, other)

    def __le__(self, other: Any) -> Any:
        return self._compare(operator.le, other)

    def __gt__(self, other: Any) -> Any:
        return self._compare(operator.gt, other)

    def __ge__(self, other: Any) -> Any:
        return self._compare(operator.ge, other)

    def __floor__(self) -> Any:
        variable, scale = self._only_term()
        shift = self._shift
        if scale == 0:
            return apply(math.floor, shift)
        whole = self._draws.draw("floor", scale, shift, *variable.ends(), *variable.law)

        def shown() -> tuple[Any, Any]:
            ends = (whole - shift) / scale, (whole + 1 - shift) / scale
            return apply(min, *ends), apply(max, *ends)

        variable.shown = shown
        return whole

    def __ceil__(self) -> Any:
        return -(-self).__floor__()

    def __trunc__(self) -> Any:
        return self.__ceil__() if self < 0 else self.__floor__()

    def __int__(self) -> int:
        return int(self.__trunc__())

    def __round__(self, digits: int | None = None) -> Any:
        if digits is None:
            is_certain = self._only_term()[1] == 0
            return round(self._shift) if is_certain else (self + 0.5).__floor__()
        power = 10 ** abs(digits)
        return round(self * power) / power if digits >= 0 else round(self / power) * 1.0 * power

    def __floordiv__(self, other: Any) -> Any:
        return (self / other).__floor__() * 1.0

    def round(self, decimals: int = 0, out: None = None) -> Any:
        """As `np.round` calls it."""
        return apply(np.float64, self.__round__(decimals))

    clip = Traced.clip

    def item(self) -> "Continuous":
        """As one of Python's floats. `float` itself would insist on a value."""
        return Continuous(self._draws, self._scales, self._shift)

    def astype(self, kind: Any) -> Any:
        kind = np.dtype(kind).type
        return self if kind is np.float64 else apply(kind, self.__trunc__())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc not in _IN_PYTHON or method != "__call__" or options:
            self._refuse()

        def one(*numbers: Any) -> Any:
            # NumPy's own numbers would hand the operation straight back.
            result = _IN_PYTHON[ufunc](*map(as_python, numbers))
            if isinstance(result, Continuous):
                return result._with(result._scales, result._shift, np.float64(0))
            return apply(np.bool_ if isinstance(result, bool | np.bool_) else np.float64, result)

        return each_entry(one, *inputs)

    def __getattr__(self, name: str) -> Any:
        if hasattr(0.0, name):
            self._refuse()
        raise AttributeError(f"a continuous draw has no attribute {name!r}")

    def _scaled(self, function: Callable[[Any, Any], Any], other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return each_entry(function, self, other)
        number = self._number(other)
        scales = {variable: function(scale, number) for variable, scale in self._scales.items()}
        return self._with(scales, function(self._shift, number), other)

    def _compare(self, test: Callable[[Any, Any], Any], other: Any) -> Any:
        is_numpy = self._is_numpy
        if type(other) is not float:  # as it is in `rng.random() < p`, which must be quick
            if isinstance(other, np.ndarray):
                return each_entry(lambda own, each: apply(np.bool_, test(own, each)), self, other)
            if type(other) is Continuous:
                return (self - other)._compare(test, 0)
            other, is_numpy = self._number(other), is_numpy or isinstance(other, np.generic)
        variable, scale = self._only_term()
        if scale == 0:
            answer = test(self._shift, other)
        else:  # a tie has no chance
            cut = (other - self._shift) / scale
            low, high = variable.ends()
            is_below = self._draws.draw("below", cut, low, high, *variable.law)
            variable.shown = partial(_side_of, cut, is_below)
            answer = is_below == test(0, scale)
        return apply(np.bool_, answer) if is_numpy else answer

    def _only_term(self) -> tuple[Variable, Any]:
        if len(self._scales) > 1:
            self._refuse_because("is compared with another, or rounded together with another")
        (term,) = self._scales.items()
        return term

    def _with(self, scales: dict[Variable, Any], shift: Any, other: Any) -> "Continuous":
        is_numpy = other._is_numpy if type(other) is Continuous else isinstance(other, np.generic)
        return Continuous(self._draws, scales, shift, self._is_numpy or is_numpy)

    def _number(self, other: Any) -> Any:
        if type(other) is float:
            return other
        if not isinstance(other, _NUMBERS):
            self._refuse()
        return apply(float, other)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        self._refuse_because("is used as a number")

    def _refuse_because(self, use: str) -> NoReturn:
        family = next(iter(self._scales)).law[0]
        name = "a uniform draw" if family == "random" else f"a continuous draw, from rng.{family},"
        self._draws.stop(NeedsValue(f"{name} {use}", _REMEDY))


def _side_of(cut: Any, is_below: Any) -> tuple[Any, Any]:
    return choose(is_below, -math.inf, cut), choose(is_below, cut, math.inf)


def is_misused(error: BaseException | None) -> bool:
    """Whether an error came from code that wanted a real float."""
    return Continuous.__name__ in str(error)


def whole_part(number: Any) -> Any:
    """`int`, but a traced number stays one."""
    return number.__trunc__() if type(number) is Continuous else apply(int, number)


def as_float(number: Any) -> Any:
    """`float`, but a traced number or a continuous draw stays one."""
    return number.item() if type(number) is Continuous else apply(float, number)


_IN_PYTHON: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.true_divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.negative: operator.neg,
    np.absolute: abs,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.minimum: min,
    np.maximum: max,
    np.floor: math.floor,
    np.ceil: math.ceil,
    np.trunc: math.trunc,
    np.rint: round,
}
_OTHER_USES = (
    "mod rmod divmod rdivmod pow rpow rtruediv rfloordiv bool float eq ne hash format repr"
)
for _name in (*_OTHER_USES.split(), "reduce_ex"):
    setattr(Continuous, f"__{_name}__", Continuous._refuse)
