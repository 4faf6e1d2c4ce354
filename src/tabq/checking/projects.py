"""The project around a student's file: a copy to run it in, and the scripts that import it."""

import ast
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabq.checking.parsing import parse
from tabq.errors import TabqError

_MOST_FILES, _MOST_BYTES = 1000, 5_000_000  # to copy, and in each
_MOST_PROGRAMS = 50  # and folders in a folder: with more, it holds a whole class's work
_MOST_SCRIPTS = 3
_CODE = (".py", ".ipynb")
_QUOTED_PATH = re.compile(rb"""["']((?:[\w -]+/)?[\w -]+\.\w+)\\?["']""")


def copy_folder(file: Path, home: Path) -> None:
    """Of a whole class's folder, only the files that this one names."""
    home.mkdir()
    named = _QUOTED_PATH.findall(file.read_bytes()) if _is_small(file) else []
    for source in [file, *(_beside(file) or {file.parent / name.decode() for name in named})]:
        with suppress(OSError):
            copy = home / source.relative_to(file.parent)
            if source.is_dir():
                copy.mkdir()
            elif source == file or _is_small(source):
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(source, copy)


def fetch_missing(root: Path, folders: list[Path], event: str, details: tuple[Any, ...]) -> None:
    """An audit hook. A relative path, such as `../data/maze.txt`, may lead out of the copy."""
    if event == "open" and isinstance(details[0], str) and not details[2] & os.O_CREAT:
        wanted = Path(details[0])
        for source in () if wanted.exists() else (folder / wanted for folder in folders):
            if root in wanted.resolve().parents and _is_small(source):
                wanted.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, wanted)
                return


def importers(file: Path, home: Path) -> Iterator[Path]:
    """The scripts that import it, and then those that import them. Nothing is read until then."""
    near = sorted({*_beside(file), *_beside(file.parent)} - {file})
    near.sort(key=lambda script: not re.search("(?i)train|main", script.name))
    direct = [script for script in near if _imports(script, file)]
    further = [s for s in near if s not in direct and any(_imports(s, each) for each in direct)]
    for script in direct[:_MOST_SCRIPTS] + further[:_MOST_SCRIPTS]:
        is_copied = script.is_relative_to(file.parent)
        yield home / script.relative_to(file.parent) if is_copied else script


def _imports(script: Path, file: Path) -> bool:
    """Another student may have a module of the same name. So a script must have none beside it,
    and one outside the module's folder must name that folder."""
    module = file.parent if file.stem == "__init__" else file.with_suffix("")
    namesake = script.with_name(f"{module.name}.py")
    fewest = 1 if script.is_relative_to(module.parent) else 2
    with suppress(OSError, TabqError):
        is_ours = namesake == file or not namesake.exists()
        is_code = is_ours and script.suffix in _CODE and _is_small(script)
        if is_code and os.fsencode(module.name) in script.read_bytes():
            paths = {tuple(name.strip(".").split(".")) for name in _imported(parse(script, []))}
            return any(len(p) >= fewest and module.parts[-len(p) :] == p for p in paths)
    return False


def _imported(program: ast.Module) -> Iterator[str]:
    for node in ast.walk(program):
        match node:
            case ast.Import(names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module, names):
                yield from (module or "", *(f"{module or ''}.{each.name}" for each in names))


def _beside(path: Path) -> list[Path]:
    near = _listed(path.parent)
    return [*near, *(each for folder in near for each in _listed(folder))][:_MOST_FILES]


def _listed(folder: Path) -> list[Path]:
    """Nothing in a whole class's folder, or each student's check would go through them all."""
    with suppress(OSError):
        every = [each for each in folder.iterdir() if not each.name.startswith(".")]
        if sum(each.suffix in _CODE or each.is_dir() for each in every) <= _MOST_PROGRAMS:
            return every
    return []


def _is_small(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file() and path.stat().st_size < _MOST_BYTES
