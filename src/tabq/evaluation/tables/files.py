"""Opening the file that a Q-table was saved in. A pickle is never opened, as it can run code."""

import os
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

import tabq
from tabq.arrays import require_memory
from tabq.errors import TabqError, naming, reading
from tabq.files import decoded, read_bytes
from tabq.problems.formats.contents import (
    PICKLE,
    binary_kind,
    first_bytes,
    is_json,
    read_array,
    whole_text,
)
from tabq.problems.formats.keys import parse_json
from tabq.problems.tables.kinds import is_table_file

_EXPORT = (
    "f = lambda x: {str(k): f(v) for k, v in x.items()} if hasattr(x, 'items') else x; "
    "pathlib.Path('q.json').write_text(json.dumps(f(q), default=lambda x: x.tolist()))"
)


def opened(given: object, suffixes: tuple[str, ...] = (".npz",)) -> object:
    """What a file with such a name holds. Anything else stays as it is."""
    if isinstance(given, str | os.PathLike) and Path(given).suffix.lower() in suffixes:
        return table_in(Path(given).expanduser())
    return given


def table_in(path: Path) -> object:
    """A result, an array or JSON's data. A file of rows and columns stays a path."""
    suffix, head = path.suffix.lower(), read_bytes(path, 1000)
    kind = binary_kind(head)
    if kind == PICKLE or suffix in (".pkl", ".pickle"):
        raise _pickled(path, "pickle", f"pickle.load(open({str(path)!r}, 'rb'))")
    if suffix == ".npy" and b"'|O'" in head.partition(b"\n")[0]:
        raise _pickled(path, "numpy", f"numpy.load({str(path)!r}, allow_pickle=True).tolist()")
    if suffix == ".npy":
        return read_array(path)
    if suffix == ".npz":
        return _only_array(path) if _holds_one_array(path) else tabq.load(path)
    if is_table_file(path):
        return path
    with naming(f"In {path}"):
        if kind:
            raise TabqError(
                f"it seems to be {kind}. A Q-table is read from JSON, CSV, Excel, Parquet, .npy "
                "and .npz."
            )
        is_nested = suffix == ".json" or is_json(decoded(head).text)
        return parse_json(whole_text(first_bytes(path))) if is_nested else path


def _pickled(path: Path, module: str, loading: str) -> TabqError:
    return TabqError(
        f"{path} is a pickle, and tabq never opens one, since that can run any code. If you trust "
        "it, export it with these two lines of Python, and grade q.json:",
        f"import json, pathlib, {module}; q = {loading}",
        _EXPORT,
    )


def _holds_one_array(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as container:
        return len(names := container.namelist()) == 1 and names != ["header.npy"]
    return False


def _only_array(path: Path) -> object:
    with reading(path), np.load(path, allow_pickle=False) as stored:
        require_memory(stored.zip.infolist()[0].file_size, "Unpacking it")
        return stored[stored.files[0]]
