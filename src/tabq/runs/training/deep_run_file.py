"""A DQN's run to and from its archive. Neither way needs PyTorch."""

from typing import Any

import numpy as np

from tabq.deep.encoders import model_encoder, saved_encoder
from tabq.deep.settings import settle
from tabq.deep.training import DeepTraining
from tabq.deep.trials import Trial
from tabq.errors import TabqError, number, whole_number
from tabq.learning.building import arrays_in, filled
from tabq.problems.mdp import MDP
from tabq.problems.packing import pack_mdp, unpack_mdp
from tabq.runs.archive import Archive
from tabq.runs.training.deep_run import DeepRun
from tabq.runs.training.run_file import pack_live, pack_progress, unpack_live, unpack_progress
from tabq.runs.training.trained import LiveFacts

_COUNTS = ("steps", "episodes", "updates")
_AMOUNTS = ("reward_unit", "largest_reward", "episode_return")


def pack_deep_run(run: DeepRun) -> Archive:
    training = run.training
    header = pack_progress(run) | {name: getattr(training, name) for name in _COUNTS + _AMOUNTS}
    header |= {"trials": run.trials, "notes": run.notes, "written": training.buffer.written}
    header["rng"] = training.rng.bit_generator.state
    arrays = _arrays(training) | {"episode_actions": np.array(training.episode_actions, np.int64)}
    if run.best_weights is not None:
        arrays["best_weights"] = run.best_weights
    if isinstance(run.problem, MDP):
        header["mdp"], model = pack_mdp(run.problem)
        return Archive("dqn", header, arrays | model)
    header |= {"live": pack_live(run.problem), "encoder": training.encoder.spec}
    return Archive("dqn", header, arrays)


def unpack_deep_run(archive: Archive) -> DeepRun:
    _, header, arrays = archive
    settings = settle(header["settings"])
    problem: MDP | LiveFacts
    if "mdp" in header:
        problem = unpack_mdp(header["mdp"], arrays)
        encoder = model_encoder(problem, settings.observe)
        training = DeepTraining(encoder, problem.n_actions, settings, problem.n_states)
    else:
        problem = unpack_live(header["live"])
        training = DeepTraining(saved_encoder(header["encoder"]), len(problem.actions), settings)
    _restore(training, header, arrays)
    trials = [
        Trial(int(steps), int(episodes), float(mean), bool(solved))
        for steps, episodes, mean, solved in header["trials"]
    ]
    best = (
        _finite(filled(training.weights, "best_weights", arrays), "best_weights")
        if trials
        else None
    )
    notes = [str(note) for note in header["notes"]]
    return DeepRun(problem, training, *unpack_progress(header), trials, best, notes)


def _arrays(training: DeepTraining) -> dict[str, Any]:
    """Views of all that has a fixed shape, given how much the buffer holds."""
    names = ("weights", "target_weights", "average", "moments", "visits")
    own = {name: array for name in names if (array := getattr(training, name)) is not None}
    returns = {name: array for name, array in arrays_in(training.record, "record") if array.ndim}
    del returns["record.bin_ends"]
    return own | returns | training.buffer.arrays()


def _restore(training: DeepTraining, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    for name in _COUNTS:
        setattr(training, name, whole_number(name, header[name], 0, 2**44))
    for name in _AMOUNTS:
        setattr(training, name, number(name, header[name]))
    buffer, record = training.buffer, training.record
    buffer.written = whole_number("written", header["written"])
    training.rng.bit_generator.state = header["rng"]
    for name, view in _arrays(training).items():
        if arrays[name].dtype != view.dtype or arrays[name].shape != view.shape:
            raise TabqError(f"{name} has the wrong shape or type")
        view[...] = _finite(arrays[name], name)
    record.current["bin"] = record.bin_ends.searchsorted(training.episodes)
    training.episode_actions = [int(action) for action in arrays["episode_actions"]]

    actions = np.concatenate([arrays["buffer.actions"], training.episode_actions])
    if not (
        ((actions >= 0) & (actions < training.n_actions)).all()
        and arrays["buffer.allowed"].any(axis=1).all()
        and training.reward_unit > 0
    ):
        raise TabqError("the stored steps are impossible")


def _finite(array: Any, name: str) -> Any:
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise TabqError(f"{name} holds a number that is not finite")
    return array
