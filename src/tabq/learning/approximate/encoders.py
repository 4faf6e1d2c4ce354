"""From an observation to what the buffer stores, and from that to what the network is given."""

import dataclasses
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces, wrappers
from numpy.typing import NDArray

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.learning.approximate.labels import Columns
from tabq.problems.binning import Survey, measured, measured_layout
from tabq.problems.grid import Grid
from tabq.problems.gym_model import wrappers_of
from tabq.problems.live import LiveEnv
from tabq.problems.maps import CLIFF, WALL
from tabq.problems.mdp import MDP
from tabq.problems.simulators.sampled import SampledSimulator
from tabq.problems.simulators.tracing.batches import Batch
from tabq.problems.spaces import Layout, States, layout_of, leaf_values, leaves

Singles = NDArray[np.float32]

MOST_CATEGORIES = 20_000  # each is an input of its own
UNBOUNDED = 1e30  # a bound this large stands for none
SPREAD = 3.0  # a number's range maps to plus or minus this, as a standard normal's would
SMALLEST_SIDE, SCREEN_SIDE = 3, 36  # pixels


class Encoder:
    """An encoded observation is `depth` frames, of which only the last is new after a step."""

    frame_shape: tuple[int, ...]
    dtype: Any
    input_shape: tuple[int, ...]  # (numbers,) or (channels, height, width)
    depth = 1
    kind = "numbers"  # or: pictures (small, of bytes), planes (small, of anything else), screens
    spec: dict[str, Any]  # what a saved run needs to build it again, for a live environment

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.frame_shape) * int(np.dtype(self.dtype).itemsize)

    def encode(self, observation: Any) -> NDArray[Any]:
        """Shape (depth, *frame_shape). Raises one of spaces.MISFIT for a wrong observation."""
        raise NotImplementedError

    def encode_batch(self, states: Batch) -> NDArray[Any] | None:
        """A simulator's states, all at once. None if they must go one at a time."""
        return None

    def inputs(self, encoded: NDArray[Any]) -> Singles:
        """From (batch, depth, *frame_shape) to (batch, *input_shape)."""
        raise NotImplementedError

    def suits(self, live: LiveEnv) -> bool:
        """Whether an environment's observations have the form that this was built for."""
        raise NotImplementedError


class Vectors(Encoder):
    """Real numbers are scaled. A category is stored as its index, and given as a one-hot vector."""

    dtype = np.float32

    def __init__(self, layout: Layout) -> None:
        self.layout, self.spec = layout, {"vectors": layout}
        self._is_real = ["reals" in leaf for leaf in leaves(layout)]
        ranges = [np.array(leaf["reals"], float) for leaf in leaves(layout) if "reals" in leaf]
        lows, highs = np.concatenate([np.empty((2, 0)), *ranges], axis=1)
        if not (np.isfinite([lows, highs]).all() and (lows < highs).all()):
            raise TabqError("Each of an observation's numbers needs a finite range.")
        self._centre, self._gain = (lows + highs) / 2, 2 * SPREAD / (highs - lows)
        kinds = [d for leaf in leaves(layout) if "reals" not in leaf for d in States(leaf).digits]
        self.categories, self.n_reals = kinds, len(lows)
        sizes = [len(lows), *map(len, kinds)]
        if sum(sizes[1:]) > MOST_CATEGORIES:
            raise TabqError(
                f"The network would need an input for each of {sum(sizes[1:]):,} discrete values, "
                f"and takes at most {MOST_CATEGORIES:,}. Give it numbers that describe the state "
                "(a Box, or --observe coordinates on a grid), or use a table."
            )
        self._offsets = np.cumsum(sizes)[:-1]
        self.frame_shape, self.input_shape = (len(lows) + len(kinds),), (sum(sizes),)

    def encode(self, observation: Any) -> Singles:
        reals, places = observation, []
        if "reals" not in self.layout:
            parts = list(zip(leaf_values(self.layout, observation), self._is_real, strict=True))
            reals = [x for part, is_real in parts if is_real for x in np.ravel(part).tolist()]
            wholes = [x for part, is_real in parts if not is_real for x in np.ravel(part).tolist()]
            places = [kind.index(x) for kind, x in zip(self.categories, wholes, strict=True)]
        scaled = (np.asarray(reals, float).reshape(self.n_reals) - self._centre) * self._gain
        if not math.isfinite(sum(scaled.tolist())):
            raise ValueError(observation)
        if not places:
            return np.asarray(self._reined(scaled), np.float32)[np.newaxis]
        return np.concatenate([self._reined(scaled), places], dtype=np.float32)[np.newaxis]

    def _reined(self, scaled: Floats) -> Floats:
        """arcsinh leaves a usual number much as it is, and reins in one far outside its range."""
        return np.arcsinh(scaled)

    def encode_batch(self, states: Batch) -> Singles | None:
        return self.encode_rows(states.numbers.T)

    def encode_rows(self, rows: NDArray[Any]) -> Singles | None:
        """Observations as rows: any categories, and then one Box. None if they are not that."""
        n, kinds = len(self.categories), self.categories
        if rows.shape[1] != self.frame_shape[0] or self._is_real[n:] != [True]:
            return None
        places = rows[:, :n] - [kind.start for kind in kinds]
        if ((places < 0) | (places >= [*map(len, kinds)])).any():
            return None
        scaled = rows[:, n:] - self._centre
        scaled *= self._gain
        frames = np.concatenate([self._reined(scaled), places], axis=1, dtype=np.float32)
        return frames[:, np.newaxis]

    def inputs(self, encoded: NDArray[Any]) -> Singles:
        frames, n_reals = encoded[:, 0], len(self._gain)
        if not self.categories:
            return frames
        inputs = np.zeros((len(frames), *self.input_shape), np.float32)
        inputs[:, :n_reals] = frames[:, :n_reals]
        np.put_along_axis(inputs, frames[:, n_reals:].astype(int) + self._offsets, 1, axis=1)
        return inputs

    def suits(self, live: LiveEnv) -> bool:
        def outline(layout: Layout) -> list[Any]:  # a walk may not find the same ranges twice
            return [len(leaf["reals"][0]) if "reals" in leaf else leaf for leaf in leaves(layout)]

        return outline(self.layout) == outline(layout_of(live.env.observation_space, True))


