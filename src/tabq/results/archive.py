"""The `.npz` container of a saved run: named arrays and a JSON header, and never a pickle."""

import inspect
import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import tabq
from tabq.arrays import require_memory
from tabq.errors import TabqError, reading
from tabq.files import StrPath

FORMAT = 3
COMPRESS_BELOW = 4_000_000  # bytes; compressing more would hold up Ctrl-C


class Archive(NamedTuple):
    kind: str  # which class reads it; see loading/
    header: dict[str, Any]
    arrays: dict[str, Any]


class Archivable:
    def to_archive(self) -> Archive:
        raise NotImplementedError


def write_archive(path: StrPath, archive: Archive) -> None:
    stamp = {"format": FORMAT, "tabq": tabq.__version__, "kind": archive.kind}
    text = json.dumps(stamp | archive.header, default=plain)
    arrays: dict[str, Any] = archive.arrays | {"header": np.frombuffer(text.encode(), np.uint8)}
    is_small = sum(array.nbytes for array in arrays.values()) < COMPRESS_BELOW
    with Path(path).open("wb") as file:
        (np.savez_compressed if is_small else np.savez)(file, allow_pickle=False, **arrays)


def read_archive(path: StrPath) -> Archive:
    with reading(path):
        with zipfile.ZipFile(path) as container:
            require_memory(sum(entry.file_size for entry in container.infolist()), "Unpacking it")
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        header = json.loads(arrays.pop("header").tobytes())
        kind, is_newer = header["kind"], header["format"] > FORMAT
    if is_newer:
        raise TabqError(
            f"{path} was saved by a later tabq ({header.get('tabq')}). Upgrade to open it."
        )
    return Archive(kind, header, arrays)


def plain(value: object) -> Any:
    """`value` as strict JSON data. A number that is not finite becomes None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    if inspect.isfunction(value):  # its text would hold an address, which no two runs share
        return f"{value.__qualname__} (line {value.__code__.co_firstlineno})"
    if isinstance(value, Archivable):  # its text is its whole report
        return "(a result)"
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
