import sys

import psutil
import pytest

from tabq import TabqError, memory
from tabq.arrays import require_memory
from tabq.learning.tabular.defaults import settle
from tabq.learning.tabular.loop import new_learner
from tabq.learning.task import Task
from tabq.problems.mdp import RewardRange

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")
MB = 10**6


@pytest.mark.parametrize(("name", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_ulimit_counts(name, used):
    process, resource = psutil.Process(), getattr(psutil, name)
    before = process.rlimit(resource)
    process.rlimit(resource, (getattr(process.memory_info(), used) + 200 * MB, before[1]))
    try:
        require_memory(100 * MB, "This")
        with pytest.raises(TabqError, match="ulimit leaves"):
            require_memory(300 * MB, "This")
    finally:
        process.rlimit(resource, before)


@pytest.mark.parametrize("limited", ["", "job", "job/step"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_containers_limit_counts_at_any_level(version, limited, tmp_path, monkeypatch):
    """Of 100 MB, 70 are in use, but 20 of those are cache. So 50 are left."""
    controller, limit, use, prefix, unlimited = {
        1: ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_", 2**63),
        2: ("", "memory.max", "memory.current", "", "max"),
    }[version]
    (tmp_path / "own").write_text(f"3:cpu:/\n0:{controller}:/job/step\n")
    for group in ("", "job", "job/step"):
        (folder := tmp_path / controller / group).mkdir(exist_ok=True)
        (folder / limit).write_text(f"{100 * MB if group == limited else unlimited}\n")
        (folder / use).write_text(f"{70 * MB}\n")
        (folder / "memory.stat").write_text(f"anon 5\n{prefix}inactive_file {20 * MB}\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    require_memory(50 * MB, "This")
    with pytest.raises(TabqError, match="job's limit leaves 50,000,000 bytes"):
        require_memory(50 * MB + 1, "This")


def test_the_counts_of_a_default_run_are_checked_too():
    task = Task(2, 2, None, RewardRange(0, 0, 1), n_outcomes=10**13, helps=("replay_counts",))
    with pytest.raises(TabqError, match="Counting each pair's outcomes needs"):
        new_learner(task, settle(task, {"replay_counts": True}))