class Parts(Vectors):
    """A simulator's own state, whatever it is made of."""

    def __init__(self, kinds: list[list[str]], ranges: list[Any]) -> None:
        self.columns = columns = Columns(kinds)
        reals = {"reals": [[low for low, _ in ranges], [high for _, high in ranges]]}
        super().__init__({"tuple": [*({"range": [0, size]} for size in columns.sizes), reals]})
        self.spec = {"parts": [kinds, ranges]}

    def encode(self, observation: Any) -> Singles:
        places, numbers = self.columns.split(observation)
        return super().encode((*places, numbers))

    def encode_batch(self, states: Batch) -> Singles:
        return np.asarray(self.encode_rows(self.columns.rows_of(states)))

    def suits(self, live: LiveEnv) -> bool:
        return isinstance(live, SampledSimulator)  # a changed one is known by its behaviour


class ModelParts(Parts):
    """Its observations are the indices of a model's states."""

    def __init__(self, states: Sequence[Hashable]) -> None:
        columns = Columns.of(states)
        places, numbers = (
            np.array(it, float) for it in zip(*map(columns.split, states), strict=True)
        )
        ends = zip(numbers.min(axis=0).tolist(), numbers.max(axis=0).tolist(), strict=True)
        super().__init__(
            columns.kinds, [(low, max(high, low + (low == high))) for low, high in ends]
        )
        self._encoded: Any = self.encode_rows(np.hstack([places, numbers]))

    def encode(self, observation: Any) -> Singles:
        return np.asarray(self._encoded[observation])


