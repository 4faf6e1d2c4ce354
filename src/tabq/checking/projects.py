"""The project around a student's file: a copy to run it in, and the scripts that import it."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabq.checking.parsing import parse
from tabq.errors import TabqError

_MOST_FILES, _MOST_BYTES = 1000, 5_000_000  # to copy, and in each
_MOST_SCRIPTS = 3


def copy_folder(file: Path, home: Path) -> None:
    home.mkdir()
    for source in [file, *_beside(file)]:
        with suppress(OSError):
            copy = home / source.relative_to(file.parent)
            if source.is_dir():
                copy.mkdir()
            elif source == file or _is_small(source):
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


def importers(file: Path, home: Path) -> list[Path]:
    """The likeliest to train come first. One outside the file's folder must name that folder,
    or it may be another student's, with a module of the same name."""
    name, folder, found = re.escape(file.stem), re.escape(file.parent.name), []
    for script in _beside(file) + _beside(file.parent):
        is_inside = script.is_relative_to(file.parent)
        pattern = (
            rf"\b(import|from) [\w., ]*{'' if is_inside else folder + '(.| import )'}\b{name}\b"
        )
        with suppress(OSError, TabqError):
            is_code = script.suffix in (".py", ".ipynb") and script != file and _is_small(script)
            if is_code and re.search(pattern.encode(), script.read_bytes()) and parse(script, []):
                found.append(home / script.relative_to(file.parent) if is_inside else script)
    found = sorted(
        {*found}, key=lambda script: (not re.search("(?i)train|main", script.name), script)
    )
    return found[:_MOST_SCRIPTS]


def _beside(path: Path) -> list[Path]:
    every = [each for pattern in ("[!.]*", "[!.]*/[!.]*") for each in path.parent.glob(pattern)]
    return every[:_MOST_FILES]


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _MOST_BYTES
