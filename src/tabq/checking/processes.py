"""A process for each file, with a time limit, so that one crash or endless loop costs one row."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import psutil

from tabq.files import read_text
from tabq.progress import Progress

GRACE = 5  # seconds, for a worker to start and to stop itself
# -P, or a student's random.py would stand in for Python's; -B, to leave nothing beside it.
_WORKER = (sys.executable, "-P", "-B", "-m", "tabq.checking.worker")
_QUIET = {"MPLBACKEND": "Agg", "SDL_VIDEODRIVER": "dummy", "OMP_NUM_THREADS": "1"}

Json = dict[str, Any]


def answers(jobs: Sequence[Json], timeout: float, progress: Progress | None = None) -> list[Json]:
    """A `result` or an `error` for each job: the arguments of the `worker` function in its `do`."""
    from loky import cpu_count

    started: list[subprocess.Popen[bytes]] = []
    is_over = Event()

    def answer(job: Json) -> Json:
        with TemporaryDirectory(prefix="tabq-", ignore_cleanup_errors=True) as folder:
            command, nowhere = [*_WORKER, folder, str(timeout)], subprocess.DEVNULL
            pipes: Any = {"stdin": subprocess.PIPE, "stdout": nowhere, "stderr": nowhere}
            env = os.environ | _QUIET | {"TMPDIR": folder, "PYTHONHASHSEED": "0"}  # for sets
            with subprocess.Popen(command, env=env, **pipes) as process:
                started.append(process)
                with suppress(subprocess.TimeoutExpired):
                    limit = 0 if is_over.is_set() else timeout + GRACE
                    process.communicate(json.dumps(job).encode(), limit)
                status = process.poll()
                _stop(process)
            return _answer(Path(folder), job["path"], status, timeout)

    with ThreadPoolExecutor(cpu_count()) as pool:
        futures = [pool.submit(answer, job) for job in jobs]
        try:
            for done, _ in enumerate(as_completed(futures), 1):
                if progress:
                    progress(done, len(jobs), f"{done} of {len(jobs)} files")
        finally:  # after Ctrl-C, some are still waiting or running
            is_over.set()
            pool.shutdown(wait=False, cancel_futures=True)
            for process in started:
                _stop(process)
    return [future.result() for future in futures]


def _answer(folder: Path, path: str, status: int | None, timeout: float) -> Json:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / "answer").read_bytes()))
    stack = read_text(folder / "stack") if (folder / "stack").exists() else ""
    if status is not None and not stack:
        return {"error": f"Its process died, with exit status {status}."}
    line = re.search(rf'File "{re.escape(Path(path).name)}", line (\d+)', stack)
    place = f", at line {line[1]}" if line else ""
    return {"error": f"It ran out of time after {timeout:g} s{place}."}


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(True) if process.poll() is None else ():
            child.kill()
    process.kill()