class Images(Encoder):
    """Each frame is (height, width), with any channels first or last."""

    def __init__(
        self, shape: tuple[int, ...], depth: int, brightest: float, dtype: str = "uint8"
    ) -> None:
        self.shape, self.depth, self._brightest = tuple(shape), depth, brightest
        self.dtype = {"uint8": np.uint8, "bool": np.bool_, "float32": np.float32}[dtype]
        self.spec = {"images": [shape, depth, brightest, dtype]}
        frame = self.shape[1:] if depth > 1 else self.shape
        self.frame_shape = frame if len(frame) > 2 else (1, *frame)
        self._channels_last = self._has_channels_last()
        height, width = self.frame_shape[-3:-1] if self._channels_last else self.frame_shape[-2:]
        self.input_shape = (int(np.prod(shape)) // (height * width), height, width)
        small = "pictures" if dtype == "uint8" else "planes"
        self.kind = "screens" if min(height, width) >= SCREEN_SIDE else small

    def encode(self, observation: Any) -> NDArray[Any]:
        image = np.asarray(observation)
        stored = image.astype(self.dtype)
        if self.dtype is np.float32:
            fits = np.isfinite(stored).all()
        else:
            fits = image.dtype == self.dtype or (image == stored).all()
        if image.shape != self.shape or not fits:
            raise ValueError(observation)
        return stored.reshape(self.depth, *self.frame_shape)

    def inputs(self, encoded: NDArray[Any]) -> Singles:
        if self._channels_last:
            encoded = np.moveaxis(encoded, -1, -3)
        planes = encoded.reshape(-1, *self.input_shape)
        if self.depth > 1:  # convolutions want the channels last in memory, and bytes move quickest
            planes = np.moveaxis(np.stack(list(planes.swapaxes(0, 1)), -1), -1, 1)
        return np.asarray(planes / np.float32(self._brightest))

    def suits(self, live: LiveEnv) -> bool:
        return self.shape == live.env.observation_space.shape and self.depth == _stack_size(live)

    def _has_channels_last(self) -> bool:
        first, middle, last = self.frame_shape[-3:]
        return last < first or last == 3 or (first == middle and self.dtype is not np.uint8)


class GridCoordinates(Vectors):
    def __init__(self, grid: Grid) -> None:
        super().__init__({"reals": [[-0.5, -0.5], [grid.height - 0.5, grid.width - 0.5]]})
        self._width = grid.width

    def encode(self, observation: Any) -> Singles:
        return super().encode(divmod(observation, self._width))


class GridPixels(Images):
    """One pixel a cell. Walls are olive, prizes green, traps red, and the agent is blue."""

    def __init__(self, grid: Grid) -> None:
        super().__init__((grid.height, grid.width, 3), 1, 255)
        self._map = np.zeros((len(grid.cells), 3), np.uint8)
        self._map[grid.cells == WALL] = (128, 128, 0)
        for cell, reward in grid.rewards.items():
            is_prize = cell != CLIFF and reward >= grid.step_reward
            self._map[grid.cells == cell] = (0, 255, 0) if is_prize else (255, 0, 0)

    def encode(self, observation: Any) -> NDArray[np.uint8]:
        picture = self._map.copy()
        picture[observation, 2] = 255
        return picture.reshape(1, *self.shape)


def usual_view(mdp: MDP) -> str:
    """States that are only numbered, as Gymnasium's are, have no numbers to go by."""
    if mdp.grid:
        return "coordinates" if mdp.n_states > MOST_CATEGORIES else "one-hot"
    own = mdp.base.states
    is_numbered = isinstance(own, range) or not Columns.of(own[:1000]).n_numbers
    return "one-hot" if is_numbered else "numbers"


def model_encoder(mdp: MDP, observe: str | None) -> Encoder:
    """Its observations are the states' indices."""
    if observe == "one-hot":
        return Vectors({"range": [0, mdp.n_states]})
    if observe == "numbers":
        return ModelParts(mdp.states)
    if mdp.grid is None:
        raise TabqError(f"observe {observe} applies to a grid, and {mdp.name} is not one.")
    return GridPixels(mdp.grid) if observe == "pixels" else GridCoordinates(mdp.grid)


def live_encoder(live: LiveEnv, ranges: Any = None) -> Encoder:
    space = live.env.observation_space
    survey = Survey(live.name, len(live.actions), live.wander, live)
    if isinstance(live, SampledSimulator) and not _is_flat(live):
        columns = Columns.of(live.wander())
        unbounded = [(-math.inf, math.inf)] * columns.n_numbers
        found, _ = measured(
            unbounded, lambda it: np.array(columns.split(it)[1], float), survey, ranges
        )
        return Parts(columns.kinds, found)
    depth, shape = _stack_size(live), space.shape or ()
    frame = shape[1:] if depth > 1 else shape
    if 2 <= len(frame) <= 4 and sorted(frame)[-2] >= SMALLEST_SIDE:
        if isinstance(space, spaces.MultiBinary) or space.dtype == bool:
            return Images(shape, depth, 1, "bool")
        if isinstance(space, spaces.Box) and space.dtype == np.uint8:
            return Images(shape, depth, max(int(space.high.max()), 1))
        if isinstance(space, spaces.Box) and (brightest := _brightest(space, frame, live)):
            return Images(shape, depth, brightest, "float32")
    return Vectors(measured_layout(space, survey, ranges)[0])


def _is_flat(live: SampledSimulator) -> bool:
    """Whether its states are numbers, or plain tuples of them."""
    first = next(live.wander())
    is_record = dataclasses.is_dataclass(first[1] if live.horizon else first)
    return isinstance(live.env.unwrapped.observation_space, spaces.Box) and not is_record


def _brightest(space: spaces.Box, frame: tuple[int, ...], live: LiveEnv) -> float | None:
    """None unless these are floats of one range, and not a mere table of unbounded readings."""
    lows, highs = np.unique(space.low), np.unique(space.high)
    if lows.dtype.kind != "f" or len(lows) > 1 or len(highs) > 1:
        return None
    if (bound := float(max(-lows[0], highs[0]))) < UNBOUNDED:
        return bound
    if len(frame) == 2:
        return None
    return max(float(np.abs(seen).max()) for seen in live.wander()) or 1.0


def saved_encoder(spec: dict[str, Any]) -> Encoder:
    if "parts" in spec:
        return Parts(*spec["parts"])
    return Images(*spec["images"]) if "images" in spec else Vectors(spec["vectors"])


def _stack_size(live: LiveEnv) -> int:
    """How many frames an observation holds, if all but the last were in the one before."""
    harmless = (wrappers.TimeLimit, wrappers.RecordEpisodeStatistics, wrappers.TransformReward)
    outer = next((w for w in wrappers_of(live.env) if not isinstance(w, harmless)), None)
    return outer.stack_size if type(outer) is wrappers.FrameStackObservation else 1
