"""Feeding batches to a pool, a few at a time, so that memory stays bounded."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait

import numpy as np

from tabq.arrays import Ints
from tabq.comparison.batches import Finished, SeedBatch
from tabq.comparison.curves import Curves
from tabq.comparison.pools import Pool

LARGEST_BATCH = 1000
CRASHED = "The run took its worker process down."


def run_all(
    pool: Pool, to_do: Iterable[Ints], while_idle: Callable[[int], None]
) -> Iterator[Finished]:
    """Yield batches as they finish. `to_do` holds each combination's remaining seeds."""
    queue = deque((combination, seeds) for combination, seeds in enumerate(to_do) if len(seeds))
    left = sum(len(seeds) for _, seeds in queue)
    seconds_each: dict[int, float] = {}
    running: dict[Future[Finished], SeedBatch] = {}
    suspects: list[SeedBatch] = []
    size, sized_at = 0, -np.inf
    while queue or running:
        if time.monotonic() > sized_at + 1:  # a cluster may grow and shrink
            size, sized_at = pool.size(), time.monotonic()
        while queue and len(running) < 2 * max(size, 1):
            combination, seeds = queue.popleft()
            in_time = pool.batch_seconds / seconds_each.get(combination, np.inf)
            count = max(1, int(min(in_time, left / (2 * max(size, 1)), LARGEST_BATCH)))
            batch = SeedBatch(combination, seeds[:count].tolist())
            running[pool.submit(batch)] = batch
            left -= len(batch.seeds)
            if len(seeds) > count:
                queue.append((combination, seeds[count:]))
        done, _ = wait(running, timeout=0.2, return_when=FIRST_COMPLETED)
        while_idle(size)
        for future in done:
            batch = running.pop(future)
            try:
                finished = future.result()
            except pool.crash:
                suspects += [SeedBatch(batch.combination, [seed]) for seed in batch.seeds]
            else:
                seconds_each[batch.combination] = max(finished.seconds, 1e-6) / len(batch.seeds)
                yield finished
    # A crash takes innocent runs with it, so each is tried again on its own.
    for batch in suspects:
        try:
            yield pool.submit(batch).result()
        except pool.crash:
            yield Finished(batch, {}, {batch.seeds[0]: CRASHED}, Curves(), 0.0)
