"""The process that checks or grades one file: `python -m tabq.checking.worker FOLDER TIMEOUT`."""

import faulthandler
import json
import os
import sys
from pathlib import Path
from typing import Any

import tabq
from tabq.checking.student_files import check_file
from tabq.checking.tracebacks import error_words


def check(path: str, algorithm: str, function: str | None) -> object:
    file = Path(path).expanduser().absolute()
    if file.parent.is_dir():  # as if the student ran it
        os.chdir(file.parent)
        sys.path.append(str(file.parent))
    sys.argv[:] = [file.name]
    return check_file(file, algorithm, function)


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
