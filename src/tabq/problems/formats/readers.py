"""Choosing the reader for a file, a frame or plain data. Each takes out its own options."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tabq.errors import TabqError, naming
from tabq.files import decoded
from tabq.problems.formats.cassandra import is_cassandra, mdp_from_cassandra
from tabq.problems.formats.contents import (
    binary_kind,
    first_bytes,
    foreign,
    is_json,
    read_array,
    text_kind,
    whole_text,
)
from tabq.problems.formats.keys import label_of, parse_json
from tabq.problems.formats.reward_matrix import is_matrix, mdp_from_cells, mdp_from_matrix
from tabq.problems.formats.transition_dict import is_transition_dict, mdp_from_dict
from tabq.problems.grid import Grid
from tabq.problems.maps import is_like_map, parse_setting
from tabq.problems.mdp import MDP
from tabq.problems.tables.columns import Schema
from tabq.problems.tables.kinds import is_frame, is_table_file
from tabq.problems.tables.matrix_rows import matrix_rows
from tabq.problems.tables.models import NEEDED, mdp_from_table
from tabq.problems.tables.records import text_sheet

Options = dict[str, Any]

_PROBLEM = Schema(NEEDED, ("cost",))
_CASSANDRA = (".mdp", ".pomdp")
_TABLE_OPTIONS = ("columns", "sheet", "rewards")


def is_data(source: object) -> bool:
    return is_frame(source) or isinstance(source, Mapping | list | np.ndarray)


def from_data(source: object, options: Options) -> MDP:
    """A data frame, a dict of transitions or a matrix of rewards."""
    if is_frame(source):
        return _from_rows(source, "the data frame", options)
    if isinstance(source, Mapping) or is_transition_dict(source):
        return mdp_from_dict(source)
    with naming("The matrix"):
        return mdp_from_matrix(source, "matrix", options.pop("no_link", None))


def from_file(path: Path, options: Options) -> MDP:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        raise TabqError(
            f"{path} is a saved run or a set of arrays, not a problem. For a run, use `tabq show` "
            "or --resume. For arrays, use tabq.MDP.from_arrays."
        )
    if suffix == ".npy":
        matrix = read_array(path)
        with naming(path):
            return mdp_from_matrix(matrix, path.name, options.pop("no_link", None))
    is_packed = is_table_file(path) and suffix not in (".csv", ".tsv", ".tab")
    if is_packed or {"columns", "rewards"} & options.keys():
        return _from_rows(path, path.name, options)
    data = first_bytes(path)
    if kind := binary_kind(data):
        raise TabqError(f"{path}: {foreign(kind)}")
    if is_table_file(path) and "legend" not in options:
        return _from_rows(path, path.name, options)
    head = decoded(data[:100_000]).text
    is_other = suffix in _CASSANDRA or is_cassandra(head) or is_json(head) or not path.is_file()
    if not is_other and _PROBLEM.likeness(text_sheet(path, _PROBLEM.likeness).header) >= 3:
        return _from_table(path, options)
    with naming(path):
        return _from_text(whole_text(data), path, options)


def from_map(text: str, name: str, options: Options) -> MDP:
    settings = {key: options.pop(key) for key in ("slip", "step_reward", "wind") if key in options}
    for key, value in settings.items():
        settings[key] = parse_setting(key, value) if isinstance(value, str) else value
    return Grid.parse(text, options.pop("legend", None), **settings).to_mdp(name)


def _from_text(text: str, path: Path, options: Options) -> MDP:
    suffix = path.suffix.lower()
    if suffix in _CASSANDRA or is_cassandra(text):
        return mdp_from_cassandra(text, path.name)
    if "legend" in options or is_like_map(text):
        return from_map(text, path.name, options)
    if suffix == ".json" or is_json(text):
        return _from_json(parse_json(text), path.name, options)
    kind = text_kind(text)
    found = matrix_rows(path, _PROBLEM) if kind != "binary data" and path.is_file() else None
    if found and is_matrix(found.rows):
        return mdp_from_cells(found, path.name, options.pop("no_link", None))
    if kind is None and is_like_map(text, any_letters=True):
        return from_map(text, path.name, options)
    raise foreign(kind or "text of some other kind")


def _from_json(data: object, name: str, options: Options) -> MDP:
    if is_transition_dict(data):
        return mdp_from_dict(data, name, label_of)
    if isinstance(data, list) and data and isinstance(data[0], list):
        return mdp_from_matrix(data, name, options.pop("no_link", None))
    if isinstance(data, dict) and "nbformat" in data:
        raise foreign("a notebook")
    raise foreign("other JSON (if it is a Q-table, use `tabq grade PROBLEM TABLE`)")


def _from_rows(source: object, name: str, options: Options) -> MDP:
    """Rows under a header are transitions. Without one they may be a matrix, or a map."""
    if not {"columns", "rewards"} & options.keys():
        with naming(f"In {source if isinstance(source, Path) else name}"):
            schema = None if "no_link" in options else _PROBLEM
            found = matrix_rows(source, schema, options.get("sheet"))
            if found and is_matrix(found.rows):
                options.pop("sheet", None)
                return mdp_from_cells(found, name, options.pop("no_link", None))
            text = "\n".join(",".join(cells) for cells in found.rows) if found else ""
            if text.count("\n") and is_like_map(text):
                return from_map(text, name, options)
    return _from_table(source, options)


def _from_table(source: object, options: Options) -> MDP:
    return mdp_from_table(source, *(options.pop(name, None) for name in _TABLE_OPTIONS))
