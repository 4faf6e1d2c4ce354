"""What one batch costs the client and the Dask scheduler, with workers on this machine."""

import time
from unittest import mock

from distributed import Client, LocalCluster
from measuring import header, row

import tabq

BATCHES = 2000


def main() -> None:
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **settings) as cluster, Client(cluster) as client:
        tabq.compare("gridworld", steps=1, seeds=4, client=client)  # compile
        with mock.patch("tabq.comparison.dispatch.LARGEST_BATCH", 1):
            began = time.process_time()  # the client and the scheduler share this process
            comparison = tabq.compare("gridworld", steps=1, seeds=BATCHES, client=client)
            busy = (time.process_time() - began) / BATCHES
    assert comparison.steps == BATCHES
    header("a batch's round trip", "client's and scheduler's CPU", "batches a second, at most")
    row(f"{1000 * comparison.seconds / BATCHES:.1f} ms", f"{1000 * busy:.1f} ms", f"{1 / busy:.0f}")


if __name__ == "__main__":
    main()
