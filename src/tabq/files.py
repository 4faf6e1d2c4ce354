"""Writing files so that a crash or a full disk never costs the previous version."""

import codecs
import itertools
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tabq.errors import TabqError

StrPath = str | os.PathLike[str]
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


class Decoded(NamedTuple):
    text: str
    encoding: str


class KeptElsewhere(TabqError):
    """A file was written whole, but under another name than the one asked for."""

    path: Path


@contextmanager
def replacing(path: StrPath, keep_as: Path | None = None, rescue: bool = True) -> Iterator[Path]:
    """Yield a scratch file that takes `path`'s place only once it is whole and on disk.

    If it cannot, as when a spreadsheet holds `path` open, `rescue` gives it a name of its own.
    """
    with _scratch_beside(path) as (scratch, target):
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        try:
            if target.exists():
                shutil.copymode(target, scratch)
                if keep_as:
                    target.replace(keep_as)
            scratch.replace(target)
        except OSError as error:
            if not rescue:
                raise
            names = (target.with_stem(f"{target.stem}-{n}") for n in itertools.count(2))
            spare = scratch.replace(next(name for name in names if not name.exists()))
            kept = KeptElsewhere(
                f"Cannot replace {path}: {error.strerror or error}. Another program may have it "
                f"open. The new one is in {spare}."
            )
            kept.path = spare
            raise kept from None


@contextmanager
def sole_writer(path: StrPath) -> Iterator[None]:
    """Two jobs on one file would write over each other's work. A kill frees the lock."""
    from filelock import FileLock, Timeout

    target = Path(path).expanduser().resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise TabqError(
            f"Another job is writing {path}. Wait for it, or choose another name."
        ) from None
    except (OSError, NotImplementedError):
        pass  # some network drives have no locks
    try:
        yield
    finally:
        with suppress(OSError):  # on Windows, releasing it does this
            Path(lock.lock_file).unlink()
        lock.release()


def check_writable(path: StrPath, suffixes: Collection[str]) -> None:
    """Fail now, not after the work, if `path` cannot be written."""
    if Path(path).suffix.lower() not in suffixes:
        raise TabqError(f"Cannot write {path}: the name must end in {' or '.join(suffixes)}.")
    with _scratch_beside(path) as (scratch, target):
        if target.is_dir():
            raise TabqError(f"Cannot write {path}: it is a folder.")
        scratch.touch()


def read_text(path: StrPath) -> str:
    return decoded(read_bytes(path)).text.replace("\r\n", "\n")


def read_bytes(path: StrPath, most: int = -1) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise TabqError(f"Cannot read {path}: {error.strerror}.") from None


def decoded(data: bytes) -> Decoded:
    """By its byte-order mark, or else as the first of these that fits. A statistical detector
    would take some valid UTF-8 for something else."""
    from bs4 import UnicodeDammit

    if not data.strip(codecs.BOM_UTF8 + codecs.BOM_UTF16):  # it would complain on stderr
        return Decoded("", "utf-8")
    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return Decoded(found.unicode_markup or "", found.original_encoding or "utf-8")


@contextmanager
def _scratch_beside(path: StrPath) -> Iterator[tuple[Path, Path]]:
    target = Path(path).expanduser().resolve()
    scratch = target.with_name(f".tabq-{secrets.token_hex(6)}.tmp")
    try:
        try:
            yield scratch, target
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise TabqError(f"Cannot write {path}: {error.strerror or error}.") from None
