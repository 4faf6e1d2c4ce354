"""A training run to and from its archive."""

from dataclasses import asdict
from typing import Any

from tabq.arrays import require_table
from tabq.exact.grading import Grade
from tabq.learning.compiled_loop import CompiledTraining
from tabq.learning.live_loop import LiveTraining, live_task
from tabq.learning.settings import Task, settle
from tabq.learning.training import Training
from tabq.problems.mdp import MDP, RewardRange
from tabq.problems.packing import pack_labels, pack_mdp, unpack_labels, unpack_mdp
from tabq.problems.spaces import States
from tabq.runs.archive import Archive, plain
from tabq.runs.estimating import Estimate
from tabq.runs.run import Check, LiveFacts, Run


def pack_run(run: Run) -> Archive:
    header: dict[str, Any] = {
        "settings": run.training.settings.as_dict(),
        "options": plain(run.options),
        "stopped": run.stopped,
        "seconds": run.seconds,
        "checks": run.checks,
        "estimate": run.estimate and pack_estimate(run.estimate),
    }
    # `q` and `policy` are for readers that have only NumPy.
    arrays = run.training.arrays() | {"q": run.training.q, "policy": run.training.policy}
    if isinstance(run.problem, MDP):
        header["mdp"], model = pack_mdp(run.problem)
        return Archive("train", header, arrays | model)
    header["live"] = run.problem._asdict() | {
        "states": run.problem.states.layout,
        "actions": pack_labels(run.problem.actions),
    }
    header["rewards"] = run.training.task.rewards
    return Archive("train", header, arrays)


def unpack_run(archive: Archive) -> Run:
    _, header, arrays = archive
    problem: MDP | LiveFacts
    training: Training
    if "mdp" in header:
        problem = unpack_mdp(header["mdp"], arrays)
        training = CompiledTraining(problem, settle(Task.of(problem), header["settings"]))
    else:
        live = header["live"]
        labels = {"states": States(live["states"]), "actions": unpack_labels(live["actions"])}
        problem = LiveFacts(**live | labels | {"notes": tuple(live["notes"])})
        require_table(len(problem.states), len(problem.actions))
        task = live_task(problem, header["rewards"] and RewardRange(*header["rewards"]))
        training = LiveTraining(None, task, settle(task, header["settings"]))
    training.restore(arrays)
    checks = [Check(int(steps), int(n), float(value)) for steps, n, value in header["checks"]]
    estimate = header["estimate"] and unpack_estimate(header["estimate"])
    facts = (dict(header["options"]), str(header["stopped"]), float(header["seconds"]))
    return Run(problem, training, *facts, checks, estimate)


def pack_estimate(estimate: Estimate) -> dict[str, Any]:
    return estimate._asdict() | {"grade": asdict(estimate.grade)}


def unpack_estimate(packed: dict[str, Any]) -> Estimate:
    return Estimate(Grade(**packed["grade"]), int(packed["episodes"]), int(packed["cut_short"]))
