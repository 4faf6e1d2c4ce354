"""Logs kept as arrays. The layouts are those of D4RL, d3rlpy 2 and Minari 0.5."""

import json
from types import SimpleNamespace

import gymnasium as gym
import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabq
from tabq import TabqError
from tabq.problems.logs.reading import read_log


def episodes_from(seed, width):
    rng = np.random.default_rng(seed)
    for length in [3, *rng.integers(1, 6, 5)]:
        yield SimpleNamespace(
            observations=rng.integers(0, 3, (length + 1, width)).astype("f4"),
            actions=rng.integers(0, 2, length),
            rewards=rng.normal(size=length),
            terminations=(np.arange(length) == length - 1) & (rng.random() < 0.5),
        )


def flat(episodes, folder=None):
    def joined(part):
        return np.concatenate([part(episode) for episode in episodes])

    return {
        "observations": joined(lambda e: e.observations[:-1]),
        "actions": joined(lambda e: e.actions)[:, None],
        "rewards": joined(lambda e: e.rewards),
        "terminals": joined(lambda e: e.terminations).astype("f4"),
        "timeouts": joined(lambda e: np.arange(len(e.actions)) == len(e.actions) - 1),
    }


def with_next(episodes, folder):
    after = np.concatenate([episode.observations[1:] for episode in episodes])
    return flat(episodes) | {"next_observations": after}


def npz(episodes, folder):
    np.savez_compressed(folder / "log.npz", **flat(episodes))
    return folder / "log.npz"


