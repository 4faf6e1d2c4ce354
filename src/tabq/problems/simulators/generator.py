"""A stand-in for NumPy's generator, whose draws are the branches of a tree."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, cast

import numpy as np

from tabq.problems.simulators.branches import Branches, UniformDraw
from tabq.problems.simulators.laws import NotExact, even, law_of, weighted

_SCALARS = (int, float, np.integer, np.floating)


class _Draws:
    """NumPy's methods, with the same arguments and the same types of result."""

    def __init__(self, branches: Branches) -> None:
        self._branches = branches
        self._real = np.random.default_rng(0)  # it checks arguments, and gives results' shapes

    def random(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        if out is not None:
            self._refuse("random(out=...)")
        return UniformDraw(self._branches, 0, 1, False) if size is None else self.uniform(size=size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        def one(low: float, high: float) -> Any:
            if low < high:
                return UniformDraw(self._branches, float(low), float(high), is_array)
            return self._real.uniform(low, high)

        is_array = size is not None or not all(map(_is_single, (low, high)))
        return _each(one, (low, high), size, object)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        def one(low: int, high: int) -> Any:
            if (count := int(high) + endpoint - int(low)) < 1:
                self._real.integers(low, high, endpoint=endpoint)
            return kind(int(low) + self._branches.draw(even(count)))

        kind = dtype if dtype in (int, bool) else np.dtype(dtype).type
        return _each(one, (0, low) if high is None else (low, high), size, dtype)

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        items = np.asarray(a)
        count = items.shape[axis] if items.ndim else int(items)
        weights = None if p is None else np.asarray(p, dtype=float).tolist()
        is_plain = size is None and count > 0 and (items.ndim or items.dtype.kind in "iu")
        if not (is_plain and (weights is None or _are_chances(weights, count))):
            self._real.choice(a, size, replace, p, axis)
        if not (replace or shuffle):
            self._refuse("choice(shuffle=False)")
        law = even(count) if weights is None else weighted(weights)
        if replace or size is None:
            picks = _each(lambda: self._branches.draw(law), (), size)
        else:
            picks = np.reshape(self._distinct(weights or [1.0] * count, np.prod(size)), size)
        if items.ndim == 0:
            return picks
        return items[picks] if items.ndim == 1 else items.take(picks, axis)

    def permutation(self, x: Any, axis: int = 0) -> Any:
        items = np.arange(x) if isinstance(x, int | np.integer) else np.asarray(x)
        return items.take(self._order(items.shape[axis]), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = self.permutation(x, axis)
        else:
            for index, item in enumerate([x[old] for old in self._order(len(x))]):
                x[index] = item

    def permuted(self, x: Any, *, axis: int | None = None, out: Any = None) -> Any:
        items = np.asarray(x)
        out = np.empty_like(items) if out is None else out
        if axis is None:
            out[...] = self.permutation(items.ravel()).reshape(items.shape)
        else:
            out[...] = np.apply_along_axis(self.permutation, axis, items)
        return out

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._counts("poisson", size, lam)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._counts("binomial", size, n, p)

    def geometric(self, p: Any, size: Any = None) -> Any:
        return self._counts("geometric", size, p)

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._counts("negative_binomial", size, n, p)

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        return self._counts("hypergeometric", size, ngood, nbad, nsample)

    def logseries(self, p: Any, size: Any = None) -> Any:
        return self._counts("logseries", size, p)

    def zipf(self, a: Any, size: Any = None) -> Any:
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

    def _counts(self, name: str, size: Any, *parameters: Any) -> Any:
        def one(*numbers: float) -> Any:
            try:
                return self._branches.draw(law_of(name, *numbers))
            except NotExact as why:
                self._branches.stop(why)

        return _each(one, parameters, size)

    def _order(self, count: int) -> Any:
        return self._distinct([1.0] * count, count)

    def _distinct(self, weights: list[float], count: int) -> Any:
        picks = np.zeros(count, dtype=np.int64)
        for turn in range(count):
            picks[turn] = self._branches.draw(weighted(weights))
            weights[picks[turn]] = 0
        return picks

    def _refuse(self, name: str, *_: Any, **__: Any) -> NoReturn:
        is_law = name.isidentifier() and name not in ("bytes", "spawn", "bit_generator")
        self._branches.stop(
            NotExact(
                f"rng.{name} " + ("is a continuous draw" if is_law else "cannot be followed"),
                "A discrete draw, such as rng.choice(values, p=chances), would make it exact. So "
                "would its mean, where a draw only adds noise to the reward",
            )
        )


class _StandIn(np.random.Generator):
    """A real Generator by type, so that SciPy takes it as a `random_state`."""

    draws: _Draws

    @property
    def bit_generator(self) -> Any:
        self.draws._refuse("bit_generator")

    def __reduce__(self) -> Any:
        self.draws._refuse("copy()")


def stand_in(branches: Branches, bits: np.random.BitGenerator) -> np.random.Generator:
    """`bits` moves only if a draw goes around the stand-in's methods."""
    generator = _StandIn(bits)
    draws = generator.draws = _Draws(branches)
    for name in dir(np.random.Generator):
        if not name.startswith("_") and name != "bit_generator":
            setattr(generator, name, getattr(draws, name, partial(draws._refuse, name)))
    return cast(np.random.Generator, generator)


def _each(one: Callable[..., Any], parameters: Any, size: Any, dtype: Any = np.int64) -> Any:
    """One draw, or an array of them, by NumPy's rules for `size` and for array parameters."""
    for parameter in parameters:
        if not isinstance(parameter, _SCALARS):
            break
    else:
        if size is None:
            return one(*parameters)
    shape = np.broadcast_shapes(*map(np.shape, parameters)) if size is None else size
    drawn = np.empty(shape, dtype)
    columns = [np.broadcast_to(parameter, drawn.shape) for parameter in parameters]
    for index in np.ndindex(drawn.shape):
        drawn[index] = one(*(column.item(index) for column in columns))
    return drawn.item() if size is None and not drawn.ndim else drawn


def _is_single(value: Any) -> bool:
    return isinstance(value, _SCALARS) or np.ndim(value) == 0


def _are_chances(weights: Any, count: int) -> bool:
    return bool(len(weights) == count and min(weights) >= 0 and abs(sum(weights) - 1) < 1e-8)
