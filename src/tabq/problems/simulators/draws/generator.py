"""A stand-in for NumPy's generator, whose draws can be followed every way that they fall."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, cast

import numpy as np

from tabq.problems.simulators.draws.continuous import Continuous, Variable, whole_part
from tabq.problems.simulators.draws.families import FAMILIES
from tabq.problems.simulators.draws.laws import Draws
from tabq.problems.simulators.reasons import NotExact
from tabq.problems.simulators.tracing.arrays import as_array, each_entry, of_one_kind
from tabq.problems.simulators.tracing.traced import Traced, apply, fixed, looked_up, value_of

_PLAIN, _SCALARS = {int, float}, (int, float, np.integer, np.floating)


class _Methods:
    """NumPy's methods, with the same arguments and the same types of result."""

    def __init__(self, draws: Draws) -> None:
        self._draws = draws
        self._real = np.random.default_rng(0)  # it checks arguments, and gives results' shapes

    def random(self, size: object = None, dtype: object = None, out: object = None) -> Any:
        if out is not None:
            self._refuse("random(out=...)")
        if size is None:
            return self._standard("random")
        return _each(partial(self._standard, "random"), (), size, np.float64)

    def uniform(self, low: object = 0.0, high: object = 1.0, size: object = None) -> Any:
        def one(low: float, high: float) -> Any:
            if high < low:
                self._real.uniform(fixed(low), fixed(high))
            return low + (high - low) * self._standard("random")

        return _each(one, (low, high), size, np.float64)

    def continuous(self, family: str, *given: Any, **named: Any) -> Any:
        """Any of FAMILIES."""
        defaults = FAMILIES[family].parameters

        def one(*numbers: Any) -> Any:
            own = dict(zip(defaults, numbers, strict=True))
            loc, scale = own.pop("loc", 0.0), own.pop("scale", 1.0)
            if not scale >= 0:
                getattr(self._real, family)(*map(fixed, numbers))
            return loc + scale * self._standard(family, *own.values())

        if family == "wald" and "scale" in named:
            named["shape"] = named.pop("scale")
        arguments = defaults | dict(zip([*defaults, "size"], given, strict=False)) | named
        size = arguments.pop("size", None)
        if len(arguments) > len(defaults) or any(each is None for each in arguments.values()):
            getattr(self._real, family)(*given, **named)
        return _each(one, [*arguments.values()], size, np.float64)

    def standard_normal(self, size: object = None, *options: Any, **named: object) -> Any:
        return self._with_options(options, named, "normal", size=size)

    def standard_exponential(self, size: object = None, *options: Any, **named: object) -> Any:
        return self._with_options(options, named, "exponential", size=size)

    def standard_gamma(self, shape: Any, size: Any = None, *options: Any, **named: Any) -> Any:
        return self._with_options(options, named, "gamma", shape, size=size)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        def one(low: object, high: object) -> Any:
            low, high = whole_part(low), whole_part(high)
            return apply(kind, low + self._draws.draw("even", high + endpoint - low))

        low, high = (0, low) if high is None else (low, high)
        if type(low) is type(high) is int and size is None and dtype is np.int64:  # quicker
            return apply(np.int64, low + self._draws.draw("even", high + endpoint - low))
        kind = dtype if dtype in (int, bool) else np.dtype(dtype).type
        return _each(one, (low, high), size, np.dtype(dtype).type)

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: object = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        items = np.asarray(a)
        if items.dtype == object and Traced in map(type, items.flat):
            items = np.asarray(of_one_kind(items))
        count = items.shape[axis] if items.ndim else operator.index(a)
        weights = None if p is None else _as_floats(p)
        if size is not None or count < 1 or (weights is not None and len(weights) != count):
            chances = None if weights is None else np.array([*map(value_of, weights)], np.float32)
            self._real.choice(count, size, replace, chances)
        if not (replace or shuffle):
            self._refuse("choice(shuffle=False)")
        law = ("even", count) if weights is None else ("choice", *weights)
        if replace or size is None:
            picks = _each(lambda: self._draws.draw(*law), (), size)
        else:
            picks = np.reshape(self._distinct(weights or [1.0] * count, np.prod(size)), size)
        if items.ndim == 0:
            return picks
        if items.ndim == 2 and items.dtype.kind in "if" and size is None and axis == 0:
            entry_at = partial(looked_up, items.copy().item, picks)  # such as a place on a map
            return each_entry(entry_at, range(items.shape[1])).astype(items.dtype)
        if items.ndim > 1 or items.dtype == object:
            return items.take(np.asarray(each_entry(fixed, picks)), axis)
        item_at = partial(looked_up, items.copy().__getitem__)  # it is looked up again later
        return item_at(picks) if size is None else each_entry(item_at, picks)

    def permutation(self, x: object, axis: int = 0) -> Any:
        items = np.arange(x) if isinstance(x, int | np.integer) else np.asarray(x)
        return items.take(self._order(items.shape[axis]), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = self.permutation(x, axis)
        else:
            for index, item in enumerate([x[old] for old in self._order(len(x))]):
                x[index] = item

    def permuted(self, x: object, *, axis: int | None = None, out: Any = None) -> Any:
        items = np.asarray(x)
        out = np.empty_like(items) if out is None else out
        if axis is None:
            out[...] = self.permutation(items.ravel()).reshape(items.shape)
        else:
            out[...] = np.apply_along_axis(self.permutation, axis, items)
        return out

    def poisson(self, lam: object = 1.0, size: object = None) -> Any:
        return self._counts("poisson", size, lam)

    def binomial(self, n: object, p: object, size: object = None) -> Any:
        return self._counts("binomial", size, n, p)

    def geometric(self, p: object, size: object = None) -> Any:
        return self._counts("geometric", size, p)

    def negative_binomial(self, n: object, p: object, size: object = None) -> Any:
        return self._counts("negative_binomial", size, n, p)

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        return self._counts("hypergeometric", size, ngood, nbad, nsample)

    def logseries(self, p: object, size: object = None) -> Any:
        return self._counts("logseries", size, p)

    def zipf(self, a: object, size: object = None) -> Any:
        return self._counts("zipf", size, a)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        counts = self._real.multinomial(n, pvals, size)
        totals, chances = (
            np.broadcast_to(n, counts.shape[:-1]),
            np.broadcast_to(pvals, counts.shape),
        )
        for row in np.ndindex(totals.shape):
            left, unspent = int(totals[row]), 1.0
            for kind, chance in enumerate(chances[row][:-1].tolist()):
                is_last = chance >= unspent - 1e-15  # what rounding leaves is no chance at all
                counts[row][kind] = self.binomial(left, 1.0 if is_last else chance / unspent)
                left, unspent = left - int(counts[row][kind]), unspent - chance
            counts[row][-1] = left
        return counts

    def multivariate_hypergeometric(
        self, colors: Any, nsample: int, size: Any = None, method: Any = "marginals"
    ) -> Any:
        counts = self._real.multivariate_hypergeometric(colors, nsample, size, method)
        colors = np.asarray(colors).tolist()  # a narrow type's sum would overflow
        for row in counts.reshape(-1, len(colors)):
            for kind, number in enumerate(colors):
                left = nsample - row[:kind].sum()
                row[kind] = self.hypergeometric(number, sum(colors[kind + 1 :]), left)
        return counts

    def _counts(self, name: str, size: object, *parameters: object) -> Any:
        if size is None and _PLAIN.issuperset(map(type, parameters)):  # quicker
            return self._draws.draw(name, *parameters)
        return _each(partial(self._draws.draw, name), parameters, size)

    def _with_options(self, options: Any, named: Any, family: str, *given: Any, size: Any) -> Any:
        if options or named:
            self._refuse(f"standard_{family}, with a dtype, method or out,")
        return self.continuous(family, *given, size=size)

    def _standard(self, family: str, *shapes: object) -> Any:
        if self._draws.is_sampling:
            return self._draws.draw(family, *shapes)
        return Continuous(self._draws, {Variable(family, *shapes): 1.0})

    def _order(self, count: int) -> Any:
        return self._distinct([1.0] * count, count)

    def _distinct(self, weights: list[float], count: int) -> Any:
        picks = np.zeros(count, dtype=np.int64)
        for turn in range(count):
            picks[turn] = self._draws.draw("weighted", *weights)
            weights[picks[turn]] = 0
        return picks

    def _refuse(self, name: str, *_: Any, **__: object) -> NoReturn:
        remedy = "A discrete draw, such as rng.choice(values, p=chances), would make it exact"
        self._draws.stop(NotExact(f"rng.{name} cannot be followed", remedy))


class _StandIn(np.random.Generator):
    """A real Generator by type, so that SciPy takes it as a `random_state`."""

    methods: _Methods

    @property
    def bit_generator(self) -> Any:
        self.methods._refuse("bit_generator")

    def __reduce__(self) -> Any:
        self.methods._refuse("copy()")


def stand_in(draws: Draws, bits: np.random.BitGenerator) -> np.random.Generator:
    """`bits` moves only if a draw goes around the stand-in's methods."""
    generator = _StandIn(bits)
    methods = generator.methods = _Methods(draws)
    for name in dir(np.random.Generator):
        if not name.startswith("_") and name != "bit_generator":
            other = methods.continuous if name in FAMILIES else methods._refuse
            setattr(generator, name, getattr(methods, name, partial(other, name)))
    return cast(np.random.Generator, generator)


def _as_floats(numbers: Any) -> list[Any]:
    if (array := np.asarray(numbers)).dtype == object or array.ndim != 1:
        return [apply(float, number) for number in numbers]
    return list(array.astype(float).tolist())  # the same, but much quicker


def _each(one: Callable[..., Any], parameters: Any, size: Any, kind: Any = np.int64) -> Any:
    """One draw, or an array of them, by NumPy's rules for `size` and for array parameters."""
    for parameter in parameters:
        if not isinstance(parameter, _SCALARS):
            break
    else:
        if size is None:
            return one(*parameters)
    columns = [np.asarray(parameter) for parameter in parameters]
    shape = np.broadcast_shapes(*(column.shape for column in columns)) if size is None else size
    drawn = np.empty(shape, object)
    for index in np.ndindex(drawn.shape):
        entry = one(*(np.broadcast_to(column, drawn.shape).item(index) for column in columns))
        if size is None and not drawn.ndim:
            return entry
        drawn[index] = entry * np.float64(1) if type(entry) is Continuous else apply(kind, entry)
    return as_array(drawn) if drawn.size else drawn.astype(kind)
