import gymnasium as gym
import numpy as np
import pytest
from deep_envs import Spot
from gymnasium import spaces

from tabq import Grid, TabqError
from tabq.learning.approximate.encoders import SPREAD, GridPixels, Images, Vectors, live_encoder
from tabq.learning.approximate.labels import Columns
from tabq.problems.live import LiveEnv
from tabq.problems.spaces import MISFIT

MIXED = Vectors({"dict": [["kind", {"range": [3, 2]}], ["place", {"reals": [[0, -1], [4, 1]]}]]})


def test_numbers_are_scaled_and_categories_are_one_hot():
    encoded = MIXED.encode({"place": np.array([3.0, -1.0]), "kind": 4})
    expected = [np.arcsinh(SPREAD / 2), np.arcsinh(-SPREAD), 0, 1]
    assert MIXED.inputs(encoded[np.newaxis])[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "observation",
    [
        {"place": [0, 0], "kind": 5},
        {"place": [0, np.nan], "kind": 3},
        {"place": [0], "kind": 3},
        {"kind": 3},
        "text",
    ],
)
def test_an_observation_that_does_not_fit_is_refused(observation):
    with pytest.raises(MISFIT):
        MIXED.encode(observation)


def test_too_many_categories_are_refused_before_any_array_is_made():
    with pytest.raises(TabqError, match="1,000,000,000,000 discrete values"):
        Vectors({"range": [0, 10**12]})


@pytest.mark.parametrize(
    ("shape", "depth", "expected"),
    [
        ((84, 84), 1, (1, 84, 84)),
        ((210, 160, 3), 1, (3, 210, 160)),
        ((3, 64, 48), 1, (3, 64, 48)),
        ((4, 84, 84), 4, (4, 84, 84)),
        ((2, 10, 12, 3), 2, (6, 10, 12)),
    ],
)
def test_the_channels_are_found(shape, depth, expected):
    assert Images(shape, depth, 255).input_shape == expected


@pytest.mark.parametrize(
    ("space", "kind", "inputs"),
    [
        (spaces.Box(0, 1, (10, 10, 4), bool), "planes", (4, 10, 10)),
        (spaces.MultiBinary((6, 7)), "planes", (1, 6, 7)),
        (spaces.Box(-1, 1, (2, 8, 8)), "planes", (2, 8, 8)),
        (spaces.Box(-np.inf, np.inf, (8, 8, 12)), "planes", (12, 8, 8)),
        (spaces.Box(0, 1, (84, 84)), "screens", (1, 84, 84)),
        (spaces.Box(0, 255, (7, 7, 3), np.uint8), "pictures", (3, 7, 7)),
        (spaces.Box(-np.inf, np.inf, (5, 5)), "numbers", (25,)),  # a table of readings
        (spaces.Box(0, np.arange(1, 17, dtype="f4").reshape(4, 4)), "numbers", (16,)),
    ],
)
def test_what_counts_as_an_image(space, kind, inputs):
    env = gym.wrappers.TransformObservation(Spot(), lambda _: sample, space)
    space.seed(0)
    sample = space.sample()
    encoder = live_encoder(LiveEnv(env, ""))
    assert (encoder.kind, encoder.input_shape) == (kind, inputs)
    if kind != "numbers":
        assert 0.5 < abs(encoder.inputs(encoder.encode(sample)[np.newaxis])).max() <= 1


def test_ten_planes_of_ten_by_ten_have_their_channels_last():
    planes = np.zeros((10, 10, 10), bool)
    planes[1, 2, 3] = True
    encoder = Images(planes.shape, 1, 1, "bool")
    assert encoder.inputs(encoder.encode(planes)[np.newaxis])[0, 3, 1, 2] == 1


def test_a_stack_is_split_only_when_nothing_alters_it_afterwards():
    stacked = gym.wrappers.FrameStackObservation(Spot(), 4)
    space = spaces.Box(0, 255, (4, 6, 8, 3), np.uint8)
    reversed_in_time = gym.wrappers.TransformObservation(stacked, lambda x: x[::-1], space)
    assert live_encoder(LiveEnv(stacked, "")).depth == 4
    assert live_encoder(LiveEnv(reversed_in_time, "")).depth == 1


def test_a_grid_is_drawn_with_the_agent_in_blue():
    picture = GridPixels(Grid.parse("S.#\nH.G")).encode(1)[0]
    assert picture.tolist() == [
        [[0, 0, 0], [0, 0, 255], [128, 128, 0]],
        [[255, 0, 0], [0, 0, 0], [0, 255, 0]],
    ]


def test_a_list_that_grows_is_read_as_far_as_the_longest_that_was_met():
    assert Columns.of([(), (1.0,), (2.0, 3.0)]).split((4.0, 5.0, 6.0)) == ([0, 0], [4.0, 5.0])
    for odd in [(4.0, 5.0, 6.0), (4.0, None)]:
        with pytest.raises(TabqError, match="Give every state the same parts"):
            Columns.of([(2.0, 3.0)]).split(odd)
