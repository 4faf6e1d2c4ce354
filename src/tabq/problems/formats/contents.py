"""What a file holds: an array, text, or something that tabq only names. No pickle is opened."""

import re
from pathlib import Path

import numpy as np

from tabq.errors import TabqError
from tabq.files import decoded, read_bytes

LARGEST_TEXT = 50_000_000  # bytes; a table has no such limit
PICKLE = "a pickle, which could run code"

_BY_FIRST_BYTES = {
    b"%PDF": "a PDF document",
    b"PK\x03\x04": "a zip archive or an Office document",
    b"\xd0\xcf\x11\xe0": "an old Office document",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"GIF8": "a picture",
    b"\x89HDF": "an HDF5 file",
    b"PAR1": "a Parquet file, whose name should end in .parquet",
    b"SQLite": "a database",
    b"MATLAB": "a MATLAB file, whose arrays can go to tabq.MDP.from_arrays",
    b"\x93NUMPY": "a NumPy array, whose name should end in .npy",
    **{bytes([0x80, protocol]): PICKLE for protocol in range(2, 6)},
}
_BY_TEXT = {
    r"\A\s*<.{0,200}<?pomdpx": "a POMDP in the POMDPX format",
    r"\A\s*<[?!a-z]": "XML or a web page",
    r"^[ \t]*(endmodule|mdp|dtmc)[ \t\r]*$": "a PRISM model",
    r"\(define\s*\((domain|problem)": "a PDDL planning problem",
    r"^[ \t]*(domain|instance|non-fluents) \S+ *\{": "an RDDL planning problem",
    r"^(import \w|from [\w.]+ import |def \w+\(|class \w+[(:])": "Python, so name it FILE.py",
    r"\A[^\n]*[,;\t|][^\n]*\n[^\n]*\d": "a table whose columns tabq does not know (see --columns)",
    r"\A(#[^\n]*\n|\s)*+([\w-]+ *[:=]|\[\w+\]|---)": "a file of settings",
}


def read_array(path: Path) -> object:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # a damaged header can set off anything
        cause = getattr(error, "strerror", None) or "it is not a plain array of numbers"
        raise TabqError(f"Cannot read {path}: {cause}.") from None


def whole_text(data: bytes) -> str:
    """`data` is the file's first LARGEST_TEXT + 1 bytes."""
    if len(data) > LARGEST_TEXT:
        raise TabqError(f"it is over {LARGEST_TEXT // 10**6} MB, and only a table may be as large.")
    return decoded(data).text


def first_bytes(path: Path) -> bytes:
    return read_bytes(path, LARGEST_TEXT + 1)


def binary_kind(data: bytes) -> str | None:
    return next((kind for head, kind in _BY_FIRST_BYTES.items() if data.startswith(head)), None)


def is_json(text: str) -> bool:
    """Whether it begins as JSON does, or as a dict that was printed."""
    return "".join(text[:1000].split())[:2] in ('{"', "{'", "{(", "{0", "{}", "[[", "[{")


def text_kind(text: str) -> str | None:
    head, flags = text[:2000], re.MULTILINE | re.DOTALL | re.IGNORECASE
    if re.search(r"[\x00-\x08]", head):
        return "binary data"
    return next((kind for sign, kind in _BY_TEXT.items() if re.search(sign, head, flags)), None)


def foreign(kind: str) -> TabqError:
    return TabqError(
        f"it seems to be {kind}. As a problem, tabq reads a map; a table of transitions or a "
        "square matrix of rewards (CSV, Excel, Parquet); Cassandra's .mdp format; Gymnasium's P "
        "as JSON; and a simulator or an environment in a .py file."
    )