def hdf5(path, arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


def d4rl(episodes, folder):
    return hdf5(folder / "log.hdf5", flat(episodes) | {"infos/qpos": [1], "metadata/by": "SAC"})


def d3rlpy_episode(episode):
    return {
        "observations": episode.observations[:-1],
        "actions": episode.actions[:, None],
        "rewards": episode.rewards[:, None],
        "terminated": episode.terminations[-1],
    }


def d3rlpy_file(episodes, folder):
    arrays = {
        f"{name}_{n}": array
        for n, episode in enumerate(episodes)
        for name, array in d3rlpy_episode(episode).items()
    }
    return hdf5(folder / "log.h5", arrays | {"num_episodes": len(episodes), "version": "2.1"})


def d3rlpy_object(episodes, folder):
    own = [SimpleNamespace(**d3rlpy_episode(episode)) for episode in episodes]
    return SimpleNamespace(episodes=own, transition_count=0)


def minari_folder(episodes, folder):
    arrays = {}
    for n, episode in enumerate(episodes):
        own = dict(vars(episode))
        for place, part in enumerate(own.pop("observations").T):  # as for a Tuple space
            own[f"observations/_index_{place}"] = part
        arrays |= {f"episode_{n}/{name}": array for name, array in own.items()}
    return hdf5(folder / "walk-v0" / "data" / "main_data.hdf5", arrays).parents[1]


def minari_object(episodes, folder):
    own = [SimpleNamespace(**vars(e) | {"observations": tuple(e.observations.T)}) for e in episodes]
    return SimpleNamespace(iterate_episodes=lambda: iter(own), id="walk-v0")


KEEP_LAST = [with_next, minari_folder, minari_object]


@pytest.mark.parametrize("write", [flat, npz, d4rl, d3rlpy_file, d3rlpy_object, *KEEP_LAST])
@settings(derandomize=True, max_examples=3, deadline=None)
@given(seed=st.integers(0, 999), width=st.integers(1, 3))
def test_episodes_read_back_as_they_were_written(tmp_path_factory, write, seed, width):
    episodes, expected = list(episodes_from(seed, width)), set()
    for episode in episodes:
        seen = [tuple(row) if width > 1 else row[0] for row in episode.observations.tolist()]
        for n, ended in enumerate(episode.terminations):
            if ended or n + 2 < len(seen) or write in KEEP_LAST:
                after = None if ended else seen[n + 1]
                expected.add((seen[n], episode.actions[n], episode.rewards[n], after))
    log = read_log([write(episodes, tmp_path_factory.mktemp("log"))])
    columns = (log.state, log.action, log.reward, log.next_state, log.terminated)
    assert len(log.state) == len(expected) and log.episodes == 6
    assert expected == {
        (log.states[s], log.actions[a], r, None if ended else log.states[after])
        for s, a, r, after, ended in zip(*columns, strict=True)
    }


def test_a_minari_dataset_is_found_by_its_id_and_can_be_binned(tmp_path, monkeypatch):
    minari_folder(list(episodes_from(0, 2)), tmp_path / "mine")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    fit = tabq.fit("mine/walk-v0", bins=[[0.5], [0.5]])
    assert fit.advice(np.array([1.7, 9])).state == ("0.5 and over", "0.5 and over")


def one_step(observations, actions):
    return {
        "observations": observations,
        "actions": actions,
        "rewards": [1.0],
        "terminations": [True],
    }


def test_a_dict_keeps_the_order_of_its_space(tmp_path):
    seen = {"day": np.array([1, 2]), "stock": np.array([7, 6])}
    space = gym.spaces.Dict([(name, gym.spaces.Discrete(9)) for name in ("stock", "day")])
    episodes = [SimpleNamespace(**one_step(seen, np.array([3])))]
    dataset = SimpleNamespace(iterate_episodes=lambda: episodes, observation_space=space)
    arrays = one_step(seen.pop("day"), [3]) | {"observations/stock": seen["stock"]}
    arrays["observations/day"] = arrays.pop("observations")
    path = hdf5(tmp_path / "main_data.hdf5", {f"episode_0/{k}": v for k, v in arrays.items()})
    stored = json.dumps({"type": "Dict", "subspaces": {"stock": {}, "day": {}}})
    path.with_name("metadata.json").write_text(json.dumps({"observation_space": stored}))
    seen["day"] = np.array([1, 2])
    for source in (dataset, tmp_path):
        log = read_log([source], start={"day": 1, "stock": np.array([7])})
        assert log.states[log.state[0]] == (7, 1) and log.parts == ("obs[stock]", "obs[day]")


def test_part_10_comes_after_part_2_and_actions_may_have_parts(tmp_path):
    minari = {f"observations/_index_{n}": [n, n] for n in range(12)}
    minari |= {"rewards": [1.0], "terminations": [True]}
    d3rlpy = {f"observations_0_{n}": [[n]] for n in range(12)}
    d3rlpy |= {"actions_0": [[4, 2]], "rewards_0": [1.0], "terminated_0": True, "num_episodes": 1}
    files = [d3rlpy]
    for actions in ({"actions": [[4, 2]]}, {"actions/_index_0": [4], "actions/_index_1": [2]}):
        files.append({f"episode_0/{name}": own for name, own in (minari | actions).items()})
    for arrays in files:
        assert tabq.fit(hdf5(tmp_path / "log.h5", arrays)).act(np.arange(12)) == (4, 2)


def test_images_are_refused_though_minari_packs_them(tmp_path):
    path = hdf5(tmp_path / "log.h5", {f"episode_0/{k}": v for k, v in one_step([], [0]).items()})
    with h5py.File(path, "a") as file:
        del file["episode_0/observations"]
        jpegs = file.create_dataset("episode_0/observations", (2,), h5py.vlen_dtype(np.uint8))
        jpegs[0], jpegs[1] = np.zeros(700, np.uint8), np.zeros(800, np.uint8)
    with pytest.raises(TabqError, match="observations are images"):
        tabq.fit(path)


GOOD = {"observations": [0, 1], "actions": [0, 0], "rewards": [0, 1], "terminals": [0, 1]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": [[0.3], [0.1]]}, "actions are continuous"),
        ({"observations": np.zeros((2, 84, 84))}, "7,056 numbers, and the limit is 64"),
        ({"observations": [0, 1, 2]}, "obs 3, actions 2"),
        ({"observations": [[0, 1], [2]]}, "different lengths"),
        ({"rewards": [0, np.nan]}, "row 2, column 'rewards'"),
        ({"rewards": np.zeros((2, 2))}, r"not the shape \(2, 2\)"),
        ({"terminals": [0, 2]}, "row 2, column 'terminals'"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    assert tabq.fit(GOOD, gamma=0.9).value == pytest.approx(0.9)
    with pytest.raises(TabqError, match=message):
        tabq.fit(GOOD | change)


def test_a_file_that_is_too_large_or_pickled_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "vast.h5", "w") as file:
        file.create_dataset("rewards", (10**10,), "f8", chunks=True)
    with pytest.raises(TabqError, match="limit is 4 GB"):
        tabq.fit(tmp_path / "vast.h5")
    np.savez(tmp_path / "objects.npz", **GOOD | {"rewards": np.array([{}, {}])})
    with pytest.raises(TabqError, match="pickled objects, which are never loaded"):
        tabq.fit(tmp_path / "objects.npz")


@pytest.mark.parametrize("write", [npz, d4rl])
def test_a_file_that_is_cut_short_gives_one_message(tmp_path, write):
    path = write(list(episodes_from(0, 2)), tmp_path)
    whole = path.read_bytes()
    for size in range(0, len(whole), len(whole) // 7):
        path.write_bytes(whole[: min(size, len(whole) - 30)])
        with pytest.raises(TabqError, match="cannot be read as arrays"):
            tabq.fit(path)
