"""Logs kept as lists, or as D4RL, d3rlpy and Minari keep their arrays, as named columns."""

import json
import os
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from tabq.arrays import byte_size, require_memory
from tabq.errors import TabqError
from tabq.problems.labels import listed
from tabq.problems.logs.observations import Arrays, as_array, in_order, one_each, split
from tabq.problems.logs.steps import arrays_of, is_steps
from tabq.problems.tables.columns import NAMES, plain_name
from tabq.problems.tables.kinds import NamedArrays, name_of

MOST_BYTES = 4 * 10**9  # in one file's arrays, unpacked

_ROLES = {name: role for role, names in NAMES.items() for name in names.split()}
_ROLES["episodeterminals"] = "done"  # d3rlpy 1
_STEMS = {"state": "obs", "next_state": "next_obs"}
_MINARI_FILE = "main_data.hdf5"
_SPACES = ("observation_space", "action_space")


def tables_in(source: Any, by_position: bool) -> list[object]:
    """What `Table` can read. A path to a table, or a frame, comes back as it is."""
    source = list(source) if isinstance(source, deque) else source  # a replay buffer
    if isinstance(source, list | tuple) and not is_steps(source):
        return [table for one in source for table in tables_in(one, by_position)]
    table = NamedArrays()
    try:
        if isinstance(source, list | tuple):
            table.name = "the list of steps"
            table |= _flat(arrays_of(source, by_position))
        elif isinstance(source, str | os.PathLike) and (path := _array_file(source)):
            table.name = name_of(source)
            with _opened(path) as stored:
                table |= _stored_columns(stored, _minari_spaces(path))
        elif isinstance(source, Mapping):
            table |= _stored_columns(source, {})
        elif hasattr(source, "iterate_episodes"):  # Minari
            table.name = str(getattr(source, "id", None) or table.name)
            spaces = {name: getattr(source, name, None) for name in _SPACES}
            table |= _joined(map(_fields, source.iterate_episodes()), spaces)
        elif hasattr(source, "transition_count"):  # d3rlpy
            table |= _joined(map(_fields, source.episodes), {})
    except TabqError as error:
        raise TabqError(f"In {table.name}: {error}") from None
    return [table or source]


def _array_file(source: str | os.PathLike[str]) -> Path | None:
    path = Path(source).expanduser()
    if path.suffix.lower() in (".npz", ".h5", ".hdf5"):
        return path
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
    folder = path if os.path.lexists(path) else root / path
    for data in (folder / "data", folder):
        if os.path.isfile(data / _MINARI_FILE):  # noqa: PTH113  (Path's raises on a long name)
            return data / _MINARI_FILE
        if os.path.isfile(data / "metadata.json"):  # noqa: PTH113
            raise TabqError(
                f"{source} is not in Minari's HDF5 format, the only one that is read from disk. "
                "In Python, pass minari.load_dataset(ID) to tabq.fit."
            )
    return None


def _minari_spaces(path: Path) -> dict[str, object]:
    """HDF5 lists names alphabetically, so only the spaces know the order of their parts."""
    if path.name != _MINARI_FILE or not (beside := path.with_name("metadata.json")).exists():
        return {}
    metadata = json.loads(beside.read_bytes())
    return {name: json.loads(metadata[name]) for name in _SPACES if name in metadata}


@contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, Any]]:
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".npz":
                _require_room(sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()))
                file.seek(0)
                yield np.load(file, allow_pickle=False)
            else:
                yield _hdf5_arrays(file)
    except TabqError:
        raise
    except Exception as error:  # a damaged file can set off anything
        if "allow_pickle" in str(error):
            raise TabqError("it holds pickled objects, which are never loaded.") from None
        cause = getattr(error, "strerror", None) or error
        raise TabqError(f"it cannot be read as arrays of logged steps ({cause}).") from None


def _hdf5_arrays(file: IO[bytes]) -> dict[str, Any]:
    """Groups become dicts. Nothing is read yet, and links to other files are not followed."""
    try:
        import h5py
    except ImportError:
        raise TabqError("reading HDF5 needs h5py: pip install 'tabq[hdf5]'.") from None
    tree: dict[str, Any] = {}
    sizes = []

    def add(name: str, node: object) -> None:
        *groups, last = name.split("/")
        if isinstance(node, h5py.Dataset) and not (node.external or {"infos"} & {*groups}):
            branch = tree
            for group in groups:
                branch = branch.setdefault(group, {})
            branch[last] = node
            sizes.append(node.nbytes)

    h5py.File(file, "r").visititems(add)
    _require_room(sum(sizes))
    return tree


