"""The process that checks or grades one file: `python -m tabq.checking.worker FOLDER TIMEOUT`."""

import faulthandler
import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import tabq
from tabq.checking.findings import error_words
from tabq.checking.projects import copy_folder, fetch_missing, importers
from tabq.checking.student_files import check_file

_CHANGES = {"os.remove", "os.rename", "os.mkdir", "os.rmdir", "os.truncate", "shutil.rmtree"}
_CHANGES |= {"os.chmod", "os.link", "os.symlink", "sqlite3.connect"}
_REFUSED = {"os.system", "os.exec", "os.fork", "os.kill", "os.posix_spawn", "subprocess.Popen"}
_REFUSED |= {"socket.connect", "socket.bind", "socket.sendto"}


def check(path: str, algorithm: str, function: str | None) -> object:
    """The program runs in a copy of its folder, and imports from the folders above that too."""
    file, home = Path(path).expanduser().absolute(), Path(sys.argv[1]).resolve() / "copy"
    above = [folder for folder in file.parents if folder.is_relative_to(Path.cwd())]
    sys.path += map(str, [home, *above, *file.parents[:2]])
    copy_folder(file, home)
    os.chdir(home)
    sys.addaudithook(partial(fetch_missing, home.parent, [file.parent, *above[-1:]]))
    sys.addaudithook(lambda event, details: _guard(home.parent, event, details))
    return check_file(home / file.name, algorithm, function, importers(file, home))


def _guard(home: Path, event: str, details: tuple[Any, ...]) -> None:
    """Against accidents only: it is no sandbox."""
    is_change = event in _CHANGES or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
    has_two_paths = event in ("os.rename", "os.link", "os.symlink")
    named = details[: 2 if has_two_paths else 1] if is_change else ()
    places = [Path(os.fsdecode(p)).resolve() for p in named if not isinstance(p, int)]
    if event in _REFUSED or not all(home in p.parents or str(p) == os.devnull for p in places):
        raise PermissionError("a program that is being checked must stay in its own folder")
    if event == "open" and places and not places[0].parent.exists():
        places[0].parent.mkdir(parents=True)  # an empty folder is not handed in


def grade(path: str, problem: str, options: dict[str, Any]) -> object:
    return tabq.grade(problem, path, **options).summary()


def main(folder: Path, timeout: float) -> None:
    job = json.load(sys.stdin)
    do = check if job.pop("do") == "check" else grade
    with (folder / "stack").open("w") as stack:
        # This ends an endless loop even if the parent is gone, and says where it was.
        faulthandler.dump_traceback_later(timeout, exit=True, file=stack)
        try:
            answer = {"result": do(**job)}
        except tabq.TabqError as error:
            answer = {"error": str(error)}
        except Exception as error:
            answer = {"error": f"It raised {error_words(error)}."}
        (folder / "answer").write_text(json.dumps(answer), encoding="utf-8")
    os._exit(0)  # without waiting for any thread that the file started


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
