"""Where batches run: threads, processes, or a Dask cluster. The results are the same on each."""

import os
import secrets
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, NamedTuple

import cloudpickle

import tabq
from tabq.comparison.batches import Finished, SeedBatch, Worker, worker_from
from tabq.comparison.plan import Plan
from tabq.errors import TabqError
from tabq.learning.approximate.settings import is_approximate
from tabq.problems.copying import frozen

CONNECT_SECONDS = 3
MOST_RUNS_ON_THREADS = 5000


class Pool(NamedTuple):
    submit: Callable[[SeedBatch], "Future[Finished]"]
    size: Callable[[], int]  # how many batches can run at once
    batch_seconds: float  # long enough to dwarf the cost of sending one
    crash: type[BaseException] = BrokenExecutor  # what a batch raises if it takes its worker down


def pool_for(
    plan: Plan, kind: type[Worker], workers: int | None, scheduler: Any
) -> AbstractContextManager[Pool]:
    problems = [p if p.is_game or p.has_model else frozen(p) for p in plan.problems]
    new_worker = partial(kind, plan.combinations, problems)
    if scheduler is not None:
        return _cluster(new_worker, scheduler)
    from loky import cpu_count

    count = workers or cpu_count()
    is_deep = any(map(is_approximate, plan.values.get("algorithm", ())))
    is_compiled = not is_deep and all(p.has_model or p.is_game for p in plan.problems)
    # Compiled loops free the GIL, and threads start at once. Python's own steps do not free it,
    # and nor does the bookkeeping that is most of a very short run.
    is_few = count == 1 or len(plan.combinations) * len(plan.seeds) <= MOST_RUNS_ON_THREADS
    if is_compiled and is_few:
        return _threads(new_worker(), count)
    return _processes(new_worker, count, is_deep)


@contextmanager
def _threads(worker: Worker, count: int) -> Iterator[Pool]:
    executor = ThreadPoolExecutor(count)
    try:
        yield Pool(lambda batch: executor.submit(worker.run, batch), lambda: count, 0.2)
    finally:
        worker.cancelled.set()
        executor.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _processes(new_worker: Callable[[], Worker], count: int, is_deep: bool) -> Iterator[Pool]:
    from loky import ProcessPoolExecutor

    packed, env = cloudpickle.dumps(new_worker), _thread_settings(is_deep)
    start = partial(ProcessPoolExecutor, count, initializer=_receive, initargs=(packed,), env=env)
    executor = start()

    def submit(batch: SeedBatch) -> "Future[Finished]":
        nonlocal executor
        try:
            future: Future[Finished] = executor.submit(_run_received, batch)
        except BrokenExecutor:
            executor = start()
            return submit(batch)
        return future

    try:
        yield Pool(submit, lambda: count, 0.2)
    finally:
        executor.shutdown(kill_workers=True)


def _thread_settings(is_deep: bool) -> dict[str, str]:
    """A network's sums depend on how many threads share them, so it gets as many as in `train`."""
    if not is_deep:
        return {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    settings = {"OMP_WAIT_POLICY": "PASSIVE"}  # a waiting thread leaves its core to another run
    if torch := sys.modules.get("torch"):  # the user may have set its count
        count = str(torch.get_num_threads())
        blas = os.environ.get("OPENBLAS_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS")
        settings |= {"OMP_NUM_THREADS": count, "MKL_NUM_THREADS": count}
        settings["OPENBLAS_NUM_THREADS"] = blas or str(os.cpu_count())
    return settings


@contextmanager
def _cluster(new_worker: Callable[[], Worker], scheduler: Any) -> Iterator[Pool]:
    """`scheduler` is an address, or a Dask client, which is left open."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise TabqError(
            "A scheduler needs Dask. Get it with: pip install 'tabq[cluster]'"
        ) from None
    try:
        client = scheduler
        if not isinstance(scheduler, Client):
            client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise TabqError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # As a task, not scattered data, the plan outlives the workers that hold it.
            key = f"tabq-plan-{secrets.token_hex(8)}"
            packed = client.submit(bytes, cloudpickle.dumps(new_worker), key=key)
        executor, version = client.get_executor(pure=False), tabq.__version__

        # A nested function is sent whole, so the scheduler, which opens it, needs no tabq.
        def run_remotely(packed: bytes, combination: int, seeds: list[int]) -> object:
            from tabq import __version__ as theirs

            if theirs != version:
                raise ImportError(f"it has tabq {theirs}")
            from tabq.comparison import batches

            return batches.worker_from(packed).run(batches.SeedBatch(combination, seeds))

        try:
            yield Pool(
                lambda batch: executor.submit(run_remotely, packed, *batch),
                lambda: sum(client.nthreads().values()),
                1.0,
                KilledWorker,
            )
        finally:
            executor.shutdown(wait=False)
    except ImportError as error:
        raise TabqError(
            f"A Dask worker cannot run the comparison ({error}). "
            f"Install tabq {tabq.__version__} on every worker."
        ) from None
    except (OSError, CancelledError) as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise TabqError(f"The connection to the Dask scheduler was lost ({error}).") from None
    finally:
        if client is not scheduler:
            client.close(timeout=CONNECT_SECONDS)


_received = b""


def _receive(packed: bytes) -> None:
    global _received
    _received = packed
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent deals with Ctrl-C
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # stdout belongs to the result


def _run_received(batch: SeedBatch) -> Finished:
    return worker_from(_received).run(batch)