def _require_room(n_bytes: int) -> None:
    if n_bytes > MOST_BYTES:
        raise TabqError(f"its arrays take {byte_size(n_bytes)}, and the limit is 4 GB.")
    require_memory(2 * n_bytes, "reading it")


def _stored_columns(stored: Mapping[str, Any], spaces: Mapping[str, object]) -> Arrays:
    if "episode_0" in stored:  # Minari
        return _joined((stored[key] for key in stored if key.startswith("episode_")), spaces)
    if "num_episodes" in stored and "actions_0" in stored:  # d3rlpy 2
        episodes: dict[str, dict[str, Any]] = {}
        for key in stored:
            name, *place = key.split("_")
            if len(place) == 2:  # one part of an observation that is a tuple
                episodes.setdefault(place[0], {}).setdefault(name, {})[place[1]] = stored[key]
            elif place and place[0].isdecimal():
                episodes.setdefault(place[0], {})[name] = stored[key]
        return _joined(episodes.values(), {})
    if "header" in stored and "q" in stored:
        raise TabqError("it is a saved result, not a log. Open it with `tabq show`.")
    return _flat(stored)


def _flat(arrays: Mapping[str, Any]) -> Arrays:
    """One long array for each thing, with flags where episodes stop."""
    roles = {key: _ROLES.get(plain_name(str(key))) for key in arrays}
    columns: Arrays = {}
    for key, role in roles.items():
        if role in _STEMS:
            columns |= split(_STEMS[role], arrays[key])
        elif role == "action":
            columns |= _actions(str(key), arrays[key])
        elif role or (not isinstance(arrays[key], Mapping) and as_array(arrays[key]).ndim == 1):
            columns["done" if role == "done" else str(key)] = one_each(str(key), arrays[key])
    if not columns:
        raise TabqError("there are no arrays. A log needs observations, actions and rewards.")
    lengths = {name: len(column) for name, column in columns.items()}
    if len({*lengths.values()}) > 1:
        sizes = ", ".join(f"{name} {length:,}" for name, length in list(lengths.items())[-8:])
        raise TabqError(f"the arrays need one entry for each step, but their lengths are {sizes}.")
    stops = ("done", "terminated", "truncated")
    flags = [column for name, column in columns.items() if _ROLES.get(plain_name(name)) in stops]
    is_sequence = any(str(key).startswith("obs") for key in arrays)
    is_sequence &= not {"episode", "next_state"} & {*roles.values()}
    if flags and is_sequence and all(flag.dtype.kind in "biuf" for flag in flags):
        is_last = np.any(flags, axis=0)
        columns["episode"] = np.cumsum(is_last) - is_last
    return columns


def _fields(episode: object) -> dict[str, Any]:
    names = ("observations", "actions", "rewards", "terminations", "terminated")
    own = {name: getattr(episode, name) for name in names if hasattr(episode, name)}
    if isinstance(own["observations"], list) and "terminated" in own:  # d3rlpy's kind of tuple
        own["observations"] = tuple(own["observations"])
    return own


def _joined(episodes: Iterable[Mapping[str, Any]], spaces: Mapping[str, object]) -> Arrays:
    """Minari keeps each episode's final observation, and d3rlpy does not."""
    pieces: list[Arrays] = []
    for index, episode in enumerate(episodes):
        rewards = one_each("rewards", episode["rewards"])
        n = len(rewards)
        if not n:
            continue
        is_last = np.arange(n) == n - 1
        flags = np.ravel(episode["terminations" if "terminations" in episode else "terminated"])
        seen = split("obs", in_order(episode["observations"], spaces.get("observation_space")))
        columns = {name: column[:n] for name, column in seen.items()}
        if "terminations" in episode:
            columns |= {f"next_{name}": column[1:] for name, column in seen.items()}
        columns |= _actions("action", in_order(episode["actions"], spaces.get("action_space")))
        columns |= {"episode": np.full(n, index), "reward": rewards}
        columns |= {"terminated": is_last & bool(flags[-1]), "truncated": is_last & (not flags[-1])}
        pieces.append(columns)
        if {*map(len, columns.values())} != {n} or columns.keys() != pieces[0].keys():
            raise TabqError(f"the arrays of episode {index} do not match in their sizes.")
    if not pieces:
        raise TabqError("there are no steps.")
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _actions(name: str, given: object) -> Arrays:
    for actions in (parts := split(name, given)).values():
        if actions.dtype.kind == "f" and (actions[np.isfinite(actions)] % 1).any():
            shown = listed(actions[:3].tolist())
            raise TabqError(f"the actions are continuous ({shown}), and tabq needs discrete ones.")
    return parts
